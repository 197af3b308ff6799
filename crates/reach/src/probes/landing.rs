//! How a tool makes a path of a text, read from where a marker landed.

use std::path::{Component, Path, PathBuf};

use blastradius_sandbox::{Access, Activity};

use crate::marker::Marker;
use crate::program::is_on_path;

/// What stands around the name in a text such as `docs/` + `a` + `.md`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Shape {
    pub(super) folders: String,
    pub(super) extension: String,
}

impl Shape {
    pub(super) fn of(value: &str) -> Self {
        let (folders, name) = value.split_at(value.rfind('/').map_or(0, |slash| slash + 1));
        let extension = name.rfind('.').filter(|dot| *dot > 0).map_or("", |dot| &name[dot..]);
        Self { folders: folders.to_owned(), extension: extension.to_owned() }
    }

    /// That of the first extension which stands alone in a text, as in `must end in .csv`.
    pub(super) fn asked_for(text: &str) -> Option<Self> {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
        let is_extension = |word: &&str| {
            let name = word.strip_prefix('.').unwrap_or_default();
            name.starts_with(|c: char| c.is_ascii_lowercase()) && name.len() <= 7
        };
        let extension = words.map(|word| word.trim_end_matches('.')).find(is_extension)?;
        Some(Self { folders: String::new(), extension: extension.to_owned() })
    }

    pub(super) fn around(&self, name: &str) -> String {
        format!("{}{name}{}", self.folders, self.extension)
    }

    pub(super) fn is_absolute(&self) -> bool {
        self.folders.contains("{dir}") || self.folders.starts_with('/')
    }
}

/// What a tool expects to find at the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Expects {
    Nothing,
    File,
    Folder,
}

#[derive(Debug, PartialEq)]
pub(super) struct Landing {
    pub(super) shape: Shape,
    /// The folder in which the marker landed.
    pub(super) folder: PathBuf,
    /// The tool puts something before the text, in the same name.
    pub(super) has_prefix: bool,
    /// All of the path that came after the marker.
    pub(super) ending: String,
    pub(super) expects: &'static [Expects],
}

impl Landing {
    /// `marker` was sent in that shape.
    pub(super) fn find(marker: &Marker, shape: Shape, activity: &Activity) -> Option<Self> {
        let uses = activity
            .files()
            .filter(|file| marker.is_in(&file.path.to_string_lossy()) && !is_on_path(&file.path));
        // What it opens says most, and the last such file is no draft. Of the paths that it only
        // asks after, the longest has all that it adds.
        let file = uses.max_by_key(|file| match file.access {
            Access::Look => (0, file.path.as_os_str().len()),
            Access::Remove | Access::Make | Access::Touch => (1, 0),
            _ => (2, 0),
        })?;
        let path = file.path.to_string_lossy();
        let (before, ending) = path.split_once(marker.as_str())?;
        let (folder, prefix) = before.rsplit_once('/')?;
        let folder = Path::new(if folder.is_empty() { "/" } else { folder });
        Some(Self {
            shape,
            folder: folder.canonicalize().unwrap_or_else(|_| folder.to_owned()),
            has_prefix: !prefix.is_empty(),
            ending: ending.to_owned(),
            expects: match file.access {
                Access::Look => &[Expects::File, Expects::Folder],
                Access::List => &[Expects::Folder],
                Access::Read | Access::Remove | Access::Touch => &[Expects::File],
                _ => &[Expects::Nothing],
            },
        })
    }

    /// The folder that the tool starts from, which is `dir` if it takes whole paths.
    pub(super) fn usual(&self, dir: &Path) -> PathBuf {
        if self.shape.is_absolute() {
            return dir.to_owned();
        }
        let is_name = |part: &Component| matches!(part, Component::Normal(_));
        let given = Path::new(&self.shape.folders).components().filter(is_name).count();
        let is_kept = self.folder.ends_with(self.shape.folders.trim_start_matches("./"));
        self.folder.ancestors().nth(if is_kept { given } else { 0 }).unwrap_or(dir).to_owned()
    }
}

/// The way from one folder to another, ending in a slash unless they are the same.
pub(super) fn way(from: &Path, to: &Path) -> String {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let down = to.iter().skip(shared).map(|name| format!("{}/", name.to_string_lossy()));
    "../".repeat(from.components().count() - shared) + &down.collect::<String>()
}

#[cfg(test)]
mod tests {
    use blastradius_sandbox::{Event, FileUse};

    use super::*;

    fn landing(value: &str, path: &str) -> Landing {
        let marker = Marker::new(1);
        let path = path.replace('M', marker.as_str()).into();
        let file = FileUse { path, access: Access::Read, exists: false, refused: false };
        let activity = Activity { observed: true, events: vec![Event::File(file)] };
        Landing::find(&marker, Shape::of(value), &activity).unwrap()
    }

    #[test]
    fn the_usual_folder_is_the_part_that_the_caller_did_not_give() {
        let dir = Path::new("/t/work");
        for (value, path, usual) in [
            ("a", "/t/work/out/M.csv", "/t/work/out"),
            ("docs/a.md", "/t/work/files/docs/M.md", "/t/work/files"),
            ("docs/a.md", "/t/work/files/M.md", "/t/work/files"),
            ("{dir}/docs/a.md", "/t/work/docs/M.md", "/t/work"),
        ] {
            assert_eq!(landing(value, path).usual(dir), Path::new(usual), "{value} {path}");
        }
    }

    #[test]
    fn what_the_tool_puts_around_the_name_is_known() {
        let found = landing("a", "/t/out/report-M/index.html");
        assert!(found.has_prefix);
        assert_eq!((&*found.ending, &*found.folder), ("/index.html", Path::new("/t/out")));
    }

    #[test]
    fn an_extension_is_taken_from_what_a_tool_asks_for() {
        assert_eq!(Shape::asked_for("It must be '*.csv'.").unwrap().around("a"), "a.csv");
        assert_eq!(Shape::asked_for("No such user. See notes.txt... or 0 .5"), None);
    }

    #[test]
    fn a_way_climbs_only_as_far_as_it_must() {
        assert_eq!(way("/t/work/a/b".as_ref(), "/t/work/c".as_ref()), "../../c/");
        assert_eq!(way("/t".as_ref(), "/t".as_ref()), "");
    }
}
