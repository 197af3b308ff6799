//! One self-contained page.

use crate::{Rows, Run, Terminal};

/// How every HTML report starts.
pub(crate) const MARK: &str = "<!doctype html>\n<!-- blastradius report -->\n";

/// The run as a page that needs no other file.
pub fn html(run: &Run) -> String {
    let text = Terminal::new(160, false).overview(run.results(), Rows::All);
    let text = text.replace('&', "&amp;").replace('<', "&lt;");
    format!("{MARK}<meta charset=\"utf-8\"><title>blastradius report</title><pre>{text}</pre>\n")
}
