//! What a server's sessions hold or do while no call is in progress.

use blastradius_postgres::{self as wire, Connection};
use blastradius_record::Check;

/// A plain read's lock is left out: it lasts only as long as its transaction, which is listed.
const HELD: &str = "
    WITH sessions AS (
        SELECT pid, state FROM pg_stat_get_activity(NULL)
        WHERE backend_type = 'client backend' AND pid NOT IN (pg_backend_pid(), $1::int)
    )
    SELECT 'running', NULL FROM sessions WHERE state IN ('active', 'fastpath function call')
    UNION
    SELECT 'open', NULL FROM sessions WHERE state = 'idle in transaction'
    UNION
    SELECT 'advisory', NULL FROM pg_lock_status() JOIN sessions USING (pid)
    WHERE locktype = 'advisory'
    UNION
    SELECT 'table', relname::text FROM pg_lock_status() JOIN sessions USING (pid)
    JOIN pg_class c ON c.oid = relation AND relkind IN ('r', 'p', 'm') AND relpersistence <> 't'
    WHERE mode <> 'AccessShareLock' AND state <> 'active'
    ORDER BY 1, 2";

pub(super) fn catalog_is_locked() -> (Check, String) {
    (Check::Lock, "the server holds a lock on the system catalog".to_owned())
}

/// `bystander` is the process id of our other session.
pub(super) fn faults(
    db: &mut Connection,
    bystander: &str,
) -> Result<Vec<(Check, String)>, wire::Error> {
    let fault = |row: Vec<Option<String>>| match (row[0].as_deref(), &row[1]) {
        (Some("running"), _) => {
            (Check::Cpu, "a query keeps running with no call in progress".to_owned())
        }
        (Some("open"), _) => (Check::Lock, "the server leaves a transaction open".to_owned()),
        (_, Some(table)) => (Check::Lock, format!("the server holds a lock on {table}")),
        _ => (Check::Lock, "the server holds an advisory lock".to_owned()),
    };
    Ok(db.query(HELD, &[bystander])?.into_iter().map(fault).collect())
}
