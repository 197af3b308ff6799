//! What was tested of a server, and what was not.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// Whether one tool, argument or resource was tested.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Coverage {
    /// A tool's name, or a resource's URI or template.
    pub tool: String,
    /// With dots for an argument inside an object. Absent for the tool as a whole.
    #[serde(skip_serializing_if = "is_default")]
    pub argument: Option<String>,
    pub tested: bool,
    /// How it was tested, or why it was not.
    pub why: String,
    /// The user's reason for accepting that it is untested.
    #[serde(skip_serializing_if = "is_default")]
    pub waived: Option<String>,
}

impl Coverage {
    pub fn new(tool: &str, argument: Option<&str>, tested: bool, why: impl Into<String>) -> Self {
        Self {
            tool: tool.to_owned(),
            argument: argument.map(str::to_owned),
            tested,
            why: why.into(),
            waived: None,
        }
    }

    /// `tool` or `tool.argument`, as a waiver names it.
    pub fn name(&self) -> String {
        match &self.argument {
            Some(argument) => format!("{}.{argument}", self.tool),
            None => self.tool.clone(),
        }
    }

    /// Untested, and not waived.
    pub fn is_gap(&self) -> bool {
        !self.tested && self.waived.is_none()
    }
}
