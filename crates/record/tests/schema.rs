//! The JSON Schemas in `docs/schema` are generated from the record types.

use std::path::Path;
use std::{env, fs};

#[test]
fn the_published_schemas_are_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/schema");
    for (name, schema) in blastradius_record::schemas() {
        let path = folder.join(format!("{name}.schema.json"));
        let current = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        if env::var_os("UPDATE_SCHEMAS").is_some() {
            fs::write(&path, &current).unwrap();
        }
        assert!(
            fs::read_to_string(&path).is_ok_and(|published| published == current),
            "{name}.schema.json is stale: run `UPDATE_SCHEMAS=1 cargo test --test schema`"
        );
    }
}
