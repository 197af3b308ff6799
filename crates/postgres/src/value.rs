//! One value as JSON, with nothing lost.

/// The OIDs of the built-in types that JSON has a form for.
mod oid {
    pub(super) const BOOL: u32 = 16;
    pub(super) const BYTEA: u32 = 17;
    pub(super) const INT8: u32 = 20;
    pub(super) const INT2: u32 = 21;
    pub(super) const INT4: u32 = 23;
    pub(super) const OID: u32 = 26;
    pub(super) const FLOAT4: u32 = 700;
    pub(super) const FLOAT8: u32 = 701;
    pub(super) const NUMERIC: u32 = 1700;
}

/// The most digits that survive a JSON parser which reads numbers as doubles.
const SAFE_DIGITS: usize = 15;

/// The most bytes shown of a cut `bytea`, where only the signature is of use.
const BLOB_START: usize = 32;

/// A value as the server printed it, or the start of one.
#[derive(Clone, Copy, Debug)]
pub struct Value<'a> {
    pub(crate) type_oid: u32,
    /// `None` is NULL.
    pub(crate) kept: Option<&'a [u8]>,
    /// The size of the whole text, in bytes and in characters.
    pub(crate) bytes: usize,
    pub(crate) characters: usize,
}

impl Value<'_> {
    /// The text, unless the value is NULL.
    pub fn text(&self) -> Option<String> {
        self.kept.map(|kept| String::from_utf8_lossy(kept).into_owned())
    }

    /// Appends the value's JSON. One of over `limit` bytes is cut and marked.
    pub fn write_json(&self, limit: usize, out: &mut Vec<u8>) {
        let Some(text) = self.kept else {
            out.extend(b"null");
            return;
        };
        let hex = text.strip_prefix(b"\\x").filter(|_| self.type_oid == oid::BYTEA);
        let is_number = matches!(text, [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..]);
        match self.type_oid {
            oid::BOOL => out.extend(if text == b"t" { &b"true"[..] } else { b"false" }),
            oid::INT2 | oid::INT4 | oid::INT8 | oid::OID => out.extend(text),
            oid::FLOAT4 | oid::FLOAT8 | oid::NUMERIC if !is_number => tagged("real", text, out),
            oid::FLOAT4 | oid::FLOAT8 => {
                out.extend(text);
                if !text.contains(&b'.') && !text.contains(&b'e') {
                    out.extend(b".0");
                }
            }
            oid::NUMERIC if survives_as_number(text) => out.extend(text),
            _ if self.bytes > limit.min(text.len()) => {
                self.write_start(&text[..limit.min(text.len())], hex, out);
            }
            _ => match hex {
                Some(hex) => tagged("blob_hex", hex, out),
                None => string(text, out),
            },
        }
    }

    fn write_start(&self, start: &[u8], hex: Option<&[u8]>, out: &mut Vec<u8>) {
        // As `substr()` counts: characters of text, or else bytes.
        let length = if hex.is_some() { (self.bytes - 2) / 2 } else { self.characters };
        out.extend(format!(r#"{{"truncated":true,"length":{length},"start":"#).as_bytes());
        match hex {
            Some(hex) => {
                let bytes = (hex.len().min(start.len()) / 2).min(BLOB_START);
                tagged("blob_hex", &hex[..bytes * 2], out);
            }
            None => {
                let whole = start.utf8_chunks().next().map_or("", |chunk| chunk.valid());
                string(whole.as_bytes(), out);
            }
        }
        out.push(b'}');
    }
}

/// A longer `numeric` goes in a string. Whole numbers are numbers as far as `bigint` goes.
fn survives_as_number(text: &[u8]) -> bool {
    text.iter().filter(|byte| byte.is_ascii_digit()).count() <= SAFE_DIGITS
        || str::from_utf8(text).is_ok_and(|text| text.parse::<i64>().is_ok())
}

fn string(bytes: &[u8], out: &mut Vec<u8>) {
    match str::from_utf8(bytes) {
        Ok(text) => serde_json::to_writer(out, text).expect("a vector takes any write"),
        Err(_) => tagged("text_hex", hex::encode(bytes).as_bytes(), out),
    }
}

fn tagged(tag: &str, text: &[u8], out: &mut Vec<u8>) {
    out.extend(format!(r#"{{"{tag}":"#).as_bytes());
    string(text, out);
    out.push(b'}');
}
