//! Reading a row of any size into a bounded buffer.

use std::io::{self, BufRead};
use std::ops::Range;

use bytes::Buf;

use super::error::Error;
use super::message::c_string;
use crate::value::Value;

/// What is kept of each value even when its row has used up its bytes.
const VALUE_START: usize = 2_000;

/// A column of a result.
#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub type_oid: u32,
}

/// One row, and the columns of its result.
#[derive(Clone, Debug, Default)]
pub struct Row {
    columns: Vec<Column>,
    text: Vec<u8>,
    cells: Vec<Cell>,
}

#[derive(Clone, Debug, Default)]
struct Cell {
    kept: Option<Range<usize>>,
    bytes: usize,
    characters: usize,
}

impl Row {
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn values(&self) -> impl Iterator<Item = Value<'_>> {
        self.cells.iter().zip(&self.columns).map(|(cell, column)| Value {
            type_oid: column.type_oid,
            kept: cell.kept.clone().map(|range| &self.text[range]),
            bytes: cell.bytes,
            characters: cell.characters,
        })
    }

    /// Appends the row as a JSON array, with values cut at `limit` bytes.
    pub fn write_json(&self, limit: usize, out: &mut Vec<u8>) {
        out.push(b'[');
        for (index, value) in self.values().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            value.write_json(limit, out);
        }
        out.push(b']');
    }

    /// The row as a JSON array, with values cut at `limit` bytes.
    pub fn json(&self, limit: usize) -> String {
        let mut json = Vec::new();
        self.write_json(limit, &mut json);
        String::from_utf8_lossy(&json).into_owned()
    }

    /// The size of all its values, kept or not.
    pub fn bytes(&self) -> usize {
        self.cells.iter().map(|cell| cell.bytes).sum()
    }

    pub(super) fn describe(&mut self, mut body: &[u8]) -> Result<(), Error> {
        self.columns.clear();
        self.cells.clear();
        for _ in 0..body.try_get_u16()? {
            let name = c_string(&mut body);
            let _table_and_attribute = body.try_get_uint(6)?;
            let type_oid = body.try_get_u32()?;
            let _size_modifier_and_format = body.try_get_u64()?;
            self.columns.push(Column { name, type_oid });
        }
        Ok(())
    }

    pub(super) fn read(&mut self, input: &mut impl BufRead, row_bytes: usize) -> io::Result<()> {
        self.text.clear();
        self.cells.clear();
        let mut count = [0; 2];
        input.read_exact(&mut count)?;
        for _ in 0..u16::from_be_bytes(count) {
            let mut length = [0; 4];
            input.read_exact(&mut length)?;
            let room = row_bytes.saturating_sub(self.text.len()).max(VALUE_START);
            let cell = match usize::try_from(i32::from_be_bytes(length)) {
                Ok(bytes) => self.read_cell(input, bytes, room)?,
                Err(_) => Cell::default(),
            };
            self.cells.push(cell);
        }
        Ok(())
    }

    fn read_cell(
        &mut self,
        input: &mut impl BufRead,
        bytes: usize,
        room: usize,
    ) -> io::Result<Cell> {
        let start = self.text.len();
        let mut characters = 0;
        let mut read = 0;
        while read < bytes {
            let available = input.fill_buf()?;
            let chunk = &available[..available.len().min(bytes - read)];
            let size = chunk.len();
            if size == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.text.extend(&chunk[..size.min(room.saturating_sub(read))]);
            characters += count_characters(chunk);
            read += size;
            input.consume(size);
        }
        Ok(Cell { kept: Some(start..self.text.len()), bytes, characters })
    }
}

/// A chunk may start or end inside a character, so this counts the bytes that start one.
fn count_characters(chunk: &[u8]) -> usize {
    if chunk.is_ascii() {
        return chunk.len();
    }
    chunk.iter().filter(|byte| **byte & 0xC0 != 0x80).count()
}
