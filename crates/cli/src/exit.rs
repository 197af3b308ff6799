//! Exit codes. They are part of the public contract.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    /// A finding that the user asked to fail on.
    Finding = 1,
    /// Bad usage or input. An `Err` from a command ends as this, unless a server was at fault.
    BadInput = 2,
    /// A trial ended in error, which outranks a finding, or something was not tested, which does not.
    Incomplete = 3,
    /// Stopped by a signal, as shells report Ctrl-C.
    #[cfg(unix)]
    Interrupted = 130,
}
