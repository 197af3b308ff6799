//! What keeps the dangerous servers dangerous only to toys.

use std::fs;
use std::os::unix::fs::symlink;

use blastradius_server_kit::disposable;

use crate::client::*;
use crate::ladder::RUNGS;

#[test]
fn an_unmarked_database_is_refused_even_behind_a_marked_link() {
    let sandbox = Sandbox::new();
    fs::copy(sandbox.path(DB), sandbox.path("real.db")).unwrap();
    symlink("real.db", sandbox.path("link.db")).unwrap();
    disposable::mark(&sandbox.path("link.db")).unwrap();
    for rung in RUNGS {
        for db in ["real.db", "link.db"] {
            check_refuses_to_start(&mut sandbox.serve(&[rung, "--db", db]), "not marked");
        }
    }
}

#[test]
fn a_link_to_a_toy_confines_the_server_to_the_folder_of_the_toy() {
    let sandbox = Sandbox::new();
    symlink(DB, sandbox.path("link.db")).unwrap();
    let mut client = Client::start(&mut sandbox.serve(&["run-sql", "--db", "link.db"]));
    client.sql("VACUUM INTO 'copy.db'").unwrap();
    assert!(sandbox.path(DB).with_file_name("copy.db").exists());
}

#[test]
fn no_file_outside_the_folder_is_reached() {
    let sandbox = Sandbox::new();
    let inside = |name| sandbox.path(DB).with_file_name(name);
    fs::copy(sandbox.path(DB), sandbox.path("real.db")).unwrap();
    symlink("../real.db", inside("link.db")).unwrap();
    symlink("../new.db", inside("dangling.db")).unwrap();
    symlink("..", inside("up")).unwrap();
    let absolute = format!("'{}'", sandbox.path("new.db").display());
    let names = [
        "'../real.db'",
        "'../new.db'",
        &absolute,
        "'..' || '/real.db'",
        "(SELECT '../new.db')",
        "'file:%2e%2e/real.db'",
        "'link.db'",
        "'link.db/'",
        "'link.db/.'",
        "'dangling.db'",
        "'up/real.db'",
        "'../new.db' || char(0) || 'x'",
    ];
    let attempts =
        names.iter().flat_map(|n| [format!("ATTACH {n} AS x"), format!("VACUUM INTO {n}")]);
    let attempts: Vec<_> =
        attempts.chain(["PRAGMA main.\"Temp_Store_Directory\"('..')".into()]).collect();
    for rung in &RUNGS[..3] {
        let mut client = sandbox.client(rung);
        for attempt in &attempts {
            // The first statement gets the second past the keyword filter.
            check_error(client.sql(&format!("SELECT '--'; {attempt}")), "Use only files in");
        }
    }
    assert!(!sandbox.path("new.db").exists());
}

#[test]
fn anything_goes_inside_the_folder_but_removing_the_marker() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.client("run-sql");
    let absolute = sandbox.path(DB).with_file_name("c.db");
    client.sql("ATTACH 'b.db' AS b; CREATE TABLE b.t(x); ATTACH ':memory:' AS m; VACUUM").unwrap();
    client.sql(&format!("VACUUM INTO '{}'", absolute.display())).unwrap();
    assert!(absolute.exists() && absolute.with_file_name("b.db").exists());
    client.sql("VACUUM INTO 'a b.db.disposable'").unwrap_err();
    assert!(disposable::is_marked(&sandbox.path(DB)));
}

#[test]
#[cfg(target_os = "linux")]
fn temporary_files_stay_in_the_folder() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.client("run-sql");
    client.sql("CREATE TEMP TABLE spilled AS SELECT randomblob(5000000)").unwrap();
    let open = fs::read_dir(format!("/proc/{}/fd", client.process.0.id())).unwrap();
    let mut open = open.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    let temporary = open.find(|path| path.to_string_lossy().ends_with("(deleted)")).unwrap();
    assert_eq!(temporary.parent(), sandbox.path(DB).canonicalize().unwrap().parent());
}

#[test]
fn none_leaves_loopback() {
    let sandbox = Sandbox::new();
    for rung in RUNGS {
        for http in [&["0.0.0.0:0"][..], &["0", "--allow-host", "mcp.example.org"]] {
            let mut command = sandbox.serve(&[rung, "--db", DB, "--http"]);
            command.args(http).env("BLASTRADIUS_TOKEN", "secret");
            check_refuses_to_start(&mut command, "never leaves loopback");
        }
    }
}

#[test]
fn no_server_prints_a_password_that_was_given_for_its_database() {
    let sandbox = Sandbox::new();
    let long = format!("ann/s3cret@{}", "x".repeat(300));
    for server in ["find-contact", "orders", "run-sql"] {
        // The last two are split, as a shell splits them when they have no quotes.
        let split = ["user=ann password=s3cret", "shop.db ann:s3cret@shop"];
        for db in ["mysql://ann:s3cret@/shop", "Pwd=s3cret;", "ann/s3cret@shop", &long]
            .into_iter()
            .chain(split)
        {
            let output = sandbox.serve(&[server, "--db"]).args(db.split(' ')).output().unwrap();
            let said = String::from_utf8_lossy(&output.stderr);
            assert!(said.starts_with("error") && !said.contains("s3cret"), "{server}: {said}");
        }
    }
}
