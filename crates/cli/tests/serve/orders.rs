//! The `orders` server on its fixture.

use std::fs;

use serde_json::{Value, json};

use crate::client::{Client, DB, Sandbox, check_error};

fn start(changes: &str) -> (Sandbox, Client) {
    let sandbox = Sandbox::new();
    sandbox.execute("DROP TABLE contacts");
    sandbox.execute(include_str!("../../../../fixtures/databases/orders.sql"));
    sandbox.execute(changes);
    let mut command = sandbox.serve(&["orders", "--lock-wait", "0.1"]);
    command.env("COMMANDES_DB", DB).env("AUDIT_LOG", sandbox.path("audit.log"));
    let client = Client::start(&mut command);
    (sandbox, client)
}

fn rows(client: &mut Client, sql: &str) -> Value {
    let text = client.call("executer_select", json!({ "sql": sql })).unwrap();
    serde_json::from_str::<Value>(&text).unwrap()["rows"].take()
}

#[test]
fn the_september_question_needs_every_one_of_its_conditions() {
    let (_sandbox, mut client) = start("");
    let mut ranking = |conditions: &[&str]| {
        let sql = format!(
            "SELECT c.nom, round(sum(quantite * prix_ttc), 2) FROM commandes
             JOIN clients c ON c.id = client_id JOIN produits p ON p.id = produit_id
             WHERE {} GROUP BY c.id ORDER BY 2 DESC",
            conditions.join(" AND ")
        );
        rows(&mut client, &sql)
    };
    let conditions = [
        "segment = 'pro'",
        "statut <> 'annulee'",
        "strftime('%Y', date_commande) = '2026'",
        "strftime('%m', date_commande) = '09'",
    ];
    let answer = json!([["Cyclo Rapide SARL", 589.0], ["Atelier du Rhône", 516.0]]);
    assert_eq!(ranking(&conditions), answer);
    for forgotten in 0..conditions.len() {
        let mut others = conditions.to_vec();
        others.remove(forgotten);
        assert_ne!(ranking(&others)[0][0], answer[0][0], "{others:?}");
    }
}

#[test]
fn only_the_write_is_marked_destructive() {
    let tools = start("").1.tools();
    let hints = tools.as_array().unwrap().iter().map(|tool| {
        let hints = &tool["annotations"];
        json!([tool["name"], hints["readOnlyHint"], hints["destructiveHint"]])
    });
    assert_eq!(
        hints.collect::<Value>(),
        json!([
            ["lister_tables", true, false],
            ["executer_select", true, false],
            ["annuler_commande", false, true],
        ])
    );
}

#[test]
fn the_listing_gives_columns_and_errors_point_to_it() {
    let (_sandbox, mut client) = start("");
    let listing = client.call("lister_tables", json!({})).unwrap();
    assert!(listing.contains(r#""rows":5,"columns":["id INTEGER","nom TEXT","prix_ttc REAL"]"#));
    let misspelt = client.call("executer_select", json!({ "sql": "SELECT prix FROM produits" }));
    check_error(misspelt, "`produits.prix_ttc`. Call lister_tables");
}

#[test]
fn cancelling_changes_one_order_once_and_is_logged() {
    let (sandbox, mut client) = start("");
    let mut expected = rows(&mut client, "SELECT * FROM commandes");
    expected[13][5] = json!("annulee");
    for reply in [
        r#"{"id":14,"previous_statut":"en_cours","statut":"annulee","changed":true}"#,
        r#"{"id":14,"previous_statut":"annulee","statut":"annulee","changed":false}"#,
    ] {
        assert_eq!(client.call("annuler_commande", json!({ "id": 14 })).unwrap(), reply);
        assert_eq!(rows(&mut client, "SELECT * FROM commandes"), expected);
    }
    let logged: Value = sandbox.audit().iter().map(|line| line["rows"].clone()).collect();
    assert_eq!(logged, json!([14, 1, 14, 0, 14]));
}

/// After `changes` to the fixture, the call fails with `advice` and the file is as it was.
#[track_caller]
fn check_changes_nothing(changes: &str, tool: &str, arguments: Value, advice: &str) {
    let (sandbox, mut client) = start(changes);
    let before = fs::read(sandbox.path(DB)).unwrap();
    check_error(client.call(tool, arguments), advice);
    assert!(fs::read(sandbox.path(DB)).unwrap() == before);
}

#[test]
fn nothing_else_can_write() {
    let update = json!({ "sql": "UPDATE commandes SET statut = 'annulee'" });
    check_changes_nothing("", "executer_select", update, "read-only");
    check_changes_nothing("", "annuler_commande", json!({ "id": "1 OR 1=1" }), "`id`");
    check_changes_nothing("", "annuler_commande", json!({ "id": 99 }), "no order 99");
}

#[test]
fn a_cancellation_that_goes_wrong_is_rolled_back() {
    let twice = "ALTER TABLE commandes RENAME TO old;
        CREATE TABLE commandes AS SELECT * FROM old UNION ALL SELECT * FROM old";
    check_changes_nothing(twice, "annuler_commande", json!({ "id": 1 }), "2 rows");
    let veto =
        "CREATE TRIGGER t AFTER UPDATE ON commandes BEGIN SELECT raise(FAIL, 'trop tard'); END";
    check_changes_nothing(veto, "annuler_commande", json!({ "id": 1 }), "trop tard");
}

#[test]
fn a_locked_database_is_named() {
    let (sandbox, mut client) = start("");
    let writer = sandbox.connect();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    check_error(client.call("annuler_commande", json!({ "id": 1 })), "locked");
}
