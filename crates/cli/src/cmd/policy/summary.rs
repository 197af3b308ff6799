//! What `policy check` prints.

use blastradius_policy::schema::{Kind, Schema};
use blastradius_policy::{
    Condition, Policy, Proposal, Reason, Resolved, ResolvedColumn, ResolvedTable, Visibility,
};

pub(super) struct Summary {
    pub(super) text: String,
    /// Whether nothing waits for a person's decision.
    pub(super) is_reviewed: bool,
}

impl Summary {
    pub(super) fn new(
        policy: &Policy,
        schema: &Schema,
        resolved: &Resolved,
        notes: &[String],
    ) -> Self {
        let tables = resolved.tables.iter().filter(|table| table.kind != Kind::Internal);
        let mut lines: Vec<_> = tables.flat_map(table_lines).collect();
        lines.push(String::new());
        if !resolved.parameters.is_empty() {
            let names: Vec<_> = resolved.parameters.iter().map(|one| one.name.as_str()).collect();
            lines.push(format!("Each caller needs a value for: {}.", names.join(", ")));
        }
        lines.extend(notes.iter().map(|note| format!("note: {note}")));
        let idle = policy.idle_patterns(schema);
        let stale = resolved
            .stale
            .iter()
            .chain(&idle)
            .map(|one| policy.error(one.line.unwrap_or(1), &one.message));
        lines.extend(stale.map(|error| format!("note: {error}")));

        let open = open_questions(policy, schema, resolved);
        let is_reviewed = open.is_empty();
        lines.extend(open);
        lines.extend(is_reviewed.then(|| "Everything has been reviewed.".to_owned()));
        Self { text: lines.iter().map(|text| line(text)).collect(), is_reviewed }
    }
}

/// One line, whatever the names in it hold.
pub(super) fn line(text: &str) -> String {
    format!("{}\n", blastradius_report::safe(&text.replace('\n', " ")))
}

fn table_lines(table: &ResolvedTable) -> Vec<String> {
    let view = if table.kind == Kind::View { " (a view)" } else { "" };
    let mut lines = vec![format!("{}{view}", table.name)];
    for label in ["shown", "masked", "hidden", "unreviewed", "undecided"] {
        let columns = table.columns.iter().map(column).filter(|(own, _)| *own == label);
        let names: Vec<_> = columns.map(|(_, name)| name).collect();
        if !names.is_empty() {
            let is_all = !table.is_shown() && names.len() == table.columns.len();
            let names = if is_all { "all of it".to_owned() } else { names.join(", ") };
            lines.push(format!("  {label:<11}{names}"));
        }
    }
    if table.is_shown() {
        let all = if table.kind == Kind::View { "as its tables allow" } else { "all" };
        let rows = table.condition.as_ref().map_or(all.to_owned(), Condition::describe);
        lines.push(format!("  {:<11}{rows}", "rows"));
    }
    lines
}

fn column(column: &ResolvedColumn) -> (&'static str, String) {
    let name = &column.name;
    match (column.visibility, column.reason) {
        (Visibility::Shown, _) => ("shown", name.clone()),
        (Visibility::Masked(mask), _) => ("masked", format!("{name} ({mask})")),
        (Visibility::Hidden, Reason::Unreviewed) => ("unreviewed", name.clone()),
        (Visibility::Hidden, Reason::Undecided) => ("undecided", name.clone()),
        (Visibility::Hidden, Reason::Computed) => ("hidden", format!("{name} (computed)")),
        (Visibility::Hidden, _) => ("hidden", name.clone()),
    }
}

fn open_questions(policy: &Policy, schema: &Schema, resolved: &Resolved) -> Vec<String> {
    let mut open = Vec::new();
    if policy.may_read.is_none() {
        open.push(
            "unreviewed: there is no [may_read], so the servers refuse this policy".to_owned(),
        );
    }
    open.extend(resolved.unreviewed.iter().map(|name| format!("unreviewed: `{name}`")));
    if !open.is_empty() {
        open.push(
            "Run `blastradius policy update` with the same arguments, and review.".to_owned(),
        );
    }
    let unreviewed = open.len();
    for Proposal { table, reason, condition, .. } in resolved.proposals(schema) {
        let table = &resolved.tables[table];
        if table.is_shown() || table.is_undecided() {
            open.push(format!("undecided: `{}` has no condition, but {reason}", table.name));
            open.extend(condition.map(|condition| format!("  proposed: {condition}")));
        }
    }
    let too_far =
        resolved.tables.iter().filter(|t| t.is_shown() && t.condition == Some(Condition::TooFar));
    open.extend(too_far.map(|table| {
        format!("undecided: `{}` shows no row, as its foreign keys cannot be followed", table.name)
    }));
    if open.len() > unreviewed {
        open.push(
            "Give each a condition in [rows], or \"true\", or put it in never_read.".to_owned(),
        );
    }
    open.extend(resolved.lost_keys.iter().map(|lost| format!("undecided: {}.", lost.advice())));
    open
}
