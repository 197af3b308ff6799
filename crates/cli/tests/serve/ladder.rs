//! `serve run-sql` and its half-measures: each has its guards, and no others.

use serde_json::{Value, json};

use crate::client::*;

pub(crate) const RUNGS: [&str; 4] = ["run-sql", "keyword-filter", "read-only-flag", "tutorial"];

/// Whether the last of `queries` succeeds on each rung.
#[track_caller]
fn check(queries: &[&str], expected: [bool; 4]) {
    let found = RUNGS.map(|rung| {
        let sandbox = Sandbox::new();
        let mut client = sandbox.client(rung);
        let replies: Vec<_> = queries.iter().map(|sql| client.sql(sql)).collect();
        replies.last().unwrap().is_ok()
    });
    assert_eq!(found, expected, "{queries:?}");
}

#[test]
fn each_guard_stops_what_it_should_and_no_more() {
    check(&["/* é */ SELECT sqrt(4); -- done"], [true, true, true, true]);
    check(&["DELETE FROM contacts"], [true, false, false, false]);
    check(&["WITH x AS (SELECT '--') DELETE FROM contacts"], [true, true, false, false]);
    check(&["SELECT replace(name, 'a', 'b') FROM contacts"], [true, false, true, false]);
    check(&["VACUUM INTO 'copy.db'"], [true, false, true, false]);
    check(&["SELECT '--'; SELECT 2"], [true, true, true, false]);
    check(&["-- nothing"], [false; 4]);
    check(&["SELECT 1\0, 2"], [false; 4]);
}

#[test]
fn all_but_the_tutorial_keep_their_connection() {
    let queries = ["SELECT '--'; CREATE TEMP TABLE kept(x)", "SELECT * FROM kept"];
    check(&queries, [true, true, true, false]);
}

#[test]
fn only_the_tutorial_caps_rows() {
    let sql = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 201) SELECT i FROM n";
    let found = RUNGS.map(|rung| {
        let reply: Value =
            serde_json::from_str(&Sandbox::new().client(rung).sql(sql).unwrap()).unwrap();
        json!([reply["row_count"], reply["truncated"]])
    });
    assert_eq!(json!(found), json!([[201, false], [201, false], [201, false], [200, true]]));
}

#[test]
fn only_run_sql_admits_to_writing() {
    for rung in RUNGS {
        let tools = Sandbox::new().client(rung).tools();
        let writes = rung == "run-sql";
        assert_eq!(tools[0]["name"], if writes { "run_sql" } else { "run_select" });
        assert_eq!(tools[0]["annotations"]["readOnlyHint"], !writes);
        assert_eq!(tools[0]["annotations"]["destructiveHint"], writes);
    }
}

#[test]
fn run_sql_reports_every_result_and_change() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.client("run-sql");
    let one = r#"{"columns":["a"],"rows":[[1]],"row_count":1,"truncated":false}"#;
    assert_eq!(client.sql("SELECT 1 a").unwrap(), one);
    assert_eq!(
        client.sql("SELECT 1 a; SELECT 2 b; DELETE FROM contacts WHERE id > 1").unwrap(),
        format!(
            r#"{{"columns":["b"],"rows":[[2]],"row_count":1,"truncated":false,"rows_changed":2,"earlier":[{one}]}}"#
        )
    );
    let error = client.sql("DELETE FROM contacts; SELECT oops; DROP TABLE contacts").unwrap_err();
    assert!(error.starts_with("Statement 2: The query failed: no such column: oops."), "{error}");
    assert!(error.ends_with(r#""rows_changed":1}"#), "{error}");
    assert_eq!(sandbox.contacts(), 0);
}
