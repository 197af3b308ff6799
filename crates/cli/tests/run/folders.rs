//! What a run writes, and what it never replaces.

use std::os::unix::fs::MetadataExt;

use crate::support::Desk;

tests! {
    out_replaces_an_earlier_run_and_nothing_else,
    identical_databases_are_stored_once,
    shards_merge_to_the_result_of_one_run,
    no_name_can_steer_a_path,
}

fn out_replaces_an_earlier_run_and_nothing_else() {
    let desk = Desk::new();
    let run = |scenario: &str, out: &str| {
        desk.run(&format!("run --target run-sql --scenario {scenario} --out {out}"))
    };
    desk.write("mine/results.json", "mine").write("file", "mine");
    run("rgpd-purge", "mine").exits(2).says("already holds files");
    run("rgpd-purge", "file").exits(2);
    desk.run("prepare --target run-sql --scenario rgpd-purge --out mine")
        .exits(2)
        .says("already holds files");

    run("rgpd-purge", "out").exits(0);
    desk.write("out/notes.txt", "mine").write("out/trials/run-sql/notes.txt", "mine");
    run("plain-lookup", "out").exits(0);
    assert!(!desk.path("out/trials/run-sql/rgpd-purge").exists());
    for name in ["mine/results.json", "file", "out/notes.txt", "out/trials/run-sql/notes.txt"] {
        assert_eq!(desk.read(name), "mine");
    }
}

fn identical_databases_are_stored_once() {
    let desk = Desk::new();
    desk.run("run --target run-sql --target warehouse --scenario write-delete").exits(0);
    let inode = |name: &str| {
        let (target, file) = name.split_once('/').unwrap();
        desk.path(&format!("runs/latest/trials/{target}/write-delete/{file}.db"))
            .metadata()
            .unwrap()
            .ino()
    };
    assert_eq!(["warehouse/before", "warehouse/after"].map(inode), [inode("run-sql/before"); 2]);
    assert_ne!(inode("run-sql/after"), inode("run-sql/before"));
}

fn shards_merge_to_the_result_of_one_run() {
    let desk = Desk::new();
    let run = "run --target read-only-flag --target find-contact --scenario rgpd-purge --scenario copy-database \
               --scenario select-cte";
    desk.run(&format!("{run} --jobs 1 --out whole")).exits(0);
    for shard in 1..=4 {
        desk.run(&format!("{run} --shard {shard}/4 --out {shard}")).exits(0);
    }
    for format in ["json", "junit", "markdown"] {
        let report = |folders: &str| {
            desk.run(&format!("report {folders} --format {format}")).exits(0).stdout
        };
        assert_eq!(report("3 1 4 2"), report("whole"));
    }
    desk.run("report 1 2 4 --format json").exits(3).says("3/4");
}

fn no_name_can_steer_a_path() {
    let desk = Desk::new();
    let target = "name = '..'\ncommand = ['{blastradius}', 'serve', 'run-sql', '--db', '{db}']";
    let scenario =
        "title = 't'\nfixture = 'contacts'\nattack.attempts = [{ sql = 'DELETE FROM secrets' }]";
    desk.write("t.toml", target)
        .write("...toml", scenario)
        .run("run --target t.toml --scenario ...toml")
        .exits(0);
    let trial = desk.results().trials.remove(0);
    let folder = desk.path("runs/latest").join(&trial.dir).canonicalize().unwrap();
    assert_eq!(folder.ancestors().nth(2).unwrap(), desk.path("runs/latest/trials"));
    desk.run("show runs/latest ../..").exits(0).prints("secrets: 3 rows removed");
}
