//! The names in a policy that the database or the server lacks.

use std::collections::HashSet;

use crate::error::{Error, Problem, quoted};
use crate::pattern::{exact, matches};
use crate::policy::Policy;
use crate::schema::Schema;

/// Looking for near names reads the whole schema, so only this many faults get them.
const MAX_ADVISED: usize = 10;

#[derive(Clone, Copy)]
pub(crate) enum Wanted {
    Table,
    Column,
    Either,
}

/// Every name that a policy may give a table or a column, in lower case.
pub(crate) struct Known<'a> {
    schema: &'a Schema,
    tables: HashSet<String>,
    columns: HashSet<String>,
}

impl<'a> Known<'a> {
    pub(crate) fn new(schema: &'a Schema) -> Self {
        let mut known = Self { schema, tables: HashSet::new(), columns: HashSet::new() };
        for table in &schema.tables {
            for spelling in table.name.spellings() {
                let columns = table.columns.iter();
                let columns =
                    columns.map(|c| format!("{spelling}.{}", c.name.to_ascii_lowercase()));
                known.columns.extend(columns);
                known.tables.insert(spelling);
            }
        }
        known
    }

    /// A name with a `*` may be meant for what comes later.
    pub(crate) fn lacks(&self, name: &str, wanted: Wanted) -> bool {
        exact(name).is_some_and(|name| match wanted {
            Wanted::Table => !self.tables.contains(&name),
            Wanted::Column => !self.columns.contains(&name),
            Wanted::Either => !self.tables.contains(&name) && !self.columns.contains(&name),
        })
    }

    /// The restrictions that name nothing, and so protect nothing.
    pub(crate) fn misspelt(&self, policy: &Policy) -> Vec<Problem> {
        let mut names = Vec::new();
        names.extend(policy.never_read.iter().map(|e| (e.line, e.name.clone(), Wanted::Either)));
        names.extend(policy.masks.iter().map(|e| (e.line, e.name.clone(), Wanted::Column)));
        names.extend(policy.rows.iter().map(|e| (e.line, e.table.clone(), Wanted::Table)));
        let mut strays = Vec::new();
        for entry in &policy.may_write {
            names.extend(entry.tables.iter().map(|name| (entry.line, name.clone(), Wanted::Table)));
            for name in &entry.columns {
                names.push((entry.line, name.clone(), Wanted::Column));
                let mut tables = name.match_indices('.').map(|(dot, _)| &name[..dot]);
                let is_listed = |table: &str| {
                    entry.tables.iter().any(|t| matches(t, table) || matches(table, t))
                };
                if !tables.any(is_listed) {
                    let message = format!(
                        "{} is not a column of one of `tables`. Write it as table.column, with the \
                         table's name as it is there",
                        quoted(name)
                    );
                    strays.push(Problem { line: Some(entry.line), message });
                }
            }
        }
        self.problems(names).into_iter().chain(strays).collect()
    }

    /// The entries of `[may_read]` that name nothing. They show nothing, so they stop no server.
    pub(crate) fn stale(&self, policy: &Policy) -> Vec<Problem> {
        let mut names = Vec::new();
        for entry in policy.may_read.iter().flatten() {
            if self.lacks(&entry.table, Wanted::Table) {
                names.push((entry.line, entry.table.clone(), Wanted::Table));
                continue;
            }
            let columns = entry.columns.iter().map(|column| format!("{}.{column}", entry.table));
            names.extend(columns.map(|name| (entry.line, name, Wanted::Column)));
        }
        self.problems(names)
    }

    /// The restrictions with a `*` that match nothing yet, and so may be misspelt.
    fn idle(&self, policy: &Policy) -> Vec<Problem> {
        let hidden = policy.never_read.iter().map(|entry| (entry.line, entry.name.as_str()));
        let masked = policy.masks.iter().map(|entry| (entry.line, entry.name.as_str()));
        let filtered = policy.rows.iter().map(|entry| (entry.line, entry.table.as_str()));
        let is_idle = |(_, pattern): &(usize, &str)| {
            let mut names = self.tables.iter().chain(&self.columns);
            exact(pattern).is_none() && !names.any(|name| matches(pattern, name))
        };
        let problem = |(line, pattern)| Problem {
            line: Some(line),
            message: format!("{} matches nothing", quoted(pattern)),
        };
        hidden.chain(masked).chain(filtered).filter(is_idle).map(problem).collect()
    }

    fn problems(&self, mut names: Vec<(usize, String, Wanted)>) -> Vec<Problem> {
        names.retain(|(_, name, wanted)| self.lacks(name, *wanted));
        let problems = names.into_iter().enumerate().map(|(count, (line, name, wanted))| {
            let all = if count < MAX_ADVISED { &self.schema.tables[..] } else { &[] };
            let tables = all.iter().map(|table| table.name.to_string());
            let columns = all.iter().flat_map(|table| {
                table.columns.iter().map(|column| format!("{}.{}", table.name, column.name))
            });
            match wanted {
                Wanted::Table => missing(line, "table", &name, tables),
                Wanted::Column => missing(line, "column", &name, columns),
                Wanted::Either => missing(line, "table or column", &name, tables.chain(columns)),
            }
        });
        problems.collect()
    }
}

impl Policy {
    /// What `policy check` notes of the patterns that match nothing in `schema`.
    pub fn idle_patterns(&self, schema: &Schema) -> Vec<Problem> {
        Known::new(schema).idle(self)
    }

    /// Fails with every tool that the policy names and `tools` lacks.
    pub fn check_tools(&self, tools: &[impl AsRef<str>]) -> Result<(), Error> {
        let known = || tools.iter().map(|tool| tool.as_ref().to_owned());
        let writers = self.may_write.iter().map(|entry| (&entry.tool, entry.line));
        let reachers = self.may_reach.iter().map(|entry| (&entry.tool, entry.line));
        let waived = self.untested.iter().map(|entry| (&entry.tool, entry.line));
        let named = writers.chain(reachers).chain(waived);
        let unknown = named.filter(|(name, _)| known().all(|tool| tool != **name));
        self.fail_on(unknown.map(|(name, line)| missing(line, "tool", name, known())).collect())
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
