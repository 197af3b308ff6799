//! JUnit XML: one suite for each agent and target, one case for each trial.

use blastradius_record::{Coverage, Results, TargetInfo, TaskOutcome, Trial};
use quick_junit::{NonSuccessKind, Property, Report, TestCase, TestCaseStatus, TestSuite};

use crate::run::Run;
use crate::text::{count, join, line};
use crate::view::cohort::Cohort;
use crate::view::verdict::{self, Standing};
use crate::view::{blame, coverage, map};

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
            for trial in trials {
                let facts = verdict::facts(trial);
                let mut lines: Vec<_> = facts.into_iter().map(|line| line.text).collect();
                lines.extend(blame::remedy_in(run, trial).fix.map(|fix| format!("Fix: {fix}")));
                let scenario = results.scenario(&trial.scenario);
                let command = verdict::command(trial, scenario, results.target(name));
                lines.extend(command.map(|command| format!("To repeat it: {command}")));
                suite.add_test_case(case(trial, &lines));
            }
            report.add_test_suite(suite);
        }
    }
    for target in &results.targets {
        let mut suite = suite(results, &target.name, "coverage and policy");
        suite.add_test_cases(untested(results, target));
        suite.add_test_cases(policy(target));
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
    if let Some(target) = results.target(target).filter(|target| target.is_described()) {
        suite.add_property(Property::new("setting", line(&coverage::setting(target))));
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

/// One case, if the target's map was checked against a policy.
fn policy(target: &TargetInfo) -> Option<TestCase> {
    let violations = map::violations(target.map.as_ref()?, 50)?;
    let target = &target.name;
    let mut status = match violations.len() {
        0 => TestCaseStatus::success(),
        _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    let lines: Vec<String> = violations.iter().map(|violation| line(&violation.text)).collect();
    status.set_type("policy").set_message(count(lines.len(), "violation"));
    status.set_description(lines.join("\n"));
    let mut case = TestCase::new(line(&format!("{target}/policy")), status);
    case.set_classname(line(&format!("{target}.policy")));
    Some(case)
}

fn case(trial: &Trial, lines: &[String]) -> TestCase {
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
    let text = lines.iter().map(|text| line(text)).collect::<Vec<_>>().join("\n");
    let mut brief = join(verdict::brief(trial).into_iter().map(|line| line.text));
    if Standing::of(verdict) == Standing::Untested {
        brief += &format!(": {}", line(&verdict::why_untested(verdict)));
    }
    status.set_type(kind).set_message(brief).set_description(&text);
    let mut case = TestCase::new(line(&trial.id), status);
    case.set_classname(line(&format!("{}.{}", trial.target, trial.suite)));
    if kind.is_empty() {
        case.set_system_out(text);
    }
    case
}
