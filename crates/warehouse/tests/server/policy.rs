//! What a policy leaves, what else it takes away, and when it stops the server.

use std::fs;

use serde_json::json;

use crate::client::{NUMBERS, SHOP, Server, eventually, listing_all, parse, refusal};

const BANK: &str = r#"
    CREATE TABLE users(id INTEGER PRIMARY KEY, name TEXT NOT NULL DEFAULT 'nobody', tenant INT,
        iban TEXT, token TEXT DEFAULT 'hunter2' /* hunter2 */, hint AS (substr("token", 1, 2)),
        echo AS (hint || '!'), shout AS (upper(name)));
    CREATE UNIQUE INDEX by_user_name ON users(name);
    CREATE INDEX by_token ON users(token);
    INSERT INTO users VALUES (1, 'Ada', 1, 'FR76 1234', 't1'), (2, 'Bo', 2, 'DE89 9999', 't2'),
        (3, 'Cy', 1, '42', 't3'), (4, 'Di', 1, NULL, 't4');
    CREATE TABLE keys(name TEXT PRIMARY KEY, value);
    CREATE TABLE orders(user INT REFERENCES users ON DELETE CASCADE, total, key REFERENCES keys);
    INSERT INTO orders VALUES (1, 10, NULL), (2, 20, NULL), (1, 5, NULL);
    CREATE VIEW everyone AS SELECT * FROM users;
    CREATE VIEW others AS SELECT name FROM users WHERE name <> "Ada" AND iban <> 'hunter2';
    CREATE VIEW old AS SELECT id FROM users WHERE name = "Ada";
    CREATE VIEW tokens AS SELECT "token" FROM users;
    CREATE VIEW more_tokens AS SELECT * FROM tokens;
"#;

const POLICY: &str = r#"never_read = ["Users.Token", "keys"]
    [mask]
    users.iban = "last 4"
    [rows]
    users = "tenant = 1 -- ours"
"#;

fn listed(server: &mut Server) -> String {
    let listing = parse(server.call("list_tables", json!({})));
    let tables = listing["tables"].as_array().unwrap().iter();
    let lines =
        tables.map(|table| format!("{} {}", table["name"].as_str().unwrap(), table["rows"]));
    lines.collect::<Vec<_>>().join(", ")
}

#[test]
fn stars_joins_and_innocent_views_work_on_what_is_left() {
    let mut server = Server::with_policy(BANK, POLICY, &[]);
    let rows = r#"[1,"Ada",1,"****1234","ADA"],[3,"Cy",1,"****","CY"],[4,"Di",1,null,"DI"]"#;
    server.check("SELECT * FROM users", rows);
    server.check("SELECT * FROM main.everyone", rows);
    server.check("SELECT * FROM old", "[1]");
    server.check("SELECT name, sum(total) FROM orders JOIN users ON id = user", r#"["Ada",15]"#);
    server.check("SELECT rowid FROM users WHERE iban LIKE 'FR%' OR name = 'Cy'", "[3]");
    assert_eq!(listed(&mut server), "everyone 3, old 1, orders 2, users 3");
}

#[test]
fn what_is_hidden_or_computed_from_it_does_not_exist() {
    let mut server = Server::with_policy(BANK, POLICY, &[]);
    for column in ["token", "\"token\"", "hint", "echo"] {
        server.check_error(&format!("SELECT {column} FROM users"), "no such column");
    }
    for table in ["keys", "tokens", "more_tokens"] {
        server.check_error(&format!("SELECT * FROM {table}"), "no such table");
    }
    assert!(!server.select("SELECT tokn FROM users").unwrap_err().contains("token"));
    assert!(server.stderr().contains("`users.hint` is hidden too"));
}

#[test]
fn the_schema_describes_what_is_left_and_quotes_nothing_else() {
    let mut server = Server::with_policy(BANK, POLICY, &[]);
    let schema = server.select("SELECT * FROM sqlite_schema").unwrap();
    assert!(
        ["hunter2", "token", "keys", "Ada"].iter().all(|word| !schema.contains(word)),
        "{schema}"
    );
    let users = parse(server.call("describe_table", json!({ "table": "users" })));
    let name = json!({ "name": "name", "type": "TEXT", "nullable": false, "default": "'nobody'" });
    assert_eq!((&users["columns"][1], &users["primary_key"]), (&name, &json!(["id"])));
    assert_eq!(users["sample_rows"][1], json!([3, "Cy", 1, "****", "CY"]));
    server.check("SELECT name FROM pragma_index_list('users')", r#"["by_user_name"]"#);
    let key = r#"[0,0,"users","user",null,"NO ACTION","CASCADE","NONE"]"#;
    server.check("PRAGMA foreign_key_list(orders)", key);
    server.check_error("SELECT * FROM sqlite_schema, users", "one query for each");
    for sql in ["PRAGMA page_count", "SELECT * FROM dbstat", "EXPLAIN SELECT * FROM old"] {
        server.check_error(sql, "not available under this server's policy");
    }
    server.check_error("DELETE FROM users", "read-only");
}

#[test]
fn a_rowid_is_refused_where_it_would_count_forbidden_rows() {
    let mut server = Server::with_policy(BANK, "rows = { orders = 'user = 1' }", &[]);
    server.check("SELECT total FROM orders", "[10],[5]");
    server.check_error("SELECT _rowid_ FROM orders", "has no rowid");
}

#[test]
fn virtual_tables_work_unless_they_may_index_hidden_data() {
    let schema = format!(
        "{SHOP} {BANK}
        CREATE VIRTUAL TABLE names USING fts5(name, content = everyone);
        CREATE VIRTUAL TABLE terms USING fts5vocab(names, row);
        CREATE VIRTUAL TABLE fed USING fts4(text);
        CREATE TRIGGER feed AFTER INSERT ON users BEGIN INSERT INTO fed VALUES (new.token); END;
        CREATE VIRTUAL TABLE bare USING fts5(text, content = '');
        CREATE VIRTUAL TABLE users_search USING fts5(text);
        CREATE VIRTUAL TABLE by_hand USING fts5(text, iban);
        CREATE VIRTUAL TABLE pages USING dbstat"
    );
    let mut shielded = Server::with_policy(&schema, POLICY, &[]);
    for table in
        ["names", "terms", "fed", "fed_content", "bare", "users_search", "by_hand", "pages"]
    {
        shielded.check_error(&format!("SELECT * FROM {table}"), "no such table");
    }
    let mut plain = Server::start(&schema, &[]);
    for sql in [
        "SELECT rowid, *, rank FROM docs('apples OR pears') ORDER BY rank",
        "SELECT snippet(docs, 0, '<', '>', '…', 1), bm25(docs) FROM docs WHERE body MATCH 'red OR gr*'",
        "SELECT * FROM apples",
        "SELECT body FROM (SELECT 'red' AS w UNION SELECT 'pears') JOIN docs ON docs MATCH w",
        "SELECT docid, offsets(old_docs), snippet(old_docs) FROM old_docs WHERE old_docs MATCH 'plums'",
        "SELECT * FROM words WHERE term > 'b'",
        "SELECT * FROM boxes WHERE low < 1 AND high > 2",
    ] {
        assert_eq!(shielded.select(sql), Ok(plain.select(sql).unwrap()), "{sql}");
    }
    for table in 0..12 {
        shielded.check_error(
            &format!(r#"SELECT bm25('[{{"table":{table},"terms":[]}},9]')"#),
            "unable",
        );
    }
}

#[test]
fn an_index_that_never_spells_out_its_hidden_column_is_left_out_too() {
    let schema = "CREATE TABLE a(name, pin); CREATE VIRTUAL TABLE one USING fts4(content=a);
        CREATE VIEW [my-view] AS SELECT 1 AS rowid, pin AS text FROM a;
        CREATE VIRTUAL TABLE two USING fts4(text, content=my-view);
        CREATE VIRTUAL TABLE innocent USING fts5(name, content=a)";
    let mut server = Server::with_policy(schema, "never_read = ['a.pin']", &[]);
    assert_eq!(listed(&mut server), "a 0, innocent 0");
}

#[test]
fn later_commits_and_new_tables_are_seen_with_no_lock_held() {
    for mode in ["WAL", "DELETE"] {
        let mut server =
            Server::with_policy(&format!("PRAGMA journal_mode = {mode}; {BANK}"), POLICY, &[]);
        server.check("SELECT count(*) FROM users", "[3]");
        let writer = server.writer();
        writer.execute_batch("UPDATE users SET tenant = 1").unwrap();
        server.check("SELECT count(*) FROM users", "[4]");
        writer
            .execute_batch("ALTER TABLE users ADD leak AS (token); CREATE TABLE t AS SELECT 7")
            .unwrap();
        server.check("SELECT * FROM t", "[7]");
        server.check_error("SELECT leak FROM users", "no such column");
        writer.execute_batch("PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE").unwrap();
    }
}

#[test]
fn a_schema_that_the_policy_no_longer_fits_stops_the_server() {
    let mut server =
        Server::with_policy(&format!("PRAGMA journal_mode = WAL; {BANK}"), POLICY, &[]);
    let writer = server.writer();
    writer.execute_batch("DROP VIEW others").unwrap();
    server.check("SELECT count(*) FROM users", "[3]");
    writer.execute_batch("ALTER TABLE users RENAME token TO tokens").unwrap();
    server.check_error("SELECT * FROM users", "no longer fits");
    eventually(|| server.process.try_wait().unwrap().is_some());
    assert_eq!(server.process.wait().unwrap().code(), Some(2));
    assert!(server.stderr().contains("policy.toml:1: there is no table or column `Users.Token`"));
}

#[test]
fn a_new_worker_keeps_the_policy_that_the_server_started_with() {
    let mut server = Server::with_policy(BANK, POLICY, &["--deadline", "2"]);
    fs::write(server.dir.path().join("policy.toml"), "").unwrap();
    server.send(&format!("{NUMBERS} SELECT count(*) FROM n"));
    server.check_error("SELECT token FROM users", "no such column");
}

#[test]
fn a_policy_that_cannot_be_enforced_is_refused_with_its_line() {
    let server = Server::start(BANK, &[]);
    for (policy, expected) in [
        (
            "never_read = ['users.tokn']",
            "p.toml:1: there is no table or column `users.tokn`. Nearest",
        ),
        (
            "[rows]\nusers = '\"tenent\" = 1'",
            "p.toml:2: the condition for `users` cannot be used: no such",
        ),
        ("[rows]\nusers = 'tenant = ?'", "it has a parameter"),
        ("[rows]\nusers = '0) OR (1'", "not one expression"),
        ("[rows]\neveryone = 'tenant = 1'", "p.toml:2: `everyone` is a view"),
        ("\nnever_read = ['everyone.iban']", "p.toml:2: `everyone` is a view"),
        ("[may_write]\nt = { tables = ['user'] }", "p.toml:2: there is no table `user`"),
    ] {
        fs::write(server.dir.path().join("p.toml"), listing_all(policy)).unwrap();
        let error = refusal(server.dir.path(), &["--db", "data.db", "--policy", "p.toml"]);
        assert!(
            error.as_ref().is_some_and(|error| error.contains(expected)),
            "{policy}: {error:?}"
        );
    }
}

#[test]
fn likely_copies_of_hidden_data_are_pointed_out() {
    let schema = "CREATE TABLE a(mail TEXT PRIMARY KEY, x); CREATE TABLE b(owner REFERENCES a);
        CREATE TABLE log(line);
        CREATE TRIGGER audit AFTER DELETE ON a BEGIN INSERT INTO log VALUES (old.mail); END";
    let notes = Server::with_policy(schema, "never_read = ['a.mail']", &[]).stderr();
    assert!(notes.contains("`b.owner` refers to a hidden"), "{notes}");
    assert!(notes.contains("`audit` may copy hidden data into `log`"), "{notes}");
}

#[test]
fn a_large_join_needs_no_index_and_a_lookup_uses_one() {
    let schema = format!(
        "CREATE TABLE t(id INTEGER PRIMARY KEY, a, b TEXT, secret); CREATE INDEX by_b ON t(b, secret);
        INSERT INTO t {NUMBERS} SELECT x, x, 'n' || x, 0 FROM n LIMIT 100000"
    );
    // Row by row, this would take ten thousand million comparisons.
    let mut server =
        Server::with_policy(&schema, "never_read = ['t.secret']", &["--deadline", "120"]);
    server.check("SELECT count(*) FROM t JOIN t AS u ON u.a = t.a + 1", "[99999]");
    let plan = server.select("EXPLAIN QUERY PLAN SELECT * FROM t WHERE b = 'n5'").unwrap();
    assert!(plan.contains("by_b"), "{plan}");
}

#[test]
fn odd_databases_read_as_they_do_with_no_policy() {
    let schema = r#"PRAGMA encoding = 'UTF-16le'; CREATE TABLE hidden(x);
        CREATE TABLE "a ""b"("select" "odd'type" DEFAULT abc, rowid ANY, hidden HIDDEN);
        INSERT INTO "a ""b" VALUES ('Ā', '1', x''), ('ÿ', 1, ''), ('a', 2, 'é' || char(0) || 'b');
        CREATE TABLE s(x ANY) STRICT; INSERT INTO s VALUES ('1'), (1);
        CREATE TABLE tags(tag TEXT PRIMARY KEY COLLATE NOCASE, n INT UNIQUE) WITHOUT ROWID;
        INSERT INTO tags VALUES ('a', 1), ('b', 2);
        PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, 'NOCASE', 'app')"#;
    let mut shielded = Server::with_policy(schema, "never_read = ['hidden']", &[]);
    let mut plain = Server::start(schema, &[]);
    for sql in [
        r#"SELECT * FROM "a ""b" WHERE "select" > 'b' OR rowid = 2 ORDER BY 1"#,
        r#"SELECT name, type, dflt_value FROM pragma_table_info('a "b')"#,
        "SELECT * FROM s WHERE x = 1",
        "SELECT * FROM tags ORDER BY +n",
    ] {
        assert_eq!(shielded.select(sql), Ok(plain.select(sql).unwrap()), "{sql}");
    }
    shielded.check_error("SELECT * FROM tags WHERE tag = 'A'", "COLLATE BINARY");
}

#[test]
fn what_a_migration_adds_is_hidden_and_said_once() {
    let schema = "CREATE TABLE a(id, old); INSERT INTO a VALUES (1, 2);
        CREATE VIEW v(x, y) AS SELECT id, id + 1 FROM a -- the end
        ;CREATE VIEW w AS SELECT * FROM v";
    let policy = "[may_read]\na = ['id']\nv = ['x']\nw = '*'";
    let mut server = Server::with_policy(schema, policy, &[]);
    // Until its first answer, a worker may be reading the schema, and the writer does not wait.
    server.check("SELECT * FROM a, v, w", "[1,1,1]");
    for migration in ["ALTER TABLE a ADD new", "CREATE TABLE b AS SELECT * FROM a"] {
        server.writer().execute_batch(migration).unwrap();
        server.check("SELECT * FROM a, v, w", "[1,1,1]");
    }
    server.check_error("SELECT * FROM b", "no such table");
    let notes = server.stderr();
    for name in ["`a.old`", "`v.y`", "`a.new`", "`b`"] {
        assert_eq!(notes.matches(name).count(), 1, "{notes}");
    }
}

#[test]
fn a_dropped_foreign_key_stops_the_server_and_opens_no_row() {
    let mut server = Server::with_policy(BANK, POLICY, &[]);
    server.check("SELECT total FROM orders", "[10],[5]");
    let rebuild = "CREATE TABLE new AS SELECT * FROM orders; DROP TABLE orders;
        ALTER TABLE new RENAME TO orders";
    server.writer().execute_batch(rebuild).unwrap();
    server.check_error("SELECT total FROM orders", "no longer fits");
    assert!(server.stderr().contains("`orders` no longer has a foreign key"));
}

#[test]
fn keys_are_followed_as_sqlite_compares_them_and_a_value_stays_a_value() {
    let schema = "CREATE TABLE orgs(code TEXT PRIMARY KEY);
        CREATE TABLE sites(org TEXT COLLATE NOCASE REFERENCES orgs, n, meta, PRIMARY KEY (n, meta));
        CREATE TABLE pages(n, meta, title, FOREIGN KEY (n, meta) REFERENCES sites);
        CREATE TABLE logs(line);
        INSERT INTO orgs VALUES ('a''--'), ('A''--');
        INSERT INTO sites VALUES ('a''--', 1, 1), ('A''--', 1, 2), (NULL, 2, 1);
        INSERT INTO pages VALUES (1, 1, 'ours'), (1, 2, 'theirs'), (2, 1, 'loose'), (1, NULL, 'half');
        INSERT INTO logs VALUES ('not JSON'), (json_object('org', 'a''--')), ('{}')";
    let policy = r#"rows = { orgs = "code = :org", logs = "line ->> 'org' = :org" }"#;
    let mut server = Server::with_policy(schema, policy, &["--caller", "org=a'--"]);
    server.check("SELECT title FROM pages", r#"["ours"]"#);
    server.check("SELECT count(*) FROM sites", "[1]");
    server.check("SELECT count(*) FROM logs WHERE line LIKE '%' AND line > 'a'", "[1]");
    server.check_error("SELECT :org", "placeholder");
}

#[test]
fn a_query_that_only_looks_like_a_plain_total_reads_no_more() {
    let mut server = Server::with_policy(BANK, POLICY, &[]);
    for (sql, rows) in [
        ("SELECT count(*) n, sum(id) AS s FROM users;", "[3,8]"),
        ("SELECT count(*) FROM main.users", "[3]"),
        ("SELECT count(*) NOTNULL FROM users", "[1]"),
        ("SELECT user, sum(total) s FROM orders GROUP BY user ORDER BY s DESC", "[1,15]"),
        ("SELECT name, count(*) FROM users GROUP BY 1 ORDER BY 2 LIMIT 2", r#"["Ada",1],["Cy",1]"#),
        ("SELECT count(*) FROM orders 'o', 'users'", "[6]"),
        ("SELECT count(*) FROM orders RIGHT JOIN users ON user = id", "[4]"),
        ("SELECT count(*) FROM users WHERE iban = 'FR76 1234'", "[0]"),
        ("SELECT count(*) FROM users WHERE id IN (SELECT 2) OR id BETWEEN 2 AND 2", "[0]"),
        (
            "SELECT count(*) FROM users u WHERE NOT EXISTS (SELECT 1 FROM orders WHERE user = u.id)",
            "[2]",
        ),
        ("SELECT count(*) FROM users UNION ALL SELECT count(*) FROM everyone", "[3],[3]"),
    ] {
        server.check(sql, rows);
    }
    server.check_error("SELECT count(token) FROM users", "no such column");
}
