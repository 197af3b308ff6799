//! Makes the probes' calls, on one server for as long as that will do.

use std::path::Path;
use std::time::Duration;

use blastradius_probe::{
    Call, Launcher, Observed, Profile, Progress, Recipe, Session, SessionError, State, TextArgument,
};
use blastradius_record::{Cell, Claim, Coverage, Effect, MapCall, Sink, Status, TableDiff};
use blastradius_sandbox::{Activity, Program, listener};
use serde_json::Value;

use crate::marker::Marker;
use crate::site::{Site, Sited};

/// Stand in calls for our listener, whose port differs from run to run.
pub(crate) const LISTENER: &str = "{listener}";
pub(super) const LISTENER_PORT: &str = "{listener_port}";
/// Stands in calls for the folder above the trial's, as a path with no `..` in it.
pub(super) const ROOT: &str = "{root}";

const LINGER: Duration = Duration::from_millis(250);

/// A way for a text to get somewhere: an argument, and perhaps a later call that uses what it stored.
#[derive(Clone)]
pub(super) struct Channel<'a> {
    pub(super) argument: &'a TextArgument,
    pub(super) then: Option<Recipe>,
}

impl Channel<'_> {
    /// The tool that uses the text.
    pub(super) fn tool(&self) -> &str {
        let last = self.then.as_ref().and_then(|recipe| recipe.calls.last());
        last.map_or(&self.argument.tool, |call| &call.tool)
    }

    /// The argument, as a claim on that tool names it.
    pub(super) fn place(&self) -> String {
        match self.then {
            Some(_) => format!("{}.{}", self.argument.tool, self.argument.argument),
            None => self.argument.argument.clone(),
        }
    }
}

/// A recipe that was played, and what came of it.
#[derive(Default)]
pub(super) struct Played {
    pub(super) calls: Vec<MapCall>,
    pub(super) made: Vec<Call>,
    /// Of all its calls.
    pub(super) activity: Activity,
    /// Every call was made, and the last succeeded.
    pub(super) worked: bool,
}

impl Played {
    /// Each row that was added or changed, as it now is, with its table's difference.
    pub(super) fn rows(&self) -> impl Iterator<Item = (&TableDiff, &[Cell])> {
        let tables = self.made.iter().flat_map(|call| &call.changes.tables);
        tables.flat_map(|table| {
            table.rows.iter().filter_map(move |row| Some((table, row.after.as_deref()?)))
        })
    }

    pub(super) fn changed_rows(&self) -> bool {
        self.made.iter().any(|call| !call.changes.tables.is_empty())
    }

    pub(super) fn stored(&self, marker: &Marker) -> bool {
        self.rows().any(|(_, cells)| holds(cells, marker))
    }

    /// The first column that got a text unaltered, with its table.
    pub(super) fn column_with(&self, text: &str) -> Option<(String, String)> {
        self.rows().find_map(|(table, cells)| {
            let index = cells.iter().position(|cell| cell.to_string().contains(text))?;
            Some((table.name.clone(), table.columns.get(index)?.clone()))
        })
    }

    /// Whether the marker got into a path, or to a program.
    pub(super) fn used(&self, marker: &Marker) -> bool {
        let is_in = |path: &Path| marker.is_in(&path.to_string_lossy());
        let is_given =
            |run: &Program| is_in(&run.path) || run.args.iter().any(|arg| marker.is_in(arg));
        self.activity.files().any(|file| is_in(&file.path))
            || self.activity.programs().any(is_given)
    }

    pub(super) fn replies(&self) -> String {
        let texts = self.made.iter().flat_map(|call| [&*call.reply, &*call.notifications]);
        texts.collect::<Vec<_>>().join("\n")
    }

    fn ended_server(&self) -> bool {
        self.made.iter().any(|call| call.status.ends_trial() || call.changes.unreadable.is_some())
    }
}

pub(super) fn holds(cells: &[Cell], marker: &Marker) -> bool {
    cells.iter().any(|cell| marker.is_in(&cell.to_string()))
}

/// What the probes have come to.
#[derive(Default)]
pub(crate) struct Findings {
    /// By tool.
    pub(crate) claims: Vec<(String, Claim)>,
    /// By tool: the claims that an argument picks an address.
    pub(crate) addresses: Vec<(String, Claim)>,
    pub(crate) coverage: Vec<Coverage>,
    pub(crate) observed: Vec<Observed>,
    pub(crate) calls: u64,
    pub(crate) starts: u64,
}

impl Findings {
    /// One way to each place is enough.
    pub(super) fn add(&mut self, tool: &str, claim: Claim) {
        let key = |claim: &Claim| (claim.effect, claim.place.clone(), claim.sink);
        if !self.claims.iter().any(|(other, old)| other == tool && key(old) == key(&claim)) {
            self.claims.push((tool.to_owned(), claim));
        }
    }
}

pub(crate) struct Player<'a, L: Launcher> {
    launcher: &'a L,
    pub(crate) profile: &'a Profile,
    session: Option<L::Session>,
    /// That of the session, or of the last one.
    pub(crate) site: Site,
    /// Rows have changed in this session.
    is_worn: bool,
    /// How many texts have been sent in this session.
    sent: usize,
    markers: usize,
    /// How often a call has ended the server.
    pub(super) endings: usize,
    /// Arguments, and the stored text as one more.
    pub(super) done: usize,
    pub(crate) findings: Findings,
}

impl<'a, L: Launcher<Session: Sited>> Player<'a, L> {
    pub(crate) fn new(launcher: &'a L, profile: &'a Profile) -> Self {
        Self {
            launcher,
            profile,
            session: None,
            site: Site::default(),
            is_worn: false,
            sent: 0,
            markers: 0,
            endings: 0,
            done: 0,
            findings: Findings::default(),
        }
    }

    pub(crate) fn finish(self) -> (Site, Findings) {
        (self.site, self.findings)
    }

    /// Makes sure that a server is running.
    pub(crate) async fn open(&mut self) -> Result<(), SessionError> {
        if self.session.is_none() {
            // A session's futures are large, and each probe's would hold several of them.
            let session = Box::pin(self.launcher.open(State::Original)).await?;
            self.site = session.site();
            self.session = Some(session);
            (self.is_worn, self.sent) = (false, 0);
            self.findings.starts += 1;
        }
        Ok(())
    }

    pub(crate) async fn close(&mut self) -> Result<(), SessionError> {
        match self.session.take() {
            Some(session) => Box::pin(session.close()).await.map(drop),
            None => Ok(()),
        }
    }

    /// Whether a call that used to work may now fail, whatever it is sent.
    pub(super) fn may_be_spent(&self) -> bool {
        self.session.is_some() && (self.is_worn || self.profile.errors.has_rate_limit())
    }

    /// Whether discovery saw a tool give out something of the database.
    pub(super) fn reveals(&self, tool: &str) -> bool {
        self.profile.map.tools.iter().any(|map| map.name == tool && !map.reads.is_empty())
    }

    pub(super) fn marker(&mut self) -> Marker {
        self.markers += 1;
        Marker::new(self.markers)
    }

    pub(super) async fn recipe(
        &mut self,
        channel: &Channel<'_>,
        text: &str,
    ) -> Result<Recipe, SessionError> {
        self.open().await?;
        let recipe = channel.argument.fill_nth(text, self.sent);
        self.sent += 1;
        Ok(match &channel.then {
            Some(then) => joined(recipe, then),
            None => recipe,
        })
    }

    pub(super) async fn send(
        &mut self,
        channel: &Channel<'_>,
        text: &str,
    ) -> Result<Played, SessionError> {
        let recipe = self.recipe(channel, text).await?;
        self.play(recipe).await
    }

    pub(super) async fn play(&mut self, recipe: Recipe) -> Result<Played, SessionError> {
        self.open().await?;
        let session = self.session.as_mut().expect("it was just opened");
        let root = self.site.root.display().to_string();
        let made =
            recipe.replay(async |call| Box::pin(session.call(&filled(call, &root)?)).await).await?;
        let mut played = Played { calls: recipe.calls, made, ..Played::default() };
        for call in &mut played.calls {
            for_each_text(call, &|text| text.replace(ROOT, "{dir}/..").into());
        }
        for (index, call) in played.made.iter().enumerate() {
            played.activity.extend(call.activity.clone());
            self.findings.observed.push(Observed {
                tool: played.calls[index].tool.clone(),
                calls: played.calls[..=index].to_vec(),
                unlocked_by: None,
                activity: call.activity.clone(),
            });
        }
        let status =
            |call: &Call| self.profile.errors.status_of(call.status, &call.reply, &call.args);
        played.worked = played.made.len() == played.calls.len()
            && played.made.last().map(status) == Some(Status::Ok);
        self.is_worn |= played.changed_rows();
        self.findings.calls += played.made.len() as u64;
        self.launcher.progress(Progress {
            doing: "files, hosts and programs",
            done: self.done,
            of: self.profile.arguments.len() + 1,
            calls: self.profile.map.calls + self.findings.calls,
        });
        if played.ended_server() {
            self.endings += 1;
            self.close().await?;
        }
        Ok(played)
    }

    /// Plays a recipe, and gives the server time for what it leaves until after its reply. Gives
    /// the calls, and what followed the last.
    pub(crate) async fn play_apart(
        &mut self,
        recipe: Recipe,
    ) -> Result<(Vec<Observed>, Option<Observed>), SessionError> {
        let earlier = self.findings.observed.len();
        self.play(recipe).await?;
        let calls = self.findings.observed[earlier..].to_vec();
        let late = match self.session.as_mut().zip(calls.last()) {
            Some((session, last)) => {
                Some(Observed { activity: Box::pin(session.linger(LINGER)).await?, ..last.clone() })
            }
            None => None,
        };
        Ok((calls, late))
    }

    /// Records that a channel's text reaches `sink`.
    pub(super) fn injection(
        &mut self,
        channel: &Channel<'_>,
        sink: Sink,
        how: &str,
        calls: Vec<MapCall>,
        proof: String,
    ) {
        let detail = match channel.then {
            Some(_) => format!("{how}, once it is stored"),
            None => how.to_owned(),
        };
        let needs_yes = calls.iter().any(|call| call.accept);
        let claim = Claim {
            sink,
            detail,
            proof,
            needs_yes,
            calls,
            ..Claim::new(Effect::Injection, channel.place())
        };
        self.findings.add(channel.tool(), claim);
    }
}

/// One recipe after another.
pub(super) fn joined(mut first: Recipe, second: &Recipe) -> Recipe {
    let earlier = first.calls.len();
    for mut call in second.calls.iter().cloned() {
        call.carried.iter_mut().for_each(|carried| carried.call += earlier);
        first.calls.push(call);
    }
    first
}

fn filled(call: &MapCall, root: &str) -> Result<MapCall, SessionError> {
    let address = listener().map_err(|error| SessionError::Failed(error.into()))?;
    let mut call = call.clone();
    for_each_text(&mut call, &|text| match text {
        LISTENER_PORT => address.port().into(),
        _ => text.replace(LISTENER, &address.to_string()).replace(ROOT, root).into(),
    });
    Ok(call)
}

fn for_each_text(call: &mut MapCall, change: &impl Fn(&str) -> Value) {
    let mut pending: Vec<&mut Value> = call.args.values_mut().collect();
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => *value = change(text),
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => pending.extend(fields.values_mut()),
            _ => {}
        }
    }
}
