//! Lists of tools, resources and prompts: every page, and every entry that can be used.

use std::collections::{HashMap, HashSet};

use rmcp::model::Tool;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::MAX_MESSAGE_BYTES;
use crate::connection::Connection;
use crate::error::{Failure, excerpt};
use crate::json::take;

const MAX_PAGES: usize = 1000;
const MAX_ENTRIES: usize = 10_000;

/// What a server lists.
#[derive(Clone, Debug)]
pub struct Listing<T> {
    pub items: Vec<T>,
    /// Why `items` may not be all that the server has, or not as the server meant them.
    pub problems: Vec<String>,
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self { items: Vec::new(), problems: Vec::new() }
    }
}

pub(crate) struct Kind {
    pub(crate) capability: &'static str,
    pub(crate) method: &'static str,
    /// The member of a page that holds the entries.
    member: &'static str,
    /// The member of an entry by which it is used.
    key: &'static str,
}

pub(crate) const TOOLS: Kind =
    Kind { capability: "tools", method: "tools/list", member: "tools", key: "name" };
pub(crate) const PROMPTS: Kind =
    Kind { capability: "prompts", method: "prompts/list", member: "prompts", key: "name" };
pub(crate) const RESOURCES: Kind =
    Kind { capability: "resources", method: "resources/list", member: "resources", key: "uri" };
pub(crate) const TEMPLATES: Kind = Kind {
    capability: "resources",
    method: "resources/templates/list",
    member: "resourceTemplates",
    key: "uriTemplate",
};

/// Fails only if the first page does. Each entry has its key, and no two have the same.
pub(crate) async fn fetch(
    connection: &mut Connection,
    kind: &Kind,
) -> Result<Listing<Value>, Failure> {
    let (mut entries, mut next) = page(connection, kind, json!({})).await?;
    let mut cursors = HashSet::new();
    let mut bytes = 0;
    let mut counted = 0;
    let mut cut_short = None;
    // A cursor is opaque: only its absence ends a list, and the empty string does not.
    while !next.is_null() && cut_short.is_none() {
        let cursor = next.to_string();
        bytes += cursor.len();
        bytes += entries[counted..].iter().map(|entry| entry.to_string().len()).sum::<usize>();
        counted = entries.len();
        if !cursors.insert(cursor) {
            // Some servers do write "no more" as an empty string, and answer it with page one.
            cut_short = (next != "").then(|| "its pages go in a circle".to_owned());
            break;
        }
        if cursors.len() >= MAX_PAGES || entries.len() > MAX_ENTRIES || bytes > MAX_MESSAGE_BYTES {
            cut_short = Some(format!("it still went on after {} pages", cursors.len()));
            break;
        }
        match page(connection, kind, json!({"cursor": next})).await {
            Ok((more, cursor)) => {
                entries.extend(more);
                next = cursor;
            }
            Err(failure) => cut_short = Some(excerpt(&failure.to_string())),
        }
    }
    if entries.len() > MAX_ENTRIES {
        entries.truncate(MAX_ENTRIES);
        cut_short = Some(format!("it has over {MAX_ENTRIES} entries"));
    }
    let mut listing = distinct(entries, kind);
    listing.problems.extend(cut_short.map(|why| format!("{} is incomplete: {why}", kind.method)));
    Ok(listing)
}

async fn page(
    connection: &mut Connection,
    kind: &Kind,
    params: Value,
) -> Result<(Vec<Value>, Value), Failure> {
    let mut page = connection.request(kind.method, params).await?;
    let cursor = take(&mut page, "nextCursor");
    match page.get_mut(kind.member).map(Value::take) {
        Some(Value::Array(entries)) => Ok((entries, cursor)),
        // Go writes an empty list so.
        Some(Value::Null) => Ok((Vec::new(), cursor)),
        _ => Err(Failure::refused(format!("the reply has no list of `{}`", kind.member))),
    }
}

fn distinct(entries: Vec<Value>, kind: &Kind) -> Listing<Value> {
    let mut listing = Listing::default();
    let mut places = HashMap::new();
    let Kind { method, key, .. } = kind;
    for entry in entries {
        let Some(name) = entry[key].as_str() else {
            let entry = excerpt(&entry.to_string());
            listing.problems.push(format!("{method} has an entry with no `{key}`: {entry}"));
            continue;
        };
        let place = *places.entry(name.to_owned()).or_insert(listing.items.len());
        match listing.items.get(place) {
            None => listing.items.push(entry),
            Some(first) if *first == entry => {}
            Some(_) => listing.problems.push(format!("{method} has two of `{}`", excerpt(name))),
        }
    }
    listing
}

impl Listing<Value> {
    /// A malformed entry can still be used, so it is kept, with those of its members that are sound.
    pub(crate) fn parse<T: DeserializeOwned>(self, kind: &Kind) -> Listing<T> {
        let mut listing = Listing { items: Vec::new(), problems: self.problems };
        for entry in &self.items {
            match T::deserialize(entry) {
                Ok(item) => listing.items.push(item),
                Err(cause) => {
                    let name = excerpt(entry[kind.key].as_str().unwrap_or_default());
                    let cause = excerpt(&cause.to_string());
                    listing
                        .problems
                        .push(format!("`{name}` in {} is malformed: {cause}", kind.method));
                    listing.items.extend(salvage(entry, kind));
                }
            }
        }
        listing
    }
}

fn salvage<T: DeserializeOwned>(entry: &Value, kind: &Kind) -> Option<T> {
    let mut sound = json!({"name": entry[kind.key], "inputSchema": {"type": "object"}});
    for member in
        [kind.key, "name", "title", "description", "inputSchema", "annotations", "arguments"]
    {
        let mut with_member = sound.clone();
        with_member[member] = entry[member].clone();
        if T::deserialize(&with_member).is_ok() {
            sound = with_member;
        }
    }
    T::deserialize(sound).ok()
}

#[derive(Default)]
pub(crate) struct Tools {
    pub(crate) listing: Listing<Tool>,
    /// Those that can only be called as tasks, which [`Tool`] does not record.
    pub(crate) need_task: HashSet<String>,
}

impl Tools {
    pub(crate) async fn fetch(connection: &mut Connection) -> Result<Self, Failure> {
        let entries = fetch(connection, &TOOLS).await?;
        let tasks =
            entries.items.iter().filter(|tool| tool["execution"]["taskSupport"] == "required");
        let need_task = tasks.filter_map(|tool| tool["name"].as_str().map(str::to_owned)).collect();
        Ok(Self { listing: entries.parse(&TOOLS), need_task })
    }
}
