//! Exit codes. They are part of the public contract.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    /// A finding that the user asked to fail on.
    Finding = 1,
    /// Bad usage or input. Every `Err` that a command returns ends as this.
    BadInput = 2,
    /// A trial ended in error, or nothing was tested. It outranks a finding.
    Incomplete = 3,
}
