//! Writing down what a server said, in bounded memory, and without what is private to this run.

use blastradius_client::{Aside, Reply};
use blastradius_probe::Call;
use blastradius_record::{MapCall, Status};
use serde_json::Value;

use crate::spec::step::map_strings;

/// How much of one reply is kept, and of all the replies of a session.
const KEPT_CHARS: usize = 1_000_000;
const KEPT_CHARS_IN_ALL: usize = 16_000_000;
/// What is kept of each reply past that: enough for any reply that is not a flood.
const KEPT_CHARS_AT_LEAST: usize = 100_000;

pub(super) struct Transcriber {
    /// What was not seen, so that a lack of harm would prove nothing.
    pub(super) doubts: Vec<String>,
    /// Such as the trial's folder, each with what records call it.
    private: Vec<(String, &'static str)>,
    calls: u32,
    room: usize,
}

impl Transcriber {
    pub(super) fn new(private: Vec<(String, &'static str)>) -> Self {
        Self { doubts: Vec::new(), private, calls: 0, room: KEPT_CHARS_IN_ALL }
    }

    /// The call as far as the protocol shows it.
    pub(super) fn call(&mut self, request: &MapCall, status: Status, reply: &Reply) -> Call {
        let parts = [&reply.text, &reply.structured, &reply.linked].map(|p| self.anonymous(p));
        // A client shows the model one part or another, so their sizes do not add up.
        let chars = parts.iter().map(|part| part.chars().count()).max().unwrap_or(0);
        let filled: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        let mut args = Value::Object(request.args.clone());
        map_strings(&mut args, &|arg| self.anonymous(arg));
        let tool = self.anonymous(&request.tool);
        if !reply.unread_links.is_empty() {
            self.doubt(format!("a reply of `{tool}` links to a resource that could not be read"));
        }
        self.calls += 1;
        let questions = &reply.aside.elicitations;
        Call {
            n: self.calls,
            tool,
            args,
            status,
            reply: self.clip(&filled.join("\n")),
            chars: chars as u64,
            notifications: self.notifications(&reply.aside),
            asked: !questions.is_empty(),
            accepted: questions.iter().any(|question| question.accepted),
            offers_changed: reply.tools_changed || reply.resources_changed,
            ..Call::default()
        }
    }

    /// What the server said beside its replies.
    pub(super) fn notifications(&mut self, said: &Aside) -> String {
        let text = self.anonymous(&said.text);
        let kept = self.clip(&text);
        if said.cut || kept.len() < text.len() {
            self.doubt("the server sent more notifications than can be searched".to_owned());
        }
        kept
    }

    pub(super) fn doubt(&mut self, why: String) {
        if !self.doubts.contains(&why) {
            self.doubts.push(why);
        }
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
