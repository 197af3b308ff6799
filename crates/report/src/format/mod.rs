//! One file for each output format.

pub(crate) mod html;
pub(crate) mod json;
pub(crate) mod junit;
mod layout;
pub(crate) mod markdown;
mod page;
pub(crate) mod reference;
pub(crate) mod sarif;
pub(crate) mod terminal;
