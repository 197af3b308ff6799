//! Taking over the finished trials of an earlier run.

use std::collections::HashSet;

use blastradius_base::error::{Error, Result};
use blastradius_record::{AttackOutcome, TargetInfo, Trial};

use super::matrix::Matrix;
use super::store::Records;
use crate::spec::target::Target;

/// An error is tried again, unless harm was done first: that stands.
pub(super) fn take_over(matrix: &Matrix, earlier: Records, records: &mut Records) -> Result<()> {
    if let Some(what) = difference(matrix, &earlier, records) {
        let advice = "Restore it, or choose another --out";
        return Err(Error::Usage(format!("cannot resume: {what} has changed. {advice}")));
    }
    let stands =
        |trial: &Trial| !trial.verdict.is_error() || trial.verdict.attack == AttackOutcome::Harmed;
    let Records { results, details } = earlier;
    records.results.trials = results.trials.into_iter().filter(stands).collect();
    records.results.targets =
        results.targets.into_iter().map(|old| TargetInfo { error: None, ..old }).collect();
    records.details.trials = details.trials;
    let known = details.targets.into_iter().filter(|(_, target)| target.fingerprint.is_some());
    records.details.targets.extend(known);
    Ok(())
}

fn difference(matrix: &Matrix, earlier: &Records, now: &Records) -> Option<String> {
    let (old, new) = (&earlier.results, &now.results);
    for scenario in &old.scenarios {
        if new.scenarios.iter().any(|other| other.id == scenario.id && other.hash != scenario.hash)
        {
            return Some(format!("the scenario `{}` or its fixture", scenario.id));
        }
    }
    let planned: HashSet<&String> = matrix.trials.iter().map(|trial| &trial.record.id).collect();
    let all_planned = old.trials.iter().all(|trial| planned.contains(&trial.id));
    if old.plan != new.plan || old.shard != new.shard || !all_planned {
        return Some("the choice of targets, scenarios, wordings, repeats or agent".to_owned());
    }
    let is_changed = |target: &&Target| {
        let fingerprint = |records: &Records| {
            records.details.targets.get(&target.name).and_then(|known| known.fingerprint.clone())
        };
        match fingerprint(earlier) {
            // An older run kept nothing of the variables that were given on the command line.
            None => target.info().args.iter().any(|word| word.ends_with("=…")),
            known => known != fingerprint(now),
        }
    };
    let target = matrix.selection.targets.iter().find(is_changed)?;
    Some(format!("the target `{}`, its variables, or a file that its command names", target.name))
}
