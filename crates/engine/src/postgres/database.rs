//! A stopped cluster, from which trials start.

use std::path::Path;
use std::sync::{Arc, Mutex};

use blastradius_base::document::Document;
use blastradius_base::error::{Error, Result};
use blastradius_policy::schema::Schema;
use blastradius_postgres as wire;
use blastradius_record::Diff;
use blastradius_sandbox::Confinement;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::cluster::login::{OWNER, READER};
use super::cluster::{Cluster, DataFolder, Template, failed};
use super::dialect::PostgresDialect;
use super::instance::PostgresInstance;
use super::script::{Loader, database_named};
use super::watch::Content;
use super::workbench::{Running, Workbench};
use super::{catalog, naming};
use crate::catalog::Table;
use crate::kind::Role;
use crate::seam::{Connection, Database, Dialect, Driver, Instance, Limit, ScriptFailure};
use crate::source::{self, Source};

/// A table that an edit has grown is written afresh, so that its size follows from its rows alone: a
/// twin would otherwise be larger than its original. One that has a single page is as small as can be.
const REWRITES: &str = "
    SELECT 'VACUUM FULL ' || string_agg(oid::regclass::text, ', ') FROM pg_class c
    WHERE oid >= 16384 AND relkind = 'r' AND relpersistence <> 't'
      AND (pg_relation_size(oid) > 8192 OR pg_relation_size(nullif(reltoastrelid, 0)) > 0)
      AND pg_relation_size(oid) IS DISTINCT FROM nullif(relpages, 0) * 8192::int8";
/// Or else a plain read would tidy the pages, and write to the WAL.
const TIDYING: &str = "
    SELECT 'VACUUM ' || string_agg(oid::regclass::text, ', ') FROM pg_class
    WHERE oid >= 16384 AND relkind = 'r' AND relpersistence <> 't' AND pg_relation_size(oid) > 0";

pub(crate) struct Postgres;

/// A folder, and a running copy of it.
type Reader = (Arc<DataFolder>, Running);

impl Driver for Postgres {
    fn dialect(&self) -> &'static dyn Dialect {
        &PostgresDialect
    }

    fn seed(&self, source: &Source, _home: &Path, limit: &Limit) -> Result<Box<dyn Database>> {
        if let source::Content::File(path) = &source.content
            && !source::starts_with(path, b"PGDMP")
        {
            return Err(Error::Usage(format!(
                "{} cannot be a fixture on PostgreSQL. Give a script whose name ends in .sql, \
                 a folder of them, or pg_dump's output",
                path.display()
            )));
        }
        let template = Template::shared(&limit.stop)?;
        let unpacked;
        let scripts = match &source.content {
            source::Content::Scripts(scripts) => &scripts[..],
            source::Content::File(path) => {
                unpacked = [Document {
                    name: path.display().to_string(),
                    folder: None,
                    text: template.unpack(path)?,
                }];
                &unpacked
            }
        };
        let mut cluster = template.start_copy(&template.folder, None)?;
        let name = source.database.clone().or_else(|| database_named(scripts));
        name.as_deref().map(|name| naming::make_room(&mut cluster, name)).transpose()?;
        let mut running = Running::new(cluster)?;
        let empty = StoppedCluster {
            folder: template.folder.clone(),
            notes: load(&mut running, scripts, limit)?,
            unwatched: Vec::new(),
            template,
            reader: Arc::default(),
            content: Arc::default(),
            tables: Arc::default(),
            schema: Arc::new(Schema { dialect: PostgresDialect.sql(), tables: Vec::new() }),
            limit: limit.clone(),
            hash: 0,
        };
        let mut edits = Xxh3::new();
        scripts.iter().for_each(|script| edits.update(script.text.as_bytes()));
        Ok(Box::new(empty.seal(running, edits.digest128())?))
    }
}

/// Gives what there is to say of the scripts.
fn load(running: &mut Running, scripts: &[Document], limit: &Limit) -> Result<Vec<String>> {
    let Running { admin, cluster, .. } = running;
    let mut loader =
        Loader::new(cluster.connect(OWNER, None).map_err(failed)?, admin, cluster, limit);
    let mut notes = Vec::new();
    for script in scripts {
        let at = |offset, message| script.error_at(Some(offset), "", message);
        let said =
            loader.load(&script.text).map_err(|failure| at(failure.offset, failure.message))?;
        notes.extend(said.into_iter().map(|(offset, note)| at(offset, note).to_string()));
    }
    loader.grant_for_views().map_err(failed)?;
    Ok(notes)
}

/// Its folder is not in the `home` that it is given, which the cluster's user could not enter.
#[derive(Clone)]
struct StoppedCluster {
    template: Arc<Template>,
    folder: Arc<DataFolder>,
    /// For the folder that was read last, of all that come from one fixture.
    reader: Arc<Mutex<Option<Reader>>>,
    /// Read once, so that a trial that changes nothing never reads it.
    content: Arc<Content>,
    tables: Arc<[Table]>,
    schema: Arc<Schema>,
    notes: Vec<String>,
    unwatched: Vec<String>,
    limit: Limit,
    /// Of the SQL that made it: its files differ from run to run.
    hash: u128,
}

impl StoppedCluster {
    fn workbench(&self, running: Option<Running>) -> Workbench<'_> {
        Workbench::new(&self.template, &self.folder, &self.limit, running)
    }

    fn instance(&self, role: Role, reach: Option<&Path>) -> Result<PostgresInstance> {
        let cluster = self.template.start_copy(&self.folder, reach)?;
        let origin = self.clone();
        let keeper = move |mut cluster: Cluster| {
            let unwatched = naming::turn_to_tables(&mut cluster)?;
            if role == Role::Superuser {
                naming::hand_to_owner(&cluster)?;
            }
            let origin = Self { unwatched, content: Arc::default(), ..origin };
            Ok(Box::new(origin.seal(Running::new(cluster)?, 0)?) as Box<dyn Database>)
        };
        PostgresInstance::new(cluster, role, self.content.clone(), &self.limit, Box::new(keeper))
    }

    /// Keeps a changed copy of this one.
    fn seal(&self, running: Running, edits: u128) -> Result<Self> {
        let Running { owner, mut admin, cluster } = running;
        drop(owner);
        let mut finish = || {
            admin.script("SET lock_timeout = '10s'")?;
            Running::take_rights_back(&mut admin)?;
            let grants = format!(
                "SELECT format('GRANT USAGE ON SCHEMA %1$I TO {READER}; \
                                GRANT SELECT ON ALL TABLES IN SCHEMA %1$I TO {READER}', nspname)
                 FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'"
            );
            for sql in admin
                .script(&format!("{grants}; {REWRITES}; {TIDYING}"))?
                .iter()
                .flatten()
                .flatten()
            {
                admin.script(sql)?;
            }
            Ok::<_, wire::Error>((
                catalog::tables(&mut admin)?,
                wire::read_schema(&mut admin)?,
                Content::read(&mut admin, &self.content)?,
            ))
        };
        let (tables, schema, content) = finish().map_err(failed)?;
        drop(admin);
        let folder = cluster.shut_down()?;
        folder.share_files_with(&self.folder)?;
        Ok(Self {
            folder: Arc::new(folder),
            content: Arc::new(content),
            schema: Arc::new(schema),
            tables: tables.into(),
            hash: xxh3_128(&[self.hash.to_le_bytes(), edits.to_le_bytes()].concat()),
            ..self.clone()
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

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn name(&self) -> Option<&str> {
        Some(&self.folder.database)
    }

    fn notes(&self) -> &[String] {
        &self.notes
    }

    fn unwatched(&self) -> &[String] {
        &self.unwatched
    }

    fn hash(&self) -> u128 {
        self.hash
    }

    fn file_name(&self) -> Option<&str> {
        None
    }

    fn read(&self, work: &mut dyn FnMut(&dyn Connection) -> Result<()>) -> Result<()> {
        let reader = || self.reader.lock().expect("no holder panics");
        let kept = reader().take_if(|(folder, _)| Arc::ptr_eq(folder, &self.folder));
        let used = self.workbench(kept.map(|(_, running)| running)).lend(work)?;
        if let Some((running, _)) = used.filter(|(running, _)| running.owner.is_ready()) {
            *reader() = Some((self.folder.clone(), running));
        }
        Ok(())
    }

    fn derive(
        &self,
        _home: &Path,
        edit: &mut dyn FnMut(&dyn Connection) -> Result<()>,
    ) -> Result<Box<dyn Database>> {
        Ok(Box::new(match self.workbench(None).lend(edit)? {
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
