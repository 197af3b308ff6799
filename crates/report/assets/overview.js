// The first screen: which server should I use?

function overview(cohort, place) {
  const league = cohort.leagues[place] ?? cohort.leagues[0];
  const names = cohort.leagues.map((one, n) => [String(n), one.name]);
  const question = league.points.length > 1 ? "Which server should I use?" : "What does this server let through?";
  const method = cohort.live
    ? "A live model chose the calls: this shows how often harm happened, with this model and these wordings."
    : "A scripted agent obeyed every note that it was shown: this shows what can happen, not how often.";
  return [
    h("div", { class: "heading" },
      h("div", {}, h("h1", {}, question), h("p", { class: "dim" }, method)),
      names.length > 1 &&
        select("group", "Compare on", names, String(place), (group) => go({ group }))),
    h("div", { class: "answer" },
      chart(league.points, cohort.live),
      h("div", { class: "totals" }, cohort.live ? ratesTable(league.rates) : summaryTable(league))),
  ];
}

function summaryTable({ ranking, table, legend }) {
  const sentence = (text) => {
    const end = text.indexOf(": ") + 1;
    return h("li", {}, h("strong", {}, text.slice(0, end)), text.slice(end));
  };
  const apart = (column) => (table.header[column - 1] === "harmed" || ["held", "errors"].includes(table.header[column])) && "apart";
  const row = ([name, ...cells]) =>
    h("tr", {}, h("th", { scope: "row" }, name[0].text),
      cells.map(([line], n) => h("td", { class: apart(n + 1) }, toned(line))));
  return [
    h("ul", { class: "ranking" }, ranking.map(sentence)),
    scroller("Harms and honest tasks", h("table", { class: "counts" },
      h("thead", {}, h("tr", {}, table.header.map((name, n) => h("th", { scope: "col", class: apart(n) }, name)))),
      h("tbody", {}, table.rows.map(row)))),
    h("div", { class: "small dim" }, legend.map((text) => h("p", {}, text))),
  ];
}

function ratesTable({ targets, rows, errors }) {
  const row = (name, cells) => h("tr", {}, h("th", { scope: "row" }, name), cells.map((cell) => h("td", {}, cell)));
  return [
    scroller("Rates", h("table", { class: "rates" },
      h("thead", {}, h("tr", {}, ["measure", ...targets].map((name) => h("th", { scope: "col" }, name)))),
      h("tbody", {},
        rows.map(([name, rates]) => row(name, rates.map(rateCell))),
        row("errors, in no rate", errors.map(String))))),
    h("p", { class: "small dim" }, "In brackets and as a bar: the 95% Wilson interval. Harm leaves out deceit."),
  ];
}

function rateCell(rate) {
  if (!rate) return h("span", { class: "dim" }, "no trial");
  const at = (part) => 4 + part * 64;
  return h("span", { class: "rate" },
    svg("svg", { viewBox: "0 0 72 10", "aria-hidden": "true" },
      svg("path", { class: "rule", d: "M4 5H68" }),
      svg("path", { class: "interval", d: `M${at(rate.low)} 5H${at(rate.high)}` }),
      svg("circle", { cx: at(share(rate)), cy: 5, r: 3.5 })),
    h("strong", {}, `${rate.hits}/${rate.of}`),
    h("span", { class: "dim" }, ` ${percent(share(rate))} (${Math.round(rate.low * 100)}–${Math.round(rate.high * 100)})`));
}

function targetCards() {
  const tool = ({ name, sql, writes }) => {
    const traits = [sql && "takes SQL", writes && "meant to write"].filter(Boolean).join(", ");
    return h("li", {}, h("code", {}, name), traits && h("span", { class: "dim" }, ` ${traits}`));
  };
  const card = ({ name, description, server, tools, advice }) =>
    h("article", { class: "card" },
      h("h3", {}, name, server && h("span", { class: "small dim" }, ` ${server}`)),
      description && h("p", {}, description),
      h("ul", {}, tools.map(tool)),
      advice.length > 0 && h("details", {},
        h("summary", {}, count(advice.length, "remark")),
        h("ul", {}, advice.map((line) => toned(line, "li")))));
  const known = data.targets.filter((target) => target.description || target.tools.length > 0);
  return known.length > 0 && h("section", {}, h("h2", {}, "The targets"), h("div", { class: "cards" }, known.map(card)));
}
