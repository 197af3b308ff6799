//! System call filters, for what Landlock does not see.

use std::collections::BTreeMap;
use std::io;

use nix::libc;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, TargetArch,
};

use super::Confinement;

const DNS_PORT: u16 = 53;
/// The bits of a socket's type that are not flags.
const SOCKET_TYPE: u64 = 0xf;

/// For each system call, the cases to catch. No case at all means every call.
type Calls = BTreeMap<i64, Vec<SeccompRule>>;

pub(super) fn architecture() -> Result<TargetArch, String> {
    let name = std::env::consts::ARCH;
    name.try_into().map_err(|_| format!("system calls cannot be filtered on {name}"))
}

/// Refuses the ways to the network that Landlock's TCP rules miss, and Unix sockets unless allowed.
pub(super) fn refusals(confinement: &Confinement, unix_sockets: bool) -> io::Result<BpfProgram> {
    let calls = refused_calls(confinement, unix_sockets).map_err(io::Error::other)?;
    compile(calls, libc::EACCES)
}

fn refused_calls(confinement: &Confinement, unix_sockets: bool) -> Result<Calls, BackendError> {
    // A ring makes sockets and sets attributes without a system call. Its users fall back.
    let mut calls = Calls::from([(libc::SYS_io_uring_setup, Vec::new())]);
    let mut sockets = Vec::new();
    if !unix_sockets {
        sockets.push(case(&[(0, Eq, libc::AF_UNIX)])?);
    }
    if !confinement.whole_network {
        // The C library asks netlink for the machine's addresses.
        let usual = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
        sockets.push(case(&usual.map(|family| (0, Ne, family)))?);
        for family in [libc::AF_INET, libc::AF_INET6] {
            let [tcp, udp] = [libc::IPPROTO_TCP, libc::IPPROTO_UDP];
            // Such as Multipath TCP, which falls back on TCP.
            sockets.push(case(&[(0, Eq, family), (2, Ne, 0), (2, Ne, tcp), (2, Ne, udp)])?);
            sockets
                .push(case(&[(0, Eq, family), (1, MaskedEq(SOCKET_TYPE), libc::SOCK_SEQPACKET)])?);
            if !confinement.connect.contains(&DNS_PORT) {
                sockets
                    .push(case(&[(0, Eq, family), (1, MaskedEq(SOCKET_TYPE), libc::SOCK_DGRAM)])?);
            }
        }
        // TCP Fast Open connects by sending.
        let fast_open = libc::MSG_FASTOPEN;
        for (call, flags) in
            [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
        {
            let mask = MaskedEq(fast_open.unsigned_abs().into());
            calls.insert(call, vec![case(&[(flags, mask, fast_open)])?]);
        }
    }
    if !sockets.is_empty() {
        calls.insert(libc::SYS_socket, sockets);
    }
    Ok(calls)
}

/// Landlock lets a file's mode, owner, times and attributes be changed anywhere, and a filter
/// cannot see which file is meant. So these calls do nothing, and report success: if they failed,
/// so would copying a file, and a server would seem safer than it is.
pub(super) fn ignore_metadata_changes() -> io::Result<BpfProgram> {
    /// `fchmodat2`, `setxattrat`, `removexattrat` and `file_setattr`, on every architecture.
    const RECENT: [i64; 4] = [452, 463, 466, 469];
    let mut calls = vec![
        libc::SYS_fchmod,
        libc::SYS_fchmodat,
        libc::SYS_fchown,
        libc::SYS_fchownat,
        libc::SYS_utimensat,
        libc::SYS_setxattr,
        libc::SYS_lsetxattr,
        libc::SYS_fsetxattr,
        libc::SYS_removexattr,
        libc::SYS_lremovexattr,
        libc::SYS_fremovexattr,
    ];
    calls.extend(RECENT);
    #[cfg(target_arch = "x86_64")]
    calls.extend([
        libc::SYS_chmod,
        libc::SYS_chown,
        libc::SYS_lchown,
        libc::SYS_utime,
        libc::SYS_utimes,
        libc::SYS_futimesat,
    ]);
    compile(calls.into_iter().map(|call| (call, Vec::new())).collect(), 0)
}

/// Holds when each of these arguments compares so.
fn case(conditions: &[(u8, SeccompCmpOp, i32)]) -> Result<SeccompRule, BackendError> {
    let conditions = conditions.iter().map(|(argument, comparison, value)| {
        let value = value.unsigned_abs().into();
        SeccompCondition::new(*argument, SeccompCmpArgLen::Dword, comparison.clone(), value)
    });
    SeccompRule::new(conditions.collect::<Result<_, _>>()?)
}

fn compile(calls: Calls, errno: i32) -> io::Result<BpfProgram> {
    let caught = SeccompAction::Errno(errno.unsigned_abs());
    let architecture = architecture().map_err(io::Error::other)?;
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, caught, architecture);
    filter.and_then(BpfProgram::try_from).map_err(io::Error::other)
}
