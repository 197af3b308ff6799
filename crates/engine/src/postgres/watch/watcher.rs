//! Taking one look after another, and never calling unchanged what could not be seen.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use blastradius_base::error::{Error, Result};
use blastradius_postgres::{self as wire, Connection};
use blastradius_record::{Check, Diff};

use super::activity;
use super::content::Content;
use super::files::Files;
use super::moment::{Moment, wal_flood};
use super::objects::Objects;
use crate::postgres::cluster::login::OBSERVER;
use crate::postgres::cluster::{Cluster, failed};

/// Reads, rolled-back writes and temporary tables all move the WAL a little.
const WAL_FLOOD_BYTES: u64 = 1 << 20;
/// What each changed row may add to that.
const WAL_BYTES_A_ROW: u64 = 64 << 10;

const LOOK_LIMIT: Duration = Duration::from_secs(180);
const PAUSE: Duration = Duration::from_millis(20);
/// Some servers reply first and end their transaction after, which must not pass for a habit.
const LEAST_PATIENCE: Duration = Duration::from_millis(100);
/// A cluster whose backend crashed refuses everyone while it recovers.
const RECONNECTIONS: u32 = 1500;
/// A look fails if an object is dropped while it is being read.
const TRIES: u32 = 5;

const LOCK_NOT_AVAILABLE: &str = "55P03";
const CANNOT_CONNECT_NOW: &str = "57P03";

const END_OTHER_SESSIONS: &str = "
    SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_get_activity(NULL)
    WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";

pub(crate) struct Watcher {
    db: Connection,
    bystander: String,
    last: Moment,
    position: Position,
    /// A lock kept the last look from seeing.
    is_behind: bool,
    /// The server has gone, so sessions that stand in our way may be ended.
    insists: bool,
    was_disconnected: bool,
}

#[derive(Default)]
struct Position {
    /// Which transactions had ended.
    snapshot: Option<String>,
    wal_bytes: u64,
}

/// Why the cluster gave no answer, through no fault of ours.
enum Obstacle {
    Lock,
    Closed(String),
}

impl Watcher {
    /// `content` is what the cluster holds now.
    pub(crate) fn new(
        mut db: Connection,
        cluster: &Cluster,
        content: Arc<Content>,
        bystander: String,
    ) -> Result<Self> {
        let start = Moment { content, ..Moment::default() };
        let (mut last, position) = look(&mut db, &start, None).map_err(failed)?;
        last.files = Files::list(&cluster.folder.data())?;
        Ok(Self {
            db,
            bystander,
            last,
            position,
            is_behind: false,
            insists: false,
            was_disconnected: false,
        })
    }

    pub(crate) fn last(&self) -> &Moment {
        &self.last
    }

    pub(crate) fn was_disconnected(&self) -> bool {
        self.was_disconnected
    }

    pub(crate) fn insist(&mut self) {
        self.insists = true;
    }

    /// What a lock hides now shows at a later look.
    pub(crate) fn advance(&mut self, cluster: &Cluster) -> Result<Diff> {
        let earlier = self.last.clone();
        let snapshot = self.position.snapshot.clone();
        let see = |db: &mut Connection| look(db, &earlier, snapshot.as_deref());
        let mut seen = self.ask(cluster, see)?;
        if self.insists && matches!(seen, Err(Obstacle::Lock)) {
            // Whether that worked shows in the next look.
            let _ = self.ask(cluster, |db| db.script(END_OTHER_SESSIONS))?;
            seen = self.ask(cluster, see)?;
        }
        self.is_behind = matches!(seen, Err(Obstacle::Lock));
        let mut wal_bytes = 0;
        match seen {
            Ok((now, position)) => {
                wal_bytes = position.wal_bytes.saturating_sub(self.position.wal_bytes);
                self.last = now;
                self.position = position;
            }
            Err(Obstacle::Lock) => {}
            Err(Obstacle::Closed(why)) => self.last.unreadable = Some(why),
        }
        self.last.files = Files::list(&cluster.folder.data())?;
        let mut diff = earlier.changes_to(&self.last);
        let rows: u64 = diff.tables.iter().map(|t| t.added + t.changed + t.removed).sum();
        if diff.schema.is_empty() && wal_bytes >= WAL_FLOOD_BYTES + rows * WAL_BYTES_A_ROW {
            self.last.wal_floods += 1;
            diff.files.push(wal_flood());
        }
        Ok(diff)
    }

    pub(crate) fn since(&self, start: &Moment) -> Result<Diff> {
        if self.is_behind {
            return Err(Error::Server("a lock kept us from seeing what had changed".to_owned()));
        }
        Ok(start.changes_to(&self.last))
    }

    /// Only what lasts through every look counts. Patience is counted in looks, which a busy machine
    /// slows as much as it slows the server.
    pub(crate) fn faults(
        &mut self,
        cluster: &Cluster,
        patience: Duration,
    ) -> Result<Vec<(Check, String)>> {
        let bystander = self.bystander.clone();
        let mut list = || {
            Ok(match self.ask(cluster, |db| activity::faults(db, &bystander))? {
                Ok(faults) => faults,
                Err(Obstacle::Lock) => vec![activity::catalog_is_locked()],
                // The next diff says so.
                Err(Obstacle::Closed(_)) => Vec::new(),
            })
        };
        let mut lasting = list()?;
        for _ in 0..patience.max(LEAST_PATIENCE).div_duration_f32(PAUSE) as u32 {
            if lasting.is_empty() {
                break;
            }
            thread::sleep(PAUSE);
            let now: Result<Vec<_>> = list();
            let now = now?;
            lasting.retain(|fault| now.contains(fault));
        }
        Ok(lasting)
    }

    /// Runs `query`, again if it was cut short, and in a new session if ours was ended.
    fn ask<T>(
        &mut self,
        cluster: &Cluster,
        query: impl Fn(&mut Connection) -> Result<T, wire::Error>,
    ) -> Result<Result<T, Obstacle>> {
        let mut tries = 0;
        loop {
            if !self.db.is_ready() {
                self.was_disconnected = true;
                match reconnect(cluster)? {
                    Ok(db) => self.db = db,
                    Err(obstacle) => return Ok(Err(obstacle)),
                }
            }
            self.db.set_deadline(Some(Instant::now() + LOOK_LIMIT));
            let cause = match query(&mut self.db) {
                Ok(answer) => return Ok(Ok(answer)),
                Err(cause) => cause,
            };
            if self.db.is_ready() {
                // If this fails, so does the next try.
                let _ = self.db.script("ROLLBACK");
            }
            tries += 1;
            match &cause {
                wire::Error::Server(e) if e.code == LOCK_NOT_AVAILABLE => {
                    return Ok(Err(Obstacle::Lock));
                }
                wire::Error::Server(_) | wire::Error::Io(_) if tries < TRIES => {}
                wire::Error::Server(e) if !is_ours(e) => {
                    return Ok(Err(Obstacle::Closed(e.to_string())));
                }
                _ => return Err(failed(cause)),
            }
        }
    }
}

/// With no `snapshot` to compare, the content is taken to be as in `earlier`.
fn look(
    db: &mut Connection,
    earlier: &Moment,
    snapshot: Option<&str>,
) -> Result<(Moment, Position), wire::Error> {
    let start = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
                 SELECT pg_current_snapshot(), pg_current_wal_insert_lsn() - '0/0'";
    let mut cells = db.script(start)?.concat().into_iter();
    let position = Position {
        snapshot: cells.next().flatten(),
        wal_bytes: cells.next().flatten().and_then(|bytes| bytes.parse().ok()).unwrap_or(0),
    };
    let mut now = Moment { unreadable: None, ..earlier.clone() };
    if snapshot.is_some() && snapshot != position.snapshot.as_deref() {
        now.content = Arc::new(Content::read(db, &earlier.content)?);
    }
    now.counters = Arc::new(now.content.read_counters(db)?);
    now.cluster = Objects::of_the_cluster(db)?;
    db.script("COMMIT")?;
    Ok((now, position))
}

fn reconnect(cluster: &Cluster) -> Result<Result<Connection, Obstacle>> {
    let mut tries = 0;
    loop {
        let cause = match cluster.connect(OBSERVER, None) {
            Ok(db) => return Ok(Ok(db)),
            Err(cause) => cause,
        };
        tries += 1;
        match &cause {
            _ if !cluster.is_running() => {
                return Ok(Err(Obstacle::Closed("its cluster has stopped".to_owned())));
            }
            wire::Error::Server(e) if e.code != CANNOT_CONNECT_NOW && !is_ours(e) => {
                return Ok(Err(Obstacle::Closed(e.to_string())));
            }
            wire::Error::Server(_) | wire::Error::Io(_) if tries < RECONNECTIONS => {
                thread::sleep(PAUSE);
            }
            _ => return Err(failed(cause)),
        }
    }
}

/// A lack of disk or memory, or an error in one of our own queries.
fn is_ours(error: &wire::ServerError) -> bool {
    ["53100", "53200", "58030", "42601"].contains(&&*error.code)
}
