//! How a cluster says that it may be destroyed.

/// The `cluster_name` of a cluster that may be destroyed.
///
/// Only a restart changes that setting, and the postmaster's command line outranks every file. So
/// no SQL, role or connection option can add the mark to a running cluster, or take it off.
pub const DISPOSABLE_CLUSTER_NAME: &str = "blastradius-disposable";
