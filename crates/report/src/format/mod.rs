//! One file for each output format.

pub(crate) mod html;
pub(crate) mod json;
pub(crate) mod junit;
mod layout;
pub(crate) mod markdown;
mod page;
mod page_map;
pub(crate) mod reference;
pub(crate) mod terminal;
