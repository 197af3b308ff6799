//! Time, size and turns.

use std::thread;
use std::time::Duration;

use blastradius_postgres::{Call, Settings};
use tokio_util::sync::CancellationToken;

use crate::support::{Shop, check, check_error, eventually, run, select};

const STUBBORN: &str = "
    CREATE TABLE t (n int);
    CREATE FUNCTION stubborn() RETURNS void LANGUAGE plpgsql AS $$BEGIN LOOP
      BEGIN PERFORM pg_sleep(1000); EXCEPTION WHEN query_canceled THEN NULL; END;
    END LOOP; END$$";

#[test]
fn a_query_is_stopped_at_the_deadline_even_if_it_catches_the_timeout() {
    let hurry = |settings: &mut Settings| settings.deadline = Duration::from_millis(500);
    let Some(shop) = Shop::with("late", STUBBORN, hurry) else { return };
    for sql in ["SELECT pg_sleep(1000)", "SELECT stubborn()"] {
        // On a busy machine, the time may run out while it connects.
        eventually(|| select(&shop.reader, sql).unwrap_err().contains("deadline of 0.5 s"));
        eventually(|| shop.sessions("state <> 'idle'") == 0);
    }
}

#[test]
fn cancelling_stops_the_backend_and_frees_its_turn() {
    let alone = |settings: &mut Settings| settings.connections = 1;
    let Some(shop) = Shop::with("cancelled", STUBBORN, alone) else { return };
    let cancel = CancellationToken::new();
    let call = Call { caller: &Default::default(), cancel: &cancel };
    thread::scope(|scope| {
        let sleeping = scope.spawn(|| run(&shop.reader, "SELECT pg_sleep(1000)", call));
        eventually(|| shop.sessions("wait_event = 'PgSleep'") == 1);
        let waiting = scope.spawn(|| select(&shop.reader, "SELECT 1"));
        cancel.cancel();
        assert!(sleeping.join().unwrap().unwrap_err().contains("cancelled"));
        assert_eq!(waiting.join().unwrap().as_deref(), Ok("[1]"));
    });
    eventually(|| shop.sessions("state <> 'idle'") == 0);
}

#[test]
fn a_lock_is_waited_for_only_so_long() {
    let impatient = |settings: &mut Settings| settings.lock_wait = Duration::from_millis(50);
    let Some(shop) = Shop::with("locked", STUBBORN, impatient) else { return };
    let mut admin = shop.admin();
    admin.script("BEGIN; LOCK t").unwrap();
    check_error(&shop.reader, "TABLE t", "holds a lock");
    admin.script("COMMIT").unwrap();
    check(&shop.reader, "TABLE t", "");
}

#[test]
fn only_the_start_of_a_huge_value_or_error_is_kept() {
    let small = |settings: &mut Settings| settings.max_chars = 1_000;
    let Some(Shop { reader, .. }) = Shop::with("huge", "", small) else { return };
    let rows = select(&reader, "SELECT repeat('€', 1000000), repeat('a', 9000)::bytea, 7").unwrap();
    let text = format!(r#"{{"truncated":true,"length":1000000,"start":"{}"}}"#, "€".repeat(1_000));
    let blob = format!(
        r#"{{"truncated":true,"length":9000,"start":{{"blob_hex":"{}"}}}}"#,
        "61".repeat(32)
    );
    assert_eq!(rows, format!("[{text},{blob},7]"));

    let error = select(&reader, "SELECT repeat('€', 1000000)::int").unwrap_err();
    assert!(error.contains("invalid input") && error.len() < 1_000, "{error}");
    let endless = select(&reader, "SELECT generate_series(1, 1e18)").unwrap();
    assert!(endless.ends_with(",[200]"));
}
