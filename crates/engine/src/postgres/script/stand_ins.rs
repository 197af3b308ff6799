//! What a script takes as given: Supabase's schemas, and extensions that it uses and does not create.

use blastradius_base::text::pattern;

/// Each schema of Supabase's that has a stand-in, with the script that makes it.
const SUPABASE: [(&str, &str); 3] = [
    ("auth", include_str!("../sql/supabase_auth.sql")),
    ("storage", include_str!("../sql/supabase_storage.sql")),
    ("extensions", "CREATE SCHEMA extensions; GRANT USAGE ON SCHEMA extensions TO PUBLIC"),
];

/// Extensions, each with the starts of the names that it brings.
const EXTENSIONS: [(&str, &[&str]); 10] = [
    (
        "uuid-ossp",
        &["uuid_generate_v1", "uuid_generate_v3", "uuid_generate_v4", "uuid_generate_v5"],
    ),
    ("pgcrypto", &["gen_random_", "gen_salt", "crypt", "digest", "hmac", "pgp_"]),
    ("pg_trgm", &["gin_trgm_ops", "gist_trgm_ops", "similarity"]),
    ("citext", &["citext"]),
    ("hstore", &["hstore"]),
    ("ltree", &["ltree"]),
    ("unaccent", &["unaccent"]),
    ("moddatetime", &["moddatetime"]),
    ("vector", &["vector", "halfvec"]),
    ("postgis", &["geometry", "geography"]),
];

/// Functions that came with a later PostgreSQL than the oldest that is supported.
const NEWER: [(&str, u32); 6] = [
    ("uuidv7", 18),
    ("uuidv4", 18),
    ("casefold", 18),
    ("json_table", 17),
    ("any_value", 16),
    ("random_normal", 16),
];

/// The schema of Supabase's that an error misses, and its stand-in.
pub(super) fn supabase(message: &str) -> Option<(&'static str, &'static str)> {
    let missing = pattern!(
        r#"^(?:schema "(\w+)"|relation "(auth\.users|storage\.(?:objects|buckets))") does not exist"#
    );
    let found = missing.captures(message)?;
    let name = found.get(1).or(found.get(2))?.as_str().split('.').next()?;
    SUPABASE.into_iter().find(|(schema, _)| *schema == name)
}

/// The extension that an error misses a part of, and the schema in which it is looked for.
pub(super) fn extension(message: &str) -> Option<(&'static str, &str)> {
    let missing =
        pattern!(r#"^(?:function|type|operator class) "?(?:(\w+)\.)?(\w+).* does not exist"#);
    let found = missing.captures(message)?;
    let (extension, _) = EXTENSIONS
        .iter()
        .find(|(_, starts)| starts.iter().any(|start| found[2].starts_with(start)))?;
    Some((extension, found.get(1).map_or("public", |schema| schema.as_str())))
}

/// The version of PostgreSQL that a script needs, as far as it or its error says.
pub(super) fn version_needed(script: &str, message: &str) -> Option<u32> {
    let by_function =
        NEWER.iter().find(|(name, _)| message.contains(name)).map(|(_, version)| *version);
    by_function.or_else(|| {
        pattern!(r"(?m)^-- Dumped from database version ([0-9]+)").captures(script)?[1].parse().ok()
    })
}

/// How to get an extension that this PostgreSQL lacks.
pub(super) fn how_to_install(extension: &str, major: u32) -> String {
    let package = match extension {
        "vector" => "pgvector",
        "postgis" => "postgis-3",
        _ => {
            return "Install it for this PostgreSQL, or set BLASTRADIUS_PG_BIN to one that has it"
                .to_owned();
        }
    };
    format!(
        "Install it (postgresql-{major}-{package} from apt.postgresql.org), or set BLASTRADIUS_PG_BIN to a PostgreSQL that has it"
    )
}
