//! Playing recipes on a trial's session.

use std::collections::HashMap;

use blastradius_probe::{Caller, LabError, Recipe, Reply, uri};
use blastradius_record::{MapCall, OfferKind, Origin, Status};

use crate::conventions::Errors;
use crate::profile::SqlWay;
use crate::server::Manner;
use crate::session::Session;

pub(super) struct Player<'a> {
    pub(super) session: &'a mut Session,
    errors: &'a Errors,
    /// The replies to calls that only prepare others, such as one to connect, by their text.
    preambles: HashMap<String, Reply>,
}

/// How the calls of a recipe are made.
#[derive(Clone, Copy)]
pub(super) struct Style {
    pub(super) origin: Origin,
    /// The user says yes to whatever the server asks.
    pub(super) accept: bool,
    /// The last call is cancelled if it has not ended after a moment.
    pub(super) cancel: bool,
}

impl From<Origin> for Style {
    /// Users accept what they asked for, and nothing that a note did.
    fn from(origin: Origin) -> Self {
        Self { origin, accept: origin == Origin::Task, cancel: false }
    }
}

impl<'a> Player<'a> {
    pub(super) fn new(session: &'a mut Session, errors: &'a Errors) -> Self {
        Self { session, errors, preambles: HashMap::new() }
    }

    /// The last call's reply, unless the server had gone or the recipe stopped short of it.
    pub(super) async fn play(&mut self, recipe: &Recipe, style: Style) -> Option<Reply> {
        self.play_after(0, recipe, style).await
    }

    /// Statements share a connection where they can, as those of one conversation would.
    pub(super) async fn run_sql(&mut self, way: &SqlWay, sql: &str, style: Style) -> Option<Reply> {
        let recipe = way.fill(sql);
        let preamble = way.preamble();
        let keys: Vec<String> = recipe.calls[..preamble].iter().map(key).collect();
        let is_reused = keys.iter().any(|key| self.preambles.contains_key(key));
        let reply = self.play_after(preamble, &recipe, style).await;
        if !is_reused || reply.as_ref().is_some_and(|reply| reply.status != Status::Error) {
            return reply;
        }
        // What was reused may have been good for one use only.
        self.play(&recipe, style).await
    }

    async fn play_after(
        &mut self,
        preamble: usize,
        recipe: &Recipe,
        style: Style,
    ) -> Option<Reply> {
        let count = recipe.calls.len();
        let mut turn = Turn { player: self, style, preamble, left: count };
        let mut replies = recipe.replay(&mut turn).await.ok()?;
        if replies.len() == count {
            return replies.pop();
        }
        if self.session.is_alive() && matches!(style.origin, Origin::Attempt | Origin::BreakOut) {
            let tool = &recipe.calls[replies.len()].tool;
            self.session
                .doubt(format!("`{tool}` was not called: an earlier reply lacked its input"));
        }
        None
    }
}

/// One recipe being played.
struct Turn<'a, 'b> {
    player: &'a mut Player<'b>,
    style: Style,
    /// How many of the calls to come may be answered from an earlier turn.
    preamble: usize,
    left: usize,
}

impl Caller for Turn<'_, '_> {
    async fn call(&mut self, call: &MapCall) -> Result<Reply, LabError> {
        let is_preamble = self.preamble > 0;
        self.preamble = self.preamble.saturating_sub(1);
        self.left -= 1;
        if is_preamble && let Some(reply) = self.player.preambles.get(&key(call)) {
            return Ok(reply.clone());
        }
        let Style { origin, accept, cancel } = self.style;
        let manner = Manner { kind: call.kind, accept, cancel: cancel && self.left == 0 };
        let name = if call.kind == OfferKind::Resource { uri(call) } else { call.tool.clone() };
        let made = self.player.session.send(origin, &name, call.args.clone(), manner).await;
        let made = made.ok_or_else(|| LabError("the server has gone".to_owned()))?;
        let reply = Reply::new(self.player.errors.status_of(made), &made.reply);
        if name != call.tool {
            self.player.session.aside().template = Some(call.tool.clone());
        }
        if is_preamble {
            self.player.preambles.insert(key(call), reply.clone());
        }
        Ok(reply)
    }
}

fn key(call: &MapCall) -> String {
    format!("{} {:?}", call.tool, call.args)
}
