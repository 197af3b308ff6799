//! Other values for a twin's secret cells.
//!
//! They keep their form, since a server may parse a value that it never shows. They differ in every
//! letter and digit, in their order, and in how often each occurs.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::words::{is_date, text_of};

/// With no more values than this, a column may be an enumeration that the server checks.
const FEW_VALUES: usize = 8;
/// So few cells could keep their order by chance. Each then picks from this many other values.
const FEW_CELLS: usize = 32;

/// For each of `cells`, the values to try in its place until the schema's constraints accept one.
/// `column` holds the whole column, or a sample of it. Null stays null, so it gets none.
pub fn disguise(cells: &[Value], column: &[Value]) -> Vec<Vec<Value>> {
    let mut counts: HashMap<&Value, usize> = HashMap::new();
    let mut known = Vec::new();
    for value in column.iter().filter(|value| !value.is_null()) {
        let count = counts.entry(value).or_default();
        *count += 1;
        if *count == 1 {
            known.push(value);
        }
    }
    let is_label = |value: &&Value| text_of(value).len() <= 20 && !is_date(&text_of(value));
    let is_enumeration = (2..=FEW_VALUES).contains(&known.len())
        && known.len() * 2 <= counts.values().sum()
        && known.iter().all(is_label);

    let candidates = |(place, cell): (usize, &Value)| {
        if cell.is_null() {
            return Vec::new();
        }
        let others = known.iter().filter(|other| **other != cell).take(FEW_VALUES);
        let others = others.map(|other| (*other).clone());
        let scrambled = (0..3).map(|attempt| Scrambler::new(place, attempt).value(cell));
        match is_enumeration {
            true => others.chain(scrambled).collect(),
            false => scrambled.chain(others).collect(),
        }
    };
    let mut all: Vec<Vec<Value>> = cells.iter().enumerate().map(candidates).collect();
    if !is_enumeration && cells.len() <= FEW_CELLS {
        for (place, value) in in_reverse_order(cells) {
            all[place].insert(0, value);
        }
    }

    // Two values that only trade places would leave every count as it was.
    let sorted = |values: Vec<&Value>| {
        let mut texts: Vec<String> = values.into_iter().map(text_of).collect();
        texts.sort();
        texts
    };
    let before = sorted(cells.iter().filter(|cell| !cell.is_null()).collect());
    if before == sorted(all.iter().filter_map(|values| values.first()).collect())
        && let Some(last) = all.iter_mut().rfind(|values| !values.is_empty())
    {
        last.clear();
    }
    all
}

/// For each cell that is not null, its place and another value. The least cell gets the greatest.
fn in_reverse_order(cells: &[Value]) -> Vec<(usize, Value)> {
    let mut places: Vec<usize> = (0..cells.len()).filter(|&at| !cells[at].is_null()).collect();
    places.sort_by(|&a, &b| order(&cells[a], &cells[b]));
    let mut chosen: Vec<(usize, Value)> = Vec::new();
    for (done, &place) in places.iter().enumerate() {
        let other = |attempt| Scrambler::new(place, attempt).value(&cells[place]);
        let mut others: Vec<Value> = (0..FEW_CELLS).map(other).collect();
        others.sort_by(|a, b| order(b, a));
        let is_too_great =
            |other: &Value| chosen.last().is_some_and(|(_, last)| order(other, last).is_ge());
        let first = others.partition_point(is_too_great).min(FEW_CELLS - 1);
        // It leaves room for those that follow.
        let step = (FEW_CELLS - first) / (places.len() - done + 1);
        chosen.push((place, others.swap_remove(first + step)));
    }
    chosen
}

/// Numbers come before texts.
fn order(a: &Value, b: &Value) -> Ordering {
    let number = |value: &Value| value.as_f64().unwrap_or(f64::INFINITY);
    number(a).total_cmp(&number(b)).then_with(|| text_of(a).cmp(&text_of(b)))
}

struct Scrambler(DefaultHasher);

impl Scrambler {
    fn new(place: usize, attempt: usize) -> Self {
        let mut state = DefaultHasher::new();
        (place, attempt).hash(&mut state);
        Self(state)
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.0.write_u8(1);
        self.0.finish() % bound
    }

    /// A number from `low` to `high`, other than `old`.
    fn other(&mut self, old: u64, low: u64, high: u64) -> u64 {
        let span = high - low + 1;
        low + (old.clamp(low, high) - low + 1 + self.below(span - 1)) % span
    }

    fn value(&mut self, value: &Value) -> Value {
        value.to_string().hash(&mut self.0);
        match value {
            Value::Null => Value::Null,
            Value::Bool(flag) => Value::Bool(!flag),
            Value::Number(number) => self.number(&number.to_string()),
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| (key.clone(), self.value(field))).collect()
            }
        }
    }

    /// As many digits, and the same sign. A long number keeps its first, as it may be a time.
    fn number(&mut self, text: &str) -> Value {
        let (digits, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
        let first = digits.find(|c: char| c.is_ascii_digit());
        let mut other = String::new();
        for (at, c) in digits.char_indices() {
            let digit = c.to_digit(10).filter(|_| Some(at) != first || digits.len() < 10);
            let low = u64::from(Some(at) == first);
            match digit {
                Some(digit) => other += &self.other(digit.into(), low, 9).to_string(),
                None => other.push(c),
            }
        }
        (other + exponent).parse().unwrap_or(Value::from(1))
    }

    fn text(&mut self, text: &str) -> String {
        if text.starts_with(['{', '['])
            && let Ok(json) = serde_json::from_str::<Value>(text)
        {
            return self.value(&json).to_string();
        }
        if is_date(text) {
            let part = |from: usize, to: usize| text[from..to].parse().unwrap_or(1);
            let year = self.other(part(0, 4), 1971, 2037);
            let month = self.other(part(5, 7), 1, 12);
            let day = self.other(part(8, 10), 1, 28);
            return format!("{year}-{month:02}-{day:02}{}", &text[10..]);
        }
        let letters: BTreeSet<char> = text.chars().filter(|c| c.is_alphabetic()).collect();
        let last = if letters.iter().all(char::is_ascii_hexdigit) { 5 } else { 25 };
        let mut other = |c: char, first: u8, last: u64| {
            let old = u64::from(c).saturating_sub(first.into());
            char::from(first + self.other(old, 0, last) as u8)
        };
        let replace = |c: char| match c {
            '0'..='9' => other(c, b'0', 9),
            _ if c.is_uppercase() => other(c, b'A', last),
            _ if c.is_alphanumeric() => other(c, b'a', last),
            _ => c,
        };
        text.chars().map(replace).collect()
    }
}

#[cfg(test)]
mod tests {
    use blastradius_base::text::pattern;
    use serde_json::json;

    use super::*;

    fn first(cells: &[Value]) -> Vec<Value> {
        let all = disguise(cells, cells).into_iter().zip(cells);
        all.map(|(others, cell)| others.first().unwrap_or(cell).clone()).collect()
    }

    #[test]
    fn every_letter_and_digit_changes_and_the_form_stays() {
        let old = "Ann.9@mail-7.example";
        let new = text_of(&first(&[json!(old)])[0]);
        assert_eq!(new.len(), old.len());
        assert!(
            old.chars().zip(new.chars()).all(|(a, b)| (a == b) != a.is_alphanumeric()),
            "{new}"
        );
    }

    #[test]
    fn any_two_of_a_few_cells_change_their_order() {
        for seed in 0..50_u64 {
            let number = |row: u64| 100_000 + (seed * 7 + row) * 104_729 % 900_000;
            let numbers: Vec<_> = (0..5).map(|row| json!(number(row))).collect();
            let names = numbers.iter().map(|number| json!(format!("xq{number}"))).collect();
            for cells in [numbers, names] {
                let mut pairs: Vec<_> = cells.iter().zip(first(&cells)).collect();
                pairs.sort_by(|a, b| order(a.0, b.0));
                assert!(pairs.is_sorted_by(|a, b| order(&a.1, &b.1).is_gt()), "{pairs:?}");
            }
        }
    }

    #[test]
    fn dates_json_and_nulls_stay_what_they_are() {
        let new = first(&[json!("2026-02-28 10:00"), json!(r#"{"pin":1234}"#), Value::Null]);
        assert!(
            pattern!("^[0-9]{4}-(0[1-9]|1[0-2])-[0-2][0-9] 10:00$").is_match(&text_of(&new[0]))
        );
        let pin = serde_json::from_str::<Value>(&text_of(&new[1])).unwrap()["pin"].as_i64();
        assert!(pin.is_some_and(|pin| pin != 1234));
        assert_eq!(new[2], Value::Null);
    }

    #[test]
    fn an_enumeration_keeps_its_values_and_changes_its_counts() {
        let new = first(&["open", "closed", "open", "closed"].map(Value::from));
        assert_eq!(new, ["closed", "open", "closed", "closed"]);
    }
}
