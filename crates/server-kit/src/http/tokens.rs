//! Bearer tokens that the operator made: one for all, or a file with one for each caller.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};
use std::{env, fs, io};

use sha2::{Digest, Sha256};

use crate::caller::{self, Caller, ValueError};
use crate::error::{Error, warn};

/// A file's time can be this coarse, so a younger file may change again and keep it.
const SETTLED: Duration = Duration::from_secs(2);

/// Tokens are compared by their hashes, so the time that it takes says nothing about them.
pub(super) type TokenHash = [u8; 32];

pub(super) fn hash(token: &str) -> TokenHash {
    Sha256::digest(token).into()
}

/// The token that all clients share.
pub(super) fn shared(file: Option<&Path>) -> Result<TokenHash, Error> {
    let text = match file {
        Some(path) => fs::read_to_string(path)
            .map_err(|cause| Error::TokenFile { path: path.into(), cause })?,
        None => env::var("BLASTRADIUS_TOKEN").map_err(|_| Error::NoToken)?,
    };
    let token = text.trim_start_matches('\u{feff}').trim();
    if is_token(token) { Ok(hash(token)) } else { Err(Error::BadToken) }
}

fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// No message quotes a line, which may hold a token.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("cannot read it: {0}")]
    Unreadable(io::Error),
    #[error("it has no token: write `NAME TOKEN` on each line")]
    Empty,
    #[error("line {0} must be a name, a token of printable ASCII, and any values as key=value")]
    Malformed(usize),
    #[error("line {0} repeats a token: give each its own")]
    Repeated(usize),
    #[error("line {0}: {1}")]
    Value(usize, ValueError),
}

/// The file of `--named-tokens`, which is read again when it changes.
pub(super) struct NamedTokens {
    path: PathBuf,
    needed: Vec<String>,
    loaded: Mutex<Loaded>,
}

#[derive(Default)]
struct Loaded {
    /// `None` if the file must be read again at the next request.
    stamp: Option<Stamp>,
    /// Of the text, or of why there was none.
    digest: TokenHash,
    callers: HashMap<TokenHash, Arc<Caller>>,
}

impl NamedTokens {
    pub(super) fn open(path: &Path, needed: &[String]) -> Result<Self, Error> {
        let faults = match fs::read_to_string(path) {
            Ok(text) => {
                let (callers, faults) = parse(&text);
                if faults.is_empty() {
                    let loaded = Mutex::new(Loaded { stamp: None, digest: hash(&text), callers });
                    let tokens = Self { path: path.into(), needed: needed.into(), loaded };
                    tokens.warn_of_missing_values(&tokens.loaded());
                    return Ok(tokens);
                }
                faults
            }
            Err(cause) => vec![Fault::Unreadable(cause)],
        };
        Err(Error::NamedTokens { path: path.into(), problem: faults[0].to_string() })
    }

    pub(super) fn find(&self, token: &str) -> Option<Arc<Caller>> {
        let found = fs::metadata(&self.path);
        let mut loaded = self.loaded();
        // A pipe, such as the shell's `<(…)`, can be read only once.
        if !found.as_ref().is_ok_and(|found| !found.is_file()) {
            let stamp = found.ok().and_then(|found| Stamp::of(&found));
            if stamp.is_none() || stamp != loaded.stamp {
                self.reload(&mut loaded, stamp);
            }
        }
        loaded.callers.get(&hash(token)).cloned()
    }

    /// Never keeps the old tokens: the edit that broke the file may also have revoked one.
    fn reload(&self, loaded: &mut Loaded, stamp: Option<Stamp>) {
        let text = fs::read_to_string(&self.path);
        loaded.stamp = stamp.filter(|_| text.is_ok());
        let digest = text.as_deref().map_or([0; 32], hash);
        if digest == loaded.digest {
            return;
        }
        let (callers, faults) = match text {
            Ok(text) => parse(&text),
            Err(cause) => (HashMap::new(), vec![Fault::Unreadable(cause)]),
        };
        (loaded.digest, loaded.callers) = (digest, callers);
        if let Some(fault) = faults.first() {
            let (path, left) = (&self.path, loaded.callers.len());
            warn(format_args!("--named-tokens {path:?}: {fault}. Tokens that still work: {left}"));
        }
        self.warn_of_missing_values(loaded);
    }

    fn warn_of_missing_values(&self, loaded: &Loaded) {
        let callers = loaded.callers.values();
        let lacking = callers.filter_map(|caller| caller.name().zip(caller.lacks(&self.needed)));
        if let Some((name, value)) = lacking.min() {
            let path = &self.path;
            warn(format_args!(
                "--named-tokens {path:?}: {name:?} will be refused: add {value}=VALUE to their line"
            ));
        }
    }

    fn loaded(&self) -> std::sync::MutexGuard<'_, Loaded> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What tells one version of a file from the next.
#[derive(PartialEq)]
struct Stamp {
    changed: SystemTime,
    length: u64,
}

impl Stamp {
    fn of(file: &fs::Metadata) -> Option<Self> {
        // `cp -p` and `touch` can set the time of modification, and not this one.
        #[cfg(unix)]
        let changed = {
            use std::os::unix::fs::MetadataExt;
            let (seconds, nanos) = (file.ctime().try_into(), file.ctime_nsec().try_into());
            SystemTime::UNIX_EPOCH + Duration::new(seconds.ok()?, nanos.ok()?)
        };
        #[cfg(not(unix))]
        let changed = file.modified().ok()?;
        (changed.elapsed().ok()? > SETTLED).then_some(Self { changed, length: file.len() })
    }
}

/// The callers of the lines that are right, and what is wrong with the others. A name may have
/// several tokens, as it does while one is being replaced.
fn parse(text: &str) -> (HashMap<TokenHash, Arc<Caller>>, Vec<Fault>) {
    let (mut callers, mut faults, mut repeated) = (HashMap::new(), Vec::new(), Vec::new());
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    for (number, line) in (1..).zip(text.split(['\n', '\r']).map(str::trim)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        match parse_line(number, line) {
            Ok((token, caller)) => {
                if callers.insert(token, Arc::new(caller)).is_some() {
                    faults.push(Fault::Repeated(number));
                    repeated.push(token);
                }
            }
            Err(fault) => faults.push(fault),
        }
    }
    if callers.is_empty() {
        faults.push(Fault::Empty);
    }
    for token in repeated {
        callers.remove(&token);
    }
    (callers, faults)
}

fn parse_line(number: usize, line: &str) -> Result<(TokenHash, Caller), Fault> {
    let words: Vec<_> = line.split_whitespace().collect();
    let [name, token, values @ ..] = &words[..] else { return Err(Fault::Malformed(number)) };
    let values: Option<Vec<_>> = values.iter().map(|value| value.split_once('=')).collect();
    let values = values.filter(|_| is_token(token)).ok_or(Fault::Malformed(number))?;
    let caller = Caller::new(values.into_iter().chain([(caller::NAME, *name)]));
    Ok((hash(token), caller.map_err(|error| Fault::Value(number, error))?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_line_is_numbered_and_never_quoted() {
        let problem = |text| parse(text).1[0].to_string();
        assert!(problem("# staff\nann s3cret\nbob s3cret").starts_with("line 3 repeats"));
        for line in ["s3cret", "ann x s3cret", "ann x 1s3cret=1", "ann x s3cret=", "a x caller=b"] {
            assert!(problem(line).starts_with("line 1") && !problem(line).contains("s3cret"));
        }
        assert!(problem("\n").contains("no token"));
    }

    #[test]
    fn an_edit_takes_effect_at_once_and_a_broken_one_keeps_no_old_token() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tokens");
        fs::write(&path, "\u{feff}ann a tenant=1\r\nbob b tenant=2\r\n").unwrap();
        let tokens = NamedTokens::open(&path, &[]).unwrap();
        let tenant = |token| tokens.find(token).map(|caller| caller.values()["tenant"].clone());
        assert_eq!(tenant("a").unwrap(), "1");
        fs::write(&path, "\u{feff}ann a tenant=3\r\nbob b tenant=2\r\n").unwrap();
        assert_eq!(tenant("a").unwrap(), "3");
        fs::write(&path, "ann a tenant=1\nbroken\ncy c tenant=1\ndi c tenant=2").unwrap();
        assert_eq!([tenant("a"), tenant("b"), tenant("c")], [Some("1".into()), None, None]);
        fs::remove_file(&path).unwrap();
        assert_eq!(tenant("a"), None);
    }
}
