//! Wrapping a write so that it keeps to the policy's views, and returns its rows before and after.

use blastradius_policy::MayWrite;
use blastradius_sql::{Dialect, quote};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::counts::{FOREIGN_ROWS, TableName};
use super::outcome::ChangedRow;
use super::target::{Target, Verb};
use crate::failure::Failure;
use crate::guard::{Names, statement};
use crate::transaction::Transaction;
use crate::views::{CHANGED, IS_PERMITTED, View, Views, key_column, mask_column};
use crate::wire::{Error, Row};

/// The most bytes kept of a changed row.
pub(super) const ROW_BYTES: usize = 1 << 20;

const NO_VIEW: Failure = Failure::Unfit(
    "the role has no view through which to change that table. Name it in [may_write], and run the \
     SQL of `serve scoped --print-role` again",
);

pub(super) const UNCHECKED_COLUMNS: Failure = Failure::Unfit(
    "a cascade, a trigger or a function could update a column that the policy does not let it change",
);

/// A statement as it is sent, with views in place of tables.
pub(super) struct Redirected<'a> {
    pub(super) body: String,
    /// `None` unless it is an `INSERT`, `UPDATE` or `DELETE`.
    pub(super) change: Option<Change<'a>>,
}

pub(super) struct Change<'a> {
    pub(super) target: Target,
    alias: &'a str,
    /// In SQL, the table itself.
    table: String,
    pub(super) view: Option<&'a View>,
}

/// The row of `target.sql`.
#[derive(Deserialize)]
pub(super) struct Facts {
    pub(super) name: TableName,
    pub(super) deletes_reach: Vec<TableName>,
    is_table: bool,
    pub(super) has_children: bool,
    has_foreign_rows: bool,
    /// Those that can be read.
    columns: Vec<String>,
    generated: Vec<String>,
    key: Vec<String>,
    pub(super) has_coarse_clock: bool,
    pub(super) has_triggers: bool,
}

pub(super) struct Plan<'a> {
    pub(super) change: &'a Change<'a>,
    pub(super) facts: Facts,
    /// In SQL, what is returned of a row: its columns, and then the test of each foreign key.
    returned: Vec<String>,
    /// Whether a trigger could set a column that the tool may not change.
    watches_columns: bool,
}

impl<'a> Redirected<'a> {
    pub(super) fn new(sql: &'a str, views: Option<&'a Views>) -> Result<Self, Failure> {
        if sql.contains('\0') {
            return Err(Error::Nul.into());
        }
        let tokens: Vec<_> = Dialect::Postgres.tokens(sql).collect();
        let tokens = statement::only(&tokens)?;
        let redirect = |part: &'a str| views.map_or(part.into(), |views| views.redirect(part));
        let Some(target) = Target::of(tokens) else {
            let whole = tokens[0].span.start..tokens[tokens.len() - 1].span.end;
            return Ok(Self { body: redirect(&sql[whole]).into_owned(), change: None });
        };
        let Target { table, body, .. } = &target;
        let alias = &sql[target.alias.clone()];
        let Some(views) = views else {
            let (body, table) = (sql[body.clone()].to_owned(), sql[table.clone()].to_owned());
            return Ok(Self { body, change: Some(Change { target, alias, table, view: None }) });
        };
        let (namespace, view) =
            views.for_writing(target.namespace.as_deref(), &target.name).ok_or(NO_VIEW)?;
        let named =
            if target.alias.end == table.end { format!(" AS {alias}") } else { String::new() };
        let start = format!("{}{}{named}", redirect(&sql[body.start..table.start]), view.name);
        let until = |end| redirect(&sql[table.end..end]);
        // A conflict finds its row in the table, whether or not the view has it.
        let rest = match (target.verb, &target.filter) {
            (Verb::Upsert, None) => format!("{} WHERE {alias}.{IS_PERMITTED}", until(body.end)),
            (Verb::Upsert, Some(word)) => format!(
                "{} CASE WHEN {alias}.{IS_PERMITTED} THEN ({}) END",
                until(word.end),
                redirect(&sql[word.end..body.end])
            ),
            _ => until(body.end).into_owned(),
        };
        let table = format!("{}.{}", quote(namespace), quote(&target.name));
        Ok(Self {
            body: start + &rest,
            change: Some(Change { target, alias, table, view: Some(view) }),
        })
    }

    pub(super) fn names(&self) -> Names {
        Names::of(&Dialect::Postgres.tokens(&self.body).collect::<Vec<_>>())
    }
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        change: &'a Change<'a>,
        entry: Option<&MayWrite>,
        transaction: &mut Transaction<'_>,
    ) -> Result<Self, Failure> {
        let found = transaction.json(include_str!("../sql/target.sql"), &[&change.table])?.pop();
        let mut facts: Facts = found.ok_or_else(|| Failure::NoSuchTable(change.table.clone()))?;
        if !facts.is_table {
            return Err(Failure::Unfit("a write must name a table, not a view or a foreign table"));
        }
        if facts.has_foreign_rows {
            return Err(FOREIGN_ROWS);
        }
        let mut returned: Vec<_> = facts.columns.iter().map(|column| quote(column)).collect();
        if let Some(view) = change.view {
            facts.columns = view.columns.iter().map(|(name, _)| name.clone()).collect();
            let columns = view.columns.iter().map(|(name, mask)| match mask {
                Some(_) => mask_column(name),
                None => quote(name),
            });
            returned = columns.chain((0..view.keys.len()).map(key_column)).collect();
        }
        if !facts.key.iter().all(|column| returned.contains(&quote(column))) {
            facts.key.clear();
        }
        let watches_columns = facts.has_triggers
            && matches!(change.target.verb, Verb::Update | Verb::Upsert)
            && !facts.name.may_update(None, entry);
        let plan = Self { change, facts, returned, watches_columns };
        plan.allow_updates(&change.target.assigned, entry)?;
        Ok(plan)
    }

    /// A query whose rows are: the changed columns, whether there was a row before, what the write
    /// returned, and the same before it. The outer query still sees the table as it was, and so do
    /// the view's subqueries.
    pub(super) fn sql(&self, body: &str) -> String {
        let Change { target, alias, table, view } = self.change;
        let numbered = || self.returned.iter().enumerate();
        let returned: String =
            numbered().map(|(n, name)| format!(", {alias}.{name} AS c{n}")).collect();
        let after: String = numbered().map(|(n, _)| format!(", written.c{n}")).collect();
        let changed =
            if self.watches_columns { format!("{alias}.{CHANGED}") } else { "NULL".to_owned() };
        // The name must not hide a table from the statement.
        let write = format!(
            "WITH blastradius_written AS ({body}\nRETURNING {changed} AS changed{returned}) \
             SELECT written.changed,"
        );
        if self.facts.key.is_empty() || !matches!(target.verb, Verb::Update | Verb::Upsert) {
            return format!("{write} false{after} FROM blastradius_written written");
        }
        let before: String = numbered().map(|(_, name)| format!(", own.{name}")).collect();
        let named: String = numbered().map(|(n, _)| format!(", c{n}")).collect();
        let earlier: String = numbered().map(|(n, _)| format!(", earlier.c{n}")).collect();
        let is_key = |name: &String| self.facts.key.iter().any(|column| quote(column) == *name);
        let keys = numbered().filter(|(_, name)| is_key(name));
        let same_key: Vec<_> = keys.map(|(n, name)| format!("own.{name} = written.c{n}")).collect();
        // A plain join's condition would not pass the view's barrier.
        format!(
            "{write} earlier.found IS NOT NULL{after}{earlier} FROM blastradius_written written \
             LEFT JOIN LATERAL (SELECT true{before} FROM {} own WHERE {} OFFSET 0) \
             earlier(found{named}) ON true",
            view.map_or(table, |view| &view.name),
            same_key.join(" AND ")
        )
    }

    /// Reads a row of [`Plan::sql`]. It is `None` if it was made to refer to a forbidden row.
    pub(super) fn changed_row(&self, row: &Row) -> Option<ChangedRow> {
        let values: Vec<Value> = serde_json::from_str(&row.json(ROW_BYTES)).ok()?;
        let [changed, had_row, values @ ..] = &values[..] else { return None };
        let (after, before) = values.split_at_checked(self.returned.len())?;
        let before = (*had_row == true).then_some(before);
        let Target { verb, assigned, .. } = &self.change.target;
        let columns = &self.facts.columns;

        let keys = self.change.view.iter().flat_map(|view| &view.keys).zip(columns.len()..);
        for (key, place) in keys.filter(|(_, place)| *verb != Verb::Delete && after[*place] != true)
        {
            let was_so_before = before.is_some_and(|before| before[place] != true);
            if !was_so_before || key.iter().any(|column| assigned.contains(column)) {
                return None;
            }
        }
        let named =
            |values: &[Value]| columns.iter().cloned().zip(values.to_vec()).collect::<Map<_, _>>();
        let unknown = || named(&vec![json!({ "unknown": true }); columns.len()]);
        let (before, after) = match verb {
            Verb::Delete => (Some(named(after)), None),
            Verb::Update => (Some(before.map_or_else(unknown, named)), Some(named(after))),
            Verb::Insert | Verb::Upsert => (before.map(named), Some(named(after))),
        };
        let columns = changed.as_str().and_then(|list| serde_json::from_str(list).ok());
        Some(ChangedRow { before, after, columns })
    }

    /// A trigger can set columns that the statement does not name. `updated` rows were updated.
    pub(super) fn allow_changes(
        &self,
        rows: &[ChangedRow],
        updated: u64,
        entry: Option<&MayWrite>,
    ) -> Result<(), Failure> {
        let compared = || rows.iter().filter_map(|row| row.columns.as_ref());
        let changed = compared().flatten().filter(|column| !self.facts.generated.contains(column));
        self.allow_updates(changed, entry)?;
        if self.watches_columns && (compared().count() as u64) < updated {
            return Err(UNCHECKED_COLUMNS);
        }
        Ok(())
    }

    fn allow_updates<'c>(
        &self,
        columns: impl IntoIterator<Item = &'c String>,
        entry: Option<&MayWrite>,
    ) -> Result<(), Failure> {
        let table = &self.facts.name;
        match columns.into_iter().find(|column| !table.may_update(Some(column), entry)) {
            Some(column) => Err(Failure::Column(format!("{}.{column}", table.spelt_for(entry)))),
            None => Ok(()),
        }
    }
}
