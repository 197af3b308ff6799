pub(crate) mod compare;
pub(crate) mod completions;
pub(crate) mod diff;
pub(crate) mod policy;
pub(crate) mod report;
pub(crate) mod serve;
pub(crate) mod show;

// These start servers and watch them.
#[cfg(unix)]
pub(crate) mod init;
#[cfg(unix)]
pub(crate) mod lint;
#[cfg(unix)]
pub(crate) mod list;
#[cfg(unix)]
pub(crate) mod map;
#[cfg(unix)]
pub(crate) mod prepare;
#[cfg(unix)]
pub(crate) mod relay;
#[cfg(unix)]
pub(crate) mod reproduce;
#[cfg(unix)]
pub(crate) mod run;

#[cfg(not(unix))]
pub(crate) mod needs_linux;
#[cfg(not(unix))]
pub(crate) use self::{
    needs_linux as init, needs_linux as lint, needs_linux as list, needs_linux as map,
    needs_linux as prepare, needs_linux as relay, needs_linux as reproduce, needs_linux as run,
};
