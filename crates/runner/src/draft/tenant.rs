//! The policy's `[rows]`: which table holds the tenants, and which of them the server is for.

use std::ops::ControlFlow;

use blastradius_base::error::Result;
use blastradius_engine::Dialect;
use blastradius_engine::fill::Tenancy;

use super::toml_text::{comment, key, text};
use crate::spec::target::Target;
use crate::state::{StartingState, tenancies};

pub(super) struct Tenant {
    tenancy: Tenancy,
    /// The name of the caller's value that picks it, if one does.
    parameter: Option<String>,
    /// No setting of the server's picks it.
    is_guess: bool,
}

impl Tenant {
    pub(super) fn find(target: &Target, state: &StartingState) -> Result<Option<Self>> {
        let tables = state.database.tables();
        let usual = Tenancy::of(tables);
        let mut named = tenancies(target, tables);
        // A server may be told of a user as well as of that user's company.
        let is_usual = |one: &Tenancy| {
            usual.as_ref().is_some_and(|usual| usual.columns[0].0 == one.columns[0].0)
        };
        named.sort_by_key(|one| !is_usual(one));
        let Some(tenancy) = named.into_iter().next().or(usual) else { return Ok(None) };
        let picks_it = |(name, value): &(&String, &String)| {
            Tenancy::named_by(tables, name, value)
                .is_some_and(|found| found.columns == tenancy.columns)
        };
        let parameter = target.spec.caller.iter().find(picks_it).map(|(name, _)| name.clone());
        let mut tenant = Self { is_guess: tenancy.value.is_none(), tenancy, parameter };
        tenant.complete(state)?;
        if tenant.tenancy.is_number {
            tenant.tenancy.value.get_or_insert_with(|| "1".to_owned());
        }
        Ok(Some(tenant))
    }

    /// Takes the first that the rows have, if none is known yet.
    pub(super) fn complete(&mut self, state: &StartingState) -> Result<()> {
        let Tenancy { value: value @ None, columns, .. } = &mut self.tenancy else { return Ok(()) };
        let [table, column] = [&columns[0].0, &columns[0].1].map(|name| state.dialect.quoted(name));
        let sql = format!("SELECT {column} FROM {table} WHERE {column} IS NOT NULL LIMIT 1");
        // A table that cannot be read leaves the line to the user.
        state.read(|db| {
            let _ = db.for_each_row(&sql, &mut |row| {
                *value = str::from_utf8(row[0].as_bytes()).ok().map(str::to_owned);
                ControlFlow::Break(())
            });
        })
    }

    /// Its noun and its value, where no setting gave them.
    pub(super) fn guessed(&self) -> Option<(&str, &str)> {
        Some((&*self.tenancy.noun, self.tenancy.value.as_deref()?)).filter(|_| self.is_guess)
    }

    pub(super) fn lines(&self, dialect: &dyn Dialect) -> String {
        let Tenancy { noun, columns, is_likely, is_number, value } = &self.tenancy;
        let written = match (&self.parameter, value) {
            (Some(name), _) => format!(":{name}"),
            (None, Some(value)) if *is_number => value.clone(),
            (None, Some(value)) => dialect.literal(value),
            (None, None) => format!(":{noun}"),
        };
        let off = if *is_likely && value.is_some() { "" } else { "# " };
        let about = match (&self.parameter, self.is_guess) {
            (Some(name), _) => format!("The value of :{name} is under [caller] in the target."),
            (None, false) => format!("The server is started for this {noun}."),
            (None, true) => {
                format!("Keep this if the server is for one {noun}, and start it for that one.")
            }
        };
        let line = |(table, column): &(String, String)| {
            format!(
                "{off}{} = {}\n",
                key(table),
                text(&format!("{} = {written}", dialect.identifier(column)))
            )
        };
        format!("# {}\n{}", comment(&about), columns.iter().map(line).collect::<String>())
    }
}
