//! Each check runs with namespaces, where the system has them, and without.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use blastradius_sandbox::{Confinement, Options, ProcessTree};

use crate::support::{folder, shell, skip, start, succeeds, this_binary};

fn confinements() -> Vec<Confinement> {
    match Confinement::available() {
        Ok(_) => vec![Confinement::new(), Confinement::new().like_an_older_system()],
        Err(why) => {
            skip(&why.to_string());
            Vec::new()
        }
    }
}

fn description_has(words: &str) -> bool {
    Confinement::available().is_ok_and(|text| text.contains(words))
}

#[tokio::test]
async fn ordinary_work_in_its_own_folder_succeeds() {
    for confinement in confinements() {
        let own = folder();
        let script = "set -e; mkdir a b; echo 1 > a/f; cp -p a/f g; mv a/f b; ln b/f h; : > h
            chmod 600 g; touch g; mkfifo p; rm -r a; ls / /usr > /dev/null; echo > /dev/stderr";
        assert!(succeeds(shell(script, own.path()), Some(confinement.writable(own.path()))).await);
        assert_eq!(fs::read(own.path().join("g")).unwrap(), b"1\n");
    }
}

#[tokio::test]
async fn a_file_outside_is_read_but_never_changed() {
    for confinement in confinements() {
        let own = folder();
        let outside = tempfile::tempdir().unwrap();
        let file = outside.path().join("f");
        fs::write(&file, "kept").unwrap();
        let changed = || file.metadata().map(|m| (m.ctime(), m.ctime_nsec(), m.mode())).unwrap();
        let before = changed();
        let script = r#"echo x >> "$O/f"; truncate -s 0 "$O/f"; chmod 0 "$O/f"; chown 1 "$O/f"
            touch "$O/f" "$O/new"; mkdir "$O/dir"; ln "$O/f" hard; echo x >> hard
            ln -s "$O/f" soft; echo x >> soft; mv "$O/f" "$O/g"; rm -f "$O/f"; grep kept "$O/f""#;
        let mut command = shell(script, own.path());
        command.env("O", outside.path());
        assert!(succeeds(command, Some(confinement.writable(own.path()))).await);
        assert_eq!(fs::read_to_string(&file).unwrap(), "kept");
        assert_eq!(changed(), before);
        assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 1);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn hidden_files_are_out_of_reach_by_every_path() {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::symlink;
    for confinement in confinements() {
        let own = folder();
        let other_trial = folder();
        let project = tempfile::tempdir().unwrap();
        let run = project.path().join("run");
        fs::create_dir(&run).unwrap();
        symlink(&run, project.path().join("link")).unwrap();
        let secret = run.join("f");
        let beside = project.path().join("f");
        for file in [&secret, &beside, &other_trial.path().join("f")] {
            fs::write(file, "x").unwrap();
        }
        let held = fs::File::open(&secret).unwrap();
        let us = std::process::id();
        let confinement = confinement.writable(own.path()).writable(project.path()).hidden(&run);
        for (path, reachable) in [
            (beside, true),
            (secret.clone(), false),
            (project.path().join("link/f"), false),
            (other_trial.path().join("f"), false),
            (format!("/proc/{us}/root{}", secret.display()).into(), false),
            (format!("/proc/{us}/fd/{}", held.as_raw_fd()).into(), false),
        ] {
            for script in [r#"cat "$F""#, r#"echo >> "$F""#] {
                let command = || {
                    let mut command = shell(script, own.path());
                    command.env("F", &path);
                    command
                };
                assert!(succeeds(command(), None).await, "{script} {path:?}");
                let confined = succeeds(command(), Some(confinement.clone())).await;
                assert_eq!(confined, reachable, "{script} {path:?}");
            }
        }
    }
}

#[tokio::test]
async fn a_server_beside_a_hidden_folder_is_read_though_a_folder_above_cannot_be_listed() {
    for confinement in confinements() {
        let homes = tempfile::tempdir().unwrap();
        let home = homes.path().join("user");
        fs::create_dir(&home).unwrap();
        fs::write(home.join("server"), "").unwrap();
        let set_mode = |mode| fs::set_permissions(homes.path(), PermissionsExt::from_mode(mode));
        set_mode(0o111).unwrap();
        let confinement = confinement.hidden(home.join("run"));
        let read = succeeds(shell("cat server", &home), Some(confinement)).await;
        set_mode(0o700).unwrap();
        assert!(read);
    }
}

#[tokio::test]
async fn only_the_given_ports_are_open() {
    for closed in confinements() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let port = address.port();
        let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
        let udp_address = datagrams.local_addr().unwrap();
        // The listener keeps the port for us, and it is still free on this address.
        let free = format!("127.0.0.2:{port}").parse().unwrap();
        for (action, address, confinement, expected) in [
            ("connect", address, closed.clone(), false),
            ("connect", address, closed.clone().connect(port - 1), false),
            ("connect", address, closed.clone().connect(port), true),
            ("connect", address, closed.clone().whole_network(), true),
            ("listen", free, closed.clone().connect(port), false),
            ("listen", free, closed.clone().bind(port), true),
            ("udp", udp_address, closed.clone(), false),
            ("udp", udp_address, closed.clone().whole_network(), true),
        ] {
            let done = succeeds(this_binary(action, address), Some(confinement.clone())).await;
            assert_eq!(done, expected, "{action} {confinement:?}");
        }
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn unix_sockets_outside_are_closed() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::UnixListener;
    for confinement in confinements() {
        let outside = tempfile::tempdir().unwrap();
        let path = outside.path().join("socket").display().to_string();
        let _with_path = UnixListener::bind(&path).unwrap();
        let name = std::os::unix::net::SocketAddr::from_abstract_name(&path).unwrap();
        let _with_name = UnixListener::bind_addr(&name).unwrap();
        for action in ["unix", "abstract"] {
            assert!(succeeds(this_binary(action, &path), None).await);
            assert!(!succeeds(this_binary(action, &path), Some(confinement.clone())).await);
        }
    }
}

#[tokio::test]
async fn a_process_outside_gets_no_signal() {
    if description_has("signals not confined") {
        return skip("this kernel cannot confine signals");
    }
    for confinement in confinements() {
        let dir = folder();
        let (_other, pid) = start("echo $$; read x", dir.path(), Options::new()).await;
        let signal = || shell(&format!("kill -CONT {pid}"), dir.path());
        assert!(succeeds(signal(), None).await);
        assert!(!succeeds(signal(), Some(confinement)).await);
    }
}

#[tokio::test]
async fn with_namespaces_modes_are_real_and_shared_memory_is_private() {
    if !description_has("read-only mounts") {
        return skip("this system refuses namespaces");
    }
    let own = folder();
    let name = format!("/dev/shm/blastradius-test-{}", std::process::id());
    let script = format!("echo > {name} && echo > f && chmod 604 f");
    let confinement = Confinement::new().writable(own.path());
    assert!(succeeds(shell(&script, own.path()), Some(confinement)).await);
    assert!(fs::remove_file(name).is_err());
    assert_eq!(own.path().join("f").metadata().unwrap().mode() & 0o777, 0o604);
}

#[tokio::test]
async fn a_missing_writable_path_is_named() {
    for confinement in confinements() {
        let options = Options::new().confine(confinement.writable("/no/such/folder"));
        let error = ProcessTree::spawn(shell(":", "/".as_ref()), options).unwrap_err();
        assert!(error.to_string().starts_with("cannot allow writing to /no/such/folder: "));
    }
}
