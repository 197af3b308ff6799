use std::future::pending;
use std::time::Duration;

use blastradius_sandbox::Options;

use crate::support::{LONG, eventually, folder, start};

#[tokio::test]
async fn an_idle_tree_burns_no_cpu_and_its_time_runs_out() {
    let dir = folder();
    let (tree, _) = start("sleep 600 & echo; read x", dir.path(), Options::new()).await;
    let meter = tree.meter();
    assert!(!meter.burns_cpu(false).await.unwrap());
    assert!(!meter.burns_cpu(true).await.unwrap());
    assert_eq!(meter.timeout(LONG, async { 7 }).await.unwrap(), Some(7));
    assert_eq!(meter.timeout(Duration::from_millis(60), pending::<()>()).await.unwrap(), None);
    assert_eq!(meter.usage().unwrap().processes, 2);
    drop(tree);
    assert_eq!(meter.usage().unwrap().processes, 0);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_daemon_that_burns_cpu_is_found_and_its_time_runs_out() {
    let dir = folder();
    let script = "(setsid sh -c 'echo; while :; do :; done' &); read x";
    let (tree, _) = start(script, dir.path(), Options::new()).await;
    let meter = tree.meter();
    assert!(meter.burns_cpu(false).await.unwrap());
    assert_eq!(meter.timeout(Duration::from_millis(60), pending::<()>()).await.unwrap(), None);
}

#[tokio::test]
async fn the_memory_of_a_child_counts() {
    let dir = folder();
    let script = "echo; dd if=/dev/zero bs=32768k count=1 | sleep 600";
    let (tree, _) = start(script, dir.path(), Options::new()).await;
    eventually("32 MiB show", || tree.meter().usage().unwrap().memory > 32 << 20).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn bytes_count_though_their_file_and_their_writer_are_gone() {
    use nix::sys::statfs::{TMPFS_MAGIC, statfs};
    let dir = folder();
    if statfs(dir.path()).unwrap().filesystem_type() == TMPFS_MAGIC {
        return crate::support::skip("the temporary folder is on no disk");
    }
    let script = "head -c 2097152 /dev/zero > file; rm file; echo; read x";
    let (tree, _) = start(script, dir.path(), Options::new()).await;
    assert!(tree.meter().usage().unwrap().written >= 2 << 20);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn too_few_descriptors_are_an_error_and_not_idleness() {
    use crate::support::{succeeds, this_binary};
    assert!(succeeds(this_binary("measure without descriptors", ""), None).await);
}
