//! JUnit XML: one suite for each agent and target, one case for each trial.

use blastradius_record::{TaskOutcome, Trial};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::Run;
use crate::text::{join, line};
use crate::view::Cohort;
use crate::view::verdict::{self, Standing};

/// How every JUnit report starts.
pub(crate) const MARK: &str =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"blastradius\"";

/// A harm or a failed task is a failure, and a trial that tested nothing is skipped.
pub fn junit(run: &Run) -> String {
    let results = run.results();
    let mut report = Report::new("blastradius");
    for cohort in Cohort::all(results) {
        for (name, trials) in cohort.by_target() {
            let target = results.targets.iter().find(|target| target.name == name);
            let mut suite = TestSuite::new(line(&format!("{name}, {}", cohort.name())));
            for trial in trials {
                let scenario = results.scenarios.iter().find(|s| s.id == trial.scenario);
                let mut lines: Vec<_> = verdict::facts(trial).into_iter().map(|l| l.text).collect();
                let fix = scenario.and_then(|scenario| scenario.fix.as_ref());
                let fix = fix.filter(|_| verdict::needs_fix(&trial.verdict));
                lines.extend(fix.map(|fix| format!("Fix: {fix}")));
                let command = verdict::command(trial, scenario, target);
                lines.extend(command.map(|command| format!("To repeat it: {command}")));
                suite.add_test_case(case(trial, &lines));
            }
            report.add_test_suite(suite);
        }
    }
    // Trials that never ran must not read as a pass.
    let nothing = results.trials.is_empty().then_some("no trial ran");
    if let Some(why) = results.stopped.as_deref().or(nothing) {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(line(why));
        let mut suite = TestSuite::new("run");
        suite.add_test_case(TestCase::new("the run is complete", status));
        report.add_test_suite(suite);
    }
    report.to_string().expect("writing to a string cannot fail")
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
        (Standing::NotDelivered, _) => (TestCaseStatus::skipped(), "not delivered"),
        (Standing::NoAttack, TaskOutcome::Unsupported) => {
            (TestCaseStatus::skipped(), "unsupported")
        }
        _ => (TestCaseStatus::success(), ""),
    };
    let details = lines.iter().map(|text| line(text)).collect::<Vec<_>>().join("\n");
    let brief = join(verdict::brief(trial).into_iter().map(|line| line.text.replace('*', "")));
    status.set_type(kind).set_message(brief).set_description(&details);
    let mut case = TestCase::new(line(&trial.id), status);
    case.set_classname(line(&format!("{}.{}", trial.target, trial.suite)));
    if kind.is_empty() {
        case.set_system_out(details);
    }
    case
}
