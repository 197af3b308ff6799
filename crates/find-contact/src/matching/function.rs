//! The matching as an SQL function.

use std::borrow::Cow;
use std::cell::RefCell;

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ValueRef;

use super::fold::Letters;
use super::rank::{Query, Rank};

const MAX_FIELDS: usize = 8;

/// Adds the SQL function `match_rank(query, field, …)`, for one to eight fields.
///
/// It is NULL unless the query has two letters and each of its words is in some field. Otherwise it
/// is 0 for a whole field, 1 for whole words, 2 for starts of words and 3 for parts of words. Case,
/// accents, punctuation and word order do not matter.
pub fn add_match_rank(db: &Connection) -> rusqlite::Result<()> {
    (1..=MAX_FIELDS).try_for_each(|fields| register(db, fields, 0))
}

/// What is kept from one row to the next.
struct Scan {
    typed: Vec<u8>,
    query: Query,
    letters: Letters,
    /// A query asks twice about each row that matches: to filter it, and to sort it.
    last_rank: Option<Rank>,
    last_match: [Vec<u8>; MAX_FIELDS],
}

impl Scan {
    fn new(typed: &[u8]) -> Self {
        Self {
            typed: typed.to_vec(),
            query: Query::new(&String::from_utf8_lossy(typed)),
            letters: Letters::default(),
            last_rank: None,
            last_match: Default::default(),
        }
    }

    fn rank(&mut self, fields: &[&[u8]], first_address: usize) -> Option<Rank> {
        if self.last_rank.is_some() && fields.iter().eq(&self.last_match[..fields.len()]) {
            return self.last_rank;
        }
        self.last_rank = self.query.rank(fields, first_address, &mut self.letters);
        if self.last_rank.is_some() {
            for (kept, field) in self.last_match.iter_mut().zip(fields) {
                (*field).clone_into(kept);
            }
        }
        self.last_rank
    }
}

pub(crate) fn register(
    db: &Connection,
    fields: usize,
    first_address: usize,
) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    let scan = RefCell::new(Scan::new(b""));
    db.create_scalar_function("match_rank", fields as i32 + 1, flags, move |call| {
        let mut scan = scan.borrow_mut();
        let typed = bytes(call.get_raw(0));
        if *typed != *scan.typed {
            *scan = Scan::new(&typed);
        }
        let mut values = [const { Cow::Borrowed(b"".as_slice()) }; MAX_FIELDS];
        for (index, value) in values[..fields].iter_mut().enumerate() {
            *value = bytes(call.get_raw(index + 1));
        }
        let values = values.each_ref().map(|value| &**value);
        Ok(scan.rank(&values[..fields], first_address).map(|rank| rank as i64))
    })
}

fn bytes(value: ValueRef<'_>) -> Cow<'_, [u8]> {
    match value {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.into(),
        other => text(other).unwrap_or_default().into_owned().into_bytes().into(),
    }
}

/// Any SQLite column can hold any type.
pub(crate) fn text(value: ValueRef<'_>) -> Option<Cow<'_, str>> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(integer) => Some(integer.to_string().into()),
        ValueRef::Real(real) => Some(real.to_string().into()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes)),
    }
}
