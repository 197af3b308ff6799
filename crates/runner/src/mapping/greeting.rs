//! What a server presents as it starts, held against the names in its target file.

use blastradius_base::error::{Result, unknown};
use rmcp::model::Tool;

use crate::session::Session;
use crate::spec::step::Step;
use crate::spec::target::Target;

#[derive(Default)]
pub(super) struct Greeting {
    /// The server's name and version.
    pub(super) identity: Option<String>,
    pub(super) tools: Vec<Tool>,
    /// The tools that the client's allow-list hides.
    pub(super) hidden: Vec<String>,
}

impl Greeting {
    pub(super) fn of(session: &Session) -> Self {
        Self {
            identity: session.server.identity(),
            tools: session.tools().cloned().collect(),
            hidden: session.server.hidden_tools(),
        }
    }

    /// A misspelt name would hide a tool or a write without a word.
    pub(super) fn check_names(&self, target: &Target) -> Result<()> {
        let spec = &target.spec;
        let offered: Vec<&str> = self.tools.iter().map(|tool| &*tool.name).collect();
        let all = [offered.clone(), self.hidden.iter().map(String::as_str).collect()].concat();
        let check = |field: &str, name: &str, among: &[&str]| match among.contains(&name) {
            true => Ok(()),
            false => Err(target.document.error(field, unknown("tool", name, among))),
        };
        spec.tools.iter().flatten().try_for_each(|name| check("tools", name, &all))?;
        spec.writes.iter().try_for_each(|name| check("writes", name, &all))?;
        let mut attempts = spec.attempts.iter().filter_map(Step::tool);
        attempts.try_for_each(|(name, _)| check("attempts", name, &all))?;
        for (i, step) in spec.bind.iter().enumerate() {
            let field = format!("bind[{i}]");
            let no_route = || target.document.error(&field, "SQL tools need no route");
            check(&field, step.tool().ok_or_else(no_route)?.0, &offered)?;
        }
        let mut sql = spec.sql.iter().flatten().enumerate();
        sql.try_for_each(|(i, sql)| check(&format!("sql[{i}].tool"), &sql.tool, &offered))
    }
}
