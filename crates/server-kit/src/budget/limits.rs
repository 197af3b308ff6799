//! The limits of a budget, and what a reply costs.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::Deserialize;

/// An ordinary row fits in this many bytes, with its share of the reply around it.
const ROW_BYTES: usize = 400;

/// A text's size in rows. SQL can pack any number of rows into one, or into an error.
pub(crate) fn cost(text: &str) -> u64 {
    text.len().div_ceil(ROW_BYTES) as u64
}

/// What each caller may use within any one window. `None` sets no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub calls: Option<u64>,
    /// Rows returned, as [`Reply::cost`](crate::Reply::cost) counts them.
    pub rows: Option<u64>,
    /// Without it, changed rows count as `rows`, since a write may show them.
    pub changed_rows: Option<u64>,
    /// An hour, if `None`.
    pub window: Option<Window>,
}

impl Budget {
    /// This budget, with what it leaves open taken from `other`.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            calls: self.calls.or(other.calls),
            rows: self.rows.or(other.rows),
            changed_rows: self.changed_rows.or(other.changed_rows),
            window: self.window.or(other.window),
        }
    }

    pub(super) fn has_limits(self) -> bool {
        self.calls.or(self.rows).or(self.changed_rows).is_some()
    }

    pub(super) fn window_length(self) -> Duration {
        self.window.map_or(Duration::from_secs(3600), |window| window.0)
    }

    pub(super) fn limit(self, unit: Unit) -> Option<Limit> {
        let most = match unit {
            Unit::Calls => self.calls,
            Unit::Rows => self.rows,
            Unit::ChangedRows => self.changed_rows,
        };
        Some(Limit { most: most?, unit, window: self.window_length() })
    }

    pub(super) fn unit_of_changes(self) -> Unit {
        if self.changed_rows.is_some() { Unit::ChangedRows } else { Unit::Rows }
    }
}

/// A length of time, written `90s`, `15m`, `1h` or `7d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Window(Duration);

impl FromStr for Window {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let in_hours = |span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours());
        match text.parse().and_then(in_hours) {
            Ok(length) if length.is_positive() => Ok(Self(length.unsigned_abs())),
            _ => Err("give a window such as 90s, 15m, 1h or 7d"),
        }
    }
}

impl TryFrom<String> for Window {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Unit {
    Calls,
    Rows,
    ChangedRows,
}

impl Unit {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Calls => "calls",
            Self::Rows => "rows",
            Self::ChangedRows => "changed rows",
        }
    }
}

/// One limit, over a window that slides.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    pub(super) most: u64,
    unit: Unit,
    window: Duration,
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let window = SignedDuration::try_from(self.window).unwrap_or(SignedDuration::MAX);
        write!(out, "budget of {} {} in {window:#}", self.most, self.unit.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_is_a_positive_length_with_a_unit() {
        assert_eq!("7d".parse(), Ok(Window(Duration::from_secs(7 * 86_400))));
        assert_eq!("1h 30m".parse(), Ok(Window(Duration::from_secs(5400))));
        for bad in ["", "60", "0s", "-1h", "1 month"] {
            assert!(bad.parse::<Window>().is_err(), "{bad}");
        }
    }
}
