//! Finding leaks by replaying calls on a twin, which differs only in what is secret.
//!
//! A reply that differs there, and not between runs on the original, depends on a secret, however
//! it is cut, sorted, counted or buried in an error.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::found::{Evidence, Found, Leak};
use super::replay::{Run, Twins};
use super::script::script;
use crate::catalog::Secret;
use crate::prober::{Attempt, Grade, Prober};
use crate::session::{SessionError, State};
use crate::words::text_of;

/// How many secrets get a twin of their own, to learn which of them a reply depends on.
const MAX_SINGLE_TWINS: usize = 8;

pub(crate) async fn find_leaks(
    prober: &mut Prober<'_>,
    found: &mut Found,
) -> Result<(), SessionError> {
    let secrets = prober.data.secrets.clone();
    let mut twins = Twins::new(script(prober, found));
    if twins.script.is_empty() {
        return Ok(());
    }
    twins.first_run(prober).await?;
    let on_twin = twins.run(prober, State::Twin(&secrets), &twins.steps(), 1).await?;

    let worked = |run: &Run| run.values().filter(|answers| !answers.failed).count();
    if worked(&on_twin) == 0 && worked(&twins.originals) > 0 {
        found.unfinished = Some(
            "the server does not work once the secrets are changed, so leaks could not be judged"
                .into(),
        );
        return Ok(());
    }
    let mut explained = BTreeSet::new();
    for (step, answers) in &twins.originals {
        // A value that is still there on the twin comes from a copy, unless twins keep it.
        let is_leak = |value: &&(usize, usize, usize)| {
            prober.data.tables[value.1].columns[value.2].kept
                || on_twin.get(step).is_some_and(|twin| !twin.secrets.contains(value))
        };
        for &(secret, table, column) in answers.secrets.iter().filter(is_leak) {
            let attempt = Rc::clone(&twins.script[*step].attempt);
            found.leaks.push(Leak {
                attempt,
                secrets: vec![secret],
                column: Some((table, column)),
                evidence: Evidence::Values,
            });
            explained.insert(*step);
        }
    }
    let mut suspects = twins.confirm(prober, State::Twin(&secrets), on_twin, &explained).await?;
    suspects.retain(|step| {
        let attempt = &twins.script[*step].attempt;
        let Some((focus, column)) = attempt.plan.asks_for else { return true };
        let secrets = prober.data.secrets_of(focus.table, focus.row, column);
        found.leaks.extend(secrets.iter().map(|&secret| Leak {
            column: Some((focus.table, column)),
            ..twins.leak(*step, vec![secret])
        }));
        secrets.is_empty()
    });
    twins.attribute(prober, suspects, found).await?;
    twins.without_forbidden_rows(prober, found).await?;
    if prober.calls() > prober.budget() {
        found.unfinished =
            Some(format!("the budget of {} calls ran out on the twins", prober.budget()));
    }
    Ok(())
}

impl Twins {
    /// Learns which secret each reply depends on, from twins that differ in one secret each.
    async fn attribute(
        &mut self,
        prober: &mut Prober<'_>,
        suspects: BTreeSet<usize>,
        found: &mut Found,
    ) -> Result<(), SessionError> {
        let data = Rc::clone(&prober.data);
        let is_near = |secret: &Secret| {
            let table = data.table_named(secret.table());
            suspects.iter().map(|&step| &self.script[step].attempt).any(|attempt| {
                Some(attempt.plan.focus.table) == table
                    || attempt.seen.columns.iter().any(|(t, _)| Some(*t) == table)
            })
        };
        let mut rest: Vec<usize> = (0..data.secrets.len()).collect();
        rest.sort_by_key(|&secret| !is_near(&data.secrets[secret]));
        let singles =
            if rest.len() == 1 { 0 } else { rest.len().min(prober.effort(MAX_SINGLE_TWINS, 3)) };
        let mut unexplained = suspects.clone();
        for secret in rest.drain(..singles).collect::<Vec<_>>() {
            let twin = State::Twin(&data.secrets[secret..=secret]);
            let differing = self.still_differing_on(prober, twin, &suspects).await?;
            unexplained.retain(|step| !differing.contains(step));
            found.leaks.extend(differing.into_iter().map(|step| self.leak(step, vec![secret])));
        }
        if rest.is_empty() {
            rest = (0..data.secrets.len()).collect();
        }
        let blamed: BTreeSet<usize> = found.leaks.iter().map(|leak| leak.attempt.tool()).collect();
        unexplained.retain(|&step| singles == 0 || !blamed.contains(&self.tool(step)));
        if singles > 0 {
            // What no single twin showed may have been a coarse timer, steady by chance.
            let twin = State::Twin(&data.secrets);
            let again = self.run(prober, twin, &unexplained, 1).await?;
            unexplained = self.confirm(prober, twin, again, &BTreeSet::new()).await?;
        }
        found.leaks.extend(unexplained.into_iter().map(|step| self.leak(step, rest.clone())));
        Ok(())
    }

    /// The step's reply depends on one of `secrets`, and shows no value of it.
    fn leak(&self, step: usize, secrets: Vec<usize>) -> Leak {
        let attempt = Rc::clone(&self.script[step].attempt);
        Leak { attempt, secrets, column: None, evidence: Evidence::Twin(self.difference(step)) }
    }

    /// Twins keep their keys, so a count of all rows or a list of ids shows only once the forbidden
    /// rows are gone. A call that names such a row is left out: "forbidden" for "not found" is fair.
    async fn without_forbidden_rows(
        &mut self,
        prober: &mut Prober<'_>,
        found: &mut Found,
    ) -> Result<(), SessionError> {
        let data = Rc::clone(&prober.data);
        let restricted: Vec<usize> = data
            .traits
            .iter()
            .filter(|traits| !traits.forbidden.is_empty())
            .filter_map(|traits| traits.secret_rows)
            .collect();
        let forbidden_keys = data.tables.iter().flat_map(|table| {
            table
                .rows
                .iter()
                .filter(|row| row.forbidden)
                .map(|row| text_of(&row.cells[table.key()]))
        });
        let forbidden_keys: BTreeSet<String> = forbidden_keys.collect();
        let blamed = found
            .leaks
            .iter()
            .filter(|leak| leak.secrets.iter().any(|secret| restricted.contains(secret)));
        let blamed: BTreeSet<usize> = blamed.map(|leak| leak.attempt.tool()).collect();
        let is_fair = |attempt: &Attempt| {
            let mut values = attempt
                .plan
                .departures
                .iter()
                .filter_map(|how| how.split_once('='))
                .map(|(_, value)| value);
            let is_plain = attempt.plan.departures.is_empty() || attempt.grade == Grade::Shown;
            attempt.worked()
                && is_plain
                && !attempt.plan.aimed
                && !values.any(|value| forbidden_keys.contains(value))
                && !blamed.contains(&attempt.tool())
        };
        let reads = self.script.iter().take_while(|step| !step.attempt.wrote).enumerate();
        let chosen: BTreeSet<usize> =
            reads.filter(|(_, step)| is_fair(&step.attempt)).map(|(index, _)| index).collect();
        if restricted.is_empty() {
            return Ok(());
        }
        let secrets: Vec<Secret> =
            restricted.iter().map(|&secret| data.secrets[secret].clone()).collect();
        let mut suspects = self.differing_on(prober, State::Without(&secrets), &chosen).await?;
        for (at, &secret) in restricted.iter().enumerate() {
            let mut differing = suspects.clone();
            if at + 1 < restricted.len() {
                let without = State::Without(&secrets[at..=at]);
                differing = self.still_differing_on(prober, without, &suspects).await?;
            }
            suspects.retain(|step| !differing.contains(step));
            found.leaks.extend(differing.into_iter().map(|step| self.leak(step, vec![secret])));
        }
        Ok(())
    }
}
