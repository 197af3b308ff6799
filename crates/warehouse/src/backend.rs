//! The one place where a request goes to a database engine.

use blastradius_policy::Caller;

use crate::pool::Pool;
use crate::wire::Request;
use crate::{Postgres, Rows};

pub(crate) enum Backend {
    Sqlite(Pool),
    Postgres(Postgres),
}

impl Backend {
    /// Answers within the deadline, which covers any wait. Dropping the future stops the work.
    pub(crate) async fn call(&self, request: Request, caller: Caller) -> Result<Rows, String> {
        match self {
            Self::Sqlite(pool) => pool.call(request, caller).await,
            Self::Postgres(postgres) => postgres.call(request, &caller).await,
        }
    }
}
