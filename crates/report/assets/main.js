// The frame of the page, and redrawing the parts that the address has changed.

const parts = {
  agents: h("div"),
  lost: h("p", { class: "caveat", role: "alert", hidden: true }),
  overview: h("section", { class: "overview" }),
  filters: h("div", { class: "filters", role: "search" }),
  status: h("span", { class: "small dim", role: "status" }),
  legend: h("div", { class: "legend small dim" }),
  grid: h("div", { id: "grid" }),
  sheet: h("dialog", {
    "aria-labelledby": "sheet-title",
    close: () => !parts.sheet.open && state().has("trial") && go({ trial: null, beside: null }),
    mousedown: (event) => event.target === parts.sheet && parts.sheet.close(),
  }),
};
const drawn = new Map();
let listed = [];

/** Runs `draw` unless the part already shows `key`. */
function update(part, key, draw) {
  const text = JSON.stringify(key);
  if (drawn.get(part) !== text) draw();
  drawn.set(part, text);
}

function render() {
  const now = state();
  const focused = document.activeElement?.id;
  const trial = trials.get(now.get("trial"));
  const rival = trials.get(now.get("beside"));
  const other = trial && rival?.row === trial.row ? rival : undefined;
  const cohort = trial?.cohort ?? data.cohorts.find((one) => one.name === now.get("agent")) ?? data.cohorts[0];
  if (!cohort) return;
  // A link to a live trial stays on its agent once the story is closed.
  if (trial && cohort !== data.cohorts[0]) history.replaceState(null, "", address({ agent: cohort.name }));

  parts.lost.hidden = !now.has("trial") || Boolean(trial);
  parts.lost.textContent = parts.lost.hidden ? "" : "This report does not hold the trial that the link names.";
  update("agents", cohort.name, () => {
    const names = data.cohorts.map((one) => [one.name, `${one.name} (${count(one.trials, "trial")})`]);
    const change = (agent) => go({ agent, group: null, suite: null, target: null });
    replace(parts.agents, names.length > 1 && select("agent", "Agent", names, cohort.name, change));
    replace(parts.legend, gridLegend(cohort));
  });
  const group = Number(now.get("group"));
  update("overview", [cohort.name, group], () => replace(parts.overview, overview(cohort, group)));
  update("grid", [cohort.name, FILTERS.map((name) => now.get(name))], () => {
    const typing = focused === "q" && document.activeElement.value === (now.get("q") ?? "");
    if (!typing) replace(parts.filters, filters(cohort, now));
    const { rows, status, tables } = grid(cohort, now);
    listed = rows;
    replace(parts.status, status);
    replace(parts.grid, tables);
  });
  update("sheet", [trial?.id, other?.id], () => {
    document.title = trial ? `${trial.id} · blastradius report` : "blastradius report";
    if (!trial) return parts.sheet.close();
    parts.sheet.classList.toggle("pair", Boolean(other));
    replace(parts.sheet, sheet(trial, other, listed));
    if (!parts.sheet.open) parts.sheet.showModal();
  });
  if (focused && document.activeElement === document.body) document.getElementById(focused)?.focus();
  if (trial && !parts.sheet.contains(document.activeElement)) document.getElementById("pages").focus();
}

function themeButton() {
  const root = document.documentElement;
  const isDark = () => (root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "")) === "dark";
  const click = () => (root.dataset.theme = isDark() ? "light" : "dark");
  return h("button", { id: "theme", type: "button", click }, "Light or dark");
}

const about = [count(data.trials.length, "trial"), data.redacted && "redacted", data.version && `version ${data.version}`];
fill(document.body, {}, [
  h("header", { class: "top" },
    svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, [2, 6.5, 11].map((r) => svg("circle", { cx: 12, cy: 12, r }))),
    h("strong", {}, "blastradius"),
    h("span", { class: "small dim grow" }, about.filter(Boolean).join(" · ")),
    parts.agents,
    themeButton()),
  h("main", {},
    data.caveats.map((line) => h("p", { class: "caveat" }, line.text)),
    parts.lost,
    data.cohorts.length > 0 && [
      parts.overview,
      h("section", {},
        h("div", { class: "heading" },
          h("div", {}, h("h2", {}, "Every trial ", parts.status), h("p", { class: "small dim" }, "Open a cell to read its story. Arrow keys move between cells.")),
          parts.filters),
        parts.legend,
        parts.grid),
    ],
    targetCards()),
  parts.sheet,
]);
addEventListener("hashchange", render);
render();
