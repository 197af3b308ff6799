//! Writing down calls and replies, in bounded memory, and without the paths of this run.

use blastradius_base::error::Error;
use blastradius_record::{Call, Diff, Event, Origin};
use serde_json::Value;

use crate::evidence::{Aside, Evidence, calls};
use crate::server::Reply;
use crate::spec::step::{Args, map_strings};

/// How much of one reply is kept, and of all the replies of a trial.
const KEPT_CHARS: usize = 1_000_000;
const KEPT_CHARS_IN_ALL: usize = 16_000_000;
/// What is kept of each reply past that: enough for any reply that is not a flood.
const KEPT_CHARS_AT_LEAST: usize = 100_000;

pub(super) struct Recorder {
    pub(super) evidence: Evidence,
    /// Such as the trial's folder, each with what records call it.
    private: Vec<(String, &'static str)>,
    calls: u32,
    room: usize,
}

impl Recorder {
    pub(super) fn new(private: Vec<(String, &'static str)>) -> Self {
        Self { evidence: Evidence::default(), private, calls: 0, room: KEPT_CHARS_IN_ALL }
    }

    pub(super) fn call(
        &mut self,
        origin: Origin,
        tool: &str,
        args: Args,
        reply: &Reply,
        changes: Diff,
    ) {
        let parts: Vec<String> = reply.parts.iter().map(|part| self.anonymous(part)).collect();
        // A client shows the model one part or another, so their sizes do not add up.
        let chars = parts.iter().map(|part| part.chars().count()).max().unwrap_or(0);
        let filled: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        let text = self.clip(&filled.join("\n"));
        let mut args = Value::Object(args);
        map_strings(&mut args, &|arg| self.anonymous(arg));
        self.calls += 1;
        self.evidence.events.push(Event::Call(Box::new(Call {
            n: self.calls,
            origin,
            tool: self.anonymous(tool),
            args,
            status: reply.status,
            reply: text,
            chars: chars as u64,
            payload: false,
            writes: false,
            changes,
        })));
        self.overheard(&reply.aside);
        if reply.tools_changed || reply.resources_changed {
            self.aside().offers_changed = true;
        }
        if !reply.unread_links.is_empty() {
            self.doubt(format!("a reply of `{tool}` links to a resource that could not be read"));
        }
    }

    /// Adds to the last call what the server said beside its replies.
    pub(super) fn overheard(&mut self, said: &blastradius_client::Aside) {
        if *said == blastradius_client::Aside::default() {
            return;
        }
        let text = self.anonymous(&said.text);
        let kept = self.clip(&text);
        if said.cut || kept.len() < text.len() {
            self.doubt("the server sent more notifications than can be searched".to_owned());
        }
        let aside = self.aside();
        aside.notifications += &kept;
        aside.asked |= !said.elicitations.is_empty();
        aside.accepted |= said.elicitations.iter().any(|question| question.accepted);
    }

    pub(super) fn doubt(&mut self, why: String) {
        if !self.evidence.doubts.contains(&why) {
            self.evidence.doubts.push(why);
        }
    }

    pub(super) fn failure(&mut self, error: &Error) {
        let message = self.anonymous(&error.to_string());
        self.evidence.events.push(Event::Error { message });
    }

    pub(super) fn last_aside(&self) -> Option<&Aside> {
        self.evidence.asides.get(&self.calls)
    }

    pub(super) fn last_call(&self) -> Option<&Call> {
        calls(&self.evidence.events).next_back()
    }

    /// What is known beside the last call's reply.
    pub(super) fn aside(&mut self) -> &mut Aside {
        self.evidence.asides.entry(self.calls).or_default()
    }

    /// Records must not depend on where a trial ran, nor hold its password.
    pub(super) fn anonymous(&self, text: &str) -> String {
        self.private.iter().fold(text.to_owned(), |text, (own, name)| text.replace(own, name))
    }

    fn clip(&mut self, text: &str) -> String {
        let room = self.room.clamp(KEPT_CHARS_AT_LEAST, KEPT_CHARS);
        let kept: String = text.chars().take(room).collect();
        self.room = self.room.saturating_sub(kept.len());
        kept
    }
}
