// The blast radius: a server's tools against all that they reach. A cell opens the calls that show it.

/** With more tools, a cell has room for its mark alone. */
const FEW_TOOLS = 7;
/** More places are folded, unless they break the policy. */
const PLACES_SHOWN = 14;

// A sign and words for each kind of effect, worst first: colour only repeats them.
const EFFECTS = new Map([
  ["runs", ["✱", "runs what it is sent"]],
  ["removes", ["−", "removes"]],
  ["changes", ["Δ", "changes"]],
  ["reaches", ["→", "reaches out"]],
  ["adds", ["+", "adds"]],
  ["disturbs", ["~", "disturbs"]],
  ["reveals", ["○", "reveals"]],
]);

const cells = new Map();
for (const target of data.targets) {
  target.radius?.places.forEach((place, row) => {
    for (const cell of place.cells) {
      Object.assign(cell, { id: `${target.name}/${row + 1}/${cell.tool + 1}`, target, place, owner: target.radius.tools[cell.tool] });
      cells.set(cell.id, cell);
    }
  });
}

/** Whether half of a laptop's width is enough. */
const fitsHalf = ({ tools }) => tools.length <= (tools.length <= FEW_TOOLS ? 4 : 15);
const breaks = (cell) => cell.rules.length > 0;
const sign = (kind) => h("span", { class: "sign", "aria-hidden": "true" }, EFFECTS.get(kind)[0]);
const placeName = ({ kind, name }) => [kind, name].filter(Boolean).join(" ");

function radius({ name, radius: { tools, places } }) {
  const isWide = tools.length <= FEW_TOOLS;
  const body = h("tbody", { keydown: moveInGrid });
  const row = (place) => {
    const byTool = new Map(place.cells.map((cell) => [cell.tool, cell]));
    return h("tr", {},
      h("th", { scope: "row" }, place.kind ? [h("span", { class: "kind" }, place.kind), " ", h("code", {}, place.name)] : place.name),
      tools.map((tool, n) => h("td", { class: !tool.tested && "unknown" }, byTool.has(n) && radiusCell(byTool.get(n)))));
  };
  const shown = Math.max(PLACES_SHOWN, places.findLastIndex((place) => place.cells.some(breaks)) + 1);
  fill(body, {}, places.slice(0, shown).map(row));
  body.querySelector("a")?.setAttribute("tabindex", 0);
  const more = h("button", {
    type: "button",
    click() {
      fill(body, {}, places.slice(shown).map(row));
      body.rows[shown].querySelector("a").focus();
      more.remove();
    },
  }, `Show the other ${count(places.length - shown, "place")}`);
  const heading = ({ name: tool, kind, tested }) =>
    h("th", { scope: "col" }, h("span", {}, h("code", {}, tool), kind !== "tool" && ` (${kind})`, !tested && h("span", { class: "warn" }, " untested")));
  const table = h("table", { class: isWide ? "radius wide" : "radius narrow", "aria-label": `The blast radius of ${name}` },
    h("thead", {}, h("tr", {}, h("td"), tools.map(heading))), body);
  table.style.setProperty("--tools", tools.length);
  const frame = h("div", { class: "radius-frame" }, table);
  new ResizeObserver(() => requestAnimationFrame(() => frame.classList.toggle("overflows", table.offsetWidth > frame.offsetWidth + 1))).observe(frame);
  return [
    places.length > 0 ? frame : h("p", { class: "empty" }, "No tool was seen to reach anything."),
    shown < places.length && more,
    radiusLegend(tools, places.flatMap((place) => place.cells)),
  ];
}

function radiusCell(cell) {
  const rules = breaks(cell) && `breaks the policy (${cell.rules.join(", ")})`;
  const label = [`${cell.owner.name}, ${placeName(cell.place)}: ${cell.words}`, rules].filter(Boolean).join("; ");
  return sheetLink({ claim: cell.id }, { class: `effect ${cell.mark}${rules ? " broken" : ""}`, tabindex: -1, title: label, "aria-label": label },
    sign(cell.mark),
    h("span", { class: "words" }, h("code", { class: "owner" }, cell.owner.name), cell.words, rules && h("small", {}, "breaks the policy")));
}

function radiusLegend(tools, all) {
  const present = new Set(all.map((cell) => cell.mark));
  const key = (kind, classes, words) => h("li", {}, h("span", { class: `effect ${classes}` }, kind && sign(kind)), words);
  return h("ul", { class: "keys small" },
    [...EFFECTS].filter(([kind]) => present.has(kind)).map(([kind, [, words]]) => key(kind, kind, words)),
    all.some(breaks) && key(null, "broken", "filled: breaks the policy"),
    tools.some((tool) => !tool.tested) && key(null, "unknown", "untested, so unknown"));
}

const claimHeader = ({ target, owner, place }) =>
  sheetHeader(`The blast radius of ${target.name}`, [h("code", {}, owner.name), ` and ${placeName(place)}`]);

function claimPages({ target, owner, rules, claims }) {
  const told = ({ sentence, rule, evidence }) =>
    h("li", { class: rule ? "harm" : "" },
      h("h4", {}, `It ${sentence} `, rule && h("span", { class: "chip guard_failed" }, `breaks the policy: ${rule}`)),
      evidence.map(shownCall));
  const findings = target.findings
    .filter((finding) => finding.is_of_map && [finding.tool, ...finding.later_tools].includes(owner.name));
  const own = findings.filter((finding) => rules.includes(finding.rule));
  return h("article", { class: "story" },
    h("ol", { class: "steps" }, claims.map(told)),
    rules.length > 0 && (own.length > 0 ? own : findings).map(({ sentence, fix }) =>
      h("div", { class: "fix" }, h("h4", {}, prose(sentence)), h("p", {}, prose(fix)))),
    copyButton("Copy a link to this view", () => location.href));
}
