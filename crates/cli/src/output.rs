//! Results go to stdout and messages to stderr. A closed pipe is no failure.

use std::io::{self, Write};

use anyhow::Context;

/// Writes a result as it is. The caller has made hostile text safe.
pub(crate) fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to stdout"),
    }
}

/// Writes the result of a run, set apart from the messages that came before it.
#[cfg(unix)]
pub(crate) fn answer(text: &str) -> anyhow::Result<()> {
    if !text.is_empty() {
        note("");
    }
    print(text)
}

/// Writes a message, which may quote a file or a server, and a line break.
pub(crate) fn note(text: &str) {
    let text = blastradius_report::safe(text);
    // There is nowhere left to report a broken stderr.
    let _ = writeln!(io::stderr(), "{text}");
}
