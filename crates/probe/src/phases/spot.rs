//! A place where a value can land.

use crate::catalog::Data;
use crate::plan::{Pick, Place, Plan};
use crate::render::{Renderer, filler};
use crate::words::text_of;

#[derive(Clone, Debug)]
pub(crate) struct Spot {
    /// It has a value there that works, if any does.
    pub(crate) plan: Plan,
    pub(crate) place: Place,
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

impl Spot {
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

    pub(crate) fn plausible(&self, data: &Data) -> String {
        text_of(
            &Renderer::new(data, self.plan.focus, 0)
                .value(&self.inner(), self.plan.leaf(&self.place)),
        )
    }
}
