//! Listing and describing.

use std::time::Duration;

use blastradius_postgres::{Count, Settings};
use serde_json::json;

use crate::support::{SHOP, Shop, as_tenant, check, describe, list, select};

#[test]
fn tables_of_every_schema_are_listed_and_described_with_their_comments() {
    let Some(Shop { reader, .. }) = Shop::new("listed", SHOP) else { return };
    let listing = list(&reader);
    let tables = as_tenant("1", |call| reader.tables(true, call)).unwrap();
    let table = |name| tables.iter().find(|table| table.name == name).unwrap();
    assert_eq!(table("items").comment.as_deref(), Some("What we sell"));
    assert_eq!(table("items").columns[2].comment.as_deref(), Some("In euros"));
    assert_eq!(table("sales.Order").sql_name, "sales.\"Order\"");
    assert_eq!([&listing["items"], &listing["cheap"]], [&Count::Rows(3), &Count::Rows(1)]);
    for guarded in ["louder", "watched"] {
        assert!(matches!(&listing[guarded], Count::Failed(why) if why.starts_with("Refused")));
        assert!(describe(&reader, guarded).unwrap()["note"].as_str().unwrap().contains("Refused"));
    }

    let items = describe(&reader, "public.ITEMS").unwrap();
    assert_eq!(
        items["columns"][2],
        json!({ "name": "price", "type": "numeric(6,2)", "nullable": true, "comment": "In euros" })
    );
    assert_eq!(items["columns"][3]["values"], json!(["sad", "glad"]));
    assert_eq!(items["primary_key"], json!(["id"]));
    assert_eq!(items["indexes"][0]["columns"], json!(["name"]));
    assert_eq!(items["sample_rows"][0], json!([1, "bolt", 0.5, null]));
    let key = json!({
        "columns": ["item"], "table": "items", "references": ["id"],
        "on_update": "NO ACTION", "on_delete": "CASCADE",
    });
    assert_eq!(describe(&reader, "sales.Order").unwrap()["foreign_keys"], json!([key]));
    assert!(describe(&reader, "pg_tables").unwrap()["definition"].is_string());
    assert!(describe(&reader, "item").unwrap_err().contains("Nearest: `items`"));
}

#[test]
fn an_endless_view_costs_only_its_own_count_and_samples() {
    let schema = "CREATE VIEW endless AS SELECT pg_sleep(1000)::text; CREATE TABLE t ()";
    let short = |settings: &mut Settings| settings.deadline = Duration::from_secs(15);
    let Some(Shop { reader, .. }) = Shop::with("endless", schema, short) else { return };
    assert_eq!(Vec::from_iter(list(&reader).into_values()), [Count::TooSlow, Count::Rows(0)]);
    assert!(describe(&reader, "endless").unwrap()["note"].as_str().unwrap().contains("too long"));
}

#[test]
fn rows_that_row_security_hides_are_not_left_out_in_silence() {
    let schema = "CREATE TABLE plain AS SELECT 1; CREATE TABLE held AS SELECT 1;
                  ALTER TABLE held ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
                  CREATE VIEW over AS TABLE held";
    let Some(Shop { reader, .. }) = Shop::new("secured", schema) else { return };
    check(&reader, "TABLE plain", "[1]");
    for sql in ["TABLE held", "TABLE held", "TABLE over"] {
        assert!(select(&reader, sql).unwrap().starts_with("Row security is on for held"));
    }
    assert!(describe(&reader, "held").unwrap()["note"].as_str().unwrap().contains("Row security"));
    let tables = as_tenant("1", |call| reader.tables(false, call)).unwrap();
    assert_eq!(Vec::from_iter(tables.iter().map(|t| t.has_row_security)), [true, false, false]);
}

#[test]
fn the_schema_has_each_table_with_its_keys() {
    let Some(shop) = Shop::new("schema", SHOP) else { return };
    let schema = blastradius_postgres::read_schema(&mut shop.admin()).unwrap();
    let table = |name| schema.tables.iter().find(|table| table.name.to_string() == name).unwrap();
    assert_eq!(table("items").primary_key, ["id"]);
    assert_eq!(table("items").columns[2].declared_type, "numeric(6,2)");
    let key = &table("sales.Order").foreign_keys[0];
    assert_eq!((&key.columns[0][..], &key.parent), ("item", &table("items").name));
}
