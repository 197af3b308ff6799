//! The user's tables and columns, as the rest of the runner knows them.

use blastradius_postgres::{self as wire, Connection};

use super::dialect::{plain_name, table_name};
use crate::catalog::{Column, Table};

/// A partition is reached through its parent, and an extension's table is not the user's.
const COLUMNS: &str = "
    SELECT n.nspname, c.relname, a.attname, t.typcategory = 'S', a.attgenerated <> '',
           array_position(k.conkey, a.attnum), f.nspname, f.relname
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_catalog.pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
    LEFT JOIN LATERAL (
        SELECT fn.nspname, fc.relname
        FROM pg_catalog.pg_constraint fk
        JOIN pg_catalog.pg_class fc ON fc.oid = fk.confrelid
        JOIN pg_catalog.pg_namespace fn ON fn.oid = fc.relnamespace
        WHERE fk.conrelid = c.oid AND fk.contype = 'f' AND a.attnum = ANY (fk.conkey)
        ORDER BY fk.oid LIMIT 1
    ) f ON true
    WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p') AND c.relpersistence <> 't'
      AND NOT c.relispartition
      AND c.oid NOT IN (SELECT objid FROM pg_catalog.pg_depend WHERE deptype = 'e')
    ORDER BY c.oid, a.attnum";

pub(super) fn tables(db: &mut Connection) -> Result<Vec<Table>, wire::Error> {
    let rows = db.script(COLUMNS)?;
    let mut tables = Vec::new();
    for rows in rows.chunk_by(|a, b| a[..2] == b[..2]) {
        let mut columns = Vec::new();
        let mut key: Vec<(u16, String)> = Vec::new();
        for row in rows {
            let text = |place: usize| row[place].as_deref().unwrap_or_default();
            let name = plain_name(text(2));
            key.extend(text(5).parse().ok().map(|place| (place, name.clone())));
            columns.push(Column {
                name,
                is_text: text(3) == "t",
                is_generated: text(4) == "t",
                references: row[6].as_ref().map(|schema| table_name(schema, text(7))),
            });
        }
        key.sort();
        let [schema, table] = [0, 1].map(|place| rows[0][place].as_deref().unwrap_or_default());
        let key = key.into_iter().map(|(_, name)| name).collect();
        tables.push(Table { name: table_name(schema, table), columns, key });
    }
    Ok(tables)
}
