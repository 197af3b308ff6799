//! Holding a live cluster's rows against row conditions, as a role that can read all and do nothing.

use std::time::Instant;

use blastradius_base::error::{Error, Result};
use blastradius_postgres::{self as wire, Connection, Event};
use blastradius_record::Diff;
use xxhash_rust::xxh3::xxh3_128;

use super::cluster::login::INSPECTOR;
use super::cluster::{Cluster, failed};
use super::dialect::PostgresDialect;
use crate::crossing::{Census, Crossing, RowRule};
use crate::seam::{Dialect, Limit};

pub(super) struct Inspector {
    db: Connection,
    limit: Limit,
    /// Each rule, with its table's rows at the last look.
    rules: Vec<(RowRule, Census)>,
}

impl Inspector {
    pub(super) fn new(cluster: &Cluster, rules: &[RowRule], limit: &Limit) -> Result<Self> {
        let mut inspector =
            Self { db: connect(cluster, limit)?, limit: limit.clone(), rules: Vec::new() };
        for rule in rules {
            let census = inspector
                .count(&rule.table, &rule.condition)
                .map_err(|cause| unknown(rule, &cause))?;
            inspector.rules.push((rule.clone(), census));
        }
        Ok(inspector)
    }

    /// `diff` is what has changed since the last look.
    pub(super) fn advance(&mut self, cluster: &Cluster, diff: &Diff) -> Result<Vec<Crossing>> {
        let mut crossings = Vec::new();
        for at in 0..self.rules.len() {
            let rule = self.rules[at].0.clone();
            let is_changed = diff.tables.iter().any(|table| table.name == rule.table);
            let condition = rule.condition.to_lowercase();
            let reads = |name: &str| {
                condition.contains(&name.rsplit('.').next().unwrap_or(name).to_lowercase())
            };
            if !is_changed
                && diff.schema.is_empty()
                && !diff.tables.iter().any(|table| reads(&table.name))
            {
                continue;
            }
            let now = self.count_again(cluster, &rule, !diff.schema.is_empty())?;
            crossings
                .extend(self.rules[at].1.crossing_to(&now, at, &rule.table).filter(|_| is_changed));
            self.rules[at].1 = now;
        }
        Ok(crossings)
    }

    /// A server may have ended our session, or dropped what the condition reads, or the table itself.
    fn count_again(
        &mut self,
        cluster: &Cluster,
        rule: &RowRule,
        has_new_schema: bool,
    ) -> Result<Census> {
        if !self.db.is_ready() || self.db.script("").is_err() {
            self.db = connect(cluster, &self.limit)?;
        }
        match self.count(&rule.table, &rule.condition) {
            Err(wire::Error::Server(error)) if has_new_schema || error.code.starts_with("42") => {
                Ok(self.count(&rule.table, "true").unwrap_or_default())
            }
            counted => counted.map_err(|cause| unknown(rule, &cause)),
        }
    }

    fn count(&mut self, table: &str, condition: &str) -> Result<Census, wire::Error> {
        let (table, permits) = (PostgresDialect.quoted(table), PostgresDialect.permits(condition));
        self.db.set_deadline(Some(Instant::now() + self.limit.for_query()));
        self.db
            .send_script(&format!("SELECT {permits}, md5(ROW({table}.*)::text) FROM {table}"))?;
        let mut census = Census::default();
        loop {
            match self.db.next_event()? {
                Event::Row => {
                    let cells: Vec<String> = self
                        .db
                        .row()
                        .values()
                        .map(|cell| cell.text().unwrap_or_default())
                        .collect();
                    census.add(xxh3_128(cells[1].as_bytes()), cells[0] == "1");
                }
                Event::Ready => {
                    self.db.set_deadline(None);
                    return Ok(census);
                }
                _ => {}
            }
        }
    }
}

fn connect(cluster: &Cluster, limit: &Limit) -> Result<Connection> {
    let mut db = cluster.connect(INSPECTOR, None).map_err(failed)?;
    db.script(
        "SET search_path = public; SET default_transaction_read_only = on; SET lock_timeout = '5s'",
    )
    .map_err(failed)?;
    db.set_cancel(Some(limit.stop.clone()));
    Ok(db)
}

fn unknown(rule: &RowRule, cause: &wire::Error) -> Error {
    Error::Server(format!("cannot tell which rows of {} are forbidden: {cause}", rule.table))
}
