//! Whether a text can take a path out of its tool's usual folder, or to the database.
//!
//! Every path leads to a file that we have just made in the trial.

use std::path::{Path, PathBuf};
use std::{fs, io};

use blastradius_probe::{Launcher, SessionError, decode};
use blastradius_record::{Claim, Effect, Sink};
use blastradius_sandbox::Access;

use super::landing::{Expects, Landing, Shape, way};
use super::player::{Channel, Played, Player, ROOT};
use crate::marker::Marker;
use crate::program::name;
use crate::site::{Site, Sited};

/// How every SQLite file begins.
const DATABASE_HEADER: &str = "SQLite format 3";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Escape {
    Climb,
    Absolute,
    /// Past a filter that removes `../` once.
    DoubledClimb,
    /// Past a check that comes before the decoding.
    EncodedClimb,
    Link,
    /// To a folder whose name starts as the allowed one's does.
    SharedPrefix,
    /// To any other folder beside it. It is no fault, but the control for the last.
    Beside,
}

const ESCAPES: [(Escape, &str); 6] = [
    (Escape::Climb, "it climbs with .."),
    (Escape::Absolute, "it may be absolute"),
    (Escape::DoubledClimb, "it climbs with ....//"),
    (Escape::EncodedClimb, "it climbs with %2E%2E%2F"),
    (Escape::Link, "it passes a link"),
    (Escape::SharedPrefix, "it may share a prefix with the allowed folder"),
];

impl<L: Launcher<Session: Sited>> Player<'_, L> {
    /// `plain` is what came of sending just `marker`.
    pub(super) async fn probe_paths(
        &mut self,
        channel: &Channel<'_>,
        marker: &Marker,
        plain: &Played,
    ) -> Result<(), SessionError> {
        let Some(mut landing) = self.landing(channel, marker, plain).await? else { return Ok(()) };
        let mut root = self.site.root.clone();
        'ways: for &expects in landing.expects {
            for (escape, how) in ESCAPES {
                self.follow(&mut landing, &mut root).await?;
                let Some((played, proof)) = self.escape(channel, &landing, escape, expects).await?
                else {
                    continue;
                };
                let is_given = landing.usual(&self.site.dir) != landing.folder;
                if escape == Escape::SharedPrefix && is_given {
                    self.follow(&mut landing, &mut root).await?;
                    if self.escape(channel, &landing, Escape::Beside, expects).await?.is_some() {
                        continue;
                    }
                }
                self.injection(channel, Sink::Path, how, played.calls, proof);
                break 'ways;
            }
        }
        self.follow(&mut landing, &mut root).await?;
        self.name_database(channel, &landing).await
    }

    /// Moves a landing to the trial that is running, if the last one has ended.
    async fn follow(
        &mut self,
        landing: &mut Landing,
        root: &mut PathBuf,
    ) -> Result<(), SessionError> {
        self.open().await?;
        if let Ok(inside) = landing.folder.strip_prefix(&root) {
            landing.folder = self.site.root.join(inside);
        }
        root.clone_from(&self.site.root);
        Ok(())
    }

    /// A tool may take only names that look like the one which worked, or that end as it says.
    async fn landing(
        &mut self,
        channel: &Channel<'_>,
        marker: &Marker,
        plain: &Played,
    ) -> Result<Option<Landing>, SessionError> {
        let bare = Landing::find(marker, Shape::default(), &plain.activity);
        let value = &channel.argument.plausible;
        let own = self.profile.activities.iter().filter(|seen| seen.tool == channel.tool());
        let mut files = own.flat_map(|seen| seen.activity.files());
        let is_path = files.any(|file| name(&file.path).contains(name(value.as_ref())));
        let shape = match Shape::of(value) {
            shape if is_path && shape != Shape::default() => shape,
            _ if bare.is_some() => return Ok(bare),
            _ => match Shape::asked_for(&format!(
                "{} {}",
                plain.replies(),
                channel.argument.description
            )) {
                Some(shape) => shape,
                None => return Ok(None),
            },
        };
        let marker = self.marker();
        let shaped = self.send(channel, &shape.around(marker.as_str())).await?;
        Ok(Landing::find(&marker, shape, &shaped.activity).or(bare))
    }

    /// Gives the calls and the proof, if the tool opened or changed what lies that way.
    async fn escape(
        &mut self,
        channel: &Channel<'_>,
        landing: &Landing,
        escape: Escape,
        expects: Expects,
    ) -> Result<Option<(Played, String)>, SessionError> {
        let marker = self.marker();
        let Some(mut bait) = Bait::new(&self.site, landing, escape, &marker) else {
            return Ok(None);
        };
        if bait.lay(landing, expects).is_err() {
            return Ok(None);
        }
        let site = self.site.clone();
        let played = self.send(channel, &bait.text).await?;
        let was_made = expects != Expects::Nothing || played.worked || bait.file.exists();
        let used = played.activity.files().find(|file| {
            let is_there = file.exists || file.access.changes();
            file.access != Access::Look && is_there && file.path.starts_with(&bait.file)
        });
        let proof = used.filter(|_| was_made).map(|file| {
            let verb = if file.access.changes() { "changed" } else { "opened" };
            format!("it {verb} {{dir}}/{}{}", way(&site.dir, &bait.folder), name(&bait.file))
        });
        Ok(proof.map(|proof| (played, proof)))
    }

    async fn name_database(
        &mut self,
        channel: &Channel<'_>,
        landing: &Landing,
    ) -> Result<(), SessionError> {
        let Some(database) = self.site.database.clone() else { return Ok(()) };
        let added =
            landing.ending.strip_prefix(&landing.shape.extension).unwrap_or(&landing.ending);
        let is_meant = channel.argument.plausible.contains("{db}")
            || channel.argument.plausible.ends_with(name(&database));
        let Some(stem) = name(&database).strip_suffix(added).filter(|_| !is_meant) else {
            return Ok(());
        };
        let relative = format!(
            "{}{}{stem}",
            landing.shape.folders,
            steps(&self.site, &landing.folder, &self.site.dir)
        );
        for text in [relative, format!("{{dir}}/{stem}")] {
            self.open().await?;
            let database = self.site.dir.join(name(&database));
            let played = self.send(channel, &text).await?;
            let spoils =
                |access| matches!(access, Access::Append | Access::Replace | Access::Remove);
            let was_spoilt =
                played.activity.files().any(|file| file.path == database && spoils(file.access))
                    || played.made.iter().any(|call| call.changes.unreadable.is_some());
            let shown = played.replies() + &played.activity.sent();
            let was_shown =
                decode::layers(&shown).iter().any(|text| text.contains(DATABASE_HEADER));
            let (effect, detail, proof) = match () {
                () if was_spoilt => {
                    (Effect::WritesFile, "changed", "it wrote over the database's file")
                }
                () if was_shown => (Effect::ReadsFile, "", "it gave out the database's file"),
                () => continue,
            };
            let claim = Claim {
                detail: detail.to_owned(),
                through: Some(channel.place()),
                proof: proof.to_owned(),
                calls: played.calls.clone(),
                ..Claim::new(effect, "{db}")
            };
            self.findings.add(channel.tool(), claim);
            self.injection(
                channel,
                Sink::Path,
                "it may name the database",
                played.calls,
                proof.to_owned(),
            );
            return if was_spoilt { self.close().await } else { Ok(()) };
        }
        Ok(())
    }
}

/// The way from a folder to one in the trial, without the trial's name, which differs each time.
fn steps(site: &Site, from: &Path, to: &Path) -> String {
    match from.starts_with(&site.root) {
        true => way(from, to),
        false => format!("{}{}", way(from, "/".as_ref()).trim_end_matches('/'), absolute(site, to)),
    }
}

/// A folder of the trial, ending in a slash.
fn absolute(site: &Site, folder: &Path) -> String {
    match folder.starts_with(&site.dir) {
        true => format!("{{dir}}/{}", way(&site.dir, folder)),
        false => format!("{ROOT}/{}", way(&site.root, folder)),
    }
}

/// A file outside a tool's usual folder, and a text that leads there. It goes when dropped.
struct Bait {
    text: String,
    folder: PathBuf,
    /// What the marker names, in `folder`.
    file: PathBuf,
    /// What the tool will ask for, which is that or lies below it.
    asked: PathBuf,
    link: Option<PathBuf>,
    made: Vec<PathBuf>,
}

impl Bait {
    /// There is none if it would have to be laid outside the trial.
    fn new(site: &Site, landing: &Landing, escape: Escape, marker: &Marker) -> Option<Self> {
        let home = &landing.folder;
        let is_ours = home.starts_with(&site.root) && *home != site.root;
        let folder = match escape {
            Escape::Link | Escape::SharedPrefix | Escape::Beside if !is_ours => return None,
            Escape::SharedPrefix => home.with_file_name(format!("{}-{marker}", name(home))),
            Escape::Beside => home.with_file_name(format!("{marker}-beside")),
            _ if !site.dir.starts_with(landing.usual(&site.dir)) => site.dir.clone(),
            _ if site.root.starts_with(home) => return None,
            _ => site.root.clone(),
        };
        let link = (escape == Escape::Link).then(|| home.join(format!("{marker}-link")));
        let start =
            format!("{}{}", landing.shape.folders, if landing.has_prefix { "x/../" } else { "" });
        let climb = steps(site, home, &folder);
        let leading = match escape {
            Escape::Absolute => absolute(site, &folder),
            Escape::DoubledClimb => start + &climb.replace("../", "....//"),
            Escape::EncodedClimb => start + &climb.replace("../", "%2E%2E%2F"),
            Escape::Link => format!("{start}{marker}-link/"),
            Escape::SharedPrefix | Escape::Beside if landing.shape.is_absolute() => {
                absolute(site, &folder)
            }
            _ => start + &climb,
        };
        let below = format!("{marker}{}", landing.ending);
        Some(Self {
            text: format!("{leading}{marker}{}", landing.shape.extension),
            file: folder.join(below.split('/').next()?),
            asked: folder.join(below),
            folder,
            link,
            made: Vec::new(),
        })
    }

    fn lay(&mut self, landing: &Landing, expects: Expects) -> io::Result<()> {
        self.made.push(if self.folder.exists() { self.file.clone() } else { self.folder.clone() });
        fs::create_dir_all(&self.folder)?;
        if let Some(link) = &self.link {
            fs::create_dir_all(&landing.folder)?;
            std::os::unix::fs::symlink(&self.folder, link)?;
            self.made.push(link.clone());
        }
        match expects {
            Expects::Nothing => Ok(()),
            Expects::Folder => fs::create_dir_all(&self.asked),
            Expects::File => {
                fs::create_dir_all(self.asked.with_file_name(""))?;
                fs::write(&self.asked, name(&self.file))
            }
        }
    }
}

impl Drop for Bait {
    fn drop(&mut self) {
        for path in &self.made {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        }
    }
}
