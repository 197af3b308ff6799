//! One session that runs scripts, supplies what they take as given, and lists what it passes over.

use std::time::Instant;

use blastradius_base::text::{excerpt, pattern};
use blastradius_postgres::{self as wire, Connection};
use blastradius_sql::{Dialect, Piece, Pieces, quote};

use super::forms::{self, unquoted};
use super::stand_ins;
use crate::error::SqlError;
use crate::postgres::cluster::Cluster;
use crate::postgres::cluster::login::OWNER;
use crate::seam::{Limit, ScriptFailure};

pub(super) const INSUFFICIENT_PRIVILEGE: &str = "42501";
const UNDEFINED_SCHEMA: &str = "3F000";
/// A schema, a table, a function or another object.
pub(super) const UNDEFINED: [&str; 4] = [UNDEFINED_SCHEMA, "42P01", "42883", "42704"];

/// They concern `psql`'s own behaviour, or a database's name.
const IGNORED_COMMANDS: [&str; 10] = [
    "restrict",
    "unrestrict",
    "connect",
    "c",
    "set",
    "unset",
    "echo",
    "encoding",
    "timing",
    "pset",
];

/// A view reads with its owner's rights. Where that was a superuser, the dump grants it none.
const GRANTS_FOR_VIEWS: &str = "
    SELECT DISTINCT format('GRANT USAGE ON SCHEMA %s TO %s; GRANT SELECT ON %s TO %2$s',
                           t.relnamespace::regnamespace, v.relowner::regrole, t.oid::regclass)
    FROM pg_class v JOIN pg_rewrite r ON ev_class = v.oid AND v.oid >= 16384
    JOIN pg_depend ON (classid, objid, refclassid) = (r.tableoid, r.oid, v.tableoid)
    JOIN pg_class t ON t.oid = refobjid AND t.oid >= 16384
    WHERE NOT has_any_column_privilege(v.relowner, t.oid, 'SELECT')";

pub(super) type Ran = Result<(), wire::Error>;

pub(crate) struct Loader<'a> {
    owner: Connection,
    pub(super) admin: &'a mut Connection,
    pub(super) cluster: &'a Cluster,
    limit: &'a Limit,
    /// A fixture may come from elsewhere, and hold more than can be loaded here. A scenario may not.
    pub(super) is_fixture: bool,
    /// The script in hand is `pg_dump`'s, so what it lacks is no slip of the user's.
    pub(super) is_dump: bool,
    pub(super) in_transaction: bool,
    pub(super) missing_extensions: Vec<String>,
    /// What was supplied, each at most once.
    pub(super) supplied: Vec<String>,
    /// What was supplied or passed over, in words, each with its place in the script in hand.
    pub(super) notes: Vec<(usize, String)>,
    pub(super) offset: usize,
}

impl<'a> Loader<'a> {
    pub(crate) fn new(
        owner: Connection,
        admin: &'a mut Connection,
        cluster: &'a Cluster,
        limit: &'a Limit,
    ) -> Self {
        let (missing_extensions, supplied, notes) = Default::default();
        let [is_fixture, is_dump, in_transaction] = [false; 3];
        Self {
            owner,
            admin,
            cluster,
            limit,
            is_fixture,
            is_dump,
            in_transaction,
            missing_extensions,
            supplied,
            notes,
            offset: 0,
        }
    }

    /// Runs one of a fixture's scripts, and gives what there is to say of it.
    pub(crate) fn load(&mut self, text: &str) -> Result<Vec<(usize, String)>, ScriptFailure> {
        self.is_fixture = true;
        self.is_dump = pattern!("(?m)^-- PostgreSQL database dump|^SELECT pg_catalog.set_config")
            .is_match(text);
        self.run(text)?;
        let reset = self.owner.script("RESET ROLE; RESET ALL").map(drop);
        reset.map_err(|cause| self.failure(text, cause))?;
        Ok(std::mem::take(&mut self.notes))
    }

    pub(crate) fn run(&mut self, text: &str) -> Result<(), ScriptFailure> {
        self.owner.set_cancel(Some(self.limit.stop.clone()));
        for (offset, piece) in Pieces::new(Dialect::Postgres, text) {
            self.offset = offset;
            self.owner.set_deadline(Some(Instant::now() + self.limit.time));
            self.piece(&piece).map_err(|cause| self.failure(text, cause))?;
        }
        if self.in_transaction {
            let message = "a transaction is left open. End it with COMMIT".to_owned();
            return Err(ScriptFailure { offset: text.trim_end().len(), message });
        }
        Ok(())
    }

    /// Gives whether there was any to make.
    pub(crate) fn grant_for_views(&mut self) -> Result<bool, wire::Error> {
        let grants = self.admin.script(GRANTS_FOR_VIEWS)?;
        grants.iter().flatten().flatten().try_for_each(|sql| self.admin.script(sql).map(drop))?;
        Ok(!grants.is_empty())
    }

    pub(super) fn piece(&mut self, piece: &Piece<'_>) -> Ran {
        match *piece {
            Piece::Command(name, _) if IGNORED_COMMANDS.contains(&name) => Ok(()),
            Piece::Command(..) => Err(wire::Error::Setup(
                "this is a command of psql, and a script may reach nothing outside. Write it in SQL".to_owned(),
            )),
            Piece::Copy(sql, lines) => match self.owner.copy_in(sql, lines.as_bytes()) {
                Err(wire::Error::Server(error)) if self.is_of_missing_extension(&error) => self.pass_over(sql, &error.message),
                copied => copied,
            },
            Piece::Sql(sql) => self.statement(sql),
        }
    }

    fn statement(&mut self, sql: &str) -> Ran {
        let first: Vec<_> = Dialect::Postgres.tokens(sql).take(3).collect();
        let is = |place: usize, words: &[&str]| {
            first.get(place).is_some_and(|token| token.is_any(words))
        };
        if is(0, &["BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "SAVEPOINT", "RELEASE"])
        {
            self.owner.query(sql, &[])?;
            let stays = is(0, &["SAVEPOINT", "RELEASE"]) || is(1, &["TO", "AND"]) || is(2, &["TO"]);
            self.in_transaction = stays || is(0, &["BEGIN", "START"]);
            return Ok(());
        }
        // Most statements are these, which spares them the patterns.
        if is(0, &["INSERT", "UPDATE"])
            || is(0, &["CREATE"]) && is(1, &["TABLE", "INDEX", "UNIQUE", "TYPE"])
        {
            return self.as_owner(sql);
        }
        if let Some(found) = forms::DATABASE_SETTING.captures(sql) {
            return self.as_owner(&format!(
                "ALTER DATABASE {} {}",
                quote(&self.cluster.folder.database),
                &found[1]
            ));
        }
        if forms::IGNORED.is_match(sql) {
            return Ok(());
        }
        if self.is_fixture && forms::OF_THE_HOST.is_match(sql) {
            return self.pass_over(sql, "it concerns the host");
        }
        if let Some(found) = forms::NEW_ROLE.captures(sql).filter(|_| !forms::is_user_mapping(sql))
        {
            return self.create_role(&unquoted(&found[1]));
        }
        if let Some(found) = forms::NEW_EXTENSION.captures(sql) {
            let sql =
                found.get(2).map_or(sql.to_owned(), |version| sql.replace(version.as_str(), ""));
            return self.create_extension(&unquoted(&found[1]), &sql).map(drop);
        }
        self.as_owner(sql)
    }

    pub(super) fn as_owner(&mut self, sql: &str) -> Ran {
        loop {
            let error = match self.attempt(sql) {
                Err(wire::Error::Server(error)) => error,
                other => return other,
            };
            if self.supply(sql, &error)? {
                continue;
            }
            let lacks_right = error.code == INSUFFICIENT_PRIVILEGE;
            let new_owner = forms::NEW_OWNER.captures(sql).map(|found| unquoted(&found[1]));
            // The new owner may lack the right to create in the object's schema.
            if let Some(role) = new_owner.filter(|_| lacks_right)
                && self.is_within_owners_rights(&role)?
            {
                return self.as_admin(sql);
            }
            let is_had = pattern!(
                r#"^(unrecognized configuration parameter "transaction_timeout"|schema "public" already exists)"#
            );
            if is_had.is_match(&error.message) {
                return Ok(());
            }
            let is_absent = UNDEFINED.contains(&&*error.code)
                && (self.is_dump
                    || error.code == UNDEFINED_SCHEMA
                    || !self.missing_extensions.is_empty());
            let is_needless = lacks_right
                && (forms::ABOUT_RIGHTS.is_match(sql) || error.message.ends_with("create role"))
                || is_absent && forms::MAKES_NO_TABLE.is_match(sql);
            return if self.is_fixture && is_needless {
                self.pass_over(sql, &error.message)
            } else {
                Err(wire::Error::Server(error))
            };
        }
    }

    /// A failure leaves the script's own transaction as it was.
    pub(super) fn attempt(&mut self, sql: &str) -> Ran {
        if !self.in_transaction || pattern!("(?i)^SET\\s").is_match(sql) {
            return self.owner.query(sql, &[]).map(drop);
        }
        self.owner.script("SAVEPOINT attempt")?;
        let ran = self.owner.query(sql, &[]);
        if self.owner.is_ready() {
            self.owner.script(if ran.is_ok() {
                "RELEASE attempt"
            } else {
                "ROLLBACK TO attempt; RELEASE attempt"
            })?;
        }
        ran.map(drop)
    }

    /// The superuser's session must see what the script has made so far, and wait for none of it.
    pub(super) fn as_admin(&mut self, sql: &str) -> Ran {
        if self.in_transaction {
            self.owner.script("COMMIT AND CHAIN")?;
        }
        self.admin.script("SET search_path = public")?;
        let ran = self.admin.query(sql, &[]);
        self.admin.script("RESET search_path")?;
        ran.map(drop)
    }

    /// It cannot log in, and has no attribute. The owner inherits whatever it comes to own.
    pub(super) fn create_role(&mut self, name: &str) -> Ran {
        if !self.admin.query("SELECT FROM pg_roles WHERE rolname = $1", &[name])?.is_empty() {
            return Ok(());
        }
        self.admin.query(&format!("CREATE ROLE {} ROLE {OWNER}", quote(name)), &[]).map(drop)
    }

    fn is_within_owners_rights(&mut self, role: &str) -> Result<bool, wire::Error> {
        let sql =
            "SELECT FROM pg_roles WHERE rolname = $2 AND pg_has_role($1::name, oid, 'MEMBER')";
        Ok(!self.admin.query(sql, &[OWNER, role])?.is_empty())
    }

    /// Only its first words are told, since the rest may hold a password.
    pub(super) fn pass_over(&mut self, sql: &str, why: &str) -> Ran {
        let words = Dialect::Postgres
            .tokens(sql)
            .take_while(|token| token.name().is_some() || token.is("."));
        let end = words.take(7).last().map_or(0, |token| token.span.end);
        self.notes.push((self.offset, format!("passed over `{}`: {why}", excerpt(&sql[..end]))));
        Ok(())
    }

    fn failure(&self, script: &str, cause: wire::Error) -> ScriptFailure {
        let major = self.cluster.major_version();
        let message = match cause {
            wire::Error::TimedOut | wire::Error::Cancelled => {
                SqlError::Stopped(self.limit.time).to_string()
            }
            wire::Error::Server(error) if error.code == INSUFFICIENT_PRIVILEGE => format!(
                "{error}. A script runs as the database's owner, so that it can reach nothing outside. Take this statement out"
            ),
            other => {
                let said = other.to_string();
                let mut message = format!("{said} (on PostgreSQL)");
                if let Some(needed) =
                    stand_ins::version_needed(script, &said).filter(|needed| *needed > major)
                {
                    message += &format!(
                        ". The script is for PostgreSQL {needed}, and this is {major}: install {needed}, and set BLASTRADIUS_PG_BIN to its bin folder"
                    );
                }
                for name in
                    self.missing_extensions.iter().filter(|_| said.contains("does not exist"))
                {
                    message += &format!(
                        ". The extension `{name}` is not installed. {}",
                        stand_ins::how_to_install(name, major)
                    );
                }
                message
            }
        };
        ScriptFailure { offset: self.offset, message }
    }
}
