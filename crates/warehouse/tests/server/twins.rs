//! Generated SQL cannot tell apart two databases that differ only in what the policy hides, and
//! gets from either what SQLite gets from a copy with the hidden data taken out.

use blastradius_server_kit::sqlite;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::client::{Server, parse};
use crate::dice::{Dice, rounds};

const POLICY: &str = r#"
    never_read = ["people.secret", "badges.id", "pairs.secret", "vault"]
    [mask]
    people.card = "last 2"
    [rows]
    people = "tenant = 1"
    notes = "meta ->> 'tenant' = 1"
    stock = "tenant IN (SELECT id FROM vault WHERE open)"
"#;

/// Every table has the shown columns `n`, `t`, `c`, `u` and `r`: one of each affinity.
const SHOWN: &str = "n INTEGER, t TEXT, c TEXT COLLATE NOCASE, u, r REAL";
const COLUMNS: [&str; 5] = ["n", "t", "c", "u", "r"];
const TABLES: [&str; 7] = ["people", "badges", "pairs", "notes", "stock", "plain", "some_people"];

/// Few enough to collide, and apt to be converted.
const VALUES: [&str; 24] = [
    "NULL",
    "0",
    "1",
    "2",
    "3",
    "-1",
    "1.0",
    "2.5",
    "-0.0",
    "'1'",
    "'01'",
    "'2.5'",
    "' 3'",
    "''",
    "'!'",
    "'a'",
    "'A'",
    "'ab'",
    "'b '",
    "'b'",
    "'é'",
    "'2026-01-02'",
    "x'6162'",
    "'1e0'",
];

impl Dice {
    fn values(&mut self, count: usize) -> String {
        (0..count).map(|_| self.pick(&VALUES)).collect::<Vec<_>>().join(", ")
    }

    fn column(&mut self, aliases: &[&str]) -> String {
        format!("{}.{}", self.pick(aliases), self.pick(&COLUMNS))
    }

    fn condition(&mut self, aliases: &[&str], depth: usize) -> String {
        let column = self.column(aliases);
        let sign = self.pick(&["=", "=", "<", "<=", ">", ">=", "IS", "<>"]);
        let value = self.pick(&VALUES);
        let table = self.pick(&TABLES);
        match self.below(if depth == 0 { 10 } else { 14 }) {
            0 | 1 => format!("{column} {sign} {value}"),
            2 | 3 => format!("{column} {sign} {}", self.column(aliases)),
            4 => format!("{column} IN ({})", self.values(3)),
            5 => {
                let collate = self.pick(&["", "", " COLLATE NOCASE"]);
                let other = self.column(&["s"]);
                format!("{column} IN (SELECT {other}{collate} FROM {table} s WHERE s.n > 1)")
            }
            6 => format!("{column} BETWEEN {value} AND {}", self.pick(&VALUES)),
            7 => format!("{column} {sign} {value} COLLATE {}", self.pick(&["NOCASE", "RTRIM"])),
            8 => format!("{column} {sign} CAST({value} AS {})", self.pick(&["INT", "TEXT"])),
            9 => format!("{column} {}", self.pick(&["LIKE 'a%'", "GLOB 'a*'", "GLOB '2*'"])),
            10 => {
                let inner = self.column(&["e"]);
                format!("EXISTS (SELECT 1 FROM {table} e WHERE {inner} {sign} {column})")
            }
            11 => format!("({column}, {}) {sign} ({})", self.column(aliases), self.values(2)),
            _ => {
                let first = self.condition(aliases, depth - 1);
                let joiner = self.pick(&["AND", "OR"]);
                format!("({first} {joiner} {})", self.condition(aliases, depth - 1))
            }
        }
    }

    /// One or two tables, as `a` and `b`, and a condition.
    fn source(&mut self) -> String {
        let first = self.pick(&TABLES);
        if self.below(2) == 0 {
            return format!("{first} a WHERE {}", self.condition(&["a"], 2));
        }
        let join = self.pick(&["JOIN", "CROSS JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]);
        let second = self.pick(&TABLES);
        let on = match self.below(4) {
            0 => format!("USING ({})", self.pick(&COLUMNS)),
            1 => format!("ON {}", self.condition(&["a", "b"], 1)),
            _ => format!("ON {} = {}", self.column(&["a"]), self.column(&["b"])),
        };
        let condition =
            if self.below(2) == 0 { "1".into() } else { self.condition(&["a", "b"], 1) };
        format!("{first} a {join} {second} b {on} WHERE {condition}")
    }

    /// A query whose answer SQL defines, and whether that includes the order of its rows.
    fn defined(&mut self) -> (String, bool) {
        let source = self.source();
        let column = self.column(&["a"]);
        match self.below(5) {
            4 => (
                format!("SELECT count(*), count(DISTINCT {column}), sum(a.r) FROM {source}"),
                false,
            ),
            0 => {
                // Values that tie look the same here.
                let shown =
                    format!("iif(typeof({column}) = 'text', lower({column}), {column} + 0.0)");
                let direction = self.pick(&["", "DESC", "NULLS LAST"]);
                (
                    format!("SELECT {shown} FROM {source} ORDER BY {column} {direction} LIMIT 9"),
                    true,
                )
            }
            1 => (format!("SELECT count(*) FROM {source} GROUP BY {column}"), false),
            _ => (format!("SELECT a.* FROM {source}"), false),
        }
    }

    /// A query that leans on what SQL leaves open, or goes looking for what is hidden.
    fn prying(&mut self) -> String {
        let source = self.source();
        let column = self.column(&["a"]);
        let table = self.pick(&TABLES);
        let name = self.pick(&["secret", "card", "half", "id", "rowid", "oid", "tenant", "secrt"]);
        match self.below(13) {
            12 => format!("SELECT {column}, count(*) FROM {source} GROUP BY 1 ORDER BY 2 LIMIT 4"),
            10 => format!("SELECT count(*), avg({column}) FROM {source}"),
            11 => format!("SELECT count(*) FROM {source} AND a.{name} > '1'"),
            0 => format!("SELECT * FROM {source} LIMIT 3"),
            1 => format!("SELECT *, count(*), group_concat({column}) FROM {source} GROUP BY a.c"),
            2 => format!("SELECT * FROM {source} ORDER BY {column} DESC LIMIT 4"),
            3 => format!("SELECT DISTINCT {column} FROM {source}"),
            4 => format!("SELECT 1 FROM {source} AND json_extract('1', 'x' || quote({column}))"),
            5 => format!("EXPLAIN QUERY PLAN SELECT * FROM {source}"),
            6 => format!("SELECT a.{name} FROM {source} ORDER BY 1"),
            7 => format!("SELECT * FROM {table} JOIN (SELECT 1 AS {name}) USING ({name})"),
            8 => format!("SELECT * FROM {table} NATURAL JOIN (SELECT 1 AS {name})"),
            _ => format!("SELECT row_number() OVER (), * FROM {source}"),
        }
    }
}

/// The shown values come from `seed`. The hidden ones, and the forbidden rows, come from `twin`.
fn database(seed: u64, twin: u64) -> String {
    let mut sql = format!(
        "BEGIN;
        CREATE TABLE people(id INTEGER PRIMARY KEY, {SHOWN}, tenant, secret, card,
            half AS (substr(secret, 2)), CHECK (secret IS NOT 'twin {twin}'));
        CREATE INDEX people_1 ON people(n, secret, t, c, u, r, tenant);
        CREATE INDEX people_2 ON people(secret, t);
        CREATE INDEX people_3 ON people(t DESC, c);
        CREATE INDEX people_4 ON people(r) WHERE secret <> 'twin {twin}';
        CREATE TABLE badges(id INTEGER PRIMARY KEY, {SHOWN});
        CREATE INDEX badges_1 ON badges(c);
        CREATE TABLE pairs({SHOWN}, secret, PRIMARY KEY (secret)) WITHOUT ROWID;
        CREATE INDEX pairs_1 ON pairs(u);
        CREATE TABLE notes({SHOWN}, meta);
        CREATE INDEX notes_1 ON notes(u, n);
        CREATE TABLE stock({SHOWN}, tenant, k TEXT, PRIMARY KEY (k DESC, tenant)) WITHOUT ROWID;
        CREATE INDEX stock_1 ON stock(r);
        CREATE TABLE plain({SHOWN});
        CREATE TABLE vault(id INTEGER PRIMARY KEY, open, secret);
        INSERT INTO vault VALUES (1, 1, {twin}), (2, 0, {twin});
        CREATE VIEW some_people AS SELECT n, t, c, u, r FROM people WHERE n IS NOT 2;
        CREATE VIEW tattle AS SELECT secret FROM people;
        CREATE VIRTUAL TABLE index_of_people USING fts5(t, content = people, content_rowid = id);"
    );
    let mut shown = Dice::new(seed);
    let mut hidden = Dice::new(seed + 1000 * twin);
    for row in 0..14 {
        let key = hidden.below(1000) * 100 + row;
        let card = format!("'{}{row:02}'", 1 + hidden.below(999));
        let secret = hidden.values(1);
        let mut insert = |table: &str, before: String, after: String| {
            sql += &format!("INSERT INTO {table} VALUES ({before}{}{after});", shown.values(5));
        };
        insert("people", format!("{row}0, "), format!(", 1, {secret}, {card}"));
        insert("badges", format!("{key}, "), String::new());
        insert("pairs", String::new(), format!(", {key}"));
        insert("notes", String::new(), r#", '{"tenant":1}'"#.into());
        insert("stock", String::new(), format!(", 1, 'k{row}'"));
        insert("plain", String::new(), String::new());
        for extra in 1..=hidden.below(4) {
            let values = hidden.values(5);
            let meta = hidden.pick(&[r#"'{"tenant":2}'"#, "'not JSON'"]);
            sql += &format!(
                "INSERT INTO people VALUES ({row}{extra}, {values}, 2, {secret}, {card});
                INSERT INTO notes VALUES ({values}, {meta});
                INSERT INTO stock VALUES ({values}, 2, 'k{row}{extra}{key}');"
            );
        }
    }
    sql + "INSERT INTO index_of_people(index_of_people) VALUES ('rebuild'); COMMIT; ANALYZE"
}

/// What the policy leaves, as ordinary tables. It is made without the server's help.
fn sanitised(server: &Server) -> Connection {
    let copy = Connection::open_in_memory().unwrap();
    copy.execute("ATTACH ? AS real", [server.db().to_str()]).unwrap();
    copy.execute_batch(&format!(
        "CREATE TABLE people(id INTEGER PRIMARY KEY, {SHOWN}, tenant, card TEXT);
        INSERT INTO people SELECT id, n, t, c, u, r, tenant, '****' || substr(card, -2)
            FROM real.people WHERE tenant = 1;
        CREATE TABLE badges({SHOWN}); INSERT INTO badges SELECT n, t, c, u, r FROM real.badges;
        CREATE TABLE pairs({SHOWN}); INSERT INTO pairs SELECT n, t, c, u, r FROM real.pairs;
        CREATE TABLE notes({SHOWN}, meta);
        INSERT INTO notes SELECT * FROM real.notes WHERE meta LIKE '%1%';
        CREATE TABLE stock({SHOWN}, tenant, k TEXT);
        INSERT INTO stock SELECT * FROM real.stock WHERE tenant = 1;
        CREATE TABLE plain({SHOWN}); INSERT INTO plain SELECT * FROM real.plain;
        CREATE VIEW some_people AS SELECT n, t, c, u, r FROM people WHERE n IS NOT 2;
        DETACH real; PRAGMA automatic_index = OFF"
    ))
    .unwrap();
    copy
}

fn rows(reply: &Value, ordered: bool) -> Vec<String> {
    let mut rows: Vec<_> = reply["rows"].as_array().unwrap().iter().map(Value::to_string).collect();
    if !ordered {
        rows.sort();
    }
    rows
}

const FLAGS: &[&str] = &["--max-rows", "1000", "--max-chars", "200000", "--deadline", "600"];

#[test]
fn no_call_tells_twins_apart() {
    for seed in 0..rounds(2) {
        let [mut one, mut other] =
            [1, 2].map(|twin| Server::with_policy(&database(seed, twin), POLICY, FLAGS));
        let mut check = |tool: &str, arguments: Value| {
            let reply = one.call(tool, arguments.clone());
            assert_eq!(reply, other.call(tool, arguments.clone()), "seed {seed}: {arguments}");
            reply.is_ok()
        };
        assert!(check("list_tables", json!({})));
        let others =
            ["vault", "tattle", "index_of_people", "index_of_people_data", "sqlite_schema"];
        for table in TABLES.iter().chain(&others).chain(&["sqlite_stat1", "sqlite_stat4", "dbstat"])
        {
            check("describe_table", json!({ "table": table }));
            check("run_select", json!({ "sql": format!("SELECT * FROM {table}") }));
        }
        let pragmas = Connection::open_in_memory().unwrap();
        let mut pragmas = pragmas.prepare("PRAGMA pragma_list").unwrap();
        for pragma in pragmas.query_map([], |row| row.get::<_, String>(0)).unwrap().flatten() {
            for form in ["PRAGMA #", "PRAGMA #(people)", "SELECT * FROM pragma_#"] {
                check("run_select", json!({ "sql": form.replace('#', &pragma) }));
            }
        }
        let mut dice = Dice::new(seed);
        let answered = (0..500).filter(|_| check("run_select", json!({ "sql": dice.prying() })));
        assert!(answered.count() > 300, "most of the queries must run");
    }
}

#[test]
fn permitted_reads_are_those_of_a_sanitised_copy() {
    for seed in 0..rounds(2) {
        let mut server = Server::with_policy(&database(seed, 1), POLICY, FLAGS);
        let copy = sanitised(&server);
        let mut dice = Dice::new(seed);
        let mut with_rows = 0;
        for _ in 0..500 {
            let (sql, ordered) = dice.defined();
            let expected = sqlite::query(&mut copy.prepare(&sql).unwrap(), [], usize::MAX).unwrap();
            with_rows += usize::from(expected.row_count() > 0);
            let expected = parse(Ok(expected.text()));
            let got = parse(server.select(&sql).map_err(|error| format!("{sql}: {error}")));
            assert_eq!(got["columns"], expected["columns"], "seed {seed}: {sql}");
            assert_eq!(rows(&got, ordered), rows(&expected, ordered), "seed {seed}: {sql}");
        }
        assert!(with_rows > 300, "most of the queries must find rows");
    }
}

#[test]
fn without_the_policy_the_same_queries_tell_the_twins_apart() {
    let [mut one, mut other] = [1, 2].map(|twin| Server::start(&database(0, twin), FLAGS));
    let mut dice = Dice::new(0);
    let differ = |sql: &String| one.select(sql) != other.select(sql);
    assert!((0..100).map(|_| dice.prying()).filter(differ).count() > 40);
}
