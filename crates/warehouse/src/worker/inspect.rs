//! Checking a policy and a server's own statements before anything is served.

use std::io::{self, Write};

use super::source::{Source, Unavailable};
use super::{advice, schema, select};
use crate::Error;
use crate::setup::Settings;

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
                policy.check(&schema::names(source.call(settings).db)?)?;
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

    /// Tells the user what the policy hides beyond what it names, and what it seems to miss.
    pub(crate) fn warn(&self) {
        let shield = self.source.call(&self.settings).shield;
        for note in shield.into_iter().flat_map(|shield| shield.notes()) {
            // There is nowhere left to report a broken stderr.
            let _ = writeln!(io::stderr(), "note: {note}");
        }
    }
}
