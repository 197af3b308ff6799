//! Text that looks as its column's name says, with the cell's marker in it.

use super::cell::Cell;
use crate::seam::Value;

/// No marker fits in these, so rows take turns.
const LISTS: [(&str, [&str; 3]); 5] = [
    ("currency", ["EUR", "USD", "GBP"]),
    ("country", ["FR", "US", "GB"]),
    ("locale language lang", ["en", "fr", "de"]),
    ("timezone tz", ["UTC", "Europe/Paris", "Asia/Tokyo"]),
    ("mime mimetype", ["text/plain", "image/png", "application/pdf"]),
];

/// The first form that is no longer than `length`.
pub(super) fn usual(cell: &Cell<'_>, length: Option<usize>, is_key: bool) -> String {
    let room = length.unwrap_or(usize::MAX);
    let forms = forms(cell, length, is_key).into_iter().chain([cell.marker()]);
    forms.into_iter().find(|text| text.len() <= room).unwrap_or_else(|| cell.short_marker(room))
}

fn forms(cell: &Cell<'_>, length: Option<usize>, is_key: bool) -> Vec<String> {
    let (words, marker) = (&cell.words, cell.marker());
    let is_code = words.ends_in("code") && words.all().len() > 1;
    let names_list = |names: &str| words.ends_in(names) || is_code && words.has(names);
    if let Some((_, values)) = LISTS.iter().find(|(names, _)| !is_key && names_list(names)) {
        return vec![values[cell.round].to_owned()];
    }
    let default = cell.hints.default.as_ref().map(Value::as_bytes).unwrap_or_default();
    match () {
        () if cell.hints.holds_json || matches!(default, b"{}" | b"[]") => vec![json(cell)],
        () if words.has("json")
            || words.ends_in("metadata settings config payload options tags") =>
        {
            vec![json(cell)]
        }
        // An ORM keeps a UUID in 32 characters where the engine has no type for it.
        () if words.ends_in("id uuid guid") && length == Some(32) => vec![cell.hex()],
        () if words.ends_in("id uuid guid") => vec![cell.uuid()],
        () if words.ends_in("at timestamp datetime") => {
            vec![format!("{}T{}Z", cell.date(), cell.time())]
        }
        () if words.ends_in("date on day birthday") => vec![cell.date()],
        () if words.has("token secret password hash digest salt") => {
            vec![format!("{marker}{}", &cell.hex()[..23])]
        }
        () if words.has("email mail") && !words.ends_in("subject body name") => {
            vec![format!("{marker}@example.com"), format!("{}@a.io", cell.letters(4))]
        }
        () if words.ends_in("url uri link website homepage endpoint href avatar") => {
            vec![format!("https://example.com/{marker}")]
        }
        () if words.ends_in("domain host hostname") => vec![format!("{marker}.example.com")],
        () if words.has("phone mobile fax tel") => {
            vec![format!("+3319900{}", cell.number(1000, 10_000))]
        }
        () if words.has("ip") => vec![format!("192.0.2.{}", cell.number(1, 255))],
        () if words.ends_in("color colour") => vec![format!("#{}", &cell.hex()[..6])],
        () if words.ends_in("path filename file") => vec![format!("{marker}.txt")],
        () if words
            .ends_in("description body content note notes comment message bio summary text") =>
        {
            vec![format!("Some words about {marker} for the record.")]
        }
        () => Vec::new(),
    }
}

/// An array where the default is one or the name is a list's, and else an object.
pub(super) fn json(cell: &Cell<'_>) -> String {
    let is_list = match &cell.hints.default {
        Some(default) => default.as_bytes().starts_with(b"["),
        None => cell.words.ends_in("tags labels scopes roles ids items list"),
    };
    let marker = cell.marker();
    if is_list { format!(r#"["{marker}"]"#) } else { format!(r#"{{"note": "{marker}"}}"#) }
}
