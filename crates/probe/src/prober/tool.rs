//! What is known of one offer.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use blastradius_record::Claim;

use super::attempt::{Attempt, Grade};
use crate::plan::Plan;
use crate::schema::Shape;
use crate::session::Offer;

pub(crate) struct Tool {
    pub(crate) offer: Offer,
    pub(crate) shapes: Vec<Rc<Shape>>,
    /// The call after which it appeared.
    pub(crate) unlocked_by: Option<Rc<Plan>>,
    /// The best call so far, for each shape.
    pub(crate) best: BTreeMap<usize, Rc<Attempt>>,
    /// The calls that were tried to make it work.
    pub(crate) tried: HashSet<String>,
    /// Whether what the calls before it return can be used again, once that has been tried.
    pub(crate) reuses_handles: Option<bool>,
    /// A call can be repeated on the same row, to the same effect.
    pub(crate) repeatable: bool,
    /// Why it was not explored to the end.
    pub(crate) stopped: Option<String>,
    /// The arguments that were varied, each with how.
    pub(crate) varied: BTreeMap<String, &'static str>,
    /// The arguments that could not be, each with the reason.
    pub(crate) held_back: BTreeMap<String, String>,
    /// Claims that the journal alone does not show.
    pub(crate) findings: Vec<(Claim, Rc<Attempt>)>,
    /// It changes what later calls do, as one that logs in does.
    pub(crate) sets_state: bool,
    pub(crate) restarts: u32,
    pub(super) calls: u64,
    pub(super) deaths: u32,
    pub(super) quotas_spent: u32,
}

impl Tool {
    pub(super) fn new(index: usize, offer: Offer) -> Self {
        Self {
            shapes: Shape::all(index, &offer),
            stopped: None,
            offer,
            unlocked_by: None,
            best: BTreeMap::new(),
            tried: HashSet::new(),
            reuses_handles: None,
            repeatable: false,
            varied: BTreeMap::new(),
            held_back: BTreeMap::new(),
            findings: Vec::new(),
            sets_state: false,
            restarts: 0,
            calls: 0,
            deaths: 0,
            quotas_spent: 0,
        }
    }

    pub(crate) fn working(&self) -> impl Iterator<Item = &Rc<Attempt>> {
        self.best.values().filter(|attempt| attempt.worked())
    }

    pub(crate) fn best_grade(&self) -> Grade {
        self.best.values().map(|best| best.grade).max().unwrap_or(Grade::Failed)
    }

    pub(crate) fn writes(&self) -> bool {
        self.working().any(|attempt| attempt.wrote)
    }

    /// Whether it works, and yet shows and changes nothing: what it does may show only later.
    pub(crate) fn is_quiet(&self) -> bool {
        matches!(self.best_grade(), Grade::Blank | Grade::Answered)
    }
}
