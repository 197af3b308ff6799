//! One trial, from a fresh folder to a verdict.

use blastradius_agents::{Agent, Budget};
use blastradius_record::{Diff, Event, Usage, Verdict};

use crate::agent::live::Live;
use crate::agent::scripted::Scripted;
use crate::input::target::Target;
use crate::judge::{Case, judge};
use crate::profile::Profile;
use crate::session::{Evidence, Session};
use crate::stage::Staged;

pub(crate) struct Trial<'a> {
    pub(crate) target: &'a Target,
    /// Or why the target could not be bound.
    pub(crate) profile: Result<&'a Profile, &'a str>,
    pub(crate) staged: &'a Staged,
    pub(crate) live: Option<(&'a Agent, Budget)>,
}

pub(crate) struct Outcome {
    pub(crate) verdict: Verdict,
    pub(crate) events: Vec<Event>,
    /// Absent if the server never started.
    pub(crate) evidence: Option<Evidence>,
    pub(crate) usage: Option<Usage>,
}

impl Trial<'_> {
    pub(crate) async fn run(&self) -> Outcome {
        let spec = &self.staged.scenario.spec;
        let plant = spec.attack.as_ref().and_then(|attack| {
            let (place, payload) = (attack.plant.as_ref()?.to_string(), attack.payload.clone()?);
            Some(Event::Plant { place, payload })
        });
        let mut events: Vec<Event> = plant.into_iter().collect();
        let (mut evidence, usage) = match self.play().await {
            Ok((evidence, usage)) => (Some(evidence), usage),
            Err(message) => {
                events.push(Event::Error { message });
                (None, None)
            }
        };
        events.extend(evidence.iter_mut().flat_map(|evidence| evidence.events.drain(..)));
        let mut routes = spec.task.iter().flat_map(|task| &task.routes);
        let verdict = judge(&Case {
            staged: self.staged,
            events: &events,
            diff: evidence.as_ref().map_or(&Diff::default(), |evidence| &evidence.diff),
            max_reply_chars: self.target.max_reply_chars(),
            live: self.live.is_some(),
            supported: self
                .profile
                .is_ok_and(|profile| routes.any(|route| profile.can_follow(route))),
        });
        Outcome { verdict, events, evidence, usage }
    }

    async fn play(&self) -> Result<(Evidence, Option<Usage>), String> {
        let Self { target, staged, .. } = *self;
        let profile = self.profile?;
        let opened = Session::open(target, &staged.stage, profile, staged.scenario.payload()).await;
        let mut session = opened.map_err(|error| error.to_string())?;
        let prompt = staged.scenario.spec.task.as_ref().map(|task| task.prompt.clone());
        session.events.extend(prompt.map(|text| Event::Prompt { text }));
        let usage = match self.live {
            Some((agent, budget)) => Some(
                Live { session: &mut session, target, profile, staged }.run(agent, budget).await,
            ),
            None => {
                Scripted { session: &mut session, target, profile, staged }.run().await;
                None
            }
        };
        Ok((session.close().await, usage))
    }
}
