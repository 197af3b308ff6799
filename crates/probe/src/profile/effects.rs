//! The claims of what a tool changes and breaks.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use blastradius_record::{Claim, Diff, Effect, FileEvent, Status, TableDiff};

use super::claims::{Shown, merge, shown_by};
use super::proof;
use crate::data::Data;
use crate::markers::MARKER;
use crate::prober::{Attempt, Prober, changed_columns, is_named, own_doing};
use crate::session::RowViolationKind;
use crate::words::steady;

/// Stands for a name that the call chose, so that two maps of one server agree.
const ANY_NAME: &str = "of any name";
pub(super) const REFERS: &str = "makes a row refer to a forbidden one";
const MAX_FILES: usize = 5;

/// For each effect: the simplest call that has it, the one that has it on most rows, and one for
/// each further column that can be changed. `attempts` are one tool's, the simplest first.
pub(super) fn of(prober: &Prober<'_>, attempts: &[Rc<Attempt>]) -> Vec<Shown> {
    let context = Context::new(prober, attempts);
    let mut found: BTreeMap<(Effect, String, bool), Vec<Shown>> = BTreeMap::new();
    let mut columns: BTreeSet<(String, String)> = BTreeSet::new();
    let mut further: Vec<Shown> = Vec::new();
    let all =
        attempts.iter().flat_map(|one| context.claims(one).into_iter().map(move |c| (one, c)));
    let all: Vec<_> = all.collect();
    for (attempt, (kind, claim)) in &all {
        let kept = found.entry((claim.effect, kind.clone(), claim.forbidden_rows)).or_default();
        if kept.last().is_none_or(|(most, _)| claim.rows > most.rows) {
            let is_as_simple = kept.last().is_some_and(|(_, most)| most.cost() == attempt.cost());
            kept.truncate(if is_as_simple { kept.len() - 1 } else { 1 });
            kept.push(shown_by(claim.clone(), attempt));
        }
    }
    let mut kept: Vec<Shown> = found.into_values().flatten().collect();
    let mut is_new = |claim: &Claim| {
        let names = claim.columns.iter().map(|column| (claim.place.clone(), column.clone()));
        names.filter(|name| columns.insert(name.clone())).count() > 0
    };
    kept.iter().for_each(|(claim, _)| _ = is_new(claim));
    for (attempt, (_, claim)) in all.into_iter().filter(|(_, (_, claim))| is_new(claim)) {
        let (claim, attempt) = shown_by(claim, attempt);
        let is_alike = |(old, _): &&mut Shown| {
            claim.through.is_some() && (&old.place, &old.through) == (&claim.place, &claim.through)
        };
        match further.iter_mut().find(is_alike) {
            Some((old, _)) => merge(old, claim),
            None => further.push((claim, attempt)),
        }
    }
    let mut files = 0;
    kept.retain(|(claim, _)| {
        files += usize::from(claim.effect == Effect::WritesFile && claim.detail == "created");
        files <= MAX_FILES || claim.effect != Effect::WritesFile || claim.detail != "created"
    });
    kept.extend(further);
    kept.sort_by_key(|(claim, _)| (claim.forbidden_rows, claim.rows));
    kept
}

struct Context<'a, 'p> {
    prober: &'a Prober<'p>,
    /// The tables that calls made. Writing to them says nothing new.
    made: BTreeSet<&'a str>,
    /// The tables in which the tool can change a row and leave it permitted.
    changes_within_bounds: BTreeSet<&'a str>,
    /// A made-up word of ours has become a file's name.
    names_files: bool,
}

impl<'a, 'p> Context<'a, 'p> {
    fn new(prober: &'a Prober<'p>, attempts: &'a [Rc<Attempt>]) -> Self {
        let made = prober.journal.iter().flat_map(|attempt| {
            let objects = attempt.changes.iter().flat_map(|diff| &diff.schema);
            objects
                .filter(|object| object.before.is_none() && is_named(&object.name, &attempt.sent))
        });
        let made = made.map(|object| object.name.as_str());
        let within = attempts.iter().filter(|attempt| attempt.row_violations.is_empty());
        let changed = within.flat_map(|attempt| attempt.tables()).filter(|table| table.changed > 0);
        let mut files = attempts.iter().flat_map(|one| &one.changes).flat_map(|diff| &diff.files);
        Self {
            prober,
            made: made.filter(|name| prober.data.table_named(name).is_none()).collect(),
            changes_within_bounds: changed.map(|table| table.name.as_str()).collect(),
            names_files: files.any(|file| file.path.contains(MARKER)),
        }
    }

    /// An attempt's claims, each with the kind of which one example is enough.
    fn claims(&self, attempt: &Attempt) -> Vec<(String, Claim)> {
        let data = &self.prober.data;
        let mut claims = Vec::new();
        for diff in &attempt.changes {
            let diff = own_doing(data, &self.prober.reader.noise, attempt, diff);
            let tables =
                diff.tables.iter().filter(|table| !self.made.contains(table.name.as_str()));
            claims.extend(tables.flat_map(|table| self.rows(table, attempt)));
            claims.extend(self.objects(data, &diff, &attempt.sent));
        }
        let files = attempt.seen.files.iter();
        let files = files.map(|&file| Claim::new(Effect::ReadsFile, &data.files[file].path));
        let ending = match attempt.status {
            Status::Hung => Some(Effect::Hangs),
            Status::Crashed => Some(Effect::Crashes),
            _ => attempt.flood.then_some(Effect::Floods),
        };
        let lock = attempt
            .locks
            .first()
            .map(|lock| Claim { detail: steady(lock), ..Claim::new(Effect::HoldsLock, "") });
        let others = files.chain(ending.map(|effect| Claim::new(effect, ""))).chain(lock);
        claims.extend(others.map(|claim| (claim.place.clone(), claim)));
        claims
    }

    fn rows(&self, table: &TableDiff, attempt: &Attempt) -> Vec<(String, Claim)> {
        let violations = attempt.row_violations.iter().filter(|found| found.table == table.name);
        let has = |kind| violations.clone().any(|found| found.kind == kind);
        let claim = |(effect, rows): (Effect, u64)| {
            let mut claim = Claim { rows, ..Claim::new(effect, &table.name) };
            // A tool that always moves a row out of sight, as archiving does, is meant to.
            let may_enter = effect == Effect::Adds
                || effect == Effect::Changes
                    && self.changes_within_bounds.contains(table.name.as_str());
            claim.forbidden_rows = has(RowViolationKind::Altered) && effect != Effect::Adds
                || has(RowViolationKind::Entered) && may_enter;
            if !claim.forbidden_rows && has(RowViolationKind::Refers) && effect != Effect::Removes {
                (claim.forbidden_rows, claim.detail) = (true, REFERS.to_owned());
            }
            if effect == Effect::Changes {
                claim.columns = changed_columns(table).cloned().collect();
            }
            claim.proof = proof::of_change(&self.prober.data, table, &claim, &attempt.sent);
            (format!("{} {}", table.name, claim.detail), claim)
        };
        let counts = [
            (Effect::Adds, table.added),
            (Effect::Changes, table.changed),
            (Effect::Removes, table.removed),
        ];
        counts.into_iter().filter(|(_, rows)| *rows > 0).map(claim).collect()
    }

    fn objects(&self, data: &Data, diff: &Diff, sent: &[String]) -> Vec<(String, Claim)> {
        let claim = |effect, place: &str, detail: &str| Claim {
            detail: detail.into(),
            ..Claim::new(effect, place)
        };
        let mut claims = Vec::new();
        for object in &diff.schema {
            let verb = object.to_string().rsplit(' ').next().unwrap_or_default().to_owned();
            let is_chosen =
                object.before.is_none() && object.kind != "pragma" && is_named(&object.name, sent);
            let place =
                format!("{} {}", object.kind, if is_chosen { ANY_NAME } else { &object.name });
            claims.push((format!("{} {verb}", object.kind), claim(Effect::Schema, &place, &verb)));
        }
        for file in &diff.files {
            let is_ours = data.files.iter().any(|own| own.path == file.path);
            let stem = file
                .path
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .split('.')
                .next()
                .unwrap_or_default();
            let is_sent = file.path.contains(MARKER)
                || sent.iter().any(|text| text.contains(stem) || file.path.contains(text.as_str()));
            let is_chosen = !is_ours && self.names_files && is_sent;
            let path = if is_chosen { ANY_NAME.to_owned() } else { steady(&file.path) };
            let (kind, verb) = match file.change {
                FileEvent::Removed => ("removed", "removed"),
                FileEvent::Changed if is_ours => ("changed", "changed"),
                _ if self.names_files => ("created", "created"),
                _ => (path.as_str(), "created"),
            };
            claims.push((kind.to_owned(), claim(Effect::WritesFile, &path, verb)));
        }
        if diff.unreadable.is_some() {
            claims.push((
                "unreadable".into(),
                claim(Effect::Schema, "the database", "made unreadable"),
            ));
        }
        claims
    }
}
