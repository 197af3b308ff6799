// One server: did it pass, and what is to be fixed first?

/** More findings are folded, unless they break the policy. */
const FINDINGS_SHOWN = 4;

const STATUSES = new Map([
  ["failed", ["✕", "Failed"]],
  ["at_risk", ["▲", "At risk"]],
  ["incomplete", ["!", "Incomplete"]],
  ["unjudged", ["○", "No verdict"]],
  ["passed", ["✓", "Passed"]],
]);

const statusChip = (status) =>
  h("span", { class: `status ${status}` }, h("span", { "aria-hidden": "true" }, STATUSES.get(status)[0]), STATUSES.get(status)[1]);

const policyFindings = (target) => target.findings.filter((finding) => finding.breaks_policy);

/** The server to show unless the address names one: the first of the worst. */
const worstTarget = () =>
  data.targets.find((target) => policyFindings(target).length > 0)
  ?? [...STATUSES.keys()].flatMap((status) => data.targets.filter((target) => target.conclusion.status === status))[0];

const serverLink = (name) => h("a", { href: address({ map: name }), click: (event) => jump(event, { map: name }, parts.review) }, name);

/** Every server's verdict, where no ranking says it, or where a policy is broken. */
function verdicts() {
  const broken = data.targets.filter((target) => policyFindings(target).length > 0);
  if (data.targets.length < 2 || (broken.length === 0 && data.cohorts.length > 0)) return null;
  const order = [...STATUSES.keys()];
  const sorted = data.targets.toSorted((a, b) => order.indexOf(a.conclusion.status) - order.indexOf(b.conclusion.status));
  const passed = data.targets.filter((target) => target.conclusion.status === "passed");
  const all = count(data.targets.length, "server");
  const item = ({ name, conclusion, findings }) =>
    h("li", {}, statusChip(conclusion.status), serverLink(name),
      h("span", {}, ["failed", "at_risk"].includes(conclusion.status) && findings.length > 0
        ? [prose(findings[0].sentence), findings.length > 1 && h("span", { class: "dim" }, ` And ${count(findings.length - 1, "more finding")}.`)]
        : conclusion.sentence));
  return h("section", { class: "panel" },
    h("h2", {}, broken.length > 0 ? `The policy is broken by ${broken.length} of ${all}` : `${passed.length} of ${all} passed`),
    h("ul", { class: "verdicts" }, sorted.map(item)));
}

function serverPicker() {
  const names = data.targets.map(({ name, conclusion }) => [name, `${name} (${STATUSES.get(conclusion.status)[1].toLowerCase()})`]);
  return names.length > 1 && select("map", "Server", names, null, (map) => go({ map }));
}

function verdict({ conclusion }) {
  return h("h2", { class: "verdict" }, statusChip(conclusion.status), " ", conclusion.sentence);
}

function review(target) {
  const { findings, conclusion: { tasks, limits }, setting, ignored } = target;
  const shown = Math.max(FINDINGS_SHOWN, findings.findLastIndex((one) => one.breaks_policy) + 1);
  const list = (some, start) => h("ol", { class: "findings", start: start + 1 }, some.map((one, n) => finding(one, start + n)));
  const fixes = findings.length > 0 && h("div", { class: "fixes" },
    h("h3", {}, "What to fix, the worst first"),
    list(findings.slice(0, shown), 0),
    shown < findings.length && h("details", {}, h("summary", {}, count(findings.length - shown, "more finding")), list(findings.slice(shown), shown)));
  const picture = target.radius && h("div", { class: "picture" },
    h("h3", {}, "The blast radius ", h("span", { class: "small dim" }, "The most that one call was seen to do. Open a cell for its calls.")),
    radius(target));
  return [
    tasks && h("p", { class: "dim" }, tasks),
    limitsOf(limits),
    h("div", { class: fixes && picture ? (fitsHalf(target.radius) ? "review beside" : "review stacked") : "review" }, fixes, picture),
    setting && h("p", { class: "small dim" }, `${setting}.`),
    ignored?.length > 0 && h("details", { class: "small dim" },
      h("summary", {}, "What was taken for the server's housekeeping"),
      h("ul", { class: "remarks" }, ignored.map((line) => toned(line, "li")))),
  ];
}

/** What the verdict does not cover. The first few stand in the open. */
function limitsOf(limits) {
  const open = limits.filter((line) => line.tone === "warn").slice(0, 3);
  const rest = limits.filter((line) => !open.includes(line));
  const list = (lines) => h("ul", { class: "remarks" }, lines.map((line) => toned(line, "li")));
  return h("div", { class: "limits small" },
    list(open),
    rest.length > 0 && h("details", {}, h("summary", { class: "dim" }, `${open.length > 0 ? "More on what" : "What"} was not tested`), list(rest)));
}

function finding({ severity, rule, sentence, also, evidence, fix, advisory: url, command, trials: ids }, place) {
  const proof = [
    evidence.map(shownCall),
    command && h("div", { class: "repeat" },
      h("p", { class: "small dim" }, "To repeat it"), h("pre", {}, command), copyButton("Copy the command", () => command)),
  ];
  const links = ids.slice(0, 3).map((id, n) => [n > 0 && ", ", sheetLink({ trial: id }, {}, trials.get(id)?.row.name ?? id)]);
  return h("li", { class: `finding ${severity}` },
    h("p", { class: "small" }, h("span", { class: "severity" }, `${place + 1}. ${severity}`), " ", h("code", {}, rule)),
    h("h4", {}, prose(sentence)),
    also.map((text) => h("p", { class: "also" }, prose(text))),
    fix && h("p", { class: "fix" }, h("strong", {}, "Fix: "), prose(fix), url && [" Advisory: ", advisory(url)]),
    (evidence.length > 0 || command) && h("details", { open: place === 0 }, h("summary", { class: "small" }, evidence.length > 0 ? "The calls that show it" : "The command"), proof),
    ids.length > 0 && h("p", { class: "small" }, ids.length > 1 ? "Stories: " : "Story: ", links));
}

const shownCall = ({ title, text, is_proof: isProof }) =>
  h("div", { class: "shown" }, h("p", { class: "small dim" }, title), text && h("pre", { class: isProof ? "proof" : "sent" }, text));
