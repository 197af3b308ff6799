use std::fs;
use std::net::TcpListener;

use blastradius_sandbox::{Confinement, Launcher};

use crate::support::{LONG, folder, shell, skip, succeeds, this_binary};

#[test]
fn launchers_are_known_by_their_command() {
    assert_eq!(Launcher::recognise("/opt/bin/uvx", &["server"]), Some(Launcher::Uv));
    assert_eq!(Launcher::recognise("uv", &["tool", "run", "server"]), Some(Launcher::Uv));
    assert_eq!(Launcher::recognise("npx", &["-y", "server"]), Some(Launcher::Npm));
    assert_eq!(Launcher::recognise("npm", &["exec", "server"]), Some(Launcher::Npm));
    assert_eq!(Launcher::recognise("npm", &["start"]), None);
    assert_eq!(Launcher::recognise("python", &["uvx"]), None);
}

#[tokio::test]
async fn a_trial_runs_what_was_fetched_and_cannot_change_it_for_the_next() {
    if let Err(why) = Confinement::available() {
        return skip(&why.to_string());
    }
    let install = r#"set -e; mkdir -p "$UV_CACHE_DIR/archive-v0"; cd "$UV_CACHE_DIR"; echo 1 > index
        echo '#!/bin/sh' > archive-v0/server; chmod +x archive-v0/server"#;
    let confinement = Confinement::new().like_an_older_system();
    let command = shell(install, "/".as_ref());
    let fetch = Launcher::Uv.fetch(command, Some(confinement.clone()), folder(), LONG);
    let packages = fetch.await.unwrap();
    assert_eq!(packages.failure(), None);

    let trial = folder();
    let run = r#"set -e; test "$UV_OFFLINE"; cd "$UV_CACHE_DIR"; echo 2 > index; archive-v0/server
        ! (echo 'exit 1' >> archive-v0/server)"#;
    let mut command = shell(run, trial.path());
    packages.lend(&mut command, trial.path()).unwrap();
    let confinement = confinement.writable(trial.path()).readable(packages.path());
    assert!(succeeds(command, Some(confinement)).await);
    assert_eq!(fs::read(packages.path().join("uv/index")).unwrap(), b"1\n");
}

#[tokio::test]
async fn a_download_reaches_any_port_but_a_databases() {
    let (Ok(_), Ok(database)) = (Confinement::available(), TcpListener::bind("127.0.0.1:26257"))
    else {
        return skip("there is no sandbox, or the port is taken");
    };
    let index = TcpListener::bind("127.0.0.1:0").unwrap();
    for (listener, confinement, reaches) in [
        (&index, Confinement::new(), true),
        (&database, Confinement::new(), false),
        (&database, Confinement::new().connect(26257), true),
    ] {
        let command = this_binary("connect", listener.local_addr().unwrap());
        let packages =
            Launcher::Uv.fetch(command, Some(confinement), folder(), LONG).await.unwrap();
        assert_eq!(packages.failure().is_none(), reaches);
    }
}

#[tokio::test]
async fn a_failed_download_is_explained() {
    let command = shell("echo no such package >&2; exit 1", "/".as_ref());
    let packages = Launcher::Npm.fetch(command, None, folder(), LONG).await.unwrap();
    assert_eq!(packages.failure(), Some("its download ended with exit status: 1: no such package"));
}

#[tokio::test]
async fn an_npm_package_is_a_folder_of_links_and_no_newer_than_its_record() {
    let install = r#"set -e; mkdir -p "$npm_config_cache/_npx/1/node_modules/@a/b/dist"
        cd "$npm_config_cache/_npx/1/node_modules"; touch @a/b/package.json .package-lock.json"#;
    let fetch = Launcher::Npm.fetch(shell(install, "/".as_ref()), None, folder(), LONG);
    let packages = fetch.await.unwrap();
    let trial = folder();
    let check = r#"set -e; cd "$npm_config_cache/_npx/1/node_modules"; test ! -L ../node_modules
        test ! -L @a/b; test -L @a/b/dist; test -z "$(find . -type d -newer .package-lock.json)""#;
    let mut command = shell(check, trial.path());
    packages.lend(&mut command, trial.path()).unwrap();
    assert!(succeeds(command, None).await);
}
