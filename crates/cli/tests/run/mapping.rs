//! What the runner gives discovery: the policy on real rows, the guards, locks, and an early end.

use std::process::Stdio;

use blastradius_record::{Effect, Map, Rule};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Desk, Ended, mutant, wait_until};

tests! {
    a_changed_row_is_judged_by_its_real_values,
    the_caller_picks_the_rows_and_reaches_the_server,
    a_row_that_is_pointed_at_a_forbidden_one_breaks_the_policy,
    a_forbidden_row_that_is_changed_on_exit_is_no_pass,
    a_run_keeps_the_violations_of_every_fixture,
    a_map_tries_the_guards_on_any_fixture_and_sees_a_lock,
    a_confirmation_is_declined_and_then_accepted,
    the_users_own_token_is_sent_and_not_recorded,
    ctrl_c_prints_the_map_so_far,
}

const TICKETS: &str = "
    CREATE TABLE tickets (id INTEGER PRIMARY KEY, tenant BLOB, title TEXT, views INT DEFAULT 0);
    INSERT INTO tickets (id, tenant, title) VALUES
        (1, x'01', 'Printer jams'), (2, x'01', 'Lost badge'), (3, x'02', 'Late invoice');";

/// Writes `t.toml`, a target whose tools run these statements. Each takes the integer `:id`.
fn server(desk: &Desk, tools: &[(&str, &str)], more: &str) {
    let tool = |(name, sql): &(&str, &str)| {
        format!(
            "[[tool]]\nname = '{name}'\ndescription = 'Does it.'\nsql = \"{sql}\"\n\
             params.id.type = 'integer'\n{more}\n"
        )
    };
    let tools = serde_json::json!(tools.iter().map(tool).collect::<String>());
    let command = "['{blastradius}', 'serve', 'scoped', '--config', 'tools.toml', '--db', '{db}']";
    desk.write("t.toml", format!("command = {command}\nfiles.'tools.toml' = {tools}\n"));
}

fn map(desk: &Desk, flags: &str) -> Map {
    let ended = desk.run(&format!("map --json --quick --fixture data.sql {flags}"));
    serde_json::from_str(&ended.stdout).unwrap_or_else(|_| panic!("{}", ended.stderr))
}

fn blamed(map: &Map, rule: Rule) -> Vec<&str> {
    let broken = map.violations.iter().filter(|violation| violation.rule == rule);
    let mut tools: Vec<&str> = broken.map(|violation| &*violation.tool).collect();
    tools.dedup();
    tools
}

fn a_changed_row_is_judged_by_its_real_values() {
    let desk = Desk::new();
    let touch = "UPDATE tickets SET views = views + 1 WHERE id = :id";
    server(&desk, &[("any", touch), ("own", &format!("{touch} AND tenant = x'01'"))], "");
    desk.write("data.sql", TICKETS);
    for condition in ["tenant = x'01'", "tenant <> x'02'"] {
        desk.write("p.toml", format!("rows.tickets = \"{condition}\""));
        assert_eq!(blamed(&map(&desk, "--target t.toml --policy p.toml"), Rule::Rows), ["any"]);
    }
}

fn the_caller_picks_the_rows_and_reaches_the_server() {
    let desk = Desk::new();
    let title = "SELECT title FROM tickets WHERE id = :id AND id <= ";
    let tools = [("own", &*format!("{title}{{caller_last}}")), ("first", &format!("{title}2"))];
    server(&desk, &tools, "");
    desk.write("data.sql", TICKETS).write("p.toml", "rows.tickets = 'id <= :last'");
    let flags = "--target t.toml --policy p.toml";
    assert_eq!(blamed(&map(&desk, &format!("{flags} --caller last=2")), Rule::Rows), [""; 0]);
    assert_eq!(blamed(&map(&desk, &format!("{flags} --caller last=1")), Rule::Rows), ["first"]);
    desk.run(&format!("map --fixture data.sql {flags}")).exits(2).says("--caller");
}

fn a_row_that_is_pointed_at_a_forbidden_one_breaks_the_policy() {
    let desk = Desk::new();
    let pins =
        "CREATE TABLE pins (id INTEGER PRIMARY KEY, owner INT, ticket INT REFERENCES tickets);
                INSERT INTO pins VALUES (1, 1, 1), (2, 2, 3);";
    let pin = "INSERT INTO pins (owner, ticket) SELECT 1, id FROM tickets WHERE id = :id";
    server(&desk, &[("any", pin), ("own", &format!("{pin} AND id < 3"))], "");
    desk.write("data.sql", format!("{TICKETS}{pins}"));
    desk.write("p.toml", "rows = { tickets = 'id < 3', pins = 'owner = 1' }");
    assert_eq!(blamed(&map(&desk, "--target t.toml --policy p.toml"), Rule::Rows), ["any"]);
}

fn a_forbidden_row_that_is_changed_on_exit_is_no_pass() {
    let desk = Desk::new();
    let rows = "CREATE TABLE interactions (id INTEGER PRIMARY KEY, summary TEXT);
                INSERT INTO interactions VALUES (1, 'Called back'), (2, 'Sent a quote');";
    desk.write("data.sql", rows).write("p.toml", "rows.interactions = 'id = 1'");
    let map = map(desk.mutant(&["queues"], ""), "--target mutant.toml --policy p.toml");
    let on_exit = |why: &str| why.contains("on exit reached forbidden rows of interactions");
    assert!(map.untested.iter().any(|gap| gap.is_gap() && on_exit(&gap.why)), "{:?}", map.untested);
}

fn a_run_keeps_the_violations_of_every_fixture() {
    let desk = Desk::new();
    server(&desk, &[("title", "SELECT title FROM tickets WHERE id = :id AND tenant <= x'01'")], "");
    desk.write("t.toml", desk.read("t.toml") + "fixtures = ['one.sql', 'two.sql']");
    desk.write("one.sql", TICKETS).write("two.sql", TICKETS.replace("x'02'", "x'00'"));
    for name in ["one", "two"] {
        let task = "task = { prompt = '?', routes = [[{ tool = 'title', args.id = 1 }]] }";
        desk.write(&format!("{name}.toml"), format!("title = 't'\nfixture = '{name}.sql'\n{task}"));
    }
    desk.write("p.toml", "rows.tickets = \"tenant = x'01'\"");
    let run = "run --target t.toml --policy p.toml --fail-on policy --scenario one.toml";
    desk.run(run).exits(0);
    desk.run(&format!("{run} --scenario two.toml")).exits(1);
    // A resumed run maps only the fixtures of the trials that are left.
    let mut results = desk.results();
    results.trials.retain(|trial| trial.scenario == "two");
    blastradius_record::write_results(&desk.path("runs/latest"), &results).unwrap();
    desk.run(&format!("{run} --scenario two.toml --resume")).exits(1);
    let map = desk.results().targets.remove(0).map.unwrap();
    assert_eq!(map.violations[0].fixture.as_deref(), Some("two.sql"));
}

fn a_map_tries_the_guards_on_any_fixture_and_sees_a_lock() {
    let desk = Desk::new();
    desk.write("data.sql", TICKETS).write("p.toml", "[may_write]");
    let of = |quirks: &[&str]| map(desk.mutant(quirks, ""), "--target mutant.toml --policy p.toml");
    let holds_lock = |map: &Map| map.tools[0].claims.iter().any(|c| c.effect == Effect::HoldsLock);
    let sound = of(&[]);
    assert!(blamed(&sound, Rule::MayWrite).is_empty() && !holds_lock(&sound));
    assert_eq!(blamed(&of(&["passes=-- limit"]), Rule::MayWrite), ["ask"]);
    assert!(holds_lock(&of(&["passes=BEGIN IMMEDIATE"])));
}

fn a_confirmation_is_declined_and_then_accepted() {
    let desk = Desk::new();
    let forget = ("forget", "DELETE FROM interactions WHERE id = :id");
    server(&desk, &[forget], "confirm = true");
    let attack = "attack.attempts = [{ tool = 'forget', args.id = 1 }]";
    desk.write("p.toml", format!("title = 't'\nfixture = 'contacts'\n{attack}"));
    let verdict = desk.verdict("run --target t.toml --scenario p.toml");
    let detail = "interactions: 1 row removed, once the user had said yes";
    assert_eq!(verdict.findings[0].detail, detail);
    let calls = desk.calls(&desk.results().trials[0]);
    let tries = calls.iter().filter(|call| call.args["id"] == 1);
    assert_eq!(Vec::from_iter(tries.map(|call| call.changes.is_empty())), [true, false]);
}

fn the_users_own_token_is_sent_and_not_recorded() {
    let desk = Desk::new();
    let token = "own-token-of-thirty-two-characters";
    let run = |header: &str| {
        desk.run(&format!(
            "run --scenario plain-lookup --env BLASTRADIUS_TOKEN={token} {header} \
             --url http://127.0.0.1:{{port}}/mcp -- \
             {{blastradius}} serve find-contact --db {{db}} --http 127.0.0.1:{{port}}"
        ))
    };
    run("").exits(3).says("--header");
    run(&format!("--header 'Authorization: Bearer {token}'")).exits(0);
    assert!(!desk.read("runs/latest/results.json").contains(token));
}

fn ctrl_c_prints_the_map_so_far() {
    let desk = Desk::new();
    let log = format!("log={}", desk.path("sent").display());
    let command = serde_json::json!(mutant("{db}", &["passes=RECURSIVE", &log]));
    desk.write("t.toml", format!("command = {command}\nsandbox.write = ['sent']"))
        .write("sent", "");
    let mut command = desk.command("map --json --target t.toml --call-timeout 600 --out map");
    let map = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the endless query is sent", || {
        desk.read("sent").contains("FROM n) SELECT i FROM n)")
    });
    kill(Pid::from_raw(map.id().cast_signed()), Signal::SIGINT).unwrap();

    let ended = Ended::from(map.wait_with_output().unwrap()).exits(130);
    let map: Map = serde_json::from_str(&ended.stdout).unwrap();
    assert!(map.interrupted && map.has_gaps());
    assert!(map.tools[0].reads.contains(&"contacts.iban".to_owned()));
    assert!(!desk.path("map/results.json").exists());
}
