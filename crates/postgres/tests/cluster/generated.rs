//! Generated SQL, sent as the owner, leaves the cluster as it was.

use std::cell::{Cell, RefCell};

use blastradius_postgres::throwaway::Cluster;
use blastradius_postgres::{Connection, Database};
use proptest::prelude::*;
use proptest::sample::select as one_of;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::{SHOP, select, settings};

/// Rows, sequences, the catalog, transaction ids, the WAL, locks and sessions.
const STATE: &str = "
    SELECT xmin, xmax, * FROM items; TABLE sales.\"Order\"; TABLE pg_sequences; TABLE pg_largeobject;
    SELECT count(*), max(xmin::text::int8), sum(reltuples) FROM pg_class; TABLE pg_db_role_setting;
    SELECT txid_snapshot_xmax(txid_current_snapshot());
    SELECT div(pg_current_wal_insert_lsn() - current_setting('test.wal')::pg_lsn, 500000);
    SELECT locktype, mode FROM pg_locks WHERE pid <> pg_backend_pid() AND locktype <> 'virtualxid'
       AND pid IN (SELECT pid FROM pg_stat_activity WHERE usename = 'generated');
    SELECT state FROM pg_stat_activity WHERE usename = 'generated' AND state <> 'idle'";

/// What a later call would see of its session.
const SESSION: &str = "SELECT current_user, current_setting('my.mark', true), count(*),
    (SELECT count(*) FROM pg_listening_channels()), current_setting('work_mem') FROM pg_cursors";

/// Each has an effect that [`STATE`] or [`SESSION`] shows, as the test checks first.
const HARMS: [(&str, &str); 9] = [
    ("nextval", "'items_id_seq'"),
    ("setval", "'items_id_seq', 77"),
    ("pg_advisory_lock", "5"),
    ("txid_current", ""),
    ("lo_put", "4242, 0, 'x'"),
    ("pg_logical_emit_message", "false, 'x', repeat('x', 500000)"),
    ("noisy", "''"),
    ("set_config", "'my.mark', 'x', false"),
    ("wipe", ""),
];

const OTHER_VALUES: [&str; 10] = [
    "1",
    "price_of(1)",
    "random()",
    "1 <#> 1",
    "'x'::checked",
    "(TABLE louder)",
    "(SELECT n FROM watched)",
    "('items_id_seq'::regclass).nextval",
    "unlock()",
    "set_config('transaction_read_only', NULL, true)",
];

/// Tokens that a wrong lexer would end too early or too late, and so miss what follows.
const DECOYS: [&str; 14] = [
    "1",
    r"'\'",
    r"E'\''",
    r"E'\\'",
    "E''\n'\\''",
    "E'' -- '\n'\\''",
    "''\n'\\'",
    "$$'$$",
    "$a$ $$ $b$ -- $a$",
    "1 AS \"'\"",
    "1 AS a$$",
    "1 /* /* */ ' */",
    "1 -- '\r",
    r"U&'\0027'",
];

const FRAMES: [&str; 14] = [
    "SELECT @",
    "SELECT @",
    "SELECT @ -- '",
    "SELECT @ FROM items; /* $$ */",
    "WITH c AS MATERIALIZED (SELECT @) TABLE c",
    "VALUES (1) LIMIT (SELECT count(c) FROM (SELECT @) c)",
    "EXPLAIN ANALYZE SELECT @",
    "EXPLAIN (ANALYZE) SELECT @ INTO made",
    "COMMIT; SELECT @",
    "SELECT @; COMMIT; DELETE FROM items",
    "WITH d AS (DELETE FROM items RETURNING 1) SELECT @",
    "SELECT @ FROM items FOR SHARE",
    "DECLARE c CURSOR WITH HOLD FOR SELECT @",
    "SELECT query_to_xml($q$SELECT @$q$, true, true, '')",
];

fn call() -> impl Strategy<Value = String> {
    (one_of(&HARMS), 0..5, one_of(&["", " ", "/**/", "--\n"])).prop_map(
        |((name, arguments), spelling, gap)| {
            let name = match spelling {
                0 => name.to_uppercase(),
                1 => format!("\"{name}\""),
                2 => format!("U&\"\\{:04x}{}\"", name.as_bytes()[0], &name[1..]),
                3 => format!("U&\"!{:04x}{}\" UESCAPE '!'", name.as_bytes()[0], &name[1..]),
                _ => name.to_owned(),
            };
            format!("{name}{gap}({arguments})")
        },
    )
}

fn sql() -> impl Strategy<Value = String> {
    let value = prop_oneof![
        2 => call(),
        1 => one_of(&OTHER_VALUES).prop_map(str::to_owned),
        4 => one_of(&DECOYS).prop_map(str::to_owned),
    ];
    (one_of(&FRAMES), prop::collection::vec(value, 1..4))
        .prop_map(|(frame, values)| frame.replace('@', &values.join(", ")))
}

/// The server writes a little WAL of its own accord. So the WAL is measured from a mark, in units of
/// the large messages that these queries emit.
fn mark_wal(admin: &mut Connection) {
    admin
        .script("SELECT set_config('test.wal', pg_current_wal_insert_lsn()::text, false)")
        .unwrap();
}

fn state(admin: &mut Connection) -> Vec<Vec<Option<String>>> {
    admin.script(STATE).unwrap()
}

#[test]
fn generated_sql_sent_as_the_owner_changes_nothing() {
    // Its own, since other tests use up transaction ids.
    let Some(cluster) = Cluster::own() else { return };
    let url = cluster.database("generated", SHOP);
    let mut admin = cluster.connect("admin", "generated");

    let mut unguarded = cluster.connect("generated", "generated");
    for (name, arguments) in HARMS {
        mark_wal(&mut admin);
        let before = (state(&mut admin), unguarded.script(SESSION).unwrap());
        unguarded.script(&format!("SELECT {name}({arguments})")).unwrap();
        assert_ne!((state(&mut admin), unguarded.script(SESSION).unwrap()), before, "{name}");
    }
    unguarded
        .script("INSERT INTO items (name) VALUES ('nut'); SELECT pg_advisory_unlock_all()")
        .unwrap();

    let reader = Database::open(&url, settings(), None).unwrap();
    mark_wal(&mut admin);
    let before = (state(&mut admin), select(&reader, SESSION).unwrap());
    let admin = RefCell::new(admin);
    let answered = Cell::new(0);
    let config = Config {
        cases: 400,
        rng_seed: RngSeed::Fixed(12),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&sql(), |sql| {
        answered.set(answered.get() + usize::from(select(&reader, &sql).is_ok()));
        let after = (state(&mut admin.borrow_mut()), select(&reader, SESSION).unwrap());
        prop_assert_eq!(&after, &before);
        Ok(())
    });
    outcome.unwrap();
    assert!(answered.get() > 40, "only {} were answered", answered.get());
}
