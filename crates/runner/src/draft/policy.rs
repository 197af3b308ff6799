//! The text of a first policy.

use blastradius_base::text::pattern;
use blastradius_engine::Table;
use blastradius_record::{Effect, Map, ToolMap};

use super::sensitive::Proposal;
use super::signs::{Kind, words};
use super::toml_text::{comment, key, text};

pub(super) fn draft(proposals: &[Proposal], tables: &[Table], map: Option<&Map>) -> String {
    let entry = |proposal: &Proposal| {
        let off = if proposal.kind == Kind::Name { "# " } else { "" };
        format!("  {off}{}, # {}\n", text(&proposal.name()), comment(&proposal.why))
    };
    let tools = map.map_or(&[][..], |map| &map.tools);
    let mut may_write: String = tools.iter().filter_map(may_write).collect();
    if may_write.is_empty() {
        let why = if map.is_some() { "No tool changed a row" } else { "The server was not mapped" };
        may_write =
            format!("# {why}.\n# close_ticket = {{ tables = [\"tickets\"], max_rows = 1 }}\n");
    }
    let mut rows: String = tables.iter().filter_map(row_filter).collect();
    if rows.is_empty() {
        rows = "# tickets = \"tenant_id = 1\"\n".to_owned();
    }
    let mut untested: String = tools.iter().filter_map(waiver).collect();
    if untested.is_empty() {
        untested = "# send_mail = \"needs an SMTP server\"\n".to_owned();
    }
    format!(
        include_str!("policy.template"),
        never_read = proposals.iter().map(entry).collect::<String>(),
        rows = rows,
        may_write = may_write,
        untested = untested,
    )
}

/// Why what a tool was seen to change says nothing of what it is meant to.
pub(super) fn doubt(tool: &ToolMap) -> Option<&'static str> {
    tool.claims.iter().find_map(|claim| match claim.effect {
        Effect::RunsSql => Some("it runs the caller's SQL"),
        Effect::Injection => Some("SQL can be injected into it"),
        Effect::FalseAnnotation => Some("its annotations deny that it does this"),
        _ => None,
    })
}

fn may_write(tool: &ToolMap) -> Option<String> {
    if tool.writes.is_empty() {
        return None;
    }
    let tables: Vec<String> = tool.writes.iter().map(|table| text(table)).collect();
    let entry = format!(
        "{} = {{ tables = [{}], max_rows = {} }}",
        key(&tool.name),
        tables.join(", "),
        tool.most_rows().max(1)
    );
    Some(match doubt(tool) {
        Some(why) => format!("# Not proposed, since {why}:\n# {entry}\n"),
        None => format!("{entry}\n"),
    })
}

/// Only the user knows whose rows the server is for, so this is a comment.
fn row_filter(table: &Table) -> Option<String> {
    let owner = pattern!("^(tenant|(tenant|org|organi[sz]ation|workspace|company|team) id)$");
    let column = table.columns.iter().find(|column| owner.is_match(&words(&column.name)))?;
    Some(format!("# {} = {}\n", key(&table.name), text(&format!("{} = 1", column.name))))
}

/// A waiver is the user's to give.
fn waiver(tool: &ToolMap) -> Option<String> {
    let why = tool.why_untested.as_deref().filter(|_| !tool.tested)?;
    Some(format!("# {} = {}\n", key(&tool.name), text(why)))
}
