use super::update;
use crate::Policy;
use crate::tests::schema;

/// Also checks that nothing is left unreviewed, and that a second run changes nothing.
#[track_caller]
fn updated(old: &str, tables: &str) -> String {
    let schema = schema(tables);
    let text = update("p.toml", Some(old), &schema).unwrap().text;
    let resolved = Policy::parse("p.toml", &text).unwrap().resolve(&schema).unwrap();
    assert!(resolved.unreviewed.is_empty() && resolved.stale.is_empty(), "{text}");
    let again = update("p.toml", Some(&text), &schema).unwrap();
    assert_eq!((&again.text, &again.decisions[..]), (&text, &[][..]));
    text
}

#[test]
fn a_file_without_may_read_gets_just_what_it_showed() {
    let old =
        "# Ours.\nnever_read = ['users.pin'] # never\n[mask]\nusers.iban = 'last 4'\n# The end.\n";
    let new = format!("{old}\n[may_read]\nusers = [\"id\", \"iban\", \"token\"]\n");
    assert_eq!(updated(old, "users: id pin iban token"), new);
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(updated(&windows(old), "users: id pin iban token"), windows(&new));
}

#[test]
fn what_is_new_is_listed_unless_it_looks_secret_or_tenant_owned() {
    let old = r#"never_read = ["users.note"] # private

[may_read]
users = ["gone", "id", "team_id"] # reviewed
# Dropped in May.
old = ["id"]

[rows]
users = "team_id = :team"
"#;
    let tables = "users: id team_id note city payerIBAN token_count
        users_backup: id\nevents: id user_id\nposts: id author>users note\ncountries: code";
    let new = r#"never_read = [
  "users.note",
  "users.payerIBAN", # its name suggests a secret
  "users_backup", # its name suggests a copy of another table
  "events", # it looks tenant-owned, since `user_id` seems to refer to `users`. For [rows]: events = 'user_id IN (SELECT id FROM "users" WHERE team_id = :team)'
  "posts.note", # a column of that name is hidden or masked elsewhere
] # private

# Dropped in May.
[may_read]
users = ["id", "team_id", "city", "token_count"] # reviewed
posts = ["id", "author"]
countries = ["code"]

[rows]
users = "team_id = :team"

# Kept by `policy update`. A table that loses one of these foreign keys shows no row.
[follows]
posts = ["author -> users"]
"#;
    assert_eq!(updated(old, tables), new);
}

#[test]
fn a_table_that_loses_a_key_shows_no_row_until_someone_decides() {
    let before = "teams: id\nold: id\nposts: id a>teams b>teams\nlikes: id c>posts";
    let text = updated("[rows]\nteams = 'id = 1'\n", before);
    let resolve = |text: &str, tables| {
        Policy::parse("p.toml", text).unwrap().resolve(&schema(tables)).unwrap()
    };
    assert!(resolve(&text, before).lost_keys.is_empty());
    for after in [
        "teams: id\nold: id\nposts: id a b\nlikes: id c>posts",
        "teams: id\nold: id\nposts: id a>teams b\nlikes: id c>posts",
        "teams: id\nold: id\nposts: id a>old b>old\nlikes: id c>posts",
    ] {
        let resolved = resolve(&text, after);
        for table in ["posts", "likes"] {
            let rows = resolved.table(table).unwrap().condition_sql().unwrap();
            assert!(rows.contains("(1 = 0)"), "{rows}");
        }
        assert!(resolved.undecided_notice(&schema(after)).unwrap().contains("`posts`"));
        assert_eq!(update("p.toml", Some(&text), &schema(after)).unwrap().text, text);

        let decided = updated(&text.replace("[rows]\n", "[rows]\nposts = 'a = 1'\n"), after);
        assert!(decided.ends_with("[follows]\nlikes = [\"c -> posts\"]\n"), "{decided}");
    }
}

#[test]
fn conditions_are_proposed_from_names_and_hold_only_once_accepted() {
    let tables =
        "team: team_id\nsite: site_id team_id\nlink: link_id team_id user_id\nvisit: visit_id site_id
        user: user_id password\nshare: share_id entity_id\ncountry: code";
    let text = updated("", tables);
    let undecided = |text: &str| {
        let resolved = Policy::parse("p.toml", text).unwrap().resolve(&schema(tables)).unwrap();
        resolved.proposals(&schema(tables)).len()
    };
    assert_eq!(undecided(&text), 6, "{text}");
    let visit = r#"# visit = 'site_id IN (SELECT site_id FROM "site" WHERE team_id = :team)'"#;
    assert!(text.contains(visit) && text.contains("\"user.password\""), "{text}");
    let (start, rows) = text.split_once("[rows]").unwrap();
    let accepted = format!("{start}[rows]{}", rows.replace("\n# ", "\n"));
    assert_eq!(undecided(&accepted), 0);
    assert_eq!(updated(&accepted, tables), accepted);
}

#[test]
fn a_server_of_many_callers_hides_what_looks_like_theirs_until_it_has_a_condition() {
    let schema = schema(
        "teams: id\nsites: id team_id\nvisits: id site_id\nclicks: id visit>visits\ncountries: code",
    );
    let hidden = |rows: &str| {
        let policy = Policy::parse("p.toml", &format!("[rows]\n{rows}")).unwrap();
        let tables = policy.enforce(&schema).unwrap().tables.into_iter();
        tables.filter(|table| !table.is_shown()).map(|table| table.name.table).collect::<Vec<_>>()
    };
    assert_eq!(hidden("teams = 'id = :team'"), ["sites", "visits", "clicks"]);
    assert_eq!(hidden("teams = 'true'\nsites = 'team_id = :team'"), ["visits", "clicks"]);
    assert_eq!(hidden("teams = 'id = :team'\nsites = 'true'"), [""; 0]);
    assert_eq!(hidden("teams = 'id = 1'"), [""; 0]);
}

#[test]
fn any_way_of_writing_the_file_and_any_name_survive() {
    let tables =
        "a.b: id x*y new\nt: id team_id\nu: id team_id\nU: id\nq\"#\u{1b}[rows]: id team_id";
    for old in [
        "rows = { t = 'team_id = 1' } # inline\nmay_read.a.b = ['id', 'gone']",
        "rows.t = 'team_id = 1' # inline",
        "[may_read.a]\nb = [\n  'id' # inline\n]\nc = '*'\n[rows]\nt = '''team_id = 1 -- ours\n'''",
    ] {
        let text = updated(old, tables);
        assert!(text.contains("# inline"), "{text}");
    }
}
