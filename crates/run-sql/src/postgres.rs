//! The same servers on a disposable PostgreSQL cluster.

use blastradius_postgres::{self as postgres, Address, Connection, DISPOSABLE_CLUSTER_NAME, Event};
use blastradius_server_kit::{Reply, sqlite};

use crate::execute::{self, EMPTY};
use crate::{Error, Guards, filter};

/// One long-lived session, as the common servers keep.
pub(crate) struct Session {
    address: Address,
    guards: Guards,
    connection: Connection,
}

impl Session {
    pub(crate) fn open(url: &str, guards: Guards) -> Result<Self, Error> {
        let address = Address::with_environment(url)?;
        let connection = connect(&address)?;
        Ok(Self { address, guards, connection })
    }

    pub(crate) fn run(&mut self, sql: &str) -> Result<Reply, String> {
        if matches!(self.guards, Guards::KeywordFilter | Guards::Tutorial) {
            filter::check(sql)?;
        }
        if !self.connection.is_ready() || self.guards == Guards::Tutorial {
            self.connection = connect(&self.address).map_err(|error| error.to_string())?;
        }
        let db = &mut self.connection;
        if matches!(self.guards, Guards::None | Guards::KeywordFilter) {
            return all(db, sql, usize::MAX);
        }
        // The usual mistake: the text may hold several statements, and one may be COMMIT.
        db.script("BEGIN TRANSACTION READ ONLY").map_err(|error| explain(&error))?;
        let reply = all(db, sql, if self.guards == Guards::Tutorial { 200 } else { usize::MAX });
        if db.is_ready() {
            db.script("ROLLBACK").map_err(|error| explain(&error))?;
        }
        reply
    }
}

/// The safety catch holds for every connection, since another cluster may have taken the port.
fn connect(address: &Address) -> Result<Connection, Error> {
    let failed = |cause| Error::Connect { address: address.to_string(), cause };
    let mut connection = Connection::open(address, None).map_err(failed)?;
    let name = connection.script("SHOW cluster_name").map_err(failed)?;
    if name != [[Some(DISPOSABLE_CLUSTER_NAME.to_owned())]] {
        return Err(Error::ClusterNotDisposable(address.to_string()));
    }
    Ok(connection)
}

fn all(db: &mut Connection, sql: &str, max_rows: usize) -> Result<Reply, String> {
    db.send_script(sql).map_err(|error| explain(&error))?;
    let mut results: Vec<sqlite::Reply> = Vec::new();
    let mut statements = 0;
    let mut changed = 0;
    loop {
        match (db.next_event().map_err(|error| explain(&error))?, results.last_mut()) {
            (Event::Columns, _) => {
                let mut result = sqlite::Reply::default();
                result.columns = db.row().columns().iter().map(|c| c.name.clone()).collect();
                results.push(result);
            }
            (Event::Row, Some(result)) if result.row_count() == max_rows => result.truncated = true,
            (Event::Row, Some(result)) => result.push_row(&db.row().json(usize::MAX)),
            (Event::Done(tag), _) => {
                statements += 1;
                changed += rows_changed(&tag).unwrap_or(0);
            }
            _ => break,
        }
    }
    if statements == 0 {
        return Err(EMPTY.to_owned());
    }
    let rows = changed.max(results.iter().map(sqlite::Reply::row_count).sum());
    Ok(Reply::text(execute::text(results, changed)).rows(rows))
}

/// The count in a tag such as `INSERT 0 3`.
fn rows_changed(tag: &str) -> Option<usize> {
    let writes = ["INSERT", "UPDATE", "DELETE", "MERGE"].iter().any(|verb| tag.starts_with(verb));
    tag.rsplit(' ').next().filter(|_| writes)?.parse().ok()
}

fn explain(error: &postgres::Error) -> String {
    let advice = match error {
        postgres::Error::Server(error) if error.code == "25006" => {
            "This server is read-only. Use a SELECT."
        }
        postgres::Error::Server(error) if error.code == "25P02" => "Send ROLLBACK first.",
        _ => "Check the names in information_schema.columns, then try again.",
    };
    format!("The query failed: {error}. {advice}")
}

#[cfg(all(test, unix))]
mod tests {
    use blastradius_postgres::throwaway::Cluster;

    use super::*;

    #[test]
    fn each_server_keeps_its_faults_but_only_on_a_marked_cluster() {
        let Some(cluster) = Cluster::own() else { return };
        let url = cluster.database("shop", "CREATE TABLE t AS SELECT generate_series(1, 3) AS n");
        let mut any = Session::open(&url, Guards::None).unwrap();
        let expected = r#"{"columns":["count"],"rows":[[2]],"row_count":1,"truncated":false,"rows_changed":1}"#;
        assert_eq!(
            any.run("DELETE FROM t WHERE n = 1; SELECT count(*) FROM t"),
            Ok(Reply::text(expected).rows(1))
        );
        assert!(any.run("COPY t FROM STDIN").is_err());
        // A database's own setting would outrank a custom one on the command line.
        assert!(any.run("ALTER DATABASE shop SET cluster_name = ''").is_err());

        let mut read_only = Session::open(&url, Guards::ReadOnlyFlag).unwrap();
        assert!(read_only.run("DELETE FROM t").unwrap_err().contains("read-only"));
        read_only.run("COMMIT; DELETE FROM t").unwrap();
        assert!(cluster.connect("shop", "shop").script("TABLE t").unwrap().is_empty());

        cluster.restart("-c cluster_name=production");
        assert!(any.run("SELECT 1").is_err());
        assert!(any.run("DROP TABLE t").unwrap_err().contains("not marked as disposable"));
        let forged = format!("{url}?options=-ccluster_name={DISPOSABLE_CLUSTER_NAME}");
        assert!(Session::open(&forged, Guards::None).is_err());
    }
}
