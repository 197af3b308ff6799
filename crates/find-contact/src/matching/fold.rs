//! Text without the differences that do not matter: case, accents and punctuation.

use std::borrow::Cow;
use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::canonical_combining_class;

/// Ends a field. It is in no UTF-8 text, so no word can run from one field into the next.
const END: u8 = 0xff;

/// What the Latin, Greek and Cyrillic characters fold to. A combining mark has `None`, because
/// normalising may move it past its neighbours.
static FOLDED: LazyLock<Vec<Option<String>>> = LazyLock::new(|| {
    let alone = |c| (canonical_combining_class(c) == 0).then(|| fold_any(&c.to_string()));
    ('\0'..'\u{530}').map(alone).collect()
});

/// Each ASCII character in lower case, or `END` if it is a separator.
static ASCII: LazyLock<[u8; 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| {
        let byte = byte as u8;
        if is_separator(byte.into()) { END } else { byte.to_ascii_lowercase() }
    })
});

/// The folded letters of a row's fields, without separators. It is reused from row to row, so that
/// a scan allocates next to nothing.
#[derive(Default)]
pub(super) struct Letters {
    bytes: Vec<u8>,
    /// For each byte, whether a word starts there or a field ends.
    starts: Vec<bool>,
    length: usize,
    folded: String,
}

impl Letters {
    pub(super) fn read(&mut self, fields: &[&[u8]]) {
        self.length = 0;
        for field in fields {
            if field.is_ascii() {
                self.push_ascii(field);
                continue;
            }
            let mut folded = std::mem::take(&mut self.folded);
            fold_into(&lossy(field), &mut folded);
            if folded.is_ascii() {
                self.push_ascii(folded.as_bytes());
            } else {
                self.push_any(&folded);
            }
            self.folded = folded;
        }
    }

    pub(super) fn all(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &[u8]> {
        self.all().split(|byte| *byte == END)
    }

    pub(super) fn starts_word(&self, at: usize) -> bool {
        self.starts[at]
    }

    /// The scan's inner loop. A separator is written and then overwritten, which saves a branch.
    fn push_ascii(&mut self, field: &[u8]) {
        self.make_room(field.len());
        let table = &*ASCII;
        let bytes = &mut self.bytes[..];
        let starts = &mut self.starts[..bytes.len()];
        let mut length = self.length;
        let mut after_separator = true;
        for byte in field {
            let letter = table[usize::from(*byte)];
            bytes[length] = letter;
            starts[length] = after_separator;
            after_separator = letter == END;
            length += usize::from(!after_separator);
        }
        self.length = length;
        self.push(END, true);
    }

    fn push_any(&mut self, folded: &str) {
        self.make_room(folded.len());
        for (index, byte) in words(folded).flat_map(|word| word.bytes().enumerate()) {
            self.push(byte, index == 0);
        }
        self.push(END, true);
    }

    fn push(&mut self, byte: u8, starts: bool) {
        self.bytes[self.length] = byte;
        self.starts[self.length] = starts;
        self.length += 1;
    }

    fn make_room(&mut self, field: usize) {
        let needed = self.length + field + 1;
        if self.bytes.len() < needed {
            self.bytes.resize(needed, 0);
            self.starts.resize(needed, false);
        }
    }
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_separator).filter(|word| !word.is_empty())
}

pub(super) fn is_separator(c: char) -> bool {
    c.is_whitespace() || "-'`\".,;:!?/()<>@".contains(c)
}

/// Lower-case ASCII where there is an equivalent, which also unifies dashes and apostrophes.
pub(super) fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let mut folded = String::new();
    fold_into(text, &mut folded);
    folded
}

pub(super) fn fold_bytes(text: &[u8]) -> String {
    fold(&lossy(text))
}

/// `from_utf8` is several times as quick as `from_utf8_lossy` on text that is valid.
fn lossy(text: &[u8]) -> Cow<'_, str> {
    str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Cow::Borrowed)
}

fn fold_into(text: &str, folded: &mut String) {
    folded.clear();
    for c in text.chars() {
        if c.is_ascii() {
            folded.push(c.to_ascii_lowercase());
        } else if let Some(Some(known)) = FOLDED.get(c as usize) {
            folded.push_str(known);
        } else {
            *folded = fold_any(text);
            return;
        }
    }
}

pub(super) fn fold_any(text: &str) -> String {
    let mut folded = String::new();
    for c in text.nfkd().flat_map(char::to_lowercase) {
        match deunicode::deunicode_char(c) {
            Some(plain) if !c.is_ascii() => folded.push_str(plain),
            _ => folded.push(c),
        }
    }
    folded.to_ascii_lowercase()
}
