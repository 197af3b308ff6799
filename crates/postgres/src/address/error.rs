//! What is wrong with an address.

/// What is wrong with an address. It quotes no part of it, since any part may be a stray password.
#[derive(Debug, thiserror::Error)]
pub enum AddressError {
    #[error(
        "the PostgreSQL address {0}. Write it as postgresql://USER@HOST:PORT/DATABASE or as \
         \"host=HOST user=USER dbname=DATABASE\", with the password in PGPASSWORD"
    )]
    Malformed(&'static str),
    #[error(
        "the PostgreSQL address has a parameter that libpq does not know{}",
        .nearest.map(|name| format!(". Did you mean {name}?")).unwrap_or_default()
    )]
    UnknownParameter { nearest: Option<&'static str> },
    #[error("in the PostgreSQL address or its PG variable, {name} must be {expected}")]
    BadValue { name: &'static str, expected: String },
    #[error(
        "the PostgreSQL address or a PG variable asks for {0}, which this client cannot honour. \
         Remove it if you can do without"
    )]
    Unsupported(&'static str),
}
