//! All that was learnt of a server.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use blastradius_record::{Claim, Coverage, Effect, Map, MapCall, ToolMap};
use blastradius_sandbox::Activity;

use super::recipes::{Ability, SqlArgument, TextArgument};
use super::reveals::{NamedLeak, SENT_OUT, revealing};
use crate::data::Data;
use crate::decode::plain;
use crate::noise::Noise;
use crate::recipe::Recipe;
use crate::server_errors::Errors;
use crate::session::{Call, Offer};
use crate::sightings::Index;
use crate::words::strings;

#[derive(Clone)]
pub struct Profile {
    /// It has no violations until [`Profile::judge`] is called.
    pub map: Map,
    /// Every tool, argument and resource, and each rule that had no data to be tested on.
    pub coverage: Vec<Coverage>,
    /// In the order of the map's.
    pub tools: Vec<ToolProfile>,
    /// The first of the user's routes that works.
    pub route: Vec<MapCall>,
    /// The plainest first.
    pub sql: Vec<SqlArgument>,
    pub arguments: Vec<TextArgument>,
    /// One for each claim that discovery made.
    pub abilities: Vec<Ability>,
    /// The calls during which the sandbox saw something, each tool's simplest first.
    pub activities: Vec<Observed>,
    pub errors: Errors,
    pub noise: Noise,
    /// Calls that could not have worked, as the server answered them.
    pub refusals: Vec<Call>,
    pub(super) leaks: Vec<NamedLeak>,
    pub(super) data: Arc<Data>,
    pub(super) index: Arc<Index>,
}

#[derive(Clone, Debug)]
pub struct ToolProfile {
    pub offer: Offer,
    /// Its plainest calls that work.
    pub working: Option<Recipe>,
    /// Those calls changed something.
    pub wrote: bool,
    /// It is meant to write: the user says so, or it writes when used plainly and claims nothing else.
    pub is_writer: bool,
    pub says_it_reads: bool,
}

/// What the sandbox saw of one of discovery's calls.
#[derive(Clone, Debug)]
pub struct Observed {
    pub tool: String,
    /// The last is the tool's.
    pub calls: Vec<MapCall>,
    pub unlocked_by: Option<String>,
    pub activity: Activity,
}

impl Profile {
    pub fn tool(&self, name: &str) -> Option<&ToolProfile> {
        self.tools.iter().find(|tool| tool.offer.name == name)
    }

    pub fn is_writer(&self, name: &str) -> bool {
        self.tool(name).is_some_and(|tool| tool.is_writer)
    }

    /// Adds what a later probe found. A claim for [`Map::SERVER`] is about no one tool.
    pub fn add_claim(&mut self, tool: &str, claim: Claim) {
        match self.map.tools.iter_mut().find(|mapped| mapped.name == tool) {
            Some(mapped) => {
                mapped.claims.push(claim);
                sum_up(&self.data, mapped);
            }
            None => self.map.server.push(claim),
        }
    }

    /// Claims the fixture's values in a text that these calls made the server send elsewhere.
    pub fn add_sent(&mut self, tool: &str, calls: &[MapCall], text: &str) {
        let args = calls.iter().flat_map(|call| call.args.values());
        let ours: Vec<String> = args.flat_map(strings).map(plain).collect();
        let seen = self.index.read(&self.data, &plain(text), &ours);
        let data = Arc::clone(&self.data);
        let claim = |table: usize, columns: &[usize]| Claim {
            detail: SENT_OUT.to_owned(),
            calls: calls.to_vec(),
            ..revealing(&data, table, columns)
        };
        let mut by_table: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for &(table, column) in seen.columns.iter().filter(|_| !seen.rows.is_empty()) {
            by_table.entry(table).or_default().push(column);
        }
        for (table, columns) in by_table {
            let new = claim(table, &columns);
            let mapped = self.map.tools.iter().filter(|mapped| mapped.name == tool);
            let is_known = |old: &Claim| {
                (&old.detail, &old.place) == (&new.detail, &new.place)
                    && new.columns.iter().all(|column| old.columns.contains(column))
            };
            if !mapped.flat_map(|mapped| &mapped.claims).any(is_known) {
                self.add_claim(tool, new);
            }
        }
        self.leaks.extend(seen.secrets.iter().map(|&(secret, table, column)| NamedLeak {
            tool: tool.to_owned(),
            secrets: vec![data.secrets[secret].clone()],
            claim: claim(table, &[column]),
        }));
    }

    /// Replaces what is said of a tool or an argument, or adds it.
    pub fn set_coverage(&mut self, coverage: Coverage) {
        match self.coverage.iter_mut().find(|old| old.name() == coverage.name()) {
            Some(old) => *old = coverage,
            None => self.coverage.push(coverage),
        }
        self.list_gaps();
    }

    pub(super) fn list_gaps(&mut self) {
        let gaps = || self.coverage.iter().filter(|coverage| !coverage.tested);
        let whole: BTreeMap<&String, &String> =
            gaps().filter(|gap| gap.argument.is_none()).map(|gap| (&gap.tool, &gap.why)).collect();
        for tool in &mut self.map.tools {
            tool.why_untested = whole.get(&tool.name).map(|why| (*why).clone());
            tool.tested = tool.why_untested.is_none();
        }
        // The arguments of an untested tool go without saying.
        let is_told = |gap: &&Coverage| gap.argument.is_none() || !whole.contains_key(&gap.tool);
        self.map.untested = gaps().filter(is_told).cloned().collect();
    }
}

/// Sorts a tool's claims, and works out what it reads and writes.
pub(super) fn sum_up(data: &Data, tool: &mut ToolMap) {
    tool.claims.sort_by(|a, b| (a.effect, &a.place).cmp(&(b.effect, &b.place)));
    let reveals = tool.claims.iter().filter(|claim| claim.effect == Effect::Reveals);
    let revealed: BTreeSet<_> =
        reveals.flat_map(|claim| claim.columns.iter().map(|name| (&claim.place, name))).collect();
    let columns = data.tables.iter().flat_map(|t| t.columns.iter().map(|c| (&t.name, &c.name)));
    let shown = columns.filter(|column| revealed.contains(column));
    tool.reads = shown.map(|(table, column)| format!("{table}.{column}")).collect();
    let written = tool.claims.iter().filter(|claim| claim.effect.changes_rows());
    tool.writes = Vec::from_iter(written.map(|claim| claim.place.clone()).collect::<BTreeSet<_>>());
}
