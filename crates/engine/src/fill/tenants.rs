//! Guessing from names which table holds the tenants, and which of a server's settings picks one.

use std::collections::BTreeSet;

use super::links;
use super::values::fit;
use super::words::{Words, bare, singulars};
use crate::catalog::{Column, Table, Type};
use crate::crossing::RowRule;
use crate::seam::{Dialect, Value};

/// What applications call those whose rows they keep apart.
const TENANTS: &str = "tenant organization organisation org workspace team company account realm";
/// They often own rows too, but as often one server is meant to see them all.
const OWNERS: &str = "user customer client shop store project";
/// What a setting may give in place of a key.
const HANDLES: [&str; 7] = ["slug", "subdomain", "code", "handle", "username", "name", "email"];

/// The columns that say whose rows a server is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tenancy {
    /// Such as `tenant`, or `organization`.
    pub noun: String,
    /// Each with its table: the tenants' own key, or where they have no table, every column named for them.
    pub columns: Vec<(String, String)>,
    /// A setting names it, or its name leaves little doubt.
    pub is_likely: bool,
    pub is_number: bool,
    /// The one that a setting gives.
    pub value: Option<String>,
}

impl Tenancy {
    /// The one that most tables lead to, among those that are named as tenants are.
    pub fn of(tables: &[Table]) -> Option<Self> {
        let links = links::find(tables);
        let mut children = vec![Vec::new(); tables.len()];
        for (place, own) in links.iter().enumerate() {
            own.iter().for_each(|link| children[link.parent].push(place));
        }
        let descendants = |root: usize| {
            let (mut seen, mut next) = (BTreeSet::from([root]), vec![root]);
            while let Some(place) = next.pop() {
                next.extend(children[place].iter().filter(|child| seen.insert(**child)));
            }
            seen.len() - 1
        };
        let widest = |nouns: &'static str| {
            let named =
                nouns.split(' ').rev().filter_map(|noun| Some((noun, table_named(tables, noun)?)));
            let (noun, place) = named
                .filter(|(_, place)| descendants(*place) > 0)
                .max_by_key(|(_, place)| descendants(*place))?;
            Self::in_table(&tables[place], noun, None, None)
        };
        // An account is as often a login, or a line of a ledger.
        let mut by_column = TENANTS.split(' ').filter(|noun| *noun != "account");
        let likely = widest(TENANTS)
            .or_else(|| by_column.find_map(|noun| Self::in_columns(tables, noun, None)));
        likely.or_else(|| widest(OWNERS).map(|found| Self { is_likely: false, ..found }))
    }

    /// What a variable, a flag or a header such as `TENANT_ID=7` picks.
    pub fn named_by(tables: &[Table], setting: &str, value: &str) -> Option<Self> {
        let words = Words::of(setting);
        if value.is_empty()
            || value.contains('{')
            || words.has("db database pg postgres smtp aws proxy")
        {
            return None;
        }
        let (noun, column) = match words.all() {
            [.., noun, last] if words.ends_in("id uuid") || HANDLES.contains(&&**last) => {
                (noun, Some(&**last))
            }
            [.., noun] => (noun, None),
            [] => return None,
        };
        let is_among = |nouns: &str| nouns.split(' ').any(|known| known == noun);
        if !is_among(TENANTS) && !is_among(OWNERS) {
            return None;
        }
        let own = table_named(tables, noun)
            .and_then(|place| Self::in_table(&tables[place], noun, column, Some(value)));
        own.or_else(|| Self::in_columns(tables, noun, Some(value))).or_else(|| {
            // `TENANT_ID` may pick one of the `organizations`.
            let usual = Self::of(tables).filter(|usual| usual.is_likely && is_among(TENANTS))?;
            match table_named(tables, &usual.noun) {
                Some(place) => Self::in_table(&tables[place], noun, column, Some(value)),
                None => Self::in_columns(tables, &usual.noun, Some(value)),
            }
        })
    }

    /// The conditions that keep to the setting's tenant.
    pub fn rules(&self, dialect: &dyn Dialect) -> Vec<RowRule> {
        let rule = |(table, column): &(String, String)| {
            let condition =
                format!("{} = {}", dialect.quoted(column), dialect.literal(self.value.as_ref()?));
            Some(RowRule { table: table.clone(), condition })
        };
        self.columns.iter().filter_map(rule).collect()
    }

    fn in_table(
        table: &Table,
        noun: &str,
        column: Option<&str>,
        value: Option<&str>,
    ) -> Option<Self> {
        let named = column.into_iter().filter(|column| *column != "id");
        let names = named.chain(table.key.first().map(String::as_str)).chain(HANDLES);
        let mut columns = names.filter_map(|name| Some(&table.columns[table.place_of(name)?]));
        Self::new(noun, vec![(table, columns.find(|column| takes(column, value))?)], value)
    }

    fn in_columns(tables: &[Table], noun: &str, value: Option<&str>) -> Option<Self> {
        let is_named = |column: &&Column| match Words::of(&column.name).all() {
            [only] => only == noun && (noun == "tenant" || value.is_some()),
            [first, last] => first == noun && last == "id",
            _ => false,
        };
        let found =
            tables.iter().filter_map(|table| Some((table, table.columns.iter().find(is_named)?)));
        Self::new(noun, found.filter(|(_, column)| takes(column, value)).collect(), value)
    }

    fn new(noun: &str, columns: Vec<(&Table, &Column)>, value: Option<&str>) -> Option<Self> {
        Some(Self {
            noun: noun.to_owned(),
            is_likely: true,
            is_number: matches!(columns.first()?.1.kind, Type::Integer { .. }),
            columns: columns
                .iter()
                .map(|(table, column)| (table.name.clone(), column.name.clone()))
                .collect(),
            value: value.map(str::to_owned),
        })
    }
}

fn takes(column: &Column, value: Option<&str>) -> bool {
    value.is_none_or(|value| fit(&Value::Text(value.to_owned()), &column.kind).is_some())
}

/// Frameworks put an application's name first, as in `core_organization`. Of several, the one with
/// the shortest name is taken, and one with a key to another is passed over, as `team_users` is.
fn table_named(tables: &[Table], noun: &str) -> Option<usize> {
    let is_named = |table: &Table| {
        let words = Words::of(bare(&table.name));
        let is_link = words.all().len() > 1 && table.foreign_keys.len() > 1;
        table.key.len() == 1
            && !is_link
            && words.all().last().is_some_and(|last| singulars(last).iter().any(|one| one == noun))
    };
    (0..tables.len())
        .filter(|&place| is_named(&tables[place]))
        .min_by_key(|&place| bare(&tables[place].name).len())
}
