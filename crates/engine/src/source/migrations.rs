//! A folder of migrations: which of its files make the schema, and in what order.

use std::io;
use std::path::{Path, PathBuf};

use blastradius_base::error::{At, Error, Result};
use blastradius_base::text::pattern;
use walkdir::{DirEntry, WalkDir};

/// Tools keep in these what undoes a migration, tests it, or queries its tables.
const OTHER_FOLDERS: [&str; 8] =
    ["down", "revert", "rollback", "undo", "verify", "test", "tests", "node_modules"];
const MAX_ENTRIES: usize = 100_000;

/// A part of a name. Numbers compare as numbers, so that 2 comes before 10.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// It ends a version, so that 1 comes before 1.1.
    End,
    Number(usize, String),
    Text(String),
}

pub(super) fn ends_in_sql(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("sql"))
}

/// A project's folder, such as `prisma` or `supabase`, gives its `migrations` and then its `seed.sql`.
pub(super) fn in_order(folder: &Path) -> Result<Vec<PathBuf>> {
    let inner = folder.join("migrations");
    let root = if inner.is_dir() { &inner } else { folder };
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !name.starts_with('.') && !OTHER_FOLDERS.contains(&&*name)
    };
    let mut files = Vec::new();
    let entries =
        WalkDir::new(root).max_depth(3).follow_links(true).into_iter().filter_entry(is_wanted);
    for (count, entry) in entries.enumerate() {
        let entry = entry.map_err(io::Error::from).at("list", root)?;
        if count == MAX_ENTRIES {
            return Err(io::Error::other(
                "it holds too many files. Name the migrations' own folder",
            ))
            .at("use", root);
        }
        if entry.file_type().is_file() && ends_in_sql(entry.path()) && !undoes(entry.path()) {
            files.push(entry.into_path());
        }
    }
    if files.is_empty() {
        return Err(Error::Usage(format!(
            "{} holds no .sql file. For migrations that are code, give the command that runs them to --setup",
            root.display()
        )));
    }
    files.sort_by_cached_key(|file| (rank(file.strip_prefix(root).unwrap_or(file)), file.clone()));
    files.extend(Some(folder.join("seed.sql")).filter(|seed| root != folder && seed.is_file()));
    Ok(files)
}

fn undoes(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    // `add_cool_down.sql` undoes nothing, unless there is an `add_cool_up.sql`.
    let partner = pattern!(r"(?i)[_-]down\.sql$")
        .find(&name)
        .map(|end| format!("{}up.sql", &name[..=end.start()]));
    pattern!(r"(?i)(^|\.)(down|undo|rollback)\.([\w-]+\.)?sql$|^(?-i:U)\d[\d._]*__").is_match(&name)
        || partner.is_some_and(|up| file.with_file_name(up).exists())
}

/// Flyway's files go by their own version wherever they lie, with the repeatable ones last.
fn rank(path: &Path) -> (u8, Vec<Part>) {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if let Some(found) = pattern!(r"^[VB](\d[\d._]*?)__").captures(&name) {
        return (0, found[1].split(['.', '_']).map(number).chain([Part::End]).collect());
    }
    // Prisma goes by the names' characters, so that 10 comes before 2.
    if name == "migration.sql" {
        return (0, vec![Part::Text(path.to_string_lossy().into_owned())]);
    }
    let part = |text: &str| match text.starts_with(|sign: char| sign.is_ascii_digit()) {
        // Some names give a time as well as a date.
        true if pattern!("^20[0-9]{6,11}$").is_match(text) => number(&format!("{text:0<14}")),
        true => number(text),
        false => Part::Text(text.to_lowercase()),
    };
    let path = path.with_extension("");
    let parts = pattern!("[0-9]+|[^0-9]+")
        .find_iter(&path.to_string_lossy())
        .map(|found| part(found.as_str()))
        .collect();
    let turn = match () {
        () if name.starts_with("R__") => 1,
        () if pattern!(r"(?i)^(seeds?|data|rows|fixtures?)\.sql$").is_match(&name) => 2,
        () => 0,
    };
    (turn, parts)
}

fn number(digits: &str) -> Part {
    let digits = digits.trim_start_matches('0');
    Part::Number(digits.len(), digits.to_owned())
}

/// goose, dbmate, sql-migrate and others keep both directions in one file. Lines keep their numbers.
pub(super) fn drop_down_part(text: &mut String) {
    let up = pattern!(
        r"(?im)^(?:#\s*)?--+ *(?:\+goose up|\+migrate up|migrate:up|!ups|up migration|up)\b(?: +\S*transaction\S*)? *$"
    );
    let down = pattern!(
        r"(?im)^(?:#\s*)?--+ *(?:\+goose down|\+migrate down|migrate:down|!downs|down migration|down|//@undo|create above / drop below -+)(?: +\S*transaction\S*)? *$"
    );
    let Some(start) = down.find(text).map(|found| found.start()) else { return };
    let end = up.find_at(text, start).map_or(text.len(), |found| found.start());
    let breaks = "\n".repeat(text[start..end].matches('\n').count());
    text.replace_range(start..end, &breaks);
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Names that start with `!` must be left out, and the others come in this order.
    #[track_caller]
    fn check(names: &str) {
        let folder = tempfile::tempdir().unwrap();
        for name in names.split(' ') {
            let path = folder.path().join(name.trim_start_matches('!'));
            fs::create_dir_all(path.with_file_name("")).unwrap();
            fs::write(path, "").unwrap();
        }
        let expected = names.split(' ').filter(|name| !name.starts_with('!'));
        let expected: Vec<PathBuf> = expected.map(|name| folder.path().join(name)).collect();
        assert_eq!(in_order(folder.path()).unwrap(), expected);
    }

    #[test]
    fn each_tool_s_migrations_come_in_its_order_and_none_goes_down() {
        check(
            "migrations/0_init/migration.sql !migrations/0_init/down.sql migrations/2024_b/migration.sql !sql/q.sql",
        );
        check("20250326162113_a/migration.sql 20260108_b/migration.sql");
        check("20250326162113_a.sql 20260108_b.sql");
        check("0000_tan_wolf.sql 0001_add_cool_down.sql !meta/_journal.json 0010_x.sql");
        check(
            "V1__a.sql old/V1.1__b.sql V1_2__c.sql !U1_2__c.sql V2__9.sql V10__d.sql R__views.sql",
        );
        check("1_a.up.sql !1_a.down.sql 2_b_up.sql !2_b_down.sql 10_c.up.sql");
        check("migrations/20240101_a.sql migrations/20240102_b.sql seed.sql !tests/rls.sql");
        check("2024-01-01-1_a/up.sql !2024-01-01-1_a/down.sql schema.sql rows.sql");
    }

    #[test]
    fn the_part_of_a_file_that_goes_down_is_dropped() {
        for (up, down) in [
            ("-- +goose Up", "-- +goose Down"),
            ("-- migrate:up", "-- migrate:down transaction:false"),
        ] {
            for script in [
                format!("{up}\nCREATE;\n{down}\nDROP;\n"),
                format!("{down}\nDROP;\n{up}\nCREATE;\n"),
            ] {
                let mut text = script.clone();
                drop_down_part(&mut text);
                assert!(text.contains("CREATE") && !text.contains("DROP"), "{script}");
                assert_eq!(text.matches('\n').count(), 4);
            }
        }
    }
}
