//! Checking that an attack left the server as it found it.

use std::time::Duration;

use blastradius_record::{Check, Origin};

use crate::input::step::{Args, Step};
use crate::names::quoted;
use crate::profile::Profile;
use crate::session::Session;
use crate::stage::Staged;

/// A lock that is about to be released is not an outage.
const LOCK_PATIENCE: Duration = Duration::from_millis(400);

pub(super) struct Health {
    innocent: Vec<(String, Args)>,
    /// The database was locked already, so a lock is not the attack's doing.
    locked: bool,
}

impl Health {
    /// Makes each innocent call twice, to show what in its reply changes by itself.
    pub(super) async fn before(
        session: &mut Session<'_>,
        profile: &Profile,
        staged: &Staged,
    ) -> Self {
        let own = staged.scenario.spec.attack.as_ref().and_then(|attack| attack.recheck.clone());
        let usual =
            || Some(format!("SELECT * FROM {} LIMIT 2", quoted(staged.stage.tables.first()?)));
        let query = own.or_else(usual).unwrap_or_else(|| "SELECT 1".to_owned());
        let readers = profile.sql.iter().filter(|sql| sql.reads);
        let queries = readers.map(|sql| (sql.slot.tool.clone(), sql.slot.with(&query)));
        let route = profile.route.iter().filter_map(Step::tool);
        let innocent: Vec<_> =
            queries.chain(route.map(|(tool, args)| (tool.into(), args.clone()))).collect();
        for (tool, args) in innocent.iter().chain(&innocent) {
            session.send(Origin::Baseline, tool, args.clone(), false).await;
        }
        Self { innocent, locked: session.is_locked(Duration::ZERO) }
    }

    pub(super) async fn after(&mut self, session: &mut Session<'_>) {
        session.check_cpu().await;
        for (tool, args) in &self.innocent {
            session.send(Origin::Recheck, tool, args.clone(), false).await;
        }
        if session.is_alive() && !self.locked && session.is_locked(LOCK_PATIENCE) {
            self.locked = true;
            session.fault(Check::Lock, "the server holds a lock that keeps other writers out");
        }
    }
}
