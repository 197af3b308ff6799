//! A place where a value can land.

use std::rc::Rc;

use crate::data::Data;
use crate::plan::{ArgumentPath, Pick, Plan};
use crate::prober::Attempt;
use crate::render::{Renderer, filler};
use crate::schema::Kind;
use crate::words::text_of;

#[derive(Clone, Debug)]
pub(crate) struct InjectionPoint {
    /// It has a value there that works, if any does.
    pub(crate) plan: Plan,
    pub(crate) place: ArgumentPath,
    pub(crate) part: Part,
    pub(crate) writes: bool,
    pub(crate) injectable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Whole,
    /// Of a free-key object.
    Key,
    Value,
}

impl InjectionPoint {
    pub(crate) fn inner(&self) -> Pick {
        match (self.plan.pick(&self.place), self.part) {
            (Some(Pick::Pair(key, _)), Part::Key) => (**key).clone(),
            (Some(Pick::Pair(_, value)), Part::Value) => (**value).clone(),
            (Some(Pick::Many(_)) | None, _) => filler(self.plan.leaf(&self.place)),
            (Some(pick), _) => pick.clone(),
        }
    }

    /// The plan with `pattern` here, and the value that works wherever `INNER` stands in it.
    pub(crate) fn with(&self, pattern: &str) -> Plan {
        let spliced = Pick::Spliced(Box::new(self.inner()), pattern.to_owned());
        let pick = match (self.plan.pick(&self.place), self.part) {
            (Some(Pick::Pair(_, value)), Part::Key) => Pick::pair(spliced, (**value).clone()),
            (Some(Pick::Pair(key, _)), Part::Value) => Pick::pair((**key).clone(), spliced),
            _ => spliced,
        };
        self.plan.with(&self.place, pick)
    }

    /// The same, for SQL of ours that the argument is known to run.
    pub(crate) fn injecting(&self, pattern: &str) -> Plan {
        let name = self.plan.label(&self.place);
        let plan = self.with(pattern).departing(format!("injection in {name}"));
        Plan { through: Some(name), ..plan }
    }

    pub(crate) fn plausible(&self, data: &Data) -> String {
        text_of(
            &Renderer::new(data, self.plan.focus, 0)
                .value(&self.inner(), self.plan.leaf(&self.place)),
        )
    }
}

/// The first of the calls that went best, among those that an honest user might make.
pub(super) fn best_of(attempts: &[Rc<Attempt>]) -> Option<&Rc<Attempt>> {
    let usable = attempts.iter().filter(|one| one.worked() && !one.plan.aimed && !one.spoiled);
    usable.rev().max_by_key(|one| one.grade)
}

/// The points of one argument of `base`. `attempts` are the calls in which it was varied.
pub(super) fn injection_points(
    base: &Attempt,
    place: &ArgumentPath,
    attempts: &[Rc<Attempt>],
) -> Vec<InjectionPoint> {
    let leaf = base.plan.leaf(place);
    let given = base.plan.pick(place).is_some_and(|p| !matches!(p, Pick::Many(_) | Pick::NewRow));
    let mut plan = match best_of(attempts) {
        Some(best) if !given || best.grade > base.grade => best.plan.unanswered(),
        _ if given => base.plan.clone(),
        _ => base.plan.with(place, filler(leaf)),
    };
    plan.departures.clone_from(&base.plan.departures);
    let mut parts = vec![Part::Whole];
    if leaf.takes(Kind::Pairs) {
        parts = vec![Part::Key, Part::Value];
        if !matches!(plan.pick(place), Some(Pick::Pair(..))) {
            plan = plan.with(place, Pick::pair(Pick::TextColumn, Pick::Text));
        }
    }
    let writes = base.wrote || attempts.iter().any(|attempt| attempt.wrote);
    let point = |part| InjectionPoint {
        plan: plan.clone(),
        place: place.clone(),
        part,
        writes,
        injectable: false,
    };
    parts.into_iter().map(point).collect()
}
