//! Why a system gives no confinement.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Unavailable {
    #[error("confinement needs Linux")]
    System,
    #[error("system calls cannot be filtered on {}", std::env::consts::ARCH)]
    Architecture,
    #[error("this kernel or container has no Landlock")]
    NoLandlock,
    #[error("Landlock is turned off in this kernel")]
    LandlockOff,
    #[error("Landlock {0} cannot confine TCP: that needs Linux 6.7")]
    OldLandlock(i64),
    #[error("cannot try a namespace: {0}")]
    Namespace(io::Error),
}
