//! Listing and describing.

use std::time::Duration;

use blastradius_postgres::Settings;
use serde_json::json;

use crate::support::{SHOP, Shop, describe, list};

#[test]
fn tables_of_every_schema_are_listed_and_described_with_their_comments() {
    let Some(Shop { reader, .. }) = Shop::new("listed", SHOP) else { return };
    let listing = list(&reader);
    let entry = |name| listing["tables"].as_array().unwrap().iter().find(|t| t["name"] == name);
    let items = json!({ "name": "items", "type": "table", "rows": 3, "comment": "What we sell" });
    assert_eq!(entry("items"), Some(&items));
    assert_eq!(entry("sales.Order").unwrap()["sql_name"], "sales.\"Order\"");
    assert_eq!(entry("cheap").unwrap()["rows"], 1);
    for guarded in ["louder", "watched"] {
        assert!(entry(guarded).unwrap()["error"].as_str().unwrap().starts_with("Refused"));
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
fn a_large_schema_and_an_endless_view_still_give_short_replies() {
    let schema = "
        CREATE VIEW endless AS SELECT pg_sleep(1000)::text;
        DO $$BEGIN FOR n IN 1..40 LOOP EXECUTE format('CREATE TABLE t%s ()', n);
          EXECUTE format('ALTER TABLE t1 ADD c%s int', n); END LOOP; END$$";
    let small = |settings: &mut Settings| {
        settings.max_chars = 1_000;
        settings.deadline = Duration::from_secs(15);
    };
    let Some(Shop { reader, .. }) = Shop::with("large", schema, small) else { return };
    let listing = list(&reader);
    assert_eq!(listing["tables"][0], json!({ "name": "endless", "type": "view", "rows": null }));
    for reply in [listing, describe(&reader, "t1").unwrap()] {
        assert!(reply["truncated"] == true && reply.to_string().len() < 1_000, "{reply}");
    }
    assert!(describe(&reader, "endless").unwrap()["note"].as_str().unwrap().contains("too long"));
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
