//! Checking a policy and a server's own statements before anything is served.

use std::io::{self, Write};
use std::path::Path;

use blastradius_policy::Policy;
use blastradius_server_kit::sqlite::read_schema;

use super::failure::Unavailable;
use super::shield::Shield;
use super::source::Source;
use super::{advice, select};
use crate::settings::Settings;
use crate::wire::Filters;
use crate::{Error, Limits};

/// Fails as a server would on this SQLite file. Gives its notes: what it would hide beyond what the
/// policy names, and what the policy seems to miss.
pub fn check_policy(db: &Path, policy: &Policy) -> Result<Vec<String>, Error> {
    let settings =
        Settings { policy: Some(policy.clone()), ..Settings::new(db, Limits::default()) };
    Ok(Inspector::open(&settings)?.notes().to_vec())
}

/// The database as the workers see it, open in this process. It runs no statement. It may hold a
/// read lock, so drop it before serving.
pub struct Inspector {
    source: Source,
    settings: Settings,
}

impl Inspector {
    pub(crate) fn open(settings: &Settings) -> Result<Self, Error> {
        let open = || {
            let source = Source::open(settings, settings.limits.lock_wait())?;
            // A policy that restricts reads has just been checked, against what it hides too.
            if let (Some(policy), None) = (&settings.policy, settings.restriction()) {
                policy.resolve(&read_schema(source.call(settings).db)?)?;
            }
            Ok(source)
        };
        match open() {
            Ok(source) => Ok(Self { source, settings: settings.clone() }),
            Err(Unavailable::Open(error)) => Err(error.into()),
            Err(Unavailable::Unfit(error)) => Err(error.into()),
            Err(other) => Err(Error::Schema(other.to_string())),
        }
    }

    /// Fails unless `sql` is one statement that only reads, and names nothing that the policy hides.
    pub fn check(&self, sql: &str) -> Result<(), String> {
        let call = self.source.call(&self.settings);
        select::check(&call, sql).map_err(|failure| advice::explain_to_author(&call, failure, sql))
    }

    pub(crate) fn unreviewed(&self) -> Vec<String> {
        self.source.unreviewed()
    }

    pub(crate) fn filters(&self) -> Filters {
        self.source.shield.as_ref().map(Shield::filters).unwrap_or_default()
    }

    fn undecided(&self) -> Option<String> {
        let shield = self.source.shield.as_ref()?;
        shield.resolved().undecided_notice(shield.schema())
    }

    fn notes(&self) -> &[String] {
        self.source.shield.as_ref().map_or(&[], Shield::notes)
    }

    /// Tells the user what the policy hides beyond what it names, and what it seems to miss.
    pub(crate) fn warn(&self) {
        for note in self.notes().iter().chain(&self.undecided()) {
            // There is nowhere left to report a broken stderr.
            let _ = writeln!(io::stderr(), "note: {note}");
        }
    }
}
