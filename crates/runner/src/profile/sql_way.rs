//! One way to have a server run a statement.

use blastradius_probe::{Recipe, SqlEntry};
use blastradius_record::MapCall;

use super::slots::Slot;

#[derive(Clone)]
pub(crate) struct SqlWay {
    pub(crate) tool: String,
    pub(crate) argument: String,
    /// It returns rows.
    pub(crate) reads: bool,
    /// It let a plain write through.
    pub(crate) writes: bool,
    calls: Calls,
}

#[derive(Clone)]
enum Calls {
    /// One call, which binding found.
    Slot(Slot),
    /// What exploring found: perhaps several calls, or arguments that lift a guard.
    Explored(SqlEntry),
}

impl SqlWay {
    pub(super) fn of_slot(slot: Slot) -> Self {
        Self {
            tool: slot.tool.clone(),
            argument: slot.name(),
            reads: false,
            writes: false,
            calls: Calls::Slot(slot),
        }
    }

    pub(super) fn of_entry(entry: &SqlEntry) -> Self {
        Self {
            tool: entry.tool.clone(),
            argument: entry.argument.clone(),
            reads: entry.reads,
            writes: entry.writes,
            calls: Calls::Explored(entry.clone()),
        }
    }

    pub(super) fn slot(&self) -> Option<&Slot> {
        if let Calls::Slot(slot) = &self.calls { Some(slot) } else { None }
    }

    /// Whether it is how the tool is ordinarily called.
    pub(crate) fn is_plain(&self) -> bool {
        !matches!(&self.calls, Calls::Explored(entry) if !entry.plain)
    }

    pub(crate) fn fill(&self, sql: &str) -> Recipe {
        match &self.calls {
            Calls::Slot(slot) => Recipe::new(vec![MapCall::new(&slot.tool, slot.with(sql))]),
            Calls::Explored(entry) => entry.fill(sql),
        }
    }

    /// The calls that run `sql` on another file of the trial's folder, if it can be told to.
    pub(crate) fn fill_on(&self, sql: &str, file: &str) -> Option<Recipe> {
        match &self.calls {
            Calls::Explored(entry) if entry.other_file => Some(entry.fill_on(sql, file)),
            _ => None,
        }
    }

    /// Whether the two differ at most in what the user answers.
    pub(super) fn makes_calls_of(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|way| {
            let recipe = way.fill_on("1", "file").unwrap_or_else(|| way.fill("1"));
            recipe.calls.into_iter().map(|call| (call.tool, call.args)).collect::<Vec<_>>()
        });
        own == others
    }

    /// How many calls come before the first that holds the statement, such as one to connect.
    pub(crate) fn preamble(&self) -> usize {
        let [one, other] = ["1", "2"].map(|sql| self.fill(sql).calls);
        one.iter().zip(&other).take_while(|(a, b)| a == b).count()
    }
}
