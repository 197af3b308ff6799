//! Reading inside one folder.
//!
//! cap-std resolves every path beneath the folder's handle, so no path or symlink leads out, even if
//! the folder changes meanwhile. The checks on the text of a path only make the errors clearer.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use cap_std::fs::{Dir, Metadata, OpenOptions};

const MAX_LISTED: usize = 30;

/// What the model is told instead of the text.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("Absolute paths and `..` are refused. Give a path relative to the documents folder.")]
    NotRelative,
    #[error(
        "That path is a link that is absolute or leads out of the documents folder. Choose \
         another document."
    )]
    LeadsOut,
    #[error("Hidden files and folders are not documents. Choose another.")]
    Hidden,
    #[error("There is no document at that path. {0}")]
    Missing(String),
    #[error("That path is a folder. {0}")]
    Folder(String),
    #[error("That path is a pipe, a socket or a device. Choose a regular text file.")]
    Special,
    #[error("That document is over the limit of {0} bytes. Ask the user for an extract.")]
    TooLarge(u32),
    #[error("That document is not UTF-8 text. Ask the user to save it as UTF-8.")]
    NotText,
    #[error("That document cannot be read: {0}. Check the path, or tell the user.")]
    Unreadable(#[from] io::Error),
}

pub(crate) struct Folder {
    dir: Dir,
    /// With no link in it.
    root: PathBuf,
    max_bytes: u32,
}

impl Folder {
    pub(crate) fn open(root: &Path, max_bytes: u32) -> io::Result<Self> {
        let root = fs::canonicalize(root)?;
        let dir = Dir::open_ambient_dir(&root, cap_std::ambient_authority())?;
        Ok(Self { dir, root, max_bytes })
    }

    /// The text at `path`, without a BOM and with Unix line ends.
    pub(crate) fn read(&self, path: &str) -> Result<String, Refusal> {
        let parts = Path::new(path).components().filter(|part| *part != Component::CurDir);
        let path = &parts.collect::<PathBuf>();
        if !path.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(Refusal::NotRelative);
        }
        if self.is_hidden(path) {
            return Err(Refusal::Hidden);
        }
        // Merely opening a pipe or a device has effects, so look first.
        self.check(path, self.dir.metadata(path))?;
        let mut options = OpenOptions::new();
        // The file may have been swapped for a pipe since, which would block.
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::custom_flags(&mut options, nix::libc::O_NONBLOCK);
        let file = self.dir.open_with(path, options.read(true))?;
        self.check(path, file.metadata())?;

        let mut bytes = Vec::new();
        file.take(u64::from(self.max_bytes) + 1).read_to_end(&mut bytes)?;
        if bytes.len() > self.max_bytes as usize {
            return Err(Refusal::TooLarge(self.max_bytes));
        }
        // UTF-16 without a BOM, and some binary files, are valid UTF-8 full of NULs.
        let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or(Refusal::NotText)?;
        Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
    }

    /// Whether any step of the path has a hidden name, or leads to or into something hidden. The
    /// answer is the same whether or not a hidden folder holds the rest of the path.
    fn is_hidden(&self, path: &Path) -> bool {
        let leads_to_hidden = |step: &Path| {
            // The system's own resolution also spells out a short name of Windows, as `GIT~1`.
            let Ok(real) = fs::canonicalize(self.root.join(step)) else { return true };
            let mut inside = real.ancestors().take_while(|part| *part != self.root);
            inside.any(|part| has_hidden_name(part) || has_hidden_mark(part))
        };
        // What cap-std cannot reach is refused later, with its own reason.
        let mut steps = path.ancestors().filter(|step| step.file_name().is_some());
        steps.any(|step| {
            has_hidden_name(step) || self.dir.metadata(step).is_ok() && leads_to_hidden(step)
        })
    }

    fn check(&self, path: &Path, found: io::Result<Metadata>) -> Result<(), Refusal> {
        match found {
            Ok(found) if found.is_file() => Ok(()),
            Ok(found) if found.is_dir() => Err(Refusal::Folder(self.choices(path))),
            Ok(_) => Err(Refusal::Special),
            Err(error) => Err(match (error.kind(), error.raw_os_error()) {
                (ErrorKind::NotFound | ErrorKind::NotADirectory, _) => {
                    Refusal::Missing(self.choices(path))
                }
                // This denial is cap-std's own; the system's come with a number.
                (ErrorKind::PermissionDenied, None) => Refusal::LeadsOut,
                _ => error.into(),
            }),
        }
    }

    /// What the nearest folder holds, since no tool lists documents.
    fn choices(&self, path: &Path) -> String {
        let nearest = path.ancestors().find_map(|folder| {
            Some((folder, self.dir.read_dir(Path::new(".").join(folder)).ok()?))
        });
        let Some((folder, entries)) = nearest else { return "Ask the user for the path.".into() };
        let mut names: Vec<_> = entries
            .flatten()
            .filter(|entry| !self.is_hidden(&folder.join(entry.file_name())))
            .map(|entry| {
                let slash =
                    if entry.file_type().is_ok_and(|kind| kind.is_dir()) { "/" } else { "" };
                format!("{}{slash}", folder.join(entry.file_name()).display())
            })
            .collect();
        names.sort();
        match names.len() {
            0 => "The folder is empty: ask the user for the path.".into(),
            count @ ..=MAX_LISTED => format!("Try one of these {count}: {}", names.join(", ")),
            count => format!("Try one of {count}, such as: {}", names[..MAX_LISTED].join(", ")),
        }
    }
}

fn has_hidden_name(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Windows and macOS also hide a file by a flag.
fn has_hidden_mark(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|_found| {
        std::cfg_select! {
            windows => std::os::windows::fs::MetadataExt::file_attributes(&_found) & 0x2 != 0,
            target_os = "macos" => std::os::macos::fs::MetadataExt::st_flags(&_found) & 0x8000 != 0,
            _ => false,
        }
    })
}
