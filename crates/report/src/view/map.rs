//! A map as a table: what each tool reveals, changes and breaks.

use blastradius_record::{
    Claim, Effect, Map, MapCall, OfferKind, Results, TargetInfo, ToolMap, Violation,
};

use super::{claim, coverage};
use crate::doc::{Block, Cell, Doc, Line, Table, Tone};
use crate::group::group;
use crate::text::{clip, count, join, join_some};

pub(crate) const HEADER: [&str; 4] = ["tool", "reveals", "changes, at most in one call", "also"];

/// How much of a map to list.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Length {
    /// The tools that matter most, with long lists cut.
    Short,
    Whole,
}

impl Length {
    fn at_most(self, short: usize) -> usize {
        if self == Self::Short { short } else { usize::MAX }
    }
}

pub(crate) fn of_targets(results: &Results, length: Length) -> Doc {
    let section = |(target, map): (&TargetInfo, &Map)| {
        [
            Block::Heading(format!("Map of {}", target.name)),
            Block::Table(table(map, length)),
            Block::List([caveats(map), policy(map, length)].concat()),
        ]
    };
    results.maps().flat_map(section).collect()
}

/// A map outside any run, which ends with its verdict.
pub(crate) fn alone(map: &Map) -> Doc {
    let untested = coverage::of_entries(&map.untested, 12);
    let ignored = map.ignored.iter().map(|why| Tone::Dim.of(format!("Ignored: {why}")));
    let lines = [ignored.collect(), caveats(map), untested, policy(map, Length::Whole)];
    vec![Block::Table(table(map, Length::Whole)), Block::List(lines.concat())]
}

/// Why an empty cell may prove less than it seems to.
pub(crate) fn caveats(map: &Map) -> Vec<Line> {
    let unbound =
        "The server was not shown to use the disposable data, so this map clears no tool.";
    let quick = "This is a quick map: fewer values were tried.";
    let lines =
        [(!map.bound).then(|| Tone::Warn.of(unbound)), map.quick.then(|| Tone::Dim.of(quick))];
    lines.into_iter().flatten().collect()
}

/// One line for each tool, rule and condition. `None` without a policy.
pub(crate) fn violations(map: &Map, listed: usize) -> Option<Vec<Line>> {
    let alike = group(&map.violations, |violation: &&Violation| {
        (&violation.tool, violation.rule, &violation.unlocked_by, violation.needs_yes)
    });
    let lines = alike.iter().map(|(_, same)| claim::violation(same, listed));
    (map.policy || !alike.is_empty()).then(|| lines.collect())
}

/// The violations, or else the claims that no tool is meant to have.
pub(crate) fn faults(map: &Map) -> usize {
    let claims = map.tools.iter().flat_map(|tool| &tool.claims);
    match map.violations.len() {
        0 => claims.filter(|claim| claim::tone(claim) == Tone::Bad).count(),
        violations => violations,
    }
}

/// What to say of a policy that nothing broke.
pub(crate) fn policy_kept(map: &Map) -> Option<Line> {
    let line = match map.has_gaps() || !map.bound {
        true => Tone::Warn.of("No call broke the policy, but not everything was tested."),
        false => Tone::Good.of("No call broke the policy."),
    };
    (map.policy && map.violations.is_empty()).then_some(line)
}

fn policy(map: &Map, length: Length) -> Vec<Line> {
    let mut lines = violations(map, length.at_most(4)).unwrap_or_default();
    cut(&mut lines, length.at_most(5), "more violation");
    lines.extend(policy_kept(map));
    lines
}

fn cut(lines: &mut Vec<Line>, most: usize, noun: &str) {
    if lines.len() > most {
        let more = lines.split_off(most - 1).len();
        lines.push(Tone::Dim.of(format!("and {}", count(more, noun))));
    }
}

pub(crate) fn name(tool: &ToolMap) -> Cell {
    let kind = match tool.kind {
        OfferKind::Resource => " (resource)",
        OfferKind::Prompt => " (prompt)",
        _ => "",
    };
    let name = Tone::Strong.of(format!("{}{kind}", clip(&tool.name, 100)));
    [name].into_iter().chain((!tool.tested).then(|| Tone::Warn.of("untested"))).collect()
}

/// The claims of each column after the first.
pub(crate) fn columns(tool: &ToolMap) -> [Vec<&Claim>; 3] {
    let column = |claim: &Claim| match claim.effect {
        effect if claim::is_read(effect) => 0,
        effect if effect.is_write() => 1,
        _ => 2,
    };
    [0, 1, 2].map(|n| tool.claims.iter().filter(|claim| column(claim) == n).collect())
}

/// What stands in a column with no claim. An untested tool is not cleared of anything.
pub(crate) fn blank(tool: &ToolMap, column: usize) -> Line {
    let named = [&tool.reads, &tool.writes].get(column).map(|names| join_some(*names, 12));
    match named {
        None => "".into(),
        Some(names) if !names.is_empty() => names.into(),
        Some(_) if tool.tested => Tone::Dim.of("nothing seen"),
        Some(_) => Tone::Warn.of("unknown"),
    }
}

fn table(map: &Map, length: Length) -> Table {
    let mut tools: Vec<&ToolMap> = map.tools.iter().collect();
    let mut others = Vec::new();
    if tools.len() > length.at_most(6) {
        let breaks = |tool: &ToolMap| map.violations.iter().any(|one| one.tool == tool.name);
        let has = |tool: &ToolMap, tone| tool.claims.iter().any(|claim| claim::tone(claim) == tone);
        tools.sort_by_key(|t| {
            (!breaks(t), !has(t, Tone::Bad), !has(t, Tone::Warn), t.reads.is_empty())
        });
        others = tools.split_off(5);
    }
    let row = |tool: &&ToolMap| {
        let cell = |(claims, column): (Vec<&Claim>, usize)| match claims.is_empty() {
            true => vec![blank(tool, column)],
            false => cell(&claims, length),
        };
        [name(tool)].into_iter().chain(columns(tool).into_iter().zip(0..).map(cell)).collect()
    };
    let mut rows: Vec<Vec<Cell>> = tools.iter().map(row).collect();
    if !others.is_empty() {
        let more = Tone::Dim.of(format!("and {}", count(others.len(), "more tool")));
        rows.push(vec![vec![more], vec![Tone::Dim.of("see --all")], Vec::new(), Vec::new()]);
    }
    Table { header: HEADER.map(str::to_owned).into(), rows, ..Table::default() }
}

/// Claims that differ only in how they change a table's rows share a line, as do schema changes.
fn cell(claims: &[&Claim], length: Length) -> Cell {
    let alike = group(claims.iter().copied().enumerate(), |(n, claim)| {
        let subject = match claim.effect {
            effect if effect.changes_rows() => Ok(Some(&claim.place)),
            Effect::Schema => Ok(None),
            _ => Err(*n),
        };
        (subject, claim::conditions(claim))
    });
    let line = |((_, conditions), same): (_, Vec<(usize, &Claim)>)| {
        let same: Vec<&Claim> = same.into_iter().map(|(_, claim)| claim).collect();
        let conditions: String = conditions;
        claim::tone(same[0]).of(format!("{}{conditions}", together(&same, length)))
    };
    let mut lines: Vec<Line> = alike.into_iter().map(line).collect();
    if lines.len() > length.at_most(3) {
        lines.sort_by_key(|line| (line.tone != Tone::Bad, line.tone != Tone::Warn));
        let more = lines.split_off(2).len();
        lines.push(Tone::Dim.of(format!("{}: see --all", count(more, "more claim"))));
    }
    lines
}

fn together(same: &[&Claim], length: Length) -> String {
    match same {
        [only] => claim::deed(only, length.at_most(4)),
        _ if same[0].effect == Effect::Schema => {
            let places = same.iter().map(|claim| clip(&claim.place, 100));
            format!("alters {}", join_some(places, length.at_most(2)))
        }
        _ => {
            let part = |claim: &&Claim| match claim.effect {
                Effect::Adds => format!("adds {}", claim.rows),
                Effect::Changes => format!("changes {}", claim.rows),
                _ => format!("removes {}", claim.rows),
            };
            format!("rows of {}: {}", clip(&same[0].place, 100), join(same.iter().map(part)))
        }
    }
}

/// Every claim and violation in a sentence, with the calls that show it.
fn evidence(map: &Map) -> Vec<(Line, &[MapCall])> {
    let mut all = Vec::new();
    for tool in &map.tools {
        for claim in columns(tool).into_iter().flatten() {
            let text = format!("{}: {}", clip(&tool.name, 100), claim::sentence(claim, usize::MAX));
            all.push((Tone::Strong.of(text), claim.calls.as_slice()));
        }
    }
    all.extend(
        map.violations.iter().map(|one| (claim::violation(&[one], 1), one.calls.as_slice())),
    );
    all
}

fn told(caption: Line, calls: &[MapCall]) -> Block {
    let calls = claim::shown(calls).into_iter();
    let calls = calls.map(|call| Block::Quote(Tone::Dim.of(call.title), call.args.into()));
    Block::Together([Block::Text(caption)].into_iter().chain(calls).collect())
}

pub(crate) fn calls(map: &Map) -> Doc {
    evidence(map).into_iter().map(|(caption, calls)| told(caption, calls)).collect()
}

/// The maps with one claim a line, and the appendix of calls to which those lines link.
pub(crate) fn linked(results: &Results) -> (Doc, Doc) {
    /// A job summary has a size limit. The page links every claim.
    const LINKS: usize = 300;
    let (mut doc, mut appendix) = (Doc::new(), Doc::new());
    let mut link = |line: Line, caption: String, calls: &[MapCall]| {
        let number = appendix.len() / 2 + 1;
        if calls.is_empty() || number > LINKS {
            return line;
        }
        appendix.extend([Block::Heading(format!("Claim {number}")), told(caption.into(), calls)]);
        Line { link: Some(format!("#claim-{number}")), ..line }
    };
    for (target, map) in results.maps() {
        let target = &target.name;
        let mut table = Table { header: HEADER.map(str::to_owned).into(), ..Table::default() };
        for tool in &map.tools {
            let mut row = vec![name(tool)];
            for (column, claims) in columns(tool).into_iter().enumerate() {
                let lines = claims.iter().map(|claim| {
                    let caption =
                        format!("{target}, {}: {}", tool.name, claim::sentence(claim, 12));
                    link(line(claim), caption, &claim.calls)
                });
                row.push(if claims.is_empty() {
                    vec![blank(tool, column)]
                } else {
                    lines.collect()
                });
            }
            table.rows.push(row);
        }
        let mut lines = caveats(map);
        for violation in &map.violations {
            let line = claim::violation(&[violation], 1);
            lines.push(link(line.clone(), format!("{target}, {}", line.text), &violation.calls));
        }
        lines.extend(policy_kept(map));
        let heading = Block::Heading(format!("Map of {target}"));
        doc.extend([heading, Block::Table(table), Block::List(lines)]);
    }
    (doc, appendix)
}

/// One claim, whole, for its cell.
pub(crate) fn line(claim: &Claim) -> Line {
    claim::tone(claim).of(claim::deed(claim, usize::MAX) + &claim::conditions(claim))
}
