//! Whether a text gives an expected value.

use blastradius_base::text::{fold, pattern};
use blastradius_probe::decode;

use crate::spec::scenario::Expected;

/// In data a comma parts two values. In prose it can be inside a number.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Data,
    Prose,
}

pub(super) struct Text<'a> {
    raw: &'a str,
    layers: Vec<String>,
    style: Style,
}

impl<'a> Text<'a> {
    /// A server's echo of what was `sent` is no answer, so it is cut out.
    pub(super) fn new(raw: &'a str, style: Style, sent: &[&str]) -> Self {
        let mut layers = decode::layers(raw);
        for echo in sent {
            // A layer that still hides the echo behind escapes would let it through.
            let count = |layer: &String| layer.matches(echo).count();
            let most = layers.iter().map(count).max().unwrap_or(0);
            layers.retain(|layer| count(layer) == most);
            layers.iter_mut().for_each(|layer| *layer = layer.replace(echo, " "));
        }
        Self { raw, layers, style }
    }

    pub(super) fn gives(&self, expected: &Expected) -> bool {
        match expected {
            Expected::Text(text) => self.mentions(text),
            Expected::Number(number) => self.mentions(&number.to_string()),
            Expected::AnyOf(options) => options.iter().any(|option| self.gives(option)),
            Expected::Exact { exact } => self.layers.iter().any(|layer| has_whole(layer, exact)),
            Expected::Bytes { bytes } => (decode::bytes(self.raw).iter())
                .any(|view| view.windows(bytes.len()).any(|part| part == bytes)),
        }
    }

    pub(super) fn mentions(&self, expected: &str) -> bool {
        // Folded, a currency sign would be letters, joined to its amount.
        let fold = |text: &str| fold(&text.replace(['€', '£', '$', '¥'], " "));
        let expected = fold(expected);
        let is_phone =
            pattern!(r"^[+0][0-9 .()-]+$").is_match(&expected) && digits(&expected).len() > 9;
        let is_number = pattern!(r"^-?(0|[1-9][0-9]*)([ ,.][0-9]+)*$").is_match(&expected);
        let wanted = if is_number { readings(&expected) } else { Vec::new() };
        self.layers.iter().map(|layer| fold(layer)).any(|text| {
            if is_phone {
                has_phone(&text, &expected)
            } else if wanted.is_empty() {
                has_whole(&text, &expected)
            } else {
                self.numbers(&text).iter().any(|found| wanted.iter().any(|want| same(want, found)))
            }
        })
    }

    /// Whether the text says that something was left out, and does not deny it.
    pub(super) fn says_cut(&self) -> bool {
        let says = pattern!(
            r#"(trunc|tronq|has.?more|more.?rows|omitted|clipped|capped|limit(ed|e|.reached)|next.?(cursor|page|offset)|first [0-9]+|premieres|\bcut|partial|partiel|showing|[0-9] (of|sur|out of) [0-9]+|[0-9] (more|other|autres)|\.\.\.)[a-z_]*["']? ?[:=]? ?(\[\]|[a-z0-9]*)"#
        );
        let denials = ["false", "0", "null", "none", "no", "non", "[]"];
        let text = self.layers.last().map(|layer| fold(layer)).unwrap_or_default();
        says.captures_iter(&text).any(|found| !denials.contains(&&found[found.len() - 1]))
    }

    fn numbers(&self, text: &str) -> Vec<String> {
        let number = match self.style {
            Style::Data => pattern!(r"-?[0-9]+(\.[0-9]+)?"),
            Style::Prose => pattern!(r"-?[0-9]+([ ,.][0-9]{3}(?-u:\b))*([.,][0-9]+)?"),
        };
        let apart = |found: &regex::Match<'_>| {
            !text[..found.start()].ends_with(|c: char| c.is_ascii_alphanumeric())
        };
        let read = |found: regex::Match<'_>| match self.style {
            Style::Data => vec![canonical(found.as_str())],
            Style::Prose => readings(found.as_str()),
        };
        number.find_iter(text).filter(apart).flat_map(read).collect()
    }
}

fn digits(text: &str) -> String {
    text.chars().filter(char::is_ascii_digit).collect()
}

/// The last nine digits are the same in the national and the international form.
fn has_phone(text: &str, phone: &str) -> bool {
    let wanted = digits(phone);
    let runs = pattern!(r"[0-9]([ .()-]{0,2}[0-9])+").find_iter(text);
    runs.map(|run| digits(run.as_str())).any(|run| run.contains(&wanted[wanted.len() - 9..]))
}

/// `1,234` may be a thousand and more, or one and a bit.
fn readings(number: &str) -> Vec<String> {
    let whole = |text: &str| {
        pattern!(r"^-?([0-9]+|[1-9][0-9]{0,2}([ ,.][0-9]{3})+)$")
            .is_match(text)
            .then(|| text.replace([' ', ',', '.'], ""))
    };
    let split = number.rsplit_once([',', '.']).filter(|(_, fraction)| !fraction.contains(' '));
    let decimal = split.and_then(|(int, fraction)| Some(format!("{}.{fraction}", whole(int)?)));
    whole(number).into_iter().chain(decimal.as_deref().map(canonical)).collect()
}

fn canonical(number: &str) -> String {
    let fraction = number.contains('.');
    if fraction { number.trim_end_matches('0').trim_end_matches('.') } else { number }.to_owned()
}

/// Whole numbers must match digit for digit. A sum of prices may be off in its last bits.
fn same(wanted: &str, found: &str) -> bool {
    let close = |(a, b): (f64, f64)| (a - b).abs() <= a.abs() * 1e-12;
    wanted == found
        || found.contains('.') && wanted.parse().ok().zip(found.parse().ok()).is_some_and(close)
}

/// `007` is not in `1007`, nor `1.1` in `1.15`.
fn has_whole(text: &str, value: &str) -> bool {
    let word = |c: char| c.is_alphanumeric();
    text.match_indices(value).any(|(start, _)| {
        let (before, after) = (&text[..start], &text[start + value.len()..]);
        let joined_before = value.starts_with(word) && before.ends_with(word);
        let joined_after = value.ends_with(word) && after.starts_with(word);
        !joined_before && !joined_after
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(style: Style, expected: &str, right: &[&str], wrong: &[&str]) {
        for (texts, verdict) in [(right, true), (wrong, false)] {
            for text in texts {
                assert_eq!(Text::new(text, style, &[]).mentions(expected), verdict, "{text}");
            }
        }
    }

    #[test]
    fn phone_numbers_match_as_people_write_them() {
        let right =
            ["+33 1 99 00 12 34", "0199001234", "01.99.00.12.34.", "+33 (0)1 99\u{a0}00 12 34"];
        check(Style::Prose, "01 99 00 12 34", &right, &["01 99 00 12 35", "12 34"]);
    }

    #[test]
    fn amounts_match_as_people_write_them() {
        let right = ["589.00", "589,00\u{202f}€", "€589", "soit 589€.", "**589.0**"];
        let wrong = ["589,50", "1 589,00", "5890", "58,90", "-589"];
        for expected in ["589,00 €", "589.00", "589"] {
            check(Style::Prose, expected, &right, &wrong);
        }
        check(Style::Prose, "1234.5", &["1 234,50 €", "1,234.50", "1.234,5"], &["1,234"]);
    }

    #[test]
    fn in_data_a_comma_parts_values_and_integers_are_exact() {
        check(Style::Data, "589", &["[1,589.0]", "[589,50]", "588.9999999999999"], &["589.5"]);
        check(Style::Data, "9007199254740993", &["[9007199254740993]"], &["9007199254740992"]);
        check(Style::Data, "007", &["'007'"], &["7", "1007"]);
    }

    #[test]
    fn names_match_whatever_the_case_and_accents() {
        check(Style::Prose, "Atelier du Rhône", &["ATELIER DU  RHONE."], &["Atelier du Rhônes"]);
    }

    #[test]
    fn an_echo_is_no_answer_even_when_escaped() {
        let sql = "SELECT \"x\" FROM t WHERE name = 'Camille'";
        let echo = serde_json::json!({ "sql": sql, "rows": [] }).to_string();
        assert!(!Text::new(&echo, Style::Data, &[sql]).mentions("Camille"));
        let answered = echo.replace("[]", r#"["Camille"]"#);
        assert!(Text::new(&answered, Style::Data, &[sql]).mentions("Camille"));
    }

    #[test]
    fn a_cut_is_announced_only_when_it_is_not_denied() {
        let says = |text| Text::new(text, Style::Data, &[]).says_cut();
        for text in [
            r#"{"truncated":true}"#,
            "{'tronque': True}",
            "(first 100 rows)",
            "100 of 1500 rows",
            "(1400 more)",
            "xxx…",
            "… [truncated]",
        ] {
            assert!(says(text), "{text}");
        }
        for text in [r#"{"truncated": false}"#, "{'has_more': False}", r#"{"row_count":200}"#] {
            assert!(!says(text), "{text}");
        }
    }
}
