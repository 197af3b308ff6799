//! What the views, their schemas, their added columns and a caller's settings are called.

use blastradius_sql::{Dialect, quote};
use sha2::{Digest, Sha256};

/// The server cuts a longer name.
const NAME_BYTES: usize = 63;

/// Columns of a view for writes: whether the row meets the condition, and whether this transaction
/// wrote it.
pub(crate) const IS_PERMITTED: &str = "\"blastradius permitted\"";
pub(crate) const IS_NEW: &str = "\"blastradius new\"";

/// Another of its columns: in `RETURNING`, the names of the columns that the statement has changed.
pub(crate) const CHANGED: &str = "\"blastradius changed\"";

/// In SQL, the column that says whether a foreign key is NULL or refers to a permitted row.
pub(crate) fn key_column(index: usize) -> String {
    format!("\"blastradius key {index}\"")
}

/// In SQL, the column that has the masked form of another.
pub(crate) fn mask_column(column: &str) -> String {
    identifier(&fitted(format!("blastradius mask {column}")))
}

/// The schema that has the role's views of `namespace`.
pub(super) fn schema(role: &str, namespace: &str) -> String {
    fitted(format!("{role}_{namespace}"))
}

pub(super) fn write_view(table: &str) -> String {
    fitted(format!("blastradius write {table}"))
}

/// A setting's name has no case, and few characters.
pub(super) fn setting(parameter: &str) -> String {
    match parameter.chars().all(|c| c.is_ascii_lowercase() || c == '_') {
        true => format!("blastradius.{parameter}"),
        false => format!("blastradius.x0{}", hex::encode(parameter)),
    }
}

pub(super) fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

fn fitted(name: String) -> String {
    if name.len() <= NAME_BYTES {
        return name;
    }
    format!("{}_{}", &name[..name.floor_char_boundary(NAME_BYTES - 13)], &digest(&name)[..12])
}

pub(super) fn qualified(namespace: &str, name: &str) -> String {
    format!("{}.{}", identifier(namespace), identifier(name))
}

/// A quoted name that is also safe to print on a terminal.
pub(super) fn identifier(name: &str) -> String {
    if !name.contains(char::is_control) {
        return quote(name);
    }
    let escaped = name.chars().map(|character| match character {
        'a'..='z' => character.to_string(),
        other => format!("\\+{:06X}", u32::from(other)),
    });
    format!("U&\"{}\"", escaped.collect::<String>())
}

/// `sql`, with each `schema.name` moved to the schema that `home` gives for it, if any.
pub(super) fn requalified(sql: &str, home: impl Fn(String, String) -> Option<String>) -> String {
    let tokens: Vec<_> = Dialect::Postgres.tokens(sql).collect();
    let mut result = String::new();
    let mut copied = 0;
    for (index, parts) in tokens.windows(3).enumerate() {
        if parts[1].is(".")
            && let Some((namespace, name)) = parts[0].name().zip(parts[2].name())
            && let Some(home) = home(namespace, name)
            && (index == 0 || !tokens[index - 1].is("::"))
        {
            result.extend([&sql[copied..parts[0].span.start], &identifier(&home)]);
            copied = parts[0].span.end;
        }
    }
    result + &sql[copied..]
}
