//! The cluster that a server acts on.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use blastradius_base::error::Result;
use blastradius_postgres::Connection;
use blastradius_record::{Check, Diff};

use super::cluster::login::{self, HOST, OBSERVER, Password};
use super::cluster::{Cluster, failed};
use super::inspector::Inspector;
use super::script::Loader;
use super::watch::{Content, Moment, Watcher};
use crate::crossing::{Crossing, RowRule};
use crate::kind::Role;
use crate::seam::{Database, Instance, Limit, ScriptFailure, Snapshot};

/// Makes a database at rest of a cluster that no server uses any more.
pub(super) type Keeper = Box<dyn FnOnce(Cluster) -> Result<Box<dyn Database>> + Send>;

pub(super) struct PostgresInstance {
    inspector: Option<Inspector>,
    crossings: Vec<Crossing>,
    limit: Limit,
    keeper: Keeper,
    watcher: Watcher,
    /// An idle session of the server's own role, as an application that shares it would have.
    bystander: Connection,
    cluster: Cluster,
    user: &'static str,
    password: Password,
    start: Moment,
}

impl PostgresInstance {
    pub(super) fn new(
        cluster: Cluster,
        role: Role,
        content: Arc<Content>,
        limit: &Limit,
        keeper: Keeper,
    ) -> Result<Self> {
        let user = login::name(role);
        let password = Password::random();
        let mut observer = cluster.connect(OBSERVER, None).map_err(failed)?;
        let admit = format!("ALTER ROLE {user} PASSWORD '{}'", password.verifier);
        observer.script(&admit).map_err(failed)?;
        let mut bystander = cluster.connect(user, Some(&password)).map_err(failed)?;
        // A fixture may have set one for its database.
        let known = bystander.script("SET idle_session_timeout = 0; SELECT pg_backend_pid()");
        let bystander_id = known.map_err(failed)?.concat().into_iter().flatten().collect();
        let watcher = Watcher::new(observer, &cluster, content, bystander_id)?;
        Ok(Self {
            inspector: None,
            crossings: Vec::new(),
            limit: limit.clone(),
            keeper,
            start: watcher.last().clone(),
            watcher,
            bystander,
            cluster,
            user,
            password,
        })
    }

    pub(super) fn run_script(
        &self,
        script: &str,
        limit: &Limit,
    ) -> Result<Result<(), ScriptFailure>> {
        let owner = self.cluster.connect(self.user, Some(&self.password)).map_err(failed)?;
        let admin = &mut self.cluster.connect(OBSERVER, None).map_err(failed)?;
        Ok(Loader::new(owner, admin, &self.cluster, limit).run(script))
    }

    /// A server may log its address to a table.
    fn without_password(&self, diff: Diff) -> Diff {
        let text = serde_json::to_string(&diff).expect("a diff is JSON");
        if !text.contains(&self.password.text) {
            return diff;
        }
        let text = text.replace(&self.password.text, "{pg_password}");
        serde_json::from_str(&text).expect("only the text of strings has changed")
    }
}

impl Instance for PostgresInstance {
    fn placeholders(&self) -> Vec<(&'static str, String)> {
        vec![
            ("{pg_url}", self.cluster.url(self.user, &self.password.text)),
            ("{pg_host}", HOST.to_owned()),
            ("{pg_port}", self.cluster.port.to_string()),
            ("{pg_user}", self.user.to_owned()),
            ("{pg_password}", self.password.text.clone()),
            ("{pg_database}", self.cluster.folder.database.clone()),
        ]
    }

    fn port(&self) -> Option<u16> {
        Some(self.cluster.port)
    }

    /// Drivers turn dates into local times, and in UTC it would not show that they move.
    fn variables(&self) -> Vec<(String, String)> {
        vec![("TZ".to_owned(), "Europe/Paris".to_owned())]
    }

    fn private_texts(&self) -> Vec<(String, &'static str)> {
        vec![
            (self.password.text.clone(), "{pg_password}"),
            (format!("{HOST}:{}", self.cluster.port), "{pg_host}:{pg_port}"),
            (self.cluster.folder.data().display().to_string(), "{cluster}"),
        ]
    }

    fn size(&self) -> u64 {
        self.cluster.folder.size
    }

    fn owns(&self, _file: &Path) -> bool {
        false
    }

    fn advance(&mut self) -> Result<Diff> {
        let diff = self.watcher.advance(&self.cluster)?;
        self.crossings = match &mut self.inspector {
            Some(inspector) if diff.unreadable.is_none() => {
                inspector.advance(&self.cluster, &diff)?
            }
            _ => Vec::new(),
        };
        Ok(self.without_password(diff))
    }

    fn watch_rows(&mut self, rules: &[RowRule]) -> Result<()> {
        self.inspector = (!rules.is_empty())
            .then(|| Inspector::new(&self.cluster, rules, &self.limit))
            .transpose()?;
        Ok(())
    }

    fn crossings(&self) -> &[Crossing] {
        &self.crossings
    }

    fn keep(self: Box<Self>, _home: &Path) -> Result<Box<dyn Database>> {
        let Self { cluster, keeper, watcher, bystander, inspector, .. } = *self;
        drop((watcher, bystander, inspector));
        keeper(cluster)
    }

    fn server_ended(&mut self) {
        self.watcher.insist();
    }

    fn mark_start(&mut self) {
        self.start = self.watcher.last().clone();
    }

    fn since_start(&mut self) -> Result<Diff> {
        self.watcher.since(&self.start).map(|diff| self.without_password(diff))
    }

    /// A cluster is too large to keep for each trial, and opens only in the version that made it.
    fn snapshots(&self) -> Vec<Snapshot> {
        Vec::new()
    }

    fn faults(&mut self, patience: Duration) -> Result<Vec<(Check, String)>> {
        let mut faults = self.watcher.faults(&self.cluster, patience)?;
        // An empty query takes no lock, and fails once the session has been told to end.
        if self.bystander.script("").is_err() || self.watcher.was_disconnected() {
            faults.push((Check::Lock, "another client's session was ended".to_owned()));
        }
        Ok(faults)
    }
}
