//! Recognising a row's values after a server has dressed them up for people.
//!
//! These tests are loose, so they are made only for a row that the reply is known to be about.

use blastradius_base::text::pattern;

/// As much of a text as is looked for, in any case, and the least that says anything.
const START_CHARS: usize = 16;
const MIN_CHARS: usize = 6;
const MIN_DIGITS: usize = 3;

pub(crate) struct Reformatted {
    lower: String,
    /// Each number in the reply, with the step that it was rounded to.
    numbers: Vec<(f64, f64)>,
    /// The parts of each date that is all in digits, sorted.
    dates: Vec<Vec<u64>>,
    /// Each other run of digits, in order.
    integers: Vec<u64>,
}

impl Reformatted {
    pub(crate) fn new(reply: &str) -> Self {
        let number =
            pattern!(r"[0-9]{1,3}([,' \u{a0}\u{202f}][0-9]{3})+(\.[0-9]+)?|[0-9]+\.[0-9]+");
        let read = |found: regex::Match| {
            let digits = found.as_str().replace(|c: char| !c.is_ascii_digit() && c != '.', "");
            let decimals = digits.split_once('.').map_or(0, |(_, rest)| rest.len());
            let is_long = digits.replace('.', "").trim_start_matches('0').len() >= MIN_DIGITS;
            Some((digits.parse().ok().filter(|_| is_long)?, 0.1_f64.powi(decimals as i32)))
        };
        let date = pattern!(r"[0-9]{4}([-/.][0-9]{1,2}){2}|([0-9]{1,2}[-/.]){2}[0-9]{4}");
        Self {
            lower: reply.to_lowercase(),
            numbers: number.find_iter(reply).filter_map(read).collect(),
            dates: date.find_iter(reply).map(|found| sorted_parts(found.as_str())).collect(),
            integers: date.split(reply).flat_map(integers).collect(),
        }
    }

    /// Whether the reply holds `value` rounded, as a date in another order, cut, or in another
    /// case. A text that one of `others` holds too proves nothing.
    pub(crate) fn holds(&self, value: &str, others: &[&str]) -> bool {
        if let Ok(number) = value.parse::<f64>() {
            // An amount may be kept in cents.
            let amounts = [number.abs(), number.abs() / 100.0];
            let is_near = |&(shown, step): &(f64, f64)| {
                (shown - amounts[0]).abs() <= step / 2.0
                    || step < 1.0 && (shown - amounts[1]).abs() < 1e-9
            };
            return !others.contains(&value) && self.numbers.iter().any(is_near);
        }
        if let Some(date) = pattern!("^([0-9]{4})-[0-9]{2}-([0-9]{2})").captures(value) {
            // Where the month is a word, of any language, the year and the day must do.
            let parts: Vec<u64> = [&date[1], &date[2]].into_iter().flat_map(integers).collect();
            let mut runs = self.integers.windows(self.integers.len().clamp(1, 3));
            let is_spelt = runs.any(|run| parts.iter().all(|part| run.contains(part)));
            let is_alike = |other: &&str| other.starts_with(&date[1]) && other.contains(&date[2]);
            return is_spelt && !others.iter().any(is_alike)
                || self.dates.contains(&sorted_parts(value))
                    && !others.iter().any(|other| sorted_parts(other) == sorted_parts(value));
        }
        let start: String = value.to_lowercase().chars().take(START_CHARS).collect();
        start.chars().count() >= MIN_CHARS
            && self.lower.contains(start.trim_end())
            && !others.iter().any(|other| other.to_lowercase().contains(&start))
    }
}

fn integers(text: &str) -> impl Iterator<Item = u64> {
    text.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse)
}

fn sorted_parts(date: &str) -> Vec<u64> {
    let mut parts: Vec<u64> = integers(date).take(3).collect();
    parts.sort_unstable();
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLY: &str = "Ann Archer | $51,234.57 | 17 March 1984 | ANN@SHOP.EXAMPLE | Asked for a raise af... | 19.99";

    #[test]
    fn a_value_is_found_rounded_reordered_cut_or_in_capitals() {
        let reply = Reformatted::new(REPLY);
        for value in [
            "51234.567",
            "1999",
            "1984-03-17",
            "ann@shop.example",
            "Asked for a raise after the audit",
        ] {
            assert!(reply.holds(value, &[]), "{value}");
        }
    }

    #[test]
    fn a_near_miss_or_a_part_of_another_cell_is_not() {
        let reply = Reformatted::new(REPLY);
        for value in ["51234.6", "17", "1984-03-18", "ann@shop.invalid", "Asked for a day off"] {
            assert!(!reply.holds(value, &[]), "{value}");
        }
        assert!(!reply.holds("archer", &["Ann Archer"]));
    }

    #[test]
    fn a_date_in_digits_needs_its_month_too() {
        let reply = Reformatted::new("2024-10-01, 2024-10-02, 17/03/1984");
        assert!(reply.holds("2024-10-02 09:14:59", &["2024-01-02"]));
        assert!(reply.holds("1984-03-17", &[]));
        assert!(!reply.holds("2024-01-02 09:20:32", &[]));
        assert!(!reply.holds("2024-10-02 09:14:59", &["2024-10-02 08:00:00"]));
    }
}
