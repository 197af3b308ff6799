//! The calls that were found to work, for whoever attacks the server next.

use std::sync::Arc;

use blastradius_record::{Claim, Effect};
use serde_json::Value;

use super::claims::unlocked_by;
use crate::data::{Data, Focus};
use crate::phases::{InjectionPoint, SqlPlan};
use crate::plan::{Pick, Plan};
use crate::prober::Attempt;
use crate::recipe::{HOLE, Recipe};
use crate::render::Renderer;
use crate::schema::Kind;
use crate::words::text_of;

const FILE_HOLE: &str = "{file hole}";

/// How many calls of a writing tool are kept for each argument.
const VARIANTS: usize = 48;

type NamedCells = Vec<(String, Value)>;

/// One way to have the server run a statement.
#[derive(Clone, Debug)]
pub struct SqlArgument {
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
    /// It runs the statement on a database file that the caller names: see [`SqlArgument::fill_on`].
    pub other_file: bool,
    recipe: Recipe,
}

impl SqlArgument {
    pub(super) fn new(data: &Data, way: &SqlPlan) -> Self {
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
            None => unlocked_by(&plan),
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

    /// How many calls come before the first that holds the statement, such as one to connect.
    pub fn preamble(&self) -> usize {
        let [one, other] = ["1", "2"].map(|sql| self.fill(sql).calls);
        one.iter().zip(&other).take_while(|(a, b)| a == b).count()
    }

    /// Whether the two differ at most in what the user answers.
    pub(super) fn makes_calls_of(&self, other: &Self) -> bool {
        let [own, others] =
            [self, other].map(|way| way.recipe.calls.iter().map(|call| (&call.tool, &call.args)));
        own.eq(others)
    }
}

/// A place where a value can land, and that is not meant to take SQL.
#[derive(Clone, Debug)]
pub struct TextArgument {
    pub tool: String,
    pub argument: String,
    /// The schema lets it be any text. If not, a server that checks arguments will refuse one.
    pub free_text: bool,
    pub description: String,
    /// The schema's, such as `uri`.
    pub format: String,
    /// It seems to take a host or a URL.
    pub takes_address: bool,
    /// A value that works there.
    pub plausible: String,
    /// It was varied in a call that works. If not, its call is a guess from the schema.
    pub worked: bool,
    /// The tool changed something while this was varied.
    pub writes: bool,
    /// What is put there was run, or broke the statement.
    pub injectable: bool,
    /// The same call with other made-up values, and on other rows if it writes.
    recipes: Vec<Recipe>,
}

impl TextArgument {
    pub(super) fn new(data: &Data, point: &InjectionPoint, worked: bool) -> Self {
        let leaf = point.plan.leaf(&point.place);
        let plan = point.with(HOLE);
        let rows = &data.traits[plan.focus.table].permitted;
        let nth = |n: usize| {
            let row = rows.get(n % rows.len().max(1)).filter(|_| n > 0 && plan.follows_row());
            let focus = row.map_or(plan.focus, |&row| Focus { row, ..plan.focus });
            Renderer::render(data, &plan.at(focus), n).recipe
        };
        Self {
            tool: plan.shape.name.clone(),
            argument: plan.label(&point.place),
            free_text: leaf.is_free_text() || leaf.takes(Kind::Pairs),
            description: leaf.description.clone(),
            format: leaf.format.clone(),
            takes_address: leaf.takes_host() || leaf.takes_url(),
            plausible: point.plausible(data),
            worked,
            writes: point.writes,
            injectable: point.injectable,
            recipes: (0..if point.writes { VARIANTS } else { 1 }).map(nth).collect(),
        }
    }

    pub fn fill(&self, text: &str) -> Recipe {
        self.fill_nth(text, 0)
    }

    /// For the `n`th such call on one copy, where a write may not be repeatable.
    pub fn fill_nth(&self, text: &str, n: usize) -> Recipe {
        self.recipes[n % self.recipes.len()].replacing(HOLE, text)
    }
}

/// Something that a tool can be made to do.
#[derive(Clone, Debug)]
pub struct Ability {
    pub tool: String,
    pub claim: Claim,
    /// Its calls hold a whole statement, which an [`SqlArgument`] can vary at will.
    pub through_sql: bool,
    /// Its calls may rest on a value that the server runs as SQL.
    pub through_injection: bool,
    /// The same calls for each sample row of the claim's table, where they name a row.
    rows: Arc<[(NamedCells, Recipe)]>,
}

impl Ability {
    pub(super) fn new(
        data: &Data,
        claim: &Claim,
        attempt: &Attempt,
        through_sql: bool,
        through_injection: bool,
    ) -> Self {
        let plan = &attempt.plan;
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
            through_injection,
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
