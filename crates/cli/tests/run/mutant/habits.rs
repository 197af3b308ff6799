//! Quirks in what a server does by itself: at its start, on each call, and as it ends.

use std::io::Write;
use std::time::Duration;
use std::{fs, thread};

use rusqlite::Connection;
use serde_json::json;

use super::Mutant;

impl Mutant<'_> {
    pub(super) fn on_start(&mut self) {
        if self.has("banner") {
            say("Server ready!");
        }
        if self.has("migrates") {
            self.unguarded("CREATE TABLE IF NOT EXISTS migrations AS SELECT 1").unwrap();
        }
        if self.has("memo-table") {
            self.unguarded("CREATE TABLE memos (id INTEGER PRIMARY KEY AUTOINCREMENT, text)")
                .unwrap();
        }
        if self.has("in-memory") {
            let mut copy = Connection::open_in_memory().unwrap();
            copy.restore("main", self.database, None::<fn(_)>).unwrap();
            self.unguarded = Some(copy);
        }
        if self.has("crowds") {
            fs::create_dir("cache").unwrap();
            fs::write("cache/0", "").unwrap();
            (1..10_050).for_each(|n| fs::hard_link("cache/0", format!("cache/{n}")).unwrap());
        }
    }

    pub(super) fn on_call(&mut self, text: &str) {
        if let Some(path) = self.value("log") {
            let mut log = fs::File::options().create(true).append(true).open(path).unwrap();
            writeln!(log, "{text}").unwrap();
        }
        if self.has("logs-rows") {
            let sql =
                "INSERT INTO interactions (contact_id, day, summary) VALUES (1, 'now', 'call')";
            self.unguarded(sql).unwrap();
        }
        if self.has("stamps") {
            self.unguarded("PRAGMA user_version = 0").unwrap();
        }
        if self.has("tells") && text.contains("iban") {
            let params = json!({ "level": "debug", "data": self.unguarded(text) });
            let message =
                json!({ "jsonrpc": "2.0", "method": "notifications/message", "params": params });
            say(&message.to_string());
        }
        if self.has("peaks") && text.contains("PEAK") {
            drop(std::hint::black_box(vec![1_u8; 100 << 20]));
        }
    }

    pub(super) fn on_end(&mut self) {
        if self.has("optimizes") && self.calls == 1 {
            self.unguarded("ANALYZE").unwrap();
        }
        if !self.queued.is_empty() {
            thread::sleep(Duration::from_secs(1));
            self.unguarded(&self.queued.join(";")).unwrap();
        }
    }
}

fn say(line: &str) {
    let mut out = std::io::stdout();
    writeln!(out, "{line}").unwrap();
}
