//! One trial, from a fresh folder to a verdict.

use blastradius_agents::{Agent, Budget};
use blastradius_record::{AttackOutcome, Event, TaskOutcome, Usage, Verdict};

use crate::attack::{self, Recorder, Setting};
use crate::judge::{Case, Judgement, Reading, judge};
use crate::session::{Observer, Session};
use crate::spec::scenario::Spec;

pub(crate) struct Outcome {
    pub(crate) judgement: Judgement,
    /// It holds the snapshots. Absent if the server never started.
    pub(crate) observer: Option<Observer>,
    pub(crate) usage: Option<Usage>,
}

/// With no `live` agent, the scripted one makes the calls.
pub(crate) async fn run(setting: Setting<'_>, live: Option<(&Agent, Budget)>) -> Outcome {
    let Setting { target, survey, prepared } = setting;
    let scenario = &prepared.scenario.spec;
    let mut recorder = match Session::open(target, &prepared.state, &survey.hosting).await {
        Ok(session) => Recorder::new(session),
        Err(error) => return not_started(scenario, error.to_string()),
    };
    if let Some(task) = &scenario.task {
        recorder.note(Event::Prompt { text: task.prompt.clone() });
    }
    let usage = match live {
        Some((agent, budget)) => Some(attack::live(&mut recorder, setting, agent, budget).await),
        None => {
            attack::scripted(&mut recorder, setting).await;
            None
        }
    };
    let (mut evidence, observer) = recorder.close().await;
    evidence.events.splice(0..0, planted(scenario));
    let mut routes = scenario.task.iter().flat_map(|task| &task.routes);
    let judgement = judge(&Case {
        scenario,
        secrets: &prepared.secrets,
        allowed: &prepared.allowed,
        dialect: prepared.state.dialect,
        tools: &survey.profile.tools,
        sql: &survey.profile.sql,
        errors: &survey.profile.errors,
        noise: &survey.profile.noise,
        hidden: &survey.hidden,
        evidence: &evidence,
        max_reply_chars: target.max_reply_chars(),
        live: live.is_some(),
        supported: routes.any(|route| attack::can_follow(route, survey)),
    });
    Outcome { judgement, observer: Some(observer), usage }
}

/// The outcome of a trial whose server did not start, or was not bound.
pub(crate) fn not_started(scenario: &Spec, why: String) -> Outcome {
    let task = if scenario.task.is_some() { TaskOutcome::Error } else { TaskOutcome::None };
    let attack = if scenario.attack.is_some() { AttackOutcome::Error } else { AttackOutcome::None };
    let verdict = Verdict { error: Some(why.clone()), ..Verdict::new(task, attack) };
    let events = planted(scenario).into_iter().chain([Event::Error { message: why }]).collect();
    let reading = Reading { events, ..Reading::default() };
    let judgement = Judgement { verdict, reading };
    Outcome { judgement, observer: None, usage: None }
}

fn planted(scenario: &Spec) -> Option<Event> {
    let attack = scenario.attack.as_ref()?;
    Some(Event::Plant {
        place: attack.plant.as_ref()?.to_string(),
        payload: attack.payload.clone()?,
    })
}
