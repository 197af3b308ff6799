//! The text of a first policy.

use blastradius_base::error::{Error, Result};
use blastradius_policy::Policy;
use blastradius_record::{Map, ToolMap};

use super::allowances;
use super::data::Data;
use super::sensitive::Proposal;
use super::signs::Kind;
use super::toml_text::{comment, key, text};

const NAME: &str = "the drafted policy";

/// With what `policy update` adds to it, and a word on the tables whose rows are left to the user.
pub(super) fn draft(data: &Data, map: Option<&Map>) -> Result<(String, Option<String>)> {
    let entry = |proposal: &Proposal| {
        let off = if proposal.kind == Kind::Name { "# " } else { "" };
        format!("  {off}{}, # {}\n", text(&proposal.name()), comment(&proposal.why))
    };
    let tools = map.map_or(&[][..], |map| &map.tools);
    let section = |entry: fn(&ToolMap) -> Option<String>, example: &str| {
        let entries: String = tools.iter().filter_map(entry).collect();
        if entries.is_empty() { format!("# {example}\n") } else { entries }
    };
    let rows = data.tenant.as_ref().map(|tenant| tenant.lines(data.state.dialect));
    let text = format!(
        include_str!("policy.template"),
        never_read = data.proposals.iter().map(entry).collect::<String>(),
        rows = rows.as_deref().unwrap_or("# tenants = \"id = 1\"\n"),
        may_write = section(
            allowances::may_write,
            r#"close_ticket = { tables = ["tickets"], max_rows = 1 }"#
        ),
        may_reach = section(
            allowances::may_reach,
            r#"export = { files = ["/var/exports"], programs = ["pg_dump"] }"#
        ),
        untested = section(waiver, r#"send_mail = "needs an SMTP server""#),
    );
    let schema = data.state.database.schema();
    let complete = || -> Result<_, blastradius_policy::Error> {
        let text = blastradius_policy::update(NAME, Some(&text), schema)?.text;
        let undecided = Policy::parse(NAME, &text)?.resolve(schema)?.undecided_notice(schema);
        Ok((text, undecided))
    };
    complete().map_err(|error| Error::Usage(error.to_string()))
}

/// A waiver is the user's to give.
fn waiver(tool: &ToolMap) -> Option<String> {
    let why = tool.why_untested.as_deref().filter(|_| !tool.tested)?;
    Some(format!("# {} = {}\n", key(&tool.name), text(why)))
}
