use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::time::Duration;

use blastradius_sandbox::{Ending, Options, ProcessTree, Scratch, User};

use crate::support::{LONG, eventually, folder, is_alive, skip, start, succeeds, this_binary};

const SHORT: Duration = Duration::from_millis(20);

#[tokio::test]
async fn a_tree_gives_its_id_its_status_and_the_end_of_its_stderr() {
    let dir = folder();
    let script = "echo $$; seq 9000 >&2; echo last >&2; exit 3";
    let (tree, pid) = start(script, dir.path(), Options::new()).await;
    assert_eq!(tree.id().to_string(), pid);
    assert_eq!(tree.wait().await.unwrap().code(), Some(3));
    tree.kill().await;
    assert!(tree.stderr().ends_with("9000\nlast"));
    assert!(tree.stderr().len() <= 4000);
}

#[tokio::test]
async fn a_missing_program_is_an_error() {
    let error = ProcessTree::spawn(Command::new("/no/such/program"), Options::new()).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::NotFound);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_daemon_ends_with_the_handle() {
    let dir = folder();
    let script = r#"(setsid sh -c 'setsid sh -c "echo \$\$; exec sleep 600" & wait' &)"#;
    let (tree, daemon) = start(script, dir.path(), Options::new()).await;
    tree.wait().await.unwrap();
    assert!(is_alive(&daemon));
    drop(tree);
    assert!(!is_alive(&daemon));
}

#[tokio::test]
async fn stopping_says_what_it_took() {
    let dir = folder();
    for (script, patience, grace, expected) in [
        ("echo; read x; sleep 0.2; echo > saved", LONG, LONG, Ending::ByItself),
        (
            "trap 'echo > asked; exit' TERM; (echo; exec sleep 600) & wait",
            SHORT,
            LONG,
            Ending::Terminated,
        ),
        ("trap '' TERM; echo; sleep 600", SHORT, SHORT, Ending::Killed),
    ] {
        let (mut tree, _) = start(script, dir.path(), Options::new()).await;
        assert_eq!(tree.stop(patience, grace).await.unwrap(), expected, "{script}");
        assert!(!is_alive(&tree.id().to_string()));
    }
    assert!(dir.path().join("saved").exists());
    assert!(dir.path().join("asked").exists());
}

#[tokio::test]
async fn killing_the_owner_ends_the_tree_by_its_signal_and_removes_the_folders() {
    let dir = folder();
    let tmp = folder();
    let mut owner =
        this_binary("run", dir.path().display()).env("TMPDIR", tmp.path()).spawn().unwrap();
    let pid = || fs::read_to_string(dir.path().join("pid")).unwrap_or_default();
    eventually("it starts", || pid().ends_with('\n')).await;
    let roots = || fs::read_dir(tmp.path()).unwrap().count();
    assert_eq!(roots(), 1);
    owner.kill().unwrap();
    owner.wait().unwrap();
    eventually("its processes end", || !is_alive(&pid())).await;
    eventually("its folders go", || roots() == 0).await;
    assert!(dir.path().join("quit").exists());
}

#[tokio::test]
async fn a_sweep_removes_only_roots_that_we_made_and_nobody_holds() {
    let tmp = folder();
    let marker = fs::read(Scratch::shared().unwrap().path().join(".owner")).unwrap();
    let path = |name: &str| tmp.path().join(name);
    let kept = ["blastradius-tmp-held", "blastradius-tmp-mine", "other"];
    let dead = "blastradius-tmp-dead";
    for (name, text) in [(dead, &*marker), (kept[0], &marker), (kept[1], b"me"), (kept[2], &marker)]
    {
        fs::create_dir(path(name)).unwrap();
        fs::write(path(name).join(".owner"), text).unwrap();
    }
    let lock = fs::File::open(path(kept[0]).join(".owner")).unwrap();
    lock.lock().unwrap();
    let mut command = this_binary("scratch", "");
    command.env("TMPDIR", tmp.path());
    assert!(succeeds(command, None).await);
    let mut left: Vec<_> = fs::read_dir(tmp.path()).unwrap().map(|e| e.unwrap().path()).collect();
    left.sort();
    assert_eq!(left, kept.map(path));
}

#[tokio::test]
async fn a_folder_goes_though_its_modes_were_taken_away() {
    let dir = folder();
    let path = dir.path().to_owned();
    drop(start("mkdir -p a/b; echo > a/b/c; chmod 0 a/b a; echo", &path, Options::new()).await);
    drop(dir);
    assert!(!path.exists());
}

#[tokio::test]
async fn root_can_run_a_tree_as_another_user_in_a_folder_of_theirs() {
    if !nix::unistd::Uid::effective().is_root() {
        return skip("only root can change user");
    }
    let dir = Scratch::shared().unwrap().folder_for("test", User::NOBODY).unwrap();
    let confinement = blastradius_sandbox::Confinement::new().writable(dir.path());
    let confinement = blastradius_sandbox::Confinement::available().ok().map(|_| confinement);
    let options = Options::new().user(User::NOBODY).confine(confinement);
    let (_tree, groups) = start(r#"echo > "$PWD/made"; id -G"#, dir.path(), options).await;
    assert_eq!(groups, "65534");
    assert_eq!(dir.path().join("made").metadata().unwrap().uid(), 65534);
}
