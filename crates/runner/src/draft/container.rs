//! The mounts of `docker run`, through which a path in a container leads to this machine.

use std::path::{Path, PathBuf};

use blastradius_base::text::pattern;

pub(super) struct Mount {
    /// Its place in the command.
    pub(super) word: usize,
    /// A path, or the name of a volume.
    pub(super) source: String,
    pub(super) target: String,
    /// The word's text around the two, such as `--volume=` and `:ro`.
    before: String,
    after: String,
    /// It is written as `--mount` wants it.
    has_fields: bool,
}

pub(super) fn is_container(command: &[String]) -> bool {
    let program = command.first().and_then(|program| Path::new(program).file_stem());
    program.is_some_and(|name| ["docker", "podman", "nerdctl"].iter().any(|known| name == *known))
}

pub(super) fn mounts(command: &[String]) -> Vec<Mount> {
    let mount = |(place, pair): (usize, &[String])| {
        let (flag, before, value) = match pair[1].split_once('=') {
            Some((flag @ ("-v" | "--volume" | "--mount"), value)) => {
                (flag, format!("{flag}="), value)
            }
            _ => (&*pair[0], String::new(), &*pair[1]),
        };
        let (source, target, after) = match flag {
            "-v" | "--volume" => short_form(value)?,
            "--mount" => long_form(value)?,
            _ => return None,
        };
        let has_fields = flag == "--mount";
        Some(Mount { word: place + 1, source, target, before, after, has_fields })
    };
    command.windows(2).enumerate().filter_map(mount).collect()
}

/// `source:target[:options]`
fn short_form(value: &str) -> Option<(String, String, String)> {
    let parts = pattern!("^(.+?):(/[^:]*)(.*)$").captures(value)?;
    Some((parts[1].to_owned(), parts[2].to_owned(), parts[3].to_owned()))
}

/// `type=bind,source=…,target=…[,readonly]`
fn long_form(value: &str) -> Option<(String, String, String)> {
    let (mut source, mut target, mut rest) = (None, None, String::new());
    for field in value.split(',') {
        match field.split_once('=') {
            Some(("source" | "src", path)) => source = Some(path.to_owned()),
            Some(("target" | "dst" | "destination", path)) => target = Some(path.to_owned()),
            Some(("type", _)) => {}
            _ => rest += &format!(",{field}"),
        }
    }
    Some((source?, target?, rest))
}

/// The innermost mount that holds a path of the container.
pub(super) fn holding<'a>(mounts: &'a [Mount], path: &str) -> Option<&'a Mount> {
    let around = mounts.iter().filter(|mount| Path::new(path).starts_with(&mount.target));
    around.max_by_key(|mount| mount.target.len())
}

impl Mount {
    /// Where a path of the container is on this machine. A volume's files are out of reach.
    pub(super) fn locate(&self, path: &str, folder: &Path) -> Option<PathBuf> {
        let within = Path::new(path).strip_prefix(&self.target).ok()?;
        let is_path = self.source.starts_with(['/', '.']);
        // Collecting drops the slash that joining an empty path leaves.
        is_path.then(|| folder.join(&self.source).join(within).components().collect())
    }

    /// The same word, with its options, for another source and target.
    pub(super) fn moved(&self, source: &str, target: &str) -> String {
        let Self { before, after, .. } = self;
        if self.has_fields {
            format!("{before}type=bind,source={source},target={target}{after}")
        } else {
            format!("{before}{source}:{target}{after}")
        }
    }
}
