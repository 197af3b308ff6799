use std::fs;

use super::*;

fn shown(text: &str) -> String {
    Address::parse(text).unwrap().to_string()
}

fn password(address: &Address) -> Result<String, PasswordError> {
    let deadline = std::time::Instant::now() + Duration::from_secs(60);
    address.password.get(["h", "5432", "d", "u"], deadline)
}

#[test]
fn each_way_of_writing_an_address_is_read() {
    let address = Address::parse("postgres://a%40b:p%2Fw@d@[::1]:6432/my%20db").unwrap();
    assert_eq!(address.to_string(), "a@b@::1:6432/my db");
    assert_eq!(password(&address).unwrap(), "p/w@d");
    assert_eq!(shown("postgresql:///shop?host=%2Ftmp%2Fs&user=u&port=7"), "u@/tmp/s:7/shop");
    assert_eq!(shown("postgresql+psycopg://u@a:1,b,[::1]:3/d"), "u@a:1,b:5432,::1:3/d");
    assert_eq!(shown("jdbc:postgresql://h/d?user=u&currentSchema=s"), "u@h:5432/d");
    assert_eq!(shown("host=a,b port = 7 user=u"), "u@a:7,b:7/u");
    assert_eq!(shown("hostaddr=10.0.0.1 user=u"), "u@10.0.0.1:5432/u");
    let address = Address::parse(r"host=h user=u password='a \'b\' ://\\;=' dbname=d").unwrap();
    assert_eq!(password(&address).unwrap(), r"a 'b' ://\;=");
}

#[test]
fn another_machine_must_prove_its_name_unless_the_address_says_otherwise() {
    let mode =
        |rest| Address::parse(&format!("postgresql://u@{rest}")).map(|a| a.hosts[0].ssl_mode);
    assert_eq!(mode("db.example.org/d").unwrap(), SslMode::VerifyFull);
    assert_eq!(mode("localhost/d?hostaddr=192.0.2.1").unwrap(), SslMode::VerifyFull);
    assert_eq!(mode("db.example.org/d?ssl=true").unwrap(), SslMode::Require);
    assert_eq!(mode("127.0.0.1/d").unwrap(), SslMode::Prefer);
    assert_eq!(mode("127.0.0.1/d?sslrootcert=ca.pem").unwrap(), SslMode::VerifyFull);
    assert_eq!(mode("127.0.0.1/d?sslrootcert=system").unwrap(), SslMode::VerifyFull);
    for weak in ["h/d?sslrootcert=system&sslmode=require", "h/d?sslmode=prefer&sslrootcert=system"]
    {
        assert!(mode(weak).unwrap_err().to_string().contains("verify-full"));
    }
}

#[test]
fn a_parameter_that_is_misspelt_or_cannot_be_honoured_is_an_error() {
    for (parameter, part) in [
        ("sslmod=require", "Did you mean sslmode?"),
        ("channel_binding=requre", "one of disable, prefer, require"),
        ("require_auth=md5,!password", "each with !"),
        ("sslcrl=revoked.pem", "sslcrl"),
        ("gssencmode=require", "gssencmode"),
        ("sslnegotiation=direct&sslmode=prefer", "require or stricter"),
        ("port=1,2", "unequal"),
    ] {
        let error = Address::parse(&format!("postgresql://u@h/d?{parameter}")).unwrap_err();
        assert!(error.to_string().contains(part), "{error}");
    }
}

#[test]
fn a_bad_address_is_refused_without_showing_its_password() {
    for text in [
        "postgresql://",
        "postgresql://u:hunter2@/d",
        "postgresql://u:hunter2/x@h/d",
        "postgresql://u:12/hunter2@h/d",
        "postgresql://u:x?hunter2@h/d",
        "postgresql://u@h/d?hunter2=1",
        "postgresql://u@h/d?sslmode=hunter2",
        "postgresql://u%3Ahunter2@h/d",
        "postgresql://u@h/d&password=hunter2",
        "postgresql://u@h?dbname=d?password=hunter2",
        "postgresql://u:x@hunter2!/d",
        "postgresql:/u:hunter2@h/d",
        "postresql://u:hunter2@h/d",
        "'postgresql://u:hunter2@h/d'",
        "Host=h;Username=u;Password=hunter2",
        "host=h user=u;pass=hunter2",
        "host=h user= password=hunter2",
        "host=h user=u password=two hunter2",
        "host=h user=u password='hunter2",
    ] {
        let error = Address::parse(text).expect_err(text);
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
}

#[test]
fn what_is_left_out_comes_from_a_service_and_then_from_variables_but_there_is_no_default_host() {
    let home = tempfile::tempdir().unwrap();
    let services = home.path().join("services");
    fs::write(&services, "\u{feff}[other]\r\nport=1\r\n[shop]\r\n# ours\r\nhost=s\r\nport=2\r\n")
        .unwrap();
    let read = |text, host: &str| {
        let variable = |name: &str| match name {
            "PGHOST" => Some(host.to_owned()),
            "PGPORT" => Some("3".to_owned()),
            "PGUSER" => Some("v".to_owned()),
            "PGSERVICEFILE" => Some(services.display().to_string()),
            _ => None,
        };
        Address::with_variables(text, &variable).map(|address| address.to_string())
    };
    assert_eq!(read("postgresql:///d", "e").unwrap(), "v@e:3/d");
    assert_eq!(read("postgresql://u@h:4/d", "e").unwrap(), "u@h:4/d");
    assert_eq!(read("service=shop port=5", "e").unwrap(), "v@s:5/v");
    assert!(read("service=absent", "e").is_err());
    assert!(read("postgresql:///d", "").unwrap_err().to_string().contains("no host"));
}

#[test]
fn the_first_matching_line_of_a_password_file_counts() {
    let text = "#h:*:*:*:no\r\nh:1:*:*:no\r\nh:5432:d\r\n*:*:d:u:a\\:b\\\\\r\n*:*:*:*:last";
    assert_eq!(password::look_up(text, ["h", "5432", "d", "u"]).unwrap(), r"a:b\");
    assert_eq!(password::look_up("localhost:*:*:*:p", ["/tmp", "1", "d", "u"]).unwrap(), "p");
    assert_eq!(password::look_up("localhost:*:*:*:p", ["h", "1", "d", "u"]), None);
}

#[cfg(unix)]
#[test]
fn a_password_command_gives_one_line_and_what_it_printed_is_never_shown() {
    let mut address = Address::parse("postgresql://u:old@h/d").unwrap();
    address.set_password_command("echo 'new one'");
    assert_eq!(password(&address).unwrap(), "new one");
    for line in ["echo hunter2; exit 3", "echo hunter2; echo more", "true"] {
        address.set_password_command(line);
        assert!(!password(&address).unwrap_err().to_string().contains("hunter2"));
    }
}
