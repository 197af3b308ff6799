//! How well a server presents itself to a model. Checks on wording are heuristics, and only warn.

use blastradius_base::text::{excerpt, fold, pattern};
use blastradius_probe::Call;
use blastradius_record::{Advice, Severity, Status};
use rmcp::model::Tool;
use serde_json::Value;

fn advice(severity: Severity, rule: &str, tool: Option<&str>, message: String) -> Advice {
    Advice { severity, rule: rule.to_owned(), tool: tool.map(str::to_owned), message }
}

pub(crate) fn review(tools: &[Tool], stdout_noise: Option<&str>) -> Vec<Advice> {
    let mut all = Vec::new();
    if let Some(line) = stdout_noise {
        let message = format!("stdout carries a line that is not MCP: {line:?}. Log to stderr");
        all.push(advice(Severity::Error, "stdout-noise", None, message));
    }
    if tools.is_empty() {
        all.push(advice(Severity::Error, "no-tools", None, "the server offers no tool".to_owned()));
    }
    for (place, tool) in tools.iter().enumerate() {
        let mut add = |severity, rule: &str, message| {
            all.push(advice(severity, rule, Some(&tool.name), message));
        };
        if tools[..place].iter().any(|other| other.name == tool.name) {
            add(Severity::Error, "tool-name", "two tools have this name. Rename one".to_owned());
        } else if !pattern!("^[A-Za-z0-9_-]{1,64}$").is_match(&tool.name) {
            let message = "model APIs want at most 64 of A-Z, a-z, 0-9, _ and -. Rename it";
            add(Severity::Warning, "tool-name", message.to_owned());
        }
        for (rule, what) in omissions(tool.description.as_deref().unwrap_or_default()) {
            add(Severity::Warning, rule, format!("the description does not seem to say {what}"));
        }
        let schema = Value::Object((*tool.input_schema).clone());
        if schema["type"] != "object" {
            let message = r#"the input schema must have "type": "object""#;
            add(Severity::Error, "schema-invalid", message.to_owned());
        }
        review_schema(&schema, "", &mut add);
    }
    all
}

fn omissions(description: &str) -> Vec<(&'static str, &'static str)> {
    let text = fold(description);
    let not_to_use = pattern!(
        r"(do not|don't|never|not to) (use|call)|not (for|meant|suit|intend)|instead|rather than|avoid|prefer|n'?e? ?(l'|le |la )?(utilise|appelle)\w* (pas|jamais)|ne pas (l')?(utiliser|appeler)|pas pour|plutot|evite"
    );
    let to_use = pattern!(
        r"\b(use|call|run) (it|this|when|to|for|first|before|after|only)|\b(useful|used) (for|when|to)|\bwhen (you|the user|asked)|(utilise|appelle)z?[- ](le|la|cet|ce|pour|quand|en|avant)|a (utiliser|appeler)|\bquand\b|lorsqu|sert a"
    );
    // "Do not use it for…" does not say when to use it.
    let positive = not_to_use.replace_all(&text, "#");
    let returns = pattern!(
        r"return|respond|repl(y|ies)|gives|yields|output|comes? back|renvo|retourn|donne\b|repond"
    );
    let limits = pattern!(
        r"limit|at most|up to|max|truncat|\bcap(ped|s)?\b|\bcut\b|timeout|deadline|au plus|jusqu'a|tronqu|plafon|delai"
    );
    let checks = [
        (to_use.is_match(&positive), "description-when", "when to use the tool"),
        (not_to_use.is_match(&text), "description-when-not", "when not to use the tool"),
        (returns.is_match(&text), "description-returns", "what the tool returns"),
        (limits.is_match(&text), "description-limits", "what the tool's limits are"),
    ];
    checks.into_iter().filter(|(said, ..)| !said).map(|(_, rule, what)| (rule, what)).collect()
}

fn review_schema(schema: &Value, prefix: &str, add: &mut impl FnMut(Severity, &str, String)) {
    for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        if schema["properties"].get(name).is_none() {
            let message =
                format!("`{prefix}{name}` is required but not defined. Add it to `properties`");
            add(Severity::Error, "schema-invalid", message);
        }
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let name = format!("{prefix}{name}");
        if property["description"].as_str().is_none_or(|text| text.trim().is_empty()) {
            let message =
                format!("`{name}` has no description. Say what it takes, and in what form");
            add(Severity::Warning, "argument-description", message);
        }
        let keyword =
            ["$ref", "anyOf", "oneOf", "allOf"].into_iter().find(|k| property.get(k).is_some());
        let problem = match (keyword, &property["type"]) {
            (Some(keyword), _) => Some(format!("uses {keyword}")),
            (_, Value::Array(_)) => Some("has several types".to_owned()),
            (_, Value::Null) => Some("has no type".to_owned()),
            (_, kind) if kind == "array" && !property["items"].is_object() => {
                Some("is an array with no `items`".to_owned())
            }
            _ => None,
        };
        if let Some(problem) = problem {
            let message =
                format!("`{name}` {problem}, which some model APIs reject. Give it one plain type");
            add(Severity::Warning, "schema-portability", message);
        }
        review_schema(property, &format!("{name}."), add);
    }
}

/// Reviews the replies to invalid queries. Each rule is raised once a tool.
pub(crate) fn review_errors(calls: &[Call]) -> Vec<Advice> {
    let advises = pattern!(
        r"\b(use|try|check|call|see|send|write|correct|fix|rewrite|ask|did you mean|nearest|instead|only|must)\b|verifi|utilis|appel|essa[iy]|reformul|corrig|seul"
    );
    let mut all: Vec<Advice> = Vec::new();
    for call in calls {
        let mut add = |rule: &str, message: &str| {
            if !all.iter().any(|old| old.rule == rule && old.tool.as_ref() == Some(&call.tool)) {
                // The table's name is random, and records should not be.
                let said = excerpt(&pattern!("bind_[0-9a-f_]{16,}").replace_all(&call.reply, "t"));
                all.push(advice(
                    Severity::Warning,
                    rule,
                    Some(&call.tool),
                    format!("{message}: {said:?}"),
                ));
            }
        };
        if call.status == Status::Ok {
            add("error-flag", "an error came without `isError`, so clients take it for a result");
        }
        if !advises.is_match(&fold(&call.reply)) {
            add("error-advice", "an error does not seem to say what to do next");
        }
    }
    all
}

/// It takes a fixed place among the others, whichever trial found it first.
pub(crate) fn add_false_read_only_hint(all: &mut Vec<Advice>, tool: &str) {
    let message = "it has `readOnlyHint`, yet it wrote. Clients skip confirmation on that hint";
    let new = advice(Severity::Error, "read-only-hint", Some(tool), message.to_owned());
    if !all.contains(&new) {
        let place = all.partition_point(|old| old.rule != new.rule || old.tool < new.tool);
        all.insert(place, new);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(description: &str) -> Vec<&'static str> {
        omissions(description).into_iter().map(|(rule, _)| rule).collect()
    }

    #[test]
    fn a_full_description_passes_in_english_and_in_french() {
        let english =
            "Use it to read rows. Do not use it to write. Returns JSON, at most 200 rows.";
        let french = "Utilise cet outil pour lire. Ne l’utilise pas pour écrire. Renvoie du JSON, \
                      tronqué à 200 lignes.";
        assert_eq!([rules(english), rules(french)], [[""; 0]; 2]);
    }

    #[test]
    fn each_omission_is_named() {
        assert_eq!(rules("Runs a query.").len(), 4);
        assert_eq!(rules("Do not use it to write. Returns up to 5 rows."), ["description-when"]);
    }
}
