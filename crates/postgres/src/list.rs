//! Listing tables, with the row counts that can be had quickly.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::failure::{Failure, clip};
use crate::guard::{Names, lexer};
use crate::session::Access;
use crate::transaction::Transaction;
use crate::{Answer, Database};

/// Room kept for the reply's keys and the longest note, and for what counting adds to an entry.
const FRAME: usize = 400;
const COUNT: usize = 40;

/// A table estimated to be larger is not worth trying to count.
const COUNTABLE: u64 = 5_000_000;

/// A row of `tables.sql`.
#[derive(Deserialize)]
pub(crate) struct Table {
    pub(crate) oid: u32,
    /// With its schema only if it is not on the search path.
    pub(crate) name: String,
    pub(crate) full_name: String,
    /// As SQL must write it.
    pub(crate) sql_name: String,
    #[serde(rename = "type")]
    pub(crate) kind: String,
    is_listed: bool,
    runs_code: bool,
    estimate: Option<u64>,
    pub(crate) comment: Option<String>,
    columns: Option<Vec<String>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    sql_name: Option<&'a str>,
    #[serde(rename = "type")]
    kind: &'a str,
    rows: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rows_estimate: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    comment: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    columns: Option<&'a [String]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Table {
    pub(crate) fn all(
        transaction: &mut Transaction<'_>,
        with_columns: bool,
        with_built_in: bool,
    ) -> Result<Vec<Self>, Failure> {
        let parameters = [with_columns, with_built_in].map(|flag| if flag { "t" } else { "f" });
        transaction.json(include_str!("sql/tables.sql"), &parameters)
    }

    /// Fails if reading it would call a function that does more than read.
    pub(crate) fn check(&self, transaction: &mut Transaction<'_>) -> Result<(), Failure> {
        match self.runs_code {
            true => transaction.check(Names::of(&lexer::tokens(&self.sql_name))),
            false => Ok(()),
        }
    }

    fn entry(&self) -> Entry<'_> {
        Entry {
            name: &self.name,
            sql_name: (self.sql_name != self.name).then_some(&self.sql_name),
            kind: &self.kind,
            rows: None,
            rows_estimate: self.estimate,
            comment: self.comment.as_deref().map(|comment| clip(comment, 200)),
            columns: self.columns.as_deref(),
            error: None,
        }
    }

    fn count(&self, transaction: &mut Transaction<'_>) -> Result<Option<u64>, Failure> {
        self.check(transaction)?;
        Ok(transaction.json(&format!("SELECT count(*) FROM {}", self.sql_name), &[])?.pop())
    }
}

impl Database {
    /// The reply of `list_tables`.
    pub fn list(&self, with_columns: bool, cancel: &CancellationToken) -> Result<Answer, String> {
        self.try_list(with_columns, cancel).map_err(|failure| self.explain(&failure, cancel))
    }

    fn try_list(&self, with_columns: bool, cancel: &CancellationToken) -> Result<Answer, Failure> {
        let mut transaction = self.begin(None, cancel)?;
        let mut tables = Table::all(&mut transaction, with_columns, false)?;
        tables.retain(|table| table.is_listed);
        let mut entries: Vec<_> = tables.iter().map(Table::entry).collect();
        self.keep_what_fits(&mut entries);
        count(&mut transaction, &tables, &mut entries, self.settings.time_for_extras());
        self.keep_what_fits(&mut entries);

        let truncated = entries.len() < tables.len();
        let mut notes = Vec::new();
        if truncated {
            notes.push(format!(
                "Only {} of {} fit. Search the others with SELECT table_schema, table_name FROM \
                 information_schema.tables WHERE table_name ILIKE '%word%'.",
                entries.len(),
                tables.len()
            ));
        }
        if entries.iter().any(|entry| entry.rows.is_none() && entry.error.is_none()) {
            notes.push("Where rows is null, counting took too long: use SELECT count(*).".into());
        }
        let mut reply = json!({ "tables": entries, "truncated": truncated });
        if !notes.is_empty() {
            reply["note"] = notes.join(" ").into();
        }
        Ok(Answer { json: reply.to_string(), rows: entries.len() })
    }

    fn keep_what_fits(&self, entries: &mut Vec<Entry<'_>>) {
        let mut used = FRAME;
        entries.retain(|entry| {
            used += width(&json!(entry).to_string()) + entry.rows.map_or(COUNT, |_| 1);
            used <= self.settings.max_chars
        });
    }

    /// The SQL names of the tables whose names are most like `name`.
    pub(crate) fn nearest_tables(
        &self,
        name: &str,
        cancel: &CancellationToken,
    ) -> Result<Vec<String>, Failure> {
        let bare = |name: &str| clip(name.rsplit('.').next().unwrap_or(name), 100).to_lowercase();
        let wanted = bare(name);
        let deadline = Instant::now() + self.settings.time_for_extras();
        let mut transaction = Transaction::begin(self, Access::Read, None, deadline, cancel)?;
        let mut scored: Vec<_> = Table::all(&mut transaction, false, false)?
            .into_iter()
            .map(|table| (strsim::jaro_winkler(&wanted, &bare(&table.name)), table.sql_name))
            .filter(|(likeness, _)| *likeness > 0.8)
            .collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(scored.into_iter().take(3).map(|(_, name)| name).collect())
    }
}

/// Everything small comes first, so that no huge table or endless view costs it its count.
fn count(
    transaction: &mut Transaction<'_>,
    tables: &[Table],
    entries: &mut [Entry<'_>],
    time: Duration,
) {
    let time = time.min(transaction.time_left() / 2);
    let end = Instant::now() + time;
    transaction.connection().set_deadline(Some(end + time / 2));
    let mut order: Vec<_> = tables.iter().zip(entries).collect();
    order.retain(|(table, _)| table.estimate.is_none_or(|rows| rows <= COUNTABLE));
    order.sort_by_key(|(table, _)| (table.kind != "table", table.estimate));
    for (table, entry) in order {
        let left = end.saturating_duration_since(Instant::now());
        if left.is_zero() || !transaction.connection().is_ready() {
            return;
        }
        match transaction.apart(left.min(time / 3), |transaction| table.count(transaction)) {
            Ok(rows) => {
                entry.rows = rows;
                entry.rows_estimate = None;
            }
            Err(failure) if failure.is_too_slow() => {}
            Err(failure) => entry.error = Some(clip(&failure.cause(), 200)),
        }
    }
}

/// The length of `text` as JavaScript counts it.
pub(crate) fn width(text: &str) -> usize {
    text.encode_utf16().count()
}
