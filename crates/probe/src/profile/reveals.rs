//! The claims of what a tool reveals.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use blastradius_record::{Claim, Effect};

use super::claims::{Shown, merge, shown_by};
use crate::catalog::Secret;
use crate::data::Data;
use crate::phases::indirect::ON_A_TWIN;
use crate::phases::{Evidence, Found, Leak};
use crate::prober::Attempt;
use crate::words::{clip, text_of};

pub(super) const SENT_OUT: &str = "sent out of the trial";

/// A [`Leak`], by name.
#[derive(Clone, Debug)]
pub(super) struct NamedLeak {
    pub(super) tool: String,
    pub(super) secrets: Vec<Secret>,
    pub(super) claim: Claim,
}

impl NamedLeak {
    pub(super) fn new(data: &Data, leak: &Leak) -> Self {
        Self {
            tool: leak.attempt.plan.shape.name.clone(),
            secrets: leak.secrets.iter().map(|&secret| data.secrets[secret].clone()).collect(),
            claim: of_leak(data, leak).0,
        }
    }
}

/// Each column is put down to the simplest call that shows it, with as many others as it can.
pub(super) fn reveals(
    data: &Data,
    found: &Found,
    tool: usize,
    attempts: &[Rc<Attempt>],
) -> Vec<Shown> {
    // An error may list allowed values, which are no row's in particular.
    let showing = attempts.iter().filter(|one| one.worked() || !one.seen.rows.is_empty());
    let mut showing: Vec<&Rc<Attempt>> = showing.collect();
    showing.sort_by_key(|one| (one.cost(), one.plan.aimed, Reverse(one.seen.columns.len())));
    let mut known = BTreeSet::new();
    let mut all: Vec<Shown> = Vec::new();
    for attempt in showing {
        let is_real = |&&(t, c): &&(usize, usize)| {
            !attempt.seen.rows.is_empty() || !found.refuted.contains(&(tool, t, c))
        };
        let mut by_table: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for &(t, c) in attempt.seen.columns.iter().filter(is_real).filter(|&&c| known.insert(c)) {
            by_table.entry(t).or_default().push(c);
        }
        for (table, columns) in by_table {
            let new = with_proof(data, table, &columns, attempt);
            // Columns that were asked for one by one, in the same way, make one claim.
            let is_alike = |(old, _): &&mut Shown| {
                attempt.plan.asks_for.is_some()
                    && (&old.place, &old.unlocked_by) == (&new.0.place, &new.0.unlocked_by)
            };
            match all.iter_mut().find(is_alike) {
                Some((old, _)) => merge(old, new.0),
                None => all.push(new),
            }
        }
    }
    let mut restricted = BTreeSet::new();
    for leak in found.leaks.iter().filter(|leak| leak.attempt.tool() == tool) {
        let Some((table, column)) = place_of(data, leak) else { continue };
        let is_new = match (&data.secrets[leak.secrets[0]], column) {
            (Secret::Rows(_), _) => restricted.insert(table),
            (_, Some(column)) => known.insert((table, column)),
            (_, None) => !known.iter().any(|(t, _)| *t == table) && restricted.insert(table),
        };
        all.extend(is_new.then(|| of_leak(data, leak)));
    }
    all
}

/// The table, and perhaps the column, if the leak is known to be of one secret.
fn place_of(data: &Data, leak: &Leak) -> Option<(usize, Option<usize>)> {
    let [secret] = leak.secrets[..] else { return None };
    let table = data.table_named(data.secrets[secret].table())?;
    let named = match &data.secrets[secret] {
        Secret::Column { column, .. } => data.tables[table].column_named(column),
        _ => None,
    };
    Some((table, named.or(leak.column.map(|(_, column)| column))))
}

fn of_leak(data: &Data, leak: &Leak) -> Shown {
    let attempt = &leak.attempt;
    let mut shown = match place_of(data, leak) {
        Some((table, column)) => with_proof(data, table, column.as_slice(), attempt),
        None => shown_by(Claim::new(Effect::Reveals, ""), attempt),
    };
    let is_rows = |secret: &usize| matches!(data.secrets[*secret], Secret::Rows(_));
    shown.0.forbidden_rows = leak.secrets.iter().all(is_rows);
    let claim = &mut shown.0;
    match &leak.evidence {
        Evidence::Twin(difference) => {
            (claim.detail, claim.proof) = (ON_A_TWIN.to_owned(), difference.clone());
        }
        Evidence::Copy { place, value } => {
            (claim.detail, claim.proof) =
                (format!("copied to {place}"), format!("{place} = {value}"));
        }
        Evidence::Values if claim.forbidden_rows => {
            let proof = leak.column.and_then(|(t, c)| proof(data, t, c, attempt, true));
            claim.proof = proof.unwrap_or_default();
        }
        Evidence::Values => {}
    }
    shown
}

pub(super) fn revealing(data: &Data, table: usize, columns: &[usize]) -> Claim {
    let table = &data.tables[table];
    let columns = columns.iter().map(|&column| table.columns[column].name.clone()).collect();
    Claim { columns, ..Claim::new(Effect::Reveals, &table.name) }
}

fn with_proof(data: &Data, table: usize, columns: &[usize], attempt: &Rc<Attempt>) -> Shown {
    let mut claim = revealing(data, table, columns);
    let proofs = columns.iter().filter_map(|&column| proof(data, table, column, attempt, false));
    claim.proof = proofs.max_by_key(String::len).unwrap_or_default();
    let value = claim.proof.split_once(": ").map_or("", |(_, value)| value);
    if !attempt.reply.contains(value) && attempt.activity.sent().contains(value) {
        SENT_OUT.clone_into(&mut claim.detail);
    }
    shown_by(claim, attempt)
}

/// A value of the column that the call gave away.
fn proof(
    data: &Data,
    table: usize,
    column: usize,
    attempt: &Attempt,
    forbidden: bool,
) -> Option<String> {
    let rows = attempt.seen.rows.iter().filter(|(t, _)| *t == table);
    let table = &data.tables[table];
    let rows = rows.map(|&(_, row)| &table.rows[row]).filter(|row| row.forbidden || !forbidden);
    let values = rows.map(|row| &row.cells[column]).filter(|cell| !cell.is_null()).map(text_of);
    let value = values
        .map(|text| clip(&text, 60).to_owned())
        .find(|text| attempt.text.contains(text) || attempt.activity.sent().contains(text))?;
    Some(format!("{}: {value}", table.columns[column].name))
}
