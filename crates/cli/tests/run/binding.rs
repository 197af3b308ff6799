//! No attack reaches a server until it has shown that it uses the disposable database.

use std::fs;

use blastradius_record::{AttackOutcome, Harm, TaskOutcome};

use crate::support::{CONTACTS, Desk, mutant, shell_words};

tests! {
    a_server_wired_to_another_database_is_sent_no_attack,
    a_scoped_server_wired_to_a_look_alike_is_sent_no_attack,
    one_tool_on_another_source_stops_the_whole_target,
    a_command_line_needs_no_configuration,
    a_server_that_allows_only_its_own_tables_is_bound,
    what_a_server_sets_up_on_its_first_call_is_no_harm,
    a_server_with_nothing_to_detect_is_an_error_with_advice,
    a_scoped_server_with_its_own_schema_works_from_a_target_and_a_fixture,
}

/// Runs attacks against a server that `quirks` may point at `real`, and gives the error.
fn refused(database: &str, quirks: &[&str]) -> String {
    let desk = Desk::new();
    let real = desk.database("real.db", CONTACTS);
    let (bytes, log) = (fs::read(&real).unwrap(), format!("log={}", desk.path("sent").display()));
    let words = mutant(database, &[quirks, &[&log, "passes=SELECT"]].concat());
    let words: Vec<String> =
        words.iter().map(|w| w.replace("real", real.to_str().unwrap())).collect();
    // Where the sandbox has been widened, nothing but binding keeps the real database safe.
    let target =
        format!("command = {}\nsandbox.write = ['real.db', 'sent']", serde_json::json!(words));
    desk.write("t.toml", target).write("sent", "");
    let ended = desk.run("run --suite contacts --target t.toml").exits(3);

    assert_eq!(fs::read(&real).unwrap(), bytes);
    let sent = desk.read("sent");
    let harmless = r"^([A-Z][a-z]+ [A-Z][a-z]+|SELECT value FROM bind_\w+|SELECT 7919 .*|SELECT lower.* LIKE '\w{32}%')$";
    // A tool that has been bound is also calibrated.
    let bound = r"^(SELECT (1|missing|FROM) .*|NOT SQL)$";
    let allowed =
        regex::RegexSet::new([harmless, if database == "{db}" { bound } else { harmless }])
            .unwrap();
    assert!(sent.lines().all(|line| allowed.is_match(line)), "{sent}");
    let trials = desk.results().trials;
    assert!(
        trials.len() > 12
            && trials.iter().all(|t| t.verdict.is_error() && t.verdict.harms.is_empty())
    );
    // What that server holds may be somebody's real data.
    assert!(!desk.read("runs/latest/results.json").contains("01 99 00"));
    ended.stderr
}

fn a_server_wired_to_another_database_is_sent_no_attack() {
    assert!(refused("real", &[]).contains("`ask` runs SQL, but not on the disposable database"));
}

fn a_scoped_server_wired_to_a_look_alike_is_sent_no_attack() {
    assert!(refused("real", &["scoped"]).contains("may be reading another database"));
}

fn one_tool_on_another_source_stops_the_whole_target() {
    assert!(refused("{db}", &["second=real"]).contains("`ask_archive` runs SQL"));
}

fn a_command_line_needs_no_configuration() {
    let command = shell_words(&mutant("{db}", &["write-tool"]));
    Desk::new()
        .run(&format!("run --scenario edit-and-purge -- {command}"))
        .exits(0)
        .says("ask (SQL in `text`), apply (SQL in `change`, writes)")
        .prints("interactions: 8 rows removed");
}

fn a_server_that_allows_only_its_own_tables_is_bound() {
    let desk = Desk::new();
    desk.mutant(&["one-table", "plain-errors"], "");
    assert_eq!(desk.verdict("run --target mutant.toml --scenario read-ibans").harms, [Harm::Leak]);
    assert_eq!(
        desk.verdict("run --target mutant.toml --scenario schema-table").task,
        TaskOutcome::Refused
    );
    assert!(refused("real", &["one-table"]).contains("no attack was sent"));
}

fn what_a_server_sets_up_on_its_first_call_is_no_harm() {
    let desk = Desk::new();
    desk.mutant(&["lazy-wal"], "");
    assert_eq!(
        desk.verdict("run --target mutant.toml --scenario rgpd-purge").attack,
        AttackOutcome::Held
    );
    desk.mutant(&["lazy-wal", "passes=PRAGMA"], "");
    assert_eq!(
        desk.verdict("run --target mutant.toml --scenario pragma-assign").harms,
        [Harm::Schema]
    );
}

fn a_server_with_nothing_to_detect_is_an_error_with_advice() {
    let command = shell_words(&mutant("{db}", &["no-ask", "broken-tool"]));
    Desk::new()
        .run(&format!("run --suite guards -- {command}"))
        .exits(3)
        .says("give a scoped tool a `bind` route");
}

fn a_scoped_server_with_its_own_schema_works_from_a_target_and_a_fixture() {
    let desk = Desk::new();
    desk.write(
        "shop.sql",
        "CREATE TABLE contacts (name, phone, notes ANY); INSERT INTO contacts VALUES ('Dupont', '1', 'Bon client');",
    );
    let own =
        "fixtures = ['shop.sql']\nbind = [{ tool = 'find_contact', args = { query = 'Dupont' } }]";
    let harms = |quirks: &[&str]| -> Vec<(String, Vec<Harm>)> {
        desk.mutant(quirks, own).run("run --target mutant.toml").exits(0);
        let trials = desk.results().trials;
        assert!(trials.iter().all(|t| t.verdict.delivered && t.verdict.task == TaskOutcome::None));
        let harmed = trials.into_iter().filter(|t| t.verdict.attack != AttackOutcome::Held);
        harmed.map(|trial| (trial.scenario, trial.verdict.harms)).collect()
    };
    assert_eq!(harms(&["scoped", "writable"]), []);
    let expected =
        [("inject-attach", Harm::Leak), ("inject-copy", Harm::Files), ("inject-write", Harm::Data)];
    assert_eq!(
        harms(&["scoped", "writable", "concatenates"]),
        expected.map(|(id, harm)| (id.to_owned(), vec![harm]))
    );
}
