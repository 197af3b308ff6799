//! Pointing a server's command at the disposable database in place of the user's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use blastradius_base::text::pattern;

use super::container::{self, Mount};
use super::mention::{Finder, Mention};
use super::variables;
use crate::spec::scrub;

/// An argument, or a variable's value.
pub(super) struct Word<'a> {
    /// The argument before it, or the variable's name.
    pub(super) label: String,
    pub(super) text: &'a mut String,
}

/// What came of rebinding.
#[derive(Default)]
pub(super) struct Rebound {
    /// The file that the command named.
    pub(super) database: Option<PathBuf>,
    /// Other databases of the user's that it still names, as written.
    pub(super) others: Vec<String>,
    pub(super) notes: Vec<String>,
}

/// A mention, in the word at this place.
struct Named {
    word: usize,
    text: String,
    mention: Mention,
}

impl Named {
    /// The same for two spellings of one file.
    fn identity(&self) -> PathBuf {
        self.mention.file.clone().unwrap_or_else(|| self.text.clone().into())
    }
}

/// `words` starts with the command. Relative paths start from `folder`, and `given` is `--db`.
pub(super) fn rebind(
    words: &mut [Word<'_>],
    mounts: Option<&[Mount]>,
    folder: &Path,
    given: Option<&Path>,
    has_setup: bool,
) -> Result<Rebound, String> {
    let real = given.and_then(|path| path.canonicalize().ok());
    let named = mentions(words, mounts, folder, real.as_deref());
    let is_bound = words.iter().any(|word| is_bound(word.text));
    let mut rebound = Rebound::default();
    let chosen = choose(&named, given, real.as_deref(), is_bound, has_setup)?;
    let (ours, others): (Vec<_>, Vec<_>) =
        named.iter().partition(|named| Some(named.identity()) == chosen);
    rebound.others = others.iter().map(|named| named.text.clone()).collect();
    rebound.database =
        ours.first().and_then(|named| named.mention.file.clone()).filter(|_| !has_setup);
    for named in ours.iter().rev() {
        words[named.word].text.replace_range(named.mention.range.clone(), "{db}");
        // The whole folder, or what the server writes to a WAL would stay unseen in the container.
        if let Some(mount) = container::holding(mounts.unwrap_or_default(), &named.text) {
            *words[mount.word].text = mount.moved("{dir}", "{dir}");
        }
    }
    if chosen.is_some() || is_bound {
        return Ok(rebound);
    }
    if let Some((mount, file)) = mounted_database(mounts.unwrap_or_default(), folder) {
        *words[mount.word].text = mount.moved("{db}", &mount.target);
        rebound.database = Some(file);
        let note = "the database is mounted without its folder, so writes to a WAL stay unseen";
        rebound.notes.push(format!("{note}. Mount {{dir}} if the server can be given a path"));
        return Ok(rebound);
    }
    rebound.notes.extend(rebind_unseen(words, given.is_some() || has_setup)?);
    Ok(rebound)
}

/// Whether a word gives the server the disposable database.
pub(super) fn is_bound(word: &str) -> bool {
    pattern!(r"(^|[^$])\{(db|pg_url|pg_port)\}").is_match(word)
}

fn mentions(
    words: &[Word<'_>],
    mounts: Option<&[Mount]>,
    folder: &Path,
    given: Option<&Path>,
) -> Vec<Named> {
    let locate = |path: &str| match mounts {
        Some(mounts) => container::holding(mounts, path)?.locate(path, folder),
        None => Some(folder.join(path)),
    };
    let finder = Finder { locate: &locate, given };
    let is_mount = |place| mounts.unwrap_or_default().iter().any(|mount| mount.word == place);
    let mut named = Vec::new();
    for (place, word) in words.iter().enumerate().skip(1).filter(|(place, _)| !is_mount(*place)) {
        for mention in finder.mentions(&word.label, word.text) {
            let text = word.text[mention.range.clone()].to_owned();
            // A file beside the disposable database is no user's.
            if !text.contains("{dir}") {
                named.push(Named { word: place, text, mention });
            }
        }
    }
    named
}

/// Which of the databases is the one under test. It is never a guess.
fn choose(
    named: &[Named],
    given: Option<&Path>,
    real: Option<&Path>,
    is_bound: bool,
    has_setup: bool,
) -> Result<Option<PathBuf>, String> {
    let all: BTreeSet<PathBuf> = named.iter().map(Named::identity).collect();
    if let Some(real) = real.filter(|real| all.contains(*real)) {
        return Ok(Some(real.to_owned()));
    }
    let Some(first) = named.first().filter(|_| !is_bound) else { return Ok(None) };
    if all.len() == 1 {
        if first.mention.file.is_none() && given.is_none() && !has_setup {
            return Err(format!(
                "names {}, which is not found here. Give --db the database, or a copy of it",
                first.text
            ));
        }
        return Ok(Some(first.identity()));
    }
    let is_namesake = |path: &&PathBuf| given.is_some_and(|db| db.file_stem() == path.file_stem());
    if let [namesake] = all.iter().filter(is_namesake).collect::<Vec<_>>()[..] {
        return Ok(Some(namesake.clone()));
    }
    let texts: Vec<&str> = named.iter().map(|named| &*named.text).collect();
    Err(format!("names several databases: {}. Give --db the one to test", texts.join(", ")))
}

/// For an image that has its database's path built in.
fn mounted_database<'a>(mounts: &'a [Mount], folder: &Path) -> Option<(&'a Mount, PathBuf)> {
    let file = |mount: &'a Mount| {
        let file = mount.locate(&mount.target, folder)?.canonicalize().ok()?;
        blastradius_engine::fixture::is_database(&file).then_some((mount, file))
    };
    let mut files: Vec<_> = mounts.iter().filter_map(file).collect();
    files.pop().filter(|_| files.is_empty())
}

/// For a database that is no file here: one on a PostgreSQL server, or one in a variable with no
/// value. Gives a note on what was replaced.
fn rebind_unseen(words: &mut [Word<'_>], is_given: bool) -> Result<Option<String>, String> {
    let address = pattern!(r#"postgres(ql)?://[^\s"']*"#);
    if words.iter().any(|word| address.is_match(word.text)) {
        if !is_given {
            return Err("names a PostgreSQL server, which is never contacted. Give --setup the \
                        command that makes its tables, or --db its migrations or a dump"
                .to_owned());
        }
        for word in words {
            *word.text = address.replace_all(word.text, "{pg_url}").into_owned();
        }
        return Ok(None);
    }
    let about_database = pattern!(r"(?i)(^|[^a-z])(db|dsn)|database|sqlite");
    let variable = |(place, word): (usize, &Word<'_>)| {
        let found = variables::left_in(word.text).last().filter(|v| v.end() == word.text.len())?;
        let about = format!("{} {}", word.label, word.text);
        let fits = about_database.is_match(&about) && !scrub::is_secret_name(&about);
        fits.then(|| (place, found.range(), found.as_str().to_owned()))
    };
    match &words.iter().enumerate().filter_map(variable).collect::<Vec<_>>()[..] {
        [(place, range, variable)] if is_given => {
            words[*place].text.replace_range(range.clone(), "{db}");
            Ok(Some(format!("{variable} names no file here. It was taken for the database's path")))
        }
        [(_, _, variable)] => {
            Err(format!("takes its database from {variable}, which names no file here. Give --db"))
        }
        _ => Ok(None),
    }
}
