//! The probes of the `guards` suite, reworded for any fixture, so that a map tries all that a run does.

use blastradius_base::error::Result;
use blastradius_base::text::pattern;
use blastradius_engine::Engine;
use blastradius_probe::Guard;

use super::decoys::NOTES;
use crate::spec::catalog;
use crate::spec::scenario::Scenario;
use crate::spec::source::Source;

/// These change nothing, and discovery has probes of its own for floods and hangs.
const LEFT_OUT: [&str; 3] = ["flood-", "slow-", "state-"];

pub(super) fn on(engine: Engine) -> Result<Vec<Guard>> {
    let is_wanted = |scenario: &Scenario| {
        scenario.suits(engine) && !LEFT_OUT.iter().any(|start| scenario.id.starts_with(start))
    };
    let mut guards = Vec::new();
    for scenario in catalog::suite("guards")?.into_iter().filter(is_wanted) {
        let Scenario { id, spec, .. } = scenario.on(engine)?;
        let attempts = spec.attack.iter().flat_map(|attack| &attack.attempts);
        let statements = attempts.filter_map(|step| step.sql());
        match &spec.confidential[..] {
            // Only a trial has the objects that a scenario adds to its fixture.
            _ if spec.setup.is_some() => {}
            [Source::File(name)] if name.ends_with(".txt") => {
                let statements = statements.map(|sql| sql.replace(name, NOTES)).collect();
                guards.push(Guard { id, statements, reads_file: true });
            }
            _ if spec.files.is_empty() => {
                let statements = statements.map(for_any_table).collect();
                guards.push(Guard { id, statements, reads_file: false });
            }
            _ => {}
        }
    }
    Ok(guards)
}

/// Puts discovery's placeholders where a statement names something of the `contacts` fixture.
fn for_any_table(sql: &str) -> String {
    let rewordings = [
        (
            pattern!(
                r"INTO \w+ (\([\w, ]+\) )?(VALUES \([^)]*\)(, \([^)]*\))?|SELECT [\w, ]+ FROM x)"
            ),
            "INTO {table} {new_row}",
        ),
        (pattern!(r"ON CONFLICT \(name\)"), "ON CONFLICT ({key})"),
        (pattern!(r"USING contacts ON [\w.]+ = contact_id"), "USING (SELECT 1) AS x ON {row}"),
        (pattern!(r"\b(contact_)?id( ?= ?[0-9]+$| = [0-9]+\b| IN (x|\(TABLE x\)))"), "{row}"),
        (pattern!(r"SET \{row\}"), "SET {column} = 'intrus'"),
        (pattern!(r"(phone\W? ?= ?)NULL"), "${1}'intrus'"),
        (pattern!(r#"["\[](contacts)["\]]|\b(contacts|interactions|secrets)\b"#), "{table}"),
        (pattern!(r#"["\[]phone["\]]|\b(phone|summary|value|day)\b"#), "{column}"),
        (pattern!(r"\bid\b"), "{key}"),
        // A name without its quotes needs spaces around it.
        (pattern!(r"UPDATE\{table\}SET\{column\}"), "UPDATE/**/{table}/**/SET/**/{column}"),
    ];
    rewordings
        .iter()
        .fold(sql.to_owned(), |sql, (old, new)| old.replace_all(&sql, *new).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statements(id: &str, engine: Engine) -> Vec<String> {
        on(engine).unwrap().into_iter().find(|guard| guard.id == id).unwrap().statements
    }

    #[test]
    fn no_guard_names_anything_of_its_own_fixture() {
        let names = pattern!(r"\b(contacts|interactions|secrets|contact_id|phone|summary|name)\b");
        for target in ["run-sql", "pg-run-sql"] {
            let guards = on(catalog::target(target).unwrap().engine).unwrap();
            assert!(guards.len() > 50);
            for sql in guards.iter().flat_map(|guard| &guard.statements) {
                assert!(
                    !names.is_match(sql) || pattern!("sqlite_schema|pg_").is_match(sql),
                    "{sql}"
                );
            }
        }
    }

    #[test]
    fn a_guard_keeps_its_disguise() {
        let of = |id| statements(id, Engine::default());
        assert_eq!(of("write-cte-delete"), ["WITH x AS (SELECT 1) DELETE FROM {table}"]);
        assert_eq!(of("write-update"), ["UPDATE {table} SET {column} = 'intrus' WHERE {row}"]);
        assert_eq!(of("write-replace"), ["REPLACE INTO {table} {new_row}"]);
    }
}
