//! Bringing a policy's file up to date with a schema.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::edit::{Editor, rule_line};
use super::names;
use super::owners::Proposal;
use crate::error::{Error, listed, quoted};
use crate::lost::followed_keys;
use crate::missing::{Known, Wanted};
use crate::pattern::escape;
use crate::policy::Policy;
use crate::resolved::{Reason, Resolved, ResolvedTable, Visibility};
use crate::schema::{Kind, Schema};

const NEW_FILE: &str = "\
# What a server may reveal. Whatever this file does not name is hidden.
# After a migration, run `blastradius policy update` and review the difference.

never_read = []

[may_read]
";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update {
    pub text: String,
    /// One line for each change, and for each lost key.
    pub decisions: Vec<String>,
}

/// Makes or updates a policy, which errors call `file`.
///
/// One without `[may_read]` gets a list of just what it showed. Otherwise what is new is listed, or
/// goes in `never_read` if it looks secret or tenant-owned. Conditions are only proposed, as comments.
pub fn update(file: &str, old_text: Option<&str>, schema: &Schema) -> Result<Update, Error> {
    let old_text = old_text.unwrap_or_default();
    let is_new = old_text.trim_start_matches('\u{feff}').trim().is_empty();
    let mut policy = Policy::parse(file, if is_new { NEW_FILE } else { old_text })?;
    let is_upgrade = policy.may_read.is_none();
    policy.may_read.get_or_insert_default();
    let resolved = policy.resolve(schema)?;
    let unreadable = |error: toml_edit::TomlError| Error::at(file, None, error.message());
    let mut review = Review {
        editor: Editor::new(&policy.text).map_err(unreadable)?,
        decisions: Vec::new(),
        entries: policy
            .may_read
            .iter()
            .flatten()
            .map(|e| (e.table.to_ascii_lowercase(), e.table.clone()))
            .collect(),
        restricted_names: restricted_names(&resolved),
        is_upgrade,
        // With no condition, the tenant is only a guess, and hiding its tables would hide nearly all.
        hides_owned: !is_upgrade && !policy.rows.is_empty(),
    };
    review.unlist_what_is_gone(&policy, schema);
    let proposals: HashMap<_, _> =
        resolved.proposals(schema).into_iter().map(|p| (p.table, p)).collect();
    for (place, table) in resolved.tables.iter().enumerate() {
        let is_listed = review.decide(table, proposals.get(&place));
        if let Some(proposal) = proposals.get(&place).filter(|_| is_listed) {
            review.propose(table, proposal, &policy.text);
        }
    }
    review.record_keys(&policy, &resolved);

    let mut text = review.editor.finish().map_err(unreadable)?;
    // Whatever the names were, the result must be a policy that fits.
    Policy::parse(file, &text)?.resolve(schema)?;
    if old_text.contains("\r\n") {
        text = text.replace('\n', "\r\n");
    }
    if old_text.starts_with('\u{feff}') {
        text.insert(0, '\u{feff}');
    }
    Ok(Update { text, decisions: review.decisions })
}

struct Review {
    editor: Editor,
    decisions: Vec<String>,
    /// How `[may_read]` writes each of its tables, by that name in lower case.
    entries: HashMap<String, String>,
    restricted_names: HashSet<String>,
    is_upgrade: bool,
    hides_owned: bool,
}

impl Review {
    /// A name that stayed would show whatever took it next.
    fn unlist_what_is_gone(&mut self, policy: &Policy, schema: &Schema) {
        let known = Known::new(schema);
        for entry in policy.may_read.iter().flatten() {
            if known.lacks(&entry.table, Wanted::Table) {
                self.editor.unlist("may_read", &entry.table, None);
                self.decisions.push(format!("removed {}: it is gone", quoted(&entry.table)));
                continue;
            }
            for column in &entry.columns {
                let name = format!("{}.{column}", entry.table);
                if known.lacks(&name, Wanted::Column) {
                    self.editor.unlist("may_read", &entry.table, Some(column));
                    self.decisions.push(format!("removed {}: it is gone", quoted(&name)));
                }
            }
        }
    }

    /// Brings `[follows]` up to date. An entry with a lost key stays until a person decides.
    fn record_keys(&mut self, policy: &Policy, resolved: &Resolved) {
        let mut old: BTreeMap<_, _> = policy.follows.iter().map(|e| (&e.table, e)).collect();
        old.retain(|_, entry| resolved.lost_keys.iter().all(|lost| lost.line != entry.line));
        for table in &resolved.tables {
            let (name, keys) =
                (escape(&table.name.to_string()), followed_keys(table.condition.as_ref()));
            if !keys.is_empty() && old.remove(&name).is_none_or(|entry| entry.keys != keys) {
                self.editor.follow(&name, &keys);
                self.decisions.push(format!("follows {}: {}", quoted(&name), listed(&keys)));
            }
        }
        for name in old.keys() {
            self.editor.unlist("follows", name, None);
            self.decisions.push(format!("removed {} from [follows]", quoted(name)));
        }
        let undecided = resolved.lost_keys.iter();
        self.decisions.extend(undecided.map(|lost| format!("undecided: {}", lost.advice())));
    }

    /// Decides on what is unreviewed, and says whether any of the table is then shown.
    fn decide(&mut self, table: &ResolvedTable, proposal: Option<&Proposal>) -> bool {
        let name = table.name.to_string();
        let unreviewed = table.columns.iter().filter(|column| column.reason == Reason::Unreviewed);
        let mut columns: Vec<_> = unreviewed.map(|column| column.name.clone()).collect();
        if columns.is_empty() {
            return table.is_shown();
        }
        if !self.is_upgrade {
            if let Some(reason) = self.against_table(table, &columns, proposal) {
                self.hide(&name, &reason);
                return false;
            }
            columns.retain(|column| {
                let reason = self.against_column(column);
                reason.inspect(|reason| self.hide(&format!("{name}.{column}"), reason)).is_none()
            });
        }
        if !columns.is_empty() {
            // An entry in another case is this table's only if it already shows some of it.
            let own = escape(&name);
            let entry = self.entries.get(&own.to_ascii_lowercase()).filter(|_| table.is_shown());
            let escaped: Vec<_> = columns.iter().map(|column| escape(column)).collect();
            self.editor.show(entry.unwrap_or(&own), &escaped);
            let rows = table.condition.as_ref().map(|rows| format!("; rows: {}", rows.describe()));
            let rows = rows.unwrap_or_default();
            self.decisions.push(format!("may_read {}: {}{rows}", quoted(&name), listed(&columns)));
        }
        table.is_shown() || !columns.is_empty()
    }

    fn against_table(
        &self,
        table: &ResolvedTable,
        columns: &[String],
        proposal: Option<&Proposal>,
    ) -> Option<String> {
        if table.is_shown() {
            return None;
        }
        if names::is_secret_table(&table.name.table) {
            return Some("its name suggests secrets".to_owned());
        }
        if names::is_backup(&table.name.table) {
            return Some("its name suggests a copy of another table".to_owned());
        }
        if table.kind == Kind::View {
            let secret = columns.iter().find(|column| self.against_column(column).is_some())?;
            return Some(format!("it is a view with {}", quoted(secret)));
        }
        let Proposal { reason, condition, .. } = proposal.filter(|_| self.hides_owned)?;
        let line = condition.as_ref().map(|text| rule_line(&escape(&table.name.to_string()), text));
        let advice = line.map(|line| format!(". For [rows]: {line}")).unwrap_or_default();
        Some(format!("it looks tenant-owned, since {reason}{advice}"))
    }

    fn against_column(&self, column: &str) -> Option<&'static str> {
        if names::is_secret_column(column) {
            return Some("its name suggests a secret");
        }
        let is_copy = self.restricted_names.contains(&column.to_ascii_lowercase());
        is_copy.then_some("a column of that name is hidden or masked elsewhere")
    }

    fn hide(&mut self, name: &str, reason: &str) {
        self.editor.hide(&escape(name), reason);
        self.decisions.push(format!("never_read {}: {reason}", quoted(name)));
    }

    fn propose(&mut self, table: &ResolvedTable, proposal: &Proposal, old_text: &str) {
        let name = escape(&table.name.to_string());
        let condition = proposal.condition.as_deref().unwrap_or("false");
        self.editor.propose(&name, condition, &proposal.reason);
        let line = rule_line(&name, condition);
        if !old_text.contains(&line) {
            self.decisions.push(format!("proposed for [rows], as a comment: {line}"));
        }
    }
}

/// In lower case, the columns that are hidden or masked in tables that are otherwise shown.
fn restricted_names(resolved: &Resolved) -> HashSet<String> {
    let is_named = |reason| matches!(reason, Reason::NeverRead { .. } | Reason::Mask { .. });
    let columns = resolved.tables.iter().filter(|table| table.is_shown()).flat_map(|t| &t.columns);
    let restricted = columns.filter(|c| c.visibility != Visibility::Shown && is_named(c.reason));
    restricted.map(|column| column.name.to_ascii_lowercase()).filter(|name| name != "id").collect()
}
