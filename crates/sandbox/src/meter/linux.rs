//! Reads a tree from `/proc`, going down from its keeper.

use std::fs::{self, File};
use std::io::{self, Read};
use std::time::Duration;

use nix::libc::ESRCH;
use nix::unistd::{SysconfVar, sysconf};

use super::{Sample, Thread};

// Fields of `stat`, counted from the one after the name.
const STATE: usize = 0;
/// User and system time, of the process and of the children that it has waited for.
const OWN_TICKS: [usize; 2] = [11, 12];
const CHILD_TICKS: [usize; 2] = [13, 14];
const RESIDENT_PAGES: usize = 21;

pub(super) fn sample(keeper: u32) -> io::Result<Sample> {
    let setting = |name| io::Result::Ok(sysconf(name)?.unwrap_or(1).unsigned_abs());
    let page_bytes = setting(SysconfVar::PAGE_SIZE)?;
    let mut sample = Sample::default();

    // The keeper is not reaped yet, so a file missing here means that `/proc` cannot tell.
    let mut pending = ids(&read(&format!("/proc/{keeper}/task/{keeper}/children"))?);
    let mut ticks = sum(&read(&format!("/proc/{keeper}/stat"))?, &CHILD_TICKS);
    sample.usage.written = written(keeper)?;
    while let Some(process) = pending.pop() {
        let Some(stat) = unless_gone(read(&format!("/proc/{process}/stat")))? else { continue };
        ticks += sum(&stat, &OWN_TICKS) + sum(&stat, &CHILD_TICKS);
        sample.usage.memory += sum(&stat, &[RESIDENT_PAGES]) * page_bytes;
        sample.usage.largest_peak = sample.usage.largest_peak.max(peak(process)?);
        sample.usage.written += written(process)?;
        sample.usage.processes += 1;
        let Some(threads) = unless_gone(thread_ids(process))? else { continue };
        for thread in threads {
            let children = unless_gone(add_thread(&mut sample, process, thread))?;
            pending.extend(children.unwrap_or_default());
        }
    }
    sample.usage.cpu = Duration::from_millis(ticks * 1000 / setting(SysconfVar::CLK_TCK)?);
    Ok(sample)
}

fn thread_ids(process: u32) -> io::Result<Vec<u32>> {
    let mut threads = Vec::new();
    for entry in fs::read_dir(format!("/proc/{process}/task"))? {
        threads.extend(ids(&entry?.file_name().to_string_lossy()));
    }
    Ok(threads)
}

/// Gives the processes that the thread started.
fn add_thread(sample: &mut Sample, process: u32, thread: u32) -> io::Result<Vec<u32>> {
    let folder = format!("/proc/{process}/task/{thread}");
    let stat = read(&format!("{folder}/stat"))?;
    let state = fields(&stat).nth(STATE);
    sample.usage.runnable |= matches!(state, Some("R" | "D"));
    // A kernel may be built without this file.
    let times = unless_gone(read(&format!("{folder}/schedstat")))?.unwrap_or_default();
    let mut times = times.split(' ').filter_map(|time| time.parse().ok()).map(Duration::from_nanos);
    let ran = times.next().unwrap_or_default();
    let waited = times.next().unwrap_or_default();
    sample.threads.insert(thread, Thread { wants_cpu: state == Some("R"), ran, waited });
    Ok(ids(&read(&format!("{folder}/children"))?))
}

fn peak(process: u32) -> io::Result<u64> {
    let status = unless_gone(read(&format!("/proc/{process}/status")))?.unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kibibytes = line.and_then(|line| line.trim_end_matches("kB").trim().parse::<u64>().ok());
    Ok(kibibytes.unwrap_or(0) << 10)
}

/// Includes what the children that it has waited for wrote.
fn written(process: u32) -> io::Result<u64> {
    let text = match unless_gone(read(&format!("/proc/{process}/io"))) {
        // The kernel withholds it for a process that is exiting, or may not be traced.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => None,
        other => other?,
    };
    let text = text.unwrap_or_default();
    let bytes = text.lines().find_map(|line| line.strip_prefix("write_bytes: ")?.parse().ok());
    Ok(bytes.unwrap_or(0))
}

/// A process chooses its own name, which need not be UTF-8.
fn read(path: &str) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(1024);
    // Through `take`, the file is not first asked for a size that it does not know.
    File::open(path)?.take(u64::MAX).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) if error.raw_os_error() == Some(ESRCH) => Ok(None),
        other => other.map(Some),
    }
}

fn ids(list: &str) -> Vec<u32> {
    list.split_whitespace().filter_map(|id| id.parse().ok()).collect()
}

/// The name before them may hold spaces and brackets.
fn fields(stat: &str) -> impl Iterator<Item = &str> {
    stat.rsplit(')').next().unwrap_or_default().split_whitespace()
}

fn sum(stat: &str, wanted: &[usize]) -> u64 {
    wanted.iter().filter_map(|&index| fields(stat).nth(index)?.parse::<u64>().ok()).sum()
}
