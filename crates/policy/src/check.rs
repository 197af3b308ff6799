//! Holding a policy against the names that exist.

use crate::error::quoted;
use crate::{Error, Policy, Problem, names_column};

/// A table or view, and its columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub name: String,
    pub columns: Vec<String>,
}

impl Table {
    pub fn new(name: impl Into<String>, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { name: name.into(), columns: columns.into_iter().map(Into::into).collect() }
    }
}

impl Policy {
    /// Fails with every table and column that the policy names and `tables` lacks.
    pub fn check(&self, tables: &[Table]) -> Result<(), Error> {
        let table_names = || tables.iter().map(|table| table.name.clone());
        let column_names = || {
            let of = |t: &Table| t.columns.iter().map(|c| format!("{}.{c}", t.name)).collect();
            tables.iter().flat_map::<Vec<_>, _>(of)
        };
        let is_table = |name: &str| tables.iter().any(|t| t.name.eq_ignore_ascii_case(name));
        let is_column = |name: &str| {
            tables.iter().any(|t| t.columns.iter().any(|c| names_column(name, &t.name, c)))
        };

        let mut problems = Vec::new();
        for entry in self.never_read.iter().filter(|e| !is_table(&e.name) && !is_column(&e.name)) {
            let known = table_names().chain(column_names());
            problems.push(missing(entry.line, "table or column", &entry.name, known));
        }
        for entry in self.masks.iter().filter(|entry| !is_column(&entry.name)) {
            problems.push(missing(entry.line, "column", &entry.name, column_names()));
        }
        for entry in self.rows.iter().filter(|entry| !is_table(&entry.table)) {
            problems.push(missing(entry.line, "table", &entry.table, table_names()));
        }
        for entry in &self.may_write {
            for table in entry.tables.iter().filter(|table| !is_table(table)) {
                problems.push(missing(entry.line, "table", table, table_names()));
            }
        }
        self.fail_on(problems)
    }

    /// Fails with every tool that `[may_write]` or `[untested]` names and `tools` lacks.
    pub fn check_tools(&self, tools: &[impl AsRef<str>]) -> Result<(), Error> {
        let known = || tools.iter().map(|tool| tool.as_ref().to_owned());
        let writers = self.may_write.iter().map(|entry| (&entry.tool, entry.line));
        let waived = self.untested.iter().map(|entry| (&entry.tool, entry.line));
        let unknown = writers.chain(waived).filter(|(name, _)| known().all(|tool| tool != **name));
        self.fail_on(unknown.map(|(name, line)| missing(line, "tool", name, known())).collect())
    }

    fn fail_on(&self, mut problems: Vec<Problem>) -> Result<(), Error> {
        problems.sort_by_key(|problem| problem.line);
        if problems.is_empty() { Ok(()) } else { Err(Error { file: self.file.clone(), problems }) }
    }
}

fn missing(line: usize, kind: &str, name: &str, known: impl Iterator<Item = String>) -> Problem {
    let nearest = nearest(name, known);
    let advice = if nearest.is_empty() {
        "Correct the name, or remove it".to_owned()
    } else {
        format!("Nearest: {}", nearest.join(", "))
    };
    Problem { line: Some(line), message: format!("there is no {kind} {}. {advice}", quoted(name)) }
}

/// The closest three, quoted. A column is also compared without its table, which is often left out.
fn nearest(wanted: &str, known: impl Iterator<Item = String>) -> Vec<String> {
    let wanted: String = wanted.to_lowercase().chars().take(200).collect();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let last_part = name.rsplit('.').next().unwrap_or_default();
        let to = |name| strsim::normalized_damerau_levenshtein(&wanted, name);
        to(&name).max(to(last_part))
    };
    let mut scored: Vec<_> = known.map(|name| (likeness(&name), name)).collect();
    scored.retain(|(score, _)| *score >= 0.65);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.iter().take(3).map(|(_, name)| quoted(name)).collect()
}
