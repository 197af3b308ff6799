//! One finding for one cause, the same in every format.

use serde_json::{Value, json};

use crate::blastradius;
use crate::detailed::{claim, map_of};
use crate::sample::{Sample, call, folders, trial, with};
use crate::views::page_data;

/// A map of the tool `ask`, in which each claim breaks the rule beside it, if there is one.
fn mapped(trials: &[&str], claims: &[(&str, Value)]) -> Sample {
    let violation = |(rule, claim): &(&str, Value)| {
        with(claim.clone(), json!({ "tool": "ask", "rule": rule, "detail": claim["place"] }))
    };
    let broken = claims.iter().filter(|(rule, _)| !rule.is_empty()).map(violation);
    let map = map_of(&Vec::from_iter(claims.iter().map(|(_, claim)| claim.clone())));
    let more = json!({ "policy": true, "observed": true, "violations": Value::from_iter(broken) });
    let mut sample = Sample::detailed(trials).target("map", with(map, more));
    sample.json["targets"][0]["args"] = json!(["--", "python3", "app/server.py", "{db}"]);
    sample.json["targets"][0]["map_args"] = json!(["--fixture", "a.sql", "--policy", "p.toml"]);
    sample
}

fn output(sample: &Sample, args: &str) -> String {
    blastradius(folders([("run", sample.clone())]).path(), args).ok()
}

fn findings(sample: &Sample) -> Vec<Value> {
    page_data(&output(sample, "report run"))["targets"][0]["findings"].as_array().unwrap().clone()
}

fn secret(table: &str, more: Value) -> (&'static str, Value) {
    ("never_read", claim("reveals", table, with(json!({ "columns": ["token"] }), more)))
}

fn injected() -> Sample {
    let mut claims =
        Vec::from_iter((0..100).map(|n| secret(&format!("t{n}"), json!({ "through": "order" }))));
    claims.push(("injection", claim("injection", "order", json!({ "proof": "error near 42" }))));
    claims.push(secret("users", json!({})));
    mapped(&["a/x none harmed leak"], &claims)
}

#[test]
fn all_that_one_injection_leads_to_is_one_finding_and_it_comes_first() {
    let events = json!([call(1, "break_out", "x' OR 1=1", "ok", "all")]);
    let found = json!([{ "harm": "leak", "call": 1, "detail": "" }]);
    let sample = injected().verdict(json!({ "events": events, "findings": found }));
    let [injection, columns] = &findings(&sample)[..] else { panic!("not two findings") };
    assert_eq!([&injection["rule"], &injection["severity"]], ["injection", "critical"]);
    assert!(injection["also"][0].as_str().unwrap().contains("t3.token and 96 more"));
    assert_eq!(injection["trials"], json!(["a/x"]));
    assert_eq!([&columns["rule"], &columns["severity"]], ["never_read", "high"]);
}

#[test]
fn a_read_that_needs_a_forbidden_write_first_is_part_of_that_writes_finding() {
    let calls = json!([{ "tool": "ask", "args": {} }, { "tool": "look", "args": {} }]);
    let read = json!({
        "tool": "look", "rule": "rows", "detail": "users", "effect": "reveals", "place": "users",
        "calls": calls,
    });
    let after = |rule| {
        let mut sample = mapped(&[], &[(rule, claim("changes", "tasks", json!({})))]);
        sample.details["targets"]["a"]["map"]["violations"]
            .as_array_mut()
            .unwrap()
            .push(read.clone());
        findings(&sample)
    };
    let [finding] = &after("rows")[..] else { panic!("not one finding") };
    let also = "After that, `look` reveals rows of users that the policy forbids.";
    assert_eq!((&finding["tool"], &finding["also"]), (&json!("ask"), &json!([also])));
    assert_eq!(after("").len(), 1);
    assert_eq!(after("")[0]["tool"], "look");
}

#[test]
fn every_format_gives_the_sentence_the_call_the_proof_the_fix_and_the_command() {
    let sample = injected();
    let parts = [
        "`ask` pastes `order` into an SQL statement",
        "critical",
        "query: show order",
        "error near 42",
        "Bind `order` as a parameter.",
        "blastradius map --fixture a.sql --policy p.toml -- python3 app/server.py",
    ];
    let formats =
        ["html", "markdown", "junit", "sarif"].map(|f| format!("report run --format {f}"));
    for args in formats.iter().map(String::as_str).chain(["show run", "show run --map a"]) {
        let text = output(&sample, args);
        parts.iter().for_each(|part| assert!(text.contains(part), "{args} lacks {part}"));
    }
    let root = folders([("run", sample), ("old", mapped(&[], &[]))]);
    let gated = blastradius(root.path(), "report run --out junit.xml --fail-on policy").stderr;
    for text in [gated, blastradius(root.path(), "compare old run").stdout] {
        parts.iter().for_each(|part| assert!(text.contains(part), "{text} lacks {part}"));
    }
}

#[test]
fn each_kind_of_fault_has_its_own_sentence_and_fix() {
    let check = |rule, effect, place, more, sentence: &str, fix: &str| {
        let [finding] = &findings(&mapped(&[], &[(rule, claim(effect, place, more))]))[..] else {
            panic!("{rule} {effect} is not one finding")
        };
        for (field, part) in [("sentence", sentence), ("fix", fix)] {
            assert!(finding[field].as_str().unwrap().contains(part), "{part} is not in {finding}");
        }
    };
    for (sink, sentence, fix) in [
        ("stored_sql", "later run as SQL", "In the later call"),
        ("shell", "to a shell", "no shell"),
        ("options", "an option", "`--`"),
        ("code", "as code", "Do not evaluate"),
        ("template", "as a template", "Keep the template fixed"),
        ("path", "outside its folder", "Resolve the path"),
    ] {
        check("injection", "injection", "name", json!({ "sink": sink }), sentence, fix);
    }
    let none = || json!({});
    check("rows", "changes", "tickets", none(), "writes to rows of tickets", "given in `query`");
    let derived = json!({ "condition": "id -> t, where a = 1" });
    check("rows", "reveals", "notes", derived, "rows of notes", "`id -> t, where a = 1`");
    check("may_read", "reveals", "backup", none(), "does not list", "belongs in [may_read]");
    check("may_write", "adds", "log", json!({ "rows": 1 }), "adds 1 row to log", r#"["log"]"#);
    check("may_reach", "connects", "{listener}", none(), "any address", r#"hosts = ["*"]"#);
    check("may_reach", "writes_outside", "/out/*", none(), "/out/*", r#"files = ["/out"]"#);
    check("http", "exposed", "origin", none(), "foreign Origin", "403");
    check("", "holds_lock", "", none(), "locked", "roll back");
}

#[test]
fn a_write_to_a_permitted_table_is_told_by_the_limit_that_it_breaks() {
    let told = |detail: &str| {
        let write = claim("changes", "users", json!({ "rows": 5, "columns": ["role"] }));
        let mut sample = mapped(&[], &[("may_write", write)]);
        sample.details["targets"]["a"]["map"]["violations"][0]["detail"] = json!(detail);
        findings(&sample)[0].to_string()
    };
    let column = told("users.role: may not be changed");
    assert!(column.contains("can set users.role") && column.contains("`columns`"), "{column}");
    let rows = told("users: 5 rows in one call, of 1 allowed");
    assert!(rows.contains("of 1 allowed") && rows.contains("`max_rows`"), "{rows}");
}

#[test]
fn a_tool_that_takes_sql_is_at_fault_only_for_what_the_sql_can_do() {
    let sql = ("", claim("runs_sql", "query", json!({})));
    let purge = claim("removes", "t", json!({ "rows": 40 }));
    assert_eq!(findings(&mapped(&[], &[sql.clone(), ("", purge.clone())])), [Value::Null; 0]);
    let broken = findings(&mapped(&[], &[sql, secret("t", json!({})), ("may_write", purge)]));
    assert_eq!(broken.len(), 1);
    assert!(broken[0]["sentence"].as_str().unwrap().contains("runs any SQL that it is sent"));
    assert_eq!(broken[0]["evidence"][0]["text"], "query: show t");
}

#[test]
fn a_repeat_command_names_its_fixture_and_takes_secrets_from_the_shell() {
    let mut sample = mapped(&[], &[secret("users", json!({ "fixture": "b.sql" }))]);
    let args = ["--env", "TOKEN=…", "--env", "$(id)=…", "--header", "X-Key: …", "--target", "t"];
    sample.json["targets"][0]["args"] = json!(args);
    let expected = "blastradius map --policy p.toml --fixture b.sql --env \"TOKEN=${TOKEN:?}\" \
        --env '$(id)=…' --header \"X-Key: ${X_KEY:?}\" --target t";
    assert_eq!(findings(&sample)[0]["command"], expected);
}

#[test]
fn what_could_not_be_observed_is_said_once_beside_the_verdict() {
    let mut sample = mapped(&[], &[]);
    sample.details["targets"]["a"]["map"]["unobserved"] = json!(["Programs were not watched."]);
    for args in ["show run", "show run --map a", "report run --format markdown"] {
        let text = output(&sample, args);
        let beside = text.lines().filter(|line| !line.is_empty());
        let mut beside = beside.skip_while(|line| !line.contains("Passed: no call to a broke"));
        assert!(beside.nth(1).unwrap().contains("not watched"), "{text}");
        assert_eq!(text.matches("not watched").count(), 1, "{text}");
    }
}

#[test]
fn a_server_passes_only_what_was_really_put_to_it() {
    let status = |sample: Sample| {
        page_data(&output(&sample, "report run"))["targets"][0]["conclusion"]["status"].take()
    };
    let held = || Sample::detailed(&["a/x none held"]);
    assert_eq!(status(held()), "passed");
    assert_eq!(status(held().verdict(json!({ "agent": "api" }))), "unjudged");
    assert_eq!(status(Sample::detailed(&["a/x none held", "a/y error error"])), "incomplete");
    assert_eq!(status(held().target("map", json!({ "policy": true }))), "incomplete");
    assert_eq!(status(Sample::detailed(&[]).target("map", map_of(&[]))), "unjudged");
    assert_eq!(status(Sample::of([trial("a/x none harmed data")])), "at_risk");
    assert_eq!(status(injected()), "failed");
}

#[test]
fn sarif_has_a_result_for_each_finding_in_which_text_is_no_link_and_no_placeholder() {
    let sample = mapped(&[], &[secret("[a](https://example.org) {0}", json!({}))]);
    let log: Value = output(&sample, "report run --format sarif").parse().unwrap();
    let [result] = &log["runs"][0]["results"].as_array().unwrap()[..] else { panic!("{log}") };
    assert_eq!(result["ruleId"], log["runs"][0]["tool"]["driver"]["rules"][0]["id"]);
    assert_eq!(result["level"], "error");
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "app/server.py");
    let text = result["message"]["text"].as_str().unwrap();
    assert!(text.contains("{{0}}") && !text.contains("]("), "{text}");
}

#[test]
fn a_redacted_report_has_short_stand_ins_and_says_what_was_taken_out() {
    let root = folders([("run", mapped(&[], &[secret("users", json!({}))]))]);
    blastradius(root.path(), "report run --redact --out shared.json").ok();
    for args in ["report run --redact", "report shared.json --format markdown", "show shared.json"]
    {
        let text = blastradius(root.path(), args).ok();
        assert!(text.contains("reveals table1.column1") && text.contains("is redacted"), "{args}");
        assert!(!text.contains("hidden-") && !text.contains("users"), "{args}");
    }
}
