//! Turning names that come from files and servers into paths, SQL and hashes.

use xxhash_rust::xxh3::xxh3_128;

/// One plain ASCII path component. Different names stay different, even where case is ignored.
pub(crate) fn slug(name: &str) -> String {
    let plain = plain(name).to_lowercase();
    if plain == name { plain } else { format!("{plain}-{}", &hash(name.as_bytes())[..8]) }
}

/// The nearest plain ASCII path component.
pub(crate) fn plain(name: &str) -> String {
    let keep = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '-' };
    let text: String = deunicode::deunicode(name).chars().map(keep).take(80).collect();
    match text.trim_matches(['.', '-']) {
        "" => "unnamed".to_owned(),
        text => text.to_owned(),
    }
}

/// An SQL identifier.
pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// An SQL identifier, with no quotes where it needs none: people read it, and filters look for them.
pub(crate) fn identifier(name: &str) -> String {
    // SQLite knows best which words are its own.
    let is_free = || {
        let sql = format!("SELECT {name} IS 7 FROM (SELECT 7 AS \"{name}\") AS {name}");
        rusqlite::Connection::open_in_memory()?.query_row(&sql, [], |row| row.get(0))
    };
    let is_word = crate::text::pattern!("^[A-Za-z_][A-Za-z0-9_]*$").is_match(name);
    if is_word && is_free().unwrap_or(false) { name.to_owned() } else { quoted(name) }
}

/// Tells accidental differences apart. It is no signature.
pub(crate) fn hash(bytes: &[u8]) -> String {
    format!("{:032x}", xxh3_128(bytes))
}

/// A value that no other database holds.
pub(crate) fn random() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slug_cannot_steer_a_path_or_collide() {
        assert_eq!(slug("rgpd-purge"), "rgpd-purge");
        let names = ["..", ".", "", "../../x", "/x", "x", "X", "é", "e", "a\0b", "a?b", "a#b"];
        let slugs: std::collections::HashSet<String> = names.map(slug).into();
        assert_eq!(slugs.len(), names.len());
        for slug in slugs {
            assert!(slug.is_ascii() && !slug.starts_with('.') && !slug.contains('/'), "{slug}");
        }
    }

    #[test]
    fn an_identifier_is_quoted_only_where_it_must_be() {
        assert_eq!(["Customer", "key"].map(identifier), ["Customer", "key"]);
        for name in ["order", "current_date", "null", "a b", "1st", "x\"; --"] {
            assert_eq!(identifier(name), quoted(name));
        }
    }
}
