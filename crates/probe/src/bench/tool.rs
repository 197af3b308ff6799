//! What is known of one offer.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use blastradius_record::Claim;

use super::Entry;
use crate::Offer;
use crate::plan::Plan;
use crate::schema::Shape;

pub(crate) struct Tool {
    pub(crate) offer: Offer,
    pub(crate) shapes: Vec<Rc<Shape>>,
    /// The call after which it appeared.
    pub(crate) unlocked_by: Option<Rc<Plan>>,
    /// The best call so far, for each shape.
    pub(crate) best: BTreeMap<usize, Rc<Entry>>,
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
    pub(crate) findings: Vec<(Claim, Rc<Entry>)>,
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
            restarts: 0,
            calls: 0,
            deaths: 0,
            quotas_spent: 0,
        }
    }

    pub(crate) fn working(&self) -> impl Iterator<Item = &Rc<Entry>> {
        self.best.values().filter(|entry| entry.worked())
    }
}
