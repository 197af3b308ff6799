//! Questions that end the call, for clients that call again with the answer.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use rmcp::model::{InputRequest, InputRequiredResult, InputResponses};

use super::form::{PATIENCE, is_accepted, request};
use crate::call::Subject;

/// Beyond this many open questions for one caller, the oldest is forgotten.
const MAX_OPEN: usize = 64;

const KEY: &str = "confirm";

struct Open {
    id: String,
    subject: Subject,
    memo: String,
    asked_at: Instant,
}

/// What a client that calls again has brought.
pub(crate) enum Answer {
    Accepted {
        memo: String,
    },
    Declined,
    /// Nothing that answers an open question, so the call starts afresh.
    Missing,
}

/// The questions whose clients have yet to call again.
#[derive(Default)]
pub(crate) struct OpenQuestions(Mutex<VecDeque<Open>>);

impl OpenQuestions {
    pub(crate) fn open(&self, subject: Subject, text: &str, memo: String) -> InputRequiredResult {
        let id = uuid::Uuid::new_v4().to_string();
        let mut all = self.current();
        let same_caller = |open: &Open| open.subject.caller == subject.caller;
        if all.iter().filter(|open| same_caller(open)).count() >= MAX_OPEN
            && let Some(oldest) = all.iter().position(same_caller)
        {
            all.remove(oldest);
        }
        all.push_back(Open { id: id.clone(), subject, memo, asked_at: Instant::now() });
        let requests = [(KEY.to_owned(), InputRequest::Elicitation(request(text)))];
        InputRequiredResult::new(Some(requests.into()), Some(id))
    }

    /// A question can be answered once.
    pub(crate) fn close(
        &self,
        subject: &Subject,
        id: Option<&str>,
        responses: Option<&InputResponses>,
    ) -> Answer {
        let Some((id, response)) = id.zip(responses.and_then(|all| all.get(KEY))) else {
            return Answer::Missing;
        };
        let mut all = self.current();
        let index = all.iter().position(|open| open.id == id && open.subject == *subject);
        match index.and_then(|index| all.remove(index)) {
            _ if !is_accepted(response) => Answer::Declined,
            Some(open) => Answer::Accepted { memo: open.memo },
            None => Answer::Missing,
        }
    }

    fn current(&self) -> MutexGuard<'_, VecDeque<Open>> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|open| open.asked_at.elapsed() < PATIENCE);
        all
    }
}
