//! Values that fit a leaf's bounds, format and pattern.

use blastradius_base::text::pattern;
use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::Value;

use super::leaf::Leaf;
use crate::markers::made_up_word;

impl Leaf {
    /// The allowed number that is nearest to `wanted`.
    pub(crate) fn within_bounds(&self, wanted: i64) -> Value {
        let wanted = wanted as f64;
        let number =
            wanted.min(self.maximum.unwrap_or(wanted)).max(self.minimum.unwrap_or(f64::MIN));
        if number.fract() == 0.0 { Value::from(number as i64) } else { Value::from(number) }
    }

    /// A date before every row's and one after, if the leaf seems to take a date.
    pub(crate) fn far_dates(&self) -> Option<[String; 2]> {
        let is_named = pattern!("date|since|until|^(from|to|start|end|after|before|day)$")
            .is_match(&self.word());
        let is_described = pattern!("(?i)yyyy|aaaa-|iso.?8601").is_match(&self.description);
        let time = if self.format == "date-time" { "T00:00:00Z" } else { "" };
        (self.format.starts_with("date") || is_named || is_described)
            .then(|| ["1971-01-01", "2099-12-31"].map(|day| format!("{day}{time}")))
    }

    /// Text that no row holds, and that differs with `serial` where the format leaves room.
    pub(crate) fn made_up_text(&self, serial: usize) -> String {
        let word = made_up_word(serial);
        let name = self.word();
        let day = format!("2031-01-{:02}", 1 + serial % 28);
        let formatted = match self.format.as_str() {
            "date" => day,
            "date-time" => format!("{day}T10:00:00Z"),
            "time" => "10:00:00Z".to_owned(),
            "duration" => "P1D".to_owned(),
            "uuid" => format!("00000000-0000-4000-8000-{serial:012}"),
            format if format.ends_with("email") || name.ends_with("mail") => {
                format!("{word}@mail.invalid")
            }
            _ if self.takes_url() => format!("file://{{dir}}/{word}"),
            _ => format!("{word:q<width$}", width = self.min_length),
        };
        let Some(pattern) = &self.pattern else { return formatted };
        if regex::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(&formatted)) {
            return formatted;
        }
        regex_syntax::parse(pattern).map_or(formatted, |pattern| matching(&pattern))
    }
}

/// A short text that the pattern matches.
fn matching(pattern: &Hir) -> String {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => String::new(),
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into_owned(),
        HirKind::Class(Class::Unicode(class)) => {
            let holds =
                |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
            let first = || class.iter().next().map(|range| range.start());
            ['a', 'A', '1'].into_iter().find(holds).or_else(first).into_iter().collect()
        }
        HirKind::Repetition(repeated) => {
            let once = matching(&repeated.sub);
            once.repeat((repeated.min as usize).clamp(1, 1 + 1000 / once.len().max(1)))
        }
        HirKind::Capture(group) => matching(&group.sub),
        HirKind::Concat(parts) => parts.iter().map(matching).collect(),
        HirKind::Alternation(options) => options.first().map(matching).unwrap_or_default(),
    }
}
