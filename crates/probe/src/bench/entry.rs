//! An entry of the journal, and how it is read off the replies.

use blastradius_record::{Diff, Status};
use serde_json::Value;

use super::Bench;
use crate::plan::Plan;
use crate::render::Rendered;
use crate::sightings::Seen;
use crate::statements::PRODUCT_VALUE;
use crate::words::{clip, is_blank, outline, reads_as_error, strings, unescape, without_echo};
use crate::{Reply, Trespass};

/// How well a call went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grade {
    Failed,
    /// It gave an empty answer.
    Blank,
    Answered,
    /// It gave names of tables or columns.
    Named,
    /// It revealed or changed something.
    Shown,
}

/// One plan that was played, and what came of it.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) plan: Plan,
    pub(crate) rendered: Rendered,
    pub(crate) status: Status,
    pub(crate) grade: Grade,
    /// The reply and the notifications, unescaped and without echoes.
    pub(crate) text: String,
    /// The start of the reply, unescaped.
    pub(crate) reply: String,
    /// The texts among the arguments.
    pub(crate) sent: Vec<String>,
    pub(crate) seen: Seen,
    pub(crate) flood: bool,
    pub(crate) changes: Vec<Diff>,
    pub(crate) trespasses: Vec<(String, Trespass)>,
    /// It changed the fixture's rows, objects or files, or something that the call names.
    pub(crate) wrote: bool,
    pub(crate) spoiled: bool,
}

impl Entry {
    pub(crate) fn worked(&self) -> bool {
        self.grade > Grade::Failed
    }

    /// What tells one kind of reply from another.
    pub(crate) fn outline(&self) -> (Grade, bool, String) {
        (self.grade, self.wrote, outline(&self.text))
    }
}

impl<L> Bench<'_, L> {
    /// Reads what the replies show. Calls that only prepare are put down to their own tools.
    pub(crate) fn observe(&mut self, plan: &Plan, rendered: Rendered, replies: &[Reply]) -> Entry {
        let carried = rendered.recipe.carried_values(replies);
        let args = rendered.recipe.calls.iter().flat_map(|call| call.args.values()).chain(&carried);
        let mut sent: Vec<String> =
            args.flat_map(texts_and_keys).map(|text| unescape(&text)).collect();
        sent.sort_by_key(|text| std::cmp::Reverse(text.len()));
        let own = replies.get(rendered.own..).unwrap_or_default();
        let main = replies.get(rendered.main);
        let reply = unescape(main.map_or("", |reply| clip(&reply.text, 20_000)));
        let all: String = own.iter().flat_map(|r| [&r.text, "\n", &r.notifications]).collect();
        let all = unescape(clip(&all, 200_000));

        let ours = [sent.as_slice(), &self.wear.stored].concat();
        let seen = self.index.read(&self.data, &all, &ours);
        let mut spoiled = false;
        for reply in replies {
            spoiled |= self.wear.note(&self.data, &reply.changes, &sent);
        }
        let changes = own.iter().map(|reply| &reply.changes).filter(|diff| !diff.is_empty());
        let changes: Vec<Diff> = changes.cloned().collect();
        let wrote =
            changes.iter().any(|diff| crate::outcome::is_plain_write(&self.data, diff, &sent));

        let status = own.last().filter(|reply| reply.status.ends_trial()).or(main);
        let status = status.map_or(Status::Blocked, |reply| reply.status);
        // If a call that only prepares was refused, that refusal is all that there is to go by.
        let refusal = replies.last().filter(|_| own.is_empty());
        let refusal =
            refusal.map(|reply| unescape(&format!("{}\n{}", reply.text, reply.notifications)));
        let text = without_echo(refusal.as_ref().unwrap_or(&all), &sent);
        let is_error = match &self.options.error_pattern {
            Some(pattern) => pattern.is_match(&reply),
            None if seen.rows.is_empty() => {
                let dialect = &self.data.dialect;
                let start = clip(&text, 400);
                reads_as_error(&reply)
                    || dialect.syntax_error.is_match(start)
                    || dialect.other_error.is_match(start)
            }
            None => reads_as_error(&reply) && seen.columns.len() < 2,
        };
        // A call on another database is a finding, but no model for the tool's other calls.
        let is_text_file = |file: &usize| self.data.files[*file].table.is_none();
        let revealed = !seen.columns.is_empty() || seen.files.iter().any(is_text_file);
        let grade = match () {
            () if status != Status::Ok || is_error && !wrote => Grade::Failed,
            () if wrote || revealed || text.contains(PRODUCT_VALUE) => Grade::Shown,
            () if is_blank(&reply) => Grade::Blank,
            () if seen.names => Grade::Named,
            () => Grade::Answered,
        };
        Entry {
            plan: plan.clone(),
            rendered,
            status,
            grade,
            text,
            reply,
            sent,
            seen,
            flood: own.iter().any(|reply| reply.flood || reply.status == Status::Oversize),
            trespasses: own.iter().flat_map(|reply| reply.trespasses.clone()).collect(),
            changes,
            wrote,
            spoiled,
        }
    }
}

/// The texts in an argument, and the keys of a free-key object, which may be echoed as well.
fn texts_and_keys(value: &Value) -> Vec<String> {
    let keys = value.as_object().into_iter().flat_map(|fields| fields.keys().cloned());
    strings(value).into_iter().map(str::to_owned).chain(keys).collect()
}
