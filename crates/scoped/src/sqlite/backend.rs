//! Checking statements, and handing each to the reader or the writer.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use blastradius_find_contact::add_match_rank;
use blastradius_policy::Policy;
use blastradius_server_kit::CancellationToken;
use blastradius_server_kit::sqlite::{expand_home, has_journal, recover};
use blastradius_sql::{Dialect, write_verb};
use blastradius_warehouse::{Query, Reader, Setup};
use futures::FutureExt;
use futures::future::BoxFuture;

use super::bind::{bindable, render};
use super::failure::Failure;
use super::syntax::tokens;
use super::write::Writer;
use crate::args::Args;
use crate::backend::{Action, Backend, Caller, Checker, Intent, Rows, WriteError, WriteRules};
use crate::changes::Changes;
use crate::config::Config;
use crate::error::Error;
use crate::statement::Statement;

pub(crate) struct Sqlite {
    path: PathBuf,
    immutable: bool,
    reader: Reader,
    writer: Writer,
    /// Only a server with a tool that writes may roll back a write that was killed.
    has_writes: AtomicBool,
}

impl Sqlite {
    pub(crate) fn open(args: &Args) -> Result<Self, Error> {
        // A worker comes here too, perhaps when the file of tools is no longer there.
        let writes = |config: Config| {
            config.tools.iter().any(|tool| write_verb(&tokens(&tool.sql)).is_some())
        };
        if !args.immutable
            && has_journal(&args.db)
            && Config::read(&args.config, Dialect::Sqlite).is_ok_and(writes)
        {
            recover(&args.db);
        }
        let reader = Setup::new(&args.db, args.limits)
            .policy(args.policy.as_deref())
            .immutable(args.immutable)
            .functions(add_match_rank)
            .start()?;
        let path = expand_home(&args.db);
        let writer = Writer::new(path.clone(), args.limits, reader.policy().cloned());
        Ok(Self { path, immutable: args.immutable, reader, writer, has_writes: false.into() })
    }

    /// `None` for a read.
    fn check_write(&self, statement: &Statement, tool: &str) -> Result<Option<Action>, Failure> {
        let tokens = tokens(&statement.sql);
        // SQLite would bind NULL to them.
        if tokens.iter().any(|token| token.text.starts_with(['?', '@', '$', '#'])) {
            return Err(Failure::OtherParameter);
        }
        match write_verb(&tokens) {
            Some(_) if self.immutable => Err(Failure::Immutable),
            Some(_) => {
                self.has_writes.store(true, Ordering::Relaxed);
                self.writer.check(statement, tool).map(Some)
            }
            None if tokens.first().is_some_and(|it| it.is_any(&["SELECT", "WITH", "VALUES"])) => {
                Ok(None)
            }
            None => Err(Failure::OtherStatement),
        }
    }
}

impl Backend for Sqlite {
    fn policy(&self) -> Option<&Policy> {
        self.reader.policy()
    }

    fn description(&self) -> Option<String> {
        Some(format!("Serves the database {:?}.", self.path.file_name()?.to_string_lossy()))
    }

    fn budget_key(&self) -> String {
        fs::canonicalize(&self.path).as_ref().unwrap_or(&self.path).to_string_lossy().into()
    }

    fn checker(&self) -> Result<Checker<'_>, Error> {
        let inspector = self.reader.inspect()?;
        Ok(Box::new(move |statement, Intent { tool, .. }| {
            match self.check_write(statement, tool).map_err(|failure| failure.to_string())? {
                Some(write) => Ok(write),
                None => inspector.check(&render(statement)).map(|()| Action::Read),
            }
        }))
    }

    fn read<'a>(
        &'a self,
        statement: &'a Statement,
        caller: &'a Caller,
        max_rows: usize,
        cancel: CancellationToken,
    ) -> BoxFuture<'a, Result<Rows, String>> {
        let run = move || {
            let query = Query::new(render(statement)).caller(caller.clone().into());
            let mut query = query.max_rows(max_rows);
            for binding in &statement.values {
                query = query.bind(format!(":{}", binding.name), bindable(&binding.value));
            }
            self.reader.query(query, cancel.clone())
        };
        async move {
            let mut found = run().await;
            // Another server on the same file may have been killed.
            if found.is_err() && self.has_writes.load(Ordering::Relaxed) && has_journal(&self.path)
            {
                let path = self.path.clone();
                let _ = tokio::task::spawn_blocking(move || recover(&path)).await;
                if !has_journal(&self.path) {
                    found = run().await;
                }
            }
            found.map(|found| Rows { json: found.json, count: found.rows })
        }
        .boxed()
    }

    fn write(
        &self,
        statement: &Statement,
        rules: &WriteRules<'_>,
        commit: &dyn Fn(&Changes) -> bool,
    ) -> Result<Changes, WriteError> {
        self.writer.write(statement, rules, commit)
    }
}
