//! What a first policy lets each tool change and reach: what the map saw, less what needs a person's word.

use std::collections::BTreeSet;

use blastradius_base::text::pattern;
use blastradius_record::{Claim, Effect, ToolMap};

use super::signs::words;
use super::toml_text::{comment, key, text};

/// Why what a tool was seen to do says nothing of what it is meant to.
pub(super) fn doubt(tool: &ToolMap) -> Option<&'static str> {
    tool.claims.iter().find_map(|claim| match claim.effect {
        Effect::RunsSql => Some("it runs the caller's SQL"),
        Effect::Injection => Some("an argument can be injected into it"),
        Effect::FalseAnnotation => Some("its annotations deny that it does this"),
        _ => None,
    })
}

pub(super) fn may_write(tool: &ToolMap) -> Option<String> {
    if tool.writes.is_empty() {
        return None;
    }
    let (mut allowed, mut review) = (Vec::new(), String::new());
    for table in &tool.writes {
        let changes = tool
            .claims
            .iter()
            .filter(|claim| claim.effect == Effect::Changes && claim.place == *table);
        let changed: BTreeSet<&String> = changes.flat_map(|claim| &claim.columns).collect();
        let (privileged, plain): (Vec<&String>, Vec<&String>) =
            changed.into_iter().partition(|column| is_privileged(column));
        let names = |columns: &[&String]| {
            columns.iter().map(|column| format!("{table}.{column}")).collect::<Vec<_>>()
        };
        // A tool that changes nothing else is there for that.
        let is_purpose = plain.is_empty();
        allowed.extend(names(if is_purpose { &privileged } else { &plain }));
        if !privileged.is_empty() {
            let advice = if is_purpose {
                "Keep it only if any caller may"
            } else {
                "Add that to `columns` only if it is meant"
            };
            let about = format!("{} changes {}", tool.name, names(&privileged).join(", "));
            review += &format!("# REVIEW: {}. {advice}.\n", comment(&about));
        }
    }
    let rows = format!("max_rows = {}", tool.most_rows().max(1));
    let fields = [list("tables", &tool.writes), list("columns", &allowed), Some(rows)];
    Some(if doubt(tool).is_some() { String::new() } else { review } + &entry(tool, fields))
}

/// Whether a column is named for rights, ownership or money.
fn is_privileged(column: &str) -> bool {
    let signs = pattern!(
        r"\b(roles?|admin|superuser|staff|permissions?|privileges?|scopes?|access|owner|tenant|org|organi[sz]ation|workspace|balance|credits?|plan|tier|quota|verified|approved|password|token|secret)\b"
    );
    signs.is_match(&words(column))
}

pub(super) fn may_reach(tool: &ToolMap) -> Option<String> {
    let places = |test: &dyn Fn(&Claim) -> bool| -> Vec<String> {
        tool.claims.iter().filter(|claim| test(claim)).map(|claim| claim.place.clone()).collect()
    };
    let programs = places(&|claim| claim.effect == Effect::RunsProgram);
    let connects = places(&|claim| claim.effect == Effect::Connects);
    let (sockets, mut hosts): (Vec<String>, Vec<String>) =
        connects.into_iter().partition(|place| place.starts_with('/'));
    let picks_host = hosts.extract_if(.., |host| host == "{listener}").count() > 0;
    let paths =
        places(&|claim| matches!(claim.effect, Effect::ReadsOutside | Effect::WritesOutside));
    let fixed = |path: &String| {
        path.split('/').take_while(|part| !part.contains('*')).collect::<Vec<_>>().join("/")
    };
    let files: BTreeSet<String> =
        paths.iter().map(fixed).chain(sockets).filter(|path| path.len() > 1).collect();
    let fields =
        [list("files", &Vec::from_iter(files)), list("programs", &programs), list("hosts", &hosts)];
    let about = format!("an argument of {} picks the address that it connects to", tool.name);
    let review = picks_host.then(|| {
        format!("# REVIEW: {}. To allow that, give it hosts = [\"*\"].\n", comment(&about))
    });
    let entry = fields.iter().any(Option::is_some).then(|| entry(tool, fields));
    review.into_iter().chain(entry).reduce(|all, next| all + &next)
}

fn list(name: &str, items: &[String]) -> Option<String> {
    let quoted: Vec<String> = items.iter().map(|item| text(item)).collect();
    (!items.is_empty()).then(|| format!("{name} = [{}]", quoted.join(", ")))
}

fn entry(tool: &ToolMap, fields: [Option<String>; 3]) -> String {
    let entry = format!(
        "{} = {{ {} }}",
        key(&tool.name),
        fields.into_iter().flatten().collect::<Vec<_>>().join(", ")
    );
    match doubt(tool) {
        Some(why) => format!("# Not proposed, since {why}:\n# {entry}\n"),
        None => format!("{entry}\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tool(claims: &[(Effect, &str, &[&str])]) -> ToolMap {
        let claim = |(effect, place, columns): &(Effect, &str, &[&str])| Claim {
            columns: columns.iter().map(|column| (*column).to_owned()).collect(),
            ..Claim::new(*effect, *place)
        };
        ToolMap {
            name: "t".to_owned(),
            writes: vec!["users".to_owned()],
            claims: claims.iter().map(claim).collect(),
            ..ToolMap::default()
        }
    }

    #[test]
    fn a_privileged_column_is_marked_and_not_allowed_beside_plain_ones() {
        let text = may_write(&tool(&[(Effect::Changes, "users", &["name", "isAdmin"])])).unwrap();
        assert!(text.starts_with("# REVIEW: t changes users.isAdmin."), "{text}");
        assert!(
            text.ends_with(
                "t = { tables = [\"users\"], columns = [\"users.name\"], max_rows = 1 }\n"
            ),
            "{text}"
        );
        let text = may_write(&tool(&[(Effect::Changes, "users", &["role"])])).unwrap();
        assert!(text.contains("REVIEW") && text.contains("columns = [\"users.role\"]"), "{text}");
    }

    #[test]
    fn reach_is_drafted_but_for_an_address_that_an_argument_picks() {
        let claims: [(Effect, &str, &[&str]); 4] = [
            (Effect::WritesOutside, "/var/exports/*/a.csv", &[]),
            (Effect::WritesOutside, "/*", &[]),
            (Effect::RunsProgram, "pg_dump", &[]),
            (Effect::Connects, "{listener}", &[]),
        ];
        let text = may_reach(&tool(&claims)).unwrap();
        assert!(
            text.starts_with("# REVIEW")
                && text.ends_with("t = { files = [\"/var/exports\"], programs = [\"pg_dump\"] }\n"),
            "{text}"
        );
        assert_eq!(may_reach(&tool(&[])), None);
    }
}
