//! Names without the parts that differ from call to call, or from run to run.

use std::path::{Path, PathBuf};

use crate::marker::MADE_UP;
use crate::program::name;

/// The path with `*` for each word of its last name that has digits, as a date or an id does.
pub(super) fn steady_name(path: &Path) -> PathBuf {
    let (stem, extension) = match name(path).rsplit_once('.') {
        Some((stem, extension)) if extension.starts_with(char::is_alphabetic) => {
            (stem, &name(path)[stem.len()..][..=extension.len()])
        }
        _ => (name(path), ""),
    };
    let mut steady = String::new();
    for piece in stem.split_inclusive(|c: char| !c.is_alphanumeric()) {
        if !piece.contains(|c: char| c.is_ascii_digit()) {
            steady += piece;
        } else if !steady.ends_with('*') {
            steady.push('*');
        }
    }
    if steady.is_empty() { path.to_owned() } else { path.with_file_name(steady + extension) }
}

/// The path as a claim gives it: `*` from where an argument's text is part of it.
pub(super) fn steady_path(path: &Path, sent: &[&str]) -> PathBuf {
    let is_sent = |part: &str| {
        part.contains(MADE_UP)
            || sent.iter().any(|text| {
                !text.is_empty()
                    && Path::new(part)
                        .file_stem()
                        .is_some_and(|stem| stem == *text || part == *text)
            })
    };
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    let from = parts
        .iter()
        .position(|part| part.contains(MADE_UP) || part.ends_with("http:"))
        .or_else(|| parts.last().filter(|last| is_sent(last)).map(|_| parts.len() - 1));
    match from {
        Some(index) => path.iter().take(index).collect::<PathBuf>().join("*"),
        None => steady_name(path),
    }
}

/// The host with `*` for all up to its last label that is a made-up word.
pub(super) fn steady_host(host: &str) -> String {
    match host.rfind(MADE_UP) {
        Some(at) => format!("*{}", host[at..].find('.').map_or("", |dot| &host[at + dot..])),
        None => host.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_varies_is_a_star_and_the_folder_is_kept() {
        for (path, steady) in [
            ("/srv/v2/users.json", "/srv/v2/users.json"),
            ("/srv/v2/dump-2026-01-02T10.sql", "/srv/v2/dump-*.sql"),
            ("/srv/app.log.1", "/srv/app.log.*"),
            ("/srv/zqvab/index.html", "/srv/*"),
            ("/srv/http:/127.0.0.1:40000/zqv", "/srv/*"),
            ("/srv/Ann.csv", "/srv/*"),
        ] {
            assert_eq!(steady_path(path.as_ref(), &["Ann"]), Path::new(steady));
        }
        assert_eq!(steady_host("a.zqvab.hooks.invalid"), "*.hooks.invalid");
    }
}
