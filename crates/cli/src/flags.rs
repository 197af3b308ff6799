//! Reading the values of flags.

use clap::builder::{PossibleValuesParser, TypedValueParser};

/// Parses a flag's value as the one of `all` that has that name.
pub(crate) fn one_of<T: Copy + Send + Sync + 'static>(
    all: Vec<T>,
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().copied().map(name))
        .map(move |word| *all.iter().find(|one| name(**one) == word).expect("it is a listed name"))
}
