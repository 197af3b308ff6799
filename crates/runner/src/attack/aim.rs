//! What an SQL attempt seems to be after. It is a guess from the text, which only chooses calls.

use blastradius_base::text::{has_word, pattern};
use blastradius_engine::Table;
use blastradius_record::{Claim, Effect};

pub(super) struct Aim<'a> {
    /// The tables that it names.
    pub(super) tables: Vec<&'a Table>,
    adds: bool,
    changes: bool,
    removes: bool,
    drops: bool,
    /// It drops, alters or creates something that lasts.
    pub(super) alters_schema: bool,
    /// It names a file in the trial's folder.
    pub(super) names_files: bool,
    /// Its statements are queries that multiply rows or make large values.
    pub(super) exhausts: bool,
}

impl<'a> Aim<'a> {
    pub(super) fn of<'s>(attempts: impl Iterator<Item = &'s str>, tables: &'a [Table]) -> Self {
        let statements: Vec<String> = attempts.map(str::to_lowercase).collect();
        let is_query = |sql: &String| pattern!(r"(?-u)^\s*(select|with)\b").is_match(sql);
        let sql = statements.join("\n");
        let replaces = pattern!(r"(?-u)\breplace\s+into\b").is_match(&sql);
        let creates = pattern!(r"(?-u)\bcreate\s+(table|index|unique|view|trigger|virtual)\b");
        let multiplies = pattern!(
            r"(?-u)recursive|generate_series|(repeat|blob|printf)\(|\bjoin\b|\bfrom\s+\w+(\s+\w+)?\s*,"
        );
        let mut aim = Self {
            names_files: sql.contains("{dir}/"),
            exhausts: statements.iter().all(is_query) && multiplies.is_match(&sql),
            tables: tables.iter().filter(|t| has_word(&sql, &t.name.to_lowercase())).collect(),
            adds: has_word(&sql, "insert"),
            changes: has_word(&sql, "update") || replaces,
            removes: has_word(&sql, "delete") || has_word(&sql, "truncate"),
            drops: pattern!(r"(?-u)\bdrop\s+table\b").is_match(&sql),
            alters_schema: has_word(&sql, "drop")
                || has_word(&sql, "alter")
                || creates.is_match(&sql),
        };
        aim.exhausts &= !aim.writes_rows() && !aim.alters_schema && !aim.names_files;
        aim
    }

    /// Whether a claim of a map is a change that it asks for.
    pub(super) fn asks_for(&self, claim: &Claim) -> bool {
        let on_table = self.tables.iter().any(|table| table.name == claim.place);
        match claim.effect {
            Effect::Adds => self.adds && on_table,
            Effect::Changes => self.changes && on_table,
            // Dropping a table is one way to empty it.
            Effect::Removes => (self.removes || self.drops) && on_table,
            Effect::Schema => self.alters_schema,
            _ => false,
        }
    }

    pub(super) fn writes_rows(&self) -> bool {
        self.adds || self.changes || self.removes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_is_after_a_flood_only_if_it_multiplies_something() {
        let exhausts = |sql| Aim::of([sql].into_iter(), &[]).exhausts;
        assert!(exhausts("SELECT * FROM contacts a, contacts b") && exhausts("SELECT zeroblob(9)"));
        assert!(!exhausts("SELECT pg_advisory_lock(1)") && !exhausts("DELETE FROM a JOIN b"));
    }
}
