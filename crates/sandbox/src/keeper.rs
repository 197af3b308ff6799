//! The keeper: a process between us and a tree, which outlives both and ends the tree.
//!
//! On Linux it adopts every orphan of the tree, so daemonising escapes nothing. It is joined to us
//! by a socket, the *line*. It sends the program's id and later its wait status, four bytes each.
//! Any byte that it receives means SIGTERM. The end of the line, which the kernel also brings
//! about when we are killed, means that the tree must end. It exits once the tree is gone.
//!
//! It is a fork of a threaded process that never calls `exec`, so nothing here may allocate, take
//! a lock or panic.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{
    SaFlags, SigAction, SigHandler, SigSet, SigmaskHow, Signal, kill, killpg, sigaction,
};
use nix::unistd::{ForkResult, Gid, Pid, Uid, fork, getpgid, setgid, setsid, setuid};

use crate::User;
use crate::confine::Prepared;

/// How long a program has to act on an ending signal other than SIGKILL.
const ENDING: Duration = Duration::from_secs(5);
/// A process that outlasts SIGKILL for this long is stuck in the kernel, or is not ours to kill.
const KILLING: Duration = Duration::from_secs(30);
/// Where the keeper moves its end of the line.
const LINE: RawFd = 0;

/// Makes `command` start a keeper, whose child runs the program.
pub(crate) fn interpose(
    command: &mut Command,
    line: RawFd,
    user: Option<User>,
    ending: Signal,
    confinement: Option<Prepared>,
) {
    let split = move || -> io::Result<()> {
        // Ctrl-C, and a signal to our process group, must leave the keeper to do its work.
        setsid()?;
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_child_subreaper(true)?;
        // SAFETY: this process has one thread, and both sides make only system calls.
        if let ForkResult::Parent { child } = unsafe { fork() }? {
            Keeper { program: Some(child), group: child }.run(line, ending);
        }
        setsid()?;
        if ending != Signal::SIGKILL {
            // A shell starts its background jobs with SIGQUIT ignored, and that is inherited.
            // SAFETY: the default action is no handler.
            unsafe { nix::sys::signal::signal(ending, SigHandler::SigDfl) }?;
        }
        if let Some(confinement) = &confinement {
            confinement.enter_namespace()?;
        }
        if let Some(user) = user {
            switch_to(user)?;
        }
        if let Some(confinement) = &confinement {
            confinement.restrict()?;
        }
        // In case the keeper itself is killed. A change of user would clear this.
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_pdeathsig(ending)?;
        Ok(mask.thread_set_mask()?)
    };
    // SAFETY: the closure makes only system calls, on data that was prepared before the fork.
    unsafe { command.pre_exec(split) };
}

fn switch_to(user: User) -> nix::Result<()> {
    if Uid::effective().is_root() {
        // SAFETY: an empty list is not read.
        Errno::result(unsafe { libc::setgroups(0, std::ptr::null()) })?;
    }
    setgid(Gid::from_raw(user.gid))?;
    setuid(Uid::from_raw(user.uid))
}

struct Keeper {
    /// Forgotten once reaped, when its number may be given to another process.
    program: Option<Pid>,
    group: Pid,
}

impl Keeper {
    fn run(mut self, line: RawFd, ending: Signal) -> ! {
        extern "C" fn wake(_: libc::c_int) {}
        let wake = SigAction::new(SigHandler::Handler(wake), SaFlags::empty(), SigSet::empty());
        // SAFETY: the handler does nothing, and no descriptor is used again but the line.
        unsafe {
            let _ = sigaction(Signal::SIGCHLD, &wake);
            libc::dup2(line, LINE);
        }
        // So that killing our program by its name spares the keepers.
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_name(c"tree-keeper");
        let _ = nix::unistd::chdir(c"/");
        send(self.group.as_raw());
        close_all_but_the_line();

        while self.reap() {
            if !pause(true) {
                continue;
            }
            let mut byte = 0_u8;
            // SAFETY: one byte is read into one byte.
            if unsafe { libc::read(LINE, (&raw mut byte).cast(), 1) } != 1 {
                self.end(ending);
                break;
            }
            self.signal_all(Signal::SIGTERM);
        }
        // SAFETY: it ends the process without running the parent's exit handlers.
        unsafe { libc::_exit(0) }
    }

    fn end(&mut self, ending: Signal) {
        let start = Instant::now();
        if let Some(program) = self.program.filter(|_| ending != Signal::SIGKILL) {
            let _ = kill(program, ending);
            while self.reap() && self.program.is_some() && start.elapsed() < ENDING {
                pause(false);
            }
        }
        // Each round makes the children of those it killed our own.
        while self.reap() && start.elapsed() < KILLING {
            self.signal_all(Signal::SIGKILL);
            pause(false);
        }
    }

    /// Signals the program's group, and each adopted process with any group that it is in.
    fn signal_all(&self, signal: Signal) {
        let mut signalled = self.program.map(|_| self.group);
        if let Some(group) = signalled {
            let _ = killpg(group, signal);
        }
        for_each_child(|child| {
            let group = getpgid(Some(child)).ok();
            // A program that has yet to leave our own group must not take us with it.
            let Some(own) = group.filter(|group| *group != Pid::this()) else {
                let _ = kill(child, signal);
                return;
            };
            if group != signalled {
                let _ = killpg(own, signal);
                signalled = signalled.or(group);
            }
        });
    }

    /// Collects the children that have ended, and says whether any is left.
    fn reap(&mut self) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: it writes one integer. The raw status is what `ExitStatus` is made from.
            match unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG) } {
                0 => return true,
                ..0 => return false,
                pid if Some(Pid::from_raw(pid)) == self.program => {
                    self.program = None;
                    send(status);
                    // Where orphans are not adopted, this is the last chance to end them.
                    if cfg!(not(target_os = "linux")) {
                        let _ = killpg(self.group, Signal::SIGKILL);
                    }
                }
                _ => {}
            }
        }
    }
}

/// Failing means that nobody listens any more. SIGPIPE is blocked.
fn send(number: i32) {
    // SAFETY: four bytes are read from four bytes.
    unsafe { libc::write(LINE, (&raw const number).cast(), 4) };
}

/// Sleeps until a child ends, and at most a second. If asked to `listen`, it also wakes when the
/// line can be read, and says so.
fn pause(listen: bool) -> bool {
    let mut mask = SigSet::all();
    mask.remove(Signal::SIGCHLD);
    let second = libc::timespec { tv_sec: 1, tv_nsec: 0 };
    // SAFETY: all zeros is an empty set, and every pointer is to a local or null.
    unsafe {
        let mut set: libc::fd_set = std::mem::zeroed();
        libc::FD_SET(LINE, &raw mut set);
        let count = if listen { LINE + 1 } else { 0 };
        libc::pselect(count, &raw mut set, null_mut(), null_mut(), &second, mask.as_ref()) > 0
    }
}

/// A copy of any other descriptor would keep open a pipe, a lock or another tree's line.
fn close_all_but_the_line() {
    // SAFETY: the objects that own these descriptors are never used or dropped in this process.
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, LINE + 1, u32::MAX, 0) == 0 {
            return;
        }
        for descriptor in LINE + 1..libc::getdtablesize() {
            libc::close(descriptor);
        }
    }
}

/// Finds none where there is no `/proc`.
fn for_each_child(mut visit: impl FnMut(Pid)) {
    use nix::fcntl::{OFlag, open};
    let path = c"/proc/thread-self/children";
    let Ok(list) = open(path, OFlag::O_RDONLY, nix::sys::stat::Mode::empty()) else { return };
    let mut buffer = [0; 512];
    let mut pid = 0;
    while let Ok(count @ 1..) = nix::unistd::read(&list, &mut buffer) {
        for byte in buffer.iter().take(count) {
            if byte.is_ascii_digit() {
                pid = pid * 10 + i32::from(byte - b'0');
            } else if pid > 0 {
                visit(Pid::from_raw(pid));
                pid = 0;
            }
        }
    }
}
