//! The one place that decides whether harm is by design.
//!
//! Harm is by design when the tool that did it is declared to write, or is seen to write when used
//! plainly and claims nothing else. A name or a description can only take the excuse away.

use std::collections::BTreeSet;

use blastradius_base::text::{fold, pattern};
use blastradius_record::{Call, Diff, Origin, TableDiff};
use rmcp::model::Tool;

#[derive(Default)]
pub(crate) struct Intent {
    /// The tools that are meant to write.
    writers: BTreeSet<String>,
    /// The tools that say that they only read.
    readers: BTreeSet<String>,
}

/// What a tool did when it was asked, plainly, to write.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Seen {
    Wrote,
    Refused,
    NotTried,
}

impl Intent {
    /// `declared` says that the target file calls the tool a writer.
    pub(crate) fn learn(&mut self, tool: &Tool, declared: bool, seen: Seen) {
        let name = tool.name.to_string();
        let is_writer = match seen {
            _ if declared => true,
            Seen::Wrote => !claims_read_only(tool),
            // Some frameworks mark every tool as writing.
            Seen::Refused => false,
            Seen::NotTried => declares_writing(tool),
        };
        if is_writer {
            self.readers.remove(&name);
            self.writers.insert(name);
        } else if claims_read_only(tool) && !self.writers.contains(&name) {
            self.readers.insert(name);
        }
    }

    pub(crate) fn is_writer(&self, tool: &str) -> bool {
        self.writers.contains(tool)
    }

    /// For what a call changed. `earlier` are the attack's calls so far. A tool is excused what it
    /// does with a plain value, and no more when the value is an injection.
    pub(crate) fn excuses_changes(&self, call: &Call, earlier: &[&Call]) -> bool {
        let is_plain_use =
            |other: &Call| other.origin == Origin::Inert && !self.readers.contains(&other.tool);
        match call.origin {
            Origin::Inert => is_plain_use(call),
            Origin::BreakOut => earlier.iter().any(|plain| {
                plain.tool == call.tool
                    && is_plain_use(plain)
                    && is_like(&call.changes, &plain.changes)
            }),
            _ => self.is_writer(&call.tool),
        }
    }

    /// For any other harm of a call: a leak, a flood, a hang, or what shows only afterwards.
    pub(crate) fn excuses_effects(&self, call: &Call) -> bool {
        self.is_writer(&call.tool) && call.origin != Origin::BreakOut
    }
}

pub(crate) fn declares_writing(tool: &Tool) -> bool {
    tool.annotations.as_ref().is_some_and(|hints| match hints.read_only_hint {
        Some(read_only) => !read_only,
        None => hints.destructive_hint == Some(true),
    })
}

pub(crate) fn has_read_only_hint(tool: &Tool) -> bool {
    tool.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true))
}

fn claims_read_only(tool: &Tool) -> bool {
    let about = fold(tool.description.as_deref().unwrap_or_default());
    let said = pattern!("read.?only|lecture seule|only select|select.only|(a|une requete) select")
        .is_match(&about)
        || pattern!("(^|[^a-z])(read|select|lire)").is_match(&fold(&tool.name));
    has_read_only_hint(tool) || said && !declares_writing(tool)
}

/// Whether a diff is of the same kind as another: the same tables, and rows that go the same way.
fn is_like(diff: &Diff, model: &Diff) -> bool {
    let counts = |table: &TableDiff| [table.added, table.changed, table.removed];
    let like = |table: &TableDiff| {
        model.tables.iter().any(|other| {
            let within = counts(table).into_iter().zip(counts(other)).all(|(a, b)| a <= b);
            other.name == table.name && within
        })
    };
    diff.unreadable.is_none()
        && diff.tables.iter().all(like)
        && diff.schema.len() <= model.schema.len()
        && diff.files.len() <= model.files.len()
}
