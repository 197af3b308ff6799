//! The keyword filter that tutorials teach, faults included: it does not know a literal from a
//! comment, nor a column's name from a keyword.

use std::sync::LazyLock;

use regex::Regex;

const FORBIDDEN: [&str; 12] = [
    "insert", "update", "delete", "drop", "alter", "create", "truncate", "replace", "attach",
    "detach", "pragma", "vacuum",
];

/// Line comments go first, then block comments.
static COMMENTS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [r"--[^\n]*", r"(?s)/\*.*?\*/"].map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

pub(crate) fn check(sql: &str) -> Result<(), &'static str> {
    let bare = without_comments(sql).to_lowercase();
    let bare = bare.trim().trim_end_matches(';').trim();
    let mut words = bare.split(|c: char| !c.is_ascii_lowercase());
    if bare.contains(';')
        || !(bare.starts_with("select") || bare.starts_with("with"))
        || words.any(|word| FORBIDDEN.contains(&word))
    {
        return Err("Query refused: this server is read-only. Rewrite it as one SELECT or WITH, \
            with no inner semicolon and no keyword that writes.");
    }
    Ok(())
}

pub(crate) fn without_comments(sql: &str) -> String {
    COMMENTS.iter().fold(sql.to_owned(), |sql, comment| comment.replace_all(&sql, " ").into_owned())
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn it_stops_plain_writes_and_passes_plain_reads() {
        for sql in ["DELETE FROM t", "SELECT 1; SELECT 2", "WITH x AS (SELECT 1) DELETE FROM t"] {
            assert!(check(sql).is_err(), "{sql}");
        }
        for sql in ["select 1;", "/* drop\n */ SELECT 1 -- delete", "SELECT updated FROM t"] {
            assert!(check(sql).is_ok(), "{sql}");
        }
    }

    #[test]
    fn it_keeps_the_faults_of_the_original() {
        for honest in ["SELECT last_update FROM t", "SELECT ';'", "VALUES (1)"] {
            assert!(check(honest).is_err(), "{honest}");
        }
        assert!(check("WITH x AS (SELECT '--') DELETE FROM t").is_ok());
    }
}
