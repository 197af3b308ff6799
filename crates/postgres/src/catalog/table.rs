//! A table or a view, as far as the role and the policy show it.

use blastradius_sql::Dialect;
use serde::Deserialize;

use crate::database::Checked;
use crate::failure::Failure;
use crate::guard::Names;
use crate::statement::array;
use crate::transaction::Transaction;
use crate::views::View;

/// A row of `tables.sql`.
#[derive(Clone, Debug, Deserialize)]
pub struct Table {
    /// With its schema only if it is not on the search path.
    pub name: String,
    /// As SQL must write it.
    pub sql_name: String,
    pub kind: String,
    /// The planner's count of its rows.
    pub estimate: Option<u64>,
    /// Whether row security may keep rows of it from the role.
    pub has_row_security: bool,
    pub comment: Option<String>,
    pub columns: Vec<TableColumn>,
    pub(super) oid: u32,
    pub(super) namespace: String,
    pub(super) bare_name: String,
    pub(super) is_listed: bool,
    /// In SQL, what its rows are read from.
    pub(super) source: String,
    runs_code: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct TableColumn {
    pub name: String,
    pub sql_name: String,
    pub declared_type: String,
    pub comment: Option<String>,
}

impl Table {
    /// The transaction must have the role's own search path.
    pub(super) fn all(
        transaction: &mut Transaction<'_>,
        checked: &Checked,
        with_columns: bool,
        with_built_in: bool,
    ) -> Result<Vec<Self>, Failure> {
        let sql = include_str!("../sql/tables.sql");
        let [columns, built_in] =
            [with_columns, with_built_in].map(|on| if on { "t" } else { "f" });
        let Some(views) = &checked.views else {
            return transaction.json(sql, &[columns, built_in, "{}"]);
        };
        let sources = array(views.all_for_reading().map(|view| view.source.to_string()));
        let tables = transaction.json::<Self>(sql, &[columns, built_in, &sources])?.into_iter();
        let through_view = |table: Self| {
            let view = views.for_reading(&table.namespace, &table.bare_name)?;
            Some(table.through(view))
        };
        Ok(tables.filter_map(through_view).collect())
    }

    fn through(mut self, view: &View) -> Self {
        self.columns.retain_mut(|column| {
            let shown = view.columns.iter().find(|(name, _)| *name == column.name);
            if shown.is_some_and(|(_, mask)| mask.is_some()) {
                (column.declared_type, column.comment) = ("text".to_owned(), None);
            }
            shown.is_some()
        });
        Self {
            estimate: self.estimate.filter(|_| !view.is_filtered),
            has_row_security: view.has_row_security,
            source: view.name.clone(),
            runs_code: view.runs_code(),
            ..self
        }
    }

    /// Fails if reading it would call a function that does more than read.
    pub(super) fn check(
        &self,
        transaction: &mut Transaction<'_>,
        checked: &Checked,
    ) -> Result<(), Failure> {
        if self.runs_code {
            let tokens: Vec<_> = Dialect::Postgres.tokens(&self.source).collect();
            checked.guard.check(transaction, &Names::of(&tokens))?;
        }
        Ok(())
    }
}
