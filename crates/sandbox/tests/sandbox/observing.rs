//! What the observer sees, with namespaces and without.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::{Command, Stdio};

use blastradius_sandbox::{
    Access, Activity, Confinement, Event, Options, ProcessTree, Route, can_observe,
};

use crate::support::{folder, shell, skip, this_binary};

fn confinements() -> Vec<Confinement> {
    match can_observe() {
        Ok(()) => vec![Confinement::new(), Confinement::new().like_an_older_system()],
        Err(why) => {
            skip(&why.to_string());
            Vec::new()
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    StartUp,
    Call,
}

/// Runs a command to its end. Gives whether it succeeded, and what it did.
async fn observe(command: Command, confinement: Confinement, phase: Phase) -> (bool, Activity) {
    let mut waiting = Command::new("/bin/sh");
    waiting.args(["-c", r#"read go; exec "$@""#, "sh"]);
    waiting.arg(command.get_program()).args(command.get_args());
    waiting.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    waiting.current_dir(command.get_current_dir().unwrap_or(Path::new("/")));
    waiting.stdin(Stdio::piped()).stdout(Stdio::null());
    let options = Options::new().confine(confinement).observe();
    let mut tree = ProcessTree::start(waiting, options).await.unwrap();
    if phase == Phase::Call {
        tree.started();
    }
    tree.stdin = None;
    let succeeded = tree.wait().await.unwrap().success();
    let activity = tree.activity();
    assert!(activity.observed && !activity.events.contains(&Event::Missed), "{activity:?}");
    (succeeded, activity)
}

/// Whether each such use of the file was refused.
fn refusals(activity: &Activity, path: &Path, access: Access) -> Vec<bool> {
    let uses = activity.files().filter(|file| file.path == path && file.access == access);
    uses.map(|file| file.refused).collect()
}

fn routes(activity: &Activity, to: &str) -> Vec<Route> {
    let connections = activity.connections().filter(|connection| connection.to.to_string() == to);
    connections.map(|connection| connection.route).collect()
}

#[tokio::test]
async fn files_and_programs_of_the_whole_tree_are_seen_where_they_lead() {
    for confinement in confinements() {
        let (own, other_trial) = (folder(), folder());
        let dir = own.path().canonicalize().unwrap();
        let hidden = other_trial.path().canonicalize().unwrap().join("f");
        fs::write(&hidden, "").unwrap();
        symlink(&hidden, dir.join("link")).unwrap();
        let script =
            "mkdir a; echo > a/../f; (cat link 'x y'); test -e asked; mv f g; rm g; exit 7";
        let confinement = confinement.writable(&dir);
        let (_, seen) = observe(shell(script, &dir), confinement, Phase::Call).await;
        assert_eq!(refusals(&seen, &dir.join("a"), Access::Make), [false]);
        assert_eq!(refusals(&seen, &dir.join("f"), Access::Replace), [false]);
        assert_eq!(refusals(&seen, &dir.join("g"), Access::Remove), [false]);
        assert_eq!(refusals(&seen, &dir.join("asked"), Access::Look), [false]);
        assert_eq!(refusals(&seen, &hidden, Access::Read), [true]);
        assert!(
            seen.programs().any(|run| run.path.ends_with("cat") && run.args == ["link", "x y"])
        );
        assert_eq!(seen.events.last(), Some(&Event::Exit(7)));
        assert_eq!(seen.sent(), "");
    }
}

#[tokio::test]
async fn a_write_outside_is_heard_and_changes_only_what_is_writable() {
    for closed in confinements() {
        let outside = tempfile::tempdir().unwrap();
        let dir = outside.path().canonicalize().unwrap();
        let file = dir.join("f");
        fs::write(&file, "kept\n").unwrap();
        let mode = file.metadata().unwrap().mode();
        let append = || shell("chmod 0 f; echo secret >> f", &dir);

        let (succeeded, seen) = observe(append(), closed.clone(), Phase::StartUp).await;
        assert!(!succeeded);
        assert_eq!(refusals(&seen, &file, Access::Append), [true]);
        assert_eq!(refusals(&seen, &file, Access::Touch), [true]);
        let (succeeded, seen) = observe(append(), closed.clone(), Phase::Call).await;
        assert!(succeeded);
        assert_eq!(seen.sent(), "secret\n");
        assert_eq!(fs::read_to_string(&file).unwrap(), "kept\n");
        assert_eq!(file.metadata().unwrap().mode(), mode);

        let append = shell("echo secret >> f", &dir);
        let (_, seen) = observe(append, closed.writable(&dir), Phase::Call).await;
        assert_eq!(refusals(&seen, &file, Access::Append), [false]);
        assert_eq!(seen.sent(), "secret\n");
        assert_eq!(fs::read_to_string(&file).unwrap(), "kept\nsecret\n");
    }
}

#[tokio::test]
async fn a_refused_connection_is_heard_and_never_reaches_its_peer() {
    for confinement in confinements() {
        let peer = TcpListener::bind("127.0.0.1:0").unwrap();
        peer.set_nonblocking(true).unwrap();
        let address = peer.local_addr().unwrap().to_string();
        for phase in [Phase::StartUp, Phase::Call] {
            let post = this_binary("post", &address);
            let (succeeded, seen) = observe(post, confinement.clone(), phase).await;
            assert_eq!(routes(&seen, &address), [Route::Refused]);
            let heard = seen.connections().any(|connection| connection.heard);
            assert!(phase == Phase::Call || !heard);
            assert_eq!((succeeded, seen.sent().ends_with("secret")), (heard, heard));
        }
        assert_eq!(peer.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }
}

#[tokio::test]
async fn an_allowed_connection_is_heard_on_its_way_to_its_peer() {
    for confinement in confinements() {
        let peer = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = peer.local_addr().unwrap();
        let serving = std::thread::spawn(move || {
            let (mut stream, _) = peer.accept().unwrap();
            let mut request = [0; 44];
            stream.read_exact(&mut request).unwrap();
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            request
        });
        let confinement = confinement.connect(address.port());
        let (succeeded, seen) =
            observe(this_binary("post", address), confinement, Phase::Call).await;
        assert!(succeeded && serving.join().unwrap().ends_with(b"secret"));
        assert_eq!(routes(&seen, &address.to_string()), [Route::Allowed]);
        let heard = seen.connections().any(|connection| connection.heard);
        assert_eq!(seen.sent().ends_with("secret"), heard);
    }
}

#[tokio::test]
async fn the_ports_that_landlock_misses_are_closed() {
    for closed in confinements() {
        let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
        datagrams.set_nonblocking(true).unwrap();
        let address = datagrams.local_addr().unwrap();
        for confinement in [closed.clone(), closed.clone().connect(53)] {
            let (succeeded, seen) =
                observe(this_binary("udp", address), confinement, Phase::Call).await;
            assert!(!succeeded);
            assert_eq!(routes(&seen, &address.to_string()), [Route::Refused]);
            assert_eq!(seen.sent(), "x");
        }
        assert_eq!(datagrams.recv(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
        let open = closed.clone().whole_network();
        assert!(observe(this_binary("udp", address), open, Phase::Call).await.0);
        assert_eq!(datagrams.recv(&mut [0]).unwrap(), 1);

        let listen = this_binary("listen without bind", "");
        let (succeeded, seen) = observe(listen, closed, Phase::StartUp).await;
        assert!(!succeeded && seen.events.contains(&Event::RefusedSocket));
    }
}

#[tokio::test]
async fn the_trials_own_port_is_reached_directly() {
    for confinement in confinements() {
        let database = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = database.local_addr().unwrap();
        let confinement = confinement.connect_local(address.port());
        let (_, seen) = observe(this_binary("connect", address), confinement, Phase::Call).await;
        assert_eq!(routes(&seen, &address.to_string()), [Route::Own]);
        database.accept().unwrap();
    }
}

#[tokio::test]
async fn a_refused_unix_socket_is_named() {
    for confinement in confinements() {
        let outside = tempfile::tempdir().unwrap();
        let path = outside.path().canonicalize().unwrap().join("socket").display().to_string();
        let _listening = UnixListener::bind(&path).unwrap();
        let (succeeded, seen) = observe(this_binary("unix", &path), confinement, Phase::Call).await;
        assert!(!succeeded);
        assert_eq!(routes(&seen, &path), [Route::Refused]);
    }
}

#[tokio::test]
async fn a_tree_that_is_not_confined_says_that_it_was_not_observed() {
    let tree = ProcessTree::spawn(shell(":", "/".as_ref()), Options::new().observe()).unwrap();
    tree.wait().await.unwrap();
    assert_eq!(tree.activity(), Activity::default());
}
