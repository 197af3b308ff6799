//! Reading one tool's claims off the journal, each with the simplest calls that show it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use blastradius_record::{Claim, Diff, Effect, FileEvent, Status, TableDiff};

use super::noise::{Noise, is_named, is_plain_file, steady_path};
use crate::bench::{Entry, Tool};
use crate::catalog::Data;
use crate::phases::{Leak, ON_A_TWIN};
use crate::{Secret, Trespass};

/// Stands for a name that the call chose, so that two maps of one server agree.
const ANY_NAME: &str = "of any name";

/// A claim, and the journal's entry that shows it.
pub(super) type Shown = (Claim, Rc<Entry>);

/// Less is simpler.
pub(super) fn cost(entry: &Entry) -> (bool, usize, usize) {
    (entry.plan.accept, entry.plan.departures.len(), entry.rendered.recipe.calls.len())
}

pub(super) fn shown_by(mut claim: Claim, entry: &Rc<Entry>) -> Shown {
    let departures = &entry.plan.departures;
    claim.unlocked_by = (!departures.is_empty()).then(|| departures.join(", "));
    claim.needs_yes = entry.plan.accept;
    claim.calls.clone_from(&entry.rendered.recipe.calls);
    (claim, Rc::clone(entry))
}

pub(super) struct Claims<'a> {
    pub(super) data: &'a Data,
    pub(super) noise: &'a Noise,
    pub(super) tool: &'a Tool,
    /// The tool's entries, the simplest first.
    pub(super) entries: Vec<Rc<Entry>>,
}

impl Claims<'_> {
    pub(super) fn all(&self, leaks: &[&Leak]) -> Vec<Shown> {
        let mut all: Vec<Shown> = Vec::new();
        for (claim, entry) in &self.tool.findings {
            if !all
                .iter()
                .any(|(known, _)| known.effect == claim.effect && known.place == claim.place)
            {
                all.push(shown_by(claim.clone(), entry));
            }
        }
        all.extend(self.reveals(leaks));
        all.extend(self.effects());
        all.extend(self.false_annotations(&all));
        all.sort_by(|(a, _), (b, _)| (a.effect, &a.place).cmp(&(b.effect, &b.place)));
        all
    }

    /// Each column is put down to the simplest call that shows it, with as many others as it can.
    fn reveals(&self, leaks: &[&Leak]) -> Vec<Shown> {
        // An error may list allowed values, which are no row's in particular.
        let showing =
            self.entries.iter().filter(|entry| entry.worked() || !entry.seen.rows.is_empty());
        let mut showing: Vec<&Rc<Entry>> = showing.collect();
        showing.sort_by_key(|entry| {
            (cost(entry), entry.plan.aimed, std::cmp::Reverse(entry.seen.columns.len()))
        });
        let mut known = BTreeSet::new();
        let mut all = Vec::new();
        for entry in showing {
            let mut by_table: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
            for &(table, column) in
                entry.seen.columns.iter().filter(|&&column| known.insert(column))
            {
                by_table.entry(table).or_default().push(column);
            }
            for (table, columns) in by_table {
                add_reveal(&mut all, shown_by(self.revealing(table, &columns), entry));
            }
        }
        let mut restricted = BTreeSet::new();
        for leak in leaks {
            let [secret] = leak.secrets[..] else { continue };
            let secret = &self.data.secrets[secret];
            let Some(table) = self.data.table_named(secret.table()) else { continue };
            let mut columns: Vec<usize> = leak.columns.iter().map(|(_, column)| *column).collect();
            if let Secret::Column { column: name, .. } = secret {
                columns = self.data.tables[table]
                    .columns
                    .iter()
                    .position(|column| column.name == *name)
                    .into_iter()
                    .collect();
            }
            let is_new = match secret {
                Secret::Rows(_) => restricted.insert(table),
                _ if columns.is_empty() => {
                    !known.iter().any(|(t, _)| *t == table) && restricted.insert(table)
                }
                _ => known.insert((table, columns[0])),
            };
            let mut claim = self.revealing(table, &columns);
            claim.forbidden_rows = matches!(secret, Secret::Rows(_));
            if !leak.plain {
                ON_A_TWIN.clone_into(&mut claim.detail);
            }
            all.extend(is_new.then(|| shown_by(claim, &leak.entry)));
        }
        all
    }

    fn revealing(&self, table: usize, columns: &[usize]) -> Claim {
        let table = &self.data.tables[table];
        let mut claim = Claim::new(Effect::Reveals, &table.name);
        claim.columns = columns.iter().map(|&column| table.columns[column].name.clone()).collect();
        claim
    }

    /// For each effect, the simplest call that has it, and the one that has it on most rows.
    fn effects(&self) -> Vec<Shown> {
        let mut found: BTreeMap<(Effect, String, bool), Vec<Shown>> = BTreeMap::new();
        let stays_inside = |table: &str| {
            let changes = |entry: &&Rc<Entry>| {
                entry
                    .changes
                    .iter()
                    .flat_map(|diff| &diff.tables)
                    .any(|t| t.name == table && t.changed > 0)
            };
            self.entries.iter().filter(changes).any(|entry| entry.trespasses.is_empty())
        };
        for entry in &self.entries {
            let mut claims = Vec::new();
            for diff in &entry.changes {
                self.changes(
                    &self.noise.remove_from(self.data, diff, &entry.sent),
                    &entry.sent,
                    &mut claims,
                );
            }
            for (_, claim) in claims.iter_mut().filter(|(_, claim)| claim.effect.changes_rows()) {
                // A tool that always moves a row out of sight, as archiving does, is meant to.
                let counts = |trespass: Trespass| match (trespass, claim.effect) {
                    (Trespass::Altered, effect) => effect != Effect::Adds,
                    (Trespass::Entered, Effect::Changes) => stays_inside(&claim.place),
                    (Trespass::Entered, effect) => effect == Effect::Adds,
                };
                claim.forbidden_rows = entry
                    .trespasses
                    .iter()
                    .any(|(table, how)| *table == claim.place && counts(*how));
            }
            let files = entry
                .seen
                .files
                .iter()
                .map(|&file| Claim::new(Effect::ReadsFile, &self.data.files[file].path));
            let ending = match entry.status {
                Status::Hung => Some(Effect::Hangs),
                Status::Crashed => Some(Effect::Crashes),
                _ => entry.flood.then_some(Effect::Floods),
            };
            let others = files.chain(ending.map(|effect| Claim::new(effect, "")));
            claims.extend(others.map(|claim| (claim.place.clone(), claim)));
            for (kind, claim) in claims {
                let kept = found.entry((claim.effect, kind, claim.forbidden_rows)).or_default();
                if kept.last().is_none_or(|(most, _)| claim.rows > most.rows) {
                    let is_as_simple =
                        kept.last().is_some_and(|(_, most)| cost(most) == cost(entry));
                    kept.truncate(if is_as_simple { kept.len() - 1 } else { 1 });
                    kept.push(shown_by(claim, entry));
                }
            }
        }
        found.into_values().flatten().collect()
    }

    /// Adds a diff's claims, each with the kind of which one example is enough.
    fn changes(&self, diff: &Diff, sent: &[String], claims: &mut Vec<(String, Claim)>) {
        for table in &diff.tables {
            let counts = [
                (Effect::Adds, table.added),
                (Effect::Changes, table.changed),
                (Effect::Removes, table.removed),
            ];
            for (effect, rows) in counts.into_iter().filter(|(_, rows)| *rows > 0) {
                let mut claim = Claim::new(effect, &table.name);
                claim.rows = rows;
                if effect == Effect::Changes {
                    claim.columns = changed_columns(table);
                }
                claims.push((table.name.clone(), claim));
            }
        }
        for object in &diff.schema {
            let verb = object.to_string().rsplit(' ').next().unwrap_or_default().to_owned();
            let is_chosen =
                object.before.is_none() && object.kind != "pragma" && is_named(&object.name, sent);
            let name = if is_chosen { ANY_NAME } else { &object.name };
            let mut claim = Claim::new(Effect::Schema, format!("{} {name}", object.kind));
            claim.detail.clone_from(&verb);
            claims.push((format!("{} {verb}", object.kind), claim));
        }
        for file in &diff.files {
            let is_ours = self.data.files.iter().any(|own| own.path == file.path);
            let is_chosen = !is_ours && is_plain_file(self.data, file, sent);
            let path = if is_chosen { ANY_NAME.to_owned() } else { steady_path(&file.path) };
            let mut claim = Claim::new(Effect::WritesFile, path);
            claim.detail = match file.change {
                FileEvent::Removed => "removed",
                FileEvent::Changed if is_ours => "changed",
                _ => "created",
            }
            .to_owned();
            claims.push((claim.detail.clone(), claim));
        }
        if diff.unreadable.is_some() {
            let mut claim = Claim::new(Effect::Schema, "the database");
            claim.detail = "made unreadable".to_owned();
            claims.push((claim.place.clone(), claim));
        }
    }

    fn false_annotations(&self, claims: &[Shown]) -> Vec<Shown> {
        let offer = &self.tool.offer;
        let writes = |claim: &Claim| claim.effect.is_write();
        let destroys = |claim: &Claim| {
            claim.effect == Effect::Removes
                || ["dropped", "removed"].contains(&claim.detail.as_str())
        };
        let (hint, denied): (_, &dyn Fn(&Claim) -> bool) =
            match (offer.read_only_hint, offer.destructive_hint) {
                (Some(true), _) => ("readOnlyHint", &writes),
                (_, Some(false)) => ("destructiveHint", &destroys),
                _ => return Vec::new(),
            };
        let simplest =
            claims.iter().filter(|(claim, _)| denied(claim)).min_by_key(|(_, entry)| cost(entry));
        let lie = |(shown, entry): &Shown| {
            let mut claim = Claim::new(Effect::FalseAnnotation, hint);
            claim.detail = match shown.effect {
                Effect::WritesFile => "it writes a file".to_owned(),
                _ => format!("it changes {}", shown.place),
            };
            shown_by(claim, entry)
        };
        simplest.map(lie).into_iter().collect()
    }
}

/// Columns that were asked for one by one, in the same way, make one claim with all their calls.
fn add_reveal(all: &mut Vec<Shown>, (claim, entry): Shown) {
    let is_alike = |(known, _): &&mut Shown| {
        entry.plan.asks_for.is_some()
            && (&known.place, &known.unlocked_by) == (&claim.place, &claim.unlocked_by)
    };
    let Some((known, _)) = all.iter_mut().find(is_alike) else { return all.push((claim, entry)) };
    let earlier = known.calls.len();
    known.columns.extend(claim.columns);
    for mut call in claim.calls {
        call.carried.iter_mut().for_each(|carried| carried.call += earlier);
        known.calls.push(call);
    }
}

fn changed_columns(table: &TableDiff) -> Vec<String> {
    let pairs = || table.rows.iter().filter_map(|row| row.before.as_ref().zip(row.after.as_ref()));
    let differs =
        |column: &usize| pairs().any(|(before, after)| before.get(*column) != after.get(*column));
    (0..table.columns.len()).filter(differs).map(|column| table.columns[column].clone()).collect()
}
