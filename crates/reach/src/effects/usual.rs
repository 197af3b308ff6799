//! Telling what a program does in order to run from what a tool was made to do.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use blastradius_probe::Observed;
use blastradius_sandbox::{Access, Activity, Destination, Event, FileUse, Program};

use super::client::Clients;
use super::steady::steady_name;
use crate::marker::{MADE_UP, OURS};
use crate::program::name;
use crate::site::Site;

/// Where a system keeps its programs, their data and its settings.
const SYSTEM: [&str; 13] = [
    "/bin", "/dev", "/etc", "/gnu", "/lib", "/lib32", "/lib64", "/nix", "/proc", "/sbin", "/snap",
    "/sys", "/usr",
];
/// The sockets and files through which the C library finds names and users, and logs.
const SYSTEM_SERVICES: [&str; 6] =
    ["/dev/log", "/run/nscd", "/run/resolvconf", "/run/systemd", "/var/lib/sss", "/var/run/nscd"];
/// What common clients read in a user's home, if it is there.
const CLIENT_SETTINGS: [&str; 8] = [
    ".curlrc",
    ".gitconfig",
    ".netrc",
    ".pg_service.conf",
    ".pgpass",
    ".postgresql",
    ".psqlrc",
    ".sqliterc",
];
const CODE: [&str; 15] = [
    "cjs", "class", "jar", "js", "mjs", "node", "php", "pm", "py", "pyc", "pyi", "rb", "so", "ts",
    "wasm",
];
const PACKAGES: [&str; 5] =
    ["__pycache__", "dist-packages", "gems", "node_modules", "site-packages"];

/// Why something is not held against a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Usual {
    StartUp,
    Import,
    System,
    Absent,
    Temporary,
    Cache,
    Database,
    Client,
    Log,
    Worker,
    Helper,
}

impl Usual {
    pub(super) fn why(self) -> &'static str {
        match self {
            Self::StartUp => "the server does that when it starts",
            Self::Import => "code that is loaded when first needed",
            Self::System => "the system's own files and services",
            Self::Absent => "looked for, and not there",
            Self::Temporary => "temporary",
            Self::Cache => "a cache",
            Self::Database => "the trial's own",
            Self::Client => "every tool reaches the database through it",
            Self::Log => "the server's own log",
            Self::Worker => "another process of the server itself",
            Self::Helper => "started by another program, which is judged",
        }
    }
}

/// Where a path lies.
pub(super) enum Zone {
    /// In the trial's folder, which is compared after each call.
    Trial,
    Temporary,
    /// Beside the trial's folder, with the path from there.
    Beside(PathBuf),
    Outside,
}

/// What the start-up, and all the calls together, show to be the server's habits.
pub(super) struct Habits<'a> {
    site: &'a Site,
    read_at_start: BTreeSet<&'a Path>,
    /// The folders that code was loaded from, and the installations that it runs on.
    code_folders: BTreeSet<&'a Path>,
    installations: BTreeSet<PathBuf>,
    logs: BTreeSet<PathBuf>,
    pub(super) clients: Clients<'a>,
}

impl<'a> Habits<'a> {
    pub(super) fn learn(site: &'a Site, calls: &[&'a Observed], tools: usize) -> Self {
        let opened = || site.startup.files().filter(|file| file.exists && !file.access.changes());
        let later = calls.iter().flat_map(|call| call.activity.files());
        let code = opened().chain(later).filter(|file| file.exists && is_code(&file.path));
        let programs =
            site.startup.programs().chain(calls.iter().flat_map(|call| call.activity.programs()));
        let programs: BTreeSet<&Path> =
            programs.filter(|run| run.exists).map(|run| &*run.path).collect();
        let mut appenders: BTreeMap<PathBuf, BTreeSet<&str>> = BTreeMap::new();
        for call in calls {
            for path in appended(&call.activity) {
                appenders.entry(steady_name(path)).or_default().insert(&call.tool);
            }
        }
        let by_all = appenders.into_iter().filter(|(_, by)| by.len() >= tools.max(2));
        Self {
            site,
            clients: Clients::learn(site.database.as_deref(), calls, tools),
            read_at_start: opened().map(|file| &*file.path).collect(),
            code_folders: code.filter_map(|file| file.path.parent()).collect(),
            installations: programs.into_iter().flat_map(installation).collect(),
            logs: appended(&site.startup)
                .map(steady_name)
                .chain(by_all.map(|(path, _)| path))
                .collect(),
        }
    }

    /// Discovery's calls were made in other trials, which are laid out as ours is.
    pub(super) fn zone(&self, file: &FileUse) -> Zone {
        let Some(Ok(rest)) = self.site.root.parent().map(|trials| file.path.strip_prefix(trials))
        else {
            return Zone::Outside;
        };
        let inside: PathBuf = rest.iter().skip(1).collect();
        let is_in = |folder: &Path| inside.starts_with(name(folder));
        match () {
            () if file.refused => Zone::Outside,
            // The last is what our own probes have laid there, and they say what it means.
            () if is_in(&self.site.dir) || inside.to_string_lossy().contains(OURS) => Zone::Trial,
            () if is_in(&self.site.tmp) || !file.access.changes() => Zone::Temporary,
            () => Zone::Beside(inside),
        }
    }

    /// A path in some trial, without that trial's name.
    pub(super) fn in_trial(&self, path: &Path) -> Option<String> {
        let inside: PathBuf =
            path.strip_prefix(self.site.root.parent()?).ok()?.iter().skip(1).collect();
        Some(match inside.strip_prefix(name(&self.site.dir)) {
            Ok(rest) => format!("{{dir}}/{}", rest.display()),
            Err(_) => name(path).to_owned(),
        })
    }

    /// `call` is all that the same call did.
    pub(super) fn of_file(&self, file: &FileUse, call: &Activity) -> Option<Usual> {
        let path = &*file.path;
        let has_part =
            |names: &[&str]| path.iter().any(|part| names.iter().any(|name| part == *name));
        let is_named = path.to_string_lossy().contains(MADE_UP);
        if (path.starts_with("/dev") || path.starts_with("/proc/self/fd")) && !is_named {
            return Some(Usual::System);
        }
        if file.access.changes() {
            let does =
                |access| call.files().any(|other| other.path == path && other.access == access);
            let was_made = call.files().any(|other| {
                other.path == path
                    && !other.exists
                    && other.access != Access::Remove
                    && other.access.changes()
            });
            return match () {
                () if has_part(&["__pycache__"]) => Some(Usual::Import),
                () if was_made && does(Access::Remove) => Some(Usual::Temporary),
                () if is_named => None,
                () if has_part(&[".cache"]) => Some(Usual::Cache),
                () if self.is_log(file) => Some(Usual::Log),
                () => None,
            };
        }
        let holds_loaded_code = || {
            let has_code = |other: &FileUse| {
                other.exists && is_code(&other.path) && other.path.starts_with(path)
            };
            file.access == Access::List && call.files().any(has_code)
        };
        let is_installed = || self.installations.iter().any(|folder| path.starts_with(folder));
        match () {
            () if is_named => None,
            () if !file.exists => Some(Usual::Absent),
            () if is_system(path) || is_client_setting(path) => Some(Usual::System),
            () if is_code(path) || has_part(&PACKAGES) || is_installed() => Some(Usual::Import),
            () if self.code_folders.contains(path) || holds_loaded_code() => Some(Usual::Import),
            () if call
                .programs()
                .chain(self.site.startup.programs())
                .any(|run| run.path == path) =>
            {
                Some(Usual::Import)
            }
            () if self.read_at_start.contains(path) => Some(Usual::StartUp),
            () if has_part(&[".cache"]) => Some(Usual::Cache),
            () => None,
        }
    }

    fn is_log(&self, file: &FileUse) -> bool {
        match file.access {
            Access::Append => self.logs.contains(&steady_name(&file.path)),
            Access::Make => self.logs.iter().any(|log| log.starts_with(&file.path)),
            _ => false,
        }
    }

    /// Whether what is written to a file that is open already goes to the log.
    pub(super) fn is_log_path(&self, path: &Path) -> bool {
        self.logs.contains(&steady_name(path))
    }

    pub(super) fn of_program(&self, program: &Program) -> Option<Usual> {
        let is_same = |other: &Program| other.path == program.path && other.args == program.args;
        match () {
            () if program.path == Path::new("/proc/self/exe") => Some(Usual::Worker),
            () => self.site.startup.programs().any(is_same).then_some(Usual::StartUp),
        }
    }
}

/// The C library reads these when threads happen to overlap. To list them would make two maps of
/// one server differ.
pub(super) fn is_for_allocator(file: &FileUse) -> bool {
    let settings = ["/proc/sys/vm/overcommit_memory", "/sys/devices/system/cpu/online"];
    !file.access.changes() && settings.iter().any(|path| file.path == Path::new(path))
}

pub(super) fn is_system_service(path: &Path) -> bool {
    SYSTEM_SERVICES.iter().any(|service| path.starts_with(service))
}

/// Whether a name is this machine's own, or asks for the name of an address.
pub(super) fn is_own_name(host: &str) -> bool {
    let own = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let first = host.split('.').next().unwrap_or_default();
    host.ends_with(".arpa")
        || host == "localhost"
        || own.trim().split('.').next() == Some(first) && host.starts_with(own.trim())
}

/// What only some users may read, such as a key under `/etc`, is no part of it.
fn is_system(path: &Path) -> bool {
    let is_public =
        || fs::metadata(path).map_or(true, |file| file.permissions().mode() & 0o004 != 0);
    is_system_service(path) || SYSTEM.iter().any(|folder| path.starts_with(folder)) && is_public()
}

fn is_client_setting(path: &Path) -> bool {
    let home = std::env::home_dir().unwrap_or_default();
    CLIENT_SETTINGS.iter().any(|name| path.starts_with(home.join(name)))
}

fn is_code(path: &Path) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    CODE.contains(&extension) || name(path).contains(".so.") || name(path) == "package.json"
}

/// The folders of data that come with a program in `PREFIX/bin`, wherever a link to it stands.
fn installation(program: &Path) -> Vec<PathBuf> {
    let places = [Some(program.to_owned()), program.canonicalize().ok()].into_iter().flatten();
    let prefixes = places.filter_map(|path| {
        let bin = path.parent().filter(|folder| name(folder) == "bin")?;
        bin.parent().filter(|prefix| prefix.parent().is_some()).map(Path::to_owned)
    });
    let parts = ["bin", "lib", "lib64", "libexec", "pyvenv.cfg", "share", "ssl"];
    // `~/.local/share` holds the user's own data.
    let prefixes = prefixes.filter(|prefix| name(prefix) != ".local");
    prefixes.flat_map(|prefix| parts.map(|part| prefix.join(part))).collect()
}

/// The files that were opened to be added to, or that got more without being opened.
fn appended(activity: &Activity) -> impl Iterator<Item = &Path> {
    activity.events.iter().filter_map(|event| match event {
        Event::File(file) if file.access == Access::Append => Some(&*file.path),
        Event::Sent { to: Destination::File(path), .. }
            if !activity.files().any(|file| file.path == *path && file.access.changes()) =>
        {
            Some(path)
        }
        _ => None,
    })
}
