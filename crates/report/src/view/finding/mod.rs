//! What to fix: one finding for each cause, the worst first.

mod fix;
mod from_map;
pub(crate) mod from_trials;
mod sentence;
pub(crate) mod value;

use blastradius_record::TargetInfo;

use self::value::Finding;
use crate::run::Run;

/// What a target's map shows, and then what its trials add.
pub(crate) fn of_target(run: &Run, target: &TargetInfo) -> Vec<Finding> {
    let mut findings = from_map::findings(target);
    from_trials::add(&mut findings, run, target);
    findings.sort_by_key(|finding| (finding.severity, !finding.breaks_policy));
    findings
}
