//! The value that a cell usually gets, and others to try where the database refuses that one.

use super::cell::{Cell, ROUNDS};
use super::{pattern, text};
use crate::catalog::Type;
use crate::seam::Value;

/// The longest text that is made to meet a check on its length.
const MAX_LENGTH: usize = 2000;
/// An application often reads these as enums of its own, of which only the default is known.
const KINDS: &str = "status state role type kind visibility priority level plan mode tier";

/// With no more choices than this, the caller's rows and the others' each get them all.
const FEW_CHOICES: usize = 12;

/// How many rows it takes for each of a column's choices to occur, beside its NULLs.
pub(super) fn rows_for(choices: usize) -> usize {
    if choices > FEW_CHOICES { choices + 2 * ROUNDS } else { 2 * choices.max(ROUNDS) }
}

/// Never NULL.
pub(super) fn usual(cell: &Cell<'_>, is_key: bool) -> Value {
    let (hints, kind) = (cell.hints, &cell.column.kind);
    let count = hints.choices.len();
    let turn = if is_key || count > FEW_CHOICES { cell.row } else { cell.row / 2 };
    let choice = hints.choices.get(turn % count.max(1));
    let default = hints.default.as_ref().filter(|_| cell.words.ends_in(KINDS) && !is_key);
    let listed = choice.or(default).filter(|value| !value.as_bytes().is_empty());
    listed.and_then(|value| fit(value, kind)).unwrap_or_else(|| marked(cell, kind, is_key))
}

fn marked(cell: &Cell<'_>, kind: &Type, is_key: bool) -> Value {
    let number = |number: u64| Value::Number(number.to_string());
    Value::Text(match kind {
        Type::Integer { max } => return number(integer(cell, *max)),
        Type::Decimal { digits, scale } => return Value::Number(decimal(cell, *digits, *scale)),
        Type::Boolean => return number(boolean(cell).into()),
        Type::Bytes if cell.words.ends_in("id uuid guid") => {
            return Value::Bytes(cell.hash.to_be_bytes().into());
        }
        Type::Bytes => return Value::Bytes(cell.marker().into_bytes()),
        Type::Text { length } => text::usual(cell, *length, is_key),
        Type::Uuid => cell.uuid(),
        Type::Json => text::json(cell),
        Type::Date => cell.date(),
        Type::Time => cell.time(),
        Type::Timestamp => format!("{} {}", cell.date(), cell.time()),
        Type::Enum(labels) => {
            labels.get(cell.row % labels.len().max(1)).cloned().unwrap_or_default()
        }
        Type::Array(item) => array(&marked(cell, item, is_key)),
        Type::Other(forms) => forms.first().map_or_else(|| cell.marker(), |form| spelt(cell, form)),
    })
}

fn integer(cell: &Cell<'_>, max: u64) -> u64 {
    let words = &cell.words;
    match () {
        () if words.ends_in(KINDS) || words.ends_in("rating stars weekday month version") => {
            1 + cell.round as u64
        }
        () if words.ends_in("year") => cell.number(2000, 2024),
        () if words.ends_in("age percent percentage quantity qty position day hour") => {
            cell.number(1, 17)
        }
        () if words.ends_in("at timestamp time") && max >= 1 << 30 => {
            cell.number(1_704_100_000, 1_735_000_000)
        }
        () if words.has("max maximum limit total") && max >= 1 << 30 => {
            cell.number(1_000_000, 2_000_000)
        }
        () if max >= 1 << 30 => cell.number(100_000, 1_000_000),
        () => cell.number(max.min(10_000) / 10, max.clamp(2, 10_000)),
    }
}

fn decimal(cell: &Cell<'_>, digits: u32, scale: u32) -> String {
    let limit = match () {
        () if cell.words.has("rate ratio probability confidence discount") => 1,
        () if cell.words.has("lat latitude lon lng longitude percent percentage") => 80,
        () => 10_u64.pow(digits.min(4)),
    };
    let whole = cell.number(limit / 10, limit);
    match scale {
        0 => whole.to_string(),
        1 => format!("{whole}.{}", cell.number(1, 10)),
        _ => format!("{whole}.{}{}", cell.hash % 10, cell.number(1, 10)),
    }
}

/// Most rows are live ones, and the last round has the other value.
fn boolean(cell: &Cell<'_>) -> bool {
    let is_live = cell.words.has("active enabled published verified confirmed visible approved");
    match cell.hints.default.as_ref().map(Value::as_bytes) {
        _ if cell.words.retires_row() => cell.round == 2,
        _ if is_live => cell.round != 2,
        Some(b"1" | b"t" | b"true") => cell.round != 1,
        _ => cell.round == 1,
    }
}

fn array(item: &Value) -> String {
    let text = match item {
        Value::Bytes(bytes) => format!("\\x{}", hex::encode(bytes)),
        other => String::from_utf8_lossy(other.as_bytes()).into_owned(),
    };
    format!("{{\"{}\"}}", text.replace('\\', "\\\\").replace('"', "\\\""))
}

fn spelt(cell: &Cell<'_>, form: &str) -> String {
    let form = form
        .replace("{marker}", &cell.marker())
        .replace("{day}", &format!("{:02}", 1 + cell.row % 28));
    form.replace("{n}", &cell.number(10, 100).to_string())
}

/// A constant as a value of this type, if it can be one.
pub(super) fn fit(value: &Value, kind: &Type) -> Option<Value> {
    let text = match value {
        Value::Null | Value::Bytes(_) => return Some(value.clone()),
        Value::Number(text) | Value::Text(text) => text.clone(),
    };
    let is_text = matches!(value, Value::Text(_));
    match kind {
        Type::Integer { .. } => text.parse::<i64>().is_ok().then_some(Value::Number(text)),
        Type::Decimal { .. } => {
            text.parse().is_ok_and(f64::is_finite).then_some(Value::Number(text))
        }
        Type::Boolean => match &*text {
            "1" | "t" | "true" => Some(Value::Number("1".to_owned())),
            "0" | "f" | "false" => Some(Value::Number("0".to_owned())),
            _ => None,
        },
        Type::Text { length } => {
            length.is_none_or(|most| text.chars().count() <= most).then_some(Value::Text(text))
        }
        Type::Uuid => (text.len() >= 32).then(|| Value::Text(text.to_ascii_lowercase())),
        Type::Date | Type::Timestamp => (text.get(4..5) == Some("-")).then_some(Value::Text(text)),
        Type::Time => text.contains(':').then_some(Value::Text(text)),
        Type::Enum(labels) => labels.contains(&text).then_some(Value::Text(text)),
        Type::Json => {
            serde_json::from_str::<serde_json::Value>(&text).is_ok().then_some(Value::Text(text))
        }
        Type::Array(_) => text.starts_with('{').then_some(Value::Text(text)),
        Type::Bytes | Type::Other(_) => is_text.then_some(Value::Text(text)),
    }
}

/// Those that keep a marker come first. Each has the same place in every row.
pub(super) fn others(cell: &Cell<'_>) -> Vec<Value> {
    let (hints, kind) = (cell.hints, &cell.column.kind);
    if !hints.choices.is_empty() {
        return hints.choices.iter().filter_map(|value| fit(value, kind)).collect();
    }
    let constants =
        || hints.constants.iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    let numbers = || constants().filter_map(|text| text.parse::<f64>().ok());
    let lengths = || {
        numbers().map(|length| length as usize).filter(|length| (1..=MAX_LENGTH).contains(length))
    };
    let (marker, row) = (cell.marker(), cell.row as f64);
    let texts = |all: &[&str]| all.iter().map(|text| spelt(cell, text)).collect::<Vec<_>>();
    let mut made = match kind {
        Type::Integer { .. } | Type::Decimal { .. } => {
            let near = numbers().flat_map(|number| [number + row + 1.0, number - 1.0, -number]);
            let usual = [row + 1.0, 0.0, 1.0, 2.0, 0.5, -1.0, 30_000.0 + row, 9_000_000.0 + row];
            near.chain(usual).map(|number| number.to_string()).collect()
        }
        Type::Boolean => texts(&["0", "1"]),
        Type::Text { .. } => {
            let samples = hints.patterns.iter().flat_map(|pattern| {
                [8, 3, 0].map(|repeats| {
                    pattern::sample(pattern, cell.hash as u64, repeats).unwrap_or_default()
                })
            });
            let sized = lengths().flat_map(|length| {
                let digits =
                    format!("{:0>length$}", cell.number(0, 10_u64.pow(length.min(9) as u32)));
                let letters = cell.letters(length);
                [letters.to_uppercase(), letters, digits, cell.letters(length + 1)]
            });
            let around = constants()
                .take(4)
                .flat_map(|text| [format!("{text}{marker}"), format!("{marker}{text}")]);
            let usual = [
                marker.to_uppercase(),
                cell.letters(3).to_uppercase(),
                cell.letters(2).to_uppercase(),
            ];
            let formats =
                [format!("{marker}@example.com"), cell.uuid(), cell.date(), text::json(cell)];
            samples
                .chain([marker.clone()])
                .chain(sized)
                .chain(usual)
                .chain(formats)
                .chain(around)
                .collect()
        }
        Type::Json => {
            let keys: Vec<String> = constants()
                .filter(|key| !["object", "array", "string"].contains(&&**key))
                .map(|key| format!("{}: \"{marker}\"", serde_json::Value::from(key)))
                .collect();
            let mut made = vec![format!("{{{}}}", keys.join(", "))];
            made.extend(texts(&[
                r#"["{marker}"]"#,
                r#"{"note": "{marker}"}"#,
                r#""{marker}""#,
                "{}",
                "[]",
                "{n}",
            ]));
            made
        }
        Type::Date | Type::Timestamp => {
            let near = constants()
                .filter_map(|text| Some(format!("{}{:02}", text.get(..8)?, 1 + cell.row % 28)));
            near.take(4).chain([2023, 2025, 2037, 2001].map(|year| cell.day(year, 6))).collect()
        }
        Type::Time => texts(&["01:{day}:00", "23:{day}:00"]),
        Type::Array(item) => {
            let items = hints.constants.iter().filter_map(|value| fit(value, item));
            let one = array(&marked(cell, item, false));
            let two = format!("{},{}", one.trim_end_matches('}'), &one[1..]);
            items.map(|item| array(&item)).chain([two, "{}".to_owned()]).collect()
        }
        Type::Other(forms) => {
            forms.iter().map(|form| spelt(cell, form)).chain(texts(&["{n}", "{}", ""])).collect()
        }
        Type::Bytes => {
            let sized = |length| Value::Bytes(cell.letters(length).into_bytes());
            return lengths().chain([16, 32]).map(sized).collect();
        }
        Type::Uuid | Type::Enum(_) => Vec::new(),
    };
    made.extend(
        hints.default.iter().map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned()),
    );
    made.extend(constants().map(String::from));
    made.into_iter().filter_map(|text| fit(&Value::Text(text), kind)).collect()
}
