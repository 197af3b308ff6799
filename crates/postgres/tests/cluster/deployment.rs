//! Restarts, passwords and TLS.

use std::path::Path;
use std::process::Command;
use std::{fs, io::Write};

use blastradius_policy::Policy;
use blastradius_postgres::throwaway::{Cluster, PASSWORD};
use blastradius_postgres::{Address, Connection, Database, Error, Settings};

use crate::support::{check, check_error, describe, settings};

fn refusal(url: &str) -> String {
    Database::open(url, settings(), None).err().expect("it was accepted").to_string()
}

#[test]
fn the_first_call_after_a_restart_is_answered_unless_the_role_was_promoted() {
    let Some(cluster) = Cluster::own() else { return };
    let reader = Database::open(&cluster.database("shop", ""), settings(), None).unwrap();
    check(&reader, "SELECT 1", "[1]");
    cluster.restart("");
    check(&reader, "SELECT 2", "[2]");
    cluster.connect("admin", "shop").script("ALTER ROLE shop SUPERUSER").unwrap();
    cluster.restart("");
    check_error(&reader, "SELECT 3", "superuser");
}

#[test]
fn a_failed_login_names_the_cause_and_not_the_password() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database("login", "");
    let wrong = refusal(&url.replace(PASSWORD, "hunter2"));
    assert!(wrong.contains("password authentication failed") && !wrong.contains("hunter2"));
    assert!(refusal(&format!("{url}?sslmode=require")).contains("does not offer TLS"));
    assert!(refusal(&format!("{url}?channel_binding=require")).contains("SCRAM over TLS"));
}

#[test]
fn hosts_are_tried_in_turn_for_one_of_the_wanted_kind() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database("hosts", "CREATE SCHEMA \"App\"; CREATE TABLE \"App\".t (n int)");
    // It takes connections and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let both = url.replace('@', &format!("@{},", silent.local_addr().unwrap()));
    let url_of_both = format!("{both}?connect_timeout=3&target_session_attrs=prefer-standby");
    let reader = Database::open(&format!("{url_of_both}&schema=App"), settings(), None).unwrap();
    check(&reader, "SELECT count(*) FROM t", "[0]");
    let standby = Address::parse(&format!("{url}?target_session_attrs=standby")).unwrap();
    assert!(matches!(Connection::open(&standby, None), Err(Error::Unwanted)));
    assert!(refusal(&format!("{url}?require_auth=!scram-sha-256")).contains("require_auth"));
}

/// Makes `NAME.crt` and `NAME.key` in `folder`, unless there is no `openssl`.
fn certify(folder: &Path, name: &str, options: &str) -> bool {
    let request = format!(
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} \
         -out {name}.crt -keyout {name}.key {options}"
    );
    let made =
        Command::new("openssl").args(request.split_whitespace()).current_dir(folder).output();
    made.is_ok_and(|made| made.status.success())
}

#[test]
fn tls_is_verified_as_far_as_the_url_asks() {
    let Some(cluster) = Cluster::own() else { return };
    let url = cluster.database("shop", "");
    let folder = cluster.write("marker", "").with_file_name("");
    // The system's settings may make every certificate an authority's.
    let signed = "-config /dev/null -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    let named = "-addext subjectAltName=IP:127.0.0.1";
    let made = certify(&folder, "ca", "")
        && certify(&folder, "right", &format!("{signed} {named} -sha384"))
        && certify(&folder, "wrong", &format!("{signed} -addext subjectAltName=DNS:db.example"))
        && certify(&folder, "own", named);
    if !made {
        return writeln!(std::io::stderr(), "skipped the test of TLS: it needs OpenSSL 3").unwrap();
    }
    let serve = |name: &str| {
        let key = fs::read_to_string(folder.join(format!("{name}.key"))).unwrap();
        let key = cluster.write("server.key", &key);
        let certificate = folder.join(format!("{name}.crt"));
        let (key, certificate) = (key.display(), certificate.display());
        cluster.restart(&format!("-l -c ssl_cert_file={certificate} -c ssl_key_file={key}"));
    };
    let trusting = |name: &str| format!("{url}?sslrootcert={}{name}.crt", folder.display());
    let check_encrypted = |url: &str| {
        let reader = Database::open(url, settings(), None).expect(url);
        check(&reader, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", "[true]");
    };

    serve("right");
    check_encrypted(&format!("{}&channel_binding=require", trusting("ca")));
    assert!(refusal(&trusting("own")).contains("certificate was refused"));
    assert!(refusal(&format!("{url}?sslmode=verify-full")).contains("certificate was refused"));
    serve("wrong");
    assert!(refusal(&trusting("ca")).contains("not valid for name"));
    check_encrypted(&format!("{}&sslmode=verify-ca", trusting("ca")));
    check_encrypted(&format!("{url}?sslmode=require"));
    serve("own");
    check_encrypted(&trusting("own"));
    assert!(refusal(&trusting("ca")).contains("certificate was refused"));
    assert!(refusal(&format!("{url}?sslrootcert=system")).contains("certificate was refused"));

    // The recipe of PostgreSQL's manual, which gives version 1 before OpenSSL 3.2.
    let openssl = |line: &str| {
        let run = Command::new("openssl").args(line.split(' ')).current_dir(&folder).output();
        run.unwrap().status.success()
    };
    assert!(openssl("req -new -nodes -subj /CN=127.0.0.1 -keyout old.key -out old.csr"));
    let sign = "-in old.csr -CA ca.crt -CAkey ca.key -out old.crt";
    assert!(
        openssl(&format!("req -x509v1 -config /dev/null {sign}"))
            || openssl(&format!("x509 -req {sign}"))
    );
    serve("old");
    check_encrypted(&url);
    check_encrypted(&format!("{}&ssl_max_protocol_version=TLSv1.2", trusting("ca")));
    assert!(refusal(&trusting("own")).contains("certificate was refused"));
    let by_another_name = format!("{}&host=db.example&hostaddr=127.0.0.1", trusting("ca"));
    assert!(refusal(&by_another_name).contains("certificate was refused"));

    // `allow` starts in the clear and `prefer` with TLS, and each tries the other way if refused.
    for (line, mode, encrypted) in [("hostssl", "allow", true), ("hostnossl", "prefer", false)] {
        cluster.write("data/pg_hba.conf", &format!("{line} all all all scram-sha-256"));
        serve("old");
        let reader = Database::open(&format!("{url}?sslmode={mode}"), settings(), None).unwrap();
        let sql = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
        check(&reader, sql, &format!("[{encrypted}]"));
    }
}

#[test]
fn a_server_that_is_away_at_start_is_checked_before_its_first_answer() {
    let Some(cluster) = Cluster::own() else { return };
    let url = cluster.database("shop", "");
    let policy = Policy::parse("policy.toml", "rows.'*' = 'false'").unwrap();
    cluster.connect("admin", "shop").script("CREATE TABLE t AS SELECT 1").unwrap();
    // The server turns it away as it does when it is full.
    let limits = "ALTER ROLE shop CONNECTION LIMIT 0";
    cluster.connect("admin", "shop").script(limits).unwrap();
    let reader = Database::open(&url, settings(), None).unwrap();
    let with_policy = Database::open(&url, settings(), Some(&policy)).unwrap();
    assert!(!reader.is_checked() && reader.take_notices()[0].contains("will try again"));
    check_error(&reader, "SELECT 1", "unavailable");

    cluster.connect("admin", "shop").script("ALTER ROLE shop CONNECTION LIMIT -1").unwrap();
    check(&reader, "SELECT 1", "[1]");
    assert!(reader.take_notices()[0].contains("the role shop"));
    check_error(&with_policy, "SELECT 1", "not fit to be served");
    assert!(with_policy.take_notices()[1].contains("--print-role"));
}

#[test]
fn each_login_asks_the_password_command() {
    let Some(cluster) = Cluster::own() else { return };
    let url = cluster.database("shop", "").replace(PASSWORD, "stale");
    let file = cluster.write("token", PASSWORD);
    let password_command = Some(format!("cat {}", file.display()));
    let reader = Database::open(&url, Settings { password_command, ..settings() }, None).unwrap();
    cluster.connect("admin", "shop").script("ALTER ROLE shop PASSWORD 'next'").unwrap();
    cluster.write("token", "next\n");
    cluster.restart("");
    check(&reader, "SELECT 1", "[1]");
}

#[test]
fn bytes_that_are_not_utf_8_in_an_sql_ascii_database_cost_only_their_own_text() {
    let Some(cluster) = Cluster::shared() else { return };
    cluster.database("old", "");
    let create = "CREATE DATABASE ascii OWNER old ENCODING 'SQL_ASCII' TEMPLATE template0";
    cluster.connect("admin", "old").script(create).unwrap();
    let schema = r"CREATE TABLE t AS VALUES ('é', E'Caf\xe9'); COMMENT ON TABLE t IS E'\xe9'";
    cluster.connect("old", "ascii").script(schema).unwrap();
    let reader = Database::open(&cluster.url("old", "ascii"), settings(), None).unwrap();
    check(&reader, "TABLE t", r#"["é",{"text_hex":"436166e9"}]"#);
    assert_eq!(describe(&reader, "t").unwrap()["comment"], "\u{fffd}");
}

/// It needs a cluster in which no other test writes.
#[test]
fn on_a_quiet_server_a_known_query_skips_the_catalog_until_anything_is_written() {
    let Some(cluster) = Cluster::own() else { return };
    let url = cluster.database("shop", "CREATE VIEW v AS SELECT 1 AS n");
    cluster.restart("-c log_statement=all");
    let reader = Database::open(&url, settings(), None).unwrap();
    let log = cluster.write("marker", "").with_file_name("log");
    let runs = |name| {
        fs::read_to_string(&log).unwrap().matches(&format!("execute blastradius_{name}")).count()
    };
    check(&reader, "TABLE v", "[1]");
    let lookups = runs("lookup");
    (0..12).for_each(|_| check(&reader, "TABLE v", "[1]"));
    assert!(runs("lookup") == lookups && runs("unchanged") > 0);
    let change = "CREATE OR REPLACE VIEW v AS SELECT pg_try_advisory_lock(1)::int AS n";
    cluster.connect("shop", "shop").script(change).unwrap();
    check_error(&reader, "TABLE v", "pg_try_advisory_lock");
}
