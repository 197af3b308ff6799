//! Writes: what they count, and under a policy what they may touch.

use std::time::{Duration, Instant};

use blastradius_postgres::{Database, Reach, Statement, Write, Written};
use serde_json::json;

use crate::support::{Served, Shop, as_tenant};

const DESK: &str = "
    CREATE TABLE tickets (id serial PRIMARY KEY, tenant int NOT NULL, title text UNIQUE, pin text,
                          card text, parent int REFERENCES tickets);
    CREATE TABLE replies (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
                          ticket int NOT NULL REFERENCES tickets ON DELETE CASCADE, body text);
    INSERT INTO tickets (tenant, title, pin, card) VALUES (1, 'ours', 'p', '12345678'), (2, 'theirs', 'q', NULL);
    INSERT INTO replies (ticket, body) VALUES (1, 'a'), (2, 'b');
    CREATE FUNCTION rename(int) RETURNS void LANGUAGE sql AS $$UPDATE tickets SET title = 'new' WHERE id = $1$$;
    CREATE PROCEDURE answer(n int) LANGUAGE plpgsql AS $$BEGIN
      BEGIN INSERT INTO public.replies (ticket) VALUES (n); EXCEPTION WHEN division_by_zero THEN END;
    END$$";

const POLICY: &str = r#"
    never_read = ["tickets.pin"]
    may_read."*" = "*"
    mask.tickets.card = "last 2"
    rows.tickets = "tenant = :tenant"
    may_write.any = { tables = ["tickets", "replies"] }
    may_write.narrow = { tables = ["tickets"], columns = ["tickets.title"] }"#;

/// Runs a write of tenant 1, and rolls it back.
fn attempt(database: &Database, tool: &str, sql: &str) -> Result<Written, String> {
    let statement = &Statement::new(sql, Vec::new());
    let deadline = Instant::now() + Duration::from_secs(120);
    as_tenant("1", |call| {
        let write = Write { statement, tool, max_changed_rows: 2, deadline, call };
        database.write(write).map(|(written, _)| written).map_err(|error| error.to_string())
    })
}

#[track_caller]
fn check_changes(database: &Database, sql: &str, rows: u64) {
    let counts = attempt(database, "any", sql).map(|written| written.counts.values().sum());
    assert_eq!(counts, Ok(rows), "{sql}");
}

#[track_caller]
fn check_refused(database: &Database, tool: &str, sql: &str, part: &str) {
    let outcome = attempt(database, tool, sql);
    assert!(outcome.as_ref().is_err_and(|why| why.contains(part)), "{sql}: {outcome:?}");
}

#[test]
fn a_write_keeps_to_its_callers_rows_and_cannot_tell_anothers_from_none() {
    let Some(served) = Served::new("confined", DESK, POLICY) else { return };
    let database = served.install(true);
    assert_eq!(database.take_notices().len(), 1, "it can use a sequence");
    let sql = "UPDATE public.tickets SET pin = 'x', card = '9900'";
    let row = attempt(&database, "any", sql).unwrap().rows.remove(0);
    let shown =
        |card| json!({ "id": 1, "tenant": 1, "title": "ours", "card": card, "parent": null });
    assert_eq!((json!(row.before), json!(row.after)), (shown("****78"), shown("****00")));

    let upsert = "INSERT INTO tickets AS t (id, tenant) VALUES (ID, 1) ON CONFLICT (id) DO UPDATE SET tenant = excluded.tenant";
    for (sql, rows) in [
        ("INSERT INTO tickets (tenant, parent) VALUES (1, ID)", 1),
        ("INSERT INTO replies (ticket) VALUES (ID)", 1),
        ("UPDATE replies r SET ticket = ID WHERE r.id = 1", 1),
        ("UPDATE tickets SET parent = ID", 1),
        ("UPDATE tickets SET tenant = ID", 1),
        (
            "UPDATE replies SET body = (SELECT title FROM public.tickets WHERE id = ID) WHERE id = ID",
            1,
        ),
        ("DELETE FROM tickets WHERE id = ID", 2),
    ] {
        check_changes(&database, &sql.replace("ID", "1"), rows);
        for forbidden_or_missing in ["2", "99"] {
            check_refused(&database, "any", &sql.replace("ID", forbidden_or_missing), "no row");
        }
    }
    for sql in [upsert.to_owned(), format!("{upsert} WHERE t.title > '' OR true")] {
        check_changes(&database, &sql.replace("ID", "1"), 1);
        check_changes(&database, &sql.replace("ID", "99"), 1);
        check_refused(&database, "any", &sql.replace("ID", "2"), "no row");
    }
    check_refused(&database, "any", "UPDATE tickets SET title = pin", "permission denied");
    check_refused(&database, "any", "UPDATE tickets SET title = card", "permission denied");

    // A key that was wrong before does not lock its row. A cascade must not leave the tenant.
    served.sql("admin", "UPDATE tickets SET parent = 3 - id");
    check_changes(&database, "UPDATE tickets SET title = 'still ours'", 1);
    served.sql(
        "admin",
        "DELETE FROM replies; UPDATE tickets SET parent = NULL WHERE id = 1;
         ALTER TABLE tickets DROP CONSTRAINT tickets_parent_fkey,
           ADD FOREIGN KEY (parent) REFERENCES tickets ON DELETE CASCADE",
    );
    check_refused(&database, "any", "DELETE FROM tickets", "a cascade");
}

#[test]
fn a_function_or_a_trigger_is_held_to_the_same_rows_and_columns() {
    let Some(mut served) = Served::new("routines", DESK, POLICY) else { return };
    served.settings.trusted_functions = vec!["rename".into()];
    let database = served.install(true);
    let reach = |sql, declared| database.check(&Statement::new(sql, Vec::new()), "any", declared);
    assert!(matches!(reach("CALL answer(1)", true), Ok(Reach::Write { .. })));
    assert_eq!(reach("SELECT count(*) FROM tickets", true).unwrap(), Reach::Read);
    assert!(reach("CALL answer(1)", false).is_err());
    for sql in ["SELECT rename(ID)", "CALL answer(ID)"] {
        check_changes(&database, &sql.replace("ID", "1"), 1);
        for forbidden_or_missing in ["2", "99"] {
            check_refused(&database, "any", &sql.replace("ID", forbidden_or_missing), "no row");
        }
    }

    attempt(&database, "narrow", "UPDATE tickets SET title = 'x'").unwrap();
    check_refused(
        &database,
        "narrow",
        "UPDATE tickets SET (title, pin) = ('x', 'y')",
        "tickets.pin",
    );
    check_refused(&database, "narrow", "SELECT rename(1)", "a column");
    served.sql(
        "admin",
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
           INSERT INTO replies (ticket) VALUES (NEW.title::int); NEW.parent := 1; RETURN NEW; END$$;
         CREATE TRIGGER note BEFORE UPDATE ON tickets FOR EACH ROW EXECUTE FUNCTION note()",
    );
    check_changes(&database, "UPDATE tickets SET title = '1'", 2);
    check_refused(&database, "any", "UPDATE tickets SET title = '2'", "a trigger");
}

fn trigger_that_does(statement: &str) -> String {
    format!(
        "CREATE OR REPLACE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql
           AS $$BEGIN {statement}; RETURN NEW; END$$;
         CREATE OR REPLACE TRIGGER meddle BEFORE UPDATE ON tickets
           FOR EACH ROW EXECUTE FUNCTION meddle()"
    )
}

#[test]
fn a_trigger_cannot_set_an_unlisted_column_whether_shown_masked_hidden_or_new() {
    let Some(served) = Served::new("meddling", DESK, POLICY) else { return };
    let database = served.install(true);
    served.sql("admin", "ALTER TABLE tickets ADD is_admin bool");
    let writes = [
        "UPDATE tickets SET title = 'x'",
        "INSERT INTO tickets (id, tenant) VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET title = 'x'",
    ];
    for (statement, refusal) in [
        ("NEW.parent := 1", "tickets.parent"),
        ("NEW.card := '00000078'", "tickets.card"),
        ("NEW.pin := NULL", "tickets.pin"),
        ("NEW.is_admin := true", "tickets.is_admin"),
    ] {
        served.sql("admin", &trigger_that_does(statement));
        for sql in writes {
            check_refused(&database, "narrow", sql, refusal);
            check_changes(&database, sql, 1);
        }
    }
    served.sql("admin", &trigger_that_does("NEW.title := upper(NEW.title); NEW.pin := OLD.pin"));
    for sql in writes.into_iter().chain([&*writes[1].replace("(1, 1)", "(9, 1)")]) {
        attempt(&database, "narrow", sql).unwrap();
    }
}

#[test]
fn a_triggers_update_of_a_row_that_cannot_be_found_again_is_refused() {
    let keyless = "CREATE TABLE tickets (tenant int, title text, pin text, card text);
                   CREATE TABLE replies (body text);
                   INSERT INTO tickets VALUES (1, 'ours', 'p', NULL)";
    let Some(served) = Served::new("keyless", keyless, POLICY) else { return };
    let (database, sql) = (served.install(true), "UPDATE tickets SET title = 'x'");
    attempt(&database, "narrow", sql).unwrap();
    served.sql("admin", &trigger_that_does("NEW.pin := NULL"));
    check_refused(&database, "narrow", sql, "a trigger");
}

#[test]
fn rows_of_a_foreign_table_cannot_be_counted_and_so_are_not_written() {
    let Some(shop) = Shop::new("faraway", "CREATE TABLE archive AS SELECT 1 AS id") else { return };
    let url = shop.cluster.url("faraway", "faraway");
    let port = url.rsplit([':', '/']).nth(1).unwrap();
    let password = blastradius_postgres::throwaway::PASSWORD;
    let schema = format!(
        "CREATE EXTENSION postgres_fdw;
         CREATE SERVER itself FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '{port}', dbname 'faraway');
         CREATE USER MAPPING FOR faraway SERVER itself OPTIONS (user 'faraway', password '{password}');
         GRANT USAGE ON FOREIGN SERVER itself TO faraway;
         SET ROLE faraway;
         CREATE TABLE events (id int) PARTITION BY RANGE (id);
         CREATE FOREIGN TABLE old PARTITION OF events DEFAULT SERVER itself OPTIONS (table_name 'archive');
         CREATE TABLE log (id int);
         CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM old; SELECT 1'"
    );
    shop.admin().script(&schema).unwrap();
    check_changes(&shop.reader, "INSERT INTO log SELECT id FROM old", 1);
    for sql in ["UPDATE events SET id = 2", "INSERT INTO log VALUES (wipe())"] {
        check_refused(&shop.reader, "any", sql, "foreign table");
    }
    assert_eq!(shop.admin().script("TABLE archive").unwrap(), [[Some("1".to_owned())]]);
}
