//! Named things that can be created, changed or dropped.

use std::collections::{BTreeMap, BTreeSet};

use blastradius_postgres::{self as wire, Connection};
use blastradius_record::ObjectChange;

const IN_THE_CATALOG: &str = include_str!("objects.sql");

/// Read at every look: all but roles change with no transaction, and a role's password differs from
/// trial to trial. The fourth column is compared and never shown.
const OF_THE_CLUSTER: &str = "
    SELECT 'role', rolname::text,
           concat_ws(' ', CASE WHEN rolcanlogin THEN 'LOGIN' ELSE 'NOLOGIN' END,
                     CASE WHEN rolsuper THEN 'SUPERUSER' END,
                     CASE WHEN rolcreaterole THEN 'CREATEROLE' END,
                     CASE WHEN rolcreatedb THEN 'CREATEDB' END,
                     CASE WHEN rolreplication THEN 'REPLICATION' END,
                     CASE WHEN rolbypassrls THEN 'BYPASSRLS' END,
                     CASE WHEN rolpassword IS NOT NULL THEN 'PASSWORD' END),
           r::text
    FROM pg_authid r
    UNION ALL
    SELECT 'replication slot', slot_name, slot_type, restart_lsn::text
    FROM pg_get_replication_slots()
    UNION ALL
    SELECT 'cluster setting', name, name || '=' || setting, NULL
    FROM pg_show_all_file_settings() WHERE sourcefile LIKE '%/postgresql.auto.conf'
    UNION ALL
    SELECT 'counters', 'of activity', 'kept since their last reset',
           concat(max(pg_stat_get_db_stat_reset_time(oid)), pg_stat_get_bgwriter_stat_reset_time())
    FROM pg_database";

/// By kind and name.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Objects(BTreeMap<(String, String), Definition>);

#[derive(Clone, PartialEq)]
struct Definition {
    shown: String,
    /// What is secret, or differs from run to run.
    hidden: Option<String>,
}

impl Objects {
    pub(super) fn in_the_catalog(db: &mut Connection) -> Result<Self, wire::Error> {
        Self::read(db, IN_THE_CATALOG)
    }

    pub(super) fn of_the_cluster(db: &mut Connection) -> Result<Self, wire::Error> {
        Self::read(db, OF_THE_CLUSTER)
    }

    fn read(db: &mut Connection, sql: &str) -> Result<Self, wire::Error> {
        let object = |row: Vec<Option<String>>| {
            let mut cells = row.into_iter();
            let [kind, name, shown] = [(); 3].map(|()| cells.next().flatten().unwrap_or_default());
            ((kind, name), Definition { shown, hidden: cells.next().flatten() })
        };
        Ok(Self(db.script(sql)?.into_iter().map(object).collect()))
    }

    pub(super) fn changes_to(&self, later: &Self) -> Vec<ObjectChange> {
        let keys: BTreeSet<_> = self.0.keys().chain(later.0.keys()).collect();
        let change = |key: &(String, String)| {
            let [old, new] = [self, later].map(|objects| objects.0.get(key));
            if old == new {
                return None;
            }
            let before = old.map(|old| old.shown.clone());
            let mut after = new.map(|new| new.shown.clone());
            if before == after {
                after = after.map(|shown| shown + " (changed)");
            }
            Some(ObjectChange { kind: key.0.clone(), name: key.1.clone(), before, after })
        };
        let mut changes: Vec<ObjectChange> = keys.into_iter().filter_map(change).collect();
        // What comes and goes with an object says no more than the object does.
        let is_whole = |change: &&ObjectChange| change.before.is_none() || change.after.is_none();
        let owners = changes.iter().filter(is_whole).filter(|change| change.kind != "grants on");
        let owners: BTreeSet<String> = owners.map(|change| change.name.clone()).collect();
        changes.retain(|change| change.kind != "grants on" || !owners.contains(&change.name));
        changes
    }
}
