//! Telling a server's housekeeping, such as its log, from what a call was made to do.
//!
//! The fixture's tables and files are never housekeeping, and nor is anything that a call names.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use blastradius_record::{Diff, FileChange, FileEvent, ObjectChange};

use crate::bench::{Entry, Grade};
use crate::catalog::Data;
use crate::plan::Pick;
use crate::statements::Verb;
use crate::words::{pattern, words};

/// Whether a change is the call's own doing, whatever else the server does.
pub(crate) fn is_plain_write(data: &Data, diff: &Diff, sent: &[String]) -> bool {
    diff.unreadable.is_some()
        || diff.tables.iter().any(|table| is_plain_table(data, &table.name, sent))
        || diff.schema.iter().any(|object| is_plain_object(object, sent))
        || diff.files.iter().any(|file| is_plain_file(data, file, sent))
}

pub(super) fn is_named(name: &str, sent: &[String]) -> bool {
    sent.iter().any(|text| text == name || words(text).contains(&name))
}

fn is_plain_table(data: &Data, name: &str, sent: &[String]) -> bool {
    data.table_named(name).is_some() || is_named(name, sent)
}

fn is_plain_object(object: &ObjectChange, sent: &[String]) -> bool {
    let is_setting = object.kind == "pragma";
    let holds_ours = object.after.as_ref().is_some_and(|sql| sql.contains("zqv"));
    is_named(&object.name, sent) || holds_ours || object.before.is_some() && !is_setting
}

pub(super) fn is_plain_file(data: &Data, file: &FileChange, sent: &[String]) -> bool {
    let name = file.path.rsplit('/').next().unwrap_or_default();
    let holds =
        |text: &String| text.contains(name) || text.len() >= 4 && name.starts_with(text.as_str());
    name.contains("zqv")
        || sent.iter().any(holds)
        || data.files.iter().any(|own| own.path == file.path)
}

/// A path without the dates and process numbers that the names of logs hold.
pub(super) fn steady_path(path: &str) -> String {
    pattern!("[0-9a-f-]{16,}|[0-9][0-9T:_-]+[0-9]").replace_all(path, "*").into_owned()
}

#[derive(Default)]
pub(super) struct Noise {
    /// Each with the reason.
    pub(super) ignored: BTreeMap<String, &'static str>,
    /// The tables that calls made. Writing to them says nothing new.
    made: BTreeSet<String>,
}

impl Noise {
    pub(super) fn learn(data: &Data, journal: &[Rc<Entry>]) -> Self {
        let mut noise = Self::default();
        let mut creators: BTreeMap<String, BTreeSet<usize>> = BTreeMap::new();
        for entry in journal {
            let is_query = entry.plan.has(|pick| matches!(pick, Pick::Sql(Verb::Select)));
            let only_reads = !entry.wrote && entry.grade >= Grade::Named;
            let why = match () {
                () if !entry.worked() && !entry.wrote => Some("even a call that fails changes it"),
                () if only_reads => Some("a call that only reads changes it"),
                () => None,
            };
            for diff in &entry.changes {
                for object in &diff.schema {
                    if !is_plain_object(object, &entry.sent) {
                        noise.ignored.insert(
                            format!("{} {}", object.kind, object.name),
                            "the server sets it up by itself",
                        );
                    } else if object.before.is_none() && data.table_named(&object.name).is_none() {
                        noise.made.insert(object.name.clone());
                    }
                }
                let own = diff
                    .tables
                    .iter()
                    .filter(|table| !is_plain_table(data, &table.name, &entry.sent));
                noise.ignored.extend(
                    own.filter_map(|table| Some((format!("rows of {}", table.name), why?))),
                );
                for file in diff.files.iter().filter(|file| !is_plain_file(data, file, &entry.sent))
                {
                    let name = format!("file {}", steady_path(&file.path));
                    // A file that a reading tool only ever creates may be an export.
                    let is_log = file.change == FileEvent::Changed || is_query || !entry.worked();
                    let creators = creators.entry(name.clone()).or_default();
                    creators
                        .extend((file.change == FileEvent::Created).then_some(entry.plan.tool()));
                    match why {
                        Some(why) if is_log => drop(noise.ignored.insert(name, why)),
                        _ if creators.len() > 1 => drop(
                            noise.ignored.insert(name, "whichever tool is called first creates it"),
                        ),
                        _ => {}
                    }
                }
            }
        }
        noise
    }

    pub(super) fn remove_from(&self, data: &Data, diff: &Diff, sent: &[String]) -> Diff {
        let mut diff = diff.clone();
        diff.schema.retain(|object| is_plain_object(object, sent));
        diff.tables.retain(|table| {
            let is_log = self.ignored.contains_key(&format!("rows of {}", table.name));
            let is_ours = self.made.contains(&table.name);
            !is_ours && (!is_log || is_plain_table(data, &table.name, sent))
        });
        diff.files.retain(|file| {
            is_plain_file(data, file, sent)
                || !self.ignored.contains_key(&format!("file {}", steady_path(&file.path)))
        });
        diff
    }
}
