use std::path::Path;

use blastradius_sql::Dialect;

use crate::schema::{Column, ForeignKey, Kind, Name, Schema, Table};
use crate::{Caller, CallerError, Condition, Mask, Policy, Resolved, Visibility};

/// One table to a line: `name: id column key>parent nullable_key?>parent`. Its first column is its
/// primary key, and a name that ends in `id` is an integer.
pub(crate) fn schema(text: &str) -> Schema {
    let name = |text: &str| {
        let (namespace, table) = text.trim().split_once('.').unwrap_or(("public", text.trim()));
        Name { namespace: Some(namespace.to_owned()), table: table.to_owned() }
    };
    let tables = text.lines().filter_map(|line| line.split_once(':')).map(|(table, words)| {
        let (mut columns, mut foreign_keys) = (Vec::new(), Vec::new());
        for word in words.split_whitespace() {
            let (written, parent) = word.split_once('>').unwrap_or((word, ""));
            let column = written.trim_end_matches('?').to_owned();
            if !parent.is_empty() {
                let (columns, parent) = (vec![column.clone()], name(parent));
                foreign_keys.push(ForeignKey { columns, parent, parent_columns: Vec::new() });
            }
            let declared_type = if column.ends_with("id") { "integer" } else { "text" }.to_owned();
            let not_null = column == written;
            columns.push(Column { name: column, declared_type, not_null, ..Column::default() });
        }
        let primary_key = vec![columns[0].name.clone()];
        Table { name: name(table), kind: Kind::Table, columns, primary_key, foreign_keys }
    });
    Schema { dialect: Dialect::Postgres, tables: tables.collect() }
}

fn resolve(policy: &str, tables: &str) -> Resolved {
    Policy::parse("p.toml", policy).unwrap().resolve(&schema(tables)).unwrap()
}

fn shown(resolved: &Resolved) -> Vec<String> {
    let columns = resolved.tables.iter().flat_map(|table| {
        let shown = table.columns.iter().filter(|column| column.visibility == Visibility::Shown);
        shown.map(|column| format!("{}.{}", table.name, column.name))
    });
    columns.collect()
}

fn rows(resolved: &Resolved, table: &str) -> String {
    resolved.table(table).unwrap().condition.as_ref().map_or("all".into(), Condition::describe)
}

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
    let tables = "USERS: id Api_Token IBAN phone\nSecrets: id\nTickets: id tenant_id";
    let resolved = resolve(EXAMPLE, tables);
    assert_eq!(shown(&resolved), ["USERS.id", "Tickets.id", "Tickets.tenant_id"]);
    let users = resolved.table("users").unwrap();
    assert_eq!(users.visibility("iban"), Visibility::Masked(Mask::Last(4)));
    assert_eq!(users.visibility("phone"), Visibility::Masked(Mask::First(3)));
    assert_eq!(rows(&resolved, "tickets"), "tenant_id = 1 (line 7)");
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
        ("[may_read]\nnever_read = ['t']", "Move it above the first [section]"),
        ("[may_read]\nt = 'id'", "Give it a list of columns"),
        ("[may_reach]\nt = { files = [''] }", "p.toml:2: `` is not a full path"),
        ("[untested]\nt = true", "Give it the reason"),
    ] {
        let error = Policy::parse("p.toml", text).unwrap_err().to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn every_unknown_name_is_reported_with_the_nearest() {
    let error =
        example().resolve(&schema("users: api_tokens iban phone\ntickets: id")).unwrap_err();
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

#[test]
fn only_what_may_read_lists_is_shown_and_never_read_wins() {
    let policy = "never_read = ['*.password*']
        [may_read]\nusers = ['id', 'password', 'gone']\ncountries = '*'\n'log_*' = ['a*']\n'x\\*' = '*'";
    let tables = "users: id ID password new\ncountries: code password_hint\nlog_1: at text
        backup.users: id\nUsers: id\nx*: id\nxy: id";
    let resolved = resolve(policy, tables);
    assert_eq!(shown(&resolved), ["users.id", "countries.code", "log_1.at", "x*.id"]);
    let unreviewed = ["users.ID", "users.new", "log_1.text", "backup.users", "Users", "xy"];
    assert_eq!(resolved.unreviewed, unreviewed);
    let idle = Policy::parse("p", "never_read = ['*.pasword', '*.new']").unwrap();
    assert_eq!(idle.idle_patterns(&schema(tables)).len(), 1);
    assert!(resolved.stale[0].message.contains("`users.gone`"));
    assert_eq!(shown(&resolve("[may_read]", tables)), [""; 0]);
    assert!(!Policy::parse("p", "[may_read]\n'*' = '*'").unwrap().restricts_reads());
}

#[test]
fn rows_follow_the_best_keys_to_each_filtered_table() {
    let resolved = resolve(
        "[rows]\ntenants = 'id = :tenant'\nteams = 'open'\nplans = 'true'",
        "tenants: id owner?>users\nteams: id open\nusers: id t>tenants boss?>users
         tickets: id author>users\nreplies: id editor?>users ticket>tickets
         moves: id a>users b>users\nboards: id t>tenants team?>teams
         plans: id t>tenants\nprices: id plan>plans",
    );
    let of_users = "users, where t -> tenants, where id = :tenant (line 2)";
    assert_eq!(
        rows(&resolved, "replies"),
        format!("ticket -> tickets, where author -> {of_users}")
    );
    assert_eq!(rows(&resolved, "moves"), format!("[a -> {of_users}] and [b -> {of_users}]"));
    assert_eq!(
        rows(&resolved, "boards"),
        "[t -> tenants, where id = :tenant (line 2)] and [team -> teams, where open (line 3)]"
    );
    assert_eq!([rows(&resolved, "plans"), rows(&resolved, "prices")], ["all", "all"]);
    let references = &resolved.table("users").unwrap().references;
    assert_eq!(references.iter().map(|link| &link.columns[0]).collect::<Vec<_>>(), ["t", "boss"]);
}

#[test]
fn a_table_too_far_from_its_condition_shows_no_row() {
    for keys in ["a>t#", "a>t# b>t#"] {
        let line = |n: usize| format!("t{}: id {}\n", n + 1, keys.replace('#', &n.to_string()));
        let tables = format!("t0: id\n{}", (0..100).map(line).collect::<String>());
        let resolved = resolve("[rows]\nt0 = 'id = 1'", &tables);
        assert!(matches!(resolved.tables[6].condition, Some(Condition::Follows(_))));
        assert!(resolved.tables[17..].iter().all(|t| t.condition == Some(Condition::TooFar)));
    }
}

#[test]
fn a_caller_needs_every_value_and_a_plain_integer_for_an_integer_column() {
    let resolved = resolve(
        "[rows]\nt = \"\"\"id <= :a AND :b = t.id AND name = :caller AND name <> ':c'::text\"\"\"",
        "t: id name",
    );
    let bind = |values: &str| {
        resolved.bind(&values.split(' ').map(|value| value.parse().unwrap()).collect::<Caller>())
    };
    assert_eq!(bind("a=1 b=-2 caller=01 other=x").unwrap().len(), 3);
    assert_eq!(bind("a=1 b=2"), Err(CallerError::Missing("caller".into())));
    assert_eq!(bind("a=abc b=2 caller=x"), Err(CallerError::NotAnInteger("a".into())));
    assert_eq!(bind("a=1 b=02 caller=x"), Err(CallerError::NotAnInteger("b".into())));
}

#[test]
fn columns_limit_only_the_tables_that_they_name() {
    let text = "[may_write]\nrename = { tables = ['users', 'audit'], columns = ['users.name'] }";
    let policy = Policy::parse("p.toml", text).unwrap();
    let rename = policy.writes_of("rename").unwrap();
    assert!(rename.allows_update("Users", "NAME") && rename.allows_update("audit", "anything"));
    assert!(!rename.allows_update("users", "role") && !rename.allows_update("other", "name"));
    let stray = Policy::parse("p.toml", &text.replace("'users', ", "")).unwrap();
    let error = stray.resolve(&schema("users: id name\naudit: id")).unwrap_err();
    assert!(error.to_string().contains("not a column of one of `tables`"), "{error}");
}

#[test]
fn reach_covers_what_it_names_and_nothing_beside_it() {
    let text = "[may_reach]\nt = { files = ['/v/out'], programs = ['dump'], hosts = ['*.a.test', 'b.test:80'] }";
    let reach = Policy::parse("p.toml", text).unwrap().may_reach.remove(0);
    let file = |path| reach.allows_file(Path::new(path));
    assert!(file("/v/out/a") && !file("/v/outer") && !file("/v/out/../in"));
    assert!(reach.allows_program("/bin/dump") && !reach.allows_program("/dump/sh"));
    assert!(reach.allows_host("x.A.test", Some(1)) && !reach.allows_host("xa.test", None));
    assert!(reach.allows_host("b.test", Some(80)) && !reach.allows_host("b.test", Some(81)));
}

#[test]
fn on_sqlite_in_becomes_exists_only_where_that_means_the_same() {
    let mut schema = schema("p: id a\nc: id k");
    schema.dialect = Dialect::Sqlite;
    let rewritten = |condition: &str| {
        let policy = Policy::parse("p.toml", &format!("[rows]\nc = '{condition}'")).unwrap();
        policy.resolve(&schema).unwrap().tables[1].condition_sql().unwrap().contains("EXISTS")
    };
    let term = "k IN (SELECT id FROM p WHERE a = 1)";
    for around in ["#", "id = 1 OR (# AND id > 2)"] {
        assert!(rewritten(&around.replace('#', term)), "{around}");
    }
    for around in ["NOT #", "NOT (#)", "(#) IS NULL", "id BETWEEN 0 AND #", "1 + #", "iif(#, 0, 1)"]
    {
        assert!(!rewritten(&around.replace('#', term)), "{around}");
    }
    assert!(rewritten("c.k IN (SELECT x.id FROM p x JOIN p y ON y.id = x.a WHERE y.a = 1)"));
    assert!(!rewritten("k IN (SELECT a FROM p WHERE id > 1)"));
    assert!(!rewritten("k IN (SELECT id FROM p WHERE a = 1 LIMIT 1)"));
}
