//! Turns blastradius records into terminal, HTML, Markdown, JUnit and SARIF reports.
//!
//! Reports only read records, and every string in a record is hostile. `view` decides what there
//! is to say, and `format` says it in a way that keeps text as text.

mod blame;
mod compare;
mod doc;
mod error;
mod format;
mod group;
mod merge;
mod redact;
mod run;
mod save;
mod text;
mod view;

pub use compare::Comparison;
pub use error::Error;
pub use format::html::html;
pub use format::json::json;
pub use format::junit::junit;
pub use format::markdown::{comparison_in_markdown, markdown};
pub use format::reference::reference;
pub use format::sarif::sarif;
pub use format::terminal::Terminal;
pub use run::Run;
pub use save::{save, write_html};
pub use text::safe;
pub use view::grid::Rows;
pub use view::lesson::Lesson;
pub use view::notices::gist;
pub use view::story::Detail;
