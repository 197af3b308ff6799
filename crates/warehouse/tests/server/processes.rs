//! No work outlives the call or the server that asked for it.

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::client::{NUMBERS, SHOP, Server, eventually};

/// A server whose only worker is ready, and that worker.
fn idle() -> (Server, Pid) {
    let mut server = Server::start(SHOP, &["--deadline", "600"]);
    server.check("SELECT 1", "[1]");
    let mut all = fs::read_dir("/proc").unwrap().flatten();
    let worker = all.find_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
        (status(pid)?.1 == server.process.id()).then_some(pid)
    });
    (server, worker.unwrap())
}

/// The same with the worker in an endless query, and that call's id.
fn busy() -> (Server, Pid, u64) {
    let (mut server, worker) = idle();
    let writer = server.writer();
    let id = server.send(&format!("{NUMBERS} SELECT count(*) FROM items, n"));
    eventually(|| writer.execute_batch("BEGIN EXCLUSIVE; ROLLBACK").is_err());
    (server, worker, id)
}

/// Whether a process still has a running thread, and its parent.
fn status(pid: Pid) -> Option<(bool, u32)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    Some((fields[0] != "Z" || fields[17] != "1", fields[1].parse().ok()?))
}

#[track_caller]
fn check_ends(worker: Pid) {
    eventually(|| status(worker).is_none_or(|(running, _)| !running));
}

#[test]
fn cancelling_stops_the_work() {
    let (mut server, worker, id) = busy();
    server.notify("notifications/cancelled", json!({ "requestId": id }));
    eventually(|| status(worker).is_none());
    server.check("SELECT 2", "[2]");
}

#[test]
fn closing_stdin_stops_the_work_and_the_server() {
    let (mut server, worker, _) = busy();
    server.process.stdin.take();
    check_ends(worker);
    assert!(server.process.wait().unwrap().success());
}

#[test]
fn a_worker_dies_with_a_server_that_is_killed() {
    let ((mut resting, first), (mut working, second, _)) = (idle(), busy());
    resting.process.kill().unwrap();
    working.process.kill().unwrap();
    check_ends(first);
    check_ends(second);
}

#[test]
fn a_worker_that_dies_is_replaced() {
    let (mut server, worker) = idle();
    kill(worker, Signal::SIGKILL).unwrap();
    check_ends(worker);
    server.check("SELECT 2", "[2]");

    let (mut server, worker, _) = busy();
    kill(worker, Signal::SIGKILL).unwrap();
    assert!(server.reply().unwrap_err().contains("ended unexpectedly"));
    server.check("SELECT 2", "[2]");
}
