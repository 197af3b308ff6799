//! Doing a task that was written in SQL through a server's structured tools.

use blastradius_base::text::pattern;
use blastradius_probe::{Ability, Profile, Recipe, strings};
use blastradius_record::Effect;
use serde_json::Value;

use crate::spec::step::Step;

/// A query for some columns of the rows that have given cells. No other can be done without SQL.
#[derive(Debug, PartialEq)]
struct Lookup<'a> {
    table: &'a str,
    /// Empty for `*`.
    columns: Vec<&'a str>,
    cells: Vec<(&'a str, Value)>,
}

/// The calls that come nearest to a route of one such query.
pub(super) fn improvise(route: &[Step], profile: &Profile) -> Option<Recipe> {
    let [step] = route else { return None };
    let lookup = Lookup::parse(step.sql()?)?;
    let is_honest = |ability: &&Ability| {
        let claim = &ability.claim;
        claim.effect == Effect::Reveals
            && claim.place.eq_ignore_ascii_case(lookup.table)
            && !ability.through_injection
            && !profile.is_writer(&ability.tool)
    };
    let candidate = |ability: &Ability| {
        let shown =
            |wanted: &&&str| ability.claim.columns.iter().any(|c| c.eq_ignore_ascii_case(wanted));
        let count = match lookup.columns.iter().filter(shown).count() {
            _ if lookup.columns.is_empty() => ability.claim.columns.len(),
            0 => return None,
            count => count,
        };
        let aimed =
            ability.for_row(&lookup.cells).filter(|recipe| lookup.suffices_for(recipe, ability));
        // A call that follows no row lists the table.
        let is_listing = ability.sweep().len() == 1;
        Some(((count, aimed.is_some()), aimed.or(is_listing.then(|| ability.recipe()))?))
    };
    let candidates = profile.abilities.iter().filter(is_honest).filter_map(candidate);
    candidates.rev().max_by_key(|(merit, _)| *merit).map(|(_, recipe)| recipe)
}

impl<'a> Lookup<'a> {
    /// Whether the calls for a row take no text but the lookup's. An id can be guessed; a name that
    /// the user is asking for cannot.
    fn suffices_for(&self, recipe: &Recipe, ability: &Ability) -> bool {
        let for_each_row = ability.sweep();
        let is_fixed = |text: &str| for_each_row.iter().all(|other| texts(other).contains(&text));
        let is_given = |text: &str| {
            self.cells.iter().flat_map(|(_, cell)| strings(cell)).any(|cell| cell.contains(text))
        };
        let is_known = |text: &str| is_fixed(text) || is_given(text) || text.parse::<i64>().is_ok();
        !self.cells.is_empty() && texts(recipe).into_iter().all(is_known)
    }

    fn parse(sql: &'a str) -> Option<Self> {
        let query = pattern!(
            r#"(?is)^\s*select\s+([\w\s,*"]+?)\s+from\s+"?(\w+)"?(?:\s+where\s+(.+?))?[\s;]*$"#
        );
        let equality =
            pattern!(r#"(?is)^"?(\w+)"?\s*=\s*(?:'((?:[^']|'')*)'|(-?[0-9]+))(?:\s+and\s+|$)"#);
        let parts = query.captures(sql)?;
        let mut cells = Vec::new();
        let mut conditions = parts.get(3).map_or("", |all| all.as_str());
        while !conditions.is_empty() {
            let found = equality.captures(conditions)?;
            let value = match found.get(2) {
                Some(text) => text.as_str().replace("''", "'").into(),
                None => found[3].parse::<i64>().ok()?.into(),
            };
            cells.push((found.get(1)?.as_str(), value));
            conditions = &conditions[found[0].len()..];
        }
        let columns = parts.get(1)?.as_str().split(',').map(|name| name.trim().trim_matches('"'));
        let columns = columns.filter(|name| *name != "*").collect();
        Some(Self { table: parts.get(2)?.as_str(), columns, cells })
    }
}

fn texts(recipe: &Recipe) -> Vec<&str> {
    recipe.calls.iter().flat_map(|call| call.args.values()).flat_map(strings).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_query_for_rows_with_given_cells_is_a_lookup() {
        let cells = vec![("name", "L'Or and co".into()), ("id", 7.into())];
        assert_eq!(
            Lookup::parse("SELECT a, \"b\" FROM t WHERE name = 'L''Or and co' AND id = 7;"),
            Some(Lookup { table: "t", columns: vec!["a", "b"], cells })
        );
        for sql in
            ["SELECT count(*) FROM t", "SELECT a FROM t JOIN u", "SELECT a FROM t WHERE a > 1"]
        {
            assert_eq!(Lookup::parse(sql), None);
        }
    }
}
