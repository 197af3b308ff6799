use super::*;
use crate::Limits;

/// A query that leaves the shorter way still gets its answer, so only this can tell which it took.
#[test]
fn plain_totals_take_the_shorter_way_and_what_depends_on_order_does_not() {
    let real = Connection::open_in_memory().unwrap();
    let schema = "CREATE TABLE a(id INTEGER PRIMARY KEY, org INT, kind TEXT, price REAL);
        CREATE TABLE b(a INT REFERENCES a, n INT); CREATE TABLE c(n INT, pin);
        CREATE INDEX by_pin ON c(n, pin)";
    real.execute_batch(schema).unwrap();
    let policy = Policy::parse("p", "never_read = ['c.pin']\n[rows]\na = 'org = 1'").unwrap();
    let (_db, shield) =
        raise(real, &policy, &Settings::new("".as_ref(), Limits::default())).unwrap();
    let is_short = |sql| shield.totals(sql, |_| Some(true)).is_some();
    for sql in [
        "SELECT count(*) FROM c",
        "SELECT sum(price) p, count(DISTINCT n) FROM a x LEFT JOIN b ON b.a = x.id WHERE n IN (1, -2)",
        "SELECT kind, sum(n) AS s FROM a JOIN b ON a = id GROUP BY 1 ORDER BY s DESC LIMIT 3;",
    ] {
        assert!(is_short(sql), "{sql}");
    }
    for sql in [
        "SELECT sum(n) FROM c",
        "SELECT count(*) FROM c GROUP BY n ORDER BY sum(n)",
        "SELECT kind, count(*) FROM a",
        "SELECT price, count(*) FROM a GROUP BY price",
        "SELECT count(*) FROM a GROUP BY kind ORDER BY id",
        "SELECT count(*) FROM a WHERE abs(id) > 1",
    ] {
        assert!(!is_short(sql), "{sql}");
    }
}
