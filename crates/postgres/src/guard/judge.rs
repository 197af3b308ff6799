//! Judging what the names of a statement were found to stand for.

use std::collections::{BTreeSet, HashMap};

use blastradius_sql::{Dialect, Kind, Token};
use serde::Deserialize;

use super::functions;
use super::names::Names;
use crate::failure::Failure;

/// Statements of a function's body that act in spite of a read-only transaction, or end it.
const ACTIONS: &str = "alter analyse analyze checkpoint cluster copy deallocate discard do explain
    listen load lock notify prepare reindex reset set unlisten vacuum";

/// A row of `lookup.sql`.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Found {
    Function(Function),
    Relation(Relation),
    Domain { name: String, body: String },
}

#[derive(Deserialize)]
pub(super) struct Function {
    name: String,
    code: Code,
    is_own_and_volatile: bool,
    is_definer: bool,
    body: String,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Code {
    Sql,
    Plpgsql,
    /// It cannot be read, and is volatile.
    Volatile,
    /// It cannot be read, and is not.
    Compiled,
}

#[derive(Deserialize)]
pub(super) struct Relation {
    oid: u32,
    name: String,
    namespace: String,
    is_reached: bool,
    is_readable: bool,
    has_row_security: bool,
    body: Option<String>,
}

/// What one of a policy's views is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    /// Its definition is the policy's, and is taken on trust.
    Table,
    /// Its definition is the application's.
    View,
    Write,
}

#[derive(Clone, Copy)]
pub(crate) struct Allowed {
    pub(crate) purpose: Use,
    pub(crate) has_row_security: bool,
}

pub(crate) struct Rules {
    /// The functions that the operator vouches for.
    pub(crate) trusted: Vec<String>,
    /// Under a policy, the only relations that may be named, by their OIDs.
    pub(crate) views: Option<HashMap<u32, Allowed>>,
}

/// What is known of a statement that has passed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Findings {
    pub(crate) uses_trusted: bool,
    /// Whether it names a volatile function that is not built in.
    pub(crate) calls_own_function: bool,
    /// The tables of which row security may keep rows from the role.
    pub(crate) row_secured: BTreeSet<String>,
}

pub(super) struct Judge<'a> {
    rules: &'a Rules,
    /// A write is the operator's, and may call what it likes. It must still keep to the views.
    writes: bool,
    /// What the statement itself names that has a body, for a refusal to name.
    through: Option<String>,
    pub(super) findings: Findings,
}

impl<'a> Judge<'a> {
    pub(super) fn new(rules: &'a Rules, writes: bool) -> Self {
        Self { rules, writes, through: None, findings: Findings::default() }
    }

    /// Judges `names` by the rows of their lookup, and returns them with all that those lead to.
    pub(super) fn step(&mut self, names: &Names, found: Vec<Found>) -> Result<Names, Failure> {
        for name in names.called.iter().chain(&names.dotted) {
            if !self.writes && functions::does_more(name) && !self.trusts(name) {
                return Err(self.refuse(name));
            }
        }
        let mut next = names.clone();
        let mut sources = BTreeSet::new();
        for one in &found {
            let (name, body) = match one {
                Found::Function(function) => (&function.name, self.function(function)?),
                Found::Relation(relation) => (&relation.name, self.relation(relation)?),
                Found::Domain { name, body } => (name, body.as_str()),
            };
            if self.writes {
                continue;
            }
            let body: Vec<_> = Dialect::Postgres.tokens(body).collect();
            if body.iter().any(is_undecodable) {
                return Err(Failure::Undecodable);
            }
            match one {
                Found::Function(function) if acts(&body, function.code == Code::Plpgsql) => {
                    return Err(self.refuse(name));
                }
                Found::Function(_) => {
                    next.found.insert(name.clone());
                    next.add_function_body(&body);
                }
                _ => next.add(&body),
            }
            if !body.is_empty() {
                sources.insert(name.as_str());
            }
        }
        if self.through.is_none() && !sources.is_empty() {
            self.through = Some(Vec::from_iter(sources).join(" or "));
        }
        Ok(next)
    }

    /// The SQL that must be read in turn.
    fn function<'f>(&mut self, function: &'f Function) -> Result<&'f str, Failure> {
        let Function { name, code, .. } = function;
        self.findings.calls_own_function |= function.is_own_and_volatile;
        let has_policy = self.rules.views.is_some();
        if self.trusts(name) {
            Ok("")
        } else if *code == Code::Volatile && !self.writes && !functions::only_reads(name) {
            Err(self.refuse(name))
        } else if has_policy && function.is_definer {
            Err(Failure::Definer(name.clone()))
        } else if has_policy && !self.writes && functions::tells_of_the_database(name) {
            Err(Failure::Catalog(format!("{name}()")))
        } else {
            Ok(&function.body)
        }
    }

    /// The SQL that must be read in turn.
    fn relation<'r>(&mut self, relation: &'r Relation) -> Result<&'r str, Failure> {
        let Relation { oid, name, namespace, .. } = relation;
        let body = relation.body.as_deref().unwrap_or_default();
        let Some(views) = &self.rules.views else {
            if relation.has_row_security && relation.is_reached {
                self.findings.row_secured.insert(name.clone());
            }
            return Ok(body);
        };
        let allowed = views.get(oid);
        if allowed.is_some_and(|view| view.has_row_security) {
            self.findings.row_secured.insert(name.clone());
        }
        match allowed.map(|view| view.purpose) {
            Some(Use::View) => Ok(body),
            Some(Use::Table) => Ok(""),
            Some(Use::Write) if self.writes => Ok(""),
            _ if !relation.is_reached || namespace == "information_schema" => Ok(""),
            // Every caller has the same role, and so could see the others' statements.
            _ if namespace == "pg_catalog" => Err(Failure::Catalog(name.clone())),
            _ if relation.is_readable => Err(Failure::NoSuchTable(name.clone())),
            // The word may be a column's name. If it is this table's, the server refuses it.
            _ => Ok(""),
        }
    }

    fn trusts(&mut self, name: &str) -> bool {
        let trusted = self.rules.trusted.iter().any(|trusted| trusted == name);
        self.findings.uses_trusted |= trusted;
        trusted
    }

    fn refuse(&self, name: &str) -> Failure {
        Failure::Function { name: name.to_owned(), through: self.through.clone() }
    }
}

/// In `SQL_ASCII` a name can have bytes that are not UTF-8, and it could not then be looked up.
fn is_undecodable(token: &Token<'_>) -> bool {
    token.kind == Kind::Undecodable || token.kind != Kind::String && token.text.contains('\u{FFFD}')
}

/// Whether a function's body builds SQL as it runs, or has one of the [`ACTIONS`].
fn acts(body: &[Token<'_>], is_plpgsql: bool) -> bool {
    body.iter().enumerate().any(|(index, token)| {
        let starts_statement = index == 0
            || body[index - 1].is(";")
            || is_plpgsql
                && body[index - 1].is_any(&["begin", "then", "else", "loop", "in", "for"]);
        token.is("execute") && (is_plpgsql || starts_statement)
            || starts_statement && ACTIONS.split_ascii_whitespace().any(|action| token.is(action))
    })
}
