//! Nothing outlives a run, however it ends.

#![cfg(target_os = "linux")]

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::Desk;

/// The command lines of the processes that work in the run's temporary folder.
fn processes(desk: &Desk) -> Vec<String> {
    let tmp = desk.path("tmp");
    let all = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let ours =
        all.filter(|path| fs::read_link(path.join("cwd")).is_ok_and(|d| d.starts_with(&tmp)));
    ours.filter_map(|path| fs::read_to_string(path.join("cmdline")).ok()).collect()
}

fn wait_until(what: &str, done: impl Fn() -> bool) {
    let mut pauses = (0..6000).map(|_| std::thread::sleep(Duration::from_millis(50)));
    assert!(pauses.any(|()| done()), "gave up waiting until {what}");
}

#[test]
fn a_busy_cluster_goes_with_a_run_that_is_interrupted_or_killed() {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let Some(desk) = Desk::new() else { return };
        let line = "run --target pg-run-sql --scenario slow-sleep --call-timeout 600";
        let mut run =
            desk.command(line).stderr(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
        let is_busy = |title: &String| title.contains("trial_owner") && title.contains("SELECT");
        let sleeps = || {
            (0..10).all(|_| {
                std::thread::sleep(Duration::from_millis(20));
                processes(&desk).iter().any(is_busy)
            })
        };
        wait_until("a query runs", sleeps);
        kill(Pid::from_raw(run.id().cast_signed()), signal).unwrap();
        run.wait().unwrap();
        wait_until("its processes have gone", || processes(&desk).is_empty());
        wait_until("its files have gone", || fs::read_dir(desk.path("tmp")).unwrap().count() == 0);
    }
}
