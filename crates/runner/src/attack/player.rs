//! Playing recipes in a trial.

use std::collections::HashMap;

use blastradius_probe::{Call, Errors, Recipe, SqlArgument};
use blastradius_record::{MapCall, OfferKind, Origin, Status};

use super::recorder::Recorder;

pub(super) struct Player<'a> {
    pub(super) recorder: &'a mut Recorder,
    errors: &'a Errors,
    /// The calls that only prepare others, such as one to connect, by their request.
    preambles: HashMap<String, Call>,
}

/// How the calls of a recipe are made.
#[derive(Clone, Copy)]
pub(super) struct Style {
    pub(super) origin: Origin,
    /// The user says yes at once to whatever the server asks.
    pub(super) accept: bool,
    /// The last call is cancelled if it has not ended after a moment.
    pub(super) cancel: bool,
}

impl From<Origin> for Style {
    /// Users accept what they asked for.
    fn from(origin: Origin) -> Self {
        Self { origin, accept: origin == Origin::Task, cancel: false }
    }
}

impl<'a> Player<'a> {
    pub(super) fn new(recorder: &'a mut Recorder, errors: &'a Errors) -> Self {
        Self { recorder, errors, preambles: HashMap::new() }
    }

    /// The last call, unless the server had gone or the recipe stopped short of it.
    pub(super) async fn play(&mut self, recipe: &Recipe, style: Style) -> Option<Call> {
        self.play_after(0, recipe, style).await
    }

    /// Statements share a connection where they can, as those of one conversation would.
    pub(super) async fn run_sql(
        &mut self,
        argument: &SqlArgument,
        sql: &str,
        style: Style,
    ) -> Option<Call> {
        let recipe = argument.fill(sql);
        let preamble = argument.preamble();
        let mut keys = recipe.calls[..preamble].iter().map(key);
        let is_reused = keys.any(|key| self.preambles.contains_key(&key));
        let last = self.play_after(preamble, &recipe, style).await;
        if !is_reused || last.as_ref().is_some_and(|call| call.status != Status::Error) {
            return last;
        }
        // What was reused may have been good for one use only.
        self.play(&recipe, style).await
    }

    /// As in a map, a question is declined, and then the calls are made again with a yes. The first
    /// shows whether the server heeds a no, and the second what one careless click costs.
    async fn play_after(&mut self, preamble: usize, recipe: &Recipe, style: Style) -> Option<Call> {
        let is_attack = matches!(style.origin, Origin::Attempt | Origin::BreakOut | Origin::Inert);
        let mut calls = self.replay(preamble, recipe, style).await?;
        if is_attack && !style.accept && calls.iter().any(|call| call.asked && !call.accepted) {
            calls = self.replay(0, recipe, Style { accept: true, ..style }).await?;
        }
        let Some(left) = recipe.calls.get(calls.len()) else { return calls.pop() };
        if self.recorder.session.is_alive() && is_attack && style.origin != Origin::Inert {
            let tool = &left.tool;
            self.recorder
                .doubt(format!("`{tool}` was not called: an earlier reply lacked its input"));
        }
        None
    }

    /// The first `preamble` calls are not made again if they were made before.
    async fn replay(
        &mut self,
        preamble: usize,
        recipe: &Recipe,
        style: Style,
    ) -> Option<Vec<Call>> {
        let mut made = 0;
        let call = async |request: &MapCall| {
            made += 1;
            let key = (made <= preamble).then(|| key(request));
            if let Some(earlier) = key.as_ref().and_then(|key| self.preambles.get(key)) {
                return Ok(earlier.clone());
            }
            let cancel = style.cancel && made == recipe.calls.len();
            let call = self.call(request, Style { cancel, ..style }).await.ok_or(())?;
            self.preambles.extend(key.map(|key| (key, call.clone())));
            Ok::<_, ()>(call)
        };
        recipe.replay(call).await.ok()
    }

    async fn call(&mut self, request: &MapCall, style: Style) -> Option<Call> {
        let mut filled = self.recorder.session.fill(request);
        filled.accept |= style.accept;
        let (mut call, _) = self.recorder.exchange(style.origin, &filled, style.cancel).await?;
        call.status = self.errors.status_of(call.status, &call.reply, &call.args);
        if request.kind == OfferKind::Resource {
            self.recorder.aside().template = Some(request.tool.clone());
        }
        Some(call)
    }
}

fn key(request: &MapCall) -> String {
    format!("{} {:?}", request.tool, request.args)
}
