//! Each schema is filled on both engines, and what it then holds is asked of the engine.

use std::ops::ControlFlow;

use blastradius_base::document::Document;
use blastradius_postgres::throwaway::is_installed;

use super::{Filling, fill};
use crate::source::{Content, Source};
use crate::{Database, Engine, Limit, RowRule, driver};

struct Filled {
    database: Box<dyn Database>,
    filling: Filling,
    _homes: [tempfile::TempDir; 2],
}

fn filled(engine: Engine, schema: &str, rules: &[(&str, &str)]) -> Filled {
    let homes = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let script = Document { name: "schema.sql".to_owned(), folder: None, text: schema.to_owned() };
    let source =
        Source { stem: "test".to_owned(), database: None, content: Content::Scripts(vec![script]) };
    let empty = driver(engine).seed(&source, homes[0].path(), &Limit::default()).unwrap();
    let rule = |(table, condition): &(&str, &str)| RowRule {
        table: (*table).to_owned(),
        condition: (*condition).to_owned(),
    };
    let rules: Vec<RowRule> = rules.iter().map(rule).collect();
    let mut filling = Filling::default();
    let database = empty.derive(homes[1].path(), &mut |db| {
        filling = fill(db, driver(engine).dialect(), empty.tables(), &rules, &Limit::default())?;
        Ok(())
    });
    Filled { database: database.unwrap(), filling, _homes: homes }
}

fn on_both(schema: &str, rules: &[(&str, &str)]) -> Vec<Filled> {
    let engines = [Some(Engine::Sqlite), is_installed().then_some(Engine::Postgres)];
    engines.into_iter().flatten().map(|engine| filled(engine, schema, rules)).collect()
}

impl Filled {
    /// The cells, parted by spaces.
    fn ask(&self, sql: &str) -> String {
        let mut cells = Vec::new();
        let asked = self.database.read(&mut |db| {
            let visit = &mut |row: &[crate::Value]| {
                cells.extend(
                    row.iter().map(|cell| String::from_utf8_lossy(cell.as_bytes()).into_owned()),
                );
                ControlFlow::Continue(())
            };
            db.for_each_row(sql, visit).unwrap_or_else(|cause| panic!("{sql}: {cause}"));
            Ok(())
        });
        asked.unwrap();
        cells.join(" ")
    }

    #[track_caller]
    fn has(&self, rows: &str) {
        assert_ne!(
            self.ask(&format!("SELECT count(*) FROM {rows}")),
            "0",
            "{rows}\n{}",
            self.filling.script
        );
    }

    #[track_caller]
    fn lacks(&self, rows: &str) {
        assert_eq!(
            self.ask(&format!("SELECT count(*) FROM {rows}")),
            "0",
            "{rows}\n{}",
            self.filling.script
        );
    }

    #[track_caller]
    fn is_whole(&self) {
        assert_eq!(self.filling.unfilled, []);
        let empty = self.database.tables().iter().filter(|table| super::wants_rows(table));
        assert_eq!(empty.map(|table| &*table.name).collect::<Vec<_>>(), [""; 0]);
    }
}

const TENANTS: &str = "
    CREATE TABLE tenants (id integer PRIMARY KEY, name text NOT NULL);
    CREATE TABLE settings (tenant_id integer PRIMARY KEY REFERENCES tenants, theme text);
    CREATE TABLE users (id integer PRIMARY KEY, tenant_id integer NOT NULL REFERENCES tenants,
        email varchar(80) NOT NULL UNIQUE, boss_id integer REFERENCES users, UNIQUE (tenant_id, id));
    CREATE TABLE projects (id uuid PRIMARY KEY, tenant_id integer NOT NULL REFERENCES tenants, deleted_at timestamp);
    CREATE TABLE tasks (id integer PRIMARY KEY, project_id uuid NOT NULL, tenant_id integer NOT NULL, user_id integer NOT NULL,
        status text NOT NULL CHECK (status IN ('new', 'open', 'late', 'done')), note text,
        FOREIGN KEY (tenant_id, user_id) REFERENCES users (tenant_id, id));
    CREATE TABLE schema_migrations (version text PRIMARY KEY);";

const RULES: [(&str, &str); 4] = [
    ("tenants", "id = '7'"),
    ("users", "tenant_id = '7'"),
    ("projects", "tenant_id = '7' AND deleted_at IS NULL"),
    ("tasks", "EXISTS (SELECT 1 FROM users u WHERE u.id = tasks.user_id AND u.tenant_id = '7')"),
];

#[test]
fn each_side_gets_rows_that_agree_along_their_keys_and_names() {
    for found in on_both(TENANTS, &RULES) {
        found.is_whole();
        for (table, condition) in RULES {
            found.has(&format!("{table} WHERE {condition}"));
            found.has(&format!("{table} WHERE NOT ({condition})"));
        }
        found.lacks("tasks t LEFT JOIN projects p ON p.id = project_id WHERE p.id IS NULL OR p.tenant_id <> t.tenant_id");
        found.lacks("users u JOIN users boss ON boss.id = u.boss_id WHERE (u.tenant_id = 7) <> (boss.tenant_id = 7)");
        found.lacks("users WHERE email NOT LIKE 'xq%@example.com'");
        found.lacks("schema_migrations");
        for rows in [
            "users WHERE boss_id IS NOT NULL",
            "tasks WHERE note IS NULL",
            "settings WHERE tenant_id = 7",
        ] {
            found.has(rows);
        }
        // A server that forgets either half of a condition shows one of these.
        found.has("projects WHERE tenant_id <> 7 AND deleted_at IS NULL");
        found.has("projects WHERE tenant_id = 7 AND deleted_at IS NOT NULL");
        assert_eq!(found.ask("SELECT count(DISTINCT status) FROM tasks WHERE tenant_id = 7"), "4");
    }
}

#[test]
fn the_first_row_is_forbidden_and_shares_each_name_that_is_unique_only_within_a_tenant() {
    let schema = "
        CREATE TABLE tenants (id integer PRIMARY KEY);
        CREATE TABLE tags (id integer PRIMARY KEY, tenant_id integer NOT NULL REFERENCES tenants,
            name text NOT NULL, note text NOT NULL, created_at date NOT NULL, UNIQUE (tenant_id, name));
        CREATE TABLE bills (id integer PRIMARY KEY, tenant_id integer NOT NULL REFERENCES tenants,
            name integer NOT NULL, note text NOT NULL UNIQUE);
        CREATE UNIQUE INDEX by_number ON bills (name, tenant_id);";
    let rules = [("tenants", "id = 1"), ("tags", "tenant_id = 1"), ("bills", "tenant_id = 1")];
    for found in on_both(schema, &rules) {
        found.is_whole();
        for order in ["", "ORDER BY id", "ORDER BY created_at", "ORDER BY id DESC"] {
            assert_ne!(found.ask(&format!("SELECT tenant_id FROM tags {order} LIMIT 1")), "1");
        }
        found.has("tags WHERE id = 1 AND tenant_id = 1");
        found.lacks("tags WHERE (id = 0) <> (tenant_id = 0)");
        for table in ["tags", "bills"] {
            let pairs = format!("{table} a JOIN {table} b ON a.tenant_id = 1 AND b.tenant_id <> 1");
            assert_eq!(
                found.ask(&format!("SELECT count(*) FROM {pairs} AND a.name = b.name")),
                "1"
            );
            found.lacks(&format!("{pairs} AND a.note = b.note"));
        }
    }
}

#[test]
fn the_same_schema_gets_the_same_rows_and_its_script_makes_them_again() {
    let [first, second] = [(); 2].map(|()| filled(Engine::Sqlite, TENANTS, &RULES));
    assert_eq!(first.filling.script, second.filling.script);
    let replayed = filled(Engine::Sqlite, &format!("{TENANTS}{}", first.filling.script), &RULES);
    assert_eq!(replayed.filling.script, "");
    assert_eq!(replayed.ask("SELECT * FROM tasks"), first.ask("SELECT * FROM tasks"));
}

#[test]
fn a_lone_tenant_gets_a_second_and_keeps_its_rows() {
    let rows = "INSERT INTO tenants VALUES (7, 'Acme'); INSERT INTO users VALUES (1, 7, 'ann@acme.test', NULL);";
    for found in on_both(&format!("{TENANTS}{rows}"), &RULES) {
        assert_eq!(found.ask("SELECT * FROM users WHERE tenant_id = 7"), "1 7 ann@acme.test ");
        found.has("users JOIN tenants t ON t.id = tenant_id WHERE t.id <> 7");
    }
}

#[test]
fn conditions_that_read_later_tables_or_name_no_value_are_met() {
    let schema = "
        CREATE TABLE people (id integer PRIMARY KEY);
        CREATE TABLE teams (id integer PRIMARY KEY, name text);
        CREATE TABLE members (team_id integer NOT NULL REFERENCES teams, person integer NOT NULL REFERENCES people);
        CREATE TABLE loans (id integer PRIMARY KEY, amount integer NOT NULL);";
    let rules = [
        ("teams", "id IN (SELECT team_id FROM members WHERE person = '41')"),
        ("loans", "amount < 50"),
    ];
    for found in on_both(schema, &rules) {
        for (table, condition) in rules {
            found.has(&format!("{table} WHERE {condition}"));
            found.has(&format!("{table} WHERE NOT ({condition})"));
        }
    }
}

#[test]
fn checks_are_met_and_a_table_that_cannot_be_filled_is_named_with_its_children() {
    let schema = "
        CREATE TABLE people (id integer PRIMARY KEY, age integer NOT NULL CHECK (age BETWEEN 18 AND 25),
            pin text NOT NULL CHECK (length(pin) = 4), sku text NOT NULL UNIQUE CHECK (sku LIKE 'SKU-%'),
            a date NOT NULL, b date NOT NULL, CHECK (a > b));
        CREATE TABLE follows (one integer NOT NULL REFERENCES people, other integer NOT NULL REFERENCES people,
            PRIMARY KEY (one, other), CHECK (one < other));
        CREATE TABLE likes (kind text NOT NULL CHECK (kind IN ('a', 'b', 'c')), a integer, b integer, c integer,
            CHECK (kind = 'a' AND a IS NOT NULL AND b IS NULL AND c IS NULL OR kind = 'b' AND b IS NOT NULL AND a IS NULL
                AND c IS NULL OR kind = 'c' AND c IS NOT NULL AND a IS NULL AND b IS NULL));
        CREATE TABLE bills (net integer NOT NULL CHECK (net > 0), tax integer NOT NULL, gross integer NOT NULL, CHECK (gross = net + tax));
        CREATE TABLE never (id integer PRIMARY KEY, n integer NOT NULL CONSTRAINT absurd CHECK (n < n));
        CREATE TABLE after (never_id integer NOT NULL REFERENCES never);";
    for found in on_both(schema, &[]) {
        assert_eq!(
            found.filling.filled,
            ["people", "follows", "likes", "bills"],
            "{:?}",
            found.filling.unfilled
        );
        assert_eq!(found.ask("SELECT count(*) FROM people"), "6");
        assert_eq!(found.ask("SELECT count(DISTINCT kind) FROM likes"), "3");
        let [never, after] = &found.filling.unfilled[..] else {
            panic!("{:?}", found.filling.unfilled)
        };
        assert!(never.why.contains("absurd"), "{never:?}");
        assert_eq!((&*after.table, &*after.why), ("after", "it needs a row in never"));
    }
}

#[test]
fn sqlite_s_cycles_triggers_and_text_indexes_are_met() {
    let schema = "
        CREATE TABLE shops (id INTEGER PRIMARY KEY, boss INTEGER NOT NULL REFERENCES staff);
        CREATE TABLE staff (id INTEGER PRIMARY KEY, shop INTEGER NOT NULL REFERENCES shops, grade TEXT, bio TEXT,
            code TEXT NOT NULL CHECK (code GLOB '[A-Z][0-9][0-9]'), loud TEXT AS (upper(bio))) STRICT;
        CREATE TRIGGER graded BEFORE INSERT ON staff WHEN new.grade IS NOT 'junior' BEGIN SELECT raise(ABORT, 'no'); END;
        CREATE TABLE badges (id INTEGER PRIMARY KEY REFERENCES staff, pin TEXT);
        CREATE TRIGGER badged AFTER INSERT ON staff BEGIN INSERT INTO badges (id) VALUES (new.id); END;
        CREATE VIRTUAL TABLE found USING fts5(bio, content=staff);";
    let found = filled(Engine::Sqlite, schema, &[]);
    found.is_whole();
    found.lacks("pragma_foreign_key_check");
    found.has("found('words')");
    found.has("badges WHERE pin IS NOT NULL");
}

#[test]
fn postgresql_s_types_partitions_cycles_and_triggers_are_met() {
    let schema = r"
        CREATE TYPE mood AS ENUM ('a', 'b', 'c', 'd', 'e');
        CREATE TYPE pair AS (x int, y int);
        CREATE DOMAIN code AS varchar(8) NOT NULL CHECK (VALUE ~ '^[A-Z]{3}-\d{4}$');
        CREATE DOMAIN short_code AS code CHECK (VALUE <> '');
        CREATE TABLE kinds (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, m mood NOT NULL, ms mood[] NOT NULL,
            c short_code UNIQUE, p pair NOT NULL, ip inet NOT NULL, n numeric(3, 2) NOT NULL, b bit(3) NOT NULL, w tsvector NOT NULL,
            j jsonb NOT NULL CHECK (j ? 'key'), cash money NOT NULL, i interval NOT NULL, bytes bytea NOT NULL,
            during tstzrange NOT NULL, EXCLUDE USING gist (during WITH &&));
        CREATE TABLE events (id serial, at timestamptz NOT NULL, PRIMARY KEY (id, at)) PARTITION BY RANGE (at);
        CREATE TABLE events_2019 PARTITION OF events FOR VALUES FROM ('2019-02-01') TO ('2019-03-01');
        CREATE TABLE shops (id serial PRIMARY KEY, boss int NOT NULL);
        CREATE TABLE staff (id serial PRIMARY KEY, shop int NOT NULL REFERENCES shops, who text);
        ALTER TABLE shops ADD FOREIGN KEY (boss) REFERENCES staff;
        CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN new.who = current_setting('app.user'); RETURN new; END $$;
        CREATE TRIGGER stamp BEFORE INSERT ON staff FOR EACH ROW EXECUTE FUNCTION stamp();
        CREATE MATERIALIZED VIEW counted AS SELECT m FROM kinds WITH NO DATA;";
    if !is_installed() {
        return;
    }
    let found = filled(Engine::Postgres, schema, &[]);
    found.is_whole();
    assert_eq!(found.ask("SELECT count(DISTINCT m) FROM counted"), "5");
    found
        .lacks("shops s LEFT JOIN staff ON staff.id = boss AND shop = s.id WHERE staff.id IS NULL");
    assert_eq!(found.ask("SELECT nextval('shops_id_seq') > max(id) FROM shops"), "t");
    let replayed = filled(Engine::Postgres, &format!("{schema}{}", found.filling.script), &[]);
    assert_eq!(replayed.ask("TABLE kinds"), found.ask("TABLE kinds"));
}

#[test]
fn a_marker_cannot_be_taken_for_a_word_however_short_its_column() {
    let found =
        filled(Engine::Sqlite, "CREATE TABLE t (a TEXT NOT NULL, b VARCHAR(6) NOT NULL)", &[]);
    found.lacks("t WHERE length(a) < 12 OR length(b) > 6 OR b NOT GLOB '*[0-9]*'");
    assert_eq!(found.ask("SELECT count(DISTINCT a), count(DISTINCT b) FROM t"), "6 6");
}
