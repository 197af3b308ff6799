//! The empty cluster that every other is a copy of. `initdb` runs once for all who need it.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use blastradius_base::error::{At, Error, Result};
use blastradius_base::files;
use blastradius_sandbox::Confinement;
use tokio_util::sync::CancellationToken;

use super::data::{DataFolder, give};
use super::login::{DATABASE, HOST, INSPECTOR, OBSERVER, OWNER, Password, READER, SUPERUSER};
use super::postmaster::{Cluster, Installation, failed};
use super::programs::{Programs, last_words, wait_for};
use crate::source::Content;

/// Nothing here limits what a query may do: a limit of ours would pass for a server's guard.
const SETTINGS: &str = "\
fsync = off
full_page_writes = off
wal_init_zero = off
wal_recycle = off
min_wal_size = 2MB
shared_buffers = 16MB
dynamic_shared_memory_type = mmap
autovacuum = off
max_logical_replication_workers = 0
jit = off
log_min_messages = fatal
log_min_error_statement = panic
timezone = 'UTC'
default_text_search_config = 'pg_catalog.english'
";

pub(crate) struct Template {
    installation: Arc<Installation>,
    pub(crate) folder: Arc<DataFolder>,
}

impl Template {
    pub(crate) fn shared(stop: &CancellationToken) -> Result<Arc<Self>> {
        static SHARED: Mutex<Weak<Template>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().expect("no holder panics");
        if let Some(template) = shared.upgrade() {
            return Ok(template);
        }
        let template = Arc::new(Self::make(stop)?);
        *shared = Arc::downgrade(&template);
        Ok(template)
    }

    pub(crate) fn version(&self) -> &str {
        &self.installation.programs.version
    }

    /// The script that an archive of `pg_dump` stands for. `pg_restore` is given no database.
    pub(crate) fn unpack(&self, archive: &Path) -> Result<String> {
        let folder = DataFolder::empty()?;
        let copy = folder.root().join("archive");
        files::copy(archive, &copy).and_then(|_| give(&copy)).at("copy", archive)?;
        let confinement =
            Confinement::available().ok().map(|_| Confinement::new().writable(folder.root()));
        let args = ["--file=script.sql", "archive"];
        let restore =
            self.installation.programs.start("pg_restore", &args, folder.root(), confinement)?;
        if !wait_for("pg_restore", || restore.status())?.success() {
            return Err(Error::Usage(format!(
                "cannot read {}: {}",
                archive.display(),
                last_words(&restore)
            )));
        }
        match Content::at(&folder.root().join("script.sql"))? {
            Content::Scripts(scripts) => {
                Ok(scripts.into_iter().map(|script| script.text).collect())
            }
            Content::File(_) => Ok(String::new()),
        }
    }

    /// Starts a copy of `original`, which descends from this template.
    pub(crate) fn start_copy(
        &self,
        original: &DataFolder,
        reach: Option<&Path>,
    ) -> Result<Cluster> {
        Cluster::start(self.installation.clone(), original.copy()?, reach)
    }

    fn make(stop: &CancellationToken) -> Result<Self> {
        let installation =
            Arc::new(Installation { programs: Programs::find()?, password: Password::random() });
        let cluster = Cluster::start(installation.clone(), initdb(&installation, stop)?, None)?;
        let verifier = &installation.password.verifier;
        let statements = [
            format!("CREATE ROLE {READER} LOGIN"),
            // So that a server which is given the owner can drop to the reader.
            format!("CREATE ROLE {OWNER} LOGIN PASSWORD '{verifier}' IN ROLE {READER}"),
            format!(
                "CREATE ROLE {INSPECTOR} LOGIN BYPASSRLS PASSWORD '{verifier}' IN ROLE pg_read_all_data"
            ),
            format!("CREATE ROLE {SUPERUSER} LOGIN SUPERUSER"),
            format!("ALTER DATABASE {DATABASE} OWNER TO {OWNER}"),
            // The templates are two thirds of what each trial would copy.
            "UPDATE pg_database SET datistemplate = false".to_owned(),
            "DROP DATABASE template0".to_owned(),
            "DROP DATABASE template1".to_owned(),
        ];
        let mut admin = cluster.connect(OBSERVER, None).map_err(failed)?;
        statements.iter().try_for_each(|sql| admin.script(sql).map(drop)).map_err(failed)?;
        drop(admin);
        Ok(Self { installation, folder: Arc::new(cluster.shut_down()?) })
    }
}

fn initdb(installation: &Installation, stop: &CancellationToken) -> Result<DataFolder> {
    let Installation { programs, password } = installation;
    let folder = DataFolder::empty()?;
    let write =
        |path: &Path, text: &str| fs::write(path, text).and_then(|()| give(path)).at("write", path);
    write(&folder.root().join("verifier"), &password.verifier)?;
    let mut args = vec!["-D", "data", "-U", OBSERVER, "--pwfile=verifier", "-A", "scram-sha-256"];
    args.extend(["--no-sync", "--no-locale", "-E", "UTF8", "--wal-segsize=1"]);
    let mut settings = SETTINGS.to_owned();
    if programs.major >= 18 {
        // With checksums, a plain read writes whole pages to the WAL.
        args.push("--no-data-checksums");
        settings += "io_method = sync\n";
    }
    let initdb = programs.start("initdb", &args, folder.root(), None)?;
    let ended = || initdb.status().map(Some).or(stop.is_cancelled().then_some(None));
    match wait_for("initdb", ended)? {
        None => return Err(Error::Usage("interrupted while making a cluster".to_owned())),
        Some(status) if status.success() => {}
        Some(_) => return Err(Error::Server(format!("initdb failed: {}", last_words(&initdb)))),
    }
    write(&folder.data().join("postgresql.conf"), &settings)?;
    write(&folder.data().join("pg_hba.conf"), &format!("host all all {HOST}/32 scram-sha-256\n"))?;
    Ok(folder)
}
