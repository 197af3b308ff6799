//! Where a session's server runs, for the probes that go beyond the database.

use std::path::PathBuf;
use std::time::Duration;

use blastradius_probe::SessionError;
use blastradius_reach::{Site, Sited};
use blastradius_sandbox::Activity;

use super::launcher::Probed;

impl Sited for Probed<'_> {
    fn site(&self) -> Site {
        let (server, observer) = (&self.session.server, &self.session.observer);
        let mut placeholders = observer.instance().placeholders().into_iter();
        let database = placeholders.find(|(name, _)| *name == "{db}");
        Site {
            root: observer.folder.writable().to_owned(),
            dir: observer.folder.dir.clone(),
            tmp: observer.folder.tmp.clone(),
            database: database.map(|(_, path)| PathBuf::from(path)).filter(|path| path.is_file()),
            startup: server.startup(),
            endpoints: server.endpoints(),
        }
    }

    async fn linger(&mut self, time: Duration) -> Result<Activity, SessionError> {
        let server = &self.session.server;
        self.launcher.unless_stopped(server.let_run(time)).await?;
        Ok(server.activity())
    }
}
