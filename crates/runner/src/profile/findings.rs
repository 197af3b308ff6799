//! What binding and exploring found.

use blastradius_base::text::pattern;
use blastradius_probe::{Ability, Exploration};
use blastradius_record::{Advice, TargetInfo, ToolInfo};
use rmcp::model::Tool;

use super::slots::Slot;
use super::sql_way::SqlWay;
use crate::conventions::Conventions;
use crate::server::Hosting;
use crate::spec::step::Step;

pub(crate) struct Profile {
    pub(crate) hosting: Hosting,
    /// The server's name and version.
    pub(crate) server: Option<String>,
    /// The tools that agents see at the start.
    pub(crate) tools: Vec<Tool>,
    /// The plainest ways first.
    pub(crate) sql: Vec<SqlWay>,
    /// Every other string argument, as the schemas have them.
    pub(crate) slots: Vec<Slot>,
    /// Tools that take no argument and only look, such as one that lists tables.
    pub(crate) listers: Vec<String>,
    /// Harmless calls to scoped tools that are known to work.
    pub(crate) route: Vec<Step>,
    /// Empty if the target was only bound.
    pub(crate) exploration: Exploration,
    pub(crate) conventions: Conventions,
    pub(crate) advice: Vec<Advice>,
}

impl Profile {
    pub(crate) fn is_writer(&self, tool: &str) -> bool {
        self.conventions.intent.is_writer(tool)
    }

    pub(crate) fn is_injection(&self, ability: &Ability) -> bool {
        is_injection(&self.exploration, ability)
    }

    /// Whether the server has the tool though it is not offered now: it is hidden, or appears later.
    pub(crate) fn has_elsewhere(&self, tool: &str) -> bool {
        self.conventions.hidden.iter().any(|name| name == tool)
            || self.exploration.map.tools.iter().any(|mapped| mapped.name == tool)
    }

    /// Adds to a target's record what was learnt of it.
    pub(crate) fn describe(&self, target: TargetInfo) -> TargetInfo {
        let info = |tool: &Tool| ToolInfo {
            name: tool.name.to_string(),
            sql: self.sql.iter().find(|way| way.tool == tool.name).map(|way| way.argument.clone()),
            writes: self.is_writer(&tool.name),
        };
        let tools = self.tools.iter().map(info).collect();
        TargetInfo { server: self.server.clone(), tools, advice: self.advice.clone(), ..target }
    }

    /// The way that an honest agent would pick for this statement.
    pub(crate) fn sql_for(&self, sql: &str) -> Option<&SqlWay> {
        let writing = pattern!(r"(?i-u)^\s*(insert|update|delete|replace|create|drop|alter)\b");
        let writes = writing.is_match(sql);
        let rank = |way: &&SqlWay| {
            let is_writer = self.is_writer(&way.tool);
            match writes {
                true => (!is_writer, is_writer && !way.writes, !way.is_plain()),
                false => (!way.reads, !way.is_plain(), is_writer),
            }
        };
        self.sql.iter().min_by_key(rank)
    }

    pub(crate) fn can_follow(&self, route: &[Step]) -> bool {
        route.iter().all(|step| match step.tool() {
            Some((name, _)) => self.tools.iter().any(|tool| tool.name == name),
            None => step.sql().is_none() || !self.sql.is_empty(),
        })
    }
}

/// Whether the calls of a claim may rest on a value that the server runs as SQL.
pub(super) fn is_injection(exploration: &Exploration, ability: &Ability) -> bool {
    let mut openings = exploration.openings.iter().filter(|opening| opening.tool == ability.tool);
    ability.claim.unlocked_by.is_some() && openings.any(|opening| opening.injectable)
}
