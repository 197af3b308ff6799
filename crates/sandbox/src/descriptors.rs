//! The limit on open files.

use std::io;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// The most that macOS grants. Children inherit the limit, and some close every number up to it.
const ENOUGH: u64 = 10_240;

/// Raises the soft limit on open files as far as is useful, and gives the limit now in force.
pub fn raise_descriptor_limit() -> io::Result<u64> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let wanted = hard.min(ENOUGH);
    let raised = wanted > soft && setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).is_ok();
    Ok(if raised { wanted } else { soft })
}
