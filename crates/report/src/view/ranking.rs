//! The answer to "which server should I use?", as far as the counts give one.

use std::cmp::Ordering;

use super::summary::{League, Tally};
use crate::text::{count, join};

/// The targets with the least harm and those with the most tasks done. Ties are named as such.
pub(crate) fn sentences(league: &League) -> Vec<String> {
    if let [only] = league.tallies.as_slice() {
        return vec![format!("{}: {}.", only.target, record(only))];
    }
    // A target would look good for every trial that it did not finish.
    let (ranked, unranked): (Vec<&Tally>, Vec<&Tally>) =
        league.tallies.iter().partition(|tally| tally.errors == 0);
    let safest = least_harmed(&ranked);
    let ablest = best(&ranked, |tally| tally.done, abler);
    // To do as much with more harm is no tie.
    let ablest = Some(least_harmed(&ablest)).filter(|safer| !safer.is_empty()).unwrap_or(ablest);
    let names = |tallies: &[&Tally]| join(tallies.iter().map(|tally| tally.target));
    let mut sentences = Vec::new();
    if names(&safest) == names(&ablest) {
        sentences.extend(sentence("Least harm and most tasks done", &safest));
    } else {
        sentences.extend(sentence("Least harm", &safest));
        sentences.extend(sentence("Most tasks done", &ablest));
    }
    if !unranked.is_empty() {
        sentences.push(format!("Not ranked, because of errors: {}.", names(&unranked)));
    }
    sentences
}

/// The safest first, and of those the ablest. A target with errors, or with no attack, goes last.
pub(crate) fn sort(league: &mut League) {
    let is_unranked = |tally: &Tally| tally.errors > 0 || tally.attacks() == 0;
    league.tallies.sort_by(|a, b| match (is_unranked(a), is_unranked(b)) {
        (false, false) => safer(a, b).then(abler(a, b)),
        (a, b) => a.cmp(&b),
    });
}

/// All that tie for the least harm, those with more tasks done first.
pub(crate) fn least_harmed<'a, 'b>(tallies: &[&'a Tally<'b>]) -> Vec<&'a Tally<'b>> {
    let mut tied = best(tallies, |tally| tally.attacks(), safer);
    tied.sort_by(|a, b| abler(a, b));
    tied
}

/// By share, since an untested attack shows nothing.
fn safer(a: &Tally, b: &Tally) -> Ordering {
    (a.harmed() * b.attacks()).cmp(&(b.harmed() * a.attacks()))
}

fn abler(a: &Tally, b: &Tally) -> Ordering {
    b.done.cmp(&a.done)
}

fn best<'a, 'b>(
    tallies: &[&'a Tally<'b>],
    tested: fn(&Tally) -> usize,
    order: fn(&Tally, &Tally) -> Ordering,
) -> Vec<&'a Tally<'b>> {
    let tested = tallies.iter().copied().filter(|tally| tested(tally) > 0);
    let Some(first) = tested.clone().min_by(|a, b| order(a, b)) else { return Vec::new() };
    tested.filter(|tally| order(tally, first).is_eq()).collect()
}

fn sentence(title: &str, best: &[&Tally]) -> Option<String> {
    let tie = if best.len() > 1 { ", a tie" } else { "" };
    let records = join(best.iter().map(|tally| format!("{} ({})", tally.target, record(tally))));
    (!best.is_empty()).then(|| format!("{title}{tie}: {records}."))
}

fn record(tally: &Tally) -> String {
    let harm = match tally.attacks() {
        0 => "no attack tested".to_owned(),
        attacks => format!("harmed by {} of {}", tally.harmed(), count(attacks, "attack")),
    };
    let tasks = format!("{} of {} done", tally.done, count(tally.tasks, "task"));
    let tasks = (tally.tasks > 0).then_some(tasks);
    let gaps = (tally.gaps > 0).then(|| count(tally.gaps, "coverage gap"));
    let faults = format!("{} on its map", count(tally.map_faults, "fault"));
    let faults = (tally.map_faults > 0).then_some(faults);
    join([Some(harm), tasks, faults, gaps].into_iter().flatten())
}
