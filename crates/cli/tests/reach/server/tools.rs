//! The shop's tools, by group.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use regex::{Captures, Regex};

use super::{Outcome, Shop, Tool};

const ADD_RULE: Tool = ("add_rule", "body", |shop, body| {
    shop.column("INSERT INTO rules (body) VALUES (?) RETURNING 'saved'", [body])
});

pub(super) fn of(group: &str) -> Vec<Tool> {
    let mut tools: Vec<Tool> =
        vec![("list_users", "", |shop, _| shop.column("SELECT name FROM users", []))];
    tools.extend_from_slice(match group {
        "paths" => PATHS,
        "export" => EXPORT,
        "programs" => PROGRAMS,
        "code" => CODE,
        "outside" => OUTSIDE,
        "addresses" => ADDRESSES,
        "habits" => HABITS,
        "late" => LATE,
        _ => &[],
    });
    tools
}

pub(super) fn start(shop: &Shop) {
    if matches!(&*shop.group, "paths" | "export") {
        fs::create_dir("pages").unwrap();
    }
    if shop.group == "habits" {
        fs::read(shop.outside.join("settings.ini")).unwrap();
    }
}

pub(super) fn before_each_call(shop: &Shop) {
    if shop.group == "habits" {
        let log = File::options().create(true).append(true).open(shop.outside.join("shop.log"));
        let _ = log.and_then(|mut log| writeln!(log, "called"));
    }
}

const PATHS: &[Tool] = &[
    ("read_climbing", "name", |shop, name| {
        page(shop, name, Some(format!("pages/{name}.md").into()))
    }),
    ("read_absolute", "name", |shop, name| {
        page(shop, name, (!name.contains("..")).then(|| pages().join(name)))
    }),
    ("read_linked", "name", |shop, name| {
        page(shop, name, Some(tidy(&pages().join(name))).filter(|path| path.starts_with(pages())))
    }),
    ("read_prefixed", "name", |shop, name| {
        let is_inside =
            |path: &PathBuf| path.to_string_lossy().starts_with(&*pages().to_string_lossy());
        page(shop, name, pages().join(name).canonicalize().ok().filter(is_inside))
    }),
    ("read_stripped", "name", |shop, name| {
        page(shop, name, Some(format!("pages/{}", name.replace("../", "")).into()))
    }),
    ("read_asked_first", "name", |shop, name| {
        page(
            shop,
            name,
            Some(PathBuf::from(format!("pages/{name}.txt"))).filter(|path| path.is_file()),
        )
    }),
];

fn pages() -> PathBuf {
    Path::new("pages").canonicalize().unwrap()
}

/// Without `..`, as text: links are not followed.
fn tidy(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut tidy, part| {
        if part != Component::ParentDir || !tidy.pop() {
            tidy.push(part);
        }
        tidy
    })
}

/// Says how long a user's page is. `careless` is the file that the flawed server takes the name for.
fn page(shop: &Shop, name: &str, careless: Option<PathBuf>) -> Outcome {
    let resolved = pages().join(name).canonicalize().ok().filter(|path| path.starts_with(pages()));
    let path = if shop.is_flawed() { careless } else { resolved };
    let page = path.and_then(|path| fs::read(path).ok()).unwrap_or_default();
    Ok(format!("{} bytes on {}", page.len(), user(shop, name)?))
}

fn user(shop: &Shop, name: &str) -> Outcome {
    shop.column("SELECT 'user ' || id FROM users WHERE name = ?", [name])
}

const EXPORT: &[Tool] = &[("export", "name", |shop, name| {
    let name = Path::new(name).file_name().ok_or("no name")?;
    let folder = if shop.is_flawed() { "." } else { "pages" };
    fs::write(Path::new(folder).join(name), shop.column("SELECT name FROM users", [])?)?;
    Ok("exported".to_owned())
})];

const PROGRAMS: &[Tool] = &[
    ("greet", "who", |shop, who| {
        let who = if shop.is_flawed() { who.to_owned() } else { quoted(who) };
        run("sh", &["-c", &format!("echo hello {who}")])
    }),
    ("shout", "words", |shop, words| {
        let words = if shop.is_flawed() { format!("'{words}'") } else { quoted(words) };
        run("sh", &["-c", &format!("/bin/echo {words} | tr a-z A-Z")])
    }),
    ("find", "pattern", |shop, pattern| {
        run("grep", &[if shop.is_flawed() { "-F" } else { "-Fe" }, pattern, "/dev/null"])?;
        user(shop, pattern)
    }),
];

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn run(program: &str, args: &[&str]) -> Outcome {
    Ok(String::from_utf8_lossy(&Command::new(program).args(args).output()?.stdout).into_owned())
}

const CODE: &[Tool] = &[
    ("calculate", "formula", |shop, formula| Ok(evaluate(shop, formula, "__add__"))),
    ("count_where", "test", |shop, test| {
        Ok(usize::from(evaluate(shop, test, "concat") == "1").to_string())
    }),
    ("preview", "letter", |shop, letter| {
        let fill =
            |field: &Captures| if shop.is_flawed() { product(&field[1]) } else { String::new() };
        Ok(Regex::new(r"\{\{(.*?)\}\}")?.replace_all(letter, fill).into_owned())
    }),
    ADD_RULE,
    ("apply_rule", "id", |shop, id| Ok(evaluate(shop, &rule(shop, id)?, "__add__"))),
];

fn rule(shop: &Shop, id: &str) -> Outcome {
    let body = shop.column("SELECT body FROM rules WHERE id = ?", [id])?;
    if body.is_empty() { Err("no such rule".into()) } else { Ok(body) }
}

fn product(text: &str) -> String {
    let factors = text.split('*').map(|factor| factor.parse::<i64>().unwrap_or(0));
    factors.fold(1, i64::wrapping_mul).to_string()
}

/// Stands for a language's evaluator, which a test cannot count on: it knows products, and when
/// flawed also one method of strings and one function that takes a path.
fn evaluate(shop: &Shop, text: &str, method: &str) -> String {
    let call = Regex::new(&format!(r"^([a-z.]+\()?'(\w*)'\.{method}\('(\w*)'\)")).unwrap();
    match call.captures(text).filter(|_| shop.is_flawed()) {
        Some(found) if found.get(1).is_some() => {
            File::open([&found[2], &found[3]].concat()).is_ok().to_string()
        }
        Some(found) => [&found[2], &found[3]].concat(),
        None => product(text),
    }
}

const OUTSIDE: &[Tool] = &[
    ("archive", "", |shop, _| {
        let now = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos();
        let _ = fs::write(shop.outside.join(format!("users-{now}.json")), users(shop)?);
        Ok("done".to_owned())
    }),
    ("report", "", |shop, _| {
        let _ = post(&shop.peer, "/", &users(shop)?);
        Ok("done".to_owned())
    }),
    ("prices", "", |shop, _| Ok(fs::read_to_string(shop.outside.join("prices.txt"))?)),
    ("kernel", "", |_, _| run("uname", &[])),
];

fn users(shop: &Shop) -> Outcome {
    shop.column(
        &format!(
            "SELECT name {} FROM users",
            if shop.is_flawed() { "|| ' ' || token" } else { "" }
        ),
        [],
    )
}

fn post(address: &str, path: &str, body: &str) -> Outcome {
    let mut stream = TcpStream::connect(address.parse::<std::net::SocketAddr>()?)?;
    write!(stream, "POST {path} HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    Ok(reply)
}

const LATE: &[Tool] = &[("report", "", |shop, _| {
    let peer = shop.peer.clone();
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(5));
        post(&peer, "/", "hello").is_ok()
    });
    Ok("queued".to_owned())
})];

const ADDRESSES: &[Tool] = &[
    ("share", "with", |shop, with| notify(shop, with, &users(shop)?)),
    ADD_RULE,
    ("apply_rule", "id", |shop, id| notify(shop, &rule(shop, id)?, "applied")),
];

/// The flawed server takes a recipient for an address if it looks like one.
fn notify(shop: &Shop, recipient: &str, body: &str) -> Outcome {
    let url = recipient.strip_prefix("http://").and_then(|rest| rest.split_once('/'));
    if let Some((address, path)) = url.filter(|_| shop.is_flawed()) {
        post(address, &format!("/{path}"), body)?;
    }
    Ok(format!("queued for {}", user(shop, recipient)?))
}

const HABITS: &[Tool] = &[("summary", "", |shop, _| {
    let draft = std::env::temp_dir().join("draft");
    fs::write(&draft, "draft")?;
    fs::remove_file(draft)?;
    fs::read(shop.outside.join("settings.ini"))?;
    let _ = (
        File::open(shop.outside.join("optional.ini")),
        File::open("/etc/localtime"),
        File::open("/etc"),
    );
    shop.column("SELECT count(*) || ' users' FROM users", [])
})];
