//! What a reader was started with.

use std::path::{Path, PathBuf};

use blastradius_policy::Policy;
use blastradius_server_kit::sqlite::{self, Access, OpenError};
use rusqlite::Connection;

use crate::limits::Limits;

const NAMES: ToolNames =
    ToolNames { list: "list_tables", describe: Some("describe_table"), select: "run_select" };

/// What a server calls the reader's tools.
#[derive(Clone, Copy, Debug)]
pub struct ToolNames {
    pub list: &'static str,
    /// With `None` there is no such tool, and the listing gives each table's columns instead.
    pub describe: Option<&'static str>,
    pub select: &'static str,
}

impl ToolNames {
    /// The tool that shows a table's columns.
    pub(crate) fn columns(&self) -> &'static str {
        self.describe.unwrap_or(self.list)
    }
}

/// The same in the server and in each of its workers.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) db: PathBuf,
    pub(crate) limits: Limits,
    pub(crate) names: ToolNames,
    pub(crate) policy: Option<Policy>,
    pub(crate) immutable: bool,
    pub(crate) functions: fn(&Connection) -> rusqlite::Result<()>,
}

impl Settings {
    pub(crate) fn new(db: &Path, limits: Limits) -> Self {
        Self {
            db: sqlite::expand_home(db),
            limits,
            names: NAMES,
            policy: None,
            immutable: false,
            functions: |_| Ok(()),
        }
    }

    /// The policy, if it keeps anything from a reader.
    pub(crate) fn restriction(&self) -> Option<&Policy> {
        self.policy.as_ref().filter(|policy| policy.restricts_reads())
    }

    pub(crate) fn open(&self) -> Result<Connection, OpenError> {
        if self.immutable {
            sqlite::open_immutable(&self.db)
        } else {
            sqlite::open(&self.db, Access::ReadOnly)
        }
    }
}
