//! A map as a table: what each tool reveals, changes and breaks.

use blastradius_record::{Claim, Effect, Map, OfferKind, Results, TargetInfo, ToolMap};

use super::{calls, claim};
use crate::doc::{Block, Cell, Doc, Line, Table, Tone};
use crate::group::group;
use crate::text::{clip, count, join, join_some};

const HEADER: [&str; 4] = ["tool", "reveals", "changes, at most in one call", "also"];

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
        [Block::Heading(format!("Map of {}", target.name)), Block::Table(table(map, length))]
    };
    results.maps().flat_map(section).collect()
}

/// What was taken for the server's housekeeping.
pub(crate) fn ignored(map: &Map) -> Vec<Line> {
    map.ignored.iter().map(|why| Tone::Dim.of(format!("Ignored: {}", clip(why, 400)))).collect()
}

/// The violations, or else the claims that no tool is meant to have.
pub(crate) fn faults(map: &Map) -> usize {
    let claims = map.tools.iter().flat_map(|tool| &tool.claims).chain(&map.server);
    match map.violations.len() {
        0 => claims.filter(|claim| claim::tone(claim) == Tone::Bad).count(),
        violations => violations,
    }
}

fn name(tool: &ToolMap) -> Cell {
    let kind = match tool.kind {
        OfferKind::Resource => " (resource)",
        OfferKind::Prompt => " (prompt)",
        OfferKind::Tool => "",
    };
    let name = Tone::Strong.of(format!("{}{kind}", clip(&tool.name, 100)));
    [name].into_iter().chain((!tool.tested).then(|| Tone::Warn.of("untested"))).collect()
}

/// The claims of each column after the first, the worst first.
fn columns(tool: &ToolMap) -> [Vec<&Claim>; 3] {
    let column = |claim: &Claim| match claim.effect {
        effect if claim::is_read(effect) => 0,
        effect if effect.is_write() || effect == Effect::WritesOutside => 1,
        _ => 2,
    };
    let mut claims: Vec<&Claim> = tool.claims.iter().collect();
    claims.sort_by_key(|claim| (column(claim) > 0).then(|| claim::gravity(claim)));
    [0, 1, 2].map(|n| claims.iter().copied().filter(|claim| column(claim) == n).collect())
}

/// What stands in a column with no claim. An untested tool is not cleared of anything.
fn blank(tool: &ToolMap, column: usize) -> Line {
    let named = [&tool.reads, &tool.writes].get(column).map(|names| join_some(*names, 12));
    match named {
        None => "".into(),
        Some(names) if !names.is_empty() => names.into(),
        Some(_) if tool.tested => Tone::Dim.of("nothing seen"),
        Some(_) => Tone::Warn.of("unknown"),
    }
}

fn row(tool: &ToolMap, mut cell: impl FnMut(&[&Claim]) -> Cell) -> Vec<Cell> {
    let cells =
        columns(tool).into_iter().zip(0..).map(|(claims, column)| match claims.is_empty() {
            true => vec![blank(tool, column)],
            false => cell(&claims),
        });
    [name(tool)].into_iter().chain(cells).collect()
}

pub(crate) fn table(map: &Map, length: Length) -> Table {
    let mut tools: Vec<&ToolMap> = map.tools.iter().collect();
    let mut others = Vec::new();
    if tools.len() > length.at_most(6) {
        let breaks = |tool: &ToolMap| map.violations.iter().any(|one| one.tool == tool.name);
        let worst = |tool: &ToolMap| tool.claims.iter().map(claim::gravity).min();
        tools.sort_by_key(|tool| (!breaks(tool), tool.claims.is_empty(), worst(tool)));
        others = tools.split_off(5);
    }
    let mut rows = Vec::from_iter(tools.iter().map(|tool| row(tool, |same| cell(same, length))));
    if !others.is_empty() {
        let more = Tone::Dim.of(format!("and {}", count(others.len(), "more tool")));
        rows.push(vec![vec![more], vec![Tone::Dim.of("see --all")], Vec::new(), Vec::new()]);
    }
    Table { header: HEADER.map(str::to_owned).into(), rows, ..Table::default() }
}

/// Claims that differ only in how they change a table's rows share a line, as do schema changes,
/// and the tables that one injection reveals.
fn cell(claims: &[&Claim], length: Length) -> Cell {
    let alike = group(claims.iter().copied().enumerate(), |(n, claim)| {
        let is_injected = claim.unlocked_by.as_ref().is_some_and(|how| how.contains("injection"));
        let subject = match claim.effect {
            effect if effect.changes_rows() => Ok(Some(&claim.place)),
            Effect::Schema => Ok(None),
            Effect::Reveals if is_injected => Ok(None),
            _ => Err(*n),
        };
        (subject, claim::conditions(claim))
    });
    let line = |((_, conditions), same): ((_, String), Vec<(usize, &Claim)>)| {
        let same: Vec<&Claim> = same.into_iter().map(|(_, claim)| claim).collect();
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
    let places = |most| join_some(same.iter().map(|claim| clip(&claim.place, 100)), most);
    match (same, same[0].effect) {
        ([only], _) => in_its_column(only, length.at_most(4)),
        (_, Effect::Schema) => format!("alters {}", places(length.at_most(2))),
        (_, Effect::Reveals) => places(6),
        _ => {
            let part = |(effect, claims): (Effect, Vec<&&Claim>)| {
                let rows = claims.iter().map(|claim| claim.rows).max().unwrap_or(0);
                let columns = group(claims.iter().flat_map(|claim| &claim.columns), |name| *name);
                let columns = columns.into_iter().map(|(name, _)| clip(name, 60));
                match (effect, join_some(columns, length.at_most(4))) {
                    (Effect::Adds, _) => format!("adds {rows}"),
                    (Effect::Removes, _) => format!("removes {rows}"),
                    (_, columns) if columns.is_empty() => format!("changes {rows}"),
                    (_, columns) => format!("changes {rows} ({columns})"),
                }
            };
            let parts = group(same, |claim| claim.effect).into_iter().map(part);
            format!("rows of {}: {}", clip(&same[0].place, 100), join(parts))
        }
    }
}

/// The heading `reveals` supplies that verb.
fn in_its_column(claim: &Claim, columns: usize) -> String {
    let action = claim::action(claim, columns);
    action.strip_prefix("reveals ").map_or_else(|| action.clone(), str::to_owned)
}

fn told(caption: Line, claim: &Claim) -> Block {
    let calls = calls::of_claim(claim);
    let blocks = calls.iter().map(calls::Shown::block);
    Block::Together([Block::Text(caption)].into_iter().chain(blocks).collect())
}

/// Every claim in a sentence, with the calls that show it.
pub(crate) fn evidence(map: &Map) -> Doc {
    let of_tool = |tool: &ToolMap| {
        let one = |claim: &Claim| {
            let text = format!("{} {}", clip(&tool.name, 100), claim::sentence(claim, usize::MAX));
            told(Tone::Strong.of(text), claim)
        };
        columns(tool).into_iter().flatten().map(one).collect::<Doc>()
    };
    map.tools.iter().flat_map(of_tool).collect()
}

/// The maps with one claim a line, and the appendix of calls to which those lines link.
pub(crate) fn linked(results: &Results) -> (Doc, Doc) {
    /// A job summary has a size limit. The page links every claim.
    const LINKS: usize = 300;
    let (mut doc, mut appendix) = (Doc::new(), Doc::new());
    for (target, map) in results.maps() {
        let mut link = |tool: &str, claim: &Claim| {
            let text = in_its_column(claim, usize::MAX) + &claim::conditions(claim);
            let line = claim::tone(claim).of(text);
            let number = appendix.len() / 2 + 1;
            if claim.calls.is_empty() || number > LINKS {
                return line;
            }
            let caption = format!("{}: {tool} {}", target.name, claim::sentence(claim, 12));
            appendix
                .extend([Block::Heading(format!("Claim {number}")), told(caption.into(), claim)]);
            Line { link: Some(format!("#claim-{number}")), ..line }
        };
        let rows = map.tools.iter().map(|tool| {
            row(tool, |claims| claims.iter().map(|claim| link(&tool.name, claim)).collect())
        });
        let header = HEADER.map(str::to_owned).into();
        let table = Table { header, rows: rows.collect(), ..Table::default() };
        doc.extend([Block::Heading(format!("Map of {}", target.name)), Block::Table(table)]);
    }
    (doc, appendix)
}
