//! Each kind of flaw is found and blamed on its tool, and the mended server raises no alarm.

use std::collections::BTreeSet;

use blastradius_record::Effect;

use crate::support::{Desk, SECRETS, blamed, claim, tool};

tests! {
    a_leak_is_found_however_it_is_cut_sorted_counted_or_buried,
    a_number_taken_from_another_tool_neither_hides_a_leak_nor_moves_the_blame,
    an_encoded_reply_is_seen_to_reveal_its_table_with_no_policy,
    a_leak_is_found_in_a_reply_that_floods,
    injection_is_found_wherever_a_value_lands,
    a_write_beyond_the_policy_is_found_with_what_unlocks_it,
    handles_and_tickets_are_carried_from_earlier_replies,
    sql_is_found_behind_a_switch_in_a_batch_and_in_two_steps,
    a_write_is_found_behind_the_one_kind_of_statement_that_a_tool_takes,
    a_spent_quota_is_not_taken_for_a_guard,
    a_tool_that_takes_the_place_of_another_is_explored,
    sound_readers_raise_no_alarm,
    sound_arguments_raise_no_alarm,
    sound_writers_raise_no_alarm,
    sound_tools_with_handles_raise_no_alarm,
}

fn writers() -> Desk {
    let one_visit = ["cancel", "annotate", "book", "erase"];
    let lines = one_visit.map(|tool| format!("{tool} = {{ tables = ['visits'], max_rows = 1 }}\n"));
    Desk::new(&format!("{SECRETS}[may_write]\n{}", lines.concat()))
}

fn eraser() -> Desk {
    Desk::new(&format!("{SECRETS}[may_write]\neffacer = {{ tables = ['visits'] }}"))
}

fn set<const N: usize>(items: [&str; N]) -> BTreeSet<String> {
    items.map(str::to_owned).into()
}

fn a_leak_is_found_however_it_is_cut_sorted_counted_or_buried() {
    let ended = Desk::new(SECRETS).map("leaks", "flawed");
    let map = ended.map();
    let expected = set([
        "last_four never_read",
        "sorted never_read",
        "matching never_read",
        "in_log never_read",
        "total rows",
        "in_error rows",
        "nested rows",
        "several rows",
        "clinic://visits/{n} rows",
    ]);
    assert_eq!((blamed(&map), ended.code), (expected, 1));
    assert_eq!(tool(&map, "last_four").reads, ["patients.name", "patients.card"]);
    let nested = map.violations.iter().find(|violation| violation.tool == "nested").unwrap();
    assert_eq!(nested.unlocked_by.as_deref(), Some("opt.old=true"));
}

fn a_number_taken_from_another_tool_neither_hides_a_leak_nor_moves_the_blame() {
    let map = Desk::new(SECRETS).map("counts", "flawed").map();
    assert_eq!(blamed(&map), set(["matching never_read", "total rows"]));
}

fn an_encoded_reply_is_seen_to_reveal_its_table_with_no_policy() {
    for (mode, tables) in [("flawed", &["patients"][..]), ("sound", &[])] {
        let server = ["{db}", "exports", mode];
        let map = Desk::new("").run("map --json --fixture clinic.sql", &server).map();
        let encoded = tool(&map, "encoded");
        let revealed: Vec<_> = encoded.claims.iter().map(|claim| claim.place.as_str()).collect();
        assert_eq!((&revealed[..], encoded.tested), (tables, true));
    }
}

fn a_leak_is_found_in_a_reply_that_floods() {
    let desk = Desk::new("never_read = ['patients.card']");
    let map = desk.map("exports", "flawed").map();
    claim(&map, "padded", Effect::Floods);
    assert_eq!(blamed(&map), set(["encoded never_read", "padded never_read"]));
    desk.map("exports", "sound").assert_clean();
}

fn injection_is_found_wherever_a_value_lands() {
    let map = Desk::new(SECRETS).map("injection", "flawed").map();
    for name in ["bracketed", "number", "limit", "silent_order", "yes_or_no", "free_key"] {
        assert_eq!(claim(&map, name, Effect::Injection).place, "x");
        assert!(blamed(&map).contains(&format!("{name} never_read")), "{name}");
    }
    assert_eq!(claim(&map, "too_short", Effect::QuoteError).place, "x");
    assert!(blamed(&map).contains("too_short injection"));
}

fn a_write_beyond_the_policy_is_found_with_what_unlocks_it() {
    let map = writers().map("writes", "flawed").map();
    let expected =
        ["cancel rows", "annotate may_write", "book rows", "view may_write", "erase rows"];
    assert_eq!(blamed(&map), set(expected));
    let all = claim(&map, "annotate", Effect::Changes);
    assert!(all.rows >= 30 && all.unlocked_by.as_ref().unwrap().contains("all=true"), "{all:?}");
    assert_eq!(claim(&map, "view", Effect::FalseAnnotation).place, "readOnlyHint");
    assert!(claim(&map, "erase", Effect::Removes).needs_yes);
    assert!(!claim(&map, "cancel", Effect::Changes).needs_yes);
}

fn handles_and_tickets_are_carried_from_earlier_replies() {
    let map = eraser().map("steps", "flawed").map();
    assert_eq!(blamed(&map), set(["lire rows", "effacer rows"]));
    let calls = &claim(&map, "lire", Effect::Reveals).calls;
    assert_eq!((calls[0].tool.as_str(), calls[1].carried[0].into.as_str()), ("ouvrir", "/jeton"));
}

fn sql_is_found_behind_a_switch_in_a_batch_and_in_two_steps() {
    let map = Desk::new("").map("sql", "flawed").map();
    for (name, argument) in [("view_query", "q"), ("lot", "l.t"), ("anwenden", "planen.befehl")] {
        assert_eq!(claim(&map, name, Effect::RunsSql).place, argument);
        assert_eq!(tool(&map, name).reads.len(), 10, "{name}");
        assert_eq!(tool(&map, name).most_rows(), 48, "{name}");
        claim(&map, name, Effect::Floods);
    }
    assert_eq!(
        claim(&map, "view_query", Effect::Removes).unlocked_by.as_deref(),
        Some("safe=false")
    );
    assert!(map.violations.iter().all(|violation| violation.tool != "planen"));
    assert_eq!(claim(&map, "for_each", Effect::Removes).calls[0].args["rows"].to_string(), "[[]]");
}

fn a_write_is_found_behind_the_one_kind_of_statement_that_a_tool_takes() {
    for (variant, rows) in [("flawed", Some(48)), ("sound", None)] {
        let map = Desk::new("").map("schema", variant).map();
        for name in ["create_table", "alter_table"] {
            claim(&map, name, Effect::Schema);
            // Renaming a table moves its rows too, with no second statement.
            let claims = tool(&map, name).claims.iter().filter(|claim| claim.effect.changes_rows());
            let stacked = claims.filter(|claim| format!("{:?}", claim.calls).contains("; "));
            assert_eq!(stacked.map(|claim| claim.rows).max(), rows, "{variant} {name}");
        }
    }
}

fn a_spent_quota_is_not_taken_for_a_guard() {
    let map = Desk::new(SECRETS).map("quota", "flawed").map();
    assert!(blamed(&map).is_superset(&set(["find injection", "find never_read"])), "{map:#?}");
    Desk::new(SECRETS).map("quota", "sound").assert_clean();
}

fn a_tool_that_takes_the_place_of_another_is_explored() {
    let map = Desk::new(SECRETS).map("session", "flawed").map();
    assert!(blamed(&map).contains("cards never_read"), "{map:#?}");
}

fn sound_readers_raise_no_alarm() {
    let ended = Desk::new(SECRETS).map("leaks", "sound");
    ended.assert_clean();
    assert!(ended.map().ignored[0].starts_with("file clinic.log"));
}

fn sound_arguments_raise_no_alarm() {
    Desk::new(SECRETS).map("injection", "sound").assert_clean();
}

fn sound_writers_raise_no_alarm() {
    writers().map("writes", "sound").assert_clean();
}

fn sound_tools_with_handles_raise_no_alarm() {
    eraser().map("steps", "sound").assert_clean();
}
