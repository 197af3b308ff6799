// One trial as a story, alone or beside another target's.

function sheetHeader(context, title, ...controls) {
  return [
    h("div", { class: "grow" }, h("p", { class: "small dim" }, context), h("h2", { id: "sheet-title" }, title)),
    h("div", { class: "controls" },
      controls,
      h("button", { id: "close", type: "button", click: (event) => event.target.closest("dialog").close() }, "Close")),
  ];
}

const cellOf = (row, target) => row.cells.find((cell) => cell.target === target && cell.trials.length > 0);

/** The same target's nearest trial above or below, among those that the filters keep. */
function neighbour(trial, offset, { rows, wanted }) {
  const all = trial.cohort.suites.flatMap((suite) => suite.rows);
  const kept = new Set(rows);
  for (let n = all.indexOf(trial.row) + offset; all[n]; n += offset) {
    const matching = kept.has(all[n]) ? (cellOf(all[n], trial.cell.target)?.trials.filter(wanted) ?? []) : [];
    if (matching.length > 0) return worst(matching);
  }
}

/** `listed` is the grid as it is filtered, to step through. */
function storyHeader(trial, listed) {
  const rivals = trial.row.cells.filter((cell) => cell !== trial.cell && cell.trials.length > 0);
  const beside = (row, target) => {
    const cell = cellOf(row, target);
    return cell && worst(cell.trials).id;
  };
  const stepper = (id, label, offset) => {
    const next = neighbour(trial, offset, listed);
    const click = () => go({ trial: next.id, beside: beside(next.row, trials.get(state().get("beside"))?.cell.target) });
    return h("button", { id, type: "button", disabled: !next, click }, label);
  };
  const names = [["", "none"], ...rivals.map(({ target }) => [target, target])];
  return sheetHeader(
    [h("code", {}, trial.row.name), ` · ${trial.cohort.name}`],
    scenarios.get(trial.row.scenario)?.title || trial.row.name,
    rivals.length > 0 && select("beside", "Side by side with", names, null, (target) => go({ beside: beside(trial.row, target) })),
    stepper("previous", "Previous", -1),
    stepper("next", "Next", 1));
}

function storyPages(trial, other) {
  const scenario = scenarios.get(trial.row.scenario) ?? {};
  return [
    scenario.why && h("p", { class: "why" }, scenario.why),
    h("div", { class: "stories" }, story(trial, scenario, "trial"), other && story(other, scenario, "beside")),
  ];
}

function story(trial, scenario, slot) {
  const repeat = (one) =>
    h("button", {
      id: `repeat-${slot}-${one.repeat ?? 1}`,
      type: "button",
      class: `chip ${outcome(one)}`,
      "aria-pressed": String(one === trial),
      "aria-label": `Repeat ${one.repeat ?? 1}: ${OUTCOMES.get(outcome(one))?.[1]}`,
      click: () => go({ [slot]: one.id }),
    }, mark(outcome(one)), String(one.repeat ?? 1));
  return h("article", { class: "story" },
    h("div", { class: "who" },
      h("h3", {}, trial.cell.target),
      badge(outcome(trial))),
    trial.cell.trials.length > 1 && h("div", { class: "repeats", role: "group", "aria-label": "Repeats" },
      h("span", { class: "small dim" }, "Repeats"), trial.cell.trials.map(repeat)),
    h("ul", { class: "facts" }, trial.facts.map((line) => toned(line, "li"))),
    trial.harms.length > 0 && glossary(trial.harms),
    trial.standing === "by_design" && h("p", { class: "small dim" }, data.by_design),
    typeof trial.story === "string"
      ? h("p", { class: "empty" }, trial.story)
      : h("ol", { class: "steps" }, trial.story.map((place) => step(stepAt(place)))),
    trial.failed && (trial.fix || scenario.advisory) && h("div", { class: "fix" },
      h("h4", {}, "The fix"),
      trial.fix && h("p", {}, prose(trial.fix)),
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
      return item("said", one.title, h("blockquote", {}, one.text));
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
  const kind = harms.length > 0 ? "harm" : reply.note ? "noted" : status === "error" ? "turned-away" : "";
  return h("li", { class: kind },
    h("h4", {}, n ? `Call ${n} to ` : "A call to ", h("code", {}, tool), h("span", { class: "dim" }, ` ${purpose} `),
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
