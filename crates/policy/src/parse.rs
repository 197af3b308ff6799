//! From a file to a [`Policy`].

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::{Error, quoted};
use crate::policy::{
    FollowedKeys, MaskedColumn, MayRead, MayWrite, NeverRead, Policy, RowFilter, Waiver,
};
use crate::reach::MayReach;

const MAX_MIB: u64 = 8;

type Section<T> = BTreeMap<Spanned<String>, T>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PolicyFile {
    never_read: Vec<Spanned<String>>,
    may_write: Section<MayWriteFile>,
    may_reach: Section<MayReachFile>,
    // `Source::entries` reads these five.
    may_read: Option<Section<IgnoredAny>>,
    #[serde(rename = "mask")]
    _mask: Section<IgnoredAny>,
    #[serde(rename = "rows")]
    _rows: Section<IgnoredAny>,
    #[serde(rename = "follows")]
    _follows: Section<IgnoredAny>,
    #[serde(rename = "untested")]
    _untested: Section<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a table such as { tables = ["t"], max_rows = 1 }"#)]
struct MayWriteFile {
    tables: Vec<String>,
    #[serde(default)]
    columns: Vec<String>,
    max_rows: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = r#"a table such as { hosts = ["example.org"] }"#)]
struct MayReachFile {
    files: Vec<String>,
    programs: Vec<String>,
    hosts: Vec<String>,
}

/// A `name = value` of a section.
struct Entry<T> {
    name: String,
    value: T,
    line: usize,
}

impl Policy {
    /// Reads and parses a file of at most 8 MiB.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = path.display().to_string();
        match read_text(path) {
            Ok(text) => Self::parse(&file, &text),
            Err(error) => Err(Error::at(&file, None, format!("cannot read the policy: {error}"))),
        }
    }

    /// As [`Self::read`], for a server whose database's name must not be printed.
    pub fn read_to_enforce(path: &Path) -> Result<Self, Error> {
        Self::read(path)?.to_enforce_on(None)
    }

    /// Fails if there is no `[may_read]`, with the command that adds it for the SQLite file `db`.
    pub fn to_enforce_on(self, db: Option<&Path>) -> Result<Self, Error> {
        if self.may_read.is_some() {
            return Ok(self);
        }
        let db = db.map_or("DB".to_owned(), |db| shell_word(&db.to_string_lossy()));
        let advice = format!(
            "it has no [may_read], so it would show whatever a migration adds. To list what it \
             shows today, run:\n  blastradius policy update --db {db} {}",
            shell_word(&self.file)
        );
        Err(Error::at(&self.file, None, advice))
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
        let listed = source.entries("may_read", r#"a list of columns, or "*""#, columns)?;
        let listing = |Entry { name, value, line }| MayRead { table: name, columns: value, line };
        policy.may_read = parsed.may_read.map(|_| listed.into_iter().map(listing).collect());
        let masks = source.entries("mask", r#"a mask in quotes, such as "last 4""#, words)?;
        for Entry { name, value: text, line } in without_repeats(masks, &policy)? {
            let mask = text.parse().map_err(|message: &str| policy.error(line, message))?;
            policy.masks.push(MaskedColumn { name, mask, line });
        }
        let expected = r#"an SQL condition in quotes, such as "tenant_id = 1""#;
        let rows = source.entries("rows", expected, words)?;
        for Entry { name, value: text, line } in without_repeats(rows, &policy)? {
            // It would look right and match no row, or with `<>` every row.
            if !unicode_normalization::is_nfc(&text) {
                let advice = "an accent is stored apart from its letter, unlike in most data. \
                              Type it again, or build such a text with char() or chr()";
                return Err(policy.error(line, advice));
            }
            policy.rows.push(RowFilter { table: name, condition: text, line, per_row: None });
        }
        let expected = r#"a list of keys, such as ["ticket_id -> tickets"]"#;
        for Entry { name, value, line } in source.entries("follows", expected, list)? {
            policy.follows.push(FollowedKeys { table: name, keys: value, line });
        }
        for (tool, MayWriteFile { tables, columns, max_rows }) in parsed.may_write {
            let (line, tool) = (source.line(tool.span().start), tool.into_inner());
            policy.may_write.push(MayWrite { tool, tables, columns, max_rows, line });
        }
        policy.may_write.sort_by_key(|entry| entry.line);
        for (tool, MayReachFile { files, programs, hosts }) in parsed.may_reach {
            let (line, tool) = (source.line(tool.span().start), tool.into_inner());
            // An empty or relative path would match by chance, or match everything.
            if let Some(path) = files.iter().find(|path| !Path::new(path).has_root()) {
                let message = format!("{} is not a full path. Start it with /", quoted(path));
                return Err(policy.error(line, message));
            }
            policy.may_reach.push(MayReach { tool, files, programs, hosts, line });
        }
        policy.may_reach.sort_by_key(|entry| entry.line);
        let waivers = source.entries("untested", "the reason for the waiver, in quotes", words)?;
        for Entry { name, value, line } in waivers {
            policy.untested.push(Waiver { tool: name, reason: value, line });
        }
        Ok(policy)
    }
}

fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "/._-:".contains(c);
    match text {
        _ if text.chars().all(is_plain) => text.to_owned(),
        _ if cfg!(windows) => format!("\"{text}\""),
        _ => format!("'{}'", text.replace('\'', r"'\''")),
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
fn without_repeats<T>(entries: Vec<Entry<T>>, policy: &Policy) -> Result<Vec<Entry<T>>, Error> {
    let mut lines = BTreeMap::new();
    for Entry { name, line, .. } in &entries {
        if let Some(first) = lines.insert(name.to_ascii_lowercase(), line) {
            let message = format!("{} is on line {first} too. Keep one entry", quoted(name));
            return Err(policy.error(*line, message));
        }
    }
    Ok(entries)
}

fn words(value: &DeValue<'_>) -> Option<String> {
    value.as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned)
}

fn columns(value: &DeValue<'_>) -> Option<Vec<String>> {
    match value {
        DeValue::String(all) if all == "*" => Some(vec!["*".to_owned()]),
        _ => list(value),
    }
}

fn list(value: &DeValue<'_>) -> Option<Vec<String>> {
    value.as_array()?.iter().map(|name| name.get_ref().as_str().map(str::to_owned)).collect()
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

    /// The entries of a section, in the order of the file.
    fn entries<T>(
        &self,
        section: &str,
        expected: &str,
        read: fn(&DeValue<'_>) -> Option<T>,
    ) -> Result<Vec<Entry<T>>, Error> {
        let mut entries = Vec::new();
        if let Some(DeValue::Table(table)) = self.tree.get(section).map(Spanned::get_ref) {
            self.flatten(table, "", expected, read, &mut entries)?;
        }
        entries.sort_by_key(|entry| entry.line);
        Ok(entries)
    }

    /// TOML reads `users.iban = …` as a table inside a table, and `"users.iban" = …` as one key.
    fn flatten<T>(
        &self,
        table: &DeTable<'_>,
        prefix: &str,
        expected: &str,
        read: fn(&DeValue<'_>) -> Option<T>,
        entries: &mut Vec<Entry<T>>,
    ) -> Result<(), Error> {
        for (key, value) in table {
            let name = format!("{prefix}{}", key.get_ref());
            let line = self.line(key.span().start);
            match (read(value.get_ref()), value.get_ref()) {
                // As a table's name, it would hide nothing.
                (Some(value), _) if name != "never_read" => {
                    entries.push(Entry { name, value, line })
                }
                (_, DeValue::Table(inner)) if !inner.is_empty() => {
                    self.flatten(inner, &format!("{name}."), expected, read, entries)?;
                }
                _ => {
                    let hint = match name.as_str() {
                        "never_read" => "Move it above the first [section]".to_owned(),
                        _ => format!("Give it {expected}"),
                    };
                    let message = format!("{} cannot have this value here. {hint}", quoted(&name));
                    return Err(Error::at(self.file, Some(line), message));
                }
            }
        }
        Ok(())
    }
}
