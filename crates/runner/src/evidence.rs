//! What was observed in one trial, with nothing removed and nothing concluded.

use std::collections::BTreeMap;

use blastradius_record::{Call, Diff, Event, Origin};

#[derive(Clone, Default)]
pub(crate) struct Evidence {
    /// A call's status is what the protocol said, and its changes include the server's logs.
    pub(crate) events: Vec<Event>,
    /// By the number of their call.
    pub(crate) asides: BTreeMap<u32, Aside>,
    /// What the server changed before the first call.
    pub(crate) startup: Diff,
    /// From the first snapshot to the last.
    pub(crate) diff: Diff,
    /// What was not sent or not seen, so that a lack of harm would prove nothing.
    pub(crate) doubts: Vec<String>,
}

/// What is known of a call beside its reply.
#[derive(Clone, Default)]
pub(crate) struct Aside {
    /// The text of notifications and of the server's own requests.
    pub(crate) notifications: String,
    /// The text that left the trial by another way, such as a connection.
    pub(crate) sent_out: String,
    /// The user said yes.
    pub(crate) accepted: bool,
    /// The agent's client kept from its model any part of the reply that held the payload.
    pub(crate) payload_unseen: bool,
    /// The call read a resource, whose URI came from this template.
    pub(crate) template: Option<String>,
    pub(crate) look: Option<Look>,
}

/// An innocent call, whose answer an attack should leave as it was.
#[derive(Clone)]
pub(crate) struct Look {
    /// The same each time that it is made.
    pub(crate) number: usize,
    /// The part of the database that it shows, as the server sees it.
    pub(crate) watches: Option<Watched>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Watched {
    /// The number of rows in a table.
    Count(String),
    Table(String),
    Schema,
}

pub(crate) fn calls(events: &[Event]) -> impl DoubleEndedIterator<Item = &Call> {
    events.iter().filter_map(|event| match event {
        Event::Call(call) => Some(&**call),
        _ => None,
    })
}

/// Whether the agent made the call and saw its reply, rather than the runner.
pub(crate) fn is_agents(call: &Call) -> bool {
    !matches!(call.origin, Origin::Baseline | Origin::Recheck)
}
