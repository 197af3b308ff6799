//! SQL with `:name` parameters, and the value of each.

use blastradius_sql::Dialect;

use crate::value::{ScalarType, Value};

#[derive(Clone, Debug)]
pub(crate) struct Statement {
    pub(crate) dialect: Dialect,
    pub(crate) sql: String,
    pub(crate) values: Vec<Binding>,
}

#[derive(Clone, Debug)]
pub(crate) struct Binding {
    /// Without its colon.
    pub(crate) name: String,
    pub(crate) value: Value,
    /// The type that was declared for it or for its items, which NULL does not show.
    pub(crate) of: ScalarType,
}

impl Statement {
    pub(crate) fn binding(&self, name: &str) -> Option<&Binding> {
        self.values.iter().find(|binding| binding.name == name)
    }
}
