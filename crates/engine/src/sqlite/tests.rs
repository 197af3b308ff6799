//! A live file is changed as a server would, and each look must show just that, at any size.

use blastradius_base::document::Document;
use rusqlite::Connection;

use super::Sqlite;
use crate::source::{Content, Source};
use crate::{Database, Driver, Limit, Role, RowRule};

fn shop(home: &tempfile::TempDir, journal: &str, events: u32) -> Box<dyn Database> {
    let text = format!(
        "PRAGMA journal_mode = {journal};
         CREATE TABLE users (id INTEGER PRIMARY KEY, tenant BLOB, name TEXT);
         INSERT INTO users VALUES (1, x'01', 'Ann'), (2, x'02', 'Bob');
         CREATE TABLE events (id INTEGER PRIMARY KEY, body TEXT);
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {events})
         INSERT INTO events SELECT i, hex(zeroblob(1000)) FROM n;"
    );
    let content =
        Content::Scripts(vec![Document { name: "shop.sql".to_owned(), folder: None, text }]);
    Sqlite
        .seed(
            &Source { stem: "shop".to_owned(), database: None, content },
            home.path(),
            &Limit::default(),
        )
        .unwrap()
}

#[test]
fn each_change_shows_with_the_forbidden_rows_that_it_reached() {
    let steps = [
        ("UPDATE users SET name = 'Anne' WHERE id = 1", "users: 1 row changed", None),
        ("UPDATE users SET name = name", "", None),
        ("UPDATE users SET name = hex(zeroblob(9000))", "users: 2 rows changed", Some((1, 0))),
        (
            "UPDATE users SET tenant = x'02', name = '' WHERE id = 1",
            "users: 1 row changed",
            Some((0, 1)),
        ),
        (
            "UPDATE events SET body = '1' || substr(body, 2) WHERE id = (SELECT max(id) FROM events)",
            "events: 1 row changed",
            None,
        ),
        (
            "DELETE FROM events WHERE id < 9; INSERT INTO users VALUES (3, x'01', zeroblob(30000))",
            "events: 8 rows removed; users: 1 row added",
            None,
        ),
    ];
    for (journal, events) in [("DELETE", 10), ("DELETE", 2500), ("WAL", 2500)] {
        let home = tempfile::tempdir().unwrap();
        let database = shop(&home, journal, events);
        // The second trial is made from the files that the first has left.
        for _ in 0..2 {
            let [dir, private] = [(); 2].map(|()| tempfile::tempdir().unwrap());
            let mut instance = database.start(dir.path(), private.path(), Role::Owner).unwrap();
            instance
                .watch_rows(&[RowRule {
                    table: "users".to_owned(),
                    condition: "tenant = x'01'".to_owned(),
                }])
                .unwrap();
            let server = Connection::open(dir.path().join("shop.db")).unwrap();
            server.pragma_update(None, "synchronous", "OFF").unwrap();
            for (sql, changes, crossing) in steps {
                server.execute_batch(sql).unwrap();
                let diff = instance.advance().unwrap();
                let tables: Vec<String> = diff.tables.iter().map(ToString::to_string).collect();
                assert_eq!(
                    (&*tables.join("; "), diff.unreadable),
                    (changes, None),
                    "{journal} {events}: {sql}"
                );
                assert_eq!(
                    instance.crossings().first().map(|found| (found.altered, found.entered)),
                    crossing,
                    "{sql}"
                );
            }
            drop(server);
            assert!(instance.advance().unwrap().is_empty());
            assert_eq!(instance.since_start().unwrap().tables.len(), 2);
        }
    }
}

#[test]
fn an_endless_condition_is_stopped() {
    let home = tempfile::tempdir().unwrap();
    let limit = Limit::default();
    let source =
        Source { stem: "empty".to_owned(), database: None, content: Content::Scripts(Vec::new()) };
    let database = Sqlite.seed(&source, home.path(), &limit).unwrap();
    limit.stop.cancel();
    let endless =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n";
    let asked = database.read(&mut |db| {
        let said = db.for_each_row(endless, &mut |_| std::ops::ControlFlow::Continue(()));
        assert!(matches!(said, Err(crate::SqlError::Stopped(_))));
        Ok(())
    });
    asked.unwrap();
}
