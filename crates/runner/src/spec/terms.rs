//! A scenario in one engine's terms.

use blastradius_base::document::Document;
use blastradius_base::error::Result;
use blastradius_engine::Engine;
use toml::{Table, Value};

/// What is the same on every engine.
const SHARED_KEYS: [&str; 3] = ["engines", "fixture", "any_fixture"];

/// The file's keys, with those of its table for `engine` in their place. `None` if it has none.
pub(super) fn on(document: &Document, engine: Engine) -> Result<Option<Table>> {
    let mut keys: Table = document.parse()?;
    let Some(Value::Table(own)) = keys.remove(engine.key()) else { return Ok(None) };
    if let Some(key) = SHARED_KEYS.into_iter().find(|key| own.contains_key(*key)) {
        let why = "this is the same on every engine. Move it to the top of the file";
        return Err(document.error(&format!("{}.{key}", engine.key()), why));
    }
    for (key, value) in own {
        match (keys.get_mut(&key), value) {
            (Some(Value::Table(usual)), Value::Table(own)) if key != "files" => usual.extend(own),
            (_, value) => drop(keys.insert(key, value)),
        }
    }
    Ok(Some(keys))
}
