//! A call that can be made again.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// How something that a server offers is called.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum OfferKind {
    #[default]
    Tool,
    /// A resource, or a template whose variables are the arguments.
    Resource,
    Prompt,
}

/// One call of a sequence that can be replayed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MapCall {
    /// As in [`ToolMap::name`].
    pub tool: String,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: OfferKind,
    pub args: serde_json::Map<String, serde_json::Value>,
    /// The arguments that come from earlier replies. `args` holds a label in their place.
    #[serde(skip_serializing_if = "is_default")]
    pub carried: Vec<Carried>,
    /// The user accepts what the server asks during the call.
    #[serde(skip_serializing_if = "is_default")]
    pub accept: bool,
}

impl MapCall {
    pub fn new(tool: &str, args: serde_json::Map<String, serde_json::Value>) -> Self {
        Self { tool: tool.to_owned(), args, ..Self::default() }
    }
}

/// A value that is taken from an earlier reply, such as a handle or a ticket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Carried {
    /// Where it goes: a JSON pointer into the arguments.
    pub into: String,
    /// The call whose reply holds it, counted from 0.
    pub call: usize,
    /// The word before it in that reply, such as its key. Empty if it comes first.
    pub after: String,
    /// How many earlier uses of that word to pass over.
    #[serde(skip_serializing_if = "is_default")]
    pub skip: usize,
    /// It is sent as a number.
    #[serde(skip_serializing_if = "is_default")]
    pub number: bool,
}
