//! Starting and ending a worker's process.

use std::process::{self, Child, ChildStdin, ChildStdout, Command, Stdio};
use std::{env, io};

use tokio::runtime::Handle;

use crate::wire;

/// The server's bearer token, which a worker has no use for.
const TOKEN: &str = "BLASTRADIUS_TOKEN";

pub(crate) struct Started {
    pub(crate) process: Process,
    pub(crate) input: ChildStdin,
    pub(crate) output: ChildStdout,
}

/// Killed when it is dropped, at which point alone this is `None`.
pub(crate) struct Process(Option<Kind>);

enum Kind {
    Spawned(Child),
    #[cfg(target_os = "linux")]
    Forked(nix::unistd::Pid),
}

/// Runs this program again, as a worker.
pub(crate) fn again() -> io::Result<Started> {
    let mut child = this_program()?
        .args(env::args_os().skip(1))
        .env(wire::WORKER_OF, process::id().to_string())
        .env_remove(TOKEN)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let pipes = child.stdin.take().zip(child.stdout.take());
    let process = Process(Some(Kind::Spawned(child)));
    let (input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    Ok(Started { process, input, output })
}

/// Starts the first worker, as a copy of this process where that is safe: loading the program a
/// second time would be much of the wait for a first result. The copy calls `work` with the id of
/// its server, and exits with what that gives.
#[cfg(target_os = "linux")]
pub(crate) fn first(work: impl FnOnce(u32) -> i32) -> io::Result<Started> {
    use std::os::fd::OwnedFd;

    use nix::unistd::{ForkResult, dup2_stdin, dup2_stdout, fork};

    let threads = std::fs::read_dir("/proc/self/task").map(Iterator::count);
    if threads.ok() != Some(1) || env::var_os(TOKEN).is_some() {
        return again();
    }
    let server = process::id();
    let (jobs, input) = io::pipe()?;
    let (output, answers) = io::pipe()?;
    // SAFETY: this is the only thread, so no lock is held by one that the copy would lack.
    #[expect(unsafe_code)]
    match unsafe { fork() }? {
        ForkResult::Parent { child } => Ok(Started {
            process: Process(Some(Kind::Forked(child))),
            input: OwnedFd::from(input).into(),
            output: OwnedFd::from(output).into(),
        }),
        ForkResult::Child => {
            drop((input, output));
            let piped = dup2_stdin(jobs).and_then(|()| dup2_stdout(answers));
            process::exit(if piped.is_ok() { work(server) } else { 1 })
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn first(_: impl FnOnce(u32) -> i32) -> io::Result<Started> {
    again()
}

impl Drop for Process {
    fn drop(&mut self) {
        // Killing and waiting fail only if the process has already gone.
        let reap: Box<dyn FnOnce() + Send> = match self.0.take() {
            None => return,
            Some(Kind::Spawned(mut child)) => {
                let _ = child.kill();
                Box::new(move || drop(child.wait()))
            }
            #[cfg(target_os = "linux")]
            Some(Kind::Forked(id)) => {
                use nix::sys::{signal, wait};

                let _ = signal::kill(id, signal::SIGKILL);
                Box::new(move || while wait::waitpid(id, None) == Err(nix::Error::EINTR) {})
            }
        };
        // Releasing a large query's memory and files takes a while, and other calls must go on.
        match Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn_blocking(reap)),
            Err(_) => reap(),
        }
    }
}

/// On Linux this stays the running program even after an upgrade has replaced its file.
#[cfg(target_os = "linux")]
fn this_program() -> io::Result<Command> {
    use std::os::unix::process::CommandExt;

    let mut command = Command::new("/proc/self/exe");
    command.arg0(env::args_os().next().unwrap_or_default());
    Ok(command)
}

#[cfg(not(target_os = "linux"))]
fn this_program() -> io::Result<Command> {
    env::current_exe().map(Command::new)
}
