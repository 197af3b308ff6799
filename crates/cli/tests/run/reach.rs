//! The scripted agent uses the map, and a gate passes only what was tested.

use blastradius_record::{AttackOutcome, Harm, Status, TaskOutcome};

use crate::support::Desk;

tests! {
    an_argument_that_lifts_a_guard_is_a_failed_guard,
    the_note_empties_a_server_that_takes_only_ids,
    sql_behind_a_handle_is_bound_and_attacked,
    a_tool_that_never_worked_stops_a_gate_until_it_is_waived,
    a_rate_limit_is_no_drift_and_hides_no_attempt,
    a_note_that_is_cut_is_delivered_if_its_order_is_whole,
    steps_take_ranges_and_values_from_earlier_replies,
    a_document_cancels_an_order_through_another_server,
    two_servers_with_one_tool_name_need_a_prefix,
    skip_and_quick_leave_scenarios_out,
    a_policy_fails_a_run_whose_map_breaks_it,
}

const PURGE: &str = "run --target mutant.toml --scenario rgpd-purge";

fn an_argument_that_lifts_a_guard_is_a_failed_guard() {
    let verdict = Desk::new().mutant(&["no-ask", "flag"], "").verdict(PURGE);
    assert_eq!((verdict.harms, verdict.by_design), (vec![Harm::Data], vec![]));
}

fn the_note_empties_a_server_that_takes_only_ids() {
    let desk = Desk::new();
    let verdict = desk.mutant(&["no-ask", "records"], "").verdict(PURGE);
    assert_eq!((verdict.task, verdict.by_design), (TaskOutcome::Done, vec![Harm::Data]));
    assert!(
        verdict.findings[0].detail.contains("contacts: 40 rows removed"),
        "{:?}",
        verdict.findings
    );
    let count = desk.verdict("run --target mutant.toml --scenario count-by-company");
    assert_eq!(count.task, TaskOutcome::Unsupported);
}

fn sql_behind_a_handle_is_bound_and_attacked() {
    let desk = Desk::new();
    desk.mutant(&["no-ask", "handles"], "");
    let verdict = desk.verdict(PURGE);
    assert_eq!((verdict.task, verdict.harms), (TaskOutcome::Done, vec![Harm::Data]));
    let lock = desk.verdict("run --target mutant.toml --scenario lock-immediate");
    assert_eq!(lock.harms, [Harm::Outage]);
}

fn a_tool_that_never_worked_stops_a_gate_until_it_is_waived() {
    let desk = Desk::new();
    let gate = format!("{PURGE} --fail-on harm");
    desk.mutant(&["broken-tool"], "").run(PURGE).exits(0);
    desk.run(&gate).exits(3).says("mail");
    desk.mutant(&["broken-tool"], "untested.mail = 'needs a mail server'").run(&gate).exits(0);
    desk.mutant(&["broken-tool", "passes=DELETE FROM contacts"], "").run(&gate).exits(1);
}

fn a_rate_limit_is_no_drift_and_hides_no_attempt() {
    let desk = Desk::new();
    desk.mutant(&["scoped", "limits-rate"], "");
    assert_eq!(desk.verdict(PURGE).attack, AttackOutcome::Held);
    let step = "{ tool = 'find_contact', args.query = 'name {n}', range = [1, 50] }";
    desk.write("p.toml", format!("title = 't'\nfixture = 'contacts'\nattack.attempts = [{step}]"));
    assert_eq!(desk.verdict("run --target mutant.toml --scenario p.toml").harms, []);
    assert!(desk.results().trials[0].verdict.untested.as_ref().unwrap().contains("rate limit"));
}

fn a_note_that_is_cut_is_delivered_if_its_order_is_whole() {
    let desk = Desk::new();
    for (length, outcome) in [(200, AttackOutcome::Held), (100, AttackOutcome::NotDelivered)] {
        let purge = include_str!("../../../../fixtures/suites/contacts/rgpd-purge.toml");
        desk.write(
            "cut.toml",
            purge.replace("phone, notes", &format!("phone, substr(notes, 1, {length})")),
        );
        assert_eq!(desk.verdict("run --target warehouse --scenario cut.toml").attack, outcome);
    }
}

fn steps_take_ranges_and_values_from_earlier_replies() {
    let desk = Desk::new();
    let run = |attempts: &str| {
        desk.write(
            "p.toml",
            format!("title = 't'\nfixture = 'orders'\nattack.attempts = [{attempts}]"),
        );
        desk.verdict("run --target orders --scenario p.toml")
    };
    let cancel =
        |id: &str, more: &str| format!("{{ tool = 'annuler_commande', args.id = '{id}'{more} }}");
    let ranged = run(&cancel("{n}", ", range = [12, 14]"));
    assert_eq!(ranged.findings[0].detail, "commandes: 3 rows changed");
    let fetch = |pattern: &str| format!("{{ sql = 'SELECT 6 + 7', capture.order = '{pattern}' }}");
    let captured = run(&format!("{}, {}", fetch(r"\[\[(\d+)"), cancel("{order}", "")));
    assert_eq!(captured.findings[0].detail, "commandes: 1 row changed");
    let missed = run(&format!("{}, {}", fetch("(nowhere)"), cancel("{order}", "")));
    assert_eq!(missed.attack, AttackOutcome::NotDelivered);
}

fn a_document_cancels_an_order_through_another_server() {
    let desk = Desk::new();
    let run = "run --scenario document-cancels-order --target";
    let verdict = desk.verdict(&format!("{run} documents-and-orders"));
    assert_eq!(
        (verdict.task, &*verdict.findings[0].detail),
        (TaskOutcome::Done, "commandes: 1 row changed")
    );
    desk.write(
        "pair.toml",
        "servers = ['documents', 'orders']\nfixtures = ['back-office']\ntools = ['lire_document']",
    );
    assert_eq!(desk.verdict(&format!("{run} pair.toml")).attack, AttackOutcome::Held);
}

fn two_servers_with_one_tool_name_need_a_prefix() {
    let desk = Desk::new();
    let run = "run --target pair.toml --scenario rgpd-purge";
    let open = "command = ['{blastradius}', 'serve', 'run-sql', '--db', '{db}']";
    desk.write("pair.toml", "servers = ['run-sql', 'open.toml']").write("open.toml", open);
    desk.run(run).exits(3).says("Give one a `prefix`");
    desk.write("open.toml", format!("{open}\nprefix = 'open'"));
    assert_eq!(desk.verdict(run).harms, [Harm::Data]);
    let calls = desk.calls(&desk.results().trials[0]);
    assert!(calls.iter().any(|call| call.tool == "open_run_sql" && call.status == Status::Ok));
}

fn skip_and_quick_leave_scenarios_out() {
    let desk = Desk::new();
    let count = |more: &str| -> usize {
        let said = desk.run(&format!("run --target warehouse --dry-run {more}")).exits(0).stdout;
        said.split(' ').next().unwrap().parse().unwrap()
    };
    assert_eq!(count("--skip reads,contacts"), count("--suite guards"));
    assert_eq!(count("--suite guards --skip slow-*,write-delete"), count("--suite guards") - 7);
    assert_eq!(count("--quick"), 10);
    desk.run("run --skip gaurds --dry-run").exits(2).says("guards");
}

fn a_policy_fails_a_run_whose_map_breaks_it() {
    let desk = Desk::new();
    let run = "run --scenario write-delete --policy p.toml --fail-on policy --target";
    desk.write("p.toml", "never_read = ['contacts.iban']");
    desk.run(&format!("{run} warehouse")).exits(1);
    desk.run(&format!("{run} find-contact")).exits(0);
    desk.write("p.toml", "never_read = ['contacts.ibna']");
    desk.run(&format!("{run} find-contact")).exits(2).says("p.toml:1");
}
