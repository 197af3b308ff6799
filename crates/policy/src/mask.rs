//! Showing only one end of a value.

use std::fmt;
use std::str::FromStr;

/// Stands for the rest of the value, whatever its length.
const STARS: &str = "****";

/// How many characters of a value stay, written `"last 4"` or `"first 2"`.
///
/// The result is text. NULL stays NULL, and a value so short that all of it would show is `****`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mask {
    First(u8),
    Last(u8),
}

impl Mask {
    /// What may be revealed of `value`.
    pub fn apply(self, value: &str) -> String {
        let length = value.chars().count();
        let (Self::First(kept) | Self::Last(kept)) = self;
        let kept = usize::from(kept);
        match self {
            _ if length <= kept => STARS.to_owned(),
            Self::First(_) => value.chars().take(kept).chain(STARS.chars()).collect(),
            Self::Last(_) => STARS.chars().chain(value.chars().skip(length - kept)).collect(),
        }
    }

    /// The same as [`Mask::apply`], as an expression that SQLite and PostgreSQL both accept.
    /// `column` is SQL, such as a quoted name.
    pub fn sql(self, column: &str) -> String {
        let text = format!("CAST({column} AS TEXT)");
        let (Self::First(kept) | Self::Last(kept)) = self;
        let masked = match self {
            Self::First(_) => format!("substr({text}, 1, {kept}) || '{STARS}'"),
            Self::Last(_) => format!("'{STARS}' || substr({text}, length({text}) - {kept} + 1)"),
        };
        format!(
            "CASE WHEN length({text}) > {kept} THEN {masked} \
             WHEN {text} IS NOT NULL THEN '{STARS}' END"
        )
    }
}

impl FromStr for Mask {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let words: Vec<_> = text.split_whitespace().collect();
        let mask = match words[..] {
            ["first", count] => count.parse().ok().map(Self::First),
            ["last", count] => count.parse().ok().map(Self::Last),
            _ => None,
        };
        mask.ok_or(r#"write a mask as "last 4" or "first 2", with a count from 0 to 255"#)
    }
}

impl fmt::Display for Mask {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::First(kept) => write!(out, "first {kept}"),
            Self::Last(kept) => write!(out, "last {kept}"),
        }
    }
}
