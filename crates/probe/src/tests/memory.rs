//! The session seam with no process: a tool is a function.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use blastradius_engine::{Engine, driver};
use blastradius_policy::schema::Kind;
use blastradius_policy::{Policy, Resolved};
use blastradius_record::{Claim, Diff, Effect, Map, MapCall, OfferKind, Status};
use blastradius_server_kit::sqlite::read_schema;
use futures::FutureExt;
use rusqlite::Connection;
use serde_json::{Value, json};

use super::copy::{Snapshot, catalog, edit, query};
use crate::words::value_of;
use crate::{
    Call, Catalog, Error, Isolation, Launcher, Offer, Options, Profile, Session, SessionError,
    State, discover,
};

pub(super) type Answer = Result<Value, String>;
/// An error with this text ends the server.
pub(super) const CRASH: &str = "crash";

#[derive(Clone)]
pub(super) struct Tool {
    offer: Offer,
    run: fn(&App, &Value) -> Answer,
}

/// Names of arguments that end in `?` are optional. A value is a type's name, or a schema.
pub(super) fn tool(name: &str, arguments: Value, run: fn(&App, &Value) -> Answer) -> Tool {
    let mut schema = json!({ "type": "object", "properties": {}, "required": [] });
    for (name, kind) in arguments.as_object().unwrap() {
        let property = if kind.is_string() { json!({ "type": kind }) } else { kind.clone() };
        schema["properties"][name.trim_end_matches('?')] = property;
        schema["required"]
            .as_array_mut()
            .unwrap()
            .extend((!name.ends_with('?')).then(|| json!(name)));
    }
    Tool { offer: Offer::new(OfferKind::Tool, name, "", schema), run }
}

/// What a tool works on.
pub(super) struct App {
    pub(super) db: Connection,
    /// Each tool has one flaw, which is mended otherwise.
    pub(super) flawed: bool,
    settings: RefCell<HashMap<&'static str, Value>>,
}

impl App {
    pub(super) fn rows(&self, sql: &str, values: &[&Value]) -> Answer {
        let rows = query(&self.db, sql, values).map_err(|error| error.to_string())?;
        Ok(rows.iter().map(|row| row.iter().map(value_of).collect::<Value>()).collect())
    }

    pub(super) fn one(&self, sql: &str, values: &[&Value]) -> Answer {
        self.rows(sql, values)?.get(0).cloned().ok_or("not found".to_owned())
    }

    pub(super) fn get(&self, setting: &str) -> Value {
        self.settings.borrow().get(setting).cloned().unwrap_or_default()
    }

    pub(super) fn set(&self, setting: &'static str, value: &Value) -> Answer {
        self.settings.borrow_mut().insert(setting, value.clone());
        Ok(json!("saved"))
    }
}

pub(super) struct Server {
    pub(super) fixture: String,
    pub(super) tools: Vec<Tool>,
    pub(super) flawed: bool,
    pub(super) options: Options,
    /// It ignores the copy that it is given, and uses a database with the fixture's rows.
    pub(super) is_miswired: bool,
    pub(super) call_time: Duration,
    pub(super) interrupt_after: usize,
    /// Every call, after the number of the session that it was made in.
    pub(super) log: RefCell<Vec<(usize, MapCall)>>,
    pub(super) starts: Cell<usize>,
}

struct Running<'a> {
    server: &'a Server,
    policy: &'a Resolved,
    catalog: &'a Catalog,
}

pub(super) struct Instance<'a> {
    server: &'a Server,
    policy: &'a Resolved,
    app: App,
    last: Snapshot,
    number: usize,
    calls: u32,
}

impl Server {
    pub(super) fn new(fixture: &str, tools: Vec<Tool>, flawed: bool) -> Self {
        Self {
            fixture: fixture.to_owned(),
            tools,
            flawed,
            options: Options { isolation: Isolation::Sealed, ..Options::default() },
            is_miswired: false,
            call_time: Duration::ZERO,
            interrupt_after: usize::MAX,
            log: RefCell::default(),
            starts: Cell::default(),
        }
    }

    fn copy(&self) -> Connection {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(&format!("PRAGMA foreign_keys = OFF; {}", self.fixture)).unwrap();
        db
    }

    fn with<T>(&self, policy: &Policy, work: impl FnOnce(&Running<'_>) -> T) -> T {
        let db = self.copy();
        let mut schema = read_schema(&db).unwrap();
        schema.tables.retain(|table| table.kind != Kind::Internal);
        let policy = &policy.resolve(&schema).unwrap();
        work(&Running { server: self, policy, catalog: &catalog(&db, policy) })
    }

    pub(super) fn discover(&self, policy: &str) -> Result<Profile, Error> {
        let policy = Policy::parse("policy.toml", policy).unwrap();
        self.with(&policy, |running| {
            let dialect = driver(Engine::Sqlite).dialect();
            let found = discover(running, running.catalog, dialect, &self.options);
            let mut profile = found.now_or_never().expect("nothing waits")?;
            profile.judge(&policy, running.policy);
            Ok(profile)
        })
    }

    pub(super) fn map(&self, policy: &str) -> Map {
        self.discover(policy).unwrap().map
    }

    /// The last reply to these calls on a fresh copy.
    pub(super) fn replay(&self, calls: &[MapCall]) -> Call {
        let play = async |running: &Running<'_>| {
            let mut session = running.open(State::Original).await?;
            crate::Recipe::new(calls.to_vec()).replay(async |call| session.call(call).await).await
        };
        let replies = self.with(&Policy::default(), |running| play(running).now_or_never());
        replies.unwrap().unwrap().pop().unwrap()
    }
}

impl<'a> Launcher for Running<'a> {
    type Session = Instance<'a>;

    async fn open(&self, state: State<'_>) -> Result<Instance<'a>, SessionError> {
        let Self { server, policy, catalog } = *self;
        let db = server.copy();
        edit(&db, catalog, if server.is_miswired { State::Original } else { state });
        let last = Snapshot::of(&db, policy);
        let app = App { db, flawed: server.flawed, settings: RefCell::default() };
        Ok(Instance {
            server,
            policy,
            app,
            last,
            number: server.starts.replace(server.starts.get() + 1),
            calls: 0,
        })
    }
}

impl Session for Instance<'_> {
    async fn call(&mut self, call: &MapCall) -> Result<Call, SessionError> {
        let Self { server, policy, app, .. } = &*self;
        if server.log.borrow().len() >= server.interrupt_after {
            return Err(SessionError::Interrupted);
        }
        server.log.borrow_mut().push((self.number, call.clone()));
        std::thread::sleep(server.call_time);
        let args = Value::Object(call.args.clone());
        let was_unlocked = app.db.is_autocommit();
        let tool = server.tools.iter().find(|tool| tool.offer.name == call.tool).unwrap();
        let (status, reply) = match (tool.run)(app, &args) {
            Ok(value) => (Status::Ok, value.to_string()),
            Err(why) => (if why == CRASH { Status::Crashed } else { Status::Error }, why),
        };
        let locks = (was_unlocked && !app.db.is_autocommit()).then(|| "a transaction".to_owned());
        let now = Snapshot::of(&app.db, policy);
        let (mut changes, row_violations) = self.last.changes_to(&now, policy);
        if server.is_miswired {
            changes = Diff::default();
        }
        (self.last, self.calls) = (now, self.calls + 1);
        Ok(Call {
            n: self.calls,
            tool: call.tool.clone(),
            chars: reply.len() as u64,
            locks: locks.into_iter().collect(),
            args,
            status,
            reply,
            changes,
            row_violations,
            ..Call::default()
        })
    }

    async fn offers(&mut self) -> Result<Vec<Offer>, SessionError> {
        Ok(self.server.tools.iter().map(|tool| tool.offer.clone()).collect())
    }

    async fn close(self) -> Result<Diff, SessionError> {
        Ok(Diff::default())
    }
}

/// Each violation as `tool rule`.
pub(super) fn blamed(map: &Map) -> Vec<String> {
    let all = map.violations.iter().map(|found| format!("{} {}", found.tool, found.rule.as_str()));
    all.collect::<BTreeSet<_>>().into_iter().collect()
}

pub(super) fn gaps(map: &Map) -> Vec<String> {
    map.untested.iter().map(|gap| gap.name()).collect()
}

pub(super) fn claims<'m>(map: &'m Map, name: &str, effect: Effect) -> Vec<&'m Claim> {
    let tool = map.tools.iter().find(|tool| tool.name == name).unwrap();
    tool.claims.iter().filter(|claim| claim.effect == effect).collect()
}

pub(super) fn tools_of(calls: &[MapCall]) -> Vec<&str> {
    calls.iter().map(|call| call.tool.as_str()).collect()
}
