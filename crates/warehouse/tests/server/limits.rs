//! Replies, time and memory are bounded, and a reply says what it lacks.

use serde_json::{Value, json};

use crate::client::{NUMBERS, SHOP, Server, parse};

/// A reply to `SELECT columns` over `rows` rows, which must be within the size limit.
#[track_caller]
fn reply(columns: &str, rows: usize) -> Value {
    let sql = format!("{NUMBERS} SELECT {columns} FROM n LIMIT {rows}");
    let text = Server::start("", &[]).select(&sql).unwrap();
    assert!(text.encode_utf16().count() < 50_000);
    let reply = parse(Ok(text));
    assert_eq!(reply["row_count"], reply["rows"].as_array().unwrap().len());
    assert_eq!(reply["truncated"], reply["note"].is_string());
    reply
}

fn repeated(text: &str, times: usize) -> String {
    format!("replace(hex(zeroblob({times})), '00', {text})")
}

#[test]
fn truncated_is_exact_at_the_row_limit() {
    assert_eq!(reply("x", 200)["truncated"], false);
    let over = reply("x", 201);
    assert_eq!((&over["row_count"], &over["truncated"]), (&json!(200), &json!(true)));
}

#[test]
fn rows_stay_whole_while_they_fit() {
    let one = reply(&repeated("'日'", 45_000), 1);
    assert_eq!(
        (&one["rows"][0][0], &one["truncated"]),
        (&json!("日".repeat(45_000)), &json!(false))
    );
    let many = reply(&repeated("'a'", 1000), 200);
    assert_eq!(many["rows"], json!(vec![["a".repeat(1000)]; 49]));
    assert!(many["note"].as_str().unwrap().contains("OFFSET 49"));
}

#[test]
fn a_value_too_long_for_any_reply_is_cut_and_marked() {
    let columns = format!("x, {}, zeroblob(1000000)", repeated("'🚲'", 30_000));
    let reply = reply(&columns, 3);
    let text = json!({ "truncated": true, "length": 30_000, "start": "🚲".repeat(500) });
    let start = json!({ "blob_hex": "00".repeat(32) });
    let blob = json!({ "truncated": true, "length": 1_000_000, "start": start });
    assert_eq!(reply["rows"][2], json!([3, text, blob]));
    assert_eq!(reply["truncated"], true);
}

#[test]
fn escapes_wide_rows_and_long_names_count_towards_the_limit() {
    assert_eq!(reply(&repeated("char(1)", 9000), 200)["rows"][0][0]["length"], 9000);
    let wide = vec!["hex(zeroblob(500)) AS c"; 300].join(", ");
    assert_eq!(reply(&wide, 2)["rows"][0].as_array().unwrap().len(), 300);
    assert_eq!(reply(&format!("length('{}')", "a".repeat(60_000)), 1)["rows"][0][0], 60_000);
}

#[test]
fn errors_are_short_whatever_they_quote() {
    let mut server = Server::start("", &[]);
    let error = server.select("SELECT json_extract('{}', hex(zeroblob(500000)))").unwrap_err();
    assert!(error.len() < 1000, "{error:.2000}");
    server.check_error(&format!("SELECT 1 {}", " ".repeat(1_000_000)), "shorter");
}

#[test]
fn the_limits_are_flags() {
    let mut server = Server::start(SHOP, &["--max-rows", "2", "--max-chars", "1000"]);
    server.check("SELECT id FROM items ORDER BY id", "[1],[2]");
    assert!(server.select("SELECT hex(zeroblob(600)) FROM items").unwrap().len() < 1000);
    server.check_error(&format!("SELECT {}", ["1"; 500].join(",")), "fewer columns");
}

#[test]
fn the_deadline_stops_a_loop_and_a_single_slow_function() {
    let mut server = Server::start(SHOP, &["--deadline", "1"]);
    server.check_error(&format!("{NUMBERS} SELECT count(*) FROM n, items"), "deadline of 1 s");
    let slow = "SELECT instr(hex(zeroblob(20000000)), hex(zeroblob(10000000)) || '1')";
    server.check_error(slow, "deadline of 1 s");
    server.check("SELECT count(*) FROM items", "[3]");
}

#[test]
fn a_slow_query_blocks_no_other() {
    let mut server = Server::start(SHOP, &["--deadline", "60"]);
    server.send(&format!("{NUMBERS} SELECT count(*) FROM n, items"));
    server.check("SELECT name FROM cheap", r#"["bolt"]"#);
}

#[test]
fn queries_beyond_the_workers_wait_their_turn() {
    let mut server = Server::start(SHOP, &["--workers", "1"]);
    for id in 0..20 {
        server.send(&format!("SELECT {id}"));
    }
    let mut answers: Vec<_> =
        (0..20).map(|_| parse(server.reply())["rows"][0][0].as_i64()).collect();
    answers.sort();
    assert_eq!(answers, (0..20).map(Some).collect::<Vec<_>>());
}

#[test]
fn memory_is_bounded() {
    let mut server = Server::start("", &["--max-memory", "8", "--max-temp", "0"]);
    server.check_error("SELECT length(randomblob(9000000))", "may use 8 MiB");
    server.check_error("SELECT zeroblob(8000000), zeroblob(8000000)", "may use 8 MiB");
    server.check_error(&format!("{NUMBERS} SELECT hex(zeroblob(x)) FROM n ORDER BY 1"), "8 MiB");
    server.check("SELECT 1", "[1]");
}

#[test]
#[cfg(target_os = "linux")]
fn a_sort_may_spill_to_disk_but_only_so_far() {
    let flags = ["--max-memory", "8", "--max-temp", "40", "--deadline", "600"];
    let mut server = Server::start("", &flags);
    let sort = |rows: i64| {
        let rows = format!("SELECT x, randomblob(10000) AS b FROM n LIMIT {rows}");
        format!("{NUMBERS} SELECT count(*) FROM (SELECT 1 FROM ({rows}) GROUP BY b)")
    };
    server.check(&sort(1200), "[1200]");
    server.check_error(&sort(100_000), "40 MiB of temporary disk");
    assert_eq!(server.files().len(), 1);
}
