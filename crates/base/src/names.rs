//! Turning names that come from files and servers into paths and hashes.

use xxhash_rust::xxh3::xxh3_128;

/// One plain ASCII path component. Different names stay different, even where case is ignored.
pub fn slug(name: &str) -> String {
    let plain = plain(name).to_lowercase();
    if plain == name { plain } else { format!("{plain}-{}", &hash(name.as_bytes())[..8]) }
}

/// The nearest plain ASCII path component.
pub fn plain(name: &str) -> String {
    let keep = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '-' };
    let text: String = deunicode::deunicode(name).chars().map(keep).take(80).collect();
    match text.trim_matches(['.', '-']) {
        "" => "unnamed".to_owned(),
        text => text.to_owned(),
    }
}

/// Tells accidental differences apart. It is no signature.
pub fn hash(bytes: &[u8]) -> String {
    format!("{:032x}", xxh3_128(bytes))
}

/// A value that no other database holds.
pub fn random() -> String {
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
}
