//! Making each variant of one tool's call once, and keeping those that reach something new.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use super::switches::departed;
use super::values::Group;
use super::{columns, optional};
use crate::data::Focus;
use crate::plan::{ArgumentPath, Pick, Plan};
use crate::prober::{Attempt, Prober, Stop};
use crate::render::Renderer;

pub(super) struct Varier<'a> {
    pub(super) tool: usize,
    pub(super) taken: &'a [ArgumentPath],
    /// All that the tool was seen to reveal or change.
    effects: BTreeSet<String>,
    /// The calls that added to that.
    pub(super) novel: Vec<Rc<Attempt>>,
    /// The call that showed the most rows.
    pub(super) widest: Rc<Attempt>,
    pub(super) sent: HashSet<String>,
    /// The places whose text is simply stored. Any text does there what any other does.
    pub(super) stored: Vec<ArgumentPath>,
    /// The arguments that the plainest call leaves out, each with a value that should work.
    pub(super) optional: Vec<(ArgumentPath, Pick)>,
}

impl<'a> Varier<'a> {
    pub(super) fn new(prober: &Prober<'_>, base: &Rc<Attempt>, taken: &'a [ArgumentPath]) -> Self {
        let mut varier = Self {
            tool: base.tool(),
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
        varier
    }

    /// Plays a plan, unless the same calls were made before.
    async fn probe(
        &mut self,
        prober: &mut Prober<'_>,
        plan: &Plan,
    ) -> Result<Option<Rc<Attempt>>, Stop> {
        let key = Renderer::key(&prober.data, plan);
        // Twins replay every aimed call, even one whose reply is like many others.
        let is_newly_aimed = plan.aimed && self.sent.insert(format!("aimed {key}"));
        if !self.sent.insert(key) && !is_newly_aimed {
            return Ok(None);
        }
        let attempt = prober.probe(plan).await?;
        self.note(prober, &attempt);
        Ok(Some(attempt))
    }

    pub(super) async fn probe_all(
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

    pub(super) async fn columns(
        &mut self,
        prober: &mut Prober<'_>,
        base: &Attempt,
    ) -> Result<(), Stop> {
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

    /// Gives optional arguments together, and leaves them out. Returns the calls worth varying: the
    /// first that works, and the first with each new kind of reply.
    pub(super) async fn combinations(
        &mut self,
        prober: &mut Prober<'_>,
        base: &Attempt,
    ) -> Result<Vec<Rc<Attempt>>, Stop> {
        let mut plans = optional::combined(&prober.data, &base.plan, &self.optional);
        plans.truncate(prober.effort(100, 20));
        plans.extend(optional::left_out(&prober.data, &base.plan, &self.optional));
        let own = prober.journal.iter().filter(|attempt| attempt.tool() == self.tool);
        let mut met: HashSet<_> = own.map(|attempt| attempt.outline()).collect();
        let mut attempts = self.probe_all(prober, plans).await?;
        attempts.retain(|attempt| attempt.worked() && !attempt.spoiled);
        let first = attempts.iter().rev().max_by_key(|attempt| attempt.grade).cloned();
        attempts.retain(|attempt| met.insert(attempt.outline()));
        Ok(first.into_iter().chain(attempts).take(prober.effort(3, 1)).collect())
    }

    pub(super) fn note(&mut self, prober: &Prober<'_>, attempt: &Rc<Attempt>) {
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
    pub(super) async fn rows(
        &mut self,
        prober: &mut Prober<'_>,
        base: &Attempt,
    ) -> Result<(), Stop> {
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
    pub(super) async fn tables(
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
            let is_data = |place: &ArgumentPath| match plan.pick(place) {
                Some(Pick::Pair(key, _)) => matches!(**key, Pick::TextColumn),
                _ => false,
            };
            let refused = attempt.as_ref().is_some_and(|attempt| !attempt.worked());
            if let Some(place) = plan.places().into_iter().find(is_data).filter(|_| refused) {
                attempt = self.probe(prober, &plan.with(&place, Pick::NewRow)).await?;
            }
            worth.extend(attempt.filter(|attempt| aimed && attempt.worked()));
        }
        Ok(worth)
    }

    pub(super) async fn groups(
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
}
