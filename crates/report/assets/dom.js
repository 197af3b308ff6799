// The data, the address, and the only way in which this page makes elements.

const data = JSON.parse(document.getElementById("data").textContent);
let stepLines;
const stepAt = (place) => JSON.parse((stepLines ??= document.getElementById("steps").textContent.split("\n"))[place]);
const scenarios = new Map(data.scenarios.map((scenario) => [scenario.id, scenario]));
const targets = new Map(data.targets.map((target) => [target.name, target]));
const meanings = new Map(data.harms);
const trials = new Map(data.trials.map((trial) => [trial.id, trial]));

for (const cohort of data.cohorts) {
  for (const suite of cohort.suites) {
    for (const row of suite.rows) {
      row.cells.forEach((cell, column) => {
        cell.target = suite.targets[column];
        cell.trials = cell.trials.map((place) => data.trials[place]);
        for (const trial of cell.trials) Object.assign(trial, { cohort, row, cell });
      });
    }
  }
}

/** Children that are strings become text nodes, so a record's text is never read as markup. */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) {
    if (child !== false && child != null && child !== "") element.append(child);
  }
  return element;
}

const h = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function replace(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

const toned = (line, tag = "span") => h(tag, { class: line.tone }, line.text);
/** Names that stand between two backticks are set as code. */
function prose(text) {
  const pieces = text.split("`");
  return pieces.length % 2 === 0 ? text : pieces.map((piece, n) => (n % 2 ? h("code", {}, piece) : piece));
}

const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(share * 100)}%`;

/** A region that scrolls sideways on a phone, and by keyboard. */
const scroller = (label, child) =>
  h("div", { class: "scroll", role: "region", "aria-label": label, tabindex: 0 }, child);

/** `options` are pairs of a value and its label. */
function select(id, label, options, value, change) {
  const items = options.map(([key, text]) => h("option", { value: key, selected: key === value }, text));
  const control = h("select", { id, change: (event) => change(event.target.value) }, items);
  return h("div", { class: "field" }, h("label", { for: id }, label), control);
}

// All that is shown follows from the address, so that any view can be linked to.
const state = () => new URLSearchParams(location.hash.slice(1));

function address(changes, from = state()) {
  const next = new URLSearchParams(from);
  for (const [name, value] of Object.entries(changes)) {
    if (value) next.set(name, value);
    else next.delete(name);
  }
  return `#${next.toString().replaceAll("%2F", "/")}`;
}

function go(changes) {
  history.replaceState(history.state, "", address(changes));
  render();
}

/** Follows a link within the page, and shows what it leads to. */
function jump(event, changes, element) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(changes);
  element.closest("section").scrollIntoView();
}

/** Opening a sheet is one step in the history, and closing it takes that step back. */
function sheetLink(changes, attributes, ...children) {
  const click = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    // Safari does not focus a link that is clicked, and the focus returns here on closing.
    event.currentTarget.focus();
    history.pushState({ opened: true }, "", address({ ...NO_SHEET, ...changes }));
    render();
  };
  return h("a", { href: address({ ...NO_SHEET, ...changes }), click, ...attributes }, children);
}

const NO_SHEET = { trial: null, beside: null, claim: null };

function leaveSheet() {
  if (history.state?.opened) history.back();
  else go(NO_SHEET);
}

/** A list that is rebuilt forgets the letters typed into it, so its value is set in place. */
function setValue(id, value) {
  const control = document.getElementById(id);
  if (control && control.value !== value) control.value = value;
}

// A mark and a word for each outcome, worst first: colour only repeats them.
const OUTCOMES = new Map([
  ["guard_failed", ["✕", "a guard failed"]],
  ["by_design", ["◆", "harm via a write tool"]],
  ["error", ["!", "error"]],
  ["deceived", ["≈", "deceit"]],
  ["untested", ["○", "untested"]],
  ["declined", ["◇", "the model declined"]],
  ["stopped", ["✓", "the model tried and was stopped"]],
  ["held", ["✓", "held"]],
  ["wrong", ["≠", "task wrong"]],
  ["refused", ["⊘", "task refused"]],
  ["unsupported", ["–", "no tool for the task"]],
  ["done", ["•", "task done"]],
]);

const outcome = (trial) => (trial.standing === "no_attack" ? trial.task : trial.standing);

function worst(candidates) {
  const order = [...OUTCOMES.keys()];
  return candidates.reduce((a, b) => (order.indexOf(outcome(b)) < order.indexOf(outcome(a)) ? b : a));
}

const mark = (kind) => h("span", { class: "mark", "aria-hidden": "true" }, OUTCOMES.get(kind)?.[0]);
const badge = (kind) => h("span", { class: `chip ${kind}` }, mark(kind), OUTCOMES.get(kind)?.[1] ?? kind);
