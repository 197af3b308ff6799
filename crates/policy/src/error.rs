//! What is wrong with a policy, and where.

use std::fmt;

/// One or more faults in a policy file. Each prints on its own line, as `file:line: message`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    pub file: String,
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// `None` when the fault is in the file as a whole.
    pub line: Option<usize>,
    pub message: String,
}

impl Error {
    pub(crate) fn at(file: &str, line: Option<usize>, message: impl Into<String>) -> Self {
        Self { file: file.to_owned(), problems: vec![Problem { line, message: message.into() }] }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Problem { line, message }) in self.problems.iter().enumerate() {
            let separator = if index == 0 { "" } else { "\n" };
            let line = line.map(|line| format!(":{line}")).unwrap_or_default();
            write!(out, "{separator}{}{line}: {message}", self.file)?;
        }
        Ok(())
    }
}

/// A name in backticks, with nothing in it that a terminal would act on.
pub(crate) fn quoted(name: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_debug().collect() } else { c.to_string() };
    format!("`{}`", name.chars().map(escape).collect::<String>())
}

/// The first few names, quoted, and a count of the rest.
pub(crate) fn listed(names: &[String]) -> String {
    const SHOWN: usize = 10;
    let first: Vec<_> = names.iter().take(SHOWN).map(|name| quoted(name)).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
