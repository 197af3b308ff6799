//! From a file to a [`Policy`].

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::quoted;
use crate::{Error, MaskedColumn, MayWrite, NeverRead, Policy, RowFilter, Waiver};

const MAX_MIB: u64 = 1;

type Section<T> = BTreeMap<Spanned<String>, T>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PolicyFile {
    never_read: Vec<Spanned<String>>,
    may_write: Section<MayWriteFile>,
    // `Source::entries` reads these three.
    #[serde(rename = "mask")]
    _mask: Section<IgnoredAny>,
    #[serde(rename = "rows")]
    _rows: Section<IgnoredAny>,
    #[serde(rename = "untested")]
    _untested: Section<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a table such as { tables = ["t"], max_rows = 1 }"#)]
struct MayWriteFile {
    tables: Vec<String>,
    max_rows: Option<u64>,
}

/// A `name = "text"` of a section.
struct Entry {
    name: String,
    text: String,
    line: usize,
}

impl Policy {
    /// Reads and parses a file of at most 1 MiB.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = path.display().to_string();
        match read_text(path) {
            Ok(text) => Self::parse(&file, &text),
            Err(error) => Err(Error::at(&file, None, format!("cannot read the policy: {error}"))),
        }
    }

    /// As [`Self::read`], for a server. An empty file is refused: it would hide nothing, and a
    /// client shows no one a server's warnings.
    pub fn read_to_enforce(path: &Path) -> Result<Self, Error> {
        let policy = Self::read(path)?;
        if policy.text.trim().is_empty() {
            let advice = "it is empty, so it hides nothing. Write its rules, or leave out --policy";
            return Err(Error::at(&policy.file, None, advice));
        }
        Ok(policy)
    }

    /// Parses `text`. Errors call it `file`.
    pub fn parse(file: &str, text: &str) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let source = Source::new(file, &text)?;
        let parsed: PolicyFile = toml::from_str(&text).map_err(|error| source.error(&error))?;
        let mut policy = Self { file: file.to_owned(), text: text.clone(), ..Self::default() };

        for name in parsed.never_read {
            let line = source.line(name.span().start);
            policy.never_read.push(NeverRead { name: name.into_inner(), line });
        }
        let masks = source.entries("mask", r#"a mask, such as "last 4""#)?;
        for Entry { name, text, line } in without_repeats(masks, &policy)? {
            let mask = text.parse().map_err(|message: &str| policy.error(line, message))?;
            policy.masks.push(MaskedColumn { name, mask, line });
        }
        let rows = source.entries("rows", r#"an SQL condition, such as "tenant_id = 1""#)?;
        for Entry { name, text, line } in without_repeats(rows, &policy)? {
            // It would look right and match no row, or with `<>` every row.
            if !unicode_normalization::is_nfc(&text) {
                let advice = "an accent is stored apart from its letter, unlike in most data. \
                              Type it again, or build such a text with char() or chr()";
                return Err(policy.error(line, advice));
            }
            policy.rows.push(RowFilter { table: name, condition: text, line });
        }
        for (tool, MayWriteFile { tables, max_rows }) in parsed.may_write {
            let line = source.line(tool.span().start);
            policy.may_write.push(MayWrite { tool: tool.into_inner(), tables, max_rows, line });
        }
        policy.may_write.sort_by_key(|entry| entry.line);
        for Entry { name, text, line } in source.entries("untested", "the reason for the waiver")? {
            policy.untested.push(Waiver { tool: name, reason: text, line });
        }
        Ok(policy)
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    // A pipe or a device may never end.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_MIB << 20 {
        return Err(io::Error::other(format!("it is over the limit of {MAX_MIB} MiB")));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8. Save it as UTF-8"))
}

/// TOML refuses a repeated key, but not one in another case, which SQL takes for the same name.
fn without_repeats(entries: Vec<Entry>, policy: &Policy) -> Result<Vec<Entry>, Error> {
    let mut lines = BTreeMap::new();
    for Entry { name, line, .. } in &entries {
        if let Some(first) = lines.insert(name.to_ascii_lowercase(), line) {
            let message = format!("{} is on line {first} too. Keep one entry", quoted(name));
            return Err(policy.error(*line, message));
        }
    }
    Ok(entries)
}

struct Source<'a> {
    file: &'a str,
    breaks: Vec<usize>,
    tree: DeTable<'a>,
}

impl<'a> Source<'a> {
    fn new(file: &'a str, text: &'a str) -> Result<Self, Error> {
        let breaks = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let mut source = Self { file, breaks, tree: DeTable::new() };
        source.tree = DeTable::parse(text).map_err(|error| source.error(&error))?.into_inner();
        Ok(source)
    }

    fn line(&self, offset: usize) -> usize {
        self.breaks.partition_point(|at| *at < offset) + 1
    }

    fn error(&self, error: &toml::de::Error) -> Error {
        Error::at(self.file, error.span().map(|span| self.line(span.start)), error.message())
    }

    /// The entries of a section whose values are text, in the order of the file.
    fn entries(&self, section: &str, expected: &str) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::new();
        if let Some(DeValue::Table(table)) = self.tree.get(section).map(Spanned::get_ref) {
            self.flatten(table, "", expected, &mut entries)?;
        }
        entries.sort_by_key(|entry| entry.line);
        Ok(entries)
    }

    /// TOML reads `users.iban = …` as a table inside a table, and `"users.iban" = …` as one key.
    fn flatten(
        &self,
        table: &DeTable<'_>,
        prefix: &str,
        expected: &str,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Error> {
        for (key, value) in table {
            let name = format!("{prefix}{}", key.get_ref());
            let line = self.line(key.span().start);
            match value.get_ref() {
                DeValue::String(text) if !text.trim().is_empty() => {
                    entries.push(Entry { name, text: text.to_string(), line });
                }
                DeValue::Table(inner) if !inner.is_empty() => {
                    self.flatten(inner, &format!("{name}."), expected, entries)?;
                }
                _ => {
                    let hint = match name.as_str() {
                        "never_read" => "Move it above the first [section]".to_owned(),
                        _ => format!("Give it {expected}, in quotes"),
                    };
                    let message = format!("{} cannot have this value here. {hint}", quoted(&name));
                    return Err(Error::at(self.file, Some(line), message));
                }
            }
        }
        Ok(())
    }
}
