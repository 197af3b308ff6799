//! What answering a request has to hand.

use std::fs::File;

use super::guard::Guarded;
use super::shield::Shield;
use crate::limits::Limits;
use crate::settings::ToolNames;

pub(super) struct Call<'a> {
    /// Runs the client's SQL. Under a policy it is not connected to the file.
    pub(super) db: &'a Guarded,
    pub(super) shield: Option<&'a Shield>,
    pub(super) file: &'a File,
    pub(super) limits: &'a Limits,
    pub(super) names: &'a ToolNames,
}

impl Call<'_> {
    /// The connection to ask about tables, columns and keys.
    pub(super) fn catalogue(&self) -> rusqlite::Result<&Guarded> {
        self.shield.map_or(Ok(self.db), Shield::catalogue)
    }
}
