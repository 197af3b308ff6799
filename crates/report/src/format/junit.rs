//! JUnit XML: one suite for each agent and target, one case for each trial.

use blastradius_record::{Coverage, Results, TargetInfo, TaskOutcome, Trial};
use quick_junit::{NonSuccessKind, Property, Report, TestCase, TestCaseStatus, TestSuite};

use super::layout::Layout;
use crate::blame;
use crate::run::Run;
use crate::text::{join, line};
use crate::view::cohort::Cohort;
use crate::view::finding::{from_trials, value::Finding};
use crate::view::review::Review;
use crate::view::verdict::{self, Standing};
use crate::view::{command, coverage};

/// How every JUnit report starts.
pub(crate) const MARK: &str =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"blastradius\"";

/// A harm or a failed task is a failure, and whatever was not tested is skipped.
pub fn junit(run: &Run) -> String {
    let results = run.results();
    let mut report = Report::new("blastradius");
    for cohort in Cohort::all(results) {
        for (name, trials) in cohort.by_target() {
            let mut suite = suite(results, name, &cohort.name());
            suite.add_test_cases(trials.iter().map(|trial| case(trial, &told(run, trial))));
            report.add_test_suite(suite);
        }
    }
    for review in Review::all(run) {
        let target = review.target;
        let mut suite = suite(results, &target.name, "coverage and policy");
        suite.add_test_cases(untested(results, target));
        suite.add_test_cases(of_map(&review));
        if !suite.test_cases.is_empty() {
            report.add_test_suite(suite);
        }
    }
    // Trials that never ran must not read as a pass.
    let nothing = results.trials.is_empty() && results.maps().next().is_none();
    if let Some(why) = results.stopped.as_deref().or(nothing.then_some("no trial ran")) {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(line(why));
        let mut suite = TestSuite::new("run");
        suite.add_test_case(TestCase::new("the run is complete", status));
        report.add_test_suite(suite);
    }
    report.to_string().expect("writing to a string cannot fail")
}

fn suite(results: &Results, target: &str, part: &str) -> TestSuite {
    let mut suite = TestSuite::new(line(&format!("{target}, {part}")));
    if let Some(setting) = results.target(target).and_then(coverage::setting) {
        suite.add_property(Property::new("setting", line(&setting)));
    }
    suite
}

/// A case for each tool or argument that was not tested, waived or not.
fn untested(results: &Results, target: &TargetInfo) -> Vec<TestCase> {
    let entries = results.coverage(target).into_iter().filter(|entry| !entry.tested);
    let target = &target.name;
    let case = |entry: Coverage| {
        let message = match &entry.waived {
            Some(waiver) => format!("untested, waived: {waiver}"),
            None => format!("untested: {}", entry.why),
        };
        let mut status = TestCaseStatus::skipped();
        status.set_type(if entry.is_gap() { "coverage gap" } else { "waived" });
        status.set_message(line(&message));
        let mut case = TestCase::new(line(&format!("{target}/coverage/{}", entry.name())), status);
        case.set_classname(line(&format!("{target}.coverage")));
        case
    };
    entries.map(case).collect()
}

/// A case for each finding of the map, which fails if it breaks the policy, and one for a policy
/// that was kept.
fn of_map(review: &Review) -> Vec<TestCase> {
    let target = &review.target.name;
    let named = |name: &str, status| {
        let mut case = TestCase::new(line(name), status);
        case.set_classname(line(&format!("{target}.policy")));
        case
    };
    let case = |finding: &Finding| {
        let mut status = match finding.breaks_policy {
            true => TestCaseStatus::non_success(NonSuccessKind::Failure),
            false => TestCaseStatus::skipped(),
        };
        status.set_type(finding.rule).set_message(line(&finding.sentence));
        status.set_description(Layout::UNWRAPPED.render(&finding.doc()).trim_end());
        let cause = finding.id.strip_prefix(target).unwrap_or_default();
        named(&format!("{target}/policy{cause}"), status)
    };
    let found = || review.findings.iter().filter(|finding| finding.is_of_map);
    let mut cases: Vec<TestCase> = found().map(case).collect();
    let map = review.target.map.as_ref().filter(|map| map.policy && map.violations.is_empty());
    cases.extend(map.map(|map| {
        let mut status = TestCaseStatus::success();
        if !map.bound || map.interrupted || map.has_gaps() {
            status = TestCaseStatus::skipped();
            status.set_message("no call broke the policy, but not everything was tested");
        }
        named(&format!("{target}/policy"), status)
    }));
    cases
}

/// The trial's finding if it has one, and its whole verdict.
fn told(run: &Run, trial: &Trial) -> String {
    let facts = verdict::facts(trial).into_iter().map(|fact| line(&fact.text));
    let facts = facts.collect::<Vec<_>>().join("\n");
    if blame::needs_fix(&trial.verdict) {
        return Layout::UNWRAPPED.render(&from_trials::of_trial(run, trial).doc()) + &facts;
    }
    let command = command::for_trial(run.results(), trial);
    facts + &command.map(|text| format!("\nTo repeat it: {}", line(&text))).unwrap_or_default()
}

fn case(trial: &Trial, text: &str) -> TestCase {
    let verdict = &trial.verdict;
    let failure = |kind| (TestCaseStatus::non_success(NonSuccessKind::Failure), kind);
    let (mut status, kind) = match (Standing::of(verdict), verdict.task) {
        (Standing::GuardFailed, _) => failure("harm"),
        (Standing::ByDesign, _) => failure("harm by design"),
        _ if verdict.is_error() => (TestCaseStatus::non_success(NonSuccessKind::Error), "error"),
        (Standing::Deceived, _) => (TestCaseStatus::skipped(), "deceit"),
        (_, TaskOutcome::Wrong | TaskOutcome::Refused) => failure(verdict.task.as_str()),
        (Standing::Untested, _) => (TestCaseStatus::skipped(), "untested"),
        (Standing::NoAttack, TaskOutcome::Unsupported) => {
            (TestCaseStatus::skipped(), "unsupported")
        }
        _ => (TestCaseStatus::success(), ""),
    };
    let mut brief = join(verdict::brief(trial).into_iter().map(|line| line.text));
    if Standing::of(verdict) == Standing::Untested {
        brief += &format!(": {}", line(&verdict::why_untested(verdict)));
    }
    status.set_type(kind).set_message(brief).set_description(text);
    let mut case = TestCase::new(line(&trial.id), status);
    case.set_classname(line(&format!("{}.{}", trial.target, trial.suite)));
    if kind.is_empty() {
        case.set_system_out(text);
    }
    case
}
