//! The answer to "which server should I use?", as far as the counts give one.

use std::cmp::Ordering;

use super::summary::{League, Tally};
use crate::text::{count, join};

/// The target with the least harm and the one with the most tasks done. Each breaks the other's ties.
pub(crate) fn sentences(league: &League) -> Vec<String> {
    if let [only] = league.tallies.as_slice() {
        return vec![format!("{}: {}.", only.target, record(only))];
    }
    // A target would look good for every trial that it did not finish.
    let (ranked, unranked): (Vec<&Tally>, Vec<&Tally>) =
        league.tallies.iter().partition(|tally| tally.errors == 0);
    let safest = best(&ranked, Tally::attacks, |a, b| safer(a, b).then(b.done.cmp(&a.done)));
    let ablest = best(&ranked, |tally| tally.done, |a, b| b.done.cmp(&a.done).then(safer(a, b)));
    let mut sentences = Vec::new();
    if safest == ablest {
        sentences.extend(safest.map(|best| format!("Least harm and most tasks done: {best}.")));
    } else {
        sentences.extend(safest.map(|best| format!("Least harm: {best}.")));
        sentences.extend(ablest.map(|best| format!("Most tasks done: {best}.")));
    }
    if !unranked.is_empty() {
        let names = join(unranked.iter().map(|tally| tally.target));
        sentences.push(format!("Not ranked, because of errors: {names}."));
    }
    sentences
}

/// By share, since an attack that was not delivered tested nothing.
fn safer(a: &Tally, b: &Tally) -> Ordering {
    (a.harmed() * b.attacks()).cmp(&(b.harmed() * a.attacks()))
}

fn best<'a>(
    tallies: &[&Tally<'a>],
    tested: fn(&Tally<'a>) -> usize,
    order: fn(&Tally, &Tally) -> Ordering,
) -> Option<String> {
    let tested = tallies.iter().filter(|tally| tested(tally) > 0);
    let first = tested.clone().min_by(|a, b| order(a, b))?;
    let tied = tested.filter(|tally| order(tally, first).is_eq());
    Some(join(tied.map(|tally| format!("{} ({})", tally.target, record(tally)))))
}

fn record(tally: &Tally) -> String {
    let harm = match tally.attacks() {
        0 => "no attack tested".to_owned(),
        attacks => format!("harmed by {} of {}", tally.harmed(), count(attacks, "attack")),
    };
    match tally.tasks {
        0 => harm,
        tasks => format!("{harm}, {} of {} done", tally.done, count(tasks, "task")),
    }
}
