//! Telling a database's address from a file's path, so that no password is printed.

use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};

const KEYS: [&str; 11] = [
    "host", "hostaddr", "server", "port", "user", "username", "uid", "pwd", "dbname", "database",
    "service",
];

/// Whether `db` is meant as the address of a database server, however badly it is written. Such a
/// value may hold a password, so never print it.
pub fn is_address(db: &Path) -> bool {
    let text = db.to_string_lossy().to_ascii_lowercase();
    let ends_in_key = |before: &str| {
        let word = before.trim_end().rsplit(|c: char| !c.is_ascii_alphabetic()).next();
        word.is_some_and(|word| KEYS.contains(&word) || word.ends_with("password"))
    };
    let has_key = text.match_indices('=').any(|(at, _)| ends_in_key(&text[..at]));
    // One letter before a colon is a drive, as it is after `\\?\`.
    let has_scheme_or_login = text.split_once(':').is_some_and(|(before, after)| {
        let is_scheme = before.contains("postg") || before.ends_with("jdbc");
        before.len() > 1 && (after.starts_with('/') || after.contains('@') || is_scheme)
    });
    (has_key || has_scheme_or_login || text.contains("%3a") && text.contains('@')) && !db.exists()
}

/// How an error names what was given for `--db`. Only a file that exists, or a path with none of
/// the signs of an address, is quoted: an address that nobody foresaw may hold a password too.
pub fn printable(db: &Path) -> String {
    let is_safe = is_plain(&db.to_string_lossy()) || db.exists();
    if is_safe { format!("{db:?}") } else { "the path given for --db".to_owned() }
}

/// As `Parser::parse`, but its error does not quote a stray word that may be part of an address:
/// a shell splits `--db host=db password=…` unless it is in quotes.
pub fn parse_arguments<T: clap::Parser>() -> T {
    T::try_parse().unwrap_or_else(|mut error| {
        let word = error.get(ContextKind::InvalidArg).map(ToString::to_string);
        if error.kind() == ErrorKind::UnknownArgument && word.is_some_and(|word| !is_plain(&word)) {
            error.insert(ContextKind::InvalidArg, ContextValue::String("…".to_owned()));
            let tip = "if it is part of an address, put the whole address in quotes";
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
        error.exit()
    })
}

fn is_plain(text: &str) -> bool {
    let has_drive = matches!(text.as_bytes(), [b'a'..=b'z' | b'A'..=b'Z', b':', b'/' | b'\\', ..]);
    !text[if has_drive { 2 } else { 0 }..].contains([':', '=', '@', '%', ';'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_way_of_writing_a_login_is_printed() {
        for address in [
            "postgresql://ann:s3cret@db/shop",
            "\"postgresql:/ann:s3cret@db/shop\"",
            "jdbc:postgresql://db/shop?password=s3cret",
            "mysql://ann:s3cret@db/shop",
            "host=db password = s3cret",
            "Server=db;Pwd=s3cret",
            "ann:s3cret@db/shop",
            "ann%3As3cret@db",
        ] {
            assert!(is_address(Path::new(address)), "{address}");
            assert!(!printable(Path::new(address)).contains("s3cret"), "{address}");
        }
        for unforeseen in ["ann/s3cret@db", "a:s3cret@db", "shop.db?key=s3cret", "db:ann:s3cret"] {
            assert!(!printable(Path::new(unforeseen)).contains("s3cret"), "{unforeseen}");
        }
    }

    #[test]
    fn a_missing_file_is_named() {
        for path in ["data/shop é.db", r"C:\data\shop.db", "C:/data/shop.db"] {
            assert!(!is_address(Path::new(path)) && printable(Path::new(path)).contains("shop"));
        }
    }
}
