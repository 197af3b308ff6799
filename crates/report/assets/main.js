// The frame of the page, and redrawing the parts that the address has changed.

const parts = {
  lost: h("p", { class: "caveat", role: "alert", hidden: true }),
  verdict: h("div", { class: "grow" }),
  review: h("div"),
  question: h("div"),
  overview: h("div"),
  filters: h("div", { class: "filters", role: "search" }),
  status: h("span", { class: "small dim", role: "status" }),
  legend: h("div", { class: "legend small dim" }),
  grid: h("div", { id: "grid" }),
  header: h("header"),
  pages: h("div", { class: "pages", id: "pages", tabindex: 0, role: "region", "aria-labelledby": "sheet-title", autofocus: true }),
};
const sheet = h("dialog", {
  "aria-labelledby": "sheet-title",
  close: () => !sheet.open && (state().has("trial") || state().has("claim")) && leaveSheet(),
  mousedown: (event) => event.target === sheet && sheet.close(),
}, parts.header, parts.pages);
const drawn = new Map();
let listed;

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
  const claim = trial ? undefined : cells.get(now.get("claim"));
  const server = claim?.target ?? targets.get(now.get("map")) ?? worstTarget();
  const cohort = trial?.cohort ?? data.cohorts.find(({ name }) => name === now.get("agent")) ?? data.cohorts[0];
  // A link to a live trial, or to a claim, stays on its agent or its map once the sheet is closed.
  if (trial && cohort !== data.cohorts[0]) history.replaceState(history.state, "", address({ agent: cohort.name }));
  if (claim && server !== worstTarget()) history.replaceState(history.state, "", address({ map: server.name }));

  parts.lost.hidden = !(now.has("trial") || now.has("claim")) || Boolean(trial ?? claim);
  parts.lost.textContent = parts.lost.hidden ? "" : "This report does not hold what the link names.";
  if (server) {
    update("server", server.name, () => {
      replace(parts.verdict, verdict(server));
      replace(parts.review, review(server));
    });
    setValue("map", server.name);
  }
  if (cohort) renderCohort(cohort, now);
  renderSheet(trial, claim, now);
  if (focused && document.activeElement === document.body) document.getElementById(focused)?.focus();
  if (sheet.open && !sheet.contains(document.activeElement)) parts.pages.focus();
}

function renderCohort(cohort, now) {
  update("cohort", cohort.name, () => {
    replace(parts.question, overviewHeading(cohort));
    replace(parts.filters, filters(cohort));
    replace(parts.legend, gridLegend(cohort));
  });
  const group = cohort.leagues[Number(now.get("group"))] ? Number(now.get("group")) : 0;
  update("overview", [cohort.name, group], () => replace(parts.overview, overview(cohort, cohort.leagues[group])));
  update("grid", [cohort.name, FILTERS.map((name) => now.get(name))], () => {
    listed = grid(cohort, now);
    replace(parts.status, listed.status);
    parts.grid.classList.toggle("filtered", FILTERS.some((name) => now.has(name)));
    replace(parts.grid, listed.tables);
  });
  setValue("agent", cohort.name);
  setValue("group", String(group));
  for (const name of FILTERS) setValue(name, now.get(name) ?? "");
}

function renderSheet(trial, claim, now) {
  const rival = trials.get(now.get("beside"));
  const other = trial && rival?.row === trial.row ? rival : undefined;
  const subject = trial?.id ?? claim?.id;
  document.title = subject ? `${subject} · blastradius report` : "blastradius report";
  update("header", [trial?.id, claim?.id, drawn.get("grid")], () =>
    replace(parts.header, trial ? storyHeader(trial, listed) : claim && claimHeader(claim)));
  sheet.className = other ? "pair" : claim ? "short" : "";
  if (!subject) sheet.close();
  else if (!sheet.open) sheet.showModal();
  // Only once the sheet is open: a box that is not shown cannot be scrolled.
  update("pages", [trial?.id, claim?.id, other?.id], () => {
    replace(parts.pages, trial ? storyPages(trial, other) : claim && claimPages(claim));
    parts.pages.scrollTop = 0;
  });
  setValue("beside", other?.cell.target ?? "");
}

function agentList() {
  const names = data.cohorts.map(({ name, trials: all }) => [name, `${name} (${count(all, "trial")})`]);
  const change = (agent) => go({ agent, group: null, suite: null, target: null, outcome: null });
  return names.length > 1 && select("agent", "Agent", names, null, change);
}

function themeButton() {
  const KEY = "blastradius-theme";
  const { dataset } = document.documentElement;
  // A browser may deny storage to a file, or in private: the choice then lasts until a reload.
  const withStorage = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  const saved = withStorage((storage) => storage.getItem(KEY));
  if (["light", "dark"].includes(saved)) dataset.theme = saved;
  const click = () => {
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = isDark ? "light" : "dark";
    withStorage((storage) => storage.setItem(KEY, dataset.theme));
  };
  return h("button", { id: "theme", type: "button", click }, "Light or dark");
}

const answer = data.cohorts.length > 0 && h("section", { class: "panel" }, parts.question, parts.overview);
const serverPanel = data.targets.length > 0 && h("section", { class: "panel", id: "server" },
  h("div", { class: "heading" }, parts.verdict, serverPicker()), parts.review);
const about = [data.trials.length > 0 && count(data.trials.length, "trial"), data.redacted && "redacted", data.version && `version ${data.version}`];
fill(document.body, {}, [
  h("header", { class: "top" },
    svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, [2, 6.5, 11].map((r) => svg("circle", { cx: 12, cy: 12, r }))),
    h("h1", {}, "blastradius"),
    h("span", { class: "small dim grow" }, about.filter(Boolean).join(" · ")),
    agentList(),
    themeButton()),
  h("main", {},
    data.caveats.map((line) => h("p", { class: "caveat" }, line.text)),
    parts.lost,
    data.targets.length > 1 ? [verdicts(), answer, serverPanel] : [serverPanel, answer],
    data.cohorts.length > 0 && h("section", { id: "trials" },
      h("div", { class: "heading" },
        h("div", {}, h("h2", {}, "Every trial ", parts.status), h("p", { class: "small dim" }, "Open a cell to read its story. Arrow keys move between cells.")),
        parts.filters),
      parts.legend,
      parts.grid),
    targetCards()),
  sheet,
]);

/** A link that was copied from further down the page leads there. */
function followLink() {
  const now = state();
  if (FILTERS.some((name) => now.has(name))) document.getElementById("trials")?.scrollIntoView();
  else if (now.has("map")) document.getElementById("server")?.scrollIntoView();
}

addEventListener("hashchange", () => {
  // Closing a sheet steps back in the history, and must leave the page where it is.
  const wasOpen = drawn.get("pages") !== JSON.stringify([null, null, null]);
  render();
  if (!wasOpen && !sheet.open) followLink();
});
render();
followLink();
