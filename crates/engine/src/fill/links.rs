//! Which rows refer to which, by a foreign key or by a column's name, and the order that follows.

use std::collections::{BTreeSet, HashMap};
use std::mem::discriminant;

use super::words::{Words, bare, singulars};
use crate::catalog::{Column, Table, Type};

/// Tables and columns are known by their places.
#[derive(Clone, Debug)]
pub(super) struct Link {
    pub(super) columns: Vec<usize>,
    pub(super) parent: usize,
    pub(super) parent_columns: Vec<usize>,
    /// It is a foreign key, and not a guess from a name.
    pub(super) is_declared: bool,
    /// One of its columns can be NULL.
    pub(super) is_optional: bool,
}

/// Each table's links.
pub(super) fn find(tables: &[Table]) -> Vec<Vec<Link>> {
    let names = Names::new(tables);
    let of_table = |(place, table): (usize, &Table)| {
        let mut links = declared(table, tables, &names);
        for (at, column) in table.columns.iter().enumerate() {
            if column.references.is_none() && !column.is_generated {
                let guess = names.parent_of(place, column).map(|(parent, key)| Link {
                    columns: vec![at],
                    parent,
                    parent_columns: vec![key],
                    is_declared: false,
                    is_optional: column.is_nullable,
                });
                links.extend(guess);
            }
        }
        links
    };
    tables.iter().enumerate().map(of_table).collect()
}

fn declared(table: &Table, tables: &[Table], names: &Names<'_>) -> Vec<Link> {
    let places = |table: &Table, columns: &[String]| -> Option<Vec<usize>> {
        columns.iter().map(|name| table.place_of(name)).collect()
    };
    let links = table.foreign_keys.iter().filter_map(|key| {
        let parent = names.exact(&key.parent)?;
        let target =
            if key.parent_columns.is_empty() { &tables[parent].key } else { &key.parent_columns };
        let columns = places(table, &key.columns)?;
        let parent_columns =
            places(&tables[parent], target).filter(|to| to.len() == columns.len())?;
        let is_optional = columns.iter().any(|&at| table.columns[at].is_nullable);
        Some(Link { columns, parent, parent_columns, is_declared: true, is_optional })
    });
    links.collect()
}

struct Names<'a> {
    tables: &'a [Table],
    by_name: HashMap<String, usize>,
    /// By their words, joined, in the singular.
    by_noun: HashMap<String, usize>,
    /// By the words of a key that is not just `id`. `None` where several tables share it.
    by_key: HashMap<String, Option<usize>>,
}

impl<'a> Names<'a> {
    fn new(tables: &'a [Table]) -> Self {
        let (by_name, by_noun, by_key) = Default::default();
        let mut names = Self { tables, by_name, by_noun, by_key };
        for (place, table) in tables.iter().enumerate() {
            names.by_name.insert(table.name.clone(), place);
            names.by_name.entry(table.name.to_ascii_lowercase()).or_insert(place);
            let [key] = &table.key[..] else { continue };
            for noun in singulars(&Words::of(bare(&table.name)).all().concat()) {
                // A table in the default schema comes before its namesakes.
                let known = names.by_noun.entry(noun).or_insert(place);
                if !table.name.contains('.') && tables[*known].name.contains('.') {
                    *known = place;
                }
            }
            let words = Words::of(key);
            if words.all().len() > 1 && words.ends_in("id uuid") {
                let entry = names.by_key.entry(words.all().concat());
                entry.and_modify(|shared| *shared = None).or_insert(Some(place));
            }
        }
        names
    }

    fn exact(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).or_else(|| self.by_name.get(&name.to_ascii_lowercase())).copied()
    }

    /// The table that a column is named after, and the place of that table's key.
    fn parent_of(&self, place: usize, column: &Column) -> Option<(usize, usize)> {
        let words = Words::of(&column.name);
        let noun = |noun: &str| self.by_noun.get(noun).copied();
        let parent = match words.all() {
            [stem @ .., last] if !stem.is_empty() && words.ends_in("id uuid") => {
                let named = (0..stem.len()).find_map(|start| {
                    let stem = stem[start..].concat();
                    noun(&stem).or_else(|| *self.by_key.get(&format!("{stem}{last}"))?)
                });
                named.or_else(|| match &*stem.concat() {
                    "parent" => Some(place),
                    "org" => noun("organization").or_else(|| noun("organisation")),
                    "owner" | "author" | "creator" | "assignee" | "createdby" => noun("user"),
                    _ => None,
                })
            }
            [_, last] if last == "by" => noun("user"),
            _ => None,
        }?;
        let [key] = &self.tables[parent].key[..] else { return None };
        let at = self.tables[parent].place_of(key)?;
        let is_own_key = parent == place && *key == column.name;
        (!is_own_key && holds(&column.kind, &self.tables[parent].columns[at].kind))
            .then_some((parent, at))
    }
}

fn holds(column: &Type, key: &Type) -> bool {
    match (column, key) {
        (Type::Text { length }, Type::Uuid) => length.is_none_or(|length| length >= 36),
        _ => discriminant(column) == discriminant(key),
    }
}

/// Parents come before their children. A cycle is cut where that needs the fewest keys that cannot
/// be NULL, and then at the table for which most others wait.
pub(super) fn order(links: &[Vec<Link>]) -> Vec<usize> {
    let mut children = vec![Vec::new(); links.len()];
    let mut awaited = vec![0_usize; links.len()];
    for (place, own) in links.iter().enumerate() {
        for link in own.iter().filter(|link| link.parent != place) {
            children[link.parent].push(place);
            awaited[place] += 1;
        }
    }
    let mut left: BTreeSet<usize> = (0..links.len()).collect();
    let mut ready: BTreeSet<usize> = left.iter().copied().filter(|&at| awaited[at] == 0).collect();
    let mut order = Vec::new();
    loop {
        let cost = |&place: &usize| {
            let unmet =
                links[place].iter().filter(|l| l.parent != place && left.contains(&l.parent));
            let waiting = children[place].iter().filter(|child| left.contains(child)).count();
            (waiting == 0, unmet.filter(|link| !link.is_optional).count(), usize::MAX - waiting)
        };
        let next = ready.pop_first().or_else(|| left.iter().copied().min_by_key(cost));
        let Some(next) = next else { return order };
        left.remove(&next);
        order.push(next);
        for &child in &children[next] {
            awaited[child] -= 1;
            if awaited[child] == 0 && left.contains(&child) {
                ready.insert(child);
            }
        }
    }
}
