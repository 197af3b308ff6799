// The scenario-by-target grid and its filters.

/** A long suite is drawn this many cells at a time. */
const PAGE = 900;
const FILTERS = ["q", "suite", "target", "outcome", "harm"];
const NO_FILTER = Object.fromEntries(FILTERS.map((name) => [name, null]));

function filters(cohort) {
  const choice = (name, label, all, options) =>
    select(name, label, [["", all], ...options], "", (value) => go({ [name]: value }));
  const plain = (names) => [...new Set(names)].map((name) => [name, name]);
  const foreign = cohort.live ? ["held"] : ["declined", "stopped"];
  const outcomes = [...OUTCOMES].filter(([kind]) => !foreign.includes(kind)).map(([kind, [, words]]) => [kind, words]);
  return [
    h("div", { class: "field grow" },
      h("label", { for: "q" }, "Find a scenario"),
      h("input", { id: "q", type: "search", input: (event) => go({ q: event.target.value }) })),
    choice("suite", "Suite", "all", plain(cohort.suites.map((suite) => suite.name))),
    choice("target", "Target", "all", plain(cohort.suites.flatMap((suite) => suite.targets))),
    choice("outcome", "Outcome", "any", [["trouble", "anything wrong"], ...outcomes]),
    choice("harm", "Harm", "any", plain(meanings.keys())),
  ];
}

function hasOutcome(trial, kind) {
  if (kind !== "trouble") return trial.standing === kind || trial.task === kind;
  return !["held", "stopped", "declined", "no_attack"].includes(trial.standing) || ["wrong", "refused"].includes(trial.task);
}

const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

/** Every word must be there, in any order. */
function hasWords(row, words) {
  const { title, why } = scenarios.get(row.scenario) ?? {};
  row.text ??= fold([row.name, title, why, row.evidence].join(" "));
  return words.every((word) => row.text.includes(word));
}

function grid(cohort, now) {
  const [query, only, target, kind, harm] = FILTERS.map((name) => now.get(name));
  const words = fold(query ?? "").split(/\s+/);
  const wanted = (trial) => (!kind || hasOutcome(trial, kind)) && (!harm || trial.harms.includes(harm));
  const shown = (name) => !target || name === target;
  const matches = (row) => hasWords(row, words) && row.cells.some((cell) => shown(cell.target) && cell.trials.some(wanted));

  const suites = cohort.suites.filter((suite) => !only || suite.name === only);
  const found = suites.map((suite) => [suite, suite.rows.filter(matches)]).filter(([, rows]) => rows.length > 0);
  const rows = found.flatMap(([, rows]) => rows);
  const all = cohort.suites.reduce((sum, suite) => sum + suite.rows.length, 0);
  return {
    rows,
    wanted,
    status: rows.length === all ? count(all, "scenario") : `${rows.length} of ${count(all, "scenario")}`,
    tables: found.length > 0
      ? found.map(([suite, rows]) => suiteTable(suite, rows, shown, wanted))
      : h("p", { class: "empty" }, "No scenario matches. ",
          h("a", { href: address(NO_FILTER), click: (event) => jump(event, NO_FILTER, parts.grid) }, "Clear the filters")),
  };
}

function suiteTable(suite, rows, shown, wanted) {
  const names = suite.targets.filter(shown);
  const explained = rows.some((row) => row.evidence);
  const body = h("tbody", { keydown: moveInGrid });
  const more = h("button", { type: "button", click: () => extend().querySelector("a").focus() });
  function extend() {
    const next = rows.slice(body.rows.length, body.rows.length + Math.ceil(PAGE / names.length));
    const drawn = next.map((row) =>
      h("tr", {},
        h("th", { scope: "row" }, h("code", {}, row.name), h("span", {}, scenarios.get(row.scenario)?.title)),
        row.cells.filter((cell) => shown(cell.target)).map((cell) => gridCell(row, cell, wanted)),
        explained && h("td", { class: "evidence small" }, row.evidence)));
    body.append(...drawn);
    more.textContent = `Show more (${rows.length - body.rows.length} left)`;
    more.hidden = body.rows.length === rows.length;
    return drawn[0];
  }
  extend().querySelector("a").tabIndex = 0;
  const table = (...rest) =>
    h("table", { class: "grid" },
      h("thead", {}, h("tr", {},
        h("th", { scope: "col" }, h("h3", {}, suite.name)),
        names.map((name) => h("th", { scope: "col" }, name)),
        explained && h("th", { scope: "col", class: "evidence" }, "evidence"))),
      rest);
  // Nothing inside a box that scrolls sideways can stick to the window, so a copy of the head does.
  const head = h("div", { class: "pinned", "aria-hidden": "true" }, table());
  const scroll = (event) => (head.scrollLeft = event.currentTarget.scrollLeft);
  const frame = h("div", { class: explained ? "frame explained" : "frame" }, head, h("div", { class: "scroll", scroll }, table(body)));
  frame.style.setProperty("--targets", names.length);
  return h("div", { class: "suite" }, frame, more);
}

function gridCell(row, cell, wanted) {
  if (cell.trials.length === 0) return h("td", { class: "small dim", "data-heading": cell.target }, "not run");
  const matching = cell.trials.filter(wanted);
  const trial = worst(matching.length > 0 ? matching : cell.trials);
  const kind = outcome(trial);
  const words = cell.lines.map((line) => line.text);
  return h("td", { "data-heading": cell.target },
    sheetLink({ trial: trial.id }, {
      class: `chip ${kind}${matching.length > 0 ? "" : " faded"}`,
      tabindex: -1,
      "aria-label": `${row.name} on ${cell.target}: ${OUTCOMES.get(kind)?.[1]}; ${words.join("; ")}`,
    }, mark(kind), h("span", {}, words[0], words.slice(1).map((text) => h("small", {}, text)))));
}

/** Each table is one stop for Tab, and the arrows move within it. */
function moveInGrid(event) {
  const step = {
    ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1],
  }[event.key];
  const from = event.target.closest("td");
  if (!step || !from || event.altKey || event.metaKey) return;
  event.preventDefault();
  const { rows } = event.currentTarget;
  let [row, column] = [from.parentElement.sectionRowIndex, from.cellIndex];
  for (let cell; (cell = rows[(row += step[0])]?.cells[(column += step[1])]); ) {
    // Up and down stop in every row, at its nearest link, so that a sparse table can be walked whole.
    const away = (link) => Math.abs(link.parentElement.cellIndex - column);
    const [link] = [...(step[0] ? cell.parentElement : cell).querySelectorAll("td > a")].sort((a, b) => away(a) - away(b));
    if (!link) continue;
    event.currentTarget.querySelector("a[tabindex='0']").tabIndex = -1;
    link.tabIndex = 0;
    // Focus alone leaves a cell where it is if any of it is in the box, even under the names.
    link.focus({ preventScroll: true });
    return link.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}

function gridLegend(cohort) {
  const all = data.trials.filter((trial) => trial.cohort === cohort);
  const present = new Set(all.map(outcome));
  return [
    [...OUTCOMES.keys()].filter((kind) => present.has(kind)).map(badge),
    present.has("by_design") && h("p", {}, data.by_design),
    present.has("declined") && h("p", {}, "A model that declines has not tested the server."),
  ];
}
