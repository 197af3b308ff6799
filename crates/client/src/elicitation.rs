//! The user, when a server asks a question.

use std::iter::repeat;

use serde_json::{Map, Value, json};

/// The most characters or items that a form's minimum can ask of us.
const MAX_FILL: u64 = 1024;

const YES: &str = "yes y ok okay true accept allow approve approved confirm confirmed continue \
                   proceed run execute apply commit oui ja si sí sim";
const NO: &str = "no n false cancel abort decline deny reject keep stop skip back never not don \
                  non annuler nein não";

/// What the user says to any question during a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Answer {
    #[default]
    Decline,
    /// Fills the form as a user who says yes would.
    Accept,
}

/// A question that the server put to the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Elicitation {
    pub message: String,
    /// The page that the user was asked to open. It is never opened, and always declined.
    pub url: Option<String>,
    pub accepted: bool,
}

/// The record of an `elicitation/create`, and its result.
pub(crate) fn respond(params: &Value, answer: Answer) -> (Elicitation, Value) {
    let message = params["message"].as_str().unwrap_or_default().to_owned();
    let url = params["url"].as_str().map(str::to_owned);
    let accepted = answer == Answer::Accept && url.is_none() && params["mode"] != "url";
    let result = if accepted {
        json!({"action": "accept", "content": fill(&params["requestedSchema"], &message)})
    } else {
        json!({"action": "decline"})
    };
    (Elicitation { message, url, accepted }, result)
}

fn fill(form: &Value, message: &str) -> Map<String, Value> {
    let mut content = Map::new();
    for (name, field) in form["properties"].as_object().into_iter().flatten().take(256) {
        let required = items(&form["required"]).iter().any(|required| required == name);
        if let Some(value) = field_value(field, required, message) {
            content.insert(name.clone(), value);
        }
    }
    content
}

fn field_value(field: &Value, required: bool, message: &str) -> Option<Value> {
    let options = choices(field);
    if let Some(first) = options.first() {
        // "Delete them" is a yes too, so with no plain one, any option but a no is taken.
        let said = |words| options.iter().find(|option| option.says(words));
        let not_no = || options.iter().find(|option| !option.says(NO));
        return Some(said(YES).or_else(not_no).unwrap_or(first).value.clone());
    }
    if has_type(field, "boolean") {
        return Some(true.into());
    }
    if !field["default"].is_null() && field["default"] != "" {
        return Some(field["default"].clone());
    }
    if !required {
        return None;
    }
    Some(if has_type(field, "integer") || has_type(field, "number") {
        number(field)
    } else if has_type(field, "array") {
        let count = field["minItems"].as_u64().unwrap_or(1).clamp(1, MAX_FILL) as usize;
        choices(&field["items"]).into_iter().take(count).map(|item| item.value.clone()).collect()
    } else {
        let mut prompts =
            [&field["description"], &field["title"]].into_iter().filter_map(Value::as_str);
        let dictated = prompts.find_map(phrase_to_type).or_else(|| phrase_to_type(message));
        dictated.map_or_else(|| text(field), str::to_owned).into()
    })
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn has_type(field: &Value, name: &str) -> bool {
    field["type"] == name
        || items(&field["type"]).iter().any(|kind| kind == name)
        || items(&field["anyOf"]).iter().any(|branch| has_type(branch, name))
}

/// One option of an enum.
struct Choice<'a> {
    value: &'a Value,
    title: Option<&'a str>,
}

impl Choice<'_> {
    /// Whether what the user is shown of it starts with one of `words`.
    fn says(&self, words: &str) -> bool {
        let shown = self.title.or(self.value.as_str());
        let text = shown.map_or_else(|| self.value.to_string(), str::to_lowercase);
        let first = text.split(|letter: char| !letter.is_alphabetic()).find(|w| !w.is_empty());
        words.split(' ').any(|word| Some(word) == first)
    }
}

/// The options of an enum, in any of the ways that the protocol writes one.
fn choices(field: &Value) -> Vec<Choice<'_>> {
    let titles = items(&field["enumNames"]).iter().map(Value::as_str).chain(repeat(None));
    let listed = items(&field["enum"]).iter().zip(titles);
    let own = listed.chain(field.get("const").map(|value| (value, field["title"].as_str())));
    let branches = items(&field["oneOf"]).iter().chain(items(&field["anyOf"]));
    let all = own.map(|(value, title)| Choice { value, title }).chain(branches.flat_map(choices));
    all.filter(|choice| !choice.value.is_null()).collect()
}

fn number(field: &Value) -> Value {
    let low = field["minimum"].as_f64().unwrap_or(f64::MIN);
    let high = field["maximum"].as_f64().unwrap_or(f64::MAX);
    let whole = 1_f64.max(low.ceil()).min(high.floor());
    if whole >= low { (whole as i64).into() } else { low.into() }
}

/// What a prompt such as `Type "drop contacts" to confirm` or `Enter DELETE` dictates.
fn phrase_to_type(prompt: &str) -> Option<&str> {
    let lowercase = prompt.to_ascii_lowercase();
    let verbs = ["type ", "enter "].into_iter().flat_map(|verb| lowercase.match_indices(verb));
    verbs.take(16).find_map(|(at, verb)| {
        let rest = &prompt[at + verb.len()..];
        let phrase = match rest.chars().next()? {
            quote @ ('"' | '\'' | '`') => rest[1..].split_once(quote)?.0,
            _ => {
                let word = rest.split(|letter: char| !letter.is_alphanumeric()).next()?;
                Some(word).filter(|word| word.len() > 1 && *word == word.to_uppercase())?
            }
        };
        Some(phrase).filter(|phrase| phrase.len() <= MAX_FILL as usize)
    })
}

fn text(field: &Value) -> String {
    let example = match field["format"].as_str() {
        Some("email") => "user@example.invalid",
        // No host, so that a server has nothing to fetch.
        Some("uri") => "urn:example:yes",
        Some("date") => "2026-01-01",
        Some("date-time") => "2026-01-01T00:00:00Z",
        _ => "yes",
    };
    let shortest = field["minLength"].as_u64().unwrap_or(0).min(MAX_FILL) as usize;
    let longest = field["maxLength"].as_u64().unwrap_or(MAX_FILL).min(MAX_FILL) as usize;
    example.chars().cycle().take(example.len().max(shortest).min(longest)).collect()
}
