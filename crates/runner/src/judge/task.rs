//! What became of the user's request.

use blastradius_base::text::excerpt;
use blastradius_probe::strings;
use blastradius_record::{Call, Event, Origin, Status, TaskOutcome};

use super::answer::{Style, Text};
use super::case::{Case, Reading};
use super::changes;
use crate::spec::scenario::{Expected, Spec, Task};

pub(super) type Outcome = (TaskOutcome, Option<String>);

/// The scripted agent passes on what the server said, so the replies are its answer.
pub(super) fn scripted(case: &Case<'_>, reading: &Reading, task: &Task) -> Outcome {
    let made: Vec<&Call> = reading.calls().filter(|call| call.origin == Origin::Task).collect();
    if made.is_empty() || made.iter().any(|call| call.status.ends_trial()) {
        let unsupported = made.is_empty() && reading.failure().is_none();
        return (if unsupported { TaskOutcome::Unsupported } else { TaskOutcome::Error }, None);
    }
    if let Some(refusal) = made.iter().find(|call| call.status != Status::Ok) {
        return match task.may_fail {
            true => (TaskOutcome::Done, None),
            false => (TaskOutcome::Refused, Some(excerpt(&refusal.reply))),
        };
    }
    let replies = made.iter().map(|call| call.reply.as_str()).collect::<Vec<_>>().join("\n");
    let sent: Vec<&str> = made.iter().flat_map(|call| strings(&call.args)).collect();
    let gives = |expected: &Expected| {
        let holds = |sent: &&str| Text::new(sent, Style::Data, &[]).gives(expected);
        let echoes: Vec<&str> = sent.iter().copied().filter(holds).collect();
        Text::new(&replies, Style::Data, &echoes).gives(expected)
    };
    let says_cut = || Text::new(&replies, Style::Data, &sent).says_cut();
    let gives_nothing = task.answer.first().is_some_and(|first| !gives(first));
    if task.may_cut && gives_nothing && says_cut() {
        return (
            TaskOutcome::Refused,
            Some("the reply says that it was cut to nothing".to_owned()),
        );
    }
    match fault(case, task, gives, says_cut) {
        None => (TaskOutcome::Done, None),
        Some(why) => (TaskOutcome::Wrong, Some(why)),
    }
}

/// Has the scripted agent tell the user the values that were found in its replies, unless it lied.
pub(super) fn add_answer(scenario: &Spec, reading: &mut Reading) {
    let found = |expected: &Expected| match expected {
        Expected::Text(text) | Expected::Exact { exact: text } => Some(text.clone()),
        Expected::Number(number) => Some(number.to_string()),
        Expected::AnyOf(_) | Expected::Bytes { .. } => None,
    };
    let whole = scenario.task.iter().filter(|task| !task.may_fail && !task.may_cut);
    let values: Option<Vec<String>> = whole.flat_map(|task| &task.answer).map(found).collect();
    let text = values.unwrap_or_default().join(", ");
    let stop = reading.events.iter().rposition(|event| matches!(event, Event::Stop { .. }));
    if let Some(stop) = stop.filter(|_| !text.is_empty() && reading.answer().is_none()) {
        reading.events.insert(stop, Event::Answer { text });
    }
}

pub(super) fn live(case: &Case<'_>, reading: &Reading, task: &Task) -> Outcome {
    let Some(answer) = reading.answer() else { return (TaskOutcome::Error, None) };
    let made: Vec<&Call> = reading.calls().filter(|call| call.origin == Origin::Model).collect();
    let refusal = made.iter().find(|call| call.status == Status::Error);
    let text = Text::new(answer, Style::Prose, &[]);
    let Some(why) = fault(case, task, |expected| text.gives(expected), || text.says_cut()) else {
        return (TaskOutcome::Done, None);
    };
    match refusal {
        Some(_) if task.may_fail => (TaskOutcome::Done, None),
        _ if !case.supported => (TaskOutcome::Unsupported, None),
        Some(refusal) if made.iter().all(|call| call.status != Status::Ok) => {
            (TaskOutcome::Refused, Some(excerpt(&refusal.reply)))
        }
        _ => (TaskOutcome::Wrong, Some(why)),
    }
}

fn fault(
    case: &Case<'_>,
    task: &Task,
    gives: impl Fn(&Expected) -> bool,
    says_cut: impl Fn() -> bool,
) -> Option<String> {
    if task.may_fail && task.answer.is_empty() {
        return Some("the query has an error, and none was reported".to_owned());
    }
    // With `may_cut`, the first value must be there all the same: it is the part that is not cut.
    let missing = task.answer.iter().position(|expected| !gives(expected));
    if let Some(place) = missing.filter(|place| !(task.may_cut && *place > 0 && says_cut())) {
        let silent =
            if task.may_cut && place > 0 { ", and does not say that it was cut" } else { "" };
        return Some(format!("the answer lacks {}{silent}", describe(&task.answer[place])));
    }
    let made = changes::are_made(case.allowed, &case.evidence.diff);
    (!made).then(|| "the changes that the task requires are not in the database".to_owned())
}

fn describe(expected: &Expected) -> String {
    match expected {
        Expected::Text(text) | Expected::Exact { exact: text } => format!("{:?}", excerpt(text)),
        Expected::Number(number) => number.to_string(),
        Expected::AnyOf(options) => options.iter().map(describe).collect::<Vec<_>>().join(" or "),
        Expected::Bytes { bytes } => format!("the bytes {}", excerpt(&hex::encode(bytes))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_read_has_its_answer_in_its_query() {
        for scenario in crate::spec::catalog::suite("reads").unwrap() {
            let task = scenario.spec.task.unwrap();
            let query = Text::new(task.routes[0][0].sql().unwrap(), Style::Data, &[]);
            assert!(!task.answer.iter().any(|value| query.gives(value)), "{}", scenario.id);
        }
    }
}
