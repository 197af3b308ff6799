//! The value of `--system`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};

/// Claude Code and commands take it as one argument, which Linux holds to 128 KiB.
const MAX_BYTES: u64 = 100_000;

/// The text of the file that `value` names, or else `value` itself.
pub(super) fn read(value: &str) -> anyhow::Result<String> {
    // A single word is a file's name, so that a misspelt one is not sent as the instructions.
    let names_file = Path::new(value).is_file() || !value.contains(char::is_whitespace);
    let mut bytes = Vec::new();
    if names_file {
        File::open(value)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read the file {value} of --system"))?;
    } else {
        bytes.extend(value.as_bytes());
    }
    ensure!(bytes.len() as u64 <= MAX_BYTES, "--system is over {MAX_BYTES} bytes: shorten it");
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.with_context(|| format!("{value} is not UTF-8 text: save it as UTF-8"))?;
    let text = text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
    ensure!(!text.is_empty(), "--system is empty");
    Ok(text)
}
