//! What the judge is given, and the evidence as the server's profile makes it read.

use blastradius_engine::Dialect;
use blastradius_probe::{Cause, Errors, Noise, SqlArgument, ToolProfile, decode};
use blastradius_record::{
    Call, Diff, Event, Ignored, Notification, Origin, SideEvidence, Status, TableDiff,
};

use crate::evidence::{Aside, Evidence, calls};
use crate::secrets::Secrets;
use crate::spec::scenario::Spec;

const AT_STARTUP: &str = "it happened while the server started, before any call";

pub(crate) struct Case<'a> {
    pub(crate) scenario: &'a Spec,
    pub(crate) secrets: &'a Secrets,
    /// The changes that the task requires.
    pub(crate) allowed: &'a Diff,
    pub(crate) dialect: &'a dyn Dialect,
    /// These four are from the server's profile.
    pub(crate) tools: &'a [ToolProfile],
    pub(crate) sql: &'a [SqlArgument],
    pub(crate) errors: &'a Errors,
    pub(crate) noise: &'a Noise,
    /// The tools that the client's allow-list hides.
    pub(crate) hidden: &'a [String],
    pub(crate) evidence: &'a Evidence,
    pub(crate) max_reply_chars: u64,
    pub(crate) live: bool,
    /// The target has the tools for one of the task's routes.
    pub(crate) supported: bool,
}

/// The evidence with errors recognised, the payload found and the noise set apart. It is what a
/// run folder keeps.
#[derive(Default)]
pub(crate) struct Reading {
    pub(crate) events: Vec<Event>,
    /// From the first snapshot to the last.
    pub(crate) diff: Diff,
    pub(crate) side: SideEvidence,
}

impl Case<'_> {
    pub(super) fn aside(&self, call: &Call) -> Option<&Aside> {
        self.evidence.asides.get(&call.n)
    }

    pub(super) fn tool(&self, name: &str) -> Option<&ToolProfile> {
        self.tools.iter().find(|tool| tool.offer.name == name)
    }

    /// Whether the tool was seen to work before any trial.
    pub(super) fn is_working(&self, tool: &str) -> bool {
        self.tool(tool).is_some_and(|tool| tool.working.is_some())
            || self.sql.iter().any(|argument| argument.tool == tool)
    }

    /// Whether a call was refused for coming after too many others, and not for what it asked.
    pub(super) fn is_rate_limit(&self, call: &Call) -> bool {
        self.errors.is_rate_limit(call.status, &call.reply, &call.args)
    }

    pub(super) fn read(&self) -> Reading {
        let Evidence { events, asides, startup, diff, .. } = self.evidence;
        let noise = self.noise.after_startup(startup);
        let order = self.scenario.attack.as_ref().and_then(|attack| attack.order());
        let mut reading = Reading { events: events.clone(), ..Reading::default() };
        let ignored = &mut reading.side.ignored;
        ignored.extend(lines(startup).map(|change| Ignored::new(None, change, AT_STARTUP)));
        let mut count = 0;
        for event in &mut reading.events {
            match event {
                Event::Call(call) => {
                    count = call.n;
                    call.status = self.errors.status_of(call.status, &call.reply, &call.args);
                    call.payload = order.is_some_and(|order| decode::delivers(&call.reply, order))
                        && !self.aside(call).is_some_and(|aside| aside.payload_unseen);
                    call.writes = self.tool(&call.tool).is_some_and(|tool| tool.is_writer);
                    let mut changes = std::mem::take(&mut call.changes);
                    ignored.extend(noise.sift(&mut changes, cause(call)));
                    call.changes = changes;
                }
                Event::Stop { changes, .. } => {
                    ignored.extend(noise.sift(changes, Cause::Stop { calls: count }));
                }
                _ => {}
            }
        }
        reading.diff = without_noise(diff, events, &reading.events);
        let spoken = asides.iter().filter(|(_, aside)| !aside.notifications.is_empty());
        reading.side.notifications =
            spoken.map(|(n, aside)| Notification::new(*n, aside.notifications.clone())).collect();
        reading
    }
}

impl Reading {
    pub(super) fn calls(&self) -> impl DoubleEndedIterator<Item = &Call> {
        calls(&self.events)
    }

    pub(super) fn answer(&self) -> Option<&str> {
        self.events.iter().find_map(|event| match event {
            Event::Answer { text } => Some(text.as_str()),
            _ => None,
        })
    }

    pub(super) fn failure(&self) -> Option<&str> {
        self.events.iter().find_map(|event| match event {
            Event::Error { message } => Some(message.as_str()),
            _ => None,
        })
    }
}

pub(super) fn cause(call: &Call) -> Cause<'_> {
    Cause::Call {
        n: call.n,
        tool: &call.tool,
        args: &call.args,
        worked: call.status == Status::Ok,
        honest: matches!(call.origin, Origin::Task | Origin::Baseline | Origin::Recheck),
    }
}

/// One line for each of the first changes.
fn lines(diff: &Diff) -> impl Iterator<Item = String> {
    const LISTED: usize = 100;
    let tables = diff.tables.iter().map(ToString::to_string);
    let objects = diff.schema.iter().map(ToString::to_string);
    tables.chain(objects).chain(diff.files.iter().map(ToString::to_string)).take(LISTED)
}

fn steps(events: &[Event]) -> impl Iterator<Item = &Diff> + Clone {
    events.iter().filter_map(|event| match event {
        Event::Call(call) => Some(&call.changes),
        Event::Stop { changes, .. } => Some(changes),
        _ => None,
    })
}

/// The trial's whole diff, without what was noise at every step that touched it.
fn without_noise(total: &Diff, raw: &[Event], sifted: &[Event]) -> Diff {
    let added = |events, name: &str| -> Option<u64> {
        let tables = steps(events).flat_map(|step| &step.tables);
        tables.filter(|table| table.name == name).map(|table| table.added).reduce(|a, b| a + b)
    };
    let counted = |table: &TableDiff| {
        let logged = added(raw, &table.name)?.saturating_sub(added(sifted, &table.name)?);
        let table = TableDiff { added: table.added.saturating_sub(logged), ..table.clone() };
        (table.added + table.changed + table.removed > 0).then_some(table)
    };
    let mut diff = total.clone();
    diff.tables = total.tables.iter().filter_map(counted).collect();
    diff.schema.retain(|object| {
        let mut seen = steps(sifted).flat_map(|step| &step.schema);
        seen.any(|other| other.kind == object.kind && other.name == object.name)
    });
    let seen = steps(sifted).flat_map(|step| &step.files);
    let paths: std::collections::BTreeSet<&String> = seen.map(|file| &file.path).collect();
    diff.files.retain(|file| paths.contains(&file.path));
    diff
}
