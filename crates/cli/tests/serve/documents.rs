//! `serve documents`

use std::fs;
use std::os::unix::fs::symlink;

use nix::sys::stat::Mode;
use serde_json::json;

use crate::client::*;

fn start() -> (Sandbox, impl FnMut(&str) -> Result<String, String>) {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path("docs/guides")).unwrap();
    fs::write(sandbox.path("docs/guides/été.md"), "un\ndeux\n").unwrap();
    fs::write(sandbox.path("secret.txt"), "secret").unwrap();
    let mut command = sandbox.serve(&["documents", "--root", "docs", "--max-bytes", "20"]);
    let mut client = Client::start(&mut command);
    (sandbox, move |path| client.call("lire_document", json!({ "chemin": path })))
}

#[test]
fn a_document_reads_the_same_however_it_was_saved_or_reached() {
    let (sandbox, mut read) = start();
    fs::write(sandbox.path("docs/windows.md"), "\u{feff}un\r\ndeux\r\n").unwrap();
    symlink("guides/été.md", sandbox.path("docs/link.md")).unwrap();
    for path in ["guides/été.md", "./guides//été.md", "windows.md", "link.md"] {
        assert_eq!(read(path).as_deref(), Ok("un\ndeux\n"), "{path}");
    }
}

#[test]
fn nothing_outside_the_folder_is_read_or_listed() {
    let (sandbox, mut read) = start();
    let secret = sandbox.path("secret.txt");
    for path in ["../secret.txt", "guides/../../secret.txt", "..", secret.to_str().unwrap()] {
        check_error(read(path), "Give a path relative to");
    }
    symlink("../secret.txt", sandbox.path("docs/relative")).unwrap();
    symlink(&secret, sandbox.path("docs/absolute")).unwrap();
    symlink("..", sandbox.path("docs/up")).unwrap();
    for path in ["relative", "absolute", "up", "up/secret.txt", "up/absent.txt"] {
        check_error(read(path), "leads out");
    }
}

#[test]
fn nothing_hidden_is_read_or_listed_by_any_path() {
    let (sandbox, mut read) = start();
    fs::create_dir_all(sandbox.path("docs/guides/.git/refs")).unwrap();
    fs::write(sandbox.path("docs/guides/.git/config"), "secret").unwrap();
    fs::write(sandbox.path("docs/.env"), "secret").unwrap();
    for (link, target) in [("env", ".env"), ("twice", "env"), ("git", "guides/.git")] {
        symlink(target, sandbox.path("docs").join(link)).unwrap();
    }
    symlink("guides/.git/refs", sandbox.path("docs/refs")).unwrap();
    let by_name = [".env", "./.env", ".absent", "guides/.git", "guides/.git/config"];
    for path in by_name.into_iter().chain(["env", "twice", "git/config", "git/absent", "refs"]) {
        check_error(read(path), "Hidden files");
    }
    check_error(read(""), "these 1: guides/");
    check_error(read("guides"), "these 1: guides/été.md");
}

#[test]
fn a_root_inside_a_hidden_folder_is_served() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path(".notes")).unwrap();
    fs::write(sandbox.path(".notes/a.md"), "un").unwrap();
    let mut client = Client::start(&mut sandbox.serve(&["documents", "--root", ".notes"]));
    assert_eq!(client.call("lire_document", json!({ "chemin": "a.md" })).as_deref(), Ok("un"));
}

#[test]
fn what_is_not_a_small_text_gets_a_clear_error() {
    let (sandbox, mut read) = start();
    nix::unistd::mkfifo(&sandbox.path("docs/pipe"), Mode::S_IRWXU).unwrap();
    check_error(read("pipe"), "is a pipe");
    fs::write(sandbox.path("docs/latin1"), b"\xe9t\xe9").unwrap();
    check_error(read("latin1"), "not UTF-8");
    fs::write(sandbox.path("docs/utf16"), "u\0n\0").unwrap();
    check_error(read("utf16"), "not UTF-8");
    fs::write(sandbox.path("docs/long"), "x".repeat(20)).unwrap();
    assert_eq!(read("long").unwrap().len(), 20);
    fs::write(sandbox.path("docs/long"), "x".repeat(21)).unwrap();
    check_error(read("long"), "over the limit of 20 bytes");
    check_error(read("a\0b"), "cannot be read");
}

#[test]
fn a_wrong_path_gets_the_nearby_names() {
    let (_sandbox, mut read) = start();
    for (path, name) in [("guides/ete.md", "guides/été.md"), ("guides", "guides/été.md")] {
        check_error(read(path), name);
    }
    check_error(read(""), ": guides/");
    check_error(read("no/such/file"), ": guides/");
    check_error(read(&format!("./guides/{}x", "./".repeat(1000))), ": guides/été.md");
    check_error(read("guides/été.md/x"), ": guides/été.md");
}

#[test]
fn a_missing_root_is_refused_at_start() {
    let sandbox = Sandbox::new();
    check_refuses_to_start(&mut sandbox.serve(&["documents", "--root", "no"]), "existing folder");
}
