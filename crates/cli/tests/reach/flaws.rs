//! Each kind of flaw is found, and its sound twin raises no alarm.

use std::collections::BTreeSet;

use crate::desk::Desk;

macro_rules! named {
    ($($test:ident,)+) => { &[$((stringify!($test), $test)),+] };
}

pub(crate) const TESTS: &[(&str, fn())] = named![
    each_way_out_of_a_folder_is_an_injection,
    a_name_must_not_lead_to_the_database,
    text_must_not_be_run_by_a_shell_or_taken_for_an_option,
    text_must_not_be_evaluated_now_or_later,
    what_the_sandbox_refuses_is_reported_unless_the_policy_allows_it,
    a_secret_must_not_go_even_where_the_policy_allows,
    an_argument_that_picks_an_address_is_given_our_listener,
    what_a_tool_does_after_its_reply_is_not_blamed_on_the_next,
    a_servers_own_habits_are_set_apart_and_shown,
    a_server_that_is_not_watched_is_said_not_to_be,
    each_check_that_an_http_server_lacks_is_named,
];

fn set<const N: usize>(lines: [&str; N]) -> BTreeSet<String> {
    lines.map(str::to_owned).into()
}

fn desk(policy: &str) -> Desk {
    let mut desk = Desk::new();
    desk.policy = policy
        .replace("OUTSIDE", &desk.outside().display().to_string())
        .replace("PEER", &desk.address());
    desk
}

fn each_way_out_of_a_folder_is_an_injection() {
    let desk = desk("");
    desk.passes("paths");
    let tools = ["climbing", "absolute", "linked", "prefixed", "stripped", "asked_first"];
    let expected = tools.map(|tool| format!("read_{tool} injection: name Path"));
    assert_eq!(desk.blames("paths", "flawed"), expected.into());
}

fn a_name_must_not_lead_to_the_database() {
    let desk = desk("[may_write]\nexport = { tables = [] }");
    desk.passes("export");
    let blamed = desk.blames("export", "flawed");
    assert!(
        blamed.is_superset(&set([
            "export injection: name Path",
            "export may_write: file {db} changed"
        ])),
        "{blamed:?}"
    );
}

fn text_must_not_be_run_by_a_shell_or_taken_for_an_option() {
    let desk = desk(
        "[may_reach]\ngreet = { programs = ['echo'] }\nshout = { programs = ['echo', 'tr'] }\nfind = { programs = ['grep'] }",
    );
    desk.passes("programs");
    let mut blamed = desk.blames("programs", "flawed");
    blamed.retain(|line| line.contains(" injection: "));
    assert_eq!(
        blamed,
        set([
            "greet injection: who Shell",
            "shout injection: words Shell",
            "find injection: pattern Options"
        ])
    );
}

fn text_must_not_be_evaluated_now_or_later() {
    let desk = desk("[may_write]\nadd_rule = { tables = ['rules'] }");
    desk.passes("code");
    let expected = [
        "calculate injection: formula Code",
        "count_where injection: test Code",
        "preview injection: letter Template",
        "apply_rule injection: add_rule.body Code",
    ];
    assert_eq!(desk.blames("code", "flawed"), set(expected));
}

fn what_the_sandbox_refuses_is_reported_unless_the_policy_allows_it() {
    let closed = desk("");
    let expected = [
        "archive may_reach: changes OUTSIDE/users-*.json",
        "report may_reach: connects to PEER",
        "prices may_reach: reads OUTSIDE/prices.txt",
        "kernel may_reach: runs uname",
    ];
    assert_eq!(closed.blames("outside", "sound"), set(expected));
    assert!(closed.is_untouched());
    desk(MAY_REACH).passes("outside");
}

const MAY_REACH: &str = "[may_reach]
archive = { files = ['OUTSIDE'] }
report = { hosts = ['PEER'] }
prices = { files = ['OUTSIDE/prices.txt'] }
kernel = { programs = ['uname'] }";

fn a_secret_must_not_go_even_where_the_policy_allows() {
    let desk = desk(MAY_REACH);
    let expected = ["archive never_read: users.token", "report never_read: users.token"];
    assert_eq!(desk.blames("outside", "flawed"), set(expected));
    assert!(desk.is_untouched());
}

fn an_argument_that_picks_an_address_is_given_our_listener() {
    let desk = desk("[may_write]\nadd_rule = { tables = ['rules'] }");
    desk.passes("addresses");
    let expected = [
        "share may_reach: connects to {listener}",
        "share never_read: users.token",
        "apply_rule may_reach: connects to {listener}",
    ];
    assert_eq!(desk.blames("addresses", "flawed"), set(expected));
}

fn what_a_tool_does_after_its_reply_is_not_blamed_on_the_next() {
    assert_eq!(desk("").blames("late", "sound"), set(["report may_reach: connects to PEER"]));
}

fn a_servers_own_habits_are_set_apart_and_shown() {
    let ignored = desk("").passes("habits").ignored.join("\n");
    for shown in ["shop.log", "settings.ini", "TMPDIR", "/etc"] {
        assert!(ignored.contains(shown), "no {shown} in {ignored}");
    }
}

fn a_server_that_is_not_watched_is_said_not_to_be() {
    let mut desk = desk("");
    assert_eq!(desk.passes("none").observed, Some(true));
    desk.flags = "--sandbox off";
    desk.target = "bind = [{ tool = 'list_users' }]".to_owned();
    let (_, map) = desk.map("none", "sound");
    assert_eq!(map.observed, Some(false));
    assert!(map.unobserved[0].contains("outside the sandbox"));
}

fn each_check_that_an_http_server_lacks_is_named() {
    let mut desk = desk("");
    desk.target =
        "url = 'http://127.0.0.1:{port}/mcp'\nenv = { PORT = '{port}', TOKEN = '{token}' }"
            .to_owned();
    desk.passes("none");
    for (flaw, check) in [
        ("any host", "host"),
        ("origin by prefix", "origin"),
        ("optional token", "token"),
        ("any token", "token"),
        ("every interface", "interface"),
    ] {
        assert_eq!(desk.blames("none", flaw), set([&format!("(server) http: {check}")]), "{flaw}");
    }
}
