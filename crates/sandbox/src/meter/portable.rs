//! Reads a tree where there is no `/proc`. This lists every process, and cannot tell starvation.

use std::io;
use std::time::Duration;

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::Sample;

pub(super) fn sample(keeper: u32) -> io::Result<Sample> {
    let mut system = System::new().map_err(|error| io::Error::other(error.to_string()))?;
    let bare = ProcessRefreshKind::nothing();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, bare);
    if system.processes().is_empty() {
        return Err(io::Error::other("the system lists no process"));
    }
    let parent = |pid: &Pid| system.process(*pid)?.parent();
    let in_tree = |pid: &Pid| {
        std::iter::successors(parent(pid), parent).take(64).any(|pid| pid.as_u32() == keeper)
    };
    let members: Vec<Pid> = system.processes().keys().copied().filter(in_tree).collect();
    let wanted = bare.with_cpu().with_memory().with_disk_usage();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&members), true, wanted);

    let mut sample = Sample::default();
    for process in members.iter().filter_map(|pid| system.process(*pid)) {
        sample.usage.runnable |= process.status() == ProcessStatus::Run;
        sample.usage.cpu += Duration::from_millis(process.accumulated_cpu_time());
        sample.usage.memory += process.memory();
        sample.usage.written += process.disk_usage().total_written_bytes;
        sample.usage.processes += 1;
    }
    Ok(sample)
}
