//! Which rows of a table are permitted, as SQL that both engines accept.
//!
//! `row` is how the SQL around a condition names the row, such as `"replies"` or `NEW`. A table's own
//! condition is written for the table under its own name. `:name` parameters are left in place.

use std::sync::Arc;

use blastradius_sql::{Dialect, Kind, Token, quote};

use crate::policy::RowFilter;
use crate::schema::Name;

/// The parent goes by this name, so that it cannot take over its child's, which may be the same.
pub(crate) const PARENT: &str = "\"permitted parent\"";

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
        self.written(RowFilter::per_row_sql, |link| link.exists_sql(row))
    }

    /// The same rows, in a form that finds them from the permitted parents. On SQLite, use it only
    /// where each key has the same collation as its parent's.
    pub fn set_sql(&self, row: &str) -> String {
        self.written(RowFilter::sql, |link| link.in_sql(row))
    }

    fn written(&self, own: fn(&RowFilter) -> String, follow: impl Fn(&Link) -> String) -> String {
        match self {
            Self::Own(rule) => own(rule),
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
            format!("{}, where {}", key_text(columns, parent), condition.describe())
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
        // An index then gives the rows in their own order, with no need to sort.
        let sign = if self.has_one_parent() { "=" } else { "IN" };
        format!("({key}) {sign} ({parents})")
    }

    /// Whether the parent's condition gives its key one value, as `id = :tenant` does.
    pub fn has_one_parent(&self) -> bool {
        let (Condition::Own(rule), [key]) = (&*self.condition, &self.parent_columns[..]) else {
            return false;
        };
        let tokens: Vec<_> = Dialect::Sqlite.tokens(&rule.condition).collect();
        let Some((_, column, [sign, value])) = column_at(&tokens) else { return false };
        let is_value = matches!(value.kind, Kind::Placeholder | Kind::Number | Kind::String);
        column.eq_ignore_ascii_case(key) && sign.is("=") && is_value
    }

    fn parents(&self, condition: &str) -> String {
        let keys = join(&self.parent_columns, ", ", |column| quote(column));
        format!("SELECT {keys} FROM {} WHERE {condition}", self.parent.sql())
    }
}

/// A foreign key, as `policy check` and `[follows]` write it.
pub(crate) fn key_text(columns: &[String], parent: &Name) -> String {
    format!("{} -> {parent}", columns.join(" + "))
}

fn join<T>(
    items: impl IntoIterator<Item = T>,
    between: &str,
    text: impl Fn(T) -> String,
) -> String {
    items.into_iter().map(text).collect::<Vec<_>>().join(between)
}

/// `table.column` or `column`, and what follows it.
pub(crate) fn column_at<'t, 'a>(
    tokens: &'t [Token<'a>],
) -> Option<(Option<String>, String, &'t [Token<'a>])> {
    match tokens {
        [table, dot, column, rest @ ..] if dot.is(".") => {
            Some((Some(table.name()?), column.name()?, rest))
        }
        [column, rest @ ..] => Some((None, column.name()?, rest)),
        [] => None,
    }
}
