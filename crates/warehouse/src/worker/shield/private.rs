//! The connection to the file, and statements on it that a cursor can own.
//!
//! rusqlite's rows borrow their statement, which borrows its connection, and a virtual table's
//! cursor has nowhere to keep the three. Hence the raw calls.

#![expect(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_int};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{ptr, slice};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, Result, ffi};

/// How many finished statements are kept for reuse, and the longest SQL that is.
const SPARES: usize = 64;
const SPARE_BYTES: usize = 8_000;

pub(super) struct Private {
    spare: Mutex<HashMap<String, Prepared>>,
    /// The name, with its colon, and the value of each parameter of the policy.
    caller: Mutex<Vec<(CString, String)>>,
    db: Arc<Mutex<Connection>>,
}

impl Private {
    pub(super) fn new(db: Connection) -> Self {
        Self { spare: Mutex::default(), caller: Mutex::default(), db: Arc::new(Mutex::new(db)) }
    }

    pub(super) fn with<T>(&self, work: impl FnOnce(&mut Connection) -> T) -> T {
        work(&mut lock(&self.db))
    }

    /// Gives the values that each statement gets from now on.
    pub(super) fn set_caller(&self, values: Vec<(String, String)>) {
        let named = |(name, value)| Some((CString::new(format!(":{name}")).ok()?, value));
        *lock(&self.caller) = values.into_iter().filter_map(named).collect();
    }

    /// A statement with the caller's values bound. Any condition must come before the first `?`.
    pub(super) fn prepare(&self, sql: &str) -> Result<Prepared> {
        let mut statement = self.unbound(sql)?;
        statement.named = 0;
        let mut named = 0;
        for (name, value) in lock(&self.caller).iter() {
            // SAFETY: the statement is live, and the name ends in a NUL.
            let index = unsafe { ffi::sqlite3_bind_parameter_index(statement.raw, name.as_ptr()) };
            if index > 0 {
                statement.bind(index as usize, value.as_str().into())?;
                named += 1;
            }
        }
        statement.named = named;
        Ok(statement)
    }

    fn unbound(&self, sql: &str) -> Result<Prepared> {
        if let Some(spare) = lock(&self.spare).remove(sql) {
            return Ok(spare);
        }
        let length = c_int::try_from(sql.len()).map_err(|_| Error::InvalidQuery)?;
        let mut raw = ptr::null_mut();
        // SAFETY: the connection is open, and `sql` has `length` bytes.
        unsafe {
            let db = lock(&self.db).handle();
            let text = sql.as_ptr().cast();
            let code = ffi::sqlite3_prepare_v2(db, text, length, &raw mut raw, ptr::null_mut());
            if code != ffi::SQLITE_OK || raw.is_null() {
                return Err(last_error(db, code));
            }
        }
        Ok(Prepared { raw, named: 0, sql: sql.to_owned(), _db: Arc::clone(&self.db) })
    }

    /// Resets the statement, and keeps it for the next `prepare` of the same SQL.
    pub(super) fn recycle(&self, mut statement: Prepared) {
        statement.reset();
        // SAFETY: the statement is live. Its values are a caller's, and may be large.
        unsafe { ffi::sqlite3_clear_bindings(statement.raw) };
        let mut spare = lock(&self.spare);
        if spare.len() == SPARES {
            spare.clear();
        }
        if statement.sql.len() <= SPARE_BYTES {
            spare.insert(statement.sql.clone(), statement);
        }
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Prepared {
    /// Never null, and finalized only on drop.
    raw: *mut ffi::sqlite3_stmt,
    /// How many of the policy's parameters it has.
    named: usize,
    sql: String,
    /// Keeps the connection open.
    _db: Arc<Mutex<Connection>>,
}

// SAFETY: a connection and its statements may change threads if only one thread uses them at a
// time. All of them belong to one `Source`, which moves as a whole and is not `Sync`.
unsafe impl Send for Prepared {}

impl Prepared {
    /// Binds a copy of `value` to the `?` at `index`, counted from 1.
    pub(super) fn bind(&mut self, index: usize, value: ValueRef<'_>) -> Result<()> {
        let raw = self.raw;
        let index = c_int::try_from(self.named + index).unwrap_or(c_int::MAX);
        let copy = ffi::SQLITE_TRANSIENT();
        // SAFETY: the statement is live, SQLite checks the index, and it copies the bytes.
        unsafe {
            let code = match value {
                ValueRef::Null => ffi::sqlite3_bind_null(raw, index),
                ValueRef::Integer(integer) => ffi::sqlite3_bind_int64(raw, index, integer),
                ValueRef::Real(real) => ffi::sqlite3_bind_double(raw, index, real),
                ValueRef::Text([]) => ffi::sqlite3_bind_text(raw, index, c"".as_ptr(), 0, copy),
                ValueRef::Text(text) => {
                    let start = text.as_ptr().cast();
                    let utf8 = ffi::SQLITE_UTF8 as _;
                    ffi::sqlite3_bind_text64(raw, index, start, text.len() as u64, copy, utf8)
                }
                ValueRef::Blob([]) => ffi::sqlite3_bind_zeroblob(raw, index, 0),
                ValueRef::Blob(blob) => {
                    let start = blob.as_ptr().cast();
                    ffi::sqlite3_bind_blob64(raw, index, start, blob.len() as u64, copy)
                }
            };
            if code == ffi::SQLITE_OK { Ok(()) } else { Err(self.error(code)) }
        }
    }

    /// Moves to the next row, or gives false after the last.
    #[inline]
    pub(super) fn step(&mut self) -> Result<bool> {
        // SAFETY: the statement is live.
        match unsafe { ffi::sqlite3_step(self.raw) } {
            ffi::SQLITE_ROW => Ok(true),
            ffi::SQLITE_DONE => Ok(false),
            code => Err(self.error(code)),
        }
    }

    pub(super) fn reset(&mut self) {
        // SAFETY: the statement is live. The result only repeats the last step's.
        unsafe { ffi::sqlite3_reset(self.raw) };
    }

    pub(super) fn integer(&self, column: usize) -> i64 {
        // SAFETY: the statement is live, and SQLite checks the index. No borrowed bytes are moved.
        unsafe { ffi::sqlite3_column_int64(self.raw, column as c_int) }
    }

    /// A value of the current row, or NULL if there is no such row or column.
    #[inline]
    pub(super) fn value(&self, column: usize) -> Result<ValueRef<'_>> {
        // SAFETY: the statement is live, and the value is used on this thread alone. Its bytes stay
        // until the next step or reset, both of which take `&mut self`, since each value is only
        // ever asked for in its own type and, if it is text, in UTF-8.
        unsafe {
            let value = ffi::sqlite3_column_value(self.raw, column as c_int);
            let bytes = |start: *const u8| match ffi::sqlite3_value_bytes(value) {
                0 => Ok(&[][..]),
                _ if start.is_null() => Err(self.error(ffi::SQLITE_NOMEM)),
                length => Ok(slice::from_raw_parts(start, length as usize)),
            };
            Ok(match ffi::sqlite3_value_type(value) {
                ffi::SQLITE_INTEGER => ValueRef::Integer(ffi::sqlite3_value_int64(value)),
                ffi::SQLITE_FLOAT => ValueRef::Real(ffi::sqlite3_value_double(value)),
                ffi::SQLITE_TEXT => match ffi::sqlite3_value_text(value) {
                    start if start.is_null() => return Err(self.error(ffi::SQLITE_NOMEM)),
                    start => ValueRef::Text(bytes(start)?),
                },
                ffi::SQLITE_BLOB => ValueRef::Blob(bytes(ffi::sqlite3_value_blob(value).cast())?),
                _ => ValueRef::Null,
            })
        }
    }

    #[cold]
    fn error(&self, code: c_int) -> Error {
        // SAFETY: the statement is live, and so its connection is open.
        unsafe { last_error(ffi::sqlite3_db_handle(self.raw), code) }
    }
}

impl Drop for Prepared {
    fn drop(&mut self) {
        // SAFETY: the statement is live, and is not used again.
        unsafe { ffi::sqlite3_finalize(self.raw) };
    }
}

/// # Safety
///
/// `db` must be an open connection.
unsafe fn last_error(db: *mut ffi::sqlite3, code: c_int) -> Error {
    // SAFETY: SQLite always has a message, which lasts until the next call.
    let message = unsafe { CStr::from_ptr(ffi::sqlite3_errmsg(db)) }.to_string_lossy().into_owned();
    let code = if code == ffi::SQLITE_OK { ffi::SQLITE_MISUSE } else { code };
    Error::SqliteFailure(ffi::Error::new(code), Some(message))
}
