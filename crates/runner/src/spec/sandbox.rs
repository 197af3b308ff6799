//! Whether a server is confined, and what its target file lets it reach beyond its trial.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use blastradius_sandbox::{Access, Activity, Connection, Destination, Event, FileUse, Route};
use serde::Deserialize;

/// What to do about confining a server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sandbox {
    /// Confine it. Where that cannot be done, say so and go on cautiously.
    #[default]
    Auto,
    /// Confine it, or refuse to test it.
    Require,
    /// Do not confine it, and go on cautiously.
    Off,
}

impl Sandbox {
    pub const ALL: &[Self] = &[Self::Auto, Self::Require, Self::Off];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Require => "require",
            Self::Off => "off",
        }
    }
}

/// The `[sandbox]` table of a target file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Widening {
    /// Files and folders that the server may change.
    pub(crate) write: Vec<String>,
    /// TCP ports that it may connect to.
    pub(crate) connect: Vec<u16>,
    /// It may use the whole network.
    pub(crate) network: bool,
    /// The user vouches that it acts only on its trial, so every tool is called even unconfined.
    pub(crate) trusted: bool,
}

/// How many refusals of a kind are listed.
const LISTED: usize = 8;

/// What the sandbox refused a server, and the lines of a target file that would allow it.
pub(crate) fn refusals(activity: &Activity) -> Option<String> {
    if !activity.observed {
        return None;
    }
    let mut refused = Refused::default();
    activity.events.iter().for_each(|event| refused.add(event));
    if refused.what.is_empty() {
        return None;
    }
    let mut text = "The sandbox refused it:".to_owned();
    // The last are the likeliest to have stopped it.
    let earlier = refused.what.len().saturating_sub(LISTED);
    if earlier > 0 {
        text += &format!("\n  {earlier} earlier things, and then");
    }
    for what in &refused.what[earlier..] {
        text += &format!("\n  {}", what.escape_debug());
    }
    let lines = refused.lines();
    if !lines.is_empty() {
        text += "\nIf one of these is a real database, point the server at the disposable one. \
                 To allow them, so that every tool can change them, add to the target file:\
                 \n  [sandbox]";
        lines.iter().for_each(|line| text += &format!("\n  {line}"));
    }
    Some(text)
}

#[derive(Default)]
struct Refused {
    what: Vec<String>,
    write: BTreeSet<PathBuf>,
    connect: BTreeSet<u16>,
    network: bool,
}

impl Refused {
    fn add(&mut self, event: &Event) {
        let what = match event {
            Event::File(file) if file.refused && file.access == Access::Read => {
                format!("reading {}, which is hidden from every server", file.path.display())
            }
            Event::File(file) if file.refused && !is_optional(file) => {
                // A database needs its folder too, for its journal.
                let mut folders = file.path.ancestors().skip(1);
                let folder = folders.find(|folder| folder.is_dir()).unwrap_or(&file.path);
                let is_wide = folder.components().count() <= 2
                    || std::env::home_dir().is_some_and(|home| home == folder);
                let below = file.path.ancestors().find(|path| path.parent() == Some(folder));
                self.write.insert(below.filter(|_| is_wide).unwrap_or(folder).to_owned());
                format!("changing {}", file.path.display())
            }
            Event::Connect(Connection { to, route: Route::Refused, .. }) => {
                if let Destination::Host { port, .. } = to {
                    self.connect.insert(*port);
                } else if let Destination::Socket(path) = to
                    && path.starts_with('/')
                {
                    self.write.insert(path.into());
                }
                format!("connecting to {to}")
            }
            Event::Lookup { name, refused: true } => {
                self.connect.insert(53);
                format!("looking up {name}")
            }
            Event::Listen { address, refused: true } => {
                self.network = true;
                format!("listening on {address}")
            }
            Event::RefusedSocket => {
                self.network = true;
                "a socket of another kind".to_owned()
            }
            _ => return,
        };
        if !self.what.contains(&what) {
            self.what.push(what);
        }
    }

    fn lines(&self) -> Vec<String> {
        let is_covered =
            |path: &PathBuf| path.ancestors().skip(1).any(|above| self.write.contains(above));
        let write: Vec<_> = self.write.iter().filter(|path| !is_covered(path)).collect();
        let mut lines = Vec::new();
        if !write.is_empty() {
            let paths: Vec<_> = write.iter().map(|path| path.display().to_string()).collect();
            let note =
                if write.iter().all(|path| path.exists()) { "" } else { "  # create them first" };
            lines.push(format!("write = {}{note}", serde_json::json!(paths)));
        }
        if self.network {
            lines.push("network = true".to_owned());
        } else if !self.connect.is_empty() {
            lines.push(format!("connect = {:?}", Vec::from_iter(&self.connect)));
        }
        lines
    }
}

/// Programs go on without a terminal, and Python without saving what it has compiled.
fn is_optional(file: &FileUse) -> bool {
    file.path == Path::new("/dev/tty") || file.path.iter().any(|part| part == "__pycache__")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(path: PathBuf, refused: bool) -> Event {
        Event::File(FileUse { path, access: Access::Write, exists: false, refused })
    }

    #[test]
    fn the_lines_that_would_widen_the_sandbox_parse_and_allow_what_was_refused() {
        let folder = tempfile::tempdir().unwrap();
        let to = Destination::Host { host: "127.0.0.1".to_owned(), port: 6379 };
        let events = vec![
            write(folder.path().join("a \"b\"/new.db"), true),
            Event::Connect(Connection { to, route: Route::Refused, heard: false }),
            Event::Lookup { name: "a.invalid".to_owned(), refused: true },
        ];
        let text = refusals(&Activity { observed: true, events }).unwrap();
        assert!(text.contains("connecting to 127.0.0.1:6379\n  looking up a.invalid"), "{text}");
        let widening: Widening = toml::from_str(text.split_once("[sandbox]").unwrap().1).unwrap();
        assert_eq!(widening.write, [folder.path().display().to_string()]);
        assert_eq!(widening.connect, [53, 6379]);
    }

    #[test]
    fn what_was_allowed_or_is_optional_explains_no_failure() {
        let events =
            vec![write("/a/log".into(), false), write("/a/__pycache__/b.pyc".into(), true)];
        assert_eq!(refusals(&Activity { observed: true, events }), None);
    }
}
