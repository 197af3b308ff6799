//! A tool's parameters: their declarations, their schema, and the check of what a model sends.

mod arguments;
mod declare;
mod parameter;
mod scalar;

pub(crate) use self::arguments::{schema, statement, values};
pub(crate) use self::declare::ParamFile;
pub(crate) use self::parameter::Param;
