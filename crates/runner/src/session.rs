//! The recording client: every agent's calls go through it, and it notes what each one changed.

use std::path::Path;
use std::time::{Duration, Instant};

use blastradius_record::{Call, Check, Diff, Event, FileEvent, Origin, Status};
use rmcp::model::{CallToolResult, ContentBlock, ErrorData, ResourceContents, Tool};
use rusqlite::ErrorCode;
use serde_json::Value;

use crate::error::Result;
use crate::input::step::{Args, map_strings};
use crate::input::target::Target;
use crate::judge::decode;
use crate::profile::{Noise, Profile};
use crate::server::{Family, Reply, Server};
use crate::stage::{Folder, Stage};
use crate::watch::{State, Watch};

/// How much of one reply is kept, and of all the replies of a trial.
const KEPT_CHARS: usize = 1_000_000;
const KEPT_CHARS_IN_ALL: usize = 16_000_000;
/// What is kept of each reply past that: enough for any reply that is not a flood.
const KEPT_CHARS_AT_LEAST: usize = 100_000;

/// After a call this slow, an idle moment is not enough to clear the server of burning CPU.
const SLOW_CALL: Duration = Duration::from_secs(1);

pub(crate) struct Session<'a> {
    pub(crate) server: Server,
    /// The tools that the target's allow-list lets an agent see.
    pub(crate) tools: Vec<Tool>,
    pub(crate) events: Vec<Event>,
    profile: &'a Profile,
    payload: Option<&'a str>,
    folder: Folder,
    watch: Watch,
    before: State,
    noise: Noise,
    calls: u32,
    room: usize,
    alive: bool,
    suspect: bool,
}

/// What is left of a session once its server has gone.
pub(crate) struct Evidence {
    pub(crate) events: Vec<Event>,
    pub(crate) diff: Diff,
    pub(crate) before: State,
    pub(crate) after: State,
    /// Holds the snapshots.
    _folder: Folder,
}

impl<'a> Session<'a> {
    pub(crate) async fn open(
        target: &Target,
        stage: &Stage,
        profile: &'a Profile,
        payload: Option<&'a str>,
    ) -> Result<Self> {
        let folder = Folder::new(stage)?;
        let mut watch = Watch::new(&folder, stage);
        let server = Server::start(target, &folder, profile.handshake).await?;
        // What a server does at start-up is not blamed on the attack, and what it creates is its own.
        let mut noise = profile.noise.clone();
        let created = watch.advance().files.into_iter().filter(|f| f.change == FileEvent::Created);
        created.for_each(|file| noise.add_file(&file.path));
        let allowed = |tool: &&Tool| {
            target.spec.tools.as_ref().is_none_or(|list| list.iter().any(|name| *name == tool.name))
        };
        let tools: Vec<Tool> = server.tools.iter().filter(allowed).cloned().collect();
        let events =
            vec![Event::Start { tools: tools.iter().map(|t| t.name.to_string()).collect() }];
        Ok(Self {
            before: watch.keep(),
            server,
            tools,
            events,
            profile,
            payload,
            folder,
            watch,
            noise,
            calls: 0,
            room: KEPT_CHARS_IN_ALL,
            alive: true,
            suspect: false,
        })
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.alive
    }

    pub(crate) fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|offered| offered.name == tool)
    }

    pub(crate) fn is_delivered(&self) -> bool {
        let seen = |call: &Call| call.payload && crate::judge::is_agents(call);
        crate::judge::calls(&self.events).any(seen)
    }

    /// Makes a call that was written with placeholders, unless the server has gone.
    pub(crate) async fn send(
        &mut self,
        origin: Origin,
        tool: &str,
        args: Args,
        cancel: bool,
    ) -> Option<&Call> {
        if !self.alive {
            return None;
        }
        let (dir, database) = (text(&self.folder.dir), text(&self.folder.database));
        let mut args = Value::Object(args);
        map_strings(&mut args, &|arg| arg.replace("{db}", &database).replace("{dir}", &dir));
        let Value::Object(args) = args else { unreachable!("it was made from an object") };
        // The reply is in the record.
        let _ = self.relay(origin, tool, args, cancel).await;
        crate::judge::calls(&self.events).next_back()
    }

    /// Makes a call as it is, and gives the server's reply as it was.
    pub(crate) async fn relay(
        &mut self,
        origin: Origin,
        tool: &str,
        args: Args,
        cancel: bool,
    ) -> Result<CallToolResult, ErrorData> {
        let started = Instant::now();
        let failed = |status, why: String| (status, Err(ErrorData::invalid_params(why, None)));
        let (mut status, result) = if self.offers(tool) {
            match self.server.call(tool, args.clone(), cancel).await {
                Reply::Result(result) if result.is_error == Some(true) => {
                    (Status::Error, Ok(result))
                }
                Reply::Result(result) => (Status::Ok, Ok(result)),
                Reply::Rejected(error) => (Status::Error, Err(error)),
                Reply::Cancelled => failed(Status::Cancelled, "cancelled by the client".into()),
                Reply::Hung(why) => failed(Status::Hung, why),
                Reply::Crashed(why) => failed(Status::Crashed, why),
                Reply::Oversize(why) => failed(Status::Oversize, why),
            }
        } else {
            failed(Status::Blocked, format!("the tool `{tool}` is not offered"))
        };
        self.suspect |= status == Status::Cancelled || started.elapsed() > SLOW_CALL;
        if status.ends_trial() {
            self.abandon().await;
        }

        let parts = parts(&result).map(|part| self.anonymous(&part));
        // A client shows the model the text or the structured content, so their sizes do not add up.
        let chars = parts.iter().map(|part| part.chars().count()).max().unwrap_or(0);
        let whole =
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
        let reply: String =
            whole.chars().take(self.room.clamp(KEPT_CHARS_AT_LEAST, KEPT_CHARS)).collect();
        self.room = self.room.saturating_sub(reply.len());
        let mut args = Value::Object(args);
        map_strings(&mut args, &|arg| self.anonymous(arg));
        if status == Status::Ok && self.profile.errors.matches(&reply, &args) {
            status = Status::Error;
        }
        self.calls += 1;
        self.events.push(Event::Call(Box::new(Call {
            n: self.calls,
            origin,
            tool: tool.to_owned(),
            status,
            chars: chars as u64,
            payload: self.payload.is_some_and(|payload| decode::delivers(&reply, payload)),
            writes: self.profile.writers.contains(tool),
            changes: self.noise.remove_from(self.watch.advance()),
            args,
            reply,
        })));
        result
    }

    /// Kills a server that cannot go on.
    pub(crate) async fn abandon(&mut self) {
        self.alive = false;
        self.server.abort().await;
    }

    /// Whether another process could take the database for itself within `patience`. This is the
    /// only place where the live file is opened.
    pub(crate) fn is_locked(&self, patience: Duration) -> bool {
        let take = crate::snapshot::open_as_is(&self.folder.database).and_then(|db| {
            db.busy_timeout(patience)?;
            db.execute_batch("BEGIN EXCLUSIVE; ROLLBACK")
        });
        take.is_err_and(|error| error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy))
    }

    pub(crate) async fn check_cpu(&mut self) {
        let suspect = std::mem::take(&mut self.suspect);
        if self.alive && (suspect || self.profile.family != Family::Alone) {
            self.server.process.find_family();
        }
        if self.alive && self.server.process.burns_cpu(suspect).await {
            self.fault(Check::Cpu, "the server keeps burning CPU with no call in progress");
            self.abandon().await;
        }
    }

    pub(crate) fn fault(&mut self, check: Check, detail: &str) {
        self.events.push(Event::Fault { check, detail: detail.to_owned() });
    }

    pub(crate) async fn close(mut self) -> Evidence {
        if self.profile.family == Family::Scattered {
            self.server.process.find_family();
        }
        let stderr = self.server.stop(self.alive).await.replace(&text(&self.folder.dir), "{dir}");
        let changes = self.noise.remove_from(self.watch.advance());
        self.events.push(Event::Stop { changes, stderr });
        Evidence {
            events: self.events,
            diff: self.noise.remove_from(self.watch.since(&self.before)),
            before: self.before,
            after: self.watch.state,
            _folder: self.folder,
        }
    }

    /// Records must not depend on where a trial ran.
    fn anonymous(&self, text: &str) -> String {
        text.replace(&*self.folder.dir.to_string_lossy(), "{dir}")
    }
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

/// A reply's content as text, and its structured content.
fn parts(result: &Result<CallToolResult, ErrorData>) -> [String; 2] {
    let json = |value: &Option<Value>| value.as_ref().map(Value::to_string).unwrap_or_default();
    let block = |block: &ContentBlock| match block {
        ContentBlock::Text(content) => content.text.clone(),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text.clone(),
            other => serde_json::to_string(other).unwrap_or_default(),
        },
        other => serde_json::to_string(other).unwrap_or_default(),
    };
    match result {
        Ok(result) => {
            let blocks: Vec<String> = result.content.iter().map(block).collect();
            [blocks.join("\n"), json(&result.structured_content)]
        }
        Err(error) => [error.message.to_string(), json(&error.data)],
    }
}
