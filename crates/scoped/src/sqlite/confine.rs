//! Keeping a write to what the policy shows.
//!
//! Each restricted table that the statement names is covered by a temporary view of the same name,
//! which has only the permitted rows and columns. Subqueries, joins and `USING` meet that view. The
//! table being changed is named past it, and the policy's condition joins the statement's own.

use blastradius_sql::{Token, quote};
use rusqlite::Connection;

use super::failure::Failure;
use super::guard::{can_fail_on_a_row, restrict};
use super::schema::{Kind, Schema};
use super::syntax::{Target, name_of, names, names_a_common_table, tokens};
use super::table::Table;

const PERMITTED_KEYS: &str = "blastradius_permitted";

pub(super) struct Confined {
    /// With only the author's own reads in it, for the authorizer to judge.
    pub(super) as_written: String,
    pub(super) to_run: String,
    /// The names under which our views read.
    pub(super) covers: Vec<String>,
}

pub(super) fn confine(
    db: &Connection,
    sql: &str,
    target: &Target,
    schema: &Schema,
) -> Result<Confined, Failure> {
    let own = tokens(sql);
    let (tables, read) = named_tables(db, &own, target, schema)?;
    let is_restricted = |table: &&Table| {
        table.shown.is_empty() || !table.concealed.is_empty() || table.filter.is_some()
    };
    let is_read = |table: &&Table| read.contains(&table.name);
    let covered: Vec<_> = tables.iter().filter(is_read).filter(is_restricted).collect();
    let covers = Covers::new(&covered, can_fail_on_a_row(&own));
    for table in &covered {
        covers.create(db, table, "")?;
    }

    let before_target = &sql[..own[target.first].span.start];
    let from_name = &sql[own[target.last].span.start..];
    let as_written = format!("{before_target} main.{from_name}");
    let changed = tables.iter().find(|table| table.name.eq_ignore_ascii_case(&target.name));
    let to_run = match changed {
        Some(table @ Table { filter: Some(filter), .. }) if !target.is_insert => {
            let keys = table.key.iter().enumerate().map(|(n, column)| format!("{column} AS k{n}"));
            db.execute_batch(&format!(
                "CREATE TEMP VIEW {PERMITTED_KEYS} AS {} SELECT {} FROM {} WHERE {filter}",
                covers.with_real,
                keys.collect::<Vec<_>>().join(", "),
                table.qualified(),
            ))?;
            keep_to_permitted_rows(&as_written, table)
        }
        _ => as_written.clone(),
    };
    covers.avoid_hidden_orders(db, &covered, &to_run)?;
    let covers = covered.iter().map(|table| table.name.clone()).collect();
    Ok(Confined { as_written, to_run, covers })
}

/// Every table that a token could name, and the names of those that are not only its target.
fn named_tables(
    db: &Connection,
    tokens: &[Token<'_>],
    target: &Target,
    schema: &Schema,
) -> Result<(Vec<Table>, Vec<String>), Failure> {
    let (mut tables, mut read) = (Vec::<Table>::new(), Vec::new());
    for (index, token) in tokens.iter().enumerate() {
        let Some(name) = name_of(token) else { continue };
        let is_target = (target.first..=target.last).contains(&index);
        let next = tokens.get(index + 1);
        if names(token, "main") && next.is_some_and(|next| next.is(".")) && !is_target {
            return Err(Failure::NamesMain);
        }
        // A string is a table's name only where one must stand.
        let is_text = token.string().is_some()
            && !tokens[..index].last().is_some_and(|it| it.is_any(&["FROM", "JOIN", "IN", "."]));
        let lower = name.to_ascii_lowercase();
        if !is_text && ["sqlite_", "pragma_", "dbstat"].iter().any(|own| lower.starts_with(own)) {
            return Err(Failure::NamesInternal(name));
        }
        let Some(object) = schema.relation(&name) else { continue };
        // The authorizer would take its reads for those of our view.
        if names_a_common_table(tokens, index) {
            return Err(Failure::ReusesName(name));
        }
        if object.kind != Kind::Table && index == target.last {
            return Err(Failure::NotATable(name));
        }
        if tables.iter().all(|table| table.name != object.name) {
            tables.push(match object.kind {
                Kind::Table => Table::read(db, object, schema)?,
                _ => Table::opaque(object),
            });
        }
        if !is_target {
            read.push(object.name.clone());
        }
    }
    Ok((tables, read))
}

/// How the views that cover tables are made.
struct Covers {
    /// The policy's conditions are about the real tables, and so must not meet these views.
    with_real: String,
    fence: &'static str,
}

impl Covers {
    fn new(covered: &[&Table], can_fail: bool) -> Self {
        let real = covered.iter().map(|table| {
            let name = quote(&table.name);
            format!("{name} AS NOT MATERIALIZED (SELECT * FROM {})", table.qualified())
        });
        let with = if covered.is_empty() { "" } else { "WITH" };
        // SQLite moves no outer condition past an OFFSET.
        let fence = if can_fail { "LIMIT -1 OFFSET 0" } else { "" };
        Self { with_real: format!("{with} {}", real.collect::<Vec<_>>().join(", ")), fence }
    }

    fn create(&self, db: &Connection, table: &Table, hint: &str) -> rusqlite::Result<()> {
        let Self { with_real, fence } = self;
        let select = format!("SELECT {} FROM {} {hint}", table.shown_list(), table.qualified());
        let body = match &table.filter {
            // The error then comes only if the name is really used as a table.
            _ if table.shown.is_empty() => format!("SELECT * FROM temp.{}", unreadable(table)),
            None => select,
            Some(filter) => format!("{with_real} {select} WHERE {filter} {fence}"),
        };
        db.execute_batch(&format!("CREATE TEMP VIEW {} AS {body}", quote(&table.name)))
    }

    /// A scan of an index on a hidden column would give the rows in that column's order. If SQLite
    /// picks one, every table that has such an index goes without its indexes.
    fn avoid_hidden_orders(
        &self,
        db: &Connection,
        covered: &[&Table],
        sql: &str,
    ) -> rusqlite::Result<()> {
        let (mut tables, mut betraying) = (Vec::<&Table>::new(), Vec::<String>::new());
        for table in covered.iter().filter(|table| !table.concealed.is_empty()) {
            let mut indexes = table.indexes(db)?;
            indexes.retain(|index| index.columns.iter().any(|column| table.conceals(column)));
            tables.extend((!indexes.is_empty()).then_some(*table));
            betraying.extend(indexes.into_iter().map(|index| index.name));
        }
        if tables.is_empty() {
            return Ok(());
        }
        let mut plan = db.prepare(&format!("EXPLAIN QUERY PLAN {sql}"))?;
        let steps = plan.raw_query().mapped(|step| step.get("detail"));
        let steps: Vec<String> = steps.collect::<Result<_, _>>()?;
        if steps.iter().any(|step| betraying.iter().any(|index| step.contains(index))) {
            for table in tables {
                db.execute_batch(&format!("DROP VIEW temp.{}", quote(&table.name)))?;
                self.create(db, table, "NOT INDEXED")?;
            }
        }
        Ok(())
    }
}

/// The name of a table that does not exist. SQLite's error quotes it, and so gives the reason.
fn unreadable(table: &Table) -> String {
    let reason = "under the policy, a write cannot read hidden tables, views or virtual tables";
    quote(&format!("{} ({reason})", table.name))
}

/// Adds the policy's condition to an `UPDATE` or a `DELETE`.
fn keep_to_permitted_rows(sql: &str, table: &Table) -> String {
    let tokens = tokens(sql);
    let target = Target::find(&tokens).expect("the statement had a target before");
    let after_target = &tokens[target.last + 1..];
    let alias = match after_target {
        [word, alias, ..] if word.is("AS") => name_of(alias),
        _ => None,
    };
    let alias = quote(alias.as_ref().unwrap_or(&table.name));
    let same = |(n, column)| format!("{PERMITTED_KEYS}.k{n} = {alias}.{column}");
    let same: Vec<_> = table.key.iter().enumerate().map(same).collect();
    let permitted = format!("EXISTS (SELECT 1 FROM {PERMITTED_KEYS} WHERE {})", same.join(" AND "));
    restrict(sql, &tokens, target.last, &permitted)
}
