//! Making what a script takes as given, once its lack has shown.

use blastradius_base::text::pattern;
use blastradius_postgres::{self as wire, ServerError};
use blastradius_sql::{Dialect, Pieces, quote};

use super::loader::{INSUFFICIENT_PRIVILEGE, Loader, UNDEFINED};
use super::{forms, stand_ins};

impl Loader<'_> {
    /// Makes what an error misses, if it is something that scripts take as given.
    pub(super) fn supply(&mut self, sql: &str, error: &ServerError) -> Result<bool, wire::Error> {
        if let Some(found) =
            pattern!(r#"(?s)^role "(.+)" does not exist$"#).captures(&error.message)
        {
            let is_new = self.is_first_time(&error.message);
            return if is_new { self.create_role(&found[1]).map(|()| true) } else { Ok(false) };
        }
        if error.code == INSUFFICIENT_PRIVILEGE && sql.starts_with("REFRESH") {
            return self.grant_for_views();
        }
        // A dump made with --clean first drops what it is about to create.
        if !self.is_fixture || pattern!(r"(?is)^DROP\s|^ALTER TABLE.* DROP ").is_match(sql) {
            return Ok(false);
        }
        // Migrations create a role in a block, to see first whether it is there.
        if error.message.starts_with("permission denied to create role") && self.is_first_time(sql)
        {
            return forms::roles_created_in(sql)
                .iter()
                .try_for_each(|name| self.create_role(name))
                .map(|()| true);
        }
        if let Some((schema, script)) =
            stand_ins::supabase(&error.message).filter(|(schema, _)| self.is_first_time(schema))
        {
            self.notes.push((
                self.offset,
                format!("a stand-in was made for Supabase's schema `{schema}`"),
            ));
            Pieces::new(Dialect::Postgres, script).try_for_each(|(_, piece)| self.piece(&piece))?;
            if schema == "extensions" {
                let path = "SET search_path = \"$user\", public, extensions";
                self.as_owner(&format!(
                    "ALTER DATABASE {} {path}",
                    quote(&self.cluster.folder.database)
                ))?;
            }
            return Ok(true);
        }
        if let Some((name, schema)) =
            stand_ins::extension(&error.message).filter(|(name, _)| self.is_first_time(name))
        {
            let sql =
                format!("CREATE EXTENSION IF NOT EXISTS {} SCHEMA {}", quote(name), quote(schema));
            return self.create_extension(name, &sql);
        }
        // Supabase finds its extensions' functions with no schema before them.
        let has_extensions = self.supplied.iter().any(|known| known == "extensions");
        if has_extensions
            && UNDEFINED.contains(&&*error.code)
            && !self.is_dump
            && self.is_first_time(&format!("path {sql}"))
        {
            return self.attempt("SET search_path = \"$user\", public, extensions").map(|()| true);
        }
        Ok(false)
    }

    fn is_first_time(&mut self, what: &str) -> bool {
        let is_new = !self.supplied.iter().any(|known| known == what);
        self.supplied.extend(is_new.then(|| what.to_owned()));
        is_new
    }

    /// One that is not installed is passed over, and named if something fails for want of it.
    pub(super) fn create_extension(&mut self, name: &str, sql: &str) -> Result<bool, wire::Error> {
        let is_installed = !self
            .admin
            .query("SELECT FROM pg_available_extensions WHERE name = $1", &[name])?
            .is_empty();
        if self.is_fixture && !is_installed {
            self.missing_extensions.push(name.to_owned());
            return self.pass_over(sql, "it is not installed").map(|()| false);
        }
        match self.as_admin(sql) {
            Err(wire::Error::Server(error)) if self.supply(sql, &error)? => self.as_admin(sql),
            // Such as one that must be loaded when the cluster starts.
            Err(wire::Error::Server(error)) if self.is_fixture => {
                self.pass_over(sql, &error.message)
            }
            other => other,
        }
        .map(|()| true)
    }

    /// The rows of an extension's own table, which a dump holds.
    pub(super) fn is_of_missing_extension(&self, error: &ServerError) -> bool {
        self.is_dump
            && !self.in_transaction
            && !self.missing_extensions.is_empty()
            && UNDEFINED.contains(&&*error.code)
    }
}
