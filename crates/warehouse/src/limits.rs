//! The flags that bound a call.

use std::time::Duration;

use clap::builder::RangedU64ValueParser as Ranged;
use clap::{Args, Command, FromArgMatches};

/// The longest SQL text, in bytes, that is handed to a worker.
pub(crate) const MAX_SQL_BYTES: usize = 1_000_000;

pub(crate) const MIB: u64 = 1 << 20;

/// What one call may use. Add these flags to yours with `#[command(flatten)]`.
#[derive(Clone, Copy, Debug, Args)]
#[command(about = None, long_about = None, next_help_heading = "Limits")]
pub struct Limits {
    /// Return at most this many rows
    #[arg(long, value_name = "N", default_value_t = 200)]
    #[arg(value_parser = Ranged::<usize>::new().range(1..=10_000_000))]
    pub(crate) max_rows: usize,

    /// Keep each reply under this many characters
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    #[arg(value_parser = Ranged::<usize>::new().range(1_000..=10_000_000))]
    pub(crate) max_chars: usize,

    /// Stop a call after this many seconds
    #[arg(long, value_name = "SECS", default_value = "10", value_parser = seconds)]
    pub(crate) deadline: Duration,

    /// Wait this many seconds for another process's lock, but at most 3/4 of the deadline
    #[arg(long, value_name = "SECS", default_value = "5", value_parser = seconds)]
    lock_wait: Duration,

    /// Stop a query that has kept a writer waiting for this many seconds
    #[arg(long, value_name = "SECS", default_value = "1", value_parser = seconds)]
    pub(crate) writer_wait: Duration,

    /// Memory for one query, in MiB
    #[arg(long, value_name = "MIB", default_value_t = 256)]
    #[arg(value_parser = Ranged::<u64>::new().range(8..=1_000_000))]
    pub(crate) max_memory: u64,

    /// Temporary disk for one query, in MiB; with 0, large sorts must fit in memory
    #[arg(long, value_name = "MIB", default_value_t = 1024)]
    #[arg(value_parser = Ranged::<u64>::new().range(0..=1_000_000))]
    pub(crate) max_temp: u64,

    /// Run at most this many queries at once; the others wait their turn
    #[arg(long, value_name = "N", default_value_t = 16)]
    #[arg(value_parser = Ranged::<usize>::new().range(1..=1024))]
    pub(crate) workers: usize,
}

impl Default for Limits {
    fn default() -> Self {
        let flags = Self::augment_args(Command::new("defaults")).get_matches_from(["defaults"]);
        Self::from_arg_matches(&flags).expect("every flag has a default")
    }
}

impl Limits {
    pub fn max_rows(&self) -> usize {
        self.max_rows
    }

    pub fn max_chars(&self) -> usize {
        self.max_chars
    }

    pub fn deadline(&self) -> Duration {
        self.deadline
    }

    /// How long to wait for another process's lock: less than the deadline, so that the error can
    /// name the lock.
    pub fn lock_wait(&self) -> Duration {
        (self.deadline * 3 / 4).min(self.lock_wait)
    }

    pub(crate) fn too_wide(&self) -> String {
        format!(
            "One row is too wide for a reply of {} characters. Select fewer columns, and give them \
             short aliases.",
            self.max_chars
        )
    }

    pub(crate) fn too_slow(&self) -> String {
        format!(
            "The query was stopped at the deadline of {} s. Make it cheaper: filter on an indexed \
             column, check that every join has a condition, and give any recursion an end.",
            self.deadline.as_secs_f64()
        )
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give seconds from 0.001 to 86400, such as 2.5")
}
