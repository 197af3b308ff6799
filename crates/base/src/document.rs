//! A text file, kept so that a fault found later can still name its line.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

use crate::error::{At, Error, Result};

const MAX_TOML_MIB: u64 = 1;

#[derive(Clone, Debug)]
pub struct Document {
    /// The path as the user wrote it, or a built-in file's name.
    pub name: String,
    /// The absolute path of the file's folder. A built-in file has none.
    pub folder: Option<PathBuf>,
    pub text: String,
}

impl Document {
    pub fn built_in(file: &include_dir::File<'_>) -> Self {
        let text = String::from_utf8_lossy(file.contents()).into_owned();
        Self { name: file.path().display().to_string(), folder: None, text }
    }

    pub fn toml(path: &Path) -> Result<Self> {
        Self::read(path, MAX_TOML_MIB)
    }

    pub fn read(path: &Path, max_mib: u64) -> Result<Self> {
        let mut text = String::new();
        let mut read = || {
            check_size(path, max_mib)?;
            File::open(path)?.read_to_string(&mut text).map_err(|error| match error.kind() {
                io::ErrorKind::InvalidData => io::Error::other("it is not UTF-8. Save it as UTF-8"),
                _ => error,
            })
        };
        read().at("read", path)?;
        Ok(Self {
            name: path.display().to_string(),
            folder: std::path::absolute(path).at("read", path)?.parent().map(Path::to_owned),
            text: with_plain_line_ends(text.trim_start_matches('\u{feff}')),
        })
    }

    /// The file's name without its folder and extension.
    pub fn stem(&self) -> String {
        Path::new(&self.name).file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let error = |field: &str, error: &toml::de::Error| {
            self.error_at(error.span().map(|span| span.start), field, error.message())
        };
        let tree = toml::Deserializer::parse(&self.text).map_err(|cause| error("", &cause))?;
        serde_path_to_error::deserialize(tree)
            .map_err(|cause| error(cause.path().to_string().trim_matches('.'), cause.inner()))
    }

    /// An error about `field`, written as in `attack.attempts[0].sql`.
    pub fn error(&self, field: &str, message: impl ToString) -> Error {
        self.error_at(self.offset_of(field), field, message)
    }

    pub fn error_at(&self, at: Option<usize>, field: &str, message: impl ToString) -> Error {
        let mut place = self.name.clone();
        if let Some(offset) = at {
            let breaks = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
            place += &format!(":{}", breaks + 1);
        }
        if !field.is_empty() {
            place += &format!(": {field}");
        }
        Error::Invalid { place, message: message.to_string() }
    }

    /// Where the field is, or else the nearest table that should hold it.
    fn offset_of(&self, field: &str) -> Option<usize> {
        let root = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let (mut value, mut offset) = (&root, 0);
        for part in field.split(['.', '[', ']']).filter(|part| !part.is_empty()) {
            let next = part.parse::<usize>().map_or_else(|_| value.get(part), |i| value.get(i));
            let Some(next) = next else { break };
            (value, offset) = (next.get_ref(), next.span().start);
        }
        Some(offset)
    }
}

/// A lone CR ends a line only in a file whose first line ends so. Elsewhere it is data.
fn with_plain_line_ends(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    let first_end = text.chars().find(|c| matches!(c, '\r' | '\n'));
    if first_end == Some('\r') { text.replace('\r', "\n") } else { text }
}

/// Refuses what is not a regular file, since a pipe or a device may never end, or is too large.
pub fn check_size(path: &Path, max_mib: u64) -> io::Result<()> {
    let file = path.metadata()?;
    if !file.is_file() {
        Err(io::Error::other("it is not a file"))
    } else if file.len() > max_mib << 20 {
        Err(io::Error::other(format!("it is over the limit of {max_mib} MiB. Use a smaller one")))
    } else {
        Ok(())
    }
}
