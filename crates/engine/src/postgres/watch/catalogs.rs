//! Telling which system catalogs were written, for changes that we have no better words for.

use std::collections::BTreeMap;

use blastradius_postgres::{self as wire, Connection};

use crate::postgres::dialect::PostgresDialect;
use crate::seam::Dialect;

/// Each catalog, with its columns that can name an object. Roles are compared one by one, and
/// `pg_shdepend` only follows the others.
const CATALOGS: &str = "
    SELECT relname, string_agg(quote_ident(attname), ', ')
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND atttypid = 'oid'::regtype
    WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind = 'r'
      AND relname NOT IN ('pg_authid', 'pg_shdepend')
    GROUP BY relname";

/// The temporary schemas, what is in them, and what hangs on that.
const TEMPORARY: &str = "
    WITH RECURSIVE temporary (oid) AS (
        SELECT oid FROM pg_namespace WHERE nspname ~ '^pg_(toast_)?temp_'
        UNION
        SELECT objid FROM pg_depend JOIN temporary t ON refobjid = t.oid
    )
    SELECT array_agg(oid) FROM temporary";

/// By name, a text that differs once a row has been written or removed.
pub(super) type Marks = BTreeMap<String, String>;

pub(super) fn marks(db: &mut Connection) -> Result<Marks, wire::Error> {
    let temporary = db.script(TEMPORARY)?.concat().pop().flatten();
    let query = |row: &Vec<Option<String>>| {
        let [name, columns] = [0, 1].map(|place| row[place].as_deref().unwrap_or_default());
        let filter =
            temporary.as_ref().map(|oids| format!("WHERE NOT ARRAY[{columns}] && '{oids}'"));
        // A row's `xmin` is the transaction that wrote it, which tidying and statistics leave alone.
        format!(
            "SELECT {}, concat(count(*), ' ', sum(xmin::text::int8)) FROM pg_catalog.{} {};",
            PostgresDialect.literal(name),
            wire::quote(name),
            filter.unwrap_or_default()
        )
    };
    let queries: String = db.script(CATALOGS)?.iter().map(query).collect();
    let pair = |mut row: Vec<Option<String>>| row.pop()?.zip(row.pop()?).map(|(mark, n)| (n, mark));
    Ok(db.script(&queries)?.into_iter().filter_map(pair).collect())
}
