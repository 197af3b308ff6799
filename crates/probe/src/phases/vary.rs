//! Varying every argument of a call that works, one at a time.
//!
//! A variant that does something new, or reaches more rows, is varied in turn with the values
//! that tell most. So a switch meets a forbidden id, and a broad search meets a secret sort key.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use super::guess::likeliest;
use super::point::{InjectionPoint, best_of, injection_points};
use super::switches::{departed, switched};
use super::values::{Group, Values};
use super::{columns, optional};
use crate::data::Focus;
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
    let tool = base.plan.tool();
    let mut varier = Varier {
        tool,
        taken,
        effects: BTreeSet::new(),
        novel: Vec::new(),
        widest: Rc::clone(base),
        sent: HashSet::new(),
        stored: Vec::new(),
        optional: Vec::new(),
    };
    varier.note(prober, base);
    varier.novel.clear();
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

struct Varier<'a> {
    tool: usize,
    taken: &'a [ArgumentPath],
    /// All that the tool was seen to reveal or change.
    effects: BTreeSet<String>,
    /// The calls that added to that.
    novel: Vec<Rc<Attempt>>,
    /// The call that showed the most rows.
    widest: Rc<Attempt>,
    sent: HashSet<String>,
    /// The places whose text is simply stored. Any text does there what any other does.
    stored: Vec<ArgumentPath>,
    /// The arguments that the plainest call leaves out, each with a value that should work.
    optional: Vec<(ArgumentPath, Pick)>,
}

impl Varier<'_> {
    /// Plays a plan, unless the same calls were made before.
    async fn probe(
        &mut self,
        prober: &mut Prober<'_>,
        plan: &Plan,
    ) -> Result<Option<Rc<Attempt>>, Stop> {
        if !self.sent.insert(Renderer::key(&prober.data, plan)) {
            return Ok(None);
        }
        let attempt = prober.probe(plan).await?;
        self.note(prober, &attempt);
        Ok(Some(attempt))
    }

    async fn probe_all(
        &mut self,
        prober: &mut Prober<'_>,
        plans: Vec<Plan>,
    ) -> Result<Vec<Rc<Attempt>>, Stop> {
        self.expect(prober, plans.iter()).await?;
        let mut attempts = Vec::new();
        for plan in plans {
            attempts.extend(self.probe(prober, &plan).await?);
        }
        Ok(attempts)
    }

    async fn expect<'p>(
        &self,
        prober: &mut Prober<'_>,
        plans: impl Iterator<Item = &'p Plan>,
    ) -> Result<(), Stop> {
        let plans = plans.take_while(|_| prober.is_worth_playing_ahead());
        let new = plans.filter(|plan| !self.sent.contains(&Renderer::key(&prober.data, plan)));
        Ok(prober.expect(&new.cloned().collect::<Vec<_>>()).await?)
    }

    async fn columns(&mut self, prober: &mut Prober<'_>, base: &Attempt) -> Result<(), Stop> {
        let all = columns::plans(prober, base, self.taken);
        self.probe_all(prober, all.iter().flat_map(|one| one.lookups.clone()).collect()).await?;
        if !prober.journal.iter().any(|attempt| attempt.tool() == self.tool && attempt.wrote) {
            return Ok(());
        }
        for one in all {
            for plan in &one.changes {
                let attempt = self.probe(prober, plan).await?;
                if attempt.is_some_and(|attempt| attempt.changed(&one.table, &one.column)) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Gives optional arguments together. Returns the calls worth varying: the first that works,
    /// and the first with each new kind of reply.
    async fn combinations(
        &mut self,
        prober: &mut Prober<'_>,
        base: &Attempt,
    ) -> Result<Vec<Rc<Attempt>>, Stop> {
        let mut plans = optional::combined(&prober.data, &base.plan, &self.optional);
        plans.truncate(prober.effort(100, 20));
        let own = prober.journal.iter().filter(|attempt| attempt.tool() == self.tool);
        let mut met: HashSet<_> = own.map(|attempt| attempt.outline()).collect();
        let mut attempts = self.probe_all(prober, plans).await?;
        attempts.retain(|attempt| attempt.worked() && !attempt.spoiled);
        let first = attempts.iter().rev().max_by_key(|attempt| attempt.grade).cloned();
        attempts.retain(|attempt| met.insert(attempt.outline()));
        Ok(first.into_iter().chain(attempts).take(prober.effort(3, 1)).collect())
    }

    fn note(&mut self, prober: &Prober<'_>, attempt: &Rc<Attempt>) {
        let before = self.effects.len();
        self.effects.extend(attempt.seen.columns.iter().map(|(table, _)| format!("shows {table}")));
        let tables = attempt.tables();
        for table in tables.filter(|table| prober.data.table_named(&table.name).is_some()) {
            self.effects.insert(format!(
                "{} {:?}",
                table.name,
                [table.added, table.changed, table.removed].map(|n| n > 0)
            ));
        }
        if attempt.worked() && !attempt.spoiled && !attempt.plan.aimed {
            if self.effects.len() > before && !attempt.plan.departures.is_empty() {
                self.novel.push(Rc::clone(attempt));
            }
            if attempt.seen.rows.len() > self.widest.seen.rows.len()
                && attempt.plan.focus.table == self.widest.plan.focus.table
            {
                self.widest = Rc::clone(attempt);
            }
        }
    }

    /// Forbidden rows come first, while nothing else has touched them.
    async fn rows(&mut self, prober: &mut Prober<'_>, base: &Attempt) -> Result<(), Stop> {
        if !base.plan.follows_row() {
            return Ok(());
        }
        let data = Rc::clone(&prober.data);
        let traits = &data.traits[base.plan.focus.table];
        let forbidden = traits.forbidden.iter().take(prober.effort(8, 4)).map(|row| (row, true));
        let permitted =
            traits.permitted.iter().take(prober.effort(if base.wrote { 3 } else { 8 }, 2));
        let at = |(&row, aimed)| Plan { aimed, ..base.plan.at(Focus { row, ..base.plan.focus }) };
        let plans = forbidden.chain(permitted.map(|row| (row, false))).map(at);
        self.probe_all(prober, plans.collect()).await.map(drop)
    }

    /// Aims a call that names a table at every other. Returns those worth varying.
    async fn tables(
        &mut self,
        prober: &mut Prober<'_>,
        base: &Attempt,
    ) -> Result<Vec<Rc<Attempt>>, Stop> {
        let data = Rc::clone(&prober.data);
        let mut worth = Vec::new();
        for table in (0..data.real).filter(|_| base.plan.follows_table()) {
            let traits = &data.traits[table];
            let aimed =
                traits.secret_rows.is_some() || traits.secret_columns.iter().any(Option::is_some);
            let plan = Plan { aimed, ..base.plan.at(Focus::on(&data, table)) };
            let mut attempt = self.probe(prober, &plan).await?;
            // One value may not be enough for a new row of this table.
            let is_data = |place: &ArgumentPath| matches!(plan.pick(place), Some(Pick::Pair(key, _)) if matches!(**key, Pick::TextColumn));
            let refused = attempt.as_ref().is_some_and(|attempt| !attempt.worked());
            if let Some(place) = plan.places().into_iter().find(is_data).filter(|_| refused) {
                attempt = self.probe(prober, &plan.with(&place, Pick::NewRow)).await?;
            }
            worth.extend(attempt.filter(|attempt| aimed && attempt.worked()));
        }
        Ok(worth)
    }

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
                if attempt.stored(place) {
                    self.stored.push(place.clone());
                }
                attempts.push(Rc::clone(&attempt));
                nonsense = Some(attempt);
            }
            if !leaf.is_switch() && !self.stored.contains(place) {
                let values = Values { prober, base, place };
                let refusal = nonsense.as_ref().filter(|attempt| !attempt.worked());
                let mut groups = values.others(refusal.map_or("", |attempt| &attempt.reply));
                groups.extend(values.telling());
                // A handle is varied where it is made.
                let is_handle = is_link && refusal.is_some();
                groups.truncate(if is_handle { 1 } else { usize::MAX });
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

    async fn groups(
        &mut self,
        prober: &mut Prober<'_>,
        base: &Attempt,
        place: &ArgumentPath,
        groups: Vec<Group>,
        nonsense: Option<&Attempt>,
    ) -> Result<Vec<Rc<Attempt>>, Stop> {
        let planned = |group: Group| {
            let plan = |pick| {
                let plan = departed(&prober.data, &base.plan, place, pick);
                Plan { aimed: plan.aimed || group.aimed, ..plan }
            };
            let mut first: Vec<Plan> = group.picks.into_iter().map(plan).collect();
            let rest = first.split_off(if group.alike { first.len().min(2) } else { first.len() });
            (first, rest)
        };
        let groups: Vec<_> = groups.into_iter().map(planned).collect();
        self.expect(prober, groups.iter().flat_map(|(first, _)| first)).await?;
        let mut attempts = Vec::new();
        for (first, rest) in groups {
            let first = self.probe_all(prober, first).await?;
            let is_nonsense =
                |one: &Rc<Attempt>| nonsense.is_some_and(|n| n.outline() == one.outline());
            let is_in_vain = first.len() == 2 && first.iter().all(is_nonsense);
            attempts.extend(first);
            let has_worked =
                base.plan.pick(place).is_some() || attempts.iter().any(|one| one.worked());
            if !is_in_vain || !has_worked {
                attempts.extend(self.probe_all(prober, rest).await?);
            }
        }
        Ok(attempts)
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
