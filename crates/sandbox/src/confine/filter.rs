//! System call filters, for what Landlock does not see.

use std::collections::BTreeMap;
use std::io;

use nix::libc;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, TargetArch,
};

use super::confinement::Confinement;
use super::handover;
use super::unavailable::Unavailable;

pub(crate) const DNS_PORT: u16 = 53;
/// The bits of a socket's type that are not flags.
const SOCKET_TYPE: u64 = 0xf;

/// Recent calls have one number on every architecture.
pub(crate) const SYS_FCHMODAT2: i64 = 452;
const METADATA: &[i64] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    463, // setxattrat
    466, // removexattrat
    469, // file_setattr
];
#[cfg(target_arch = "x86_64")]
const OLD_METADATA: &[i64] = &[
    libc::SYS_chmod,
    libc::SYS_chown,
    libc::SYS_lchown,
    libc::SYS_utime,
    libc::SYS_utimes,
    libc::SYS_futimesat,
];
#[cfg(not(target_arch = "x86_64"))]
const OLD_METADATA: &[i64] = &[];

/// For each system call, the cases to catch. No case at all means every call.
type Calls = BTreeMap<i64, Vec<SeccompRule>>;

pub(super) fn architecture() -> Result<TargetArch, Unavailable> {
    std::env::consts::ARCH.try_into().map_err(|_| Unavailable::Architecture)
}

/// The filters of one tree.
pub(super) struct Filters {
    pub(super) confinement: Confinement,
    pub(super) unix_sockets: bool,
    /// Landlock lets a file's mode, owner, times and attributes be changed anywhere, and a filter
    /// cannot see which file is meant. So without read-only mounts these calls do nothing, and
    /// report success: if they failed, so would copying a file, and a server would seem safer
    /// than it is.
    pub(super) ignores_metadata: bool,
}

impl Filters {
    /// Those that answer by themselves. An answer wins over a notification, so they leave to an
    /// observer the calls that it has `watched`, and `socket`.
    pub(super) fn answering(&self, watched: Option<&[i64]>) -> io::Result<Vec<BpfProgram>> {
        let mut refused = self.refused_calls().map_err(io::Error::other)?;
        let allows_udp =
            self.confinement.whole_network || self.confinement.connect.contains(&DNS_PORT);
        let sockets = self.caught_sockets(!allows_udp).map_err(io::Error::other)?;
        if watched.is_none() && !sockets.is_empty() {
            refused.insert(libc::SYS_socket, sockets);
        }
        let mut filters =
            vec![compile(refused, SeccompAction::Errno(libc::EACCES.unsigned_abs()))?];
        if self.ignores_metadata {
            let ignored = METADATA.iter().chain(OLD_METADATA);
            let ignored = ignored.filter(|call| !watched.unwrap_or_default().contains(call));
            filters.push(compile(
                ignored.map(|call| (*call, Vec::new())).collect(),
                SeccompAction::Errno(0),
            )?);
        }
        Ok(filters)
    }

    /// The one that stops calls for an observer.
    pub(super) fn notifying(&self, watched: &[i64]) -> io::Result<BpfProgram> {
        let calls = || {
            let mut calls = Calls::new();
            for &call in watched {
                calls.insert(call, cases_to_watch(call)?);
            }
            calls.insert(libc::SYS_socket, self.caught_sockets(true)?);
            Ok::<_, BackendError>(calls)
        };
        // seccompiler has no such action, so another holds its place.
        let mut filter = compile(calls().map_err(io::Error::other)?, SeccompAction::Trace(0))?;
        for step in &mut filter {
            if u32::from(step.code) == libc::BPF_RET && step.k == libc::SECCOMP_RET_TRACE {
                step.k = libc::SECCOMP_RET_USER_NOTIF;
            }
        }
        Ok(filter)
    }

    fn refused_calls(&self) -> Result<Calls, BackendError> {
        // A ring opens files and makes sockets without a system call. Its users fall back.
        let mut calls = Calls::from([(libc::SYS_io_uring_setup, Vec::new())]);
        if !self.confinement.whole_network {
            // TCP Fast Open connects by sending.
            let fast_open = libc::MSG_FASTOPEN;
            for (call, flags) in
                [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
            {
                let mask = MaskedEq(fast_open.unsigned_abs().into());
                calls.insert(call, vec![case(&[(flags, mask, fast_open)])?]);
            }
        }
        Ok(calls)
    }

    /// The sockets that Landlock's rules miss.
    fn caught_sockets(&self, with_udp: bool) -> Result<Vec<SeccompRule>, BackendError> {
        let mut sockets = Vec::new();
        if !self.unix_sockets {
            sockets.push(case(&[(0, Eq, libc::AF_UNIX)])?);
        }
        let is_closed = !self.confinement.whole_network;
        if is_closed {
            // The C library asks netlink for the machine's addresses.
            let usual = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
            sockets.push(case(&usual.map(|family| (0, Ne, family)))?);
        }
        for family in [libc::AF_INET, libc::AF_INET6] {
            let of_type = |kind| case(&[(0, Eq, family), (1, MaskedEq(SOCKET_TYPE), kind)]);
            if is_closed {
                let [tcp, udp] = [libc::IPPROTO_TCP, libc::IPPROTO_UDP];
                // Such as Multipath TCP, which falls back on TCP.
                sockets.push(case(&[(0, Eq, family), (2, Ne, 0), (2, Ne, tcp), (2, Ne, udp)])?);
                sockets.push(of_type(libc::SOCK_SEQPACKET)?);
            }
            if with_udp {
                sockets.push(of_type(libc::SOCK_DGRAM)?);
            }
        }
        Ok(sockets)
    }
}

pub(crate) fn changes_metadata(call: i64) -> bool {
    METADATA.contains(&call) || OLD_METADATA.contains(&call)
}

fn cases_to_watch(call: i64) -> Result<Vec<SeccompRule>, BackendError> {
    // With this flag they are `fstat`, which is frequent and names no file.
    let with_path =
        |flags| case(&[(flags, MaskedEq(libc::AT_EMPTY_PATH.unsigned_abs().into()), 0)]);
    Ok(match call {
        libc::SYS_newfstatat => vec![with_path(3)?],
        libc::SYS_statx => vec![with_path(2)?],
        libc::SYS_sendmsg => vec![case(&[(3, Ne, handover::PASS)])?],
        libc::SYS_setsockopt => {
            vec![case(&[(1, Eq, libc::SOL_IP)])?, case(&[(1, Eq, libc::SOL_IPV6)])?]
        }
        _ => Vec::new(),
    })
}

/// Holds when each of these arguments compares so.
fn case(conditions: &[(u8, SeccompCmpOp, i32)]) -> Result<SeccompRule, BackendError> {
    let conditions = conditions.iter().map(|(argument, comparison, value)| {
        let value = value.unsigned_abs().into();
        SeccompCondition::new(*argument, SeccompCmpArgLen::Dword, comparison.clone(), value)
    });
    SeccompRule::new(conditions.collect::<Result<_, _>>()?)
}

fn compile(calls: Calls, caught: SeccompAction) -> io::Result<BpfProgram> {
    let architecture = architecture().map_err(io::Error::other)?;
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, caught, architecture);
    filter.and_then(BpfProgram::try_from).map_err(io::Error::other)
}
