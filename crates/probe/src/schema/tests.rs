use super::*;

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
