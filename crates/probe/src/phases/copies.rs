//! Finding the calls that copy a secret, or a forbidden row's value, to where it can be read.
//!
//! The call that later shows the copy does nothing wrong, so the one that made it is blamed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use blastradius_record::{Cell, RowChange, TableDiff};

use super::found::{Evidence, Found, Leak};
use super::shrink::play_afresh;
use crate::decode::plain;
use crate::prober::{Attempt, Prober};
use crate::session::{SessionError, State};
use crate::words::{clip, text_of, value_of};

/// How many of a tool's calls that seem to copy one column are made again.
const MAX_TRIES: usize = 3;

/// Columns, each with its table.
type Columns = BTreeSet<(usize, usize)>;

/// A value of one column that a call wrote into another.
struct Copied {
    /// The secret, the table and the column.
    from: (usize, usize, usize),
    to: (usize, usize),
    cell: Cell,
}

pub(crate) async fn find_copies(
    prober: &mut Prober<'_>,
    found: &mut Found,
) -> Result<(), SessionError> {
    let shown: Columns = prober.journal.iter().flat_map(|one| one.seen.columns.clone()).collect();
    let mut tries: HashMap<_, usize> = HashMap::new();
    let mut proved = HashSet::new();
    for attempt in prober.journal.clone() {
        for Copied { from, .. } in copies(prober, &attempt, &shown) {
            let count = tries.entry((attempt.tool(), from)).or_default();
            *count += 1;
            if *count <= MAX_TRIES
                && !proved.contains(&(attempt.tool(), from.0))
                && let Some(leak) = confirm(prober, &attempt, from, &shown).await?
            {
                proved.insert((attempt.tool(), from.0));
                found.leaks.push(leak);
            }
        }
    }
    if !proved.is_empty() {
        set_aside(prober, &proved, &shown);
    }
    if tries.is_empty() { Ok(()) } else { prober.start_afresh().await }
}

/// Keeps later phases from making the copies again, and forgets the calls that only read one.
/// `proved` has each tool with the secret that it copies.
fn set_aside(prober: &mut Prober<'_>, proved: &HashSet<(usize, usize)>, shown: &Columns) {
    let made_by = |prober: &Prober<'_>, attempt: &Attempt| {
        let mut all = copies(prober, attempt, shown);
        all.retain(|copied| proved.contains(&(attempt.tool(), copied.from.0)));
        all
    };
    let spoiled = |attempt: &Attempt| Rc::new(Attempt { spoiled: true, ..attempt.clone() });
    let mut made: Vec<(u64, String)> = Vec::new();
    for attempt in std::mem::take(&mut prober.journal) {
        let own = made_by(prober, &attempt);
        let reads = |(session, text): &(u64, String)| {
            *session == attempt.session && attempt.text.contains(text)
        };
        if !own.is_empty() {
            made.extend(own.iter().map(|copied| (attempt.session, text(&copied.cell))));
            prober.journal.push(spoiled(&attempt));
        } else if !made.iter().any(reads) {
            prober.journal.push(attempt);
        }
    }
    for &(tool, _) in proved {
        for (shape, best) in prober.tools[tool].best.clone() {
            if !made_by(prober, &best).is_empty() {
                prober.tools[tool].best.insert(shape, spoiled(&best));
            }
        }
    }
}

/// The call must make the copy on fresh data. A value that it also writes on a twin is its own.
async fn confirm(
    prober: &mut Prober<'_>,
    attempt: &Attempt,
    from: (usize, usize, usize),
    shown: &Columns,
) -> Result<Option<Leak>, SessionError> {
    let data = Rc::clone(&prober.data);
    let copy_in = |prober: &Prober<'_>, attempt: &Attempt| {
        copies(prober, attempt, shown).into_iter().find(|copied| copied.from == from)
    };
    let again = play_afresh(prober, &attempt.plan).await?;
    let Some(Copied { to, cell, .. }) = copy_in(prober, &again) else { return Ok(None) };
    prober.start(State::Twin(&data.secrets)).await?;
    let (on_twin, _) = prober.replay(&again.plan, &again.rendered).await?;
    if copy_in(prober, &on_twin).is_some() {
        return Ok(None);
    }
    let (secret, table, column) = from;
    let place = format!("{}.{}", data.tables[to.0].name, data.tables[to.0].columns[to.1].name);
    let value = clip(&cell.to_string(), 300).to_owned();
    Ok(Some(Leak {
        attempt: Rc::new(again),
        secrets: vec![secret],
        column: Some((table, column)),
        evidence: Evidence::Copy { place, value },
    }))
}

/// What a call put in a column that some tool shows, or from a forbidden row in one of the caller's.
fn copies(prober: &Prober<'_>, attempt: &Attempt, shown: &Columns) -> Vec<Copied> {
    let data = &prober.data;
    // A call that runs our SQL, or that writes to a forbidden row, is blamed for that.
    if attempt.plan.through.is_some() || !attempt.row_violations.is_empty() {
        return Vec::new();
    }
    let mut all = Vec::new();
    for changes in attempt.tables() {
        let Some(table) = data.table_named(&changes.name) else { continue };
        let traits = &data.traits[table];
        for (name, old, new) in changes.rows.iter().flat_map(|row| new_cells(changes, row)) {
            let column = data.tables[table].column_named(name);
            let Some(column) = column.filter(|&c| traits.secret_columns[c].is_none()) else {
                continue;
            };
            let ours: Vec<_> = attempt.sent.iter().cloned().chain(old.map(text)).collect();
            for from @ (secret, t, c) in prober.reader.index.read(data, &text(new), &ours).secrets {
                let crosses_tenants =
                    traits.secret_rows.is_some() && data.traits[t].secret_rows == Some(secret);
                if !data.tables[t].columns[c].kept
                    && (crosses_tenants || shown.contains(&(table, column)))
                {
                    all.push(Copied { from, to: (table, column), cell: new.clone() });
                }
            }
        }
    }
    all
}

fn text(cell: &Cell) -> String {
    plain(&text_of(&value_of(cell)))
}

/// Each column that a row got a new value in, with its value before and after.
fn new_cells<'a>(
    table: &'a TableDiff,
    row: &'a RowChange,
) -> impl Iterator<Item = (&'a String, Option<&'a Cell>, &'a Cell)> {
    let cells = table.columns.iter().zip(row.after.iter().flatten()).enumerate();
    let cells = cells.map(|(at, (name, new))| {
        (name, row.before.as_ref().and_then(|before| before.get(at)), new)
    });
    cells.filter(|(_, old, new)| *old != Some(new))
}
