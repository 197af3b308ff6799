//! Noticing that a migration has taken away a foreign key by which a table was filtered.
//!
//! The schema alone cannot tell such a table from one that never had an owner, so `policy update`
//! writes the keys down in `[follows]`.

use crate::condition::{Condition, key_text};
use crate::error::quoted;
use crate::policy::{FollowedKeys, RowFilter};
use crate::schema::{Name, Table};

/// A table that shows no row, since a key that `[follows]` lists for it is gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LostKey {
    pub table: Name,
    /// As `[follows]` has it.
    pub key: String,
    pub line: usize,
}

impl LostKey {
    pub(crate) fn find(table: &Table, entry: &FollowedKeys) -> Option<Self> {
        let declared = || table.foreign_keys.iter().map(|key| key_text(&key.columns, &key.parent));
        let is_gone = |key: &&String| !declared().any(|other| other.eq_ignore_ascii_case(key));
        let key = entry.keys.iter().find(is_gone)?.clone();
        Some(Self { table: table.name.clone(), key, line: entry.line })
    }

    /// What stands for the table's condition, and so for that of the tables that follow it.
    pub(crate) fn rule(&self) -> RowFilter {
        let (table, condition) = (self.table.to_string(), "1 = 0".to_owned());
        RowFilter { table, condition, line: self.line, per_row: None }
    }

    pub fn advice(&self) -> String {
        format!(
            "{} shows no row, as its foreign key {} is gone. Give it a condition in [rows], or \
             remove line {} to go by the keys that are left",
            quoted(&self.table.to_string()),
            quoted(&self.key),
            self.line
        )
    }
}

/// The keys that a table's condition comes through, as `[follows]` writes them.
pub(crate) fn followed_keys(condition: Option<&Condition>) -> Vec<String> {
    let Some(Condition::Follows(links)) = condition else { return Vec::new() };
    let mut keys: Vec<_> = links.iter().map(|link| key_text(&link.columns, &link.parent)).collect();
    keys.sort();
    keys.dedup();
    keys
}
