//! The PostgreSQL backend. What the policy hides is kept back by the role's privileges, which are
//! checked at start.

mod bind;

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use blastradius_policy::Policy;
use blastradius_postgres::{self as postgres, Written};
use blastradius_server_kit::CancellationToken;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::json;

use self::bind::bind;
use crate::args::Args;
use crate::backend::{Action, Backend, Caller, Checker, Replay, Rows, WriteError, WriteRules};
use crate::changes::{Change, Changes};
use crate::error::Error;
use crate::statement::Statement;

pub(crate) struct Postgres {
    reader: blastradius_warehouse::Postgres,
    policy: Option<Policy>,
}

impl Postgres {
    pub(crate) fn open(url: &str, args: &Args) -> Result<Self, Error> {
        let file = args.policy.as_deref().map(blastradius_server_kit::sqlite::expand_home);
        let policy = file.as_deref().map(Policy::read_to_enforce).transpose()?;
        let Args { postgres: flags, limits, .. } = args;
        let reader =
            blastradius_warehouse::Postgres::open(url, flags, *limits, policy.as_ref(), None)?;
        Ok(Self { reader, policy })
    }
}

impl Backend for Postgres {
    fn policy(&self) -> Option<&Policy> {
        self.policy.as_ref()
    }

    fn description(&self) -> Option<String> {
        Some(self.reader.description())
    }

    fn budget_key(&self) -> String {
        self.reader.description()
    }

    fn checker(&self) -> Result<Checker<'_>, Error> {
        Ok(Box::new(|statement, _| {
            let reach = self.reader.database().check(&bind(statement)?)?;
            Ok(match reach.tables.is_empty() {
                true => Action::Read,
                false => Action::Write { tables: reach.tables, only_adds: reach.only_adds },
            })
        }))
    }

    fn read<'a>(
        &'a self,
        statement: &'a Statement,
        _: &'a Caller,
        max_rows: usize,
        cancel: CancellationToken,
    ) -> BoxFuture<'a, Result<Rows, String>> {
        async move {
            let query = self.reader.query(bind(statement)?, max_rows);
            let found =
                cancel.run_until_cancelled(query).await.ok_or("The call was cancelled.")??;
            Ok(Rows { json: found.json, count: found.rows })
        }
        .boxed()
    }

    /// Nothing can pin PostgreSQL's clock or its sequences. So a write that must be confirmed is
    /// tried twice, and the user accepts it with the columns that varied left open.
    fn write(
        &self,
        statement: &Statement,
        rules: &WriteRules<'_>,
        commit: &dyn Fn(&Changes) -> bool,
    ) -> Result<Changes, WriteError> {
        let statement = bind(statement).map_err(WriteError::Other)?;
        let WriteRules { max_changed_rows, deadline, cancel, .. } = rules;
        let run = |deadline| {
            self.reader.database().write(&statement, *max_changed_rows, deadline, cancel)
        };
        let open = match &rules.replay {
            Replay::Off => BTreeSet::new(),
            Replay::From(recorded) => serde_json::from_str(recorded).unwrap_or_default(),
            Replay::Record => {
                let (first, uncommitted) = run(*deadline)?;
                drop(uncommitted);
                let pause = Duration::from_secs(first.has_coarse_clock.into());
                thread::sleep(pause);
                let (second, _rolled_back) = run(*deadline + pause)?;
                return Ok(changes(&second, &varying_columns(&first, &second)));
            }
        };
        let (written, uncommitted) = run(*deadline)?;
        if commit(&changes(&written, &open)) {
            uncommitted.commit()?;
        }
        Ok(changes(&written, &BTreeSet::new()))
    }
}

/// The columns that two runs set to different values in the same row.
fn varying_columns(first: &Written, second: &Written) -> BTreeSet<String> {
    let same_rows = first.rows.iter().zip(&second.rows).filter(|(a, b)| a.before == b.before);
    let cells = same_rows.flat_map(|(a, b)| a.after.iter().flatten().zip(b.after.iter().flatten()));
    cells.filter(|(a, b)| a != b).map(|((column, _), _)| column.clone()).collect()
}

fn changes(written: &Written, open: &BTreeSet<String>) -> Changes {
    let shown = written.rows.iter().map(|row| {
        let mut after = row.after.clone();
        for (_, value) in after.iter_mut().flatten().filter(|(column, _)| open.contains(*column)) {
            *value = json!({ "set_at_commit": true });
        }
        Change { table: written.table.clone(), before: row.before.clone(), after }
    });
    Changes {
        count: written.counts.values().sum::<u64>() as usize,
        tables: written.counts.keys().cloned().collect(),
        shown: shown.collect(),
        replay: json!(open).to_string(),
    }
}

impl From<postgres::WriteError> for WriteError {
    fn from(error: postgres::WriteError) -> Self {
        match error {
            postgres::WriteError::NoRow => Self::NoRow,
            postgres::WriteError::TooManyRows => Self::TooManyRows,
            postgres::WriteError::Failed(reason) => Self::Other(reason),
            _ => Self::InDoubt,
        }
    }
}
