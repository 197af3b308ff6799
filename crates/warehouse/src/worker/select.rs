//! Running a client's query.

use super::advice::{Failure, message};
use super::guard::Guarded;
use super::rows;
use crate::Limits;
use crate::wire::Text;

pub(super) fn select(db: &Guarded, sql: &str, limits: &Limits) -> Result<Text, Failure> {
    match run(db, sql, limits) {
        // The "text" may be in an old view, which the client cannot mend. Backticks never make a
        // string, so if the query compiles with those, its own double quotes are all real names.
        Err(Failure::Sqlite(error)) if message(&error).contains("no such column: \"") => db
            .with_quoted_strings(|| {
                db.prepare_read(&sql.replace('"', "`"))?;
                run(db, sql, limits)
            }),
        result => result,
    }
}

fn run(db: &Guarded, sql: &str, limits: &Limits) -> Result<Text, Failure> {
    let mut statement = db.prepare_read(sql)?;
    // A query finds out that the schema has changed when it runs, which an explained one never does.
    if statement.is_explain() != 0 {
        db.read_schema(limits.lock_wait())?;
        statement = db.prepare_read(sql)?;
    }
    let reply = rows::collect(&mut statement, limits)?;
    Ok(Text { json: reply.text(), rows: reply.row_count() })
}
