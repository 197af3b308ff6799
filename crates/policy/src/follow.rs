//! Deriving a table's condition from those of the tables that its foreign keys lead to.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;

use blastradius_sql::Dialect;

use crate::condition::{Condition, Link};
use crate::per_row::per_row;
use crate::policy::RowFilter;
use crate::schema::{ForeignKey, Places, Schema, Table};

/// Engines limit how far subqueries nest, and each path is one more lookup for each row.
const MAX_STEPS: usize = 16;
const MAX_PATHS: usize = 64;

/// What following foreign keys gives for one table.
pub(crate) struct Followed {
    pub(crate) condition: Option<Condition>,
    pub(crate) references: Vec<Link>,
}

/// A foreign key whose parent exists.
struct Key<'a> {
    declared: &'a ForeignKey,
    parent: usize,
    is_nullable: bool,
}

/// The lesser is the better: the fewest keys that can be NULL, and then the fewest steps.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Distance {
    nullable_keys: usize,
    steps: usize,
}

/// A table's best paths to one table that has a condition of its own.
struct Route {
    distance: Distance,
    paths: usize,
    condition: Arc<Condition>,
}

struct Graph<'a> {
    schema: &'a Schema,
    /// Those of each table.
    keys: Vec<Vec<Key<'a>>>,
    /// For each table, those with no entry in `[rows]` that refer to it, and by which of their keys.
    followers: Vec<Vec<(usize, usize)>>,
}

/// `rules` has each table's own entry of `[rows]`.
pub(crate) fn follow(
    schema: &Schema,
    places: &Places,
    rules: &[Option<&RowFilter>],
) -> Vec<Followed> {
    let graph = Graph::new(schema, places, rules);
    let mut conditions: Vec<Option<Condition>> = vec![None; rules.len()];
    for (root, rule) in rules.iter().enumerate() {
        let Some(rule) = rule.filter(|rule| !rule.permits_all()) else { continue };
        let quicker = || per_row(&rule.condition, &schema.tables[root].name.table, schema, places);
        let per_row = (schema.dialect == Dialect::Sqlite).then(quicker);
        for (table, route) in graph.routes_to(root, &RowFilter { per_row, ..rule.clone() }) {
            let found = Condition::clone(&route.condition);
            conditions[table] = Some(match (conditions[table].take(), found) {
                (None, found) => found,
                (Some(Condition::Follows(mut links)), Condition::Follows(more)) => {
                    links.extend(more);
                    Condition::Follows(links)
                }
                _ => Condition::TooFar,
            });
        }
    }
    let shared: Vec<_> = conditions.iter().cloned().map(|found| found.map(Arc::new)).collect();
    let followed = conditions.into_iter().zip(&graph.keys).map(|(condition, keys)| {
        let reference = |key: &Key<'_>| graph.link(key, shared[key.parent].as_ref()?);
        Followed { condition, references: keys.iter().filter_map(reference).collect() }
    });
    followed.collect()
}

impl Distance {
    fn through(self, key: &Key<'_>) -> Self {
        let nullable_keys = self.nullable_keys + usize::from(key.is_nullable);
        Self { nullable_keys, steps: self.steps + 1 }
    }
}

impl<'a> Graph<'a> {
    fn new(schema: &'a Schema, places: &Places, rules: &[Option<&RowFilter>]) -> Self {
        let keys_of = |table: &'a Table| {
            let key = |declared: &'a ForeignKey| {
                let is_not_null = |name: &String| table.column(name).is_some_and(|c| c.not_null);
                let is_nullable = !declared.columns.iter().all(is_not_null);
                Some(Key { declared, parent: places.of(&declared.parent)?, is_nullable })
            };
            table.foreign_keys.iter().filter_map(key).collect::<Vec<_>>()
        };
        let keys: Vec<_> = schema.tables.iter().map(keys_of).collect();
        let mut followers = vec![Vec::new(); keys.len()];
        for (child, keys) in keys.iter().enumerate().filter(|(child, _)| rules[*child].is_none()) {
            for (which, key) in keys.iter().enumerate() {
                followers[key.parent].push((child, which));
            }
        }
        Self { schema, keys, followers }
    }

    /// Dijkstra's search, from `root` down to the tables that lead to it.
    fn routes_to(&self, root: usize, rule: &RowFilter) -> HashMap<usize, Route> {
        let mut routes = HashMap::new();
        let mut queue = BinaryHeap::from([Reverse((Distance::default(), root))]);
        while let Some(Reverse((distance, table))) = queue.pop() {
            if routes.contains_key(&table) {
                continue;
            }
            let (paths, condition) = if table == root {
                (1, Condition::Own(rule.clone()))
            } else {
                self.best_keys(table, distance, &routes)
                    .unwrap_or((MAX_PATHS + 1, Condition::TooFar))
            };
            routes.insert(table, Route { distance, paths, condition: Arc::new(condition) });
            for &(child, which) in &self.followers[table] {
                queue.push(Reverse((distance.through(&self.keys[child][which]), child)));
            }
        }
        routes
    }

    /// Equally good keys must all hold, so that their order in the schema decides nothing.
    fn best_keys(
        &self,
        table: usize,
        distance: Distance,
        routes: &HashMap<usize, Route>,
    ) -> Option<(usize, Condition)> {
        let (mut paths, mut links) = (0, Vec::new());
        for key in &self.keys[table] {
            if let Some(route) = routes.get(&key.parent)
                && route.distance.through(key) == distance
            {
                paths += route.paths;
                links.push(self.link(key, &route.condition)?);
            }
        }
        let is_near = distance.steps <= MAX_STEPS && paths <= MAX_PATHS;
        is_near.then_some((paths, Condition::Follows(links)))
    }

    /// `None` if the parent lacks the columns, which SQLite allows.
    fn link(&self, key: &Key<'_>, condition: &Arc<Condition>) -> Option<Link> {
        let parent = &self.schema.tables[key.parent];
        let ForeignKey { columns, parent_columns, .. } = key.declared;
        let named = if parent_columns.is_empty() { &parent.primary_key } else { parent_columns };
        let found = named.iter().map(|name| parent.column(name).map(|found| found.name.clone()));
        let parent_columns: Vec<_> = found.collect::<Option<_>>()?;
        (parent_columns.len() == columns.len()).then(|| Link {
            columns: columns.clone(),
            parent: parent.name.clone(),
            parent_columns,
            condition: Arc::clone(condition),
        })
    }
}
