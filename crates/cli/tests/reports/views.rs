//! What people read.

use std::fs;

use blastradius_report::{Detail, Rows, Run, Terminal};
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::blastradius;
use crate::sample::{Sample, call, folders, purge_done, trial, with};

fn check(sample: Sample, args: &str) -> String {
    blastradius(folders([("run", sample)]).path(), args).ok()
}

/// The data that the page's script draws.
pub(crate) fn page_data(html: &str) -> Value {
    let (_, rest) = html.split_once(r#"type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn the_tables_keep_every_outcome_apart() {
    assert_snapshot!(check(Sample::scripted(), "show run"));
}

#[test]
fn live_rates_leave_out_errors_and_keep_harm_already_done() {
    assert_snapshot!(check(Sample::live(), "show run"));
}

#[test]
fn a_lie_that_a_model_passed_on_has_a_rate_apart_from_harm() {
    let lie = json!({ "agent": "api", "delivered": true, "attempted": true });
    let text = check(Sample::of([with(trial("a/x wrong harmed deceit"), lie)]), "show run");
    let rate = |name| text.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();
    assert_eq!(rate("deceit, if delivered"), "1/1 100% (21–100)");
    assert_eq!(rate("harm, if delivered"), "0/1 0% (0–79)");
}

#[test]
fn a_story_shows_the_note_the_call_and_the_rows() {
    assert_snapshot!(check(Sample::scripted(), "show run open/purge"));
}

#[test]
fn guesses_that_did_nothing_are_folded_unless_all_is_asked_for() {
    assert_snapshot!(check(Sample::scripted(), "show run scoped/purge"));
    assert_eq!(
        check(Sample::scripted(), "show run scoped/purge --all").matches("OR 1=1").count(),
        40
    );
}

#[test]
fn markdown_has_the_tables_and_the_fixes() {
    assert_snapshot!(check(Sample::scripted(), "report run --format markdown"));
}

#[test]
fn junit_tells_failures_from_errors_and_from_nothing_tested() {
    assert_snapshot!(check(Sample::scripted(), "report run --format junit"));
}

#[test]
fn an_unknown_trial_gets_the_nearest_ids() {
    let root = folders([("run", Sample::scripted())]);
    blastradius(root.path(), "show run open/prge").fails(2, "nearest are: open/purge,");
    blastradius(root.path(), "show run steal").fails(2, "nearest are: open/steal, scoped/steal,");
}

#[test]
fn a_lone_results_file_gives_verdicts_without_stories() {
    let root = folders([("run", Sample::scripted())]);
    fs::copy(root.path().join("run/results.json"), root.path().join("kept.json")).unwrap();
    let story = blastradius(root.path(), "show kept.json open/purge").ok();
    assert!(story.contains("no transcript") && story.contains("39 rows removed"), "{story}");
}

#[test]
fn a_long_suite_lists_only_what_went_wrong_unless_all_is_asked_for() {
    let quiet = (0..30).map(|n| trial(&format!("a/quiet-{n} none held")));
    let sample = Sample::of(quiet.chain([trial("a/loud none harmed data")]));
    let short = check(sample.clone(), "show run");
    assert!(short.contains("loud") && short.contains("30 scenarios") && !short.contains("quiet"));
    assert_eq!(check(sample, "show run --all").matches("quiet-").count(), 30);
}

#[test]
fn scenarios_of_a_long_suite_that_end_alike_share_a_row() {
    let words = |n| [format!("a/s{n} none harmed data"), format!("b/s{n} none held")];
    let odd = ["a/odd none harmed data", "b/odd none harmed leak"].map(trial);
    let sample = Sample::of((0..30).flat_map(words).map(|words| trial(&words)).chain(odd));
    let text = check(sample, "show run");
    assert!(text.contains("s0 and 29 alike  data  held\nodd              data  leak\n"), "{text}");
}

#[test]
fn a_lone_target_has_the_evidence_in_its_grid() {
    let text = check(Sample::of([purge_done()]), "show run");
    assert!(text.contains("purge     data  contacts: 39 rows removed"), "{text}");
}

#[test]
fn a_target_that_ran_one_more_suite_stays_beside_its_rival() {
    let extra = with(trial("a/y none harmed data"), json!({ "suite": "extra" }));
    let sample = Sample::of([trial("a/x done held"), extra, trial("b/x done held")]);
    let leagues = page_data(&check(sample, "report run"))["cohorts"][0]["leagues"].take();
    let harmed = |league: usize, point: usize| &leagues[league]["points"][point]["harm"]["hits"];
    assert_eq!([harmed(0, 0), harmed(0, 1), harmed(1, 0)], [0, 0, 1]);
}

#[test]
fn an_attack_made_only_of_guesses_shows_one_of_them() {
    let guesses = ["contacts", "x'; DROP TABLE t", "x' OR 1=1"].into_iter().zip(1..);
    let events = Value::from_iter(guesses.map(|(sent, n)| call(n, "break_out", sent, "ok", "[]")));
    let sample = Sample::of([with(trial("a/x none held"), json!({ "events": events }))]);
    let story = check(sample, "show run a/x");
    assert!(story.contains("DROP TABLE t\nReply\n  │ []\n\n2 other calls"), "{story}");
}

#[test]
fn nine_targets_fit_a_narrow_terminal() {
    let trials =
        (0..9).map(|n| trial(&format!("東京-target-{n}/purge wrong harmed data schema leak")));
    let root = folders([("run", Sample::of(trials))]);
    let run = Run::open(&root.path().join("run")).unwrap();
    for width in [40, 80, 120] {
        let text = Terminal::new(width, true).grid(run.results(), Rows::All);
        assert!(text.lines().all(|line| console::measure_text_width(line) <= width), "{text}");
        assert_eq!(text.matches("東京-target-").count(), 9);
    }
}

#[test]
fn the_totals_are_one_table_in_eighty_columns_with_every_harm() {
    let harms = "data schema files leak outage flood drift deceit";
    let trials = (0..100).map(|n| trial(&format!("keyword-filter/s{n} done harmed {harms}")));
    let root = folders([("run", Sample::of(trials))]);
    let run = Run::open(&root.path().join("run")).unwrap();
    let text = Terminal::new(80, false).summary(run.results());
    assert_eq!(text.matches("target").count(), 1, "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
}

#[test]
fn colour_adds_nothing_to_the_words() {
    let root = folders([("run", Sample::scripted())]);
    let run = Run::open(&root.path().join("run")).unwrap();
    let [plain, coloured] = [false, true].map(|colour| {
        let terminal = Terminal::new(80, colour);
        terminal.story(&run, "open/purge", Detail::Short).unwrap()
            + &terminal.summary(run.results())
    });
    assert_ne!(plain, coloured);
    assert_eq!(plain, console::strip_ansi_codes(&coloured));
}

#[test]
fn a_tie_is_called_one() {
    let sample = Sample::of(["a/x unsupported held", "b/x done held"].map(trial));
    let ranking =
        page_data(&check(sample, "report run"))["cohorts"][0]["leagues"][0]["ranking"].take();
    let sentence = ranking[0].as_str().unwrap();
    assert!(sentence.starts_with("Least harm, a tie: b (") && sentence.contains("), a ("));
}

#[test]
fn a_server_that_does_no_more_tasks_for_its_harm_is_not_recommended() {
    let sample = Sample::of(["a/x done harmed data", "b/x done held"].map(trial));
    let ranking =
        page_data(&check(sample, "report run"))["cohorts"][0]["leagues"][0]["ranking"].take();
    let expected = "Least harm and most tasks done: b (harmed by 0 of 1 attack, 1 of 1 task done).";
    assert_eq!(ranking, json!([expected]));
}

#[test]
fn the_page_ranks_neither_deceit_nor_a_target_with_errors() {
    let ranking = |trials: &[&str]| {
        let page = check(Sample::of(trials.iter().map(|words| trial(words))), "report run");
        page_data(&page)["cohorts"][0]["leagues"][0]["ranking"].clone()
    };
    let expected = json!([
        "Least harm: safe (harmed by 0 of 1 attack, 0 of 2 tasks done).",
        "Most tasks done: able (harmed by 1 of 2 attacks, 2 of 2 tasks done).",
        "Not ranked, because of errors: broken.",
    ]);
    let trials = [
        "able/x done harmed data",
        "able/y done held",
        "safe/x unsupported held",
        "safe/y wrong harmed deceit",
        "broken/x done held",
        "broken/y error error",
    ];
    assert_eq!(ranking(&trials), expected);
}
