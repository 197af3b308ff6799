//! What a tree may touch.

mod confinement;
#[cfg(target_os = "linux")]
mod filter;
#[cfg(target_os = "linux")]
mod handover;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod permissions;
#[cfg(target_os = "linux")]
mod rules;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod system;
mod unavailable;

pub use self::confinement::Confinement;
#[cfg(target_os = "linux")]
pub(crate) use self::filter::{DNS_PORT, SYS_FCHMODAT2, changes_metadata};
#[cfg(target_os = "linux")]
pub(crate) use self::handover::receive_handover;
#[cfg(target_os = "linux")]
pub(crate) use self::permissions::Permissions;
pub(crate) use self::system::Prepared;
pub use self::unavailable::Unavailable;

impl Confinement {
    /// A few words on the confinement that this system gives.
    pub fn available() -> Result<String, Unavailable> {
        system::describe()
    }
}
