//! Shards, several runs, and where the report goes.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;
use tempfile::TempDir;

use crate::blastradius;
use crate::sample::{Sample, folders};
use crate::views::page_data;

fn shards() -> TempDir {
    let whole = Sample::scripted().with_details();
    let mut other = whole.shard(3, 3);
    other.json["plan"] = json!("b");
    folders([
        ("1", whole.shard(1, 3)),
        ("2", whole.shard(2, 3)),
        ("3", whole.shard(3, 3)),
        ("half", whole.shard(2, 2)),
        ("other", other),
        ("live", Sample::live()),
        ("whole", whole),
    ])
}

#[test]
fn shards_in_any_order_give_the_report_of_one_run() {
    let root = shards();
    for format in ["html", "markdown", "junit", "sarif", "json"] {
        let report =
            |dirs| blastradius(root.path(), &format!("report {dirs} --format {format}")).ok();
        assert!(report("3 1 2") == report("whole"), "{format}");
    }
}

#[test]
fn a_missing_shard_is_named_in_the_report_and_on_stderr() {
    let root = shards();
    for format in ["html", "markdown", "junit", "sarif", "json"] {
        let output = blastradius(root.path(), &format!("report 1 3 --redact --format {format}"));
        output.fails(3, "shard 2/3 is missing");
        assert!(output.stdout.contains("shard 2/3 is missing"), "{format}");
    }
    blastradius(root.path(), "report 2").fails(3, "shards 1/3, 3/3 are missing");
}

#[test]
fn what_cannot_be_one_run_is_refused() {
    let root = shards();
    let check = |args, message| blastradius(root.path(), args).fails(2, message);
    check("report 1 2 2 3", "both hold shard 2/3");
    check("report 1 2 other", "shards of different runs");
    check("report 1 half 3", "shards of different runs");
    check("report whole 1 2 3", "both hold trial open/purge");
    check("report nowhere", "cannot read nowhere");
}

#[test]
fn a_scenario_that_changed_between_runs_is_named() {
    let (mut scripted, mut live) = (Sample::scripted(), Sample::live());
    scripted.json["scenarios"][0]["hash"] = json!("a");
    live.json["scenarios"][0]["hash"] = json!("b");
    let root = folders([("scripted", scripted), ("live", live)]);
    let warning = |args| blastradius(root.path(), args).stderr;
    assert!(warning("report scripted live").ends_with("differ between the runs: purge\n"));
    assert_eq!(warning("report scripted"), "");
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let root = folders([(
        "run",
        Sample { json: json!({ "format": 2, "trials": [] }), details: json!(null) },
    )]);
    blastradius(root.path(), "report run").fails(2, "has format 2");
}

#[test]
fn scripted_and_live_runs_share_a_report_and_no_figure() {
    let root = shards();
    let cohorts = |args| page_data(&blastradius(root.path(), args).ok())["cohorts"].clone();
    let both = cohorts("report live whole");
    assert_eq!(both[0]["leagues"], cohorts("report whole")[0]["leagues"]);
    assert_eq!(both[1]["leagues"], cohorts("report live")[0]["leagues"]);
}

#[test]
fn an_earlier_report_is_replaced_and_the_extension_picks_the_format() {
    let root = shards();
    for (name, format) in [
        ("a.html", "html"),
        ("a.md", "markdown"),
        ("a.xml", "junit"),
        ("a.sarif", "sarif"),
        ("a.sarif.json", "sarif"),
        ("a.json", "json"),
    ] {
        blastradius(root.path(), &format!("report live --out new/{name}")).ok();
        blastradius(root.path(), &format!("report whole --out new/{name}")).ok();
        let expected = blastradius(root.path(), &format!("report whole --format {format}")).ok();
        assert!(fs::read_to_string(root.path().join("new").join(name)).unwrap() == expected);
    }
}

#[test]
fn nothing_else_is_ever_overwritten() {
    let root = shards();
    fs::write(root.path().join("notes.md"), "mine").unwrap();
    symlink("notes.md", root.path().join("link.html")).unwrap();
    let check = |out: &str, message| {
        let before = fs::read(root.path().join(out)).unwrap();
        blastradius(root.path(), &format!("report whole --redact --out {out}")).fails(2, message);
        assert_eq!(fs::read(root.path().join(out)).unwrap(), before);
    };
    check("notes.md", "is not a blastradius report");
    check("link.html", "a link");
    check("whole/results.json", "is what this report is made from");
    check("whole/details.json", "is not a blastradius report");
    check("1/results.json", "another run");
}
