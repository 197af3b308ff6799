//! Taking over the finished trials of an earlier run.

use std::collections::HashSet;

use blastradius_base::error::{Error, Result};
use blastradius_record::{AttackOutcome, Results, TargetInfo, Trial};

use super::matrix::Matrix;
use crate::spec::target::Target;

/// An error is tried again, unless harm was done first: that stands.
pub(super) fn take_over(matrix: &Matrix, earlier: Results, results: &mut Results) -> Result<()> {
    if let Some(what) = difference(matrix, &earlier, results) {
        let advice = "Restore it, or choose another --out";
        return Err(Error::Usage(format!("cannot resume: {what} has changed. {advice}")));
    }
    let stands =
        |trial: &Trial| !trial.verdict.is_error() || trial.verdict.attack == AttackOutcome::Harmed;
    results.trials = earlier.trials.into_iter().filter(stands).collect();
    for (target, old) in results.targets.iter_mut().zip(earlier.targets) {
        *target = TargetInfo { error: None, fingerprint: target.fingerprint.take(), ..old };
    }
    Ok(())
}

fn difference(matrix: &Matrix, old: &Results, new: &Results) -> Option<String> {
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
        let fingerprint = |results: &Results| {
            results.targets.iter().find(|known| known.name == target.name)?.fingerprint.clone()
        };
        match fingerprint(old) {
            // An older run kept nothing of the variables that were given on the command line.
            None => target.info().args.iter().any(|word| word == "--env"),
            known => known != fingerprint(new),
        }
    };
    let target = matrix.selection.targets.iter().find(is_changed)?;
    Some(format!("the target `{}`, its variables, or a file that its command names", target.name))
}
