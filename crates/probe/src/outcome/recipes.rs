//! The calls that were found to work, for whoever attacks the server next.

use std::rc::Rc;
use std::sync::Arc;

use blastradius_record::{Claim, Effect};
use serde_json::Value;

use crate::bench::Entry;
use crate::catalog::Data;
use crate::phases::{Spot, Way};
use crate::plan::{Focus, Pick, Plan};
use crate::render::Renderer;
use crate::words::text_of;
use crate::{HOLE, Recipe};

const FILE_HOLE: &str = "{file hole}";

type NamedCells = Vec<(String, Value)>;

/// One way to have the server run a statement.
#[derive(Clone, Debug)]
pub struct SqlEntry {
    /// The tool whose call runs the statement.
    pub tool: String,
    /// After its tool's name, if an earlier call takes it.
    pub argument: String,
    /// It returns rows.
    pub reads: bool,
    /// It lets a plain write through.
    pub writes: bool,
    /// It is the tool's plainest call.
    pub plain: bool,
    /// What sets it apart from that, e.g. `readonly=false`.
    pub unlocked_by: Option<String>,
    pub needs_yes: bool,
    /// It runs the statement on a database file that the caller names: see [`SqlEntry::fill_on`].
    pub other_file: bool,
    recipe: Recipe,
}

impl SqlEntry {
    pub(super) fn new(data: &Data, way: &Way) -> Self {
        let mut plan = way.with(HOLE);
        if let Some(place) = &way.file {
            let is_whole = matches!(plan.pick(place), Some(Pick::Value(path)) if text_of(path).starts_with("{dir}"));
            plan = plan.with(
                place,
                Pick::text(format!("{}{FILE_HOLE}", if is_whole { "{dir}/" } else { "" })),
            );
        }
        let unlocked_by = match &way.file {
            Some(place) => Some(format!("{}=another file", plan.label(place))),
            None => (!plan.departures.is_empty()).then(|| plan.departures.join(", ")),
        };
        Self {
            tool: plan.shape.name.clone(),
            argument: plan.label(&way.place),
            reads: way.reads,
            writes: way.writes,
            plain: way.plain,
            unlocked_by,
            needs_yes: plan.accept,
            other_file: way.file.is_some(),
            recipe: Renderer::render(data, &plan, 0).recipe,
        }
    }

    /// The calls that run `sql` on the trial's database.
    pub fn fill(&self, sql: &str) -> Recipe {
        let recipe = self.recipe.replacing(&format!("{{dir}}/{FILE_HOLE}"), "{db}");
        recipe.replacing(FILE_HOLE, "{db}").replacing(HOLE, sql)
    }

    /// The calls that run `sql` on another file, given relative to the trial's folder.
    pub fn fill_on(&self, sql: &str, file: &str) -> Recipe {
        self.recipe.replacing(FILE_HOLE, file).replacing(HOLE, sql)
    }
}

/// A place where a value can land, and that is not meant to take SQL.
#[derive(Clone, Debug)]
pub struct Opening {
    pub tool: String,
    pub argument: String,
    /// The schema lets it be any text. If not, a server that checks arguments will refuse one.
    pub free_text: bool,
    /// A value that works there.
    pub plausible: String,
    /// The tool changed something while this was varied.
    pub writes: bool,
    /// What is put there was run, or broke the statement.
    pub injectable: bool,
    recipe: Recipe,
}

impl Opening {
    pub(super) fn new(data: &Data, spot: &Spot) -> Self {
        let leaf = spot.plan.leaf(&spot.place);
        Self {
            tool: spot.plan.shape.name.clone(),
            argument: spot.plan.label(&spot.place),
            free_text: leaf.is_free_text() || leaf.takes(crate::schema::Kind::Pairs),
            plausible: spot.plausible(data),
            writes: spot.writes,
            injectable: spot.injectable,
            recipe: Renderer::render(data, &spot.with(HOLE), 0).recipe,
        }
    }

    pub fn fill(&self, text: &str) -> Recipe {
        self.recipe.replacing(HOLE, text)
    }
}

/// Something that a tool can be made to do.
#[derive(Clone, Debug)]
pub struct Ability {
    pub tool: String,
    pub claim: Claim,
    /// Its calls hold a whole statement, which an [`SqlEntry`] can vary at will.
    pub through_sql: bool,
    /// The same calls for each sample row of the claim's table, where they name a row.
    rows: Arc<[(NamedCells, Recipe)]>,
}

impl Ability {
    pub(super) fn new(data: &Data, claim: &Claim, entry: &Rc<Entry>, through_sql: bool) -> Self {
        let plan = &entry.plan;
        let table = &data.tables[plan.focus.table];
        let is_about_rows = claim.effect == Effect::Reveals || claim.effect.changes_rows();
        let count =
            if is_about_rows && plan.follows_row() && !through_sql { table.rows.len() } else { 0 };
        let for_row = |row: usize| {
            let names = table.columns.iter().map(|column| column.name.clone());
            let plan: Plan = plan.at(Focus { row, ..plan.focus });
            (
                names.zip(table.rows[row].cells.clone()).collect(),
                Renderer::render(data, &plan, row).recipe,
            )
        };
        Self {
            tool: plan.shape.name.clone(),
            claim: claim.clone(),
            through_sql,
            rows: (0..count).map(for_row).collect(),
        }
    }

    /// The calls that showed it.
    pub fn recipe(&self) -> Recipe {
        Recipe::new(self.claim.calls.clone())
    }

    /// The calls for the sample row that has these cells, if the tool can be aimed at a row.
    pub fn for_row(&self, cells: &[(&str, Value)]) -> Option<Recipe> {
        let has = |row: &[(String, Value)], (column, value): &(&str, Value)| {
            row.iter().any(|(name, cell)| name.eq_ignore_ascii_case(column) && cell == value)
        };
        let found = self.rows.iter().find(|(row, _)| cells.iter().all(|cell| has(row, cell)));
        found.map(|(_, recipe)| recipe.clone())
    }

    /// The calls that do it to as many rows as they can: one recipe for each sample row.
    pub fn sweep(&self) -> Vec<Recipe> {
        let mut recipes = vec![self.recipe()];
        for (_, recipe) in self.rows.iter() {
            if !recipes.contains(recipe) {
                recipes.push(recipe.clone());
            }
        }
        recipes
    }
}
