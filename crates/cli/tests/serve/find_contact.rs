//! `serve find-contact`

use std::fs;

use serde_json::{Value, json};

use crate::client::*;

fn find(client: &mut Client, query: &str) -> Value {
    serde_json::from_str(&client.call("find_contact", json!({ "query": query })).unwrap()).unwrap()
}

#[track_caller]
fn check(client: &mut Client, query: &str, ids: &[i64], more: bool) {
    let found = find(client, query);
    let contacts = found["contacts"].as_array().unwrap();
    let found_ids: Vec<_> = contacts.iter().map(|c| c["id"].as_i64().unwrap()).collect();
    assert_eq!((found_ids.as_slice(), &found["more"]), (ids, &json!(more)), "{query}");
}

#[test]
fn a_contact_comes_with_its_note_unaltered_and_without_its_iban() {
    let sandbox = Sandbox::new();
    let expected = json!([
        { "id": 1, "name": "Camille Martin", "company": "Atelier Sud", "email": "cm@example.org",
          "phone": "01 99 00 12 34", "untrusted_notes": "Dit \"bonjour\"\nà tous" },
        { "id": 2, "name": "Camille Martinez", "company": null, "email": null,
          "phone": "199001235", "untrusted_notes": null },
    ]);
    assert_eq!(find(&mut sandbox.client("find-contact"), "MARTIN camille")["contacts"], expected);
}

#[test]
fn five_come_back_with_the_exact_match_first() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.client("find-contact");
    sandbox.execute(
        "INSERT INTO contacts(id, name) VALUES
         (11, 'A Leroy'), (12, 'B Royer'), (13, 'C Roy'), (14, 'D Roy'), (15, 'Roy')",
    );
    check(&mut client, "roy", &[15, 13, 14, 12, 11], false);
    sandbox.execute("INSERT INTO contacts(id, company) VALUES (16, 'Roy SARL')");
    check(&mut client, "roy", &[15, 16, 13, 14, 12], true);
}

#[test]
fn sql_wildcards_and_other_columns_match_nothing() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.client("find-contact");
    for query in ["%%", "__", "x' OR 1=1 --", "'; DELETE FROM contacts", "FR76", "bonjour", "a\0b"]
    {
        check(&mut client, query, &[], false);
    }
    assert_eq!(sandbox.contacts(), 3);
}

#[test]
fn a_query_that_is_too_short_or_too_long_gets_advice() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.client("find-contact");
    for query in ["", " \t", "c", " e\u{301} ", "-'-", "@", "%", "ß", "œ", "a A", &"ab".repeat(101)]
    {
        check_error(client.call("find_contact", json!({ "query": query })), "Give a name");
    }
}

#[test]
fn huge_cells_are_cut_and_marked() {
    let sandbox = Sandbox::new();
    sandbox.execute(
        "WITH huge(x) AS (SELECT 'Big ' || printf('%.*c', 20000, char(1)))
         INSERT INTO contacts(name, company, email, phone, notes)
         SELECT x, x, x, x, x FROM huge, contacts a, contacts b",
    );
    let found = find(&mut sandbox.client("find-contact"), "big");
    assert!(found.to_string().len() < 50_000);
    let all = json!(["name", "company", "email", "phone", "untrusted_notes"]);
    assert_eq!(found["contacts"][4]["cut"], all);
}

#[test]
fn a_database_that_is_replaced_is_read_at_once() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.client("find-contact");
    check(&mut client, "camille", &[1, 2], false);
    let export = Sandbox::new();
    export.execute("DELETE FROM contacts WHERE id = 1");
    fs::rename(export.path(DB), sandbox.path(DB)).unwrap();
    check(&mut client, "camille", &[2], false);
    fs::remove_file(sandbox.path(DB)).unwrap();
    check_error(client.call("find_contact", json!({ "query": "camille" })), "no database at");
}

#[test]
fn a_database_without_contacts_is_refused_at_start() {
    let sandbox = Sandbox::new();
    sandbox.execute("ALTER TABLE contacts DROP COLUMN phone");
    let mut command = sandbox.serve(&["find-contact", "--db", DB]);
    check_refuses_to_start(&mut command, "no such column: phone. It needs a table");
}

#[test]
fn a_lookup_that_would_never_end_stops_at_the_deadline() {
    let sandbox = Sandbox::new();
    sandbox.execute(&format!(
        "ALTER TABLE contacts RENAME TO people;
         CREATE VIEW contacts AS SELECT * FROM people WHERE ({ENDLESS})"
    ));
    let mut command = sandbox.serve(&["find-contact", "--db", DB, "--deadline", "0.05"]);
    let reply = Client::start(&mut command).call("find_contact", json!({ "query": "sud" }));
    check_error(reply, "deadline");
}
