//! Finding a row that the database takes: try one, see what is refused, and change just that.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashSet};

use xxhash_rust::xxh3::xxh3_64;

use super::rows::{Aim, Made, Maker, NULL};
use super::store::{Check, Store};
use crate::error::SqlError;
use crate::seam::Value;

/// How many rows are tried in one step of the search.
const TRIES_A_STEP: usize = 300;

/// How far a step goes from the choices that it starts with.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    /// The first two leave enums alone, so that each of their values gets a row.
    OneChange,
    TwoChanges,
    OneChangeOfAny,
    TwoChangesOfAny,
    Scattered,
}

const STEPS: [Step; 5] = [
    Step::OneChange,
    Step::TwoChanges,
    Step::OneChangeOfAny,
    Step::TwoChangesOfAny,
    Step::Scattered,
];

/// Why a row was not stored.
struct Refusal {
    /// How many checks it breaks. With none, the insert itself failed.
    broken: usize,
    /// The same for two rows that are refused for the same reason.
    reason: String,
    columns: Vec<usize>,
}

pub(super) struct Search<'a, 'b> {
    pub(super) maker: &'a Maker<'a>,
    pub(super) store: &'a mut Store<'b>,
    pub(super) checks: Vec<Check>,
    /// The choices that gave the table's earlier rows.
    pub(super) learnt: Vec<Vec<usize>>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Unfilled {
    #[error(transparent)]
    Refused(SqlError),
    #[error("no row was found that the condition puts on this side")]
    NoneOnThisSide,
}

impl Search<'_, '_> {
    /// Stores a row within `tries` tries, or gives the database's error for the nearest that it came.
    pub(super) fn add(&mut self, aim: Aim, tries: usize) -> Result<Vec<Value>, Unfilled> {
        let start = self.maker.usual_choices();
        let mut made = self.maker.make(aim, &start);
        let Err(refusal) = self.attempt(&mut made) else { return Ok(made.values) };
        let mut tried = HashSet::from([format!("{:?}", made.values)]);
        let mut reasons = HashSet::from([refusal.reason.clone()]);
        let mut queue = BinaryHeap::from([(Reverse((refusal.broken, 0)), 0)]);
        let mut states = vec![(start, refusal)];
        'search: while let Some((Reverse((broken, step)), state)) = queue.pop() {
            let (from, refusal) = &states[state];
            queue.extend((step + 1 < STEPS.len()).then_some((Reverse((broken, step + 1)), state)));
            for choices in self.moves(aim, from, &refusal.columns, STEPS[step]) {
                let mut made = self.maker.make(aim, &choices);
                if tried.len() > tries || self.store.is_stopped() {
                    break 'search;
                }
                if !tried.insert(format!("{:?}", made.values)) {
                    continue;
                }
                let Err(refusal) = self.attempt(&mut made) else {
                    self.learnt.push(choices);
                    return Ok(made.values);
                };
                let is_better = refusal.broken < broken;
                if refusal.broken <= broken && reasons.insert(refusal.reason.clone()) {
                    queue.push((Reverse((refusal.broken, 0)), states.len()));
                    states.push((choices, refusal));
                    if is_better {
                        queue.push((Reverse((broken, step)), state));
                        break;
                    }
                }
            }
        }
        if self.checks.iter().any(|check| check.is_ours) {
            return Err(Unfilled::NoneOnThisSide);
        }
        let nearest = states.iter().min_by_key(|(_, refusal)| refusal.broken).unwrap_or(&states[0]);
        let made = [self.maker.make(aim, &nearest.0)];
        self.store.insert(self.maker.table(), &made).map_err(Unfilled::Refused)?;
        let [made] = made;
        Ok(made.values)
    }

    fn attempt(&mut self, made: &mut Made) -> Result<(), Refusal> {
        let table = self.maker.table();
        let broken = self.store.broken(table, &self.checks, &mut made.values);
        if let Some(&first) = broken.first() {
            let columns = self.checks[first].columns.clone();
            return Err(Refusal { broken: broken.len(), reason: format!("{broken:?}"), columns });
        }
        self.store.insert(table, std::slice::from_ref(&*made)).map_err(|error| {
            let message = error.to_string();
            let columns = self.store.blamed(table, &message, &made.values);
            // What follows a colon, or is a number, is often the refused value.
            let words =
                message.split(": ").next().unwrap_or_default().replace(char::is_numeric, "");
            Refusal { broken: 0, reason: format!("{words} {columns:?}"), columns }
        })
    }

    /// Other choices for the slots that decide `columns`, the smallest changes first.
    fn moves(&self, aim: Aim, from: &[usize], columns: &[usize], step: Step) -> Vec<Vec<usize>> {
        let is_enum = |slot: &usize| {
            self.maker.hints.get(*slot).is_some_and(|hints| !hints.choices.is_empty())
        };
        let slots: BTreeSet<usize> =
            columns.iter().flat_map(|&column| self.maker.slots_of(column)).collect();
        let slots = slots.into_iter().filter(|slot| step > Step::TwoChanges || !is_enum(slot));
        let slots: Vec<(usize, Vec<usize>)> =
            slots.map(|slot| (slot, self.maker.alternatives(aim, slot))).collect();
        let with = |choose: &dyn Fn(usize, &[usize]) -> Option<usize>| {
            let mut choices = from.to_vec();
            for (slot, alternatives) in &slots {
                choices[*slot] = choose(*slot, alternatives).unwrap_or(from[*slot]);
            }
            choices
        };
        if step == Step::Scattered {
            let scattered = |turn: usize| {
                with(&|slot, alternatives| {
                    let pick = xxh3_64(format!("{turn} {slot}").as_bytes()) as usize;
                    let some = alternatives.get(pick / 3 % alternatives.len().max(1));
                    [None, alternatives.last(), some][pick % 3].copied()
                })
            };
            return (0..TRIES_A_STEP).map(scattered).collect();
        }
        let mut bases = vec![from.to_vec()];
        bases.extend(
            self.learnt.iter().rev().take(3).map(|known| with(&|slot, _| Some(known[slot]))),
        );
        let far = [
            with(&|_, alternatives| alternatives.contains(&NULL).then_some(NULL)),
            with(&|slot, _| self.maker.zero(aim, slot)),
        ];
        // Each slot's first alternative comes before any slot's second.
        let mut changes: Vec<(usize, usize, usize)> = Vec::new();
        for (slot, alternatives) in &slots {
            let rank = |(rank, choice): (usize, &usize)| {
                (if *choice == NULL { 4 } else { rank }, *slot, *choice)
            };
            changes.extend(alternatives.iter().enumerate().map(rank));
        }
        changes.sort_unstable();
        let changed = |base: &Vec<usize>, changes: &[&(usize, usize, usize)]| {
            let mut choices = base.clone();
            changes.iter().for_each(|(_, slot, choice)| choices[*slot] = *choice);
            choices
        };
        if matches!(step, Step::OneChange | Step::OneChangeOfAny) {
            let near = changes.iter().map(|change| changed(&bases[0], &[change]));
            let others = changes.iter().flat_map(|change| {
                bases[1..].iter().chain(&far).map(|base| changed(base, &[change]))
            });
            return bases
                .iter()
                .cloned()
                .chain(near)
                .chain(far.clone())
                .chain(others)
                .take(TRIES_A_STEP)
                .collect();
        }
        let pairs = changes.iter().enumerate().flat_map(|(at, second)| {
            changes[..at]
                .iter()
                .filter(|first| first.1 != second.1)
                .map(move |first| [first, second])
        });
        pairs
            .flat_map(|pair| [&bases[0], &far[0]].map(|base| changed(base, &pair)))
            .take(TRIES_A_STEP)
            .collect()
    }
}
