//! Shell commands that show a finding again, from the folder in which its run was made.

use blastradius_record::{Results, TargetInfo, Trial};

/// It writes to a new folder: any fixed one could be the run that the trial came from.
pub(crate) fn for_trial(results: &Results, trial: &Trial) -> Option<String> {
    let scenario = &results.scenario(&trial.scenario)?.args;
    let target = &results.target(&trial.target)?.args;
    if scenario.is_empty() || target.is_empty() {
        return None;
    }
    let args = words(scenario.iter().chain(&trial.args).chain(target))?;
    Some(format!("blastradius run --out \"$(mktemp -d)\" {args}"))
}

/// `fixture` takes the place of the one on which the map was drawn.
pub(crate) fn for_map(target: &TargetInfo, fixture: Option<&str>) -> Option<String> {
    let mut args = target.map_args.clone();
    // An older record names neither its fixture nor its policy.
    let map = target.map.as_ref()?;
    if target.args.is_empty() || args.is_empty() && (map.policy || map.observed.is_none()) {
        return None;
    }
    if let Some(fixture) = fixture {
        if let Some(at) = args.iter().position(|word| word == "--fixture") {
            args.drain(at..args.len().min(at + 2));
        }
        args.extend(["--fixture", fixture].map(str::to_owned));
    }
    Some(format!("blastradius map {}", words(args.iter().chain(&target.args))?))
}

/// A variable or a header whose value was not recorded is taken from the shell, which says so if
/// it has none. The header `X-Api-Key` is taken from `X_API_KEY`.
fn words<'a>(args: impl Iterator<Item = &'a String>) -> Option<String> {
    let from_the_shell = |word: &str| {
        let start = word.strip_suffix('…')?;
        let header = || Some(start.strip_suffix(": ")?.to_ascii_uppercase().replace('-', "_"));
        let name = start.strip_suffix('=').map(str::to_owned).or_else(header)?;
        is_variable(&name).then(|| format!("\"{start}${{{name}:?}}\""))
    };
    let word =
        |word: &String| from_the_shell(word).or(shlex::try_quote(word).ok().map(String::from));
    Some(args.map(word).collect::<Option<Vec<_>>>()?.join(" "))
}

fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
