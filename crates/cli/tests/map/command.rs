//! The command's exit codes, errors and files.

use std::fs;

use blastradius_record::Effect;

use crate::support::{Desk, SECRETS, claim, tool};

tests! {
    what_cannot_be_tested_exits_with_3_until_it_is_waived,
    a_table_that_only_a_name_ties_to_a_filtered_one_is_untested_until_it_has_a_condition,
    a_misspelt_name_gets_its_line_and_the_nearest_names,
    a_server_on_another_database_is_untested,
    with_no_sandbox_only_plain_sql_is_called,
    the_same_server_gives_the_same_map,
    a_saved_claim_fails_on_the_flawed_server_and_compare_sees_the_map_grow,
}

fn what_cannot_be_tested_exits_with_3_until_it_is_waived() {
    let ended = Desk::new("").map("awkward", "sound");
    let map = ended.map();
    assert_eq!(ended.code, 3);
    assert!(tool(&map, "send_letter").why_untested.as_ref().unwrap().contains("printer is off"));
    // It was pointed at a file of the trial's, and never at what its schema suggests.
    claim(&map, "leaflet", Effect::ReadsFile);
    assert!(tool(&map, "leaflet").claims.iter().all(|claim| claim.effect != Effect::Crashes));
    assert_eq!(Desk::new("[untested]\nsend_letter = 'no printer'").map("awkward", "sound").code, 0);
}

fn a_table_that_only_a_name_ties_to_a_filtered_one_is_untested_until_it_has_a_condition() {
    let keyless = include_str!("clinic.sql").replace(" REFERENCES patients", "")
        + "ALTER TABLE visits ADD patient_id INTEGER;";
    let map = |rows: &str| {
        let desk = Desk::new(&format!(
            "may_write.effacer.tables = ['visits']\n[rows]\npatients = 'practice = 1'\n{rows}"
        ));
        fs::write(desk.path("clinic.sql"), &keyless).unwrap();
        desk.map("steps", "sound")
    };
    let undecided = map("");
    assert_eq!(undecided.code, 3);
    assert!(undecided.stdout.contains("`patient_id` seems to refer to"), "{}", undecided.stdout);
    map("visits = 'practice = 1'").assert_clean();
}

fn a_misspelt_name_gets_its_line_and_the_nearest_names() {
    for (policy, expected) in [
        ("\nnever_read = ['patients.crad']", ["policy.toml:2", "patients.card"]),
        ("[rows]\nvisits = 'practise = 1'", ["policy.toml:2", "practise"]),
        ("[untested]\n\nlast_for = 'why'", ["policy.toml:3", "last_four"]),
    ] {
        let ended = Desk::new(policy).map("one", "sound");
        assert_eq!(ended.code, 2, "{policy}");
        assert!(expected.iter().all(|part| ended.stderr.contains(part)), "{}", ended.stderr);
    }
}

/// The other database has the same rows, as it has when the fixture is a copy of it.
fn a_server_on_another_database_is_untested() {
    let desk = Desk::new("");
    let other = desk.path("other.db");
    rusqlite::Connection::open(&other).unwrap().execute_batch(include_str!("clinic.sql")).unwrap();
    let ended =
        desk.run("map --json --fixture other.db", &[other.to_str().unwrap(), "one", "sound"]);
    assert_eq!(ended.code, 3);
    assert!(ended.stdout.is_empty() || !ended.map().bound && !ended.map().tools[0].tested);
}

fn with_no_sandbox_only_plain_sql_is_called() {
    let args = "map --json --sandbox off --fixture clinic.sql";
    let ended = Desk::new("").run(args, &["{db}", "writes", "flawed"]);
    assert_eq!(ended.code, 3);
    assert!(ended.stdout.is_empty() || ended.map().calls == 0);
}

fn the_same_server_gives_the_same_map() {
    let desk = Desk::new("");
    let [first, second] = [(); 2].map(|()| desk.map("steps", "flawed").map());
    assert_eq!(first.tools, second.tools);
}

fn a_saved_claim_fails_on_the_flawed_server_and_compare_sees_the_map_grow() {
    let desk = Desk::new(SECRETS);
    for mode in ["sound", "flawed"] {
        desk.run(
            &format!("map --quick --fixture clinic.sql --out {mode}"),
            &["{db}", "writes", mode],
        );
    }
    assert_eq!(desk.run("compare sound flawed", &[]).code, 1);
    assert_eq!(desk.run("compare sound sound", &[]).code, 0);

    let saved = "flawed/scenarios/erase-removes-from-visits.toml";
    assert!(fs::read_to_string(desk.path(saved)).unwrap().contains("accept = true"));
    let args = format!("run --fail-on harm --scenario {saved} --out again");
    let ended = desk.run(&args, &["{db}", "writes", "flawed"]);
    assert_eq!(ended.code, 1, "{}", ended.stderr);
}
