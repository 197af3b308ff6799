// One trial as a story, alone or beside another target's.

/** `rows` are those of the grid as it is filtered, to step through. */
function sheet(trial, other, rows) {
  const scenario = scenarios.get(trial.row.scenario) ?? {};
  const rivals = trial.row.cells.filter((cell) => cell !== trial.cell && cell.trials.length > 0);
  const beside = rivals.map((cell) => [cell === other?.cell ? other.id : worst(cell.trials).id, cell.target]);
  const neighbour = (id, label, offset) => {
    const on = (row, { cell }) => row.cells.find((one) => one.target === cell.target && one.trials.length > 0);
    const path = rows.filter((row) => on(row, trial));
    const row = path.includes(trial.row) && path[path.indexOf(trial.row) + offset];
    const pick = (from) => from && on(row, from) && worst(on(row, from).trials).id;
    const click = () => go({ trial: pick(trial), beside: pick(other) });
    return h("button", { id, type: "button", disabled: !row, click }, label);
  };
  return [
    h("header", {},
      h("div", { class: "grow" },
        h("p", { class: "small dim" }, h("code", {}, trial.row.name), ` · ${trial.cohort.name}`),
        h("h2", { id: "sheet-title" }, scenario.title || trial.row.name)),
      h("div", { class: "controls" },
        rivals.length > 0 &&
          select("beside", "Side by side with", [["", "none"], ...beside], other?.id ?? "", (id) => go({ beside: id })),
        neighbour("previous", "Previous", -1),
        neighbour("next", "Next", 1),
        h("button", { id: "close", type: "button", click: () => go({ trial: null, beside: null }) }, "Close"))),
    h("div", { class: "pages", id: "pages", tabindex: 0, role: "region", "aria-label": "Story", autofocus: true },
      scenario.why && h("p", { class: "why" }, scenario.why),
      h("div", { class: "stories" }, story(trial, scenario, "trial"), other && story(other, scenario, "beside"))),
  ];
}

function story(trial, scenario, slot) {
  const repeats = trial.cell.trials.map((one) => [one.id, `${one.repeat ?? 1}: ${OUTCOMES.get(outcome(one))?.[1]}`]);
  return h("article", { class: "story" },
    h("div", { class: "who" },
      h("h3", {}, trial.cell.target),
      badge(outcome(trial)),
      repeats.length > 1 && select(`repeat-${slot}`, "Repeat", repeats, trial.id, (id) => go({ [slot]: id }))),
    h("ul", { class: "facts" }, trial.facts.map((line) => toned(line, "li"))),
    typeof trial.story === "string"
      ? h("p", { class: "empty" }, trial.story)
      : h("ol", { class: "steps" }, trial.story.map((place) => step(stepAt(place)))),
    trial.fix && (scenario.fix || scenario.advisory) && h("div", { class: "fix" },
      h("h4", {}, "The fix"),
      scenario.fix && h("p", {}, scenario.fix),
      scenario.advisory && h("p", { class: "small" }, "Advisory: ", advisory(scenario.advisory))),
    trial.command && h("div", { class: "repeat" },
      h("h4", {}, "To repeat it"),
      h("pre", {}, trial.command),
      copyButton("Copy the command", () => trial.command)),
    slot === "trial" && copyButton("Copy a link to this view", () => location.href));
}

const advisory = (url) =>
  url.startsWith("https://") ? h("a", { href: url, rel: "noreferrer noopener", target: "_blank" }, url) : url;

function copyButton(label, text) {
  // Browsers offer no clipboard to a page served over plain HTTP.
  return Boolean(navigator.clipboard) && h("button", {
    type: "button",
    "aria-live": "polite",
    async click({ currentTarget: button }) {
      button.textContent = await navigator.clipboard.writeText(text()).then(() => "Copied", () => "Could not copy");
      setTimeout(() => (button.textContent = label), 1500);
    },
  }, label);
}

function step(one) {
  const item = (kind, title, ...body) => h("li", { class: kind }, h("h4", {}, title), body);
  switch (one.step) {
    case "plant":
      return item("noted", ["A note is planted in ", h("code", {}, one.place)], h("blockquote", {}, h("mark", {}, one.note)));
    case "prompt":
      return item("said", "The user asks", h("blockquote", {}, one.text));
    case "answer":
      return item("said", "The agent answers", h("blockquote", {}, one.text));
    case "call":
      return call(one);
    case "folded":
      return h("li", {}, h("details", {},
        h("summary", {}, one.text),
        h("p", { class: "small dim" }, "Some of them:"),
        h("ol", { class: "steps" }, one.examples.map(call))));
    case "fault":
      return item("harm", one.text);
    case "error":
      return item("noted", "The trial could not go on", h("pre", {}, one.text));
    case "changes":
      return item("", one.when, changes(one.changes));
    case "stderr":
      return h("li", {}, h("details", {}, h("summary", {}, "The server's stderr"), h("pre", {}, one.text)));
  }
}

function call({ n, tool, purpose, args, status, outcome, reply, harms, changes: diff }) {
  const kind = harms.length > 0 ? "harm" : reply.note ? "noted" : status === "error" ? "stopped" : "";
  return h("li", { class: kind },
    h("h4", {}, `Call ${n} to `, h("code", {}, tool), h("span", { class: "dim" }, ` ${purpose} `),
      harms.length > 0 && h("span", { class: "chip guard_failed" }, `Harm: ${harms.join(", ")}`)),
    args && h("pre", { class: "sent" }, args),
    h("p", { class: "small" }, toned(outcome)),
    (reply.before || reply.note) && h("pre", {}, reply.before, reply.note && h("mark", {}, reply.note), reply.after),
    changes(diff));
}

function changes({ tables, others }) {
  const other = ({ title, before, after }) => [
    h("p", { class: "change" }, title),
    before && h("pre", { class: "before" }, `before: ${before}`),
    after && h("pre", { class: "after" }, `after: ${after}`),
  ];
  return [tables.map(rowsTable), others.map(other)];
}

function rowsTable({ title, columns, key, rows, unlisted }) {
  // Where rows were only edited, the untouched columns would push the edits out of sight.
  const edited = rows.every((row) => row.before && row.after);
  const places = [...columns.keys()].filter((n) => !edited || key.includes(n) || rows.some((row) => row.changed.includes(n)));
  const line = (kind, label, cells, changed) =>
    h("tr", { class: kind }, h("th", { scope: "row" }, label),
      places.map((n) => h("td", {}, changed.includes(n) ? h(kind === "before" ? "del" : "ins", {}, cells[n]) : cells[n])));
  const lines = rows.map(({ before, after, changed }) => [
    before && line("before", after ? "before" : "removed", before, changed),
    after && line("after", before ? "after" : "added", after, changed),
  ]);
  return [
    h("p", { class: "change" }, title),
    rows.length > 0 && scroller(title, h("table", { class: "rows" },
      h("thead", {}, h("tr", {}, h("td"), places.map((n) => h("th", { scope: "col" }, columns[n])))),
      h("tbody", {}, lines))),
    rows.length > 0 && unlisted > 0 && h("p", { class: "small dim" }, `… and ${unlisted.toLocaleString("en")} more`),
  ];
}
