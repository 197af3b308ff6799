//! Finding where a word names a database: alone, after a flag, in a URL, a connection string or a
//! shell's command line.

use std::ops::Range;
use std::path::{Path, PathBuf};

use blastradius_base::text::pattern;
use blastradius_engine::fixture::is_database;
use percent_encoding::percent_decode_str;

use super::variables;

/// How many of the places where a path could start are tried for each place where one could end.
const STARTS_TRIED: usize = 12;

#[derive(Debug)]
pub(super) struct Mention {
    /// The path alone, so that a URL keeps its own slashes and its query.
    pub(super) range: Range<usize>,
    /// The canonical path, if the file is here.
    pub(super) file: Option<PathBuf>,
}

pub(super) struct Finder<'a> {
    /// Where on this machine a path of the server's leads, if anywhere.
    pub(super) locate: &'a dyn Fn(&str) -> Option<PathBuf>,
    /// A canonical path that counts as a database whatever it is.
    pub(super) given: Option<&'a Path>,
}

impl Finder<'_> {
    /// `flag` is the word before this one.
    pub(super) fn mentions(&self, flag: &str, word: &str) -> Vec<Mention> {
        // `python -m app.db` names a module.
        if flag == "-m" {
            return Vec::new();
        }
        // Elsewhere a space is part of the path, and `/gone/my shop.db` must not lead to `shop.db`.
        let is_line = pattern!(r"^-[a-z]*c$").is_match(flag) || word.contains(" --");
        let starts = starts(word, is_line);
        let ends = pattern!(r#"[?#&;,"':)\s]|$"#).find_iter(word).map(|end| end.start());
        let mut mentions: Vec<Mention> = Vec::new();
        for end in ends {
            let from = mentions.last().map_or(0, |last| last.range.end);
            let open = &starts[starts.partition_point(|start| *start < from)..];
            let open = &open[..open.partition_point(|start| *start < end)];
            let open = &open[open.len().saturating_sub(STARTS_TRIED)..];
            let real = open.iter().find_map(|&start| {
                Some(Mention { range: start..end, file: Some(self.database(&word[start..end])?) })
            });
            let missing = || {
                let range = *open.last()?..end;
                let is_path = has_usual_ending(&word[range.clone()]) && !is_remote(&word[..end]);
                is_path.then_some(Mention { range, file: None })
            };
            mentions.extend(real.or_else(missing));
        }
        mentions
    }

    fn database(&self, path: &str) -> Option<PathBuf> {
        // The extra slashes are a URL's.
        if path.starts_with("//") {
            return None;
        }
        let real = |path: &str| {
            let file = (self.locate)(path)?.canonicalize().ok().filter(|file| file.is_file())?;
            let counts = Some(&*file) == self.given || has_usual_ending(path) || is_database(&file);
            counts.then_some(file)
        };
        real(path).or_else(|| real(&percent_decode_str(path).decode_utf8().ok()?))
    }
}

fn has_usual_ending(path: &str) -> bool {
    pattern!(r"(?i-u)\.(db|db3|s3db|sqlite|sqlite3)$").is_match(path)
}

/// Whether a text ends inside a URL that leads to another machine.
fn is_remote(text: &str) -> bool {
    pattern!(r"(?i)\b(https?|wss?|libsql|postgres(ql)?|mysql|redis)(\+\w+)?://\S*$").is_match(text)
}

/// The places where a path could start, in order.
fn starts(word: &str, is_line: bool) -> Vec<usize> {
    let variables: Vec<Range<usize>> = variables::left_in(word).map(|v| v.range()).collect();
    let mut starts = vec![0];
    for found in pattern!(r#":/{2,3}|[=:,;"'(\s]"#).find_iter(word) {
        let is_drive = found.as_str() == ":" && word[found.end()..].starts_with('\\');
        let in_variable = variables.iter().any(|variable| variable.contains(&found.start()));
        if is_drive || in_variable || found.as_str().trim().is_empty() && !is_line {
            continue;
        }
        // After `sqlite://` some servers take a third slash for the root, and others pass over it.
        if found.as_str() == ":///" {
            starts.push(found.end() - 1);
        }
        starts.push(found.end());
    }
    starts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_path_is_taken_wherever_it_stands() {
        let dir = tempfile::tempdir().unwrap();
        for name in ["shop.db", "a,b (1).db"] {
            std::fs::write(dir.path().join(name), "").unwrap();
        }
        std::fs::write(dir.path().join("History"), b"SQLite format 3\0").unwrap();
        let finder = Finder { locate: &|path| Some(dir.path().join(path)), given: None };
        // Brackets mark a file that is found, and angle brackets one that is missing.
        let words = [
            "--db=[./shop.db]",
            "[DIR/a,b (1).db]",
            "[History]",
            "sqlite:///[DIR/shop.db]",
            "sqlite://[DIR/shop.db]?mode=ro",
            "sqlite+aiosqlite:///[./shop.db]",
            "jdbc:sqlite:[shop.db]",
            "file://[DIR/a%2Cb%20%281%29.db]",
            "Data Source=[shop.db];Mode=ReadOnly",
            r#"{"path":"[shop.db]","log":"<log.db>"}"#,
            "exec server --db '[DIR/a,b (1).db]' --x [shop.db]",
            "</gone/my shop.db>",
            r"<C:\Users\me\shop.db>",
            "sqlite:///</gone/shop.db>",
            "<${input:folder}/shop.db>",
            "https://example.org/shop.db",
            "shop.db.bak",
        ];
        for marked in words {
            let marked = marked.replace("DIR", dir.path().to_str().unwrap());
            let mut word = marked.replace(['[', ']', '<', '>'], "");
            for Mention { range, file } in finder.mentions("", &word).into_iter().rev() {
                word.insert(range.end, if file.is_some() { ']' } else { '>' });
                word.insert(range.start, if file.is_some() { '[' } else { '<' });
            }
            assert_eq!(word, marked);
        }
    }
}
