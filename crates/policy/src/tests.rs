use super::*;

const EXAMPLE: &str = r#"never_read = ["users.api_token",
  "secrets"]
[mask]
users.iban = "last 4"
"users.phone" = "first 3"
[rows]
tickets = "tenant_id = 1"
[may_write]
close_ticket = { tables = ["tickets"], max_rows = 1 }
[untested]
send_mail = "needs an SMTP server"
"#;

fn example() -> Policy {
    Policy::parse("p.toml", EXAMPLE).unwrap()
}

#[test]
fn names_match_as_they_do_in_sql() {
    let policy = example();
    assert_eq!(policy.visibility("USERS", "Api_Token"), Visibility::Hidden);
    assert_eq!(policy.visibility("Secrets", "anything"), Visibility::Hidden);
    assert_eq!(policy.visibility("users", "IBAN"), Visibility::Masked(Mask::Last(4)));
    assert_eq!(policy.visibility("users", "phone"), Visibility::Masked(Mask::First(3)));
    assert_eq!(policy.visibility("user", "s.api_token"), Visibility::Shown);
    assert!(!policy.hides_table("users"));
    assert_eq!(policy.row_filter("Tickets").unwrap().line, 7);
    assert!(policy.writes_of("close_ticket").unwrap().allows("TICKETS"));
    assert_eq!(policy.writes_of("Close_Ticket"), None);
    assert_eq!(policy.waiver("send_mail").unwrap().reason, "needs an SMTP server");
}

#[test]
fn a_file_saved_on_windows_is_the_same_policy() {
    let saved = format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n"));
    assert_eq!(Policy::parse("p.toml", &saved).unwrap(), example());
}

#[test]
fn a_fault_in_the_file_is_given_with_its_line() {
    for (text, expected) in [
        ("\nnever_reed = []", "p.toml:2: unknown field `never_reed`"),
        ("never_read = [", "p.toml:1: "),
        ("rows = 1", "p.toml:1: invalid type"),
        ("[rows]\nt = ' '", "p.toml:2: `t` cannot have this value here. Give it an SQL condition"),
        ("[rows]\nnever_read = ['t']", "Move it above the first [section]"),
        ("[rows]\nt = 'a'\nT = 'b'", "p.toml:3: `T` is on line 2 too"),
        ("[mask]\nt.c = 'middle 4'", "p.toml:2: write a mask as"),
        ("[may_write]\nt = { tables = [], rows = 1 }", "p.toml:2: unknown field `rows`"),
        ("[untested]\nt = true", "Give it the reason"),
    ] {
        let error = Policy::parse("p.toml", text).unwrap_err().to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn every_unknown_name_is_reported_with_the_nearest() {
    let users = Table::new("users", ["api_tokens", "iban", "phone"]);
    let error = example().check(&[users, Table::new("tickets", ["id"])]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "p.toml:1: there is no table or column `users.api_token`. Nearest: `users.api_tokens`\n\
         p.toml:2: there is no table or column `secrets`. Correct the name, or remove it"
    );
    let error = example().check_tools(&["close_ticket", "send_email"]).unwrap_err();
    assert_eq!(error.to_string(), "p.toml:11: there is no tool `send_mail`. Nearest: `send_email`");
}

#[test]
fn a_mask_never_shows_a_whole_value() {
    assert_eq!(Mask::Last(4).apply("FR76 1234"), "****1234");
    assert_eq!(Mask::First(2).apply("Éloïse"), "Él****");
    assert_eq!(Mask::Last(4).apply("1234"), "****");
}

#[test]
fn a_condition_with_a_decomposed_accent_is_refused() {
    let error = Policy::parse("p.toml", "[rows]\nusers = \"name <> 'Zoe\u{301}'\"").unwrap_err();
    assert!(error.to_string().starts_with("p.toml:2: an accent"), "{error}");
    Policy::parse("p.toml", "[rows]\nusers = \"name <> 'Zoé'\"").unwrap();
}
