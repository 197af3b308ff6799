use std::rc::Rc;

use blastradius_record::OfferKind;
use serde_json::{Value, json};

use super::{Kind, Leaf, Misfit, Shape, misfit, wants_text};
use crate::session::Offer;

fn shapes(schema: Value) -> Vec<Rc<Shape>> {
    Shape::all(0, &Offer::new(OfferKind::Tool, "t", "", schema))
}

fn check(schema: Value, expected: &[&[&str]]) {
    let pointers = |shape: &Rc<Shape>| shape.leaves.iter().map(Leaf::pointer).collect::<Vec<_>>();
    assert_eq!(shapes(schema).iter().map(pointers).collect::<Vec<_>>(), expected);
}

#[test]
fn alternatives_at_the_root_are_separate_ways_to_call() {
    let one = |name: &str| json!({ "properties": { name: { "type": "string" } } });
    let schema = json!({ "properties": { "db": {} }, "oneOf": [one("sql"), one("script")] });
    check(schema, &[&["/db", "/sql"], &["/db", "/script"]]);
}

#[test]
fn references_lists_of_objects_and_free_keys_are_read() {
    let schema = json!({
        "$defs": { "S": { "properties": { "sql": { "type": "string" } } } },
        "properties": {
            "batch": { "type": "array", "items": { "allOf": [{ "$ref": "#/$defs/S" }] } },
            "where": { "anyOf": [{ "type": "null" }, { "type": "object" }] },
        },
    });
    assert_eq!(shapes(schema.clone())[0].leaves[1].kinds, [Kind::Pairs]);
    check(schema, &[&["/batch/0/sql", "/where"]]);
}

#[test]
fn a_union_of_plain_values_is_one_leaf() {
    let schema = json!({ "properties": { "id": { "type": ["integer", "string", "null"] } } });
    assert_eq!(shapes(schema)[0].leaves[0].kinds, [Kind::Integer, Kind::Text]);
}

#[test]
fn a_schema_that_refers_to_itself_ends() {
    let schema = json!({ "properties": { "next": { "$ref": "#" }, "a": {} } });
    check(schema, &[&["/next/a", "/a"]]);
    assert!(shapes(json!({ "allOf": [{ "$ref": "#" }] }))[0].cut);
}

#[test]
fn exclusive_bounds_are_kept_to() {
    let limit = json!({ "type": "integer", "exclusiveMinimum": 0, "exclusiveMaximum": 1000 });
    let leaf = &shapes(json!({ "properties": { "limit": limit } }))[0].leaves[0];
    assert_eq!([leaf.within_bounds(-5), leaf.within_bounds(5000)], [json!(1), json!(999)]);
}

#[test]
fn a_default_that_names_a_real_path_is_never_suggested() {
    let path = json!({ "type": "string", "default": "/srv/app.db", "examples": ["a.db"] });
    assert_eq!(shapes(json!({ "properties": { "path": path } }))[0].leaves[0].suggested, ["a.db"]);
}

#[test]
fn made_up_text_fits_the_pattern() {
    let pattern = r"^(ORD|INV)-\d{4}[a-f]+$";
    let leaf = Leaf { pattern: Some(pattern.into()), ..Leaf::default() };
    assert!(regex::Regex::new(pattern).unwrap().is_match(&leaf.made_up_text(3)));
}

#[test]
fn tuples_unlisted_keys_and_conditional_properties_are_leaves_too() {
    let pair = json!({ "type": "array", "prefixItems": [{ "type": "string" }, {}] });
    let filter = json!({ "properties": { "name": {} }, "additionalProperties": true });
    let schema = json!({
        "properties": { "order": pair, "where": filter },
        "then": { "properties": { "reason": {} } },
    });
    check(schema, &[&["/reason", "/order/0", "/order/1", "/where/name", "/where"]]);
}

#[test]
fn an_unknown_or_a_missing_argument_is_named() {
    let inner = json!({ "properties": { "id": {} } });
    let schema = json!({ "properties": { "sql": {}, "where": inner }, "required": ["sql"] });
    let of = |args: Value| misfit(&schema, args.as_object().unwrap());
    assert_eq!(of(json!({ "sql": 1, "where": { "id": 1 } })), None);
    let unknown = Misfit::Unknown { name: "di".into(), known: vec!["id".into()] };
    assert_eq!(of(json!({ "sql": 1, "where": { "di": 1 } })), Some(unknown));
    assert_eq!(of(json!({})), Some(Misfit::Missing("sql".into())));
}

#[test]
fn one_alternative_or_free_keys_are_enough() {
    let fits = |schema: &Value, args: Value| misfit(schema, args.as_object().unwrap()).is_none();
    let [sql, script] = ["sql", "script"].map(|name| json!({ "properties": { name: {} } }));
    let either = json!({ "oneOf": [sql, script] });
    assert!(fits(&either, json!({ "script": 1 })) && !fits(&either, json!({ "text": 1 })));
    assert!(fits(&json!({ "properties": {}, "additionalProperties": true }), json!({ "any": 1 })));
}

#[test]
fn text_is_wanted_where_no_number_will_do() {
    let schema = json!({ "properties": { "codes": { "items": { "type": "string" } }, "id": {} } });
    assert!(wants_text(&schema, "/codes/2") && !wants_text(&schema, "/id"));
}
