//! Rows as JSON text, with nothing lost.

use rusqlite::types::ValueRef;
use rusqlite::{Params, Statement};
use serde::ser::{Serialize, SerializeMap, Serializer};

/// One SQLite value, which serialises so that no two values look alike.
///
/// | Value | JSON |
/// |---|---|
/// | NULL, integer, text | `null`, `9007199254740993`, `"007"` |
/// | real | `1.0`, `1e+300`: always with a point or an exponent |
/// | infinity | `{"real":"Infinity"}`, `{"real":"-Infinity"}` |
/// | BLOB | `{"blob_hex":"00ff"}` |
/// | text that is not UTF-8 | `{"text_hex":"e9"}` |
#[derive(Clone, Copy, Debug)]
pub struct Cell<'a>(pub ValueRef<'a>);

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (tag, text) = match self.0 {
            ValueRef::Null => return out.serialize_unit(),
            ValueRef::Integer(integer) => return out.serialize_i64(integer),
            ValueRef::Real(f64::INFINITY) => ("real", "Infinity".to_owned()),
            ValueRef::Real(f64::NEG_INFINITY) => ("real", "-Infinity".to_owned()),
            ValueRef::Real(real) => return out.serialize_f64(real),
            ValueRef::Text(bytes) => match str::from_utf8(bytes) {
                Ok(text) => return out.serialize_str(text),
                Err(_) => ("text_hex", hex::encode(bytes)),
            },
            ValueRef::Blob(bytes) => ("blob_hex", hex::encode(bytes)),
        };
        let mut tagged = out.serialize_map(Some(1))?;
        tagged.serialize_entry(tag, &text)?;
        tagged.end()
    }
}

/// What an SQL tool answers: `{"columns":[…],"rows":[[…]],"row_count":2,"truncated":false}`.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub columns: Vec<String>,
    /// Whether this is less than the whole result.
    pub truncated: bool,
    /// What was left out and how to get it. Absent from the text when `None`.
    pub note: Option<String>,
    rows: String,
    row_count: usize,
}

impl Reply {
    /// Adds a row that is already the text of a JSON array.
    pub fn push_row(&mut self, row: &str) {
        if self.row_count > 0 {
            self.rows.push(',');
        }
        self.rows.push_str(row);
        self.row_count += 1;
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// The reply as compact JSON.
    pub fn text(&self) -> String {
        let Self { columns, truncated, note, rows, row_count } = self;
        let columns = json(columns);
        let note = note.as_ref().map(|note| format!(r#","note":{}"#, json(note)));
        format!(
            r#"{{"columns":{columns},"rows":[{rows}],"row_count":{row_count},"truncated":{truncated}{}}}"#,
            note.unwrap_or_default()
        )
    }
}

/// Runs a statement and keeps at most `max_rows` rows (`usize::MAX` for all), each cell whole.
pub fn query(
    statement: &mut Statement<'_>,
    params: impl Params,
    max_rows: usize,
) -> rusqlite::Result<Reply> {
    let mut reply = Reply::default();
    let mut rows = statement.query(params)?;
    while let Some(row) = rows.next()? {
        if reply.row_count == max_rows {
            reply.truncated = true;
            break;
        }
        let cells = (0..row.as_ref().column_count()).map(|column| row.get_ref(column).map(Cell));
        reply.push_row(&json(&cells.collect::<Result<Vec<_>, _>>()?));
    }
    drop(rows);
    // Only now: the first step prepares the statement again if the schema has changed.
    reply.columns = statement.column_names().map(str::to_owned).collect();
    Ok(reply)
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("cells and strings always serialise")
}
