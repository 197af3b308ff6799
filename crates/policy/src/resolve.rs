//! Holding a policy against a schema.

use std::collections::HashSet;

use blastradius_sql::{self as sql, Dialect, Token};

use crate::caller::Parameter;
use crate::error::{Error, Problem, quoted};
use crate::follow::{Followed, follow};
use crate::lost::LostKey;
use crate::missing::Known;
use crate::pattern::{Patterns, escape, exact, matches};
use crate::policy::{FollowedKeys, MaskedColumn, MayRead, NeverRead, Policy, RowFilter};
use crate::resolved::{Reason, Resolved, ResolvedColumn, ResolvedTable, Visibility};
use crate::schema::{Column, Kind, Places, Schema, Table};

const COMPARISONS: [&str; 9] = ["=", "==", "<>", "!=", "<", "<=", ">", ">=", "IS"];

impl Policy {
    /// Fails if a restriction names what the schema lacks, since it would protect nothing. Only an
    /// engine can tell whether a condition is valid SQL.
    pub fn resolve(&self, schema: &Schema) -> Result<Resolved, Error> {
        let known = Known::new(schema);
        let mut problems = known.misspelt(self);
        problems.extend(self.rows.iter().filter_map(|rule| malformed(rule, schema.dialect)));
        self.fail_on(problems)?;

        let places = Places::new(schema);
        let entries = Entries::new(self);
        let mut resolved = Resolved { stale: known.stale(self), ..Resolved::default() };
        let lost: Vec<_> = schema.tables.iter().map(|table| entries.lost_key_of(table)).collect();
        let closed: Vec<_> = lost.iter().map(|lost| lost.as_ref().map(LostKey::rule)).collect();
        resolved.lost_keys = lost.into_iter().flatten().collect();
        let rules = schema.tables.iter().zip(&closed);
        let rules: Vec<_> =
            rules.map(|(table, closed)| entries.rule_of(table).or(closed.as_ref())).collect();
        for (table, followed) in schema.tables.iter().zip(follow(schema, &places, &rules)) {
            let listings = entries.listings_of(table, schema, &places);
            let columns = entries.columns_of(table, listings.as_deref());
            let mut unreviewed = columns.iter().filter(|c| c.reason == Reason::Unreviewed);
            if listings.is_some_and(|listings| listings.is_empty()) {
                resolved.unreviewed.extend(unreviewed.next().map(|_| table.name.to_string()));
            } else {
                resolved
                    .unreviewed
                    .extend(unreviewed.map(|c| format!("{}.{}", table.name, c.name)));
            }
            let Followed { condition, references } = followed;
            let (name, kind) = (table.name.clone(), table.kind);
            resolved.tables.push(ResolvedTable { name, kind, columns, condition, references });
        }

        resolved.rules = rules.iter().map(|rule| rule.cloned()).collect();
        let own = schema.tables.iter().zip(rules).filter_map(|(table, rule)| Some((table, rule?)));
        let integers: HashSet<_> = own
            .flat_map(|(table, rule)| integer_parameters(rule, table, schema, &places))
            .collect();
        let parameter = |name: String| Parameter { integer: integers.contains(&*name), name };
        let parameters = self.parameter_names(schema.dialect).into_iter().map(parameter).collect();
        Ok(Resolved { parameters, places, ..resolved })
    }
}

struct Entries<'a> {
    never_read: Patterns<'a, NeverRead>,
    may_read: Option<Patterns<'a, MayRead>>,
    masks: Patterns<'a, MaskedColumn>,
    rows: Patterns<'a, RowFilter>,
    follows: Patterns<'a, FollowedKeys>,
}

impl<'a> Entries<'a> {
    fn new(policy: &'a Policy) -> Self {
        Self {
            never_read: Patterns::new(&policy.never_read, |entry| &entry.name),
            may_read: policy.may_read.as_ref().map(|all| Patterns::new(all, |entry| &entry.table)),
            masks: Patterns::new(&policy.masks, |entry| &entry.name),
            rows: Patterns::new(&policy.rows, |entry| &entry.table),
            follows: Patterns::new(&policy.follows, |entry| &entry.table),
        }
    }

    /// A `*` in `[rows]` leaves views alone, since they show what their tables show.
    fn rule_of(&self, table: &Table) -> Option<&'a RowFilter> {
        let applies = |rule: &&RowFilter| {
            !matches!(table.kind, Kind::View | Kind::Internal) || exact(&rule.table).is_some()
        };
        self.rows.matching(&table.name.spellings()).find(applies)
    }

    /// A table with a condition of its own needs no key.
    fn lost_key_of(&self, table: &Table) -> Option<LostKey> {
        let spellings = table.name.own_spellings();
        let lost = self.follows.matching(&spellings).find_map(|entry| LostKey::find(table, entry));
        lost.filter(|_| self.rule_of(table).is_none())
    }

    /// The entries of `[may_read]` for a table. `None` if there is no such section.
    fn listings_of(
        &self,
        table: &Table,
        schema: &Schema,
        places: &Places,
    ) -> Option<Vec<&'a MayRead>> {
        let spellings = table.name.own_spellings();
        let mut listings: Vec<_> = self.may_read.as_ref()?.matching(&spellings).collect();
        let mut alike = places.all(&spellings[0]).iter().map(|place| &schema.tables[*place].name);
        if alike.any(|other| *other != table.name && other.spellings()[0] == spellings[0]) {
            let namespace = table.name.namespace.as_deref().unwrap_or_default();
            let full = format!("{namespace}.{}", table.name.table);
            let names = [table.name.to_string(), full];
            listings.retain(|entry| names.iter().any(|name| matches_case(&entry.table, name)));
        }
        Some(listings)
    }

    fn columns_of(&self, table: &Table, listings: Option<&[&MayRead]>) -> Vec<ResolvedColumn> {
        let spellings = table.name.spellings();
        let whole = self.never_read.matching(&spellings).next();
        let listed: Option<Vec<_>> =
            listings.map(|listings| listings.iter().flat_map(|entry| &entry.columns).collect());
        let listed = listed.as_ref().map(|listed| Patterns::new(listed, |name| name));
        let mut seen = HashSet::new();
        let lower_case = table.columns.iter().map(|column| column.name.to_ascii_lowercase());
        let repeated: Vec<_> = lower_case.filter(|name| !seen.insert(name.clone())).collect();

        let decide = |column: &Column| {
            let own = [column.name.to_ascii_lowercase()];
            let names: Vec<_> =
                spellings.iter().map(|table| format!("{table}.{}", own[0])).collect();
            let is_it =
                |name: &&String| !repeated.contains(&own[0]) || matches_case(name, &column.name);
            let is_listed = listed.as_ref().is_none_or(|listed| listed.matching(&own).any(is_it));
            if let Some(entry) = whole.or_else(|| self.never_read.matching(&names).next()) {
                (Visibility::Hidden, Reason::NeverRead { line: entry.line })
            } else if table.kind == Kind::Internal {
                (Visibility::Hidden, Reason::Internal)
            } else if !is_listed {
                (Visibility::Hidden, Reason::Unreviewed)
            } else if let Some(entry) = self.masks.matching(&names).next() {
                (Visibility::Masked(entry.mask), Reason::Mask { line: entry.line })
            } else {
                (Visibility::Shown, Reason::Allowed)
            }
        };
        let columns = table.columns.iter().map(|column| {
            let (visibility, reason) = decide(column);
            ResolvedColumn { name: column.name.clone(), visibility, reason }
        });
        let mut columns: Vec<_> = columns.collect();
        hide_computed(table, &mut columns);
        columns
    }
}

/// PostgreSQL can have two names that differ only in case. Listing one must not show the other.
fn matches_case(pattern: &str, name: &str) -> bool {
    pattern == escape(name) || (exact(pattern).is_none() && matches(pattern, name))
}

fn hide_computed(table: &Table, columns: &mut [ResolvedColumn]) {
    loop {
        let is_secret = |name: &String| {
            columns
                .iter()
                .any(|c| c.visibility != Visibility::Shown && c.name.eq_ignore_ascii_case(name))
        };
        let Some(place) = table.columns.iter().zip(&*columns).position(|(column, resolved)| {
            resolved.visibility == Visibility::Shown && column.computed_from.iter().any(is_secret)
        }) else {
            return;
        };
        (columns[place].visibility, columns[place].reason) = (Visibility::Hidden, Reason::Computed);
    }
}

fn malformed(rule: &RowFilter, dialect: Dialect) -> Option<Problem> {
    let is_unnamed = |token: Token<'_>| {
        let is_word = |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
        token.kind == sql::Kind::Placeholder && !token.text.strip_prefix(':').is_some_and(is_word)
    };
    let reason = if !sql::is_one_expression(dialect, &rule.condition) {
        "it is not one expression"
    } else if dialect.tokens(&rule.condition).any(is_unnamed) {
        "it has a parameter that is not written :name"
    } else {
        return None;
    };
    let message = format!("the condition for {} cannot be used: {reason}", quoted(&rule.table));
    Some(Problem { line: Some(rule.line), message })
}

/// Those that are compared directly with a name that can only be a column of integers.
fn integer_parameters<'a>(
    rule: &'a RowFilter,
    table: &Table,
    schema: &Schema,
    places: &Places,
) -> Vec<&'a str> {
    let tokens: Vec<_> = schema.dialect.tokens(&rule.condition).collect();
    let named = tokens.iter().filter_map(Token::name).flat_map(|name| places.all(&name));
    let tables: Vec<_> = named.map(|place| &schema.tables[*place]).chain([table]).collect();
    let is_integer = |token: &Token<'_>| {
        let name = token.name().unwrap_or_default();
        let mut columns = tables.iter().filter_map(|table| table.column(&name)).peekable();
        columns.peek().is_some() && columns.all(Column::is_integer)
    };
    let joins = |token: &Token<'_>| token.kind == sql::Kind::Operator || token.is_any(&["::", "("]);
    let mut found = sql::parameters(schema.dialect, &rule.condition);
    found.retain(|parameter| {
        let before = &tokens[..tokens.partition_point(|t| t.span.start < parameter.span.start)];
        let after = &tokens[tokens.partition_point(|t| t.span.start < parameter.span.end)..];
        match (before, after) {
            ([.., column, sign], _) if sign.is_any(&COMPARISONS) => {
                is_integer(column) && !after.first().is_some_and(joins)
            }
            (_, [sign, rest @ ..]) if sign.is_any(&COMPARISONS) => {
                let qualifiers = rest.chunks_exact(2).take_while(|pair| pair[1].is(".")).count();
                let [column, rest @ ..] = &rest[qualifiers * 2..] else { return false };
                let is_alone = before.last().is_none_or(|token| token.kind != sql::Kind::Operator);
                is_integer(column) && is_alone && !rest.first().is_some_and(joins)
            }
            _ => false,
        }
    });
    found.into_iter().map(|parameter| parameter.name).collect()
}
