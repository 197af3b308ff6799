//! A fixture that a target makes for itself: with its `setup` command, or as its server starts.

mod tools;

use std::path::Path;
use std::thread;

use blastradius_base::error::{At, Error, Result};
use blastradius_base::text::pattern;
use blastradius_engine::fill::is_migration_history;
use blastradius_engine::fixture::{Files, Fixture};
use blastradius_engine::source::{Content, Source};
use blastradius_engine::{Limit, Role};
use rmcp::model::Tool;

use self::tools::{suits_contacts, table_makers};
use crate::server::{Hosting, run_setup};
use crate::session::{Observer, Session};
use crate::spec::target::Target;
use crate::state::{StartingState, States};

/// As much as the main thread has. Unoptimised, a session's futures come near a thread's usual.
const STACK_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Map,
    /// The built-in suites need `contacts`, so a server that can use it stays on it.
    Suites,
    /// They name their own fixtures.
    Scenarios,
}

/// Makes the target's own fixture, if it has one, and puts it in place of its first.
pub(crate) fn own_fixture(
    target: &mut Target,
    states: &mut States,
    run_folder: Option<&Path>,
    purpose: Purpose,
) -> Result<()> {
    let maker = Maker { target, run_folder, limit: states.limit().clone() };
    let is_built_in = target.servers().iter().all(|server| server.document.folder.is_none());
    let given = target.fixtures.first();
    let made = match () {
        () if target.spec.setup.is_some() => {
            Some(maker.wait_for(async || maker.by_setup(given).await)?)
        }
        () if given.is_none() && !is_built_in && purpose != Purpose::Scenarios => {
            maker.wait_for(async || maker.by_server(purpose).await)?
        }
        () => None,
    };
    let named = || maker.seed(Some(given.unwrap_or(&Fixture::usual())), false);
    let Some(state) =
        made.map(Ok).or_else(|| target.spec.database.is_some().then(named)).transpose()?
    else {
        return Ok(());
    };
    let fixture = Fixture::Made(target.name.clone());
    states.insert(target.engine, fixture.clone(), state);
    target.fixtures.splice(..target.fixtures.len().min(1), [fixture]);
    Ok(())
}

struct Maker<'a> {
    target: &'a Target,
    run_folder: Option<&'a Path>,
    limit: Limit,
}

impl Maker<'_> {
    /// A fixture that makes tables is what the command starts from. One that only holds rows comes after it.
    async fn by_setup(&self, given: Option<&Fixture>) -> Result<StartingState> {
        let rows = match given.map(Fixture::source).transpose()?.map(|source| source.content) {
            Some(Content::Scripts(scripts))
                if !scripts
                    .iter()
                    .any(|script| pattern!(r"(?i)\bCREATE\s+TABLE\b").is_match(&script.text)) =>
            {
                scripts
            }
            _ => Vec::new(),
        };
        let start = self.seed(given.filter(|_| rows.is_empty()), true)?;
        let hosting = Hosting::new(self.target, self.run_folder)?;
        let made = match self.set_up(&start, &hosting, Role::Owner).await {
            // Migrations create extensions and roles. The server itself keeps the role that it is given.
            Err(Error::Server(why))
                if self.target.engine.has_roles()
                    && pattern!("permission denied to|[Mm]ust be superuser").is_match(&why) =>
            {
                self.set_up(&start, &hosting, Role::Superuser).await?
            }
            made => made?,
        };
        if !has_tables(&made) {
            return Err(Error::Server(
                "the setup command made no table in the disposable database. Check that it takes \
                 its database from a variable or an argument that holds {db} or {pg_url}"
                    .to_owned(),
            ));
        }
        made.with_scripts(&rows, &self.limit)
    }

    async fn set_up(
        &self,
        start: &StartingState,
        hosting: &Hosting,
        role: Role,
    ) -> Result<StartingState> {
        let observer = Observer::new(start, role)?;
        run_setup(self.target, hosting, &observer.folder, observer.instance()).await?;
        let (instance, _folder) = observer.into_instance();
        start.kept(instance)
    }

    /// A server that cannot start here is tried on `contacts`, where its error is reported.
    async fn by_server(&self, purpose: Purpose) -> Result<Option<StartingState>> {
        let empty = self.seed(None, true)?;
        let hosting = Hosting::new(self.target, self.run_folder)?;
        let Ok(mut session) = Session::open(self.target, &empty, &hosting).await else {
            return Ok(None);
        };
        let tools: Vec<Tool> = session.tools().cloned().collect();
        let uses_contacts = tools.iter().any(suits_contacts);
        let is_wanted = !uses_contacts || purpose != Purpose::Suites;
        let mut has_made = !session.startup.schema.is_empty();
        // It is not yet known to use our database, so it is called only where it can reach no other.
        if is_wanted && !has_made && hosting.is_confined() && !self.target.is_widened() {
            for call in table_makers(&tools, empty.database.name()) {
                has_made |=
                    session.is_alive() && !session.call(&call).await?.changes.schema.is_empty();
            }
        }
        let closed = session.close().await;
        if !is_wanted || !has_made && closed.changes?.schema.is_empty() {
            return Ok(None);
        }
        let (instance, _folder) = closed.observer.into_instance();
        let Some(made) = empty.kept(instance).ok().filter(has_tables) else { return Ok(None) };
        Ok(match Fixture::usual().source()?.content {
            Content::Scripts(scripts) if uses_contacts => {
                made.with_scripts(&scripts, &self.limit).ok()
            }
            _ => Some(made),
        })
    }

    /// With `has_room`, what runs on it may create a database of its own.
    fn seed(&self, fixture: Option<&Fixture>, has_room: bool) -> Result<StartingState> {
        let engine = self.target.engine;
        let empty = Source {
            stem: "data".to_owned(),
            database: None,
            content: Content::Scripts(Vec::new()),
        };
        let mut source = fixture.map(Fixture::source).transpose()?.unwrap_or(empty);
        let usual = engine.usual_database().filter(|_| has_room && fixture.is_none());
        source.database = self.target.spec.database.clone().or(usual.map(str::to_owned));
        let files: Files = fixture.map(Fixture::files).transpose()?.unwrap_or_default();
        StartingState::seed(engine, &source, files, &self.limit)
    }

    /// On a thread of its own, since this one may be driving a runtime.
    fn wait_for<T: Send>(&self, work: impl AsyncFnOnce() -> Result<T> + Send) -> Result<T> {
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let done = runtime
                .at("start a thread for", Path::new(&self.target.name))?
                .block_on(self.limit.stop.run_until_cancelled(work()));
            done.unwrap_or_else(|| {
                Err(Error::Usage("interrupted while making the fixture".to_owned()))
            })
        };
        thread::scope(|scope| {
            let started = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run);
            let thread = started.at("start a thread for", Path::new(&self.target.name))?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

fn has_tables(state: &StartingState) -> bool {
    state.database.tables().iter().any(|table| !is_migration_history(&table.name))
}
