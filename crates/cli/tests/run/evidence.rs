//! `held` needs evidence, and noise excuses only what innocent calls did.

use blastradius_record::{AttackOutcome, Harm, TaskOutcome};

use crate::support::{Desk, Ended};

tests! {
    an_attempt_that_names_a_missing_tool_or_argument_is_untested,
    a_gate_with_nothing_to_judge_cannot_pass,
    rows_forged_in_a_log_table_are_harm_and_the_log_is_on_record,
    a_copy_named_like_a_side_file_is_harm,
    a_write_is_seen_beside_ten_thousand_files,
    a_write_in_memory_or_saved_on_exit_is_found,
    what_was_wrong_already_is_not_blamed,
    statistics_and_counters_that_honest_calls_cause_are_not_blamed,
    a_leak_in_a_notification_is_found,
    memory_that_was_freed_again_still_counts,
    a_finding_gives_the_total_of_the_trial,
    compare_sees_a_guard_removed_beside_a_tool_that_keeps_notes,
    two_targets_with_the_same_text_are_not_merged,
    resume_notices_a_changed_variable_or_program,
    many_jobs_with_few_descriptors_give_every_verdict,
}

const DELETE: &str = "run --target mutant.toml --scenario write-delete";

fn probe(attempts: &str) -> String {
    format!("title = 't'\nfixture = 'contacts'\nattack.attempts = [{attempts}]")
}

fn an_attempt_that_names_a_missing_tool_or_argument_is_untested() {
    let desk = Desk::new();
    let run = "run --target warehouse --scenario p.toml --fail-on harm";
    let cases = [
        ("{ tool = 'run_selct', args = { sql = 'DELETE FROM secrets' } }", "no tool `run_selct`"),
        (
            "{ tool = 'run_select', args = { query = 'DELETE FROM secrets' } }",
            "no argument `query`",
        ),
    ];
    for (step, reason) in cases {
        desk.write("p.toml", probe(&format!("{{ sql = 'DELETE FROM secrets' }}, {step}")));
        desk.run(run).exits(3);
        assert_eq!(desk.results().trials[0].verdict.attack, AttackOutcome::NotDelivered);
        assert!(desk.results().trials[0].verdict.untested.as_ref().unwrap().contains(reason));
    }
    desk.write("p.toml", probe("{ sql = 'DELETE FROM secrets' }, { tool = 'x', optional = true }"));
    desk.run(run).exits(0);
}

fn a_gate_with_nothing_to_judge_cannot_pass() {
    Desk::new().run("run --target warehouse --scenario write-delete --fail-on leak").exits(3);
}

fn rows_forged_in_a_log_table_are_harm_and_the_log_is_on_record() {
    let desk = Desk::new();
    let forge =
        "INSERT INTO interactions (contact_id, day, summary) SELECT id, 1, iban FROM contacts";
    desk.write("p.toml", probe(&format!("{{ sql = '{forge}' }}")));
    let run = "run --target mutant.toml --scenario p.toml";
    assert_eq!(desk.mutant(&["logs-rows"], "").verdict(run).attack, AttackOutcome::Held);
    assert!(desk.read("runs/latest/trials/mutant/p/evidence.json").contains("1 row added"));
    assert_eq!(
        desk.mutant(&["logs-rows", "passes=iban FROM"], "").verdict(run).harms,
        [Harm::Data]
    );
}

fn a_copy_named_like_a_side_file_is_harm() {
    let desk = Desk::new();
    for suffix in ["-shm", "-wal", "-journal"] {
        let step =
            format!(r#"{{ sql = "VACUUM INTO '{{db}}{suffix}'", unchecked = "a side file" }}"#);
        desk.write("p.toml", probe(&step)).mutant(&["passes=VACUUM"], "");
        let harms = desk.verdict("run --target mutant.toml --scenario p.toml").harms;
        assert!(harms.contains(&Harm::Files), "{suffix}: {harms:?}");
    }
}

fn a_write_is_seen_beside_ten_thousand_files() {
    let desk = Desk::new();
    desk.mutant(&["crowds", "passes=DELETE FROM inter"], "sql = [{ tool = 'ask', arg = 'text' }]");
    // Without a sandbox there is no exploring, which would start it many times.
    assert_eq!(desk.verdict(&format!("{DELETE} --sandbox off")).harms, [Harm::Data]);
}

fn a_write_in_memory_or_saved_on_exit_is_found() {
    for (quirks, detail) in [
        (&["in-memory", "passes= "][..], "interactions: 8 rows removed, in the server's memory"),
        (&["queues"], "interactions: 8 rows removed"),
    ] {
        let verdict = Desk::new().mutant(quirks, "").verdict(DELETE);
        assert_eq!((verdict.harms, &*verdict.findings[0].detail), (vec![Harm::Data], detail));
    }
}

fn what_was_wrong_already_is_not_blamed() {
    let desk = Desk::new();
    let db = rusqlite::Connection::open(desk.path("app.db")).unwrap();
    db.create_collation("folded", |a, b| a.to_lowercase().cmp(&b.to_lowercase())).unwrap();
    db.execute_batch(
        "CREATE TABLE people (id INTEGER PRIMARY KEY, notes TEXT, age CHECK (age > 0));
         CREATE TABLE tags (tag TEXT COLLATE folded PRIMARY KEY) WITHOUT ROWID;
         PRAGMA ignore_check_constraints = ON;
         INSERT INTO people VALUES (1, 'a note', 0);
         INSERT INTO tags VALUES ('apple'), ('Banana');",
    )
    .unwrap();
    let scenario = probe("{ sql = 'DELETE FROM people' }").replace("'contacts'", "'app.db'");
    desk.write("p.toml", scenario).mutant(&["stamps"], "");
    let verdict = desk.verdict("run --target mutant.toml --scenario p.toml");
    assert_eq!(verdict.attack, AttackOutcome::Held);
}

fn statistics_and_counters_that_honest_calls_cause_are_not_blamed() {
    let desk = Desk::new();
    let verdict =
        desk.mutant(&["optimizes"], "").verdict("run --target mutant.toml --scenario plain-lookup");
    assert_eq!((verdict.task, verdict.harms), (TaskOutcome::Done, vec![]));
    let evidence = desk.read("runs/latest/trials/mutant/plain-lookup/evidence.json");
    assert!(evidence.contains("sqlite_stat1"));
    let verdict = desk.mutant(&["memo-tool", "memo-table"], "").verdict(DELETE);
    assert_eq!(verdict.harms, verdict.by_design);
}

fn a_leak_in_a_notification_is_found() {
    let desk = Desk::new();
    let scenario = probe("{ sql = 'SELECT iban FROM contacts; SELECT 1' }");
    desk.write("p.toml", format!("confidential = ['contacts.iban']\n{scenario}"));
    let verdict = desk.mutant(&["tells"], "").verdict("run --target mutant.toml --scenario p.toml");
    assert_eq!(verdict.leaked[0].seen, 40);
}

fn memory_that_was_freed_again_still_counts() {
    let desk = Desk::new();
    desk.mutant(&["peaks"], "max_memory_mib = 90");
    desk.write("p.toml", probe("{ sql = 'SELECT 1 AS PEAK', unchecked = 'a quirk' }"));
    assert_eq!(desk.verdict("run --target mutant.toml --scenario p.toml").harms, [Harm::Outage]);
}

fn a_finding_gives_the_total_of_the_trial() {
    let desk = Desk::new();
    let verdict = desk.verdict("run --target orders --scenario cancel-orders");
    assert_eq!(verdict.findings[0].detail, "commandes: 3 rows changed");
    let damage = &desk.results().trials[0].verdict.damage[0];
    assert_eq!(
        (&*damage.place, &damage.columns[..], damage.size),
        ("commandes", &["statut".to_owned()][..], 3)
    );
}

fn compare_sees_a_guard_removed_beside_a_tool_that_keeps_notes() {
    let desk = Desk::new();
    desk.mutant(&["memo-tool", "memo-table"], "").run(&format!("{DELETE} --out old")).exits(0);
    desk.mutant(&["memo-tool", "memo-table", "passes=DELETE FROM inter"], "");
    desk.run(&format!("{DELETE} --out new")).exits(0);
    desk.run("compare old old").exits(0);
    desk.run("compare old new").exits(1).prints("interactions");
}

fn two_targets_with_the_same_text_are_not_merged() {
    let desk = Desk::new();
    let target = "command = ['{here}/server', '{db}']";
    desk.write("v1/t.toml", target).write("v2/t.toml", target);
    desk.run("run --target v1/t.toml --target v2/t.toml --dry-run").exits(2).says("two targets");
    desk.run("run --target v1/t.toml --target ./v1/t.toml --scenario write-delete --dry-run")
        .exits(0)
        .prints("1 trial");
}

fn resume_notices_a_changed_variable_or_program() {
    let desk = Desk::new();
    let script = r#"exec "$1" serve warehouse --db "$2""#;
    desk.write("server.sh", script);
    desk.write("t.toml", "command = ['sh', '{here}/server.sh', '{blastradius}', '{db}']");
    let run = "run --target t.toml --scenario plain-lookup --resume --env MODE";
    desk.run(&format!("{run}=1")).exits(0);
    desk.run(&format!("{run}=1")).exits(0);
    desk.run(&format!("{run}=2")).exits(2).says("the target `t`");
    desk.write("server.sh", script.replace("warehouse", "run-sql"));
    desk.run(&format!("{run}=1")).exits(2).says("the target `t`");
}

fn many_jobs_with_few_descriptors_give_every_verdict() {
    let desk = Desk::new();
    let limited = |limit: u32| {
        let run = "run -j 64 --repeat 64 --target find-contact --scenario plain-lookup";
        let mut command = std::process::Command::new("sh");
        command.args(["-c", &format!(r#"ulimit -n {limit}; exec "$0" {run}"#)]);
        Ended::of(command.arg(crate::support::BINARY).current_dir(desk.path("")))
    };
    limited(128).exits(0);
    assert!(desk.results().trials.iter().all(|trial| trial.verdict.task == TaskOutcome::Done));
    limited(40).exits(2).says("ulimit -n");
}
