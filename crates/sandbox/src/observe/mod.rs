//! Watches a confined tree's system calls, by seccomp's user notification.
//!
//! The kernel stops each watched call and tells a thread of ours, which reads the arguments from
//! the process and lets the call go on. A process could change them in between, so this only
//! tells what was tried: Landlock does the refusing.

mod caller;
mod datagrams;
mod dns;
mod files;
mod log;
mod network;
mod notify;
mod streams;

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::thread::Builder;

use nix::libc;

use self::caller::Caller;
use self::log::Log;
use self::network::Network;
use self::notify::{Answer, Notifications};
use crate::activity::{Activity, Event, Unobservable};
use crate::confine::{Confinement, Permissions, Prepared};

/// Whether trees can be observed here. It is found by trying, once.
pub fn can_observe() -> Result<(), Unobservable> {
    static KNOWN: OnceLock<Result<(), Unobservable>> = OnceLock::new();
    *KNOWN.get_or_init(|| {
        let confinement = Confinement::new().like_an_older_system();
        let prepared = Prepared::unwalled(&confinement).map_err(|_| Unobservable::NoSandbox)?;
        let activity = try_observing(prepared).map_err(|_| Unobservable::NoNotification)?;
        match activity.events.first() {
            Some(Event::Run(_)) => Ok(()),
            Some(_) => Err(Unobservable::NoMemory),
            None => Err(Unobservable::NoNotification),
        }
    })
}

/// Has a child try to run a folder, which runs no program.
fn try_observing(mut prepared: Prepared) -> io::Result<Activity> {
    let observer = Observer::attach(&mut prepared)?;
    let mut command = Command::new("/");
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    prepared.restrict_on_spawn(&mut command);
    let _ = command.status();
    Ok(observer.take())
}

/// Our end of an observed tree. Its thread ends with the tree.
#[derive(Debug)]
pub(crate) struct Observer {
    log: Arc<Log>,
}

impl Observer {
    /// Starts listening for the child that enters `prepared`, whose `exec` is already watched.
    pub(crate) fn attach(prepared: &mut Prepared) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let watched = [files::CALLS, files::OLD_CALLS, network::CALLS].concat();
        let permissions = prepared.notify(&watched, theirs.into())?;
        let log = Arc::new(Log::default());
        let shared = Arc::clone(&log);
        Builder::new().spawn(move || supervise(&ours.into(), &permissions, &shared))?;
        Ok(Self { log })
    }

    pub(crate) fn take(&self) -> Activity {
        Activity { observed: true, events: self.log.take() }
    }

    pub(crate) fn end_start_up(&self) {
        self.log.end_start_up();
    }
}

/// If this ends early, the kernel fails every watched call, so nothing goes on unseen.
fn supervise(handover: &OwnedFd, permissions: &Permissions, log: &Arc<Log>) {
    let Some(notifications) = Notifications::receive(handover).map(Arc::new) else { return };
    let mut network = Network::new(permissions, log, &notifications);
    while let Some(call) = notifications.next() {
        let caller = Caller::new(&call);
        let is_network = network::CALLS.contains(&caller.call) || caller.call == libc::SYS_socket;
        let answer = match is_network {
            true => network.answer(&caller),
            false => files::answer(&caller, permissions, log),
        };
        let answer = answer.unwrap_or_else(|error| {
            // A bad pointer fails the call as well, and a process that was killed did nothing.
            if error.raw_os_error() != Some(libc::EFAULT) && notifications.is_waiting(call.id) {
                log.push(Event::Missed);
            }
            match is_network {
                true => Answer::REFUSE,
                false => files::usual_answer(caller.call, permissions),
            }
        });
        notifications.answer(call.id, answer);
    }
}
