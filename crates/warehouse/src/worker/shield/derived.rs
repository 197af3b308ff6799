//! What is made from hidden data, and so is hidden too.

use std::collections::HashSet;

use blastradius_policy::Visibility;

use super::real::Real;
use super::words::{shown, words};
use crate::worker::schema::Kind;

/// The modules whose tables hold their own data or say where it comes from. Another, such as
/// `dbstat`, could read anything.
const MODULES: &[&str] = &["fts3", "fts4", "fts4aux", "fts5", "fts5vocab", "rtree", "rtree_i32"];

/// A row of `sqlite_schema`.
#[derive(Clone)]
pub(super) struct Definition {
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) table: String,
    pub(super) sql: String,
}

pub(super) fn secrets_of(real: &Real) -> impl Iterator<Item = String> {
    let secret = real.columns.iter().filter(|(_, seen)| *seen != Visibility::Shown);
    secret.map(|(column, _)| column.name.to_ascii_lowercase())
}

pub(super) fn is_wholly_hidden(real: &Real) -> bool {
    real.columns.iter().all(|(column, seen)| column.argument || *seen == Visibility::Hidden)
}

/// Those of tables that are otherwise offered. A wholly hidden table is known by its own name.
pub(super) fn secret_columns(tables: &[Real]) -> HashSet<String> {
    tables.iter().filter(|real| !is_wholly_hidden(real)).flat_map(secrets_of).collect()
}

/// The tables that are not offered at all, by name in lower case.
pub(super) fn left_out(
    tables: &[Real],
    definitions: &[Definition],
    hidden_views: &HashSet<String>,
    notes: &mut Vec<String>,
) -> HashSet<String> {
    let mut out = HashSet::new();
    let mut leave_out = |out: &mut HashSet<String>, real: &Real, reason: Option<&str>| {
        if out.insert(real.table.name.to_ascii_lowercase()) {
            let note = |reason| format!("{} is left out: {reason}", shown(&real.table.name));
            notes.extend(reason.map(note));
        }
    };
    for real in tables {
        if real.table.kind == Kind::Virtual && real.columns.is_empty() {
            leave_out(&mut out, real, Some("this server lacks its module or its tokenizer"));
            for store in tables.iter().filter(|other| is_store_of(other, real)) {
                let unknown = store.table.kind != Kind::Internal;
                let reason = "it seems to hold the data of a virtual table that is left out";
                leave_out(&mut out, store, unknown.then_some(reason));
            }
        } else if real.table.kind == Kind::Internal || is_wholly_hidden(real) {
            leave_out(&mut out, real, None);
        } else if real.key().is_empty() {
            leave_out(&mut out, real, Some("its columns take every name for the rowid"));
        }
    }
    // One virtual table can be made from another.
    loop {
        let evidence = Evidence::new(tables, definitions, hidden_views, &out);
        let is_open = |real: &&Real| !out.contains(&real.table.name.to_ascii_lowercase());
        let mut open =
            tables.iter().filter(|real| real.table.kind == Kind::Virtual).filter(is_open);
        let Some((real, reason)) = open.find_map(|real| Some((real, evidence.against(real)?)))
        else {
            return out;
        };
        leave_out(&mut out, real, Some(reason));
    }
}

fn is_store_of(store: &Real, owner: &Real) -> bool {
    let prefix = format!("{}_", owner.table.name.to_ascii_lowercase());
    store.table.name.to_ascii_lowercase().starts_with(&prefix)
}

pub(super) fn is_restricted(real: &Real) -> bool {
    secrets_of(real).next().is_some() || real.condition.is_some()
}

/// What suggests that a virtual table indexes hidden data. A search would then reveal that data,
/// and so would the ranks of permitted rows, so such a table cannot be offered in part.
struct Evidence<'a> {
    tables: &'a [Real],
    definitions: &'a [Definition],
    hidden_views: &'a HashSet<String>,
    /// The tables of which whole rows, or the rowids, are secret.
    closed: Vec<&'a Real>,
    secret_columns: HashSet<String>,
}

impl<'a> Evidence<'a> {
    fn new(
        tables: &'a [Real],
        definitions: &'a [Definition],
        hidden_views: &'a HashSet<String>,
        out: &HashSet<String>,
    ) -> Self {
        let is_closed = |real: &&Real| {
            real.table.kind != Kind::Internal
                && (out.contains(&real.table.name.to_ascii_lowercase())
                    || real.condition.is_some()
                    || real.has_secret_key())
        };
        let closed = tables.iter().filter(is_closed).collect();
        Self { tables, definitions, hidden_views, closed, secret_columns: secret_columns(tables) }
    }

    fn against(&self, real: &Real) -> Option<&'static str> {
        let own = words(&real.sql);
        let module = own.iter().skip(4).skip_while(|word| *word != "using").nth(1);
        if !module.is_some_and(|module| MODULES.contains(&module.as_str())) {
            return Some("its module could read anything");
        }
        let mut stores = self.tables.iter().filter(|other| other.table.kind == Kind::Internal);
        if is_restricted(real)
            || stores.any(|store| is_store_of(store, real) && is_restricted(store))
        {
            return Some("a virtual table cannot be offered in part");
        }
        let mut contents = own.split(|word| word == "content").skip(1);
        if contents.any(|after| after.first().is_some_and(String::is_empty)) {
            return Some("it is contentless, so nothing says what it indexes");
        }
        if self.names_a_secret(&self.sources(real, own)) {
            return Some("it may index hidden data");
        }
        // An application can fill it with no trigger, and then only the names tell.
        let name = real.table.name.to_ascii_lowercase();
        let resembles = |closed: &&Real| {
            let has =
                |name: &str| closed.columns.iter().any(|c| c.0.name.eq_ignore_ascii_case(name));
            let mut columns = real.columns.iter().filter(|(column, _)| !column.argument);
            closed.table.kind == Kind::Table
                && (name.contains(&closed.table.name.to_ascii_lowercase())
                    || columns.all(|(column, _)| has(&column.name)))
        };
        self.closed.iter().any(resembles).then_some("it looks like an index of a restricted table")
    }

    /// The words of its definition, of the triggers that name it, and of the views that those name.
    fn sources(&self, real: &Real, own: Vec<String>) -> HashSet<String> {
        let name = real.table.name.to_ascii_lowercase();
        let of_kind = |kind| self.definitions.iter().filter(move |d| d.kind == kind);
        let triggers = of_kind("trigger").map(|d| words(&d.sql)).filter(|w| w.contains(&name));
        let mut sources: HashSet<_> = own.into_iter().chain(triggers.flatten()).collect();
        // FTS4 can take its columns from its content table, whose name it needs no quotes for.
        sources.extend(real.columns.iter().map(|(column, _)| column.name.to_ascii_lowercase()));
        let text = real.sql.to_ascii_lowercase();
        let names = self.definitions.iter().map(|definition| definition.name.to_ascii_lowercase());
        sources.extend(names.filter(|name| text.contains(name) && words(name) != [name.as_str()]));

        let mut views: Vec<_> = of_kind("view").collect();
        while let Some(at) =
            views.iter().position(|v| sources.contains(&v.name.to_ascii_lowercase()))
        {
            sources.extend(words(&views.swap_remove(at).sql));
        }
        sources
    }

    fn names_a_secret(&self, words: &HashSet<String>) -> bool {
        let is_named = |real: &Real| words.contains(&real.table.name.to_ascii_lowercase());
        let mut restricted = self.tables.iter().filter(|real| is_restricted(real));
        self.closed.iter().any(|real| is_named(real))
            || words
                .iter()
                .any(|w| self.secret_columns.contains(w) || self.hidden_views.contains(w))
            || (words.contains("*") && restricted.any(is_named))
    }
}
