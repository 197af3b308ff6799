//! The PostgreSQL backend. What the policy hides is kept back by the role's views.

mod bind;

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use blastradius_policy::Policy;
use blastradius_postgres::{self as postgres, Call, Reach, Write, Written};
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
        if args.check && !reader.database().is_checked() {
            let away = "the tools cannot be checked while the database is away";
            return Err(blastradius_warehouse::Error::Postgres(away.into()).into());
        }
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
        self.reader.budget_key()
    }

    fn checker(&self) -> Result<Checker<'_>, Error> {
        Ok(Box::new(|statement, intent| {
            let reach = self.reader.database().check(&bind(statement)?, intent.tool, intent.writes);
            Ok(match reach.map_err(|error| error.to_string())? {
                Reach::Read => Action::Read,
                Reach::Write { tables, only_adds } => Action::Write { tables, only_adds },
            })
        }))
    }

    fn read<'a>(
        &'a self,
        statement: &'a Statement,
        caller: &'a Caller,
        max_rows: usize,
        cancel: CancellationToken,
    ) -> BoxFuture<'a, Result<Rows, String>> {
        async move {
            let caller = caller.clone().into();
            let query = self.reader.query(bind(statement)?, &caller, max_rows);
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
        let statement = &bind(statement).map_err(WriteError::Other)?;
        let WriteRules { tool, caller, max_changed_rows, deadline, ref cancel, .. } = *rules;
        let run = |deadline| {
            let call = Call { caller, cancel };
            let write = Write { statement, tool, max_changed_rows, deadline, call };
            let written = self.reader.database().write(write);
            self.reader.warn();
            written
        };
        let open = match &rules.replay {
            Replay::Off => BTreeSet::new(),
            Replay::From(recorded) => serde_json::from_str(recorded).unwrap_or_default(),
            Replay::Record => {
                let (first, uncommitted) = run(deadline)?;
                drop(uncommitted);
                let pause = Duration::from_secs(first.has_coarse_clock.into());
                thread::sleep(pause);
                let (second, _rolled_back) = run(deadline + pause)?;
                return Ok(changes(&second, &varying_columns(&first, &second)));
            }
        };
        let (written, uncommitted) = run(deadline)?;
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
            postgres::WriteError::Failed(error) => Self::Other(error.to_string()),
            postgres::WriteError::InDoubt => Self::InDoubt,
        }
    }
}
