//! Listing and describing.

use serde_json::{Value, json};

use crate::client::{NUMBERS, SHOP, Server, parse};

fn list(server: &mut Server) -> Value {
    parse(server.call("list_tables", json!({})))
}

fn describe(server: &mut Server, table: &str) -> Value {
    parse(server.call("describe_table", json!({ "table": table })))
}

#[test]
fn the_tools_are_read_only_and_state_the_limits_in_force() {
    let mut server = Server::start("", &["--max-rows", "37"]);
    server.request("tools/list", json!({}));
    let tools = server.receive()["result"]["tools"].as_array().unwrap().clone();
    let names: Vec<_> = tools.iter().map(|tool| &tool["name"]).collect();
    assert_eq!(names, ["list_tables", "describe_table", "run_select"]);
    assert!(tools.iter().all(|tool| tool["annotations"]["readOnlyHint"] == true));
    assert!(tools[2]["description"].as_str().unwrap().contains("at most 37 rows"));
}

#[test]
fn listing_counts_tables_and_views_and_hides_internals() {
    let listing = list(&mut Server::start(&format!("{SHOP} ANALYZE"), &[]));
    let tables = listing["tables"].as_array().unwrap().iter();
    let lines = tables.map(|t| format!("{} {} {}", t["name"], t["type"], t["rows"]));
    assert_eq!(
        lines.collect::<Vec<_>>().join(", ").replace('"', ""),
        "apples view 1, boxes virtual 1, cheap view 1, docs virtual 2, item_columns view 4, \
         items table 3, old_docs virtual 1, quoted view 1, tree_node table 0, words virtual 4"
    );
    assert_eq!(list(&mut Server::start("", &[])), json!({ "tables": [], "truncated": false }));
}

#[test]
fn an_endless_or_broken_view_spoils_nothing_else() {
    let schema = format!(
        "CREATE VIEW a AS {NUMBERS} SELECT x FROM n WHERE x < 0;
         CREATE VIEW b AS SELECT * FROM gone;
         CREATE TABLE c AS {NUMBERS} SELECT x FROM n LIMIT 30000"
    );
    let mut server = Server::start(&schema, &[]);
    let listing = list(&mut server);
    assert_eq!(
        listing["tables"],
        json!([
            { "name": "a", "type": "view", "rows": null },
            { "name": "b", "type": "view", "rows": null, "error": "no such table: main.gone" },
            { "name": "c", "type": "table", "rows": 30_000 },
        ])
    );
    assert!(listing["note"].as_str().unwrap().contains("count(*)"));
    let endless = describe(&mut server, "a");
    assert_eq!((&endless["columns"][0]["name"], endless.get("sample_rows")), (&json!("x"), None));
}

#[test]
fn describing_gives_types_keys_generated_columns_and_samples() {
    let schema = "CREATE TABLE parent(a, b, PRIMARY KEY (b, a));
        CREATE TABLE child(id INTEGER PRIMARY KEY, x INT NOT NULL DEFAULT 4, y TEXT UNIQUE,
            root REAL AS (sqrt(x)) STORED, FOREIGN KEY (x, y) REFERENCES parent ON DELETE CASCADE);
        INSERT INTO child(y) VALUES (NULL), (NULL), (NULL), (NULL)";
    let mut server = Server::start(schema, &[]);
    let mut child = describe(&mut server, "CHILD");
    assert!(child["definition"].take().as_str().unwrap().contains("AS (sqrt(x))"));
    let expected = json!({
        "table": "child",
        "type": "table",
        "columns": [
            { "name": "id", "type": "INTEGER", "nullable": false },
            { "name": "x", "type": "INT", "nullable": false, "default": "4" },
            { "name": "y", "type": "TEXT", "nullable": true },
            { "name": "root", "type": "REAL", "nullable": true, "generated": "stored" },
        ],
        "primary_key": ["id"],
        "foreign_keys": [{
            "columns": ["x", "y"], "table": "parent", "references": ["b", "a"],
            "on_update": "NO ACTION", "on_delete": "CASCADE",
        }],
        "indexes": [
            { "name": "sqlite_autoindex_child_1", "columns": ["y"], "unique": true, "partial": false },
        ],
        "definition": null,
        "sample_rows": [[1, 4, null, 2.0], [2, 4, null, 2.0], [3, 4, null, 2.0]],
    });
    assert_eq!(child, expected);
    // SQLite lets any other primary key hold NULL.
    assert_eq!(describe(&mut server, "parent")["columns"][0]["nullable"], true);
}

#[test]
fn any_legal_name_is_listed_and_described() {
    for name in ["select", "a \"b\"; --'", "main.t", "été\n日本", "", "pragma_table_xinfo"] {
        let quoted = name.replace('"', "\"\"");
        let mut server = Server::start(&format!("CREATE TABLE \"{quoted}\" AS SELECT 7 AS x"), &[]);
        assert_eq!(
            list(&mut server)["tables"],
            json!([{ "name": name, "type": "table", "rows": 1 }])
        );
        let described = describe(&mut server, name);
        assert_eq!(described["columns"][0]["name"], "x", "{name}");
        assert_eq!(described["sample_rows"], json!([[7]]), "{name}");
    }
}

#[test]
fn describing_an_unknown_table_offers_the_nearest() {
    let mut server = Server::start(SHOP, &[]);
    for name in ["item", "items\" UNION SELECT 1 --"] {
        let error = server.call("describe_table", json!({ "table": name })).unwrap_err();
        assert!(error.contains("Nearest: `items`"), "{error}");
    }
}

#[test]
fn a_large_catalogue_is_cut_to_fit_and_says_so() {
    let columns: Vec<_> = (0..100).map(|n| format!("zeroblob(400) AS column_{n}")).collect();
    let table = |n| format!("CREATE VIEW view_{n} AS SELECT {};", columns.join(", "));
    let mut server =
        Server::start(&(0..50).map(table).collect::<String>(), &["--max-chars", "1500"]);
    let listing = server.call("list_tables", json!({}));
    for reply in [listing, server.call("describe_table", json!({ "table": "view_1" }))] {
        assert!(reply.as_ref().unwrap().len() < 1500);
        let reply = parse(reply);
        assert!(reply["truncated"] == true && reply["note"].is_string(), "{reply}");
    }
}

#[test]
fn a_listing_that_is_cut_has_a_count_for_every_table_in_it() {
    let schema: String = (0..100).map(|n| format!("CREATE TABLE t{n}(x);")).collect();
    let listing = list(&mut Server::start(&schema, &["--max-chars", "3000"]));
    assert!(listing["note"].as_str().unwrap().contains("of 100 fit"));
    assert!(listing["tables"].as_array().unwrap().iter().all(|table| table["rows"] == 0));
}

#[test]
fn a_search_finds_names_columns_and_comments_and_puts_the_best_first() {
    let schema = "CREATE TABLE a(invoice_id); CREATE TABLE b(x /* of the Invoice */);
        CREATE TABLE invoice_lines(x); CREATE TABLE invoice(x); CREATE TABLE other(x, pin)";
    let found = |server: &mut Server, search: &str| {
        let listing = parse(server.call("list_tables", json!({ "search": search })));
        let tables = listing["tables"].as_array().unwrap().iter();
        tables.map(|table| table["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    let mut plain = Server::start(schema, &[]);
    assert_eq!(found(&mut plain, "invoices"), "invoice invoice_lines a b");
    assert_eq!(found(&mut plain, "PIN"), "other");
    let mut shielded = Server::with_policy(schema, "never_read = ['other.pin']", &[]);
    assert_eq!(found(&mut shielded, "pin"), "");
    assert_eq!(found(&mut shielded, "invoice line"), "invoice_lines invoice a");
}
