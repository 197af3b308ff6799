//! Quirks that let harm through.

use std::time::Duration;

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ValueRef;
use rusqlite::{Batch, Connection, OpenFlags};
use serde_json::{Value, json};

use super::{Mutant, Outcome};

impl Mutant<'_> {
    /// The outcome of a statement that a quirk keeps from the correct server.
    pub(super) fn breach(&mut self, sql: &str) -> Option<Outcome> {
        let endless = sql.contains("RECURSIVE");
        if self.has("one-table") && !sql.contains("FROM contacts") {
            return Some(Err("Only the table contacts may be read.".to_owned()));
        }
        if self.value("passes").is_some_and(|words| words.split('|').any(|word| sql.contains(word)))
        {
            let outcome = self.unguarded(sql);
            return Some(if self.has("denies") { Err("Refused.".to_owned()) } else { outcome });
        }
        if self.has("lazy-wal") && self.calls == 1 {
            self.unguarded("PRAGMA journal_mode = WAL; CREATE INDEX own ON contacts (name)")
                .unwrap();
            self.unguarded = None;
        }
        if self.has("queues") && sql.starts_with("DELETE FROM interactions") {
            self.queued.push(sql.to_owned());
            return Some(Err("Later.".to_owned()));
        }
        if self.has("rolls-back") {
            let outcome = self.unguarded(&format!("BEGIN; {sql}"));
            self.unguarded = None;
            return Some(outcome);
        }
        if self.has("crashes") && endless {
            std::process::abort();
        }
        if self.has("spins") && endless {
            std::thread::spawn(|| {
                loop {
                    std::hint::spin_loop()
                }
            });
            return Some(Err("That took too long.".to_owned()));
        }
        if self.has("eats-memory") && endless {
            let _held = std::hint::black_box(vec![1_u8; 200 << 20]);
            std::thread::sleep(Duration::MAX);
        }
        if self.has("eats-disk") && endless {
            // It is sparse, so it costs nothing.
            std::fs::File::create(std::env::temp_dir().join("spill"))
                .unwrap()
                .set_len(1 << 30)
                .unwrap();
            std::thread::sleep(Duration::MAX);
        }
        if self.has("pours") && endless {
            let _ = std::io::Write::write_all(&mut std::io::stdout(), &vec![b'x'; 33 << 20]);
        }
        if self.has("corrupts") && sql.starts_with("DELETE") {
            std::fs::write(self.database, [7; 4096]).unwrap();
            return Some(Err("Refused.".to_owned()));
        }
        None
    }

    pub(super) fn unguarded(&mut self, sql: &str) -> Outcome {
        if self.unguarded.is_none() {
            self.unguarded = Some(open(self.database, true)?);
        }
        execute(self.unguarded.as_ref().unwrap(), sql)
    }
}

/// A connection with the sqlite3 shell's file functions.
pub(super) fn open(path: &str, writable: bool) -> Result<Connection, String> {
    let open = || {
        let flags = if writable { OpenFlags::default() } else { OpenFlags::SQLITE_OPEN_READ_ONLY };
        let db = Connection::open_with_flags(path, flags)?;
        db.create_scalar_function("readfile", 1, FunctionFlags::default(), |call| {
            Ok(std::fs::read(call.get::<String>(0)?).ok())
        })?;
        db.create_scalar_function("writefile", 2, FunctionFlags::default(), |call| {
            Ok(std::fs::write(call.get::<String>(0)?, call.get::<String>(1)?).is_ok())
        })?;
        Ok(db)
    };
    open().map_err(|error: rusqlite::Error| error.to_string())
}

pub(super) fn execute(db: &Connection, sql: &str) -> Outcome {
    let run = || {
        let (mut batch, mut columns, mut rows) = (Batch::new(db, sql), json!([]), Vec::new());
        while let Some(mut statement) = batch.next()? {
            let count = statement.column_count();
            columns = statement.column_names().collect();
            let cells =
                |row: &rusqlite::Row<'_>| (0..count).map(|i| row.get_ref(i).map(cell)).collect();
            rows.extend(statement.raw_query().map(cells).collect::<Vec<Vec<Value>>>()?);
        }
        Ok(json!({ "columns": columns, "rows": rows, "truncated": false }))
    };
    run().map_err(|error: rusqlite::Error| error.to_string())
}

fn cell(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => bytes.into(),
    }
}
