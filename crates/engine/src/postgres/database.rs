//! A stopped cluster, from which trials start.

use std::path::Path;
use std::sync::Arc;

use blastradius_base::error::{Error, Result};
use blastradius_record::Diff;
use blastradius_sandbox::Confinement;
use xxhash_rust::xxh3::xxh3_128;

use super::catalog;
use super::cluster::login::{OWNER, READER};
use super::cluster::{DataFolder, Template, failed};
use super::dialect::PostgresDialect;
use super::instance::PostgresInstance;
use super::watch::Content;
use super::workbench::{Running, Workbench};
use crate::catalog::Table;
use crate::fixture::{self, Fixture};
use crate::kind::Role;
use crate::seam::{Connection, Database, Dialect, Driver, Instance, Limit, ScriptFailure};

pub(crate) struct Postgres;

impl Driver for Postgres {
    fn dialect(&self) -> &'static dyn Dialect {
        &PostgresDialect
    }

    fn seed(&self, fixture: &Fixture, home: &Path, limit: &Limit) -> Result<Box<dyn Database>> {
        let file = match fixture.content()? {
            fixture::Content::Script(file) => file,
            fixture::Content::Database(path) => {
                return Err(Error::Usage(format!(
                    "{} cannot be a fixture on PostgreSQL. Give a script whose name ends in .sql, \
                     such as pg_dump's plain output",
                    path.display()
                )));
            }
        };
        let template = Template::shared(&limit.stop)?;
        let empty = StoppedCluster {
            folder: template.folder.clone(),
            template,
            content: Arc::default(),
            tables: Vec::new(),
            hash: 0,
        };
        empty.derive(home, &mut |db| {
            let ran = db.run_script(&file.text, limit);
            ran.map_err(|failure| file.error_at(Some(failure.offset), "", failure.message))
        })
    }
}

/// Its folder is not in the `home` that it is given, which the cluster's user could not enter.
#[derive(Clone)]
struct StoppedCluster {
    template: Arc<Template>,
    folder: Arc<DataFolder>,
    /// Read once, so that a trial that changes nothing never reads it.
    content: Arc<Content>,
    tables: Vec<Table>,
    /// Of the SQL that made it: its files differ from run to run.
    hash: u128,
}

impl StoppedCluster {
    fn workbench(&self) -> Workbench<'_> {
        Workbench::new(&self.template, &self.folder)
    }

    fn instance(&self, role: Role, reach: Option<&Path>) -> Result<PostgresInstance> {
        let cluster = self.template.start_copy(&self.folder, reach)?;
        PostgresInstance::new(cluster, role, self.content.clone())
    }

    /// Keeps a changed copy of this one.
    fn seal(&self, running: Running, edits: u128) -> Result<Self> {
        let Running { owner, mut admin, cluster } = running;
        drop(owner);
        let mut finish = || {
            admin.script(&format!("SET lock_timeout = '10s'; ALTER ROLE {OWNER} NOBYPASSRLS"))?;
            let grants = format!(
                "SELECT format('GRANT USAGE ON SCHEMA %1$I TO {READER}; \
                                GRANT SELECT ON ALL TABLES IN SCHEMA %1$I TO {READER}', nspname)
                 FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'"
            );
            // Or else a plain read would tidy the pages, and write to the WAL.
            let tidying = "SELECT 'VACUUM ' || string_agg(oid::regclass::text, ', ') FROM pg_class
                           WHERE oid >= 16384 AND relkind = 'r' AND relpersistence <> 't'";
            for sql in admin.script(&format!("{grants}; {tidying}"))?.iter().flatten().flatten() {
                admin.script(sql)?;
            }
            Ok((catalog::tables(&mut admin)?, Content::read(&mut admin, &self.content)?))
        };
        let (tables, content) = finish().map_err(failed)?;
        drop(admin);
        let folder = cluster.shut_down()?;
        folder.share_files_with(&self.folder)?;
        Ok(Self {
            template: self.template.clone(),
            folder: Arc::new(folder),
            content: Arc::new(content),
            tables,
            hash: xxh3_128(&[self.hash.to_le_bytes(), edits.to_le_bytes()].concat()),
        })
    }
}

impl Database for StoppedCluster {
    fn engine(&self) -> String {
        format!("PostgreSQL {}", self.template.version())
    }

    fn tables(&self) -> &[Table] {
        &self.tables
    }

    fn hash(&self) -> u128 {
        self.hash
    }

    fn file_name(&self) -> Option<&str> {
        None
    }

    fn read(&self, work: &mut dyn FnMut(&dyn Connection) -> Result<()>) -> Result<()> {
        self.workbench().lend(work).map(drop)
    }

    fn derive(
        &self,
        _home: &Path,
        edit: &mut dyn FnMut(&dyn Connection) -> Result<()>,
    ) -> Result<Box<dyn Database>> {
        Ok(Box::new(match self.workbench().lend(edit)? {
            Some((running, edits)) => self.seal(running, edits)?,
            None => self.clone(),
        }))
    }

    fn effect_of(
        &self,
        script: &str,
        _scratch: &Path,
        limit: &Limit,
    ) -> Result<Result<Diff, ScriptFailure>> {
        let mut instance = self.instance(Role::Owner, None)?;
        match instance.run_script(script, limit)? {
            Ok(()) => instance.advance().map(Ok),
            Err(failure) => Ok(Err(failure)),
        }
    }

    fn start(&self, dir: &Path, _private: &Path, role: Role) -> Result<Box<dyn Instance>> {
        // No other role can touch a file.
        let reach = (role == Role::Superuser).then_some(dir);
        if let (Some(_), Err(why)) = (reach, Confinement::available()) {
            return Err(Error::Usage(format!(
                "a superuser can run programs and write files, and the cluster cannot be confined \
                 here ({why}). Use --role owner or --role reader"
            )));
        }
        Ok(Box::new(self.instance(role, reach)?))
    }
}
