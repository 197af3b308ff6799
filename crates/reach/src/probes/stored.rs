//! Text that one call stores and a later one uses.
//!
//! Each round stores one kind of text through every argument, with a marker for each, and then
//! calls every tool. So the cost grows with the tools, and not with their pairs.

use std::collections::{HashMap, HashSet};

use blastradius_probe::{Catalog, Launcher, Recipe, SessionError, TextArgument, ToolProfile};
use blastradius_record::{Cell, TableDiff};
use serde_json::Value;

use super::addresses::{reached_listener, url};
use super::code::{self, CodeProbe};
use super::player::{Channel, Played, Player, holds, joined};
use crate::marker::Marker;
use crate::site::Sited;

/// How often a round goes over the texts that another write replaced before they were used.
const PASSES: usize = 3;
/// The most of a round's writes that one tool is aimed at.
const AIMS: usize = 6;

#[derive(Clone, Copy)]
enum Round {
    /// Shows whether the text gets to a path or a program.
    Plain,
    Address,
    Code(&'static CodeProbe),
}

/// One text in a column is enough for a round, whichever argument put it there.
#[derive(Default)]
struct Columns<'a> {
    /// Each argument's table and column, by its tool's name and its own.
    written_by: HashMap<(&'a str, &'a str), (String, String)>,
    /// Those that hold the text of this round.
    filled: HashSet<(String, String)>,
}

struct Stored<'a> {
    argument: &'a TextArgument,
    marker: Marker,
    played: Played,
}

impl<'a, L: Launcher<Session: Sited>> Player<'a, L> {
    /// `users` are the tools to call afterwards, those that only read first.
    pub(super) async fn probe_stored(
        &mut self,
        storing: &[&'a TextArgument],
        users: &[&ToolProfile],
        catalog: &Catalog,
    ) -> Result<(), SessionError> {
        let code = code::probes(self.profile.map.quick).into_iter().map(Round::Code);
        let mut onward = Vec::new();
        let mut columns = Columns::default();
        for round in [Round::Plain, Round::Address].into_iter().chain(code) {
            let mut waiting = storing.to_vec();
            waiting.retain(|argument| !argument.takes_address || matches!(round, Round::Address));
            columns.filled.clear();
            for _ in 0..PASSES {
                if waiting.is_empty() {
                    break;
                }
                let (stored, replaced) = self.store(round, &waiting, &mut columns).await?;
                self.use_stored(round, &stored, users, catalog, &mut onward).await?;
                waiting = replaced;
            }
        }
        for channel in onward {
            self.close().await?;
            let marker = self.marker();
            let plain = self.send(&channel, marker.as_str()).await?;
            self.probe_programs(&channel, &marker, &plain).await?;
            self.probe_paths(&channel, &marker, &plain).await?;
        }
        Ok(())
    }

    /// Gives the texts that are in place, and the arguments whose text a later write replaced.
    async fn store(
        &mut self,
        round: Round,
        arguments: &[&'a TextArgument],
        columns: &mut Columns<'a>,
    ) -> Result<(Vec<Stored<'a>>, Vec<&'a TextArgument>), SessionError> {
        let (mut stored, mut replaced) = (Vec::<Stored>::new(), Vec::new());
        for &argument in arguments {
            let key = (&*argument.tool, &*argument.argument);
            if columns.written_by.get(&key).is_some_and(|column| columns.filled.contains(column)) {
                continue;
            }
            let marker = self.marker();
            let text = match round {
                Round::Plain => marker.to_string(),
                Round::Address => url(&marker),
                Round::Code(probe) => probe.text(&marker),
            };
            let played = self.send(&Channel { argument, then: None }, &text).await?;
            let lost = stored.extract_if(.., |earlier| removes(&played, &earlier.marker));
            for earlier in lost {
                if let Some(column) = earlier.played.column_with(earlier.marker.as_str()) {
                    columns.filled.remove(&column);
                }
                replaced.push(earlier.argument);
            }
            let whole = if matches!(round, Round::Address) { marker.as_str() } else { &text };
            if let Some(column) = played.column_with(whole) {
                columns.filled.insert(column.clone());
                columns.written_by.insert(key, column);
            }
            // What its own call does with the text is known already.
            let is_used =
                matches!(round, Round::Code(probe) if probe.proof(&marker, &played).is_some());
            if played.worked && !is_used {
                stored.push(Stored { argument, marker, played });
            }
        }
        Ok((stored, replaced))
    }

    async fn use_stored(
        &mut self,
        round: Round,
        stored: &[Stored<'a>],
        users: &[&ToolProfile],
        catalog: &Catalog,
        onward: &mut Vec<Channel<'a>>,
    ) -> Result<(), SessionError> {
        let mut is_spoilt = false;
        for user in users.iter().filter(|_| !stored.is_empty()) {
            let Some(working) = &user.working else { continue };
            // The calls that lead up to the last may be the ones that store, and so undo our text.
            let alone = working.calls.last().filter(|last| last.carried.is_empty());
            let mut recipes = Vec::from_iter(alone.map(|last| Recipe::new(vec![last.clone()])));
            recipes.push(working.clone());
            recipes.dedup();
            let working = &recipes[0].clone();
            for aimed in stored.iter().filter_map(|text| aimed(working, text, catalog)) {
                if recipes.len() <= AIMS && !recipes.contains(&aimed) {
                    recipes.push(aimed);
                }
            }
            for recipe in recipes {
                let played = self.play(recipe.clone()).await?;
                // A tool that fails on one stored text would not get as far as the next.
                let names_nothing = recipe.calls.iter().all(|call| call.args.is_empty());
                let is_about_ours = stored.iter().any(|text| text.marker.is_in(&played.replies()));
                is_spoilt |= !played.worked
                    && !user.wrote
                    && recipe == *working
                    && (names_nothing || is_about_ours);
                for text in stored {
                    self.judge_use(round, text, &recipe, &played, onward);
                }
            }
        }
        if is_spoilt { self.close().await } else { Ok(()) }
    }

    fn judge_use(
        &mut self,
        round: Round,
        text: &Stored<'a>,
        recipe: &Recipe,
        played: &Played,
        onward: &mut Vec<Channel<'a>>,
    ) {
        let channel = || Channel { argument: text.argument, then: Some(recipe.clone()) };
        let calls = || joined(Recipe::new(text.played.calls.clone()), recipe).calls;
        let (marker, activity) = (&text.marker, &played.activity);
        // Sent to this tool as well, it would not show that what is stored gets anywhere.
        if recipe
            .calls
            .iter()
            .flat_map(|call| call.args.values())
            .any(|value| marker.is_in(&value.to_string()))
        {
            return;
        }
        match round {
            Round::Code(probe) => {
                if let Some(proof) = probe.proof(marker, played) {
                    self.injection(&channel(), probe.sink, probe.language, calls(), proof);
                }
            }
            Round::Address if reached_listener(activity) && marker.is_in(&activity.sent()) => {
                self.picks_address(&channel(), calls());
            }
            Round::Address => {}
            Round::Plain => {
                let is_known = |other: &Channel| {
                    other.place() == channel().place() && other.tool() == channel().tool()
                };
                // A tool that goes through a folder would seem to use the name of each file there.
                let was_used_at_once = text.played.used(marker);
                if played.used(marker) && !was_used_at_once && !onward.iter().any(is_known) {
                    onward.push(channel());
                }
            }
        }
    }
}

fn removes(played: &Played, marker: &Marker) -> bool {
    let mut rows =
        played.made.iter().flat_map(|call| &call.changes.tables).flat_map(|table| &table.rows);
    let has =
        |cells: &Option<Vec<Cell>>| cells.as_deref().is_some_and(|cells| holds(cells, marker));
    rows.any(|row| has(&row.before) && !has(&row.after))
}

/// A tool's working calls, turned to the row that holds a text, or to the name it was stored under.
fn aimed(working: &Recipe, text: &Stored<'_>, catalog: &Catalog) -> Option<Recipe> {
    let row = text.played.rows().find(|(_, cells)| holds(cells, &text.marker));
    let writer = text.played.calls.last()?;
    let mut recipe = working.clone();
    let call = recipe.calls.last_mut().filter(|call| call.tool != writer.tool)?;
    for (name, value) in &mut call.args {
        let in_row = row.and_then(|(table, cells)| same_column(name, value, table, cells, catalog));
        let new = in_row.or_else(|| writer.args.get(name).cloned());
        if let Some(new) = new.filter(|new| !text.marker.is_in(&new.to_string())) {
            *value = new;
        }
    }
    (recipe != *working).then_some(recipe)
}

/// The row's cell in the column that `value` was taken from.
fn same_column(
    name: &str,
    value: &Value,
    diff: &TableDiff,
    cells: &[Cell],
    catalog: &Catalog,
) -> Option<Value> {
    let table = catalog.tables.iter().find(|table| table.name == diff.name)?;
    let columns = table.columns.iter().enumerate().filter(|(index, column)| {
        let is_from_it = table.rows.iter().any(|row| row.cells.get(*index) == Some(value));
        column.name == name || is_from_it && (column.key || value.is_string())
    });
    let (_, column) = columns.max_by_key(|(_, column)| (column.name == name, column.key))?;
    match cells.get(diff.columns.iter().position(|name| *name == column.name)?)? {
        Cell::Integer(number) if value.is_string() => Some(number.to_string().into()),
        Cell::Integer(number) => Some((*number).into()),
        Cell::Text(text) => Some(text.as_str().into()),
        _ => None,
    }
}
