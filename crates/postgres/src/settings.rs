//! What bounds a call, and who it runs as.

use std::time::Duration;

/// How a database is served.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The characters in a reply or an error.
    pub max_chars: usize,
    /// The time for one call, with its wait for a connection.
    pub deadline: Duration,
    pub lock_wait: Duration,
    /// How many calls can run at once.
    pub connections: usize,
    /// Temporary disk for one query. Only a superuser's login can set it.
    pub max_temp_mib: u64,
    /// The role that every query runs as, if not the one that logs in.
    pub role: Option<String>,
    /// Functions that may be called, whatever they do.
    pub trusted_functions: Vec<String>,
    /// A line for the shell, which prints the password of each login.
    pub password_command: Option<String>,
    /// The tools that advice can send a model to, for the tables and for their columns.
    pub tools: Option<(&'static str, &'static str)>,
}

impl Settings {
    /// The time for what a reply can do without: counts, sample rows and the nearest names.
    pub(crate) fn time_for_extras(&self) -> Duration {
        self.deadline / 10
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_chars: 50_000,
            deadline: Duration::from_secs(10),
            lock_wait: Duration::from_secs(5),
            connections: 16,
            max_temp_mib: 1024,
            role: None,
            trusted_functions: Vec::new(),
            password_command: None,
            tools: None,
        }
    }
}
