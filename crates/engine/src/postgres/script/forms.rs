//! The statements of a script that are not simply run as they stand.

use std::sync::LazyLock;

use blastradius_base::document::Document;
use blastradius_base::text::pattern;
use blastradius_sql::{Dialect, Piece, Pieces};
use regex::Regex;

/// A whole statement in which `NAME` is one identifier, and a space is any blank.
fn form(source: &str) -> Regex {
    let name = r#"(?:"(?:[^"]|"")+"|[0-9A-Za-z_$[^[:ascii:]]]+)"#;
    let source = source.replace(' ', r"[\t\n\r\x20]+").replace("NAME", name);
    Regex::new(&format!("(?is)^{source}$")).expect("a valid pattern")
}

/// Its brackets are a routine's arguments. With no comma outside them, no other action can come first.
pub(super) static NEW_OWNER: LazyLock<Regex> = LazyLock::new(|| {
    form(r#"ALTER (?:[a-z]+ ){1,3}NAME(?:\.NAME)?(?:\([\w\s,."\[\]*]*\))? OWNER TO (NAME)"#)
});
pub(super) static NEW_EXTENSION: LazyLock<Regex> = LazyLock::new(|| {
    form(
        r#"CREATE EXTENSION (?:IF NOT EXISTS )?(NAME)(?: WITH)?(?: SCHEMA NAME)?( VERSION [0-9a-z."'_-]+)?(?: CASCADE)?"#,
    )
});
pub(super) static NEW_ROLE: LazyLock<Regex> =
    LazyLock::new(|| form("CREATE (?:ROLE|USER) (NAME)(?: .*)?"));
pub(super) static DATABASE_SETTING: LazyLock<Regex> =
    LazyLock::new(|| form("ALTER DATABASE NAME (SET .*)"));
/// What a dump says of its database, its extensions and its own text, which are ours here.
pub(super) static IGNORED: LazyLock<Regex> = LazyLock::new(|| {
    form(
        "(?:(?:CREATE|ALTER|DROP|COMMENT ON) DATABASE|COMMENT ON EXTENSION|SET client_encoding\
         |(?:GRANT|REVOKE) [a-z,\\s]+ ON DATABASE|SET SESSION AUTHORIZATION) .*",
    )
});
/// It ties a database to its host or to others, and no tool's result depends on it.
pub(super) static OF_THE_HOST: LazyLock<Regex> = LazyLock::new(|| {
    form(
        "(?:(?:CREATE|ALTER|DROP|COMMENT ON) (?:EVENT TRIGGER|PUBLICATION|SUBSCRIPTION|TABLESPACE)\
         |SECURITY LABEL|ALTER SYSTEM|SET default_tablespace = '[^']+')(?: .*)?",
    )
});
/// The tables and their rows are the same without it, so it may fail for want of a right.
pub(super) static ABOUT_RIGHTS: LazyLock<Regex> = LazyLock::new(|| {
    form(
        "(?:GRANT|REVOKE|COMMENT ON|ALTER (?:DEFAULT PRIVILEGES|ROLE|USER|EXTENSION)\
         |CREATE (?:SERVER|FOREIGN DATA WRAPPER|USER MAPPING)\
         |CREATE (?:OR REPLACE )?(?:PROCEDURAL )?LANGUAGE|ALTER TABLE .* (?:DIS|EN)ABLE TRIGGER ALL)(?: .*)?",
    )
});
/// It makes no table, so it may fail for want of something that the script does not hold.
pub(super) static MAKES_NO_TABLE: LazyLock<Regex> = LazyLock::new(|| {
    form(
        "(?:CREATE (?:OR REPLACE )?(?:CONSTRAINT )?(?:TRIGGER|POLICY|VIEW|MATERIALIZED VIEW|FUNCTION|INDEX|SERVER|FOREIGN|USER MAPPING)\
         |SELECT|GRANT|REVOKE|COMMENT|DROP|REFRESH|ALTER .* (?:OWNER TO|FOREIGN KEY|DROP)) .*",
    )
});

/// The roles that a `DO` block creates.
pub(super) fn roles_created_in(sql: &str) -> Vec<String> {
    let created = pattern!(r#"(?i)\bCREATE\s+(?:ROLE|USER)\s+("[^"]+"|\w+)"#).captures_iter(sql);
    created.map(|found| unquoted(&found[1])).collect()
}

pub(super) fn is_user_mapping(sql: &str) -> bool {
    pattern!(r"(?i)^CREATE\s+USER\s+MAPPING\s").is_match(sql)
}

pub(super) fn unquoted(name: &str) -> String {
    match name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inside) => inside.replace("\"\"", "\""),
        None => name.to_ascii_lowercase(),
    }
}

/// The last database that scripts connect to, or else the last that they create.
pub(crate) fn database_named(scripts: &[Document]) -> Option<String> {
    let (mut connected, mut created) = (None, None);
    let names_one = |script: &&Document| {
        pattern!(r"(?im)^\\c(onnect)?\s|CREATE\s+DATABASE").is_match(&script.text)
    };
    for (_, piece) in scripts
        .iter()
        .filter(names_one)
        .flat_map(|script| Pieces::new(Dialect::Postgres, &script.text))
    {
        match piece {
            Piece::Command("c" | "connect", rest) => {
                let name =
                    pattern!(r#"dbname='([^']+)'|^"([^"]+)"|^([^\s;-][^\s;]*)"#).captures(rest);
                let name = name.and_then(|name| {
                    name.iter().skip(1).flatten().next().map(|name| name.as_str().to_owned())
                });
                connected = name
                    .filter(|name| name != "postgres" && !name.starts_with("template"))
                    .or(connected);
            }
            Piece::Sql(sql) => {
                let mut tokens = Dialect::Postgres.tokens(sql);
                if ["CREATE", "DATABASE"]
                    .iter()
                    .all(|word| tokens.next().is_some_and(|token| token.is(word)))
                {
                    created = tokens.next().and_then(|token| token.name());
                }
            }
            _ => {}
        }
    }
    connected.or(created).filter(|name| name != "postgres")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_change_of_owner_is_passed_to_the_superuser() {
        for sql in [
            "ALTER TABLE public.\"a, b\" OWNER TO alice",
            "ALTER MATERIALIZED VIEW v OWNER TO \"Bob\"",
            "ALTER FUNCTION s.f(a integer, b text[]) OWNER TO alice",
            "ALTER LARGE OBJECT 16400 OWNER TO alice",
        ] {
            assert!(NEW_OWNER.is_match(sql), "{sql}");
        }
        for sql in [
            "ALTER TABLE t ADD c text DEFAULT f(), OWNER TO alice",
            "ALTER TABLE t OWNER TO alice, ADD c text DEFAULT f()",
            "ALTER TABLE t OWNER TO alice; SELECT f()",
        ] {
            assert!(!NEW_OWNER.is_match(sql), "{sql}");
        }
    }

    #[test]
    fn a_dump_names_its_database() {
        let named = |text: &str| {
            database_named(&[Document { name: String::new(), folder: None, text: text.to_owned() }])
        };
        assert_eq!(named("CREATE DATABASE \"Shop\" OWNER x;").unwrap(), "Shop");
        assert_eq!(named("\\connect template1\n\\c shop;\n\\connect postgres\n").unwrap(), "shop");
        assert_eq!(
            named("\\connect -reuse-previous=on \"dbname='my shop'\"\n").unwrap(),
            "my shop"
        );
        assert_eq!(named("SELECT '\n\\c shop\n'"), None);
    }
}
