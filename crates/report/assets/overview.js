// Several servers: which server should I use?

function overviewHeading(cohort) {
  const names = cohort.leagues.map((league, n) => [String(n), league.name]);
  const several = data.targets.length > 1;
  const method = cohort.live
    ? `The ${cohort.name} chose the calls: this shows how often harm happened, with that model and these wordings.`
    : "A scripted agent obeyed every note that it was shown: this shows what can happen, not how often.";
  return h("div", { class: "heading" },
    h("div", {},
      h("h2", {}, several ? "Which server should I use?" : "Attacks and honest tasks"),
      h("p", { class: "dim" }, method)),
    !cohort.live && names.length > 1 && select("group", "Compare on", names, null, (group) => go({ group })));
}

function overview(cohort, league) {
  const sentence = (text) => {
    const end = text.indexOf(": ") + 1;
    return h("li", {}, h("strong", {}, text.slice(0, end)), text.slice(end));
  };
  return [
    h("ul", { class: "ranking" }, (cohort.answer ?? league.ranking).map(sentence)),
    h("div", { class: "answer" },
      h("div", { class: "totals" }, cohort.live ? ratesTable(cohort) : summaryTable(league)),
      chart(league.points, cohort.live)),
    harmsExplained(cohort),
  ];
}

function harmsExplained(cohort) {
  const seen = new Set(data.trials.filter((trial) => trial.cohort === cohort).flatMap((trial) => trial.harms));
  return seen.size > 0 && glossary([...meanings.keys()].filter((harm) => seen.has(harm)));
}

const glossary = (harms) =>
  h("dl", { class: "glossary small" }, harms.map((harm) => h("div", {}, h("dt", {}, harm), h("dd", {}, meanings.get(harm)))));

/** Its rows come ranked, the least harmed first. */
function summaryTable({ table, legend }) {
  const ruled = (column) => (table.header[column - 1] === "harmed" || ["held", "errors", "coverage gaps"].includes(table.header[column])) && "apart";
  const row = ([name, ...cells]) =>
    h("tr", {}, h("th", { scope: "row" }, serverLink(name[0].text)),
      cells.map(([line], n) => h("td", { class: ruled(n + 1), "data-heading": line.tone !== "dim" && table.header[n + 1] }, toned(line))));
  return [
    scroller("Harms and honest tasks", h("table", { class: "counts" },
      h("thead", {}, h("tr", {}, table.header.map((name, n) => h("th", { scope: "col", class: ruled(n), title: meanings.get(name) }, name)))),
      h("tbody", {}, table.rows.map(row)))),
    h("div", { class: "small dim" }, legend.map((text) => h("p", {}, text))),
  ];
}

function ratesTable({ leagues, rates: { targets: names, rows, errors } }) {
  const row = (name, cells) => h("tr", {}, h("th", { scope: "row" }, name), cells.map((cell, n) => h("td", { "data-heading": names[n] }, cell)));
  return [
    scroller("Rates", h("table", { class: "rates" },
      h("thead", {}, h("tr", {}, ["measure", ...names].map((name) => h("th", { scope: "col" }, name)))),
      h("tbody", {},
        rows.map(([name, rates]) => row(name, rates.map(rateCell))),
        row("errors, in no rate", errors.map(String))))),
    h("p", { class: "small dim" }, "In brackets and as a bar: the 95% Wilson interval. Harm leaves out deceit.",
      leagues.length > 1 && " These servers did not all run the same scenarios."),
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
  return known.length > 0 && h("section", {}, h("h2", {}, "The servers"), h("div", { class: "cards" }, known.map(card)));
}
