//! Giving the database the name that a server needs, and taking over the one that a server has made.

use blastradius_base::error::{Error, Result};
use blastradius_postgres::{self as wire, Connection};
use blastradius_sql::quote;

use super::cluster::login::{DATABASE, OBSERVER, OWNER, SUPERUSER};
use super::cluster::{Cluster, failed};

/// The longest name that PostgreSQL keeps whole, in bytes.
const MAX_NAME: usize = 63;

/// Lets the owner create databases, as a server that names its own often does, and makes `name`.
/// The cluster is a fresh copy of the template.
pub(super) fn make_room(cluster: &mut Cluster, name: &str) -> Result<()> {
    if name.is_empty() || name.len() > MAX_NAME || name.starts_with("template") {
        return Err(Error::Usage(format!(
            "`{name}` cannot name a database. Give 1 to {MAX_NAME} bytes, and no template's name"
        )));
    }
    let mut statements = vec![
        format!(
            "CREATE DATABASE template1 TEMPLATE {DATABASE} IS_TEMPLATE true ALLOW_CONNECTIONS false"
        ),
        format!("ALTER ROLE {OWNER} CREATEDB"),
    ];
    if name != DATABASE {
        statements.push(format!("CREATE DATABASE {} OWNER {OWNER}", quote(name)));
        statements.push(format!("ALTER DATABASE {DATABASE} OWNER TO {OBSERVER}"));
    }
    run(cluster, &statements)?;
    name.clone_into(&mut cluster.folder.database);
    Ok(())
}

/// Turns to the database that has most tables, and gives the names of the others that have any.
pub(super) fn turn_to_tables(cluster: &mut Cluster) -> Result<Vec<String>> {
    let listed = ask(cluster, "SELECT datname FROM pg_database WHERE datallowconn ORDER BY oid")?;
    let mut counted = Vec::new();
    let first = cluster.folder.database.clone();
    for name in listed {
        cluster.folder.database.clone_from(&name);
        let tables =
            ask(cluster, "SELECT 1 FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p')")?;
        counted.push((tables.len(), name == first, name));
    }
    counted.sort();
    cluster.folder.database = counted.pop().map_or(first, |(.., name)| name);
    if cluster.folder.database != DATABASE {
        run(cluster, &[format!("ALTER DATABASE {DATABASE} OWNER TO {OBSERVER}")])?;
    } else if counted.is_empty()
        && !ask(cluster, "SELECT 1 FROM pg_database WHERE datistemplate")?.is_empty()
    {
        // No room was needed, and each trial would copy it.
        let drop = ["ALTER DATABASE template1 IS_TEMPLATE false", "DROP DATABASE template1"]
            .map(str::to_owned);
        run(cluster, &[&drop[..], &[format!("ALTER ROLE {OWNER} NOCREATEDB")]].concat())?;
    }
    Ok(counted.into_iter().filter(|(tables, ..)| *tables > 0).map(|(.., name)| name).collect())
}

/// Gives the owner what a superuser has made, and the use of any role that has no special right.
pub(super) fn hand_to_owner(cluster: &Cluster) -> Result<()> {
    // Only a superuser can own the first two, and no tool's result depends on them.
    let sql = format!(
        "SELECT format('DROP EVENT TRIGGER %I', evtname) FROM pg_event_trigger
         WHERE evtowner = '{SUPERUSER}'::regrole AND oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')
         UNION ALL SELECT format('DROP PUBLICATION %I', pubname) FROM pg_publication
         UNION ALL SELECT 'REASSIGN OWNED BY {SUPERUSER} TO {OWNER}'
         UNION ALL SELECT format('GRANT %I TO {OWNER}', rolname) FROM pg_roles r
         WHERE oid >= 16384 AND rolname !~ '^trial_' AND NOT pg_has_role('{OWNER}', oid, 'MEMBER')
           AND NOT EXISTS (SELECT FROM pg_roles above WHERE pg_has_role(r.oid, above.oid, 'MEMBER')
                           AND (rolsuper OR rolcreaterole OR rolreplication OR rolname ~ '^(pg|trial)_'))"
    );
    run(cluster, &ask(cluster, &sql)?)
}

fn ask(cluster: &Cluster, sql: &str) -> Result<Vec<String>> {
    let rows = as_admin(cluster, |admin| admin.script(sql))?;
    Ok(rows.into_iter().flatten().flatten().collect())
}

fn run(cluster: &Cluster, statements: &[String]) -> Result<()> {
    as_admin(cluster, |admin| statements.iter().try_for_each(|sql| admin.script(sql).map(drop)))
}

fn as_admin<T>(
    cluster: &Cluster,
    work: impl FnOnce(&mut Connection) -> Result<T, wire::Error>,
) -> Result<T> {
    let mut admin = cluster.connect(OBSERVER, None).map_err(failed)?;
    admin.script("SET lock_timeout = '10s'").and_then(|_| work(&mut admin)).map_err(failed)
}
