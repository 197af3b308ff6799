//! The same tools on PostgreSQL. They need no worker, since the SQL runs in the database's server.

#[cfg(not(feature = "postgres"))]
mod absent;
mod flags;
#[cfg(feature = "postgres")]
mod present;

#[cfg(not(feature = "postgres"))]
pub use self::absent::Postgres;
pub use self::flags::PostgresFlags;
#[cfg(feature = "postgres")]
pub use self::present::Postgres;
