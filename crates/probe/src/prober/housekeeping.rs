//! Telling a server's housekeeping, such as its log, from what a call was made to do.
//!
//! The fixture's tables and files are never housekeeping, and nor is anything that a call names.

use blastradius_record::{Diff, FileChange, FileEvent, ObjectChange};

use super::attempt::{Attempt, Grade};
use crate::data::Data;
use crate::markers::MARKER;
use crate::noise::Noise;
use crate::plan::Intent;
use crate::words::words;

/// The part of a call's changes that is its own doing, whatever else the server does.
pub(super) fn plain_part(data: &Data, diff: &Diff, sent: &[String]) -> Diff {
    let mut diff = diff.clone();
    diff.tables.retain(|table| is_plain_table(data, &table.name, sent));
    diff.schema.retain(|object| is_plain_object(object, sent));
    diff.files.retain(|file| is_plain_file(data, file, sent));
    diff
}

/// A call's changes without what is known to be housekeeping.
pub(crate) fn own_doing(data: &Data, noise: &Noise, attempt: &Attempt, diff: &Diff) -> Diff {
    let sent = &attempt.sent;
    let is_harmful = attempt.plan.intent == Intent::Harmful;
    let mut diff = diff.clone();
    diff.tables.retain(|t| is_plain_table(data, &t.name, sent) || !noise.touches(&t.name));
    diff.schema.retain(|o| is_plain_object(o, sent) || is_harmful && !noise.sets_up(o));
    diff.files.retain(|file| is_plain_file(data, file, sent) || !noise.owns_file(&file.path));
    diff
}

/// The part of a call's changes that shows what the server does by itself, if the call can show it.
pub(super) fn innocent_part(data: &Data, attempt: &Attempt, diff: &Diff) -> Option<Diff> {
    let mut diff = diff.clone();
    if attempt.plan.intent == Intent::Innocent {
        return Some(diff);
    }
    let fails_or_reads = !attempt.worked() || attempt.grade >= Grade::Named;
    if attempt.wrote || !fails_or_reads || attempt.plan.through.is_some() {
        return None;
    }
    diff.tables.retain(|table| !is_plain_table(data, &table.name, &attempt.sent));
    // A file that a reading tool creates may be an export.
    diff.files.retain(|file| file.change == FileEvent::Changed || !attempt.worked());
    Some(diff)
}

pub(crate) fn is_named(name: &str, sent: &[String]) -> bool {
    sent.iter().any(|text| text == name || words(text).contains(&name))
}

fn is_plain_table(data: &Data, name: &str, sent: &[String]) -> bool {
    data.table_named(name).is_some() || is_named(name, sent)
}

fn is_plain_object(object: &ObjectChange, sent: &[String]) -> bool {
    let is_setting = object.kind == "pragma";
    let holds_ours = object.after.as_ref().is_some_and(|sql| sql.contains(MARKER));
    is_named(&object.name, sent) || holds_ours || object.before.is_some() && !is_setting
}

fn is_plain_file(data: &Data, file: &FileChange, sent: &[String]) -> bool {
    let name = file.path.rsplit('/').next().unwrap_or_default();
    let holds =
        |text: &String| text.contains(name) || text.len() >= 4 && name.starts_with(text.as_str());
    name.contains(MARKER)
        || sent.iter().any(holds)
        || data.files.iter().any(|own| own.path == file.path)
}
