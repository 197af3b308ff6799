//! The same clock and random numbers for both runs of a confirmed write.
//!
//! A trigger that sets `updated_at` would otherwise make the second run differ from the first,
//! which the user accepted. SQLite's functions are replaced by ones that call the real ones on
//! another connection.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::{Connection, params_from_iter};
use serde::{Deserialize, Serialize};

use super::cell::Stored;

/// Each function, the real one behind it, and which of its arguments are times.
const CLOCKS: [(&str, &str, &[usize]); 10] = [
    ("current_date", "date", &[0]),
    ("current_time", "time", &[0]),
    ("current_timestamp", "datetime", &[0]),
    ("date", "date", &[0]),
    ("datetime", "datetime", &[0]),
    ("julianday", "julianday", &[0]),
    ("strftime", "strftime", &[1]),
    ("time", "time", &[0]),
    ("timediff", "timediff", &[0, 1]),
    ("unixepoch", "unixepoch", &[0]),
];

#[derive(Deserialize, Serialize)]
struct Recording {
    now: String,
    random: Vec<Stored>,
}

struct State {
    real: Connection,
    recording: Recording,
    /// How many of the random values have been given out.
    used: usize,
}

#[derive(Clone)]
pub(super) struct Pinned(Arc<Mutex<State>>);

impl Pinned {
    pub(super) fn install(db: &Connection, earlier: Option<&str>) -> rusqlite::Result<Self> {
        let recording = earlier.and_then(|text| serde_json::from_str(text).ok());
        let recording = recording.unwrap_or_else(|| Recording {
            now: format!("{:.3}", jiff::Timestamp::now()),
            random: Vec::new(),
        });
        let real = Connection::open_in_memory()?;
        let pinned = Self(Arc::new(Mutex::new(State { real, recording, used: 0 })));
        let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_INNOCUOUS;
        for (name, real, times) in CLOCKS {
            let pinned = pinned.clone();
            // Indexes and generated columns may call only deterministic functions.
            let flags = flags | FunctionFlags::SQLITE_DETERMINISTIC;
            db.create_scalar_function(name, -1, flags, move |call| {
                pinned.lock().time(real, times, arguments(call))
            })?;
        }
        for (name, count) in [("random", 0), ("randomblob", 1)] {
            let pinned = pinned.clone();
            db.create_scalar_function(name, count, flags, move |call| {
                pinned.lock().random(name, &arguments(call))
            })?;
        }
        Ok(pinned)
    }

    pub(super) fn recording(&self) -> String {
        serde_json::to_string(&self.lock().recording).expect("a recording has a JSON form")
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn time(
        &self,
        name: &str,
        times: &[usize],
        mut given: Vec<Stored>,
    ) -> rusqlite::Result<Stored> {
        let now = Stored::Text(self.recording.now.clone().into());
        for &index in times {
            match given.get(index) {
                None if given.len() == index => given.push(now.clone()),
                Some(Stored::Text(text)) if text.eq_ignore_ascii_case(b"now") => {
                    given[index] = now.clone();
                }
                // In the place of a time, this modifier means now.
                Some(Stored::Text(text)) if text.to_ascii_lowercase().starts_with(b"subsec") => {
                    given.insert(index, now.clone());
                }
                _ => {}
            }
        }
        self.call(name, &given)
    }

    fn random(&mut self, name: &str, given: &[Stored]) -> rusqlite::Result<Stored> {
        if self.used == self.recording.random.len() {
            let fresh = self.call(name, given)?;
            self.recording.random.push(fresh);
        }
        self.used += 1;
        Ok(self.recording.random[self.used - 1].clone())
    }

    fn call(&self, name: &str, given: &[Stored]) -> rusqlite::Result<Stored> {
        let marks = vec!["?"; given.len()].join(", ");
        let mut statement = self.real.prepare_cached(&format!("SELECT {name}({marks})"))?;
        statement.query_row(params_from_iter(given), |row| row.get_ref(0).map(Stored::from))
    }
}

fn arguments(call: &Context<'_>) -> Vec<Stored> {
    (0..call.len()).map(|index| call.get_raw(index).into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_run_gets_the_time_and_the_random_values_of_the_first() {
        let run = |earlier: &str| {
            let db = Connection::open_in_memory().unwrap();
            let pinned = Pinned::install(&db, Some(earlier)).unwrap();
            let sql = "SELECT concat_ws('|', CURRENT_TIMESTAMP, date('NOW', '+1 day'), \
                strftime('%Y'), time('subsec'), date('1999-12-31'), random(), hex(randomblob(8)))";
            let values: String = db.query_row(sql, [], |row| row.get(0)).unwrap();
            (values, pinned.recording())
        };
        let (first, recording) = run(r#"{"now":"2001-02-03T04:05:06.789Z","random":[]}"#);
        assert!(first.starts_with("2001-02-03 04:05:06|2001-02-04|2001|04:05:06.789|1999-12-31|"));
        assert_eq!(run(&recording).0, first);
    }
}
