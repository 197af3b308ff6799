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
