//! Shell scripts as trees, and this binary for what a shell cannot do.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use blastradius_sandbox::{Confinement, Folder, Options, ProcessTree, Scratch, Signal};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;

/// For what must happen, however busy the machine is.
pub(crate) const LONG: Duration = Duration::from_secs(60);

pub(crate) fn folder() -> Folder {
    Scratch::shared().unwrap().folder("test").unwrap()
}

pub(crate) fn shell(script: &str, dir: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).current_dir(dir).stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

/// Starts a script, and gives the first line that it prints.
pub(crate) async fn start(script: &str, dir: &Path, options: Options) -> (ProcessTree, String) {
    let mut tree = ProcessTree::start(shell(script, dir), options).await.unwrap();
    let mut line = String::new();
    while let byte @ b' '.. = tree.stdout.as_mut().unwrap().read_u8().await.unwrap() {
        line.push(byte.into());
    }
    (tree, line)
}

pub(crate) async fn succeeds(command: Command, confinement: Option<Confinement>) -> bool {
    let tree = ProcessTree::spawn(command, Options::new().confine(confinement)).unwrap();
    tree.wait().await.unwrap().success()
}

pub(crate) fn is_alive(pid: &str) -> bool {
    nix::sys::signal::kill(Pid::from_raw(pid.trim().parse().unwrap()), None).is_ok()
}

pub(crate) async fn eventually(what: &str, holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(LONG, wait).await.expect(what);
}

/// Says that a test is skipped, where the harness does not capture it.
pub(crate) fn skip(why: &str) {
    std::io::stderr().write_all(format!("skipped: {why}\n").as_bytes()).unwrap();
}

/// Runs `child` below.
pub(crate) fn this_binary(action: &str, argument: impl ToString) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "support::child", "--ignored"]).stdout(Stdio::null());
    command.env("CHILD_ACTION", action).env("CHILD_ARGUMENT", argument.to_string());
    command
}

#[tokio::test]
#[ignore = "not a test: the other tests start it as a program"]
async fn child() {
    let Ok(action) = std::env::var("CHILD_ACTION") else { return };
    let argument = std::env::var("CHILD_ARGUMENT").unwrap();
    match action.as_str() {
        "connect" => drop(TcpStream::connect(argument).unwrap()),
        "post" => {
            let mut stream = TcpStream::connect(argument).unwrap();
            stream.write_all(b"POST / HTTP/1.1\r\nContent-Length: 6\r\n\r\nsecret").unwrap();
            let mut reply = String::new();
            stream.read_to_string(&mut reply).unwrap();
            assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
        }
        "listen without bind" => {
            use nix::sys::socket::{AddressFamily, Backlog, SockFlag, SockType, listen, socket};
            let socket = socket(AddressFamily::Inet, SockType::Stream, SockFlag::empty(), None);
            listen(&socket.unwrap(), Backlog::MAXCONN).unwrap();
        }
        "listen" => drop(TcpListener::bind(argument).unwrap()),
        "udp" => drop(UdpSocket::bind("127.0.0.1:0").unwrap().send_to(b"x", argument).unwrap()),
        "unix" => drop(UnixStream::connect(argument).unwrap()),
        #[cfg(target_os = "linux")]
        "abstract" => {
            use std::os::linux::net::SocketAddrExt;
            let address = std::os::unix::net::SocketAddr::from_abstract_name(argument).unwrap();
            UnixStream::connect_addr(&address).unwrap();
        }
        "scratch" => drop(folder()),
        "run" => {
            let folder = folder();
            let script = "trap 'echo > quit; exit' QUIT; sleep 600 & echo $!; wait";
            let dir = Path::new(&argument);
            let (_tree, pid) = start(script, dir, Options::new().end_with(Signal::SIGQUIT)).await;
            std::fs::write(folder.path().join("data"), "").unwrap();
            std::fs::write(dir.join("pid"), pid + "\n").unwrap();
            tokio::time::sleep(LONG).await;
        }
        "measure without descriptors" => {
            let (tree, _) = start("echo; read x", Path::new("/"), Options::new()).await;
            let limit = nix::sys::resource::Resource::RLIMIT_NOFILE;
            nix::sys::resource::setrlimit(limit, 3, 64).unwrap();
            assert!(tree.meter().burns_cpu(false).await.is_err());
            assert_eq!(blastradius_sandbox::raise_descriptor_limit().unwrap(), 64);
            assert_eq!(tree.meter().usage().unwrap().processes, 1);
        }
        other => panic!("no action {other}"),
    }
}
