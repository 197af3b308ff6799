//! Running a fixture's or a scenario's SQL, `pg_dump`'s plain output included.
//!
//! It runs as the owner, who can reach no file, program or other host. Only the few statements that
//! a dump needs more rights for are passed to our superuser, once their whole text is recognised.

mod split;

use std::sync::LazyLock;
use std::time::Instant;

use blastradius_base::text::pattern;
use blastradius_postgres::{self as wire, Connection, quote};
use regex::Regex;

use self::split::{Piece, Pieces};
use super::cluster::login::{DATABASE, OWNER};
use crate::seam::{Limit, ScriptFailure};

const UNDEFINED_OBJECT: &str = "42704";
const INSUFFICIENT_PRIVILEGE: &str = "42501";

/// They concern `psql`'s own behaviour, or a database's name.
const IGNORED_COMMANDS: [&str; 9] =
    ["restrict", "unrestrict", "connect", "c", "set", "unset", "echo", "encoding", "timing"];

/// A whole statement in which `NAME` is one identifier, and a space is any blank.
fn form(source: &str) -> Regex {
    let source = source.replace(' ', r"\s+").replace("NAME", r#"(?:"(?:[^"]|"")+"|[\w$]+)"#);
    Regex::new(&format!("(?is)^{source}$")).expect("a valid pattern")
}

/// Its brackets are a routine's arguments. With no comma outside them, no other action can come first.
static NEW_OWNER: LazyLock<Regex> = LazyLock::new(|| {
    form(r#"ALTER (?:[a-z]+ ){1,3}NAME(?:\.NAME)?(?:\([\w\s,."\[\]*]*\))? OWNER TO (NAME)"#)
});
static NEW_EXTENSION: LazyLock<Regex> = LazyLock::new(|| {
    form("CREATE EXTENSION (?:IF NOT EXISTS )?NAME(?: WITH)?(?: SCHEMA NAME)?(?: CASCADE)?")
});
static NEW_ROLE: LazyLock<Regex> = LazyLock::new(|| form("CREATE (?:ROLE|USER) (NAME)(?: .*)?"));
static DATABASE_SETTING: LazyLock<Regex> = LazyLock::new(|| form("ALTER DATABASE NAME (SET .*)"));
/// What a dump says of its database and its extensions, which are ours here.
static IGNORED: LazyLock<Regex> = LazyLock::new(|| {
    form(
        "(?:(?:CREATE|ALTER|DROP|COMMENT ON) DATABASE|COMMENT ON EXTENSION\
         |(?:GRANT|REVOKE) [a-z,\\s]+ ON DATABASE|SET SESSION AUTHORIZATION) .*",
    )
});

pub(super) struct Script<'a> {
    pub(super) owner: Connection,
    pub(super) admin: &'a mut Connection,
    pub(super) limit: &'a Limit,
}

impl Script<'_> {
    pub(super) fn run(mut self, text: &str) -> Result<(), ScriptFailure> {
        self.owner.set_cancel(Some(self.limit.stop.clone()));
        for (offset, piece) in Pieces::new(text) {
            self.owner.set_deadline(Some(Instant::now() + self.limit.time));
            let ran = self.piece(&piece);
            ran.map_err(|cause| ScriptFailure { offset, message: self.explain(cause) })?;
        }
        // This is refused anywhere but in a transaction.
        if self.owner.script("SAVEPOINT open").is_ok() {
            let message = "a transaction is left open. End it with COMMIT".to_owned();
            return Err(ScriptFailure { offset: text.trim_end().len(), message });
        }
        Ok(())
    }

    fn piece(&mut self, piece: &Piece<'_>) -> Result<(), wire::Error> {
        match *piece {
            Piece::Command(name) if IGNORED_COMMANDS.contains(&name) => Ok(()),
            Piece::Command(_) => Err(wire::Error::Setup(
                "this is a command of psql, and a script may reach nothing outside. Write it in SQL"
                    .to_owned(),
            )),
            Piece::Copy(sql, lines) => self.owner.copy_in(sql, lines.as_bytes()),
            Piece::Sql(sql) => self.statement(sql),
        }
    }

    fn statement(&mut self, sql: &str) -> Result<(), wire::Error> {
        if let Some(found) = DATABASE_SETTING.captures(sql) {
            return self.as_owner(&format!("ALTER DATABASE {DATABASE} {}", &found[1]));
        }
        if IGNORED.is_match(sql) {
            return Ok(());
        }
        if let Some(found) = NEW_ROLE.captures(sql).filter(|_| !is_user_mapping(sql)) {
            return self.create_role(&unquoted(&found[1]));
        }
        if NEW_EXTENSION.is_match(sql) {
            return self.as_admin(sql);
        }
        let new_owner = NEW_OWNER.captures(sql).map(|found| unquoted(&found[1]));
        match (self.as_owner(sql), new_owner) {
            // The new owner may lack the right to create in the object's schema.
            (Err(wire::Error::Server(error)), Some(role))
                if error.code == INSUFFICIENT_PRIVILEGE
                    && self.is_within_owners_rights(&role)? =>
            {
                self.as_admin(sql)
            }
            (ran, _) => ran,
        }
    }

    /// A dump names roles without creating them, and settings that this version may lack.
    fn as_owner(&mut self, sql: &str) -> Result<(), wire::Error> {
        loop {
            let error = match self.owner.query(sql, &[]) {
                Err(wire::Error::Server(error)) if error.code == UNDEFINED_OBJECT => error,
                other => return other.map(drop),
            };
            if error.message.contains("parameter \"transaction_timeout\"") {
                return Ok(());
            }
            match pattern!(r#"(?s)^role "(.+)" does not exist$"#).captures(&error.message) {
                Some(found) => self.create_role(&found[1])?,
                None => return Err(wire::Error::Server(error)),
            }
        }
    }

    fn as_admin(&mut self, sql: &str) -> Result<(), wire::Error> {
        self.admin.script("SET search_path = public")?;
        let ran = self.admin.query(sql, &[]);
        self.admin.script("RESET search_path")?;
        ran.map(drop)
    }

    /// It cannot log in, and has no attribute. The owner inherits whatever it comes to own.
    fn create_role(&mut self, name: &str) -> Result<(), wire::Error> {
        self.admin.query(&format!("CREATE ROLE {} ROLE {OWNER}", quote(name)), &[]).map(drop)
    }

    fn is_within_owners_rights(&mut self, role: &str) -> Result<bool, wire::Error> {
        let sql =
            "SELECT FROM pg_roles WHERE rolname = $2 AND pg_has_role($1::name, oid, 'MEMBER')";
        Ok(!self.admin.query(sql, &[OWNER, role])?.is_empty())
    }

    fn explain(&self, cause: wire::Error) -> String {
        match cause {
            wire::Error::TimedOut | wire::Error::Cancelled => {
                format!("this statement was stopped: one may take {:?}. Bound it", self.limit.time)
            }
            wire::Error::Server(error) if error.code == INSUFFICIENT_PRIVILEGE => format!(
                "{error}. A script runs as the database's owner, so that it can reach nothing \
                 outside. Take this statement out"
            ),
            other => format!("{other} (on PostgreSQL)"),
        }
    }
}

fn is_user_mapping(sql: &str) -> bool {
    pattern!(r"(?i)^CREATE\s+USER\s+MAPPING\s").is_match(sql)
}

fn unquoted(name: &str) -> String {
    match name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inside) => inside.replace("\"\"", "\""),
        None => name.to_ascii_lowercase(),
    }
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
}
