//! This process's temporary folders, which go even if it is killed.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, Weak};

use nix::unistd::Uid;

use crate::{User, cannot};

pub(crate) const PREFIX: &str = "blastradius-tmp-";
/// A file in each root, which shows that we made it, and is locked while its process lives.
const MARKER: &str = ".owner";
const MARKER_TEXT: &str = "Temporary files of blastradius, removed once this file is unlocked.\n";

/// Waits for the end of its stdin, which comes when we die. It tries again because servers that
/// are being ended at that moment may still write.
const WATCHER: &str = r#"trap '' HUP INT TERM; read -r line
for try in 1 2 3 4 5 6 7 8; do rm -rf -- "$ROOT" && exit; chmod -R u+rwx "$ROOT"; sleep 1; done"#;

static ROOTS: Mutex<Vec<Weak<Root>>> = Mutex::new(Vec::new());

/// The root of this process's temporary folders. Its path is plain and canonical: servers paste
/// it into URIs and config files, and it must be recognised when they quote it.
///
/// It is removed with its last handle or [`Folder`], and no confined tree can read it.
#[derive(Clone, Debug)]
pub struct Scratch(Arc<Root>);

#[derive(Debug)]
struct Root {
    path: PathBuf,
    watcher: Option<Child>,
    _lock: File,
}

/// A private folder, removed when dropped.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    _scratch: Scratch,
}

impl Scratch {
    /// The root that this process has, or a new one. Making one takes a few milliseconds, and
    /// removes those that dead processes left beside it.
    pub fn shared() -> io::Result<Self> {
        let plain = |path: &PathBuf| {
            let bytes = path.as_os_str().as_encoded_bytes();
            bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(byte))
        };
        match std::env::temp_dir().canonicalize().ok().filter(plain) {
            Some(parent) => Self::within(&parent),
            None => Self::within_tmp(),
        }
    }

    fn within_tmp() -> io::Result<Self> {
        let tmp = Path::new("/tmp");
        Self::within(&tmp.canonicalize().map_err(cannot("find", tmp))?)
    }

    fn within(parent: &Path) -> io::Result<Self> {
        let mut roots = ROOTS.lock().expect("no holder panics");
        roots.retain(|root| root.strong_count() > 0);
        let mut live = roots.iter().filter_map(Weak::upgrade);
        if let Some(root) = live.find(|root| root.path.parent() == Some(parent)) {
            return Ok(Self(root));
        }
        sweep(parent);
        let root = Arc::new(Root::new(parent).map_err(cannot("create a folder in", parent))?);
        roots.push(Arc::downgrade(&root));
        Ok(Self(root))
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// A new folder whose name starts with `label`.
    pub fn folder(&self, label: &str) -> io::Result<Folder> {
        let made = new_folder(self.path(), &format!("{label}-"));
        let path = made.map_err(cannot("create a folder in", self.path()))?.keep();
        Ok(Folder { path, _scratch: self.clone() })
    }

    /// A new folder that belongs to `user`. It is in a second root, in `/tmp`, if that user could
    /// not reach this one.
    pub fn folder_for(&self, label: &str, user: User) -> io::Result<Folder> {
        let open = |path: &Path| path.metadata().is_ok_and(|folder| folder.mode() & 0o001 != 0);
        let reachable = user.uid == Uid::effective().as_raw() || self.path().ancestors().all(open);
        let folder =
            if reachable { self.folder(label) } else { Self::within_tmp()?.folder(label) }?;
        std::os::unix::fs::chown(&folder.path, Some(user.uid), Some(user.gid))
            .map_err(cannot("change the owner of", &folder.path))?;
        Ok(folder)
    }
}

impl Root {
    fn new(parent: &Path) -> io::Result<Self> {
        let folder = new_folder(parent, PREFIX)?;
        // Locked before it is written, so that no sweep takes it for abandoned.
        let mut lock = File::create_new(folder.path().join(MARKER))?;
        lock.lock()?;
        lock.write_all(MARKER_TEXT.as_bytes())?;
        // Another user may pass through to a folder of their own, but list nothing.
        fs::set_permissions(folder.path(), Permissions::from_mode(0o711))?;
        let watcher = Command::new("/bin/sh")
            .args(["-c", WATCHER])
            .env("ROOT", folder.path())
            .env("PATH", "/usr/bin:/bin:/run/current-system/sw/bin")
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        // Without a shell, it is left to the next sweep.
        Ok(Self { path: folder.keep(), watcher: watcher.ok(), _lock: lock })
    }
}

impl Drop for Root {
    fn drop(&mut self) {
        remove(&self.path);
        if let Some(watcher) = &mut self.watcher {
            let _ = watcher.kill();
            let _ = watcher.wait();
        }
    }
}

impl Folder {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

/// The roots that this process has now.
#[cfg(target_os = "linux")]
pub(crate) fn roots() -> Vec<PathBuf> {
    let roots = ROOTS.lock().expect("no holder panics");
    roots.iter().filter_map(Weak::upgrade).map(|root| root.path.clone()).collect()
}

fn new_folder(parent: &Path, prefix: &str) -> io::Result<tempfile::TempDir> {
    let private = Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix(prefix).permissions(private).tempdir_in(parent)
}

fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let named = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes());
        if named && is_abandoned(&entry.path()).unwrap_or(false) {
            remove(&entry.path());
        }
    }
}

fn is_abandoned(root: &Path) -> io::Result<bool> {
    let folder = root.symlink_metadata()?;
    let marker = root.join(MARKER);
    let ours = folder.is_dir() && folder.uid() == Uid::effective().as_raw();
    if !ours || !marker.symlink_metadata()?.is_file() {
        return Ok(false);
    }
    let marker = File::open(marker)?;
    let mut text = String::new();
    (&marker).take(1024).read_to_string(&mut text)?;
    Ok(text == MARKER_TEXT && marker.try_lock().is_ok())
}

/// Also where a server took away our right to enter or change a folder.
fn remove(folder: &Path) {
    if fs::remove_dir_all(folder).is_ok() {
        return;
    }
    let mut pending = vec![folder.to_owned()];
    while let Some(path) = pending.pop() {
        if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            let _ = fs::set_permissions(&path, Permissions::from_mode(0o700));
            pending.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|e| e.path()));
        }
    }
    let _ = fs::remove_dir_all(folder);
}
