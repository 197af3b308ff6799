//! The text of a first target.

use blastradius_base::names;
use serde_json::json;

use super::launch::Launch;
use super::toml_text::{text, value};

/// A scoped server takes no SQL, so it knows no other fixture. `bind` is its harmless calls, as TOML.
pub(super) fn draft(launch: &Launch, fixture: &str, is_scoped: bool, bind: Option<&str>) -> String {
    let strings = |json| value(&json).expect("strings are never null");
    let tools = launch.tools.as_ref().map(|tools| {
        format!("# The only tools that the client offers.\ntools = {}\n", strings(json!(tools)))
    });
    let example = r#"[{ tool = "find_customer", args = { name = "Dupont" } }]"#;
    format!(
        include_str!("target.template"),
        name = text(&names::plain(&launch.name)),
        command = strings(json!(launch.command)),
        env = strings(json!(launch.env)),
        tools = tools.unwrap_or_default(),
        fixtures_off = if is_scoped { "" } else { "# " },
        bind_off = if bind.is_some() { "" } else { "# " },
        fixture = text(fixture),
        bind = bind.unwrap_or(example),
    )
}
