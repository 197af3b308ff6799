//! What a tool may reach outside its trial.

use std::path::{Component, Path, PathBuf};

use crate::pattern::matches;

/// An entry of `[may_reach]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MayReach {
    pub tool: String,
    pub files: Vec<String>,
    pub programs: Vec<String>,
    pub hosts: Vec<String>,
    pub line: usize,
}

impl MayReach {
    /// Whether `path` is one of `files`, or below one. `..` is followed, and links are not.
    pub fn allows_file(&self, path: &Path) -> bool {
        let path = without_climbs(path);
        self.files.iter().any(|allowed| path.starts_with(without_climbs(Path::new(allowed))))
    }

    /// An entry with a `/` is that path. One without is that name, in any folder.
    pub fn allows_program(&self, program: &str) -> bool {
        let name = program.rsplit('/').next().unwrap_or(program);
        self.programs.iter().any(|allowed| allowed == program || allowed == name)
    }

    /// An entry is `host` or `host:port`, and may have a `*`. An IPv6 address with a port goes in
    /// square brackets.
    pub fn allows_host(&self, host: &str, port: Option<u16>) -> bool {
        let host = host.trim_end_matches('.').trim_matches(['[', ']']);
        let bracketed = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
        let with_port = port.map(|port| format!("{bracketed}:{port}"));
        let spellings = [host, &bracketed].into_iter().chain(with_port.as_deref());
        spellings.into_iter().any(|name| self.hosts.iter().any(|allowed| matches(allowed, name)))
    }
}

fn without_climbs(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component != Component::ParentDir || !(plain.pop() || plain.has_root()) {
            plain.push(component);
        }
    }
    plain
}
