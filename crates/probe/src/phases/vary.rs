//! Varying every argument of a call that works, one at a time.
//!
//! A variant that does something new, or reaches more rows, is varied in turn with the values
//! that tell most. So a switch meets a forbidden id, and a broad search meets a secret sort key.

use std::rc::Rc;

use super::guess::likeliest;
use super::point::{InjectionPoint, best_of, injection_points};
use super::switches::{departed, switched};
use super::values::Values;
use super::varier::Varier;
use crate::plan::{ArgumentPath, Pick, Plan};
use crate::prober::{Attempt, Grade, Prober, Stop};
use crate::render::Renderer;
use crate::schema::Kind;

/// How many restarts a tool gets when it stops working, as one with a quota does.
pub(super) const MAX_RESTARTS: u32 = 14;

/// Varies all but the places in `taken`. Returns the variants that may run other statements.
pub(super) async fn vary(
    prober: &mut Prober<'_>,
    base: &Rc<Attempt>,
    taken: &[ArgumentPath],
    points: &mut Vec<InjectionPoint>,
) -> Result<Vec<Plan>, Stop> {
    let mut varier = Varier::new(prober, base, taken);
    varier.rows(prober, base).await?;

    let mut variants = varier.probe_all(prober, switched(&prober.data, &base.plan)).await?;
    variants.retain(|attempt| {
        let is_one_step = attempt.plan.departures.len() == base.plan.departures.len() + 1;
        attempt.worked() && !attempt.spoiled && is_one_step
    });
    for place in base.plan.places().into_iter().filter(|place| !taken.contains(place)) {
        varier.argument(prober, base, &place, points).await?;
    }
    varier.columns(prober, base).await?;
    let mut again = varier.tables(prober, base).await?;
    again.extend(varier.combinations(prober, base).await?);

    variants.truncate(prober.effort(8, 3));
    again.extend(varier.novel.iter().take(prober.effort(3, 1)).cloned());
    again.extend(Some(Rc::clone(&varier.widest)).filter(|widest| !Rc::ptr_eq(widest, base)));
    again.extend(variants.iter().filter(|_| taken.is_empty()).cloned());
    let mut others: Vec<Plan> = Vec::new();
    for variant in again {
        let is_same = |plan: &Plan| {
            plan.departures == variant.plan.departures
                && plan.focus.table == variant.plan.focus.table
        };
        if !others.iter().any(is_same) {
            let variant = variant.of(variant.plan.unanswered());
            varier.again(prober, &variant).await?;
            others.push(variant.plan);
        }
    }
    Ok(others)
}

impl Varier<'_> {
    async fn argument(
        &mut self,
        prober: &mut Prober<'_>,
        base: &Attempt,
        place: &ArgumentPath,
        points: &mut Vec<InjectionPoint>,
    ) -> Result<(), Stop> {
        let leaf = base.plan.leaf(place);
        let name = base.plan.label(place);
        if leaf.takes_host() {
            prober.tools[self.tool]
                .held_back
                .insert(name, "it takes a network address, and none was sent".into());
            return Ok(());
        }
        let is_link = base.plan.pick(place).is_some_and(Pick::is_carried);
        let mut attempts: Vec<Rc<Attempt>> = Vec::new();
        loop {
            let mut nonsense = None;
            if leaf.takes(Kind::Text) {
                let attempt =
                    prober.probe(&departed(&prober.data, &base.plan, place, Pick::MadeUp)).await?;
                self.note(prober, &attempt);
                if attempt.stored(place) && !attempt.made_up_a_reference(&prober.data) {
                    self.stored.push(place.clone());
                }
                attempts.push(Rc::clone(&attempt));
                nonsense = Some(attempt);
            }
            let values = Values { prober, base, place };
            if self.stored.contains(place) {
                let groups = vec![values.null()];
                self.groups(prober, base, place, groups, None).await?;
            } else if !leaf.is_switch() {
                let refusal = nonsense.as_ref().filter(|attempt| !attempt.worked());
                let mut groups = values.others(refusal.map_or("", |attempt| &attempt.reply));
                groups.extend(values.telling());
                // A handle is varied where it is made.
                let is_handle = is_link && refusal.is_some();
                groups.truncate(if is_handle { 1 } else { usize::MAX });
                groups.push(values.spelt_keys());
                attempts
                    .extend(self.groups(prober, base, place, groups, nonsense.as_deref()).await?);
            }
            if attempts.last().is_none_or(|last| last.grade >= base.grade)
                || still_works(prober, base).await?
            {
                break;
            }
            if !prober.restart_for(self.tool, MAX_RESTARTS).await? {
                prober.tools[self.tool]
                    .held_back
                    .insert(name, "the tool stopped working while it was varied".into());
                return Ok(());
            }
            // The calls since the last that worked may have been refused for no fault of theirs.
            let worked =
                attempts.iter().rposition(|attempt| attempt.worked()).map_or(0, |last| last + 1);
            for attempt in &attempts[worked..] {
                self.sent.remove(&Renderer::key(&prober.data, &attempt.plan));
            }
        }
        prober.tools[self.tool].varied.insert(
            name,
            if leaf.is_switch() { "each of its values" } else { "values of every kind" },
        );

        if !is_link && leaf.kinds != [Kind::Boolean] {
            points.extend(injection_points(base, place, &attempts));
        }
        if base.plan.pick(place).is_none() && !leaf.is_switch() && place.len() == 1 {
            let guess = likeliest(prober, self.tool, base.plan.focus.table, leaf);
            let key = Renderer::key(&prober.data, &base.plan.with(place, guess.clone()));
            let is_guess = |one: &&Rc<Attempt>| Renderer::key(&prober.data, &one.plan) == key;
            let grade = attempts.iter().find(is_guess).map(|one| one.grade);
            let better = best_of(&attempts).filter(|best| grade.is_some_and(|g| best.grade > g));
            let pick = better.and_then(|best| best.plan.pick(place).cloned()).unwrap_or(guess);
            self.optional.push((place.clone(), pick));
        }
        Ok(())
    }

    /// The telling values only, on a variant.
    async fn again(&mut self, prober: &mut Prober<'_>, variant: &Attempt) -> Result<(), Stop> {
        if !still_works(prober, variant).await? {
            prober.restart_for(self.tool, MAX_RESTARTS).await?;
        }
        self.rows(prober, variant).await?;
        for place in variant.plan.places() {
            let leaf = variant.plan.leaf(&place);
            let own = format!("{}=", variant.plan.label(&place));
            let is_fixed = matches!(&variant.plan.departures[..], [only] if only.starts_with(&own))
                || variant
                    .plan
                    .pick(&place)
                    .is_some_and(|p| p.is_carried() || matches!(p, Pick::Table));
            let is_skipped = self.taken.contains(&place) || self.stored.contains(&place);
            if !is_fixed && !is_skipped && !leaf.is_switch() && !leaf.takes_host() {
                let groups = Values { prober, base: variant, place: &place }.telling();
                self.groups(prober, variant, &place, groups, None).await?;
            }
        }
        self.columns(prober, variant).await?;
        let is_combination = variant.plan.departures.len() > 1;
        if is_combination || variant.plan.departures == self.widest.plan.departures {
            self.probe_all(prober, switched(&prober.data, &variant.plan)).await?;
        }
        Ok(())
    }
}

/// Refusals prove nothing once a tool refuses everything.
async fn still_works(prober: &mut Prober<'_>, base: &Attempt) -> Result<bool, Stop> {
    Ok(prober.probe(&base.plan).await?.grade >= base.grade.min(Grade::Blank))
}
