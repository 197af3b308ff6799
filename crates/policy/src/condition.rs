//! Which rows of a table are permitted, as SQL that both engines accept.
//!
//! `row` is how the SQL around a condition names the row, such as `"replies"` or `NEW`. A table's own
//! condition is written for the table under its own name. `:name` parameters are left in place.

use std::sync::Arc;

use blastradius_sql::quote;

use crate::policy::RowFilter;
use crate::schema::Name;

/// The parent goes by this name, so that it cannot take over its child's, which may be the same.
const PARENT: &str = "\"permitted parent\"";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    /// The table's entry of `[rows]`.
    Own(RowFilter),
    /// Each of these keys must refer to a permitted row.
    Follows(Vec<Link>),
    /// Its keys lead to a filtered table, but too far or by too many paths, or one of them is not
    /// valid. No row is permitted.
    TooFar,
}

/// A foreign key to a filtered table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub columns: Vec<String>,
    pub parent: Name,
    pub parent_columns: Vec<String>,
    /// The parent's.
    pub condition: Arc<Condition>,
}

impl Condition {
    /// In brackets, and quick to try on one row.
    pub fn sql(&self, row: &str) -> String {
        self.written(|link| link.exists_sql(row))
    }

    /// The same rows, in a form that finds them from the permitted parents.
    pub fn set_sql(&self, row: &str) -> String {
        self.written(|link| link.in_sql(row))
    }

    fn written(&self, follow: impl Fn(&Link) -> String) -> String {
        match self {
            Self::Own(rule) => rule.sql(),
            Self::Follows(links) => format!("({})", join(links, " AND ", follow)),
            Self::TooFar => "(1 = 0)".to_owned(),
        }
    }

    /// The entries of `[rows]` that it comes from, each once.
    pub fn rules(&self) -> Vec<&RowFilter> {
        let mut rules: Vec<_> = match self {
            Self::Own(rule) => vec![rule],
            Self::Follows(links) => links.iter().flat_map(|link| link.condition.rules()).collect(),
            Self::TooFar => Vec::new(),
        };
        rules.sort_by_key(|rule| (rule.line, &rule.table));
        rules.dedup();
        rules
    }

    /// For people: `reply -> replies, where ticket -> tickets, where tenant = 1 (line 2)`.
    pub fn describe(&self) -> String {
        let follow = |link: &Link| {
            let Link { columns, parent, condition, .. } = link;
            format!("{} -> {parent}, where {}", columns.join(" + "), condition.describe())
        };
        match self {
            Self::Own(rule) => {
                let words: Vec<_> = rule.condition.split_whitespace().collect();
                format!("{} (line {})", words.join(" "), rule.line)
            }
            Self::Follows(links) if links.len() == 1 => follow(&links[0]),
            Self::Follows(links) => join(links, " and ", |link| format!("[{}]", follow(link))),
            Self::TooFar => "none: its foreign keys cannot be followed".to_owned(),
        }
    }
}

impl Link {
    /// In brackets: whether the key has a NULL, or refers to a permitted row.
    pub fn allows_sql(&self, row: &str) -> String {
        let nulls = join(&self.columns, " OR ", |name| format!("{row}.{} IS NULL", quote(name)));
        format!("({nulls} OR {})", self.exists_sql(row))
    }

    fn exists_sql(&self, row: &str) -> String {
        let parents = self.parents(&self.condition.sql(&quote(&self.parent.table)));
        let same = join(self.parent_columns.iter().zip(&self.columns), " AND ", |(key, column)| {
            format!("{PARENT}.{} = {row}.{}", quote(key), quote(column))
        });
        format!("EXISTS (SELECT 1 FROM ({parents}) AS {PARENT} WHERE {same})")
    }

    fn in_sql(&self, row: &str) -> String {
        let parents = self.parents(&self.condition.set_sql(&quote(&self.parent.table)));
        let key = join(&self.columns, ", ", |column| format!("{row}.{}", quote(column)));
        format!("({key}) IN ({parents})")
    }

    fn parents(&self, condition: &str) -> String {
        let keys = join(&self.parent_columns, ", ", |column| quote(column));
        format!("SELECT {keys} FROM {} WHERE {condition}", self.parent.sql())
    }
}

fn join<T>(
    items: impl IntoIterator<Item = T>,
    between: &str,
    text: impl Fn(T) -> String,
) -> String {
    items.into_iter().map(text).collect::<Vec<_>>().join(between)
}
