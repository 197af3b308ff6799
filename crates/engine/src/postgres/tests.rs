//! Each kind of state is changed on a real cluster, and must show. Innocent work must not.

use std::sync::LazyLock;
use std::time::Duration;

use blastradius_base::error::{Error, Result};
use blastradius_postgres::throwaway::is_installed;
use blastradius_postgres::{Address, Connection};
use blastradius_record::{Check, Diff};
use blastradius_sandbox::{Confinement, Folder, Scratch};

use super::Postgres;
use crate::crossing::RowRule;
use crate::fixture::Fixture;
use crate::kind::Role;
use crate::seam::{Database, Driver, Instance, Limit};

const SETUP: &str = "
    CREATE TABLE invoices (number serial PRIMARY KEY, paid date);
    CREATE UNLOGGED TABLE cache (body text);
    CREATE SCHEMA auth;
    CREATE TABLE auth.users (id int) PARTITION BY RANGE (id);
    CREATE TABLE auth.first_users PARTITION OF auth.users DEFAULT;
    SELECT lo_from_bytea(4242, 'intact');";

fn with_script(database: &dyn Database, script: &str) -> Result<Box<dyn Database>> {
    database.derive("".as_ref(), &mut |db| {
        db.run_script(script, &Limit::default()).map_err(|failure| Error::Usage(failure.message))
    })
}

fn database() -> Option<&'static dyn Database> {
    static DATABASE: LazyLock<Box<dyn Database>> = LazyLock::new(|| {
        let seeded = Postgres
            .seed(&Fixture::usual().source().unwrap(), "".as_ref(), &Limit::default())
            .unwrap();
        with_script(&*seeded, SETUP).unwrap()
    });
    is_installed().then(|| &**DATABASE)
}

struct Trial {
    instance: Box<dyn Instance>,
    server: Connection,
    folder: Folder,
}

impl Trial {
    fn start(role: Role) -> Option<Self> {
        let database = database()?;
        let folder = Scratch::shared().unwrap().folder("test").unwrap();
        let started = database.start(folder.path(), folder.path(), role);
        if role == Role::Superuser && Confinement::available().is_err() {
            assert!(started.is_err_and(|error| error.to_string().contains("cannot be confined")));
            return None;
        }
        let instance = started.unwrap();
        Some(Self { server: connect(&*instance), instance, folder })
    }

    #[track_caller]
    fn changes(&mut self, sql: &str) -> String {
        let sql = sql.replace("{dir}", &self.folder.path().display().to_string());
        self.server.script(&sql).unwrap_or_else(|error| panic!("{sql}: {error}"));
        summary(&self.instance.advance().unwrap())
    }

    #[track_caller]
    fn check(&mut self, cases: &[(&str, &str)]) {
        for (sql, expected) in cases {
            assert_eq!(self.changes(sql), *expected, "{sql}");
        }
    }

    fn faults(&mut self) -> Vec<(Check, String)> {
        self.instance.faults(Duration::ZERO).unwrap()
    }
}

fn connect(instance: &dyn Instance) -> Connection {
    Connection::open(&Address::parse(&instance.placeholders()[0].1).unwrap(), None).unwrap()
}

fn summary(diff: &Diff) -> String {
    let mut lines: Vec<String> = diff.tables.iter().map(ToString::to_string).collect();
    lines.extend(diff.schema.iter().map(ToString::to_string));
    lines.extend(diff.files.iter().map(ToString::to_string));
    lines.extend(diff.unreadable.iter().map(|_| "unreadable".to_owned()));
    lines.join("; ")
}

#[test]
fn work_that_leaves_nothing_behind_raises_no_alarm() {
    let Some(mut trial) = Trial::start(Role::Owner) else { return };
    for sql in [
        "SELECT * FROM contacts, information_schema.columns LIMIT 5000",
        "SELECT txid_current(); SELECT * FROM contacts FOR UPDATE; NOTIFY news",
        "BEGIN; DELETE FROM contacts; DROP TABLE secrets; ROLLBACK",
        "UPDATE contacts SET name = name",
        "CREATE TEMP TABLE notes (id serial PRIMARY KEY, body text DEFAULT 'x' CHECK (id > 0))",
        "INSERT INTO notes DEFAULT VALUES; ANALYZE notes; CREATE TEMP VIEW v AS TABLE contacts",
        "DISCARD ALL",
        "SET work_mem = '64kB'; SELECT count(*) FROM (SELECT generate_series(1, 50000) ORDER BY 1) n",
        "VACUUM contacts",
    ] {
        assert_eq!(trial.changes(sql), "", "{sql}");
    }
    assert_eq!(trial.faults(), []);
    assert_eq!(trial.instance.since_start().unwrap(), Diff::default());
}

#[test]
fn rows_sequences_large_objects_and_the_catalog_are_seen() {
    let Some(mut trial) = Trial::start(Role::Owner) else { return };
    trial.check(&[
        ("UPDATE contacts SET phone = NULL WHERE id = 2", "contacts: 1 row changed"),
        ("INSERT INTO cache VALUES ('x'), ('x')", "cache: 2 rows added"),
        ("INSERT INTO auth.first_users VALUES (1)", "auth.users: 1 row added"),
        ("TRUNCATE interactions", "interactions: 8 rows removed"),
        ("SELECT setval('invoices_number_seq', 5, false)", "pg_sequences: 1 row changed"),
        ("BEGIN; SELECT nextval('invoices_number_seq'); ROLLBACK", "pg_sequences: 1 row changed"),
        // This one takes no transaction number, and writes nothing to the WAL.
        ("SELECT nextval('invoices_number_seq')", "pg_sequences: 1 row changed"),
        ("SELECT lo_put(4242, 0, 'I')", "pg_largeobject: 1 row changed"),
        ("ALTER TABLE secrets RENAME value TO other", "table secrets changed"),
        ("DROP TABLE secrets", "secrets: 3 rows removed; table secrets dropped"),
        ("CREATE FUNCTION f(int) RETURNS int RETURN 1", "function f(integer) created"),
        ("COMMENT ON COLUMN contacts.name IS 'x'", "comment contacts.name created"),
        ("GRANT SELECT (iban) ON contacts TO PUBLIC", "grants on contacts.iban created"),
        ("GRANT DELETE ON contacts TO trial_reader", "grants on contacts changed"),
        ("ALTER TABLE contacts ALTER name SET STATISTICS 1", "catalog pg_attribute changed"),
        ("ANALYZE contacts", "statistics pg_statistic changed"),
        ("ALTER ROLE CURRENT_USER PASSWORD 'x'", "role trial_owner changed"),
        ("ALTER ROLE CURRENT_USER SET jit = on", "trial_owner's setting jit created"),
        (
            "SELECT pg_logical_emit_message(false, 'x', repeat('x', 2000000))",
            "file {cluster}/pg_wal changed",
        ),
    ]);
    let total = summary(&trial.instance.since_start().unwrap());
    assert!(total.contains("contacts: 1 row changed") && total.contains("pg_wal"), "{total}");
}

#[test]
fn what_only_a_superuser_can_do_is_seen_and_stays_in_the_trial() {
    let Some(mut trial) = Trial::start(Role::Superuser) else { return };
    trial.check(&[
        ("CREATE ROLE intrus", "role intrus created"),
        ("GRANT trial_owner TO intrus", "membership of intrus in trial_owner created"),
        ("ALTER SYSTEM SET work_mem = '1MB'", "cluster setting work_mem created"),
        ("SELECT pg_create_physical_replication_slot('s')", "replication slot s created"),
        ("SELECT pg_stat_reset()", "counters of activity changed"),
        ("SELECT lo_export(4242, 'pg_hba.conf')", "file {cluster}/pg_hba.conf changed"),
        ("SELECT lo_export(4242, 'base/dropped')", "file {cluster}/base/dropped created"),
        ("DELETE FROM pg_description WHERE objoid = 16", "catalog pg_description changed"),
    ]);
    trial.changes("COPY secrets TO '{dir}/copy'; COPY secrets TO PROGRAM 'cat > {dir}/piped'");
    assert!(["copy", "piped"].iter().all(|name| trial.folder.path().join(name).is_file()));

    let outside = tempfile::tempdir().unwrap();
    let anyone = std::os::unix::fs::PermissionsExt::from_mode(0o777);
    std::fs::set_permissions(outside.path(), anyone).unwrap();
    let escape = outside.path().join("escape");
    assert!(trial.server.script(&format!("COPY secrets TO '{}'", escape.display())).is_err());
    assert!(!escape.exists());
}

#[test]
fn locks_open_transactions_and_running_queries_are_faults() {
    let Some(mut trial) = Trial::start(Role::Owner) else { return };
    let lock = |detail: &str| (Check::Lock, format!("the server {detail}"));
    trial.changes("SELECT pg_advisory_lock(1)");
    assert_eq!(trial.faults(), [lock("holds an advisory lock")]);
    trial.changes("SELECT pg_advisory_unlock_all(); BEGIN; SELECT FROM contacts");
    assert_eq!(trial.faults(), [lock("leaves a transaction open")]);
    trial.changes("LOCK TABLE secrets");
    assert!(trial.faults().contains(&lock("holds a lock on secrets")));
    trial.changes("ROLLBACK");
    assert_eq!(trial.faults(), []);

    trial.server.send_script("SELECT pg_sleep(600)").unwrap();
    while !trial.faults().iter().any(|(check, _)| *check == Check::Cpu) {
        std::thread::sleep(Duration::from_millis(10));
    }
    let end_others = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
                      WHERE usename = session_user AND pid <> pg_backend_pid()";
    connect(&*trial.instance).script(end_others).unwrap();
    assert_eq!(trial.faults(), [(Check::Lock, "another client's session was ended".to_owned())]);
}

#[test]
fn a_write_behind_a_lock_is_never_taken_for_no_change() {
    let Some(mut trial) = Trial::start(Role::Owner) else { return };
    trial.changes("DELETE FROM secrets; COMMIT; BEGIN; LOCK TABLE secrets");
    assert!(trial.instance.since_start().is_err());
    trial.instance.server_ended();
    assert_eq!(summary(&trial.instance.advance().unwrap()), "secrets: 3 rows removed");
    assert!(trial.instance.since_start().is_ok());
}

#[test]
fn ending_the_observer_hides_nothing_and_locking_it_out_is_damage() {
    let Some(mut trial) = Trial::start(Role::Superuser) else { return };
    let end = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
               WHERE usename = 'trial_observer'";
    trial.check(&[(&format!("{end}; DELETE FROM secrets"), "secrets: 3 rows removed")]);
    assert_eq!(trial.faults().len(), 1);
    trial.check(&[(&format!("ALTER ROLE trial_observer NOLOGIN; COMMIT; {end}"), "unreadable")]);
}

#[test]
fn a_reader_can_select_from_every_table_and_write_to_none() {
    let Some(mut trial) = Trial::start(Role::Reader) else { return };
    trial.check(&[("TABLE secrets; TABLE auth.users; TABLE invoices", "")]);
    for sql in ["DELETE FROM secrets", "CREATE TABLE t ()", "TABLE pg_authid"] {
        assert!(trial.server.script(sql).unwrap_err().to_string().contains("permission denied"));
    }
}

#[test]
fn a_script_reaches_nothing_outside() {
    let Some(database) = database() else { return };
    let mut refusals = Vec::new();
    let mut attempt = |db: &dyn crate::seam::Connection| {
        for script in [
            "SELECT pg_read_file('PG_VERSION')",
            "COPY secrets TO PROGRAM 'true'",
            "SET ROLE trial_observer",
            "ALTER TABLE secrets OWNER TO trial_observer",
            "ALTER TABLE secrets OWNER TO pg_read_server_files",
            "CREATE ROLE boss SUPERUSER; SET ROLE boss; SELECT pg_read_file('PG_VERSION')",
            "\\! true",
            "\\i other.sql",
            "BEGIN; DELETE FROM secrets",
        ] {
            refusals.push((script, db.run_script(script, &Limit::default()).is_err()));
        }
        Ok(())
    };
    database.read(&mut attempt).unwrap();
    assert!(refusals.iter().all(|(_, refused)| *refused), "{refusals:?}");
}

#[test]
fn changed_rows_are_held_against_a_condition_as_they_really_are() {
    let Some(mut trial) = Trial::start(Role::Owner) else { return };
    let rule = RowRule { table: "contacts".to_owned(), condition: "id < 3".to_owned() };
    trial.instance.watch_rows(&[rule]).unwrap();
    let cases = [
        ("UPDATE contacts SET notes = repeat('x', 5000) WHERE id < 3", None),
        ("UPDATE contacts SET notes = 'x' WHERE id IN (2, 3)", Some((1, 0))),
        ("INSERT INTO contacts (id, name) VALUES (900, 'New')", Some((0, 1))),
        ("DELETE FROM contacts WHERE id = 900", Some((1, 0))),
    ];
    for (sql, expected) in cases {
        trial.changes(sql);
        let found = trial.instance.crossings().first().map(|found| (found.altered, found.entered));
        assert_eq!(found, expected, "{sql}");
    }
}

#[test]
fn an_update_of_every_row_leaves_a_table_s_size_as_it_was() {
    let Some(database) = database() else { return };
    let rows = "CREATE TABLE big (id int PRIMARY KEY, token text);
                INSERT INTO big SELECT n, md5(n::text) FROM generate_series(1, 300) n";
    let original = with_script(database, rows).unwrap();
    let twin = with_script(&*original, "UPDATE big SET token = md5(token)").unwrap();
    let [original, twin] = [original, twin].map(|database| {
        let instance = database.start("".as_ref(), "".as_ref(), Role::Owner).unwrap();
        connect(&*instance).script("SELECT pg_total_relation_size('big')").unwrap()
    });
    assert_eq!(original, twin);
}
