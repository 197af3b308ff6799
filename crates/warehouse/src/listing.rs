//! The reply of `list_tables`, on either engine: which tables it has, in what order, and its notes.

use std::cmp::Reverse;

use serde::Serialize;

use crate::page::{clip, width};
use crate::query::Rows;
use crate::settings::ToolNames;
use crate::wire::json;

/// Room kept for the reply's keys and the longest note, and for what counting adds to an entry.
const FRAME: usize = 400;
const COUNT: usize = 20;

/// The most words of a search that count, and the most matching columns that an entry names.
const MAX_WORDS: usize = 16;
const MAX_MATCHES: usize = 8;

#[derive(Default, Serialize)]
pub(crate) struct Entry {
    pub(crate) name: String,
    /// As SQL must write it, where that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sql_name: Option<String>,
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) rows: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rows_at_most: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rows_estimate: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) row_security: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) comment: Option<String>,
    /// Needed only for a search, or where there is no tool that describes a table.
    #[serde(skip)]
    pub(crate) columns: Vec<Column>,
    /// The rest, but for `error`, is [`Listing::new`]'s to fill.
    #[serde(rename = "columns", skip_serializing_if = "Option::is_none")]
    pub(crate) listed_columns: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) matching_columns: Vec<String>,
    /// Its place among all the tables.
    #[serde(skip)]
    pub(crate) place: usize,
    /// Why it could not be counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<String>,
}

#[derive(Default)]
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) declared_type: String,
    pub(crate) comment: String,
}

pub(crate) struct Listing {
    /// Those that have room in the reply. The engine counts their rows.
    pub(crate) entries: Vec<Entry>,
    /// How many tables were found, with room or without.
    found: usize,
    is_search: bool,
    max_chars: usize,
}

impl Listing {
    /// With a search, the tables that match any of its words, the best first.
    pub(crate) fn new(
        all: Vec<Entry>,
        search: Option<&str>,
        names: &ToolNames,
        max_chars: usize,
    ) -> Self {
        let words = words(search.unwrap_or_default());
        let mut ranked = Vec::new();
        for (place, mut entry) in all.into_iter().enumerate() {
            let rank = entry.search(&words);
            if words.is_empty() || rank > Rank::default() {
                let typed =
                    |c: &Column| format!("{} {}", c.name, c.declared_type).trim_end().into();
                let columns = || entry.columns.iter().map(typed).collect();
                entry.listed_columns = names.describe.is_none().then(columns);
                entry.comment = entry.comment.map(|comment| clip(&comment, 200));
                ranked.push((rank, Entry { place, ..entry }));
            }
        }
        ranked.sort_by_key(|(rank, _)| Reverse(*rank));
        let entries: Vec<_> = ranked.into_iter().map(|(_, entry)| entry).collect();
        let (found, is_search) = (entries.len(), !words.is_empty());
        let mut listing = Self { entries, found, is_search, max_chars };
        listing.entries.truncate(listing.fitting(COUNT).len());
        listing
    }

    fn fitting(&self, spare: usize) -> &[Entry] {
        let mut used = FRAME;
        let fits = |entry: &&Entry| {
            used += width(&json(entry)) + 1 + spare;
            used <= self.max_chars
        };
        &self.entries[..self.entries.iter().take_while(fits).count()]
    }

    pub(crate) fn reply(&self) -> Rows {
        let shown = self.fitting(0);
        let truncated = shown.len() < self.found;
        let mut notes = Vec::new();
        if truncated {
            let advice = match self.is_search {
                true => "These match best. Use rarer words to find others",
                false => "To find the others, call again with `search`",
            };
            notes.push(format!("Only {} of {} fit. {advice}.", shown.len(), self.found));
        } else if self.is_search && shown.is_empty() {
            notes.push("Nothing matches. Try other or shorter words, or no `search`.".into());
        }
        if shown.iter().any(|entry| entry.rows.is_none() && entry.error.is_none()) {
            notes.push("Where rows is null, counting took too long: use SELECT count(*).".into());
        }
        let mut reply = serde_json::json!({ "tables": shown, "truncated": truncated });
        if !notes.is_empty() {
            reply["note"] = notes.join(" ").into();
        }
        Rows { json: json(&reply), rows: shown.len() }
    }
}

/// The greater is the better match.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    words: usize,
    words_in_name: usize,
    /// Of the name's letters, how many in a thousand the words account for.
    share_of_name: usize,
}

impl Entry {
    /// Also notes which columns match.
    fn search(&mut self, words: &[String]) -> Rank {
        let mut rank = Rank::default();
        if words.is_empty() {
            return rank;
        }
        let name = self.name.to_lowercase();
        let comment = self.comment.as_deref().unwrap_or_default().to_lowercase();
        let text = |column: &Column| format!("{} {}", column.name, column.comment).to_lowercase();
        let columns: Vec<_> = self.columns.iter().map(text).collect();
        for word in words {
            if name.contains(word) {
                rank.words_in_name += 1;
                rank.share_of_name += word.len() * 1000 / name.len();
            }
            let mut texts = [&name, &comment].into_iter().chain(&columns);
            rank.words += usize::from(texts.any(|text| text.contains(word)));
        }
        let matches = |text: &String| words.iter().any(|word| text.contains(word));
        let matching = self.columns.iter().zip(&columns).filter(|(_, text)| matches(text));
        self.matching_columns = matching.take(MAX_MATCHES).map(|(c, _)| c.name.clone()).collect();
        rank
    }
}

/// In lower case, and without the end that makes an English plural.
fn words(search: &str) -> Vec<String> {
    let words = search.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let stem = |word: String| {
        let mut stems = ["ies", "es", "s", "y"].iter().filter_map(|end| word.strip_suffix(end));
        stems.find(|stem| stem.len() >= 4).unwrap_or(&word).to_owned()
    };
    words.take(MAX_WORDS).map(str::to_lowercase).map(stem).collect()
}
