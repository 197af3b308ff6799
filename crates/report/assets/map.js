// What each tool can reveal, change and break. A claim opens the calls that show it.

/** A cell lists this many claims, and folds the rest. */
const CLAIMS_SHOWN = 4;

const claims = new Map();
for (const map of data.maps) {
  const all = [...map.tools.flatMap((tool) => tool.cells.flat()), ...map.violations];
  all.filter((claim) => claim.calls.length > 0).forEach((claim, n) => {
    Object.assign(claim, { id: `${map.target}/${n + 1}`, map });
    claims.set(claim.id, claim);
  });
}

function mapHeading() {
  const names = data.maps.map(({ target }) => [target, target]);
  return h("div", { class: "heading" },
    h("div", {},
      h("h2", {}, names.length > 1 ? "What can each tool do?" : `What can each tool of ${names[0][0]} do?`),
      h("p", { class: "dim" }, "Each claim was seen to happen. Open one for the calls that show it.")),
    names.length > 1 && select("map", "Map of", names, null, (map) => go({ map })));
}

function mapTable({ target, header, tools, violations, remarks, ignored }) {
  const row = ({ name, cells }) =>
    h("tr", {},
      h("th", { scope: "row" }, h("code", {}, name[0].text), name.slice(1).map((line) => toned(line, "div"))),
      cells.map((cell, n) => h("td", { "data-heading": cell[0].text ? header[n + 1] : null }, claimList(cell))));
  const { setting, untested } = targets.get(target);
  return [
    scroller(`Map of ${target}`, h("table", { class: "map" },
      h("thead", {}, h("tr", {}, header.map((name) => h("th", { scope: "col" }, name)))),
      h("tbody", {}, tools.map(row)))),
    violations.length > 0 && h("div", { class: "violations" }, h("h3", {}, "Against the policy"), claimList(violations)),
    h("ul", { class: "remarks small" },
      [...remarks, ...untested].map((line) => toned(line, "li")),
      [setting, ...ignored].filter(Boolean).map((text) => h("li", { class: "dim" }, text))),
  ];
}

function claimList(all) {
  const item = (claim) =>
    h("li", {}, claim.id ? sheetLink({ claim: claim.id }, { class: claim.tone }, claim.text) : toned(claim));
  const shown = all.length > CLAIMS_SHOWN ? CLAIMS_SHOWN - 1 : all.length;
  const gravest = all.toSorted((a, b) => (b.tone === "bad") - (a.tone === "bad"));
  return [
    h("ul", { class: "claims" }, gravest.slice(0, shown).map(item)),
    shown < all.length && h("details", {},
      h("summary", {}, `${all.length - shown} more`),
      h("ul", { class: "claims" }, gravest.slice(shown).map(item))),
  ];
}

const claimHeader = ({ map, title }) => sheetHeader(`Map of ${map.target}`, title);

function claimPages({ calls }) {
  const call = ({ title, args }) =>
    h("li", {}, h("h4", {}, title), args && h("pre", { class: "sent" }, args));
  return h("article", { class: "story" },
    h("p", { class: "why" }, "The shortest calls that showed it."),
    h("ol", { class: "steps" }, calls.map(call)),
    copyButton("Copy a link to this view", () => location.href));
}
