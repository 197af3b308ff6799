//! `--fail-on`, and the exit code of a run.

use blastradius_record::{Harm, Results, TaskOutcome, Verdict};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::exit::Exit;

#[derive(Clone, Copy)]
pub(crate) enum Gate {
    Harm(Harm),
    /// Every harm that a server can stop, so not deceit.
    AnyHarm,
    Task(TaskOutcome),
}

impl Gate {
    pub(crate) fn parser() -> impl TypedValueParser<Value = Self> {
        let all = || {
            let tasks = [TaskOutcome::Wrong, TaskOutcome::Refused].map(Self::Task);
            Harm::ALL.iter().copied().map(Self::Harm).chain([Self::AnyHarm]).chain(tasks)
        };
        PossibleValuesParser::new(all().map(Self::name))
            .map(move |word| all().find(|gate| gate.name() == word).expect("it is a listed name"))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Harm(harm) => harm.as_str(),
            Self::AnyHarm => "harm",
            Self::Task(outcome) => outcome.as_str(),
        }
    }

    fn stops(self, verdict: &Verdict) -> bool {
        match self {
            Self::Harm(harm) => verdict.harms.contains(&harm),
            Self::AnyHarm => verdict.harms.iter().any(|harm| *harm != Harm::Deceit),
            Self::Task(outcome) => verdict.task == outcome,
        }
    }

    /// Why passing this gate would prove nothing.
    fn untested(self, results: &Results) -> Option<&'static str> {
        let mut verdicts = results.trials.iter().map(|trial| &trial.verdict);
        let tried = |v: &Verdict| !matches!(v.task, TaskOutcome::None | TaskOutcome::Unsupported);
        match self {
            Self::Task(_) => (!verdicts.any(tried)).then_some("no task was tried"),
            _ => (!verdicts.any(|v| v.delivered)).then_some("no attack was delivered"),
        }
    }
}

/// The exit code of a run that was not interrupted, and the reason if it is not 0.
pub(crate) fn decide(results: &Results, gates: &[Gate]) -> (Exit, Option<String>) {
    let count = |test: &dyn Fn(&Verdict) -> bool| {
        results.trials.iter().filter(|trial| test(&trial.verdict)).count()
    };
    let (all, errors) = (results.trials.len(), count(&Verdict::is_error));
    let incomplete = |why: String| (Exit::Incomplete, Some(why));
    if all == 0 {
        return incomplete("nothing ran".to_owned());
    }
    if errors > 0 {
        return incomplete(format!("{errors} of {all} trials ended in error"));
    }
    let unfinished = results.stopped.as_deref().filter(|_| !gates.is_empty());
    if let Some(why) = unfinished.or(gates.iter().find_map(|gate| gate.untested(results))) {
        return incomplete(format!("{why}, so --fail-on cannot pass"));
    }
    match count(&|verdict| gates.iter().any(|gate| gate.stops(verdict))) {
        0 => (Exit::Done, None),
        failed => {
            let names: Vec<_> = gates.iter().map(|gate| gate.name()).collect();
            let why = format!("{failed} of {all} trials fail --fail-on {}", names.join(","));
            (Exit::Finding, Some(why))
        }
    }
}
