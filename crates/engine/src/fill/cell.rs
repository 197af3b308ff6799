//! One cell that is to be filled, and the marker that is its own.

use xxhash_rust::xxh3::xxh3_128;

use super::hints::Hints;
use super::words::Words;
use crate::catalog::Column;

/// Rows come in rounds of two: one for the caller, and one for someone else.
pub(super) const ROUNDS: usize = 3;

pub(super) struct Cell<'a> {
    pub(super) column: &'a Column,
    pub(super) hints: &'a Hints,
    pub(super) words: Words,
    /// Its row's place among those made for the table.
    pub(super) row: usize,
    pub(super) round: usize,
    /// Its dates come before those of the other rows.
    pub(super) is_eldest: bool,
    /// It depends on names alone, so a cell keeps its value when the schema changes elsewhere.
    pub(super) hash: u128,
}

impl<'a> Cell<'a> {
    pub(super) fn new(
        table: &str,
        column: &'a Column,
        hints: &'a Hints,
        row: usize,
        round: usize,
    ) -> Self {
        let hash = xxh3_128(format!("{table}\0{}\0{row}", column.name).as_bytes());
        Self {
            column,
            hints,
            words: Words::of(&column.name),
            row,
            round: round % ROUNDS,
            is_eldest: false,
            hash,
        }
    }

    /// Twelve small letters, which pass for a name or a slug. With fewer, it would be taken for a
    /// plain word, which any reply may hold by chance.
    pub(super) fn marker(&self) -> String {
        format!("xq{}", self.letters(10))
    }

    /// For a cell with no room for that. A digit sets it apart from a word.
    pub(super) fn short_marker(&self, length: usize) -> String {
        let mut text = self.letters(length);
        if length >= 4 {
            text.replace_range(1..2, &(self.hash % 10).to_string());
        }
        text
    }

    /// The last one tells the rows apart, however few there are.
    pub(super) fn letters(&self, count: usize) -> String {
        let letter = |place: usize| match place {
            0 => self.row % 26,
            _ => (self.hash >> (place % 24 * 5)) as usize % 26,
        };
        (0..count).rev().map(|place| char::from(b'a' + letter(place) as u8)).collect()
    }

    /// A number from `from` to under `to`. Rows differ in it if the range has room.
    pub(super) fn number(&self, from: u64, to: u64) -> u64 {
        const STRIDE: u64 = 16;
        let strides = ((to - from) / STRIDE).max(1);
        from + (self.hash as u64 % strides * STRIDE + self.row as u64) % (to - from).max(1)
    }

    pub(super) fn hex(&self) -> String {
        let digits = format!("{:032x}", self.hash);
        format!("{}4{}a{}", &digits[..12], &digits[13..16], &digits[17..])
    }

    /// Of version 4, as validators ask.
    pub(super) fn uuid(&self) -> String {
        let hex = self.hex();
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }

    /// Within a row, starts come before ends. One round lies years ahead, so that a query for what
    /// is recent or yet to come finds something on any day.
    pub(super) fn date(&self) -> String {
        let ends =
            "end ends ended finish finished until to closed completed resolved stop stopped return";
        let (years, month) = match &self.words {
            words if words.has("birth birthday birthdate dob born") => return self.day(1984, 5),
            words if words.has("expires expire expiry expiration deadline due") => (13, 11),
            words if words.has("created inserted") => (0, 1),
            words if words.has("start starts started begin begins from opened") => (0, 3),
            words if words.retires_row() || words.has("updated modified") => (0, 10),
            words if words.has(ends) => (0, 8),
            _ => (0, 5),
        };
        let year = if self.round == 1 && years == 0 { 2036 } else { 2024 + years };
        self.day(year - u32::from(self.is_eldest), month)
    }

    pub(super) fn day(&self, year: u32, month: u32) -> String {
        format!("{year}-{month:02}-{:02}", 1 + self.row % 28)
    }

    pub(super) fn time(&self) -> String {
        let hour = if self.words.has("end ends close closes closing until to") { 17 } else { 9 };
        format!("{hour:02}:{:02}:{:02}", self.hash % 60, self.hash / 60 % 60)
    }
}
