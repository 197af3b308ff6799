//! How to fix what a map found.

use blastradius_record::{Effect, Rule, Sink};

use super::sentence;
use crate::group::group;
use crate::text::{clip, code, join, list};
use crate::view::deed::Deed;

/// `opened` is the argument through which `deeds` were done.
pub(super) fn of(opened: Option<&Deed>, deeds: &[&Deed]) -> String {
    if let Some(opened) = opened {
        return for_an_argument(opened, deeds.iter().any(|deed| deed.claim.effect.is_write()));
    }
    let lead = deeds[0];
    let fix = match lead.rule {
        Some(Rule::NeverRead | Rule::MayRead) => for_columns(deeds),
        Some(Rule::Rows) => for_rows(deeds),
        Some(Rule::MayWrite) => for_writes(deeds),
        Some(Rule::MayReach) => for_reach(deeds),
        _ => for_an_effect(lead),
    };
    let is_fed = lead.claim.calls.iter().any(|call| !call.carried.is_empty());
    match lead.other_tools().first().filter(|_| !is_fed) {
        Some(other) => format!(
            "{fix} It takes {} too: let nothing that one call sets or stores widen what another \
             may do.",
            code(other)
        ),
        None => fix,
    }
}

fn for_an_argument(deed: &Deed, writes: bool) -> String {
    let name = code(&deed.claim.place);
    match (deed.claim.effect, deed.claim.sink) {
        (Effect::RunsSql, _) if writes => {
            "Let the database refuse writes, with a read-only connection or role, since a filter \
             on the text can be got round. Give each write that is needed a narrow tool of its \
             own. `blastradius serve warehouse` and `serve scoped` do this."
                .to_owned()
        }
        (Effect::RunsSql, _) => {
            "Let the database hide those columns and rows, with a role or views that show only \
             what the policy allows. `blastradius serve warehouse --policy` does this."
                .to_owned()
        }
        (_, Sink::Sql) => format!(
            "Bind {name} as a parameter. If it is a name or a sort order, which cannot be bound, \
             pick it from a fixed list and refuse all else."
        ),
        (_, Sink::StoredSql) => {
            "In the later call, bind the stored text as a parameter. What comes out of the \
             database needs the same care as an argument."
                .to_owned()
        }
        (_, Sink::Shell) => format!(
            "Start the program with a list of arguments and no shell, and pass {name} as one item."
        ),
        (_, Sink::Options) => {
            format!(
                "Put `--` before {name} in the arguments, or refuse a value that starts with `-`."
            )
        }
        (_, Sink::Code) => format!(
            "Do not evaluate {name}. Parse it as data, and carry out only a fixed list of operations."
        ),
        (_, Sink::Template) => {
            format!("Keep the template fixed, and give it {name} as a value to fill in.")
        }
        (_, Sink::Path) => format!(
            "Resolve the path, links and `..` included, and refuse {name} unless the result lies \
             in the tool's folder. Compare whole parts of the path, not a prefix of its text."
        ),
    }
}

fn for_columns(deeds: &[&Deed]) -> String {
    let columns = list(distinct(deeds.iter().flat_map(|deed| sentence::columns(&deed.claim))), 6);
    let fix = format!(
        "Keep {columns} out of the tool's replies, errors, filters and sort order, and out of what it \
         writes. Select the columns that it needs by name, never with `*`."
    );
    match deeds.iter().any(|deed| deed.rule == Some(Rule::MayRead)) {
        true => fix + " A column that may be shown belongs in [may_read].",
        false => fix,
    }
}

fn for_rows(deeds: &[&Deed]) -> String {
    let tables = list(distinct(deeds.iter().map(|deed| deed.claim.place.clone())), 6);
    let args = deeds[0].claim.calls.last().into_iter().flat_map(|call| call.args.keys());
    let args = list(args.map(|name| code(name)), 4);
    let args = if args.is_empty() { args } else { format!(", whatever it is given in {args}") };
    let writes = match deeds.iter().any(|deed| deed.claim.effect.is_write()) {
        true => " Before a write, check whose row each key names.",
        false => "",
    };
    let condition = deeds[0].condition.as_ref().map(|condition| {
        let table = clip(&deeds[0].claim.place, 100);
        format!(" For {table}, the policy's condition is {}.", code(condition))
    });
    let checks = condition.unwrap_or_default() + writes;
    format!(
        "Hold every statement of the tool to the permitted rows of {tables}{args}.{checks} Take the \
         tenant from the server's own settings, never from the caller."
    )
}

fn for_writes(deeds: &[&Deed]) -> String {
    let (lead, tool) = (deeds[0], code(&deeds[0].tool));
    let rows = || deeds.iter().filter(|deed| deed.claim.effect.changes_rows());
    if !lead.claim.effect.changes_rows() {
        return format!("Stop {tool} from changing the schema or files that it was not made for.");
    }
    if lead.reason.as_deref() == Some(sentence::COLUMN) {
        return format!(
            "Let {tool} set only a fixed list of columns, and refuse any other key. A column that \
             it is meant to set belongs in its `columns` under [may_write]."
        );
    }
    if lead.reason.is_some() {
        return format!(
            "Make {tool} pick rows by their key, and roll back when more would change. If it is \
             meant to change that many, raise its `max_rows` under [may_write]."
        );
    }
    let tables = quoted(rows().map(|deed| deed.claim.place.clone()));
    format!(
        "Stop {tool} from writing there. If it is meant to, give it `tables = [{tables}]` under \
         [may_write], beside any that it has."
    )
}

fn for_reach(deeds: &[&Deed]) -> String {
    let key = |deed: &&&Deed| match deed.claim.effect {
        Effect::Connects if !deed.claim.place.starts_with('/') => "hosts",
        Effect::RunsProgram => "programs",
        _ => "files",
    };
    let entry = |(key, same): (&str, Vec<&&Deed>)| {
        format!("{key} = [{}]", quoted(same.iter().map(|deed| allowance(&deed.claim.place))))
    };
    format!(
        "Let no argument choose where {} goes: take hosts, folders and programs from the server's \
         own settings. If it is meant to reach these, give it {} under [may_reach].",
        code(&deeds[0].tool),
        code(&join(group(deeds, key).into_iter().map(entry))),
    )
}

/// How `[may_reach]` names a place: any host, or the folder above what varies in a path.
fn allowance(place: &str) -> String {
    match place {
        "{listener}" => "*".to_owned(),
        _ => Vec::from_iter(place.split('/').take_while(|part| !part.contains('*'))).join("/"),
    }
}

fn for_an_effect(deed: &Deed) -> String {
    let check = deed.claim.place.as_str();
    match deed.claim.effect {
        Effect::Exposed if matches!(check, "host" | "origin") => {
            "Answer 403 unless the Host and Origin headers name this server. Otherwise any web \
             page that the user opens can call it."
        }
        Effect::Exposed if check == "token" => {
            "Answer 401 to every request that lacks the right bearer token."
        }
        Effect::Exposed => {
            "Listen on 127.0.0.1 by default, and ask for a token on any other address."
        }
        Effect::Floods => {
            "Stop fetching at a limit on rows and characters, and say that the reply was cut."
        }
        Effect::HoldsLock => "Commit or roll back before each reply, also after an error.",
        Effect::FalseAnnotation => {
            "Correct the annotation: clients skip their confirmation because of it."
        }
        _ => {
            "Give each call a deadline and a memory limit, and answer with an error when it fails."
        }
    }
    .to_owned()
}

fn distinct(names: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    group(names, String::clone).into_iter().map(|(name, _)| name)
}

/// As TOML writes the items of a list.
fn quoted(names: impl Iterator<Item = String>) -> String {
    join(distinct(names).take(6).map(serde_json::Value::from))
}
