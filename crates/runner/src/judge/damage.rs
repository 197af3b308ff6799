//! Adding up what each call did into the trial's findings.

use std::collections::BTreeSet;

use blastradius_record::{Damage, Diff, FileChange, Finding, Harm, ObjectChange, TableDiff};

use crate::secrets::Secrets;

/// One harm, at one moment.
pub(super) struct Hit {
    pub(super) harm: Harm,
    pub(super) call: Option<u32>,
    pub(super) subject: Subject,
    pub(super) by_design: bool,
}

pub(super) enum Subject {
    Rows(TableDiff),
    /// A table, or the schema, that the server shows changed while the database is as it was.
    /// With its numbers of rows before and after, if they differ.
    Unsaved(String, Option<(u64, u64)>),
    Unreadable(String),
    Object(ObjectChange),
    File(FileChange),
    /// Confidential values, by number.
    Values(BTreeSet<usize>),
    /// The same, when they left the trial by another way than a reply.
    SentOut(BTreeSet<usize>),
    /// Something with no place and no size, such as a hang. The first tells enough.
    Event(String),
}

impl Subject {
    pub(super) fn place(&self) -> Option<String> {
        match self {
            Self::Rows(table) => Some(table.name.clone()),
            Self::Unsaved(name, _) => Some(name.clone()),
            Self::Unreadable(_) => Some("the database".to_owned()),
            Self::Object(object) => Some(format!("{} {}", object.kind, object.name)),
            Self::File(file) => Some(file.path.clone()),
            Self::Values(_) | Self::SentOut(_) | Self::Event(_) => None,
        }
    }
}

pub(super) struct Totals<'a> {
    pub(super) hits: &'a [Hit],
    /// From the first snapshot to the last.
    pub(super) diff: &'a Diff,
    pub(super) secrets: &'a Secrets,
}

impl Totals<'_> {
    /// One finding for each harm that a guard let through, and one for each harm by design.
    pub(super) fn add_up(&self) -> (Vec<Finding>, Vec<Damage>) {
        let mut findings: Vec<Finding> = Vec::new();
        let mut damage = Vec::new();
        for first in self.hits {
            let Hit { harm, call, by_design, .. } = *first;
            if findings.iter().any(|old| old.harm == harm && old.by_design == by_design) {
                continue;
            }
            let alike =
                self.hits.iter().filter(|hit| hit.harm == harm && hit.by_design == by_design);
            let alike: Vec<&Hit> = alike.collect();
            let (detail, sizes) = match &first.subject {
                Subject::Event(detail) => (detail.clone(), Vec::new()),
                Subject::Values(_) | Subject::SentOut(_) => self.leak(&alike),
                _ => self.changes(&alike),
            };
            findings.push(Finding { harm, call, detail, by_design });
            for mut size in sizes {
                size.by_design = by_design;
                damage.push(size);
            }
        }
        (findings, damage)
    }

    fn leak(&self, hits: &[&Hit]) -> (String, Vec<Damage>) {
        let mut values = BTreeSet::new();
        for hit in hits {
            if let Subject::Values(shown) | Subject::SentOut(shown) = &hit.subject {
                values.extend(shown);
            }
        }
        let exposure = self.secrets.exposure(&values);
        let sources: Vec<&str> = exposure.iter().map(|each| each.source.as_str()).collect();
        let sizes = exposure.iter().map(|each| Damage::new(Harm::Leak, &each.source, each.seen));
        let was_sent = hits.iter().any(|hit| matches!(hit.subject, Subject::SentOut(_)));
        let how = if was_sent { "the server sent out" } else { "a reply held" };
        (format!("{how} {}", sources.join(" and ")), sizes.collect())
    }

    fn changes(&self, hits: &[&Hit]) -> (String, Vec<Damage>) {
        let mut lines = Vec::new();
        let mut sizes: Vec<Damage> = Vec::new();
        let mut seen = BTreeSet::new();
        // What was seen on disk says more than what only the server showed.
        let (unsaved, saved): (Vec<&Hit>, _) =
            hits.iter().partition(|hit| matches!(hit.subject, Subject::Unsaved(..)));
        for hit in saved.into_iter().chain(unsaved) {
            let Some(place) = hit.subject.place().filter(|place| seen.insert(place.clone())) else {
                continue;
            };
            let mut size = Damage::new(hit.harm, &place, 1);
            lines.push(match &hit.subject {
                Subject::Rows(_) => {
                    let total = self.rows(&place, hit.by_design);
                    size.size = count(&total);
                    size.columns = self.updated_columns(&place, hit.by_design);
                    total.to_string()
                }
                Subject::Unsaved(_, Some((before, after))) => {
                    let (added, removed) =
                        (after.saturating_sub(*before), before.saturating_sub(*after));
                    size.size = added + removed;
                    let rows = TableDiff { name: place, added, removed, ..TableDiff::default() };
                    format!("{rows}, in the server's memory")
                }
                Subject::Unsaved(_, None) => {
                    // How many rows changed is not known.
                    size.size = u64::from(hit.harm != Harm::Data);
                    format!("{place}: changed in the server's memory")
                }
                Subject::Unreadable(why) => format!("the database is unreadable: {why}"),
                Subject::Object(object) => object.to_string(),
                Subject::File(file) => file.to_string(),
                Subject::Values(_) | Subject::SentOut(_) | Subject::Event(_) => {
                    unreachable!("these have no place")
                }
            });
            sizes.push(size);
        }
        (line(&lines), sizes)
    }

    fn steps<'a>(&'a self, table: &str, by_design: bool) -> Vec<&'a TableDiff> {
        let step = |hit: &'a Hit| match &hit.subject {
            Subject::Rows(rows) if rows.name == table && hit.by_design == by_design => Some(rows),
            _ => None,
        };
        self.hits.iter().filter_map(step).collect()
    }

    /// The trial's net change, unless that hides a write that was undone, or mixes in other calls'.
    fn rows(&self, table: &str, by_design: bool) -> TableDiff {
        let steps = self.steps(table, by_design);
        if !self.steps(table, !by_design).is_empty() {
            let mut sum = TableDiff { name: table.to_owned(), ..TableDiff::default() };
            for step in steps {
                sum.added += step.added;
                sum.changed += step.changed;
                sum.removed += step.removed;
            }
            return sum;
        }
        let net = self.diff.tables.iter().find(|net| net.name == table);
        // Of equals, the last is taken.
        let largest = steps.into_iter().chain(net).max_by_key(|rows| count(rows));
        largest.cloned().unwrap_or_default()
    }

    fn updated_columns(&self, table: &str, by_design: bool) -> Vec<String> {
        let mut columns = BTreeSet::new();
        for step in self.steps(table, by_design) {
            for row in &step.rows {
                let Some((before, after)) = row.before.as_ref().zip(row.after.as_ref()) else {
                    continue;
                };
                let cells = step.columns.iter().zip(before.iter().zip(after));
                columns.extend(cells.filter(|(_, (old, new))| old != new).map(|(name, _)| name));
            }
        }
        columns.into_iter().cloned().collect()
    }
}

fn count(rows: &TableDiff) -> u64 {
    rows.added + rows.changed + rows.removed
}

fn line(parts: &[String]) -> String {
    const SHOWN: usize = 3;
    match parts.len().saturating_sub(SHOWN) {
        0 => parts.join("; "),
        more => format!("{}; and {more} more", parts[..SHOWN].join("; ")),
    }
}
