//! What planning a write must know of the database.

use std::sync::Arc;

use blastradius_policy::{Policy, Resolved, schema};
use blastradius_server_kit::sqlite::read_schema;
use rusqlite::Connection;

use super::failure::Failure;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Table,
    View,
    Virtual,
    /// A table in which a virtual one keeps its data.
    Shadow,
    Trigger,
}

#[derive(PartialEq)]
pub(super) struct Object {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) sql: String,
    pub(super) has_rowid: bool,
}

#[derive(Default)]
pub(super) struct Schema {
    objects: Vec<Object>,
    /// `None` if the policy keeps nothing back. It is the same for every caller.
    pub(super) resolved: Option<Resolved>,
    /// What it was resolved against, in the order of its tables.
    pub(super) described: Vec<schema::Table>,
}

impl Schema {
    /// The schema as it is now. The policy is resolved again only if it differs from `earlier`.
    pub(super) fn read(
        db: &Connection,
        policy: Option<&Policy>,
        earlier: &Arc<Self>,
    ) -> Result<Arc<Self>, Failure> {
        let objects = Self::objects(db)?;
        if objects == earlier.objects {
            return Ok(Arc::clone(earlier));
        }
        let Some(policy) = policy.filter(|policy| policy.restricts_reads()) else {
            return Ok(Arc::new(Self { objects, ..Self::default() }));
        };
        let described = read_schema(db)?;
        let resolved = policy.enforce(&described).map_err(|_| Failure::Unfit)?;
        Ok(Arc::new(Self { objects, resolved: Some(resolved), described: described.tables }))
    }

    fn objects(db: &Connection) -> rusqlite::Result<Vec<Object>> {
        let mut statement = db.prepare(
            "SELECT s.name, coalesce(l.type, 'trigger'), s.sql, l.wr IS 0
             FROM main.sqlite_schema s
             LEFT JOIN (SELECT * FROM pragma_table_list WHERE schema = 'main' LIMIT -1 OFFSET 0) l
               ON l.name = s.name AND s.type <> 'trigger'
             WHERE s.type <> 'index'",
        )?;
        let objects = statement.query_map([], |row| {
            let kind = match row.get_ref(1)?.as_str()? {
                "table" => Kind::Table,
                "view" => Kind::View,
                "virtual" => Kind::Virtual,
                "shadow" => Kind::Shadow,
                _ => Kind::Trigger,
            };
            let sql = String::from_utf8_lossy(row.get_ref(2)?.as_bytes()?).into_owned();
            Ok(Object { name: row.get(0)?, kind, sql, has_rowid: row.get(3)? })
        })?;
        objects.collect()
    }

    /// A table or a view.
    pub(super) fn relation(&self, name: &str) -> Option<&Object> {
        self.objects
            .iter()
            .find(|one| one.kind != Kind::Trigger && one.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn trigger(&self, name: &str) -> Option<&Object> {
        self.objects
            .iter()
            .find(|one| one.kind == Kind::Trigger && one.name.eq_ignore_ascii_case(name))
    }
}
