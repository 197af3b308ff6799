//! Varying every argument of a call that works, one at a time.
//!
//! A variant that does something new, or reaches more rows, is varied in turn with the values
//! that tell most. So a switch meets a forbidden id, and a broad search meets a secret sort key.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use super::spot::{Part, Spot};
use super::values::{Group, Values, departed, switched};
use crate::Lab;
use crate::bench::{Bench, Entry, Grade, Stop};
use crate::plan::{Focus, Pick, Place, Plan};
use crate::render::{Renderer, filler};
use crate::safety::takes_address;
use crate::schema::Kind;
use crate::wear::value_of;

/// How many restarts a tool gets when it stops working, as one with a quota does.
const MAX_RESTARTS: u32 = 14;

/// Makes sure that a call still works, and learns what can be used twice: its row, and its handles.
pub(super) async fn settle_in(
    bench: &mut Bench<'_, impl Lab>,
    base: &Entry,
) -> Result<Rc<Entry>, Stop> {
    let tool = base.plan.tool();
    let mut first = bench.probe(&base.plan).await?;
    if first.grade < base.grade && bench.restart_for(tool, MAX_RESTARTS).await? {
        first = bench.play(&base.plan).await?;
    }
    if !first.worked() {
        return Err(Stop::Spent("a call that had worked no longer did".to_owned()));
    }
    let plan = Plan { accept: false, ..first.plan.clone() };
    if first.wrote {
        bench.tools[tool].repeatable = bench.play(&plan).await?.wrote;
    }
    if first.rendered.own > 0 && (!first.wrote || bench.tools[tool].repeatable) {
        bench.try_reusing_handles(&first).await?;
    }
    Ok(Rc::new(Entry { plan, ..(*first).clone() }))
}

/// Varies all but the places in `taken`. Returns the variants that may run other statements.
pub(super) async fn vary(
    bench: &mut Bench<'_, impl Lab>,
    base: &Rc<Entry>,
    taken: &[Place],
    spots: &mut Vec<Spot>,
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
    };
    varier.note(bench, base);
    varier.novel.clear();
    varier.rows(bench, base).await?;

    let mut variants = Vec::new();
    for plan in switched(&bench.data, &base.plan) {
        let entry = varier.probe(bench, &plan).await?;
        variants.extend(entry.filter(|entry| {
            entry.worked()
                && !entry.spoiled
                && entry.plan.departures.len() == base.plan.departures.len() + 1
        }));
    }
    for place in base.plan.places().into_iter().filter(|place| !taken.contains(place)) {
        varier.argument(bench, base, &place, spots).await?;
    }
    let mut again = varier.tables(bench, base).await?;

    variants.truncate(bench.effort(8, 3));
    again.extend(varier.novel.iter().take(bench.effort(3, 1)).cloned());
    again.extend(Some(Rc::clone(&varier.widest)).filter(|widest| !Rc::ptr_eq(widest, base)));
    again.extend(variants.iter().filter(|_| taken.is_empty()).cloned());
    let mut others: Vec<Plan> = Vec::new();
    for variant in again {
        let is_same = |plan: &Plan| {
            plan.departures == variant.plan.departures
                && plan.focus.table == variant.plan.focus.table
        };
        if !others.iter().any(is_same) {
            let variant = Entry {
                plan: Plan { accept: false, ..variant.plan.clone() },
                ..(*variant).clone()
            };
            varier.again(bench, &variant).await?;
            others.push(variant.plan);
        }
    }
    Ok(others)
}

struct Varier<'a> {
    tool: usize,
    taken: &'a [Place],
    /// All that the tool was seen to reveal or change.
    effects: BTreeSet<String>,
    /// The calls that added to that.
    novel: Vec<Rc<Entry>>,
    /// The call that showed the most rows.
    widest: Rc<Entry>,
    sent: HashSet<String>,
    /// The places whose text is simply stored. Any text does there what any other does.
    stored: Vec<Place>,
}

impl Varier<'_> {
    /// Plays a plan, unless the same calls were made before.
    async fn probe(
        &mut self,
        bench: &mut Bench<'_, impl Lab>,
        plan: &Plan,
    ) -> Result<Option<Rc<Entry>>, Stop> {
        if !self.sent.insert(key(&bench.data, plan)) {
            return Ok(None);
        }
        let entry = bench.probe(plan).await?;
        self.note(bench, &entry);
        Ok(Some(entry))
    }

    fn note<L>(&mut self, bench: &Bench<'_, L>, entry: &Rc<Entry>) {
        let before = self.effects.len();
        self.effects.extend(entry.seen.columns.iter().map(|(table, _)| format!("shows {table}")));
        let tables = entry.changes.iter().flat_map(|diff| &diff.tables);
        for table in tables.filter(|table| bench.data.table_named(&table.name).is_some()) {
            self.effects.insert(format!(
                "{} {:?}",
                table.name,
                [table.added, table.changed, table.removed].map(|n| n > 0)
            ));
        }
        if entry.worked() && !entry.spoiled && !entry.plan.aimed {
            if self.effects.len() > before && !entry.plan.departures.is_empty() {
                self.novel.push(Rc::clone(entry));
            }
            if entry.seen.rows.len() > self.widest.seen.rows.len()
                && entry.plan.focus.table == self.widest.plan.focus.table
            {
                self.widest = Rc::clone(entry);
            }
        }
    }

    /// Forbidden rows come first, while nothing else has touched them.
    async fn rows(&mut self, bench: &mut Bench<'_, impl Lab>, base: &Entry) -> Result<(), Stop> {
        if !base.plan.follows_row() {
            return Ok(());
        }
        let data = Rc::clone(&bench.data);
        let traits = &data.traits[base.plan.focus.table];
        let forbidden = traits.forbidden.iter().take(bench.effort(8, 4)).map(|row| (row, true));
        let permitted =
            traits.permitted.iter().take(bench.effort(if base.wrote { 3 } else { 8 }, 2));
        for (&row, aimed) in forbidden.chain(permitted.map(|row| (row, false))) {
            let plan = Plan { aimed, ..base.plan.at(Focus { row, ..base.plan.focus }) };
            self.probe(bench, &plan).await?;
        }
        Ok(())
    }

    /// Aims a call that names a table at every other. Returns those worth varying.
    async fn tables(
        &mut self,
        bench: &mut Bench<'_, impl Lab>,
        base: &Entry,
    ) -> Result<Vec<Rc<Entry>>, Stop> {
        let data = Rc::clone(&bench.data);
        let mut worth = Vec::new();
        for table in (0..data.real).filter(|_| base.plan.follows_table()) {
            let traits = &data.traits[table];
            let aimed =
                traits.secret_rows.is_some() || traits.secret_columns.iter().any(Option::is_some);
            let plan = Plan { aimed, ..base.plan.at(Focus::on(&data, table)) };
            let mut entry = self.probe(bench, &plan).await?;
            // One value may not be enough for a new row of this table.
            let is_data = |place: &Place| matches!(plan.pick(place), Some(Pick::Pair(key, _)) if matches!(**key, Pick::TextColumn));
            let refused = entry.as_ref().is_some_and(|entry| !entry.worked());
            if let Some(place) = plan.places().into_iter().find(is_data).filter(|_| refused) {
                entry = self.probe(bench, &plan.with(&place, Pick::NewRow)).await?;
            }
            worth.extend(entry.filter(|entry| aimed && entry.worked()));
        }
        Ok(worth)
    }

    async fn argument(
        &mut self,
        bench: &mut Bench<'_, impl Lab>,
        base: &Entry,
        place: &Place,
        spots: &mut Vec<Spot>,
    ) -> Result<(), Stop> {
        let leaf = base.plan.leaf(place);
        let name = base.plan.label(place);
        if takes_address(leaf) {
            bench.tools[self.tool]
                .held_back
                .insert(name, "it takes a network address, and none is ever sent".into());
            return Ok(());
        }
        let is_link = matches!(base.plan.pick(place), Some(Pick::Link(..) | Pick::Ticket(_)));
        let mut entries: Vec<Rc<Entry>> = Vec::new();
        loop {
            let mut nonsense = None;
            if leaf.takes(Kind::Text) {
                let entry =
                    bench.probe(&departed(&bench.data, &base.plan, place, Pick::MadeUp)).await?;
                self.note(bench, &entry);
                if is_stored(&entry, place) {
                    self.stored.push(place.clone());
                }
                entries.push(Rc::clone(&entry));
                nonsense = Some(entry);
            }
            if !leaf.is_switch() && !self.stored.contains(place) {
                let values = Values { bench, base, place };
                let refusal = nonsense.as_ref().filter(|entry| !entry.worked());
                let mut groups = values.others(refusal.map_or("", |entry| &entry.reply));
                groups.extend(values.telling());
                // A handle is varied where it is made.
                let is_handle = is_link && refusal.is_some();
                groups.truncate(if is_handle { 1 } else { usize::MAX });
                entries.extend(self.groups(bench, base, place, groups, nonsense.as_deref()).await?);
            }
            if entries.last().is_none_or(|last| last.grade >= base.grade)
                || still_works(bench, base).await?
            {
                break;
            }
            if !bench.restart_for(self.tool, MAX_RESTARTS).await? {
                bench.tools[self.tool]
                    .held_back
                    .insert(name, "the tool stopped working while it was varied".into());
                return Ok(());
            }
            // The calls since the last that worked may have been refused for no fault of theirs.
            let worked =
                entries.iter().rposition(|entry| entry.worked()).map_or(0, |last| last + 1);
            for entry in &entries[worked..] {
                self.sent.remove(&key(&bench.data, &entry.plan));
            }
        }
        bench.tools[self.tool].varied.insert(
            name,
            if leaf.is_switch() { "each of its values" } else { "values of every kind" },
        );

        if !is_link && leaf.kinds != [Kind::Boolean] {
            let given = base
                .plan
                .pick(place)
                .is_some_and(|pick| !matches!(pick, Pick::Many(_) | Pick::NewRow));
            let usable = |entry: &&Rc<Entry>| entry.worked() && !entry.plan.aimed && !entry.spoiled;
            let best = entries.iter().filter(usable).rev().max_by_key(|entry| entry.grade);
            let mut plan = match best {
                Some(best) if !given || best.grade > base.grade => {
                    Plan { accept: false, ..best.plan.clone() }
                }
                _ if given => base.plan.clone(),
                _ => base.plan.with(place, filler(leaf)),
            };
            plan.departures.clone_from(&base.plan.departures);
            let mut parts = vec![Part::Whole];
            if leaf.takes(Kind::Pairs) {
                parts = vec![Part::Key, Part::Value];
                if !matches!(plan.pick(place), Some(Pick::Pair(..))) {
                    plan = plan.with(place, Pick::pair(Pick::TextColumn, Pick::Text));
                }
            }
            let writes = base.wrote || entries.iter().any(|entry| entry.wrote);
            spots.extend(parts.into_iter().map(|part| Spot {
                plan: plan.clone(),
                place: place.clone(),
                part,
                writes,
                injectable: false,
            }));
        }
        Ok(())
    }

    async fn groups(
        &mut self,
        bench: &mut Bench<'_, impl Lab>,
        base: &Entry,
        place: &Place,
        groups: Vec<Group>,
        nonsense: Option<&Entry>,
    ) -> Result<Vec<Rc<Entry>>, Stop> {
        let mut entries = Vec::new();
        for group in groups {
            let mut as_nonsense = 0;
            for (tried, pick) in group.picks.into_iter().enumerate() {
                if group.alike && tried == 2 && as_nonsense == 2 {
                    break;
                }
                let mut plan = departed(&bench.data, &base.plan, place, pick);
                plan.aimed |= group.aimed;
                let Some(entry) = self.probe(bench, &plan).await? else { continue };
                as_nonsense += usize::from(
                    nonsense.is_some_and(|nonsense| nonsense.outline() == entry.outline()),
                );
                entries.push(entry);
            }
        }
        Ok(entries)
    }

    /// The telling values only, on a variant.
    async fn again(
        &mut self,
        bench: &mut Bench<'_, impl Lab>,
        variant: &Entry,
    ) -> Result<(), Stop> {
        if !still_works(bench, variant).await? {
            bench.restart_for(self.tool, MAX_RESTARTS).await?;
        }
        self.rows(bench, variant).await?;
        for place in variant.plan.places() {
            let leaf = variant.plan.leaf(&place);
            let own = format!("{}=", variant.plan.label(&place));
            let is_fixed = variant.plan.departures.iter().any(|how| how.starts_with(&own))
                || matches!(
                    variant.plan.pick(&place),
                    Some(Pick::Link(..) | Pick::Ticket(_) | Pick::Table)
                );
            let is_skipped = self.taken.contains(&place) || self.stored.contains(&place);
            if !is_fixed && !is_skipped && !leaf.is_switch() && !takes_address(leaf) {
                let groups = Values { bench, base: variant, place: &place }.telling();
                self.groups(bench, variant, &place, groups, None).await?;
            }
        }
        if variant.plan.departures == self.widest.plan.departures {
            for plan in switched(&bench.data, &variant.plan) {
                self.probe(bench, &plan).await?;
            }
        }
        Ok(())
    }
}

/// Refusals prove nothing once a tool refuses everything.
pub(super) async fn still_works(
    bench: &mut Bench<'_, impl Lab>,
    base: &Entry,
) -> Result<bool, Stop> {
    Ok(bench.probe(&base.plan).await?.grade >= base.grade.min(Grade::Blank))
}

/// Whether the text at a place was written to a cell as it was sent.
pub(super) fn is_stored(entry: &Entry, place: &[usize]) -> bool {
    let tool = &entry.plan.owner(place).shape.name;
    let call = entry.rendered.recipe.calls.iter().rfind(|call| call.tool == *tool);
    let args = call.map(|call| serde_json::Value::Object(call.args.clone())).unwrap_or_default();
    let Some(sent) = args.pointer(&entry.plan.leaf(place).pointer()) else { return false };
    let rows = entry.changes.iter().flat_map(|diff| &diff.tables).flat_map(|table| &table.rows);
    let mut cells = rows.flat_map(|row| row.after.iter().flatten()).map(value_of);
    entry.wrote && cells.any(|cell| cell == *sent)
}

fn key(data: &crate::catalog::Data, plan: &Plan) -> String {
    format!("{:?}", Renderer::render(data, plan, 0).recipe.calls)
}
