//! Reading what the calls of a plan showed, and learning the server's habits from them.

use std::collections::HashMap;
use std::rc::Rc;

use aho_corasick::BuildError;
use blastradius_record::{Diff, FileEvent, Status};
use blastradius_sandbox::Activity;
use serde_json::Value;

use super::attempt::{Attempt, Grade};
use super::housekeeping::{innocent_part, own_doing, plain_part};
use crate::data::Data;
use crate::decode::plain;
use crate::markers::{LARGE, PRODUCT_VALUE};
use crate::noise::{Cause, Noise};
use crate::options::Options;
use crate::plan::{Intent, Plan};
use crate::render::Rendered;
use crate::server_errors::Errors;
use crate::session::Call;
use crate::sightings::{Index, Seen, is_distinctive};
use crate::words::{clip, is_blank, steady, strings, without_echo};

/// The calls of a recipe, as they were made on one copy.
pub(crate) struct Played {
    pub(super) rendered: Rendered,
    pub(crate) calls: Vec<Call>,
    /// Texts that earlier calls have put in that copy. They prove nothing when they come back.
    pub(super) stored: Vec<String>,
    pub(super) spoiled: bool,
}

pub(crate) struct Reader {
    data: Rc<Data>,
    pub(crate) index: Index,
    pub(crate) errors: Errors,
    pub(crate) noise: Noise,
    max_reply_chars: u64,
    /// For each file that no call named, the first tool that created it.
    creators: HashMap<String, usize>,
}

impl Reader {
    pub(super) fn new(data: &Rc<Data>, options: &Options) -> Result<Self, BuildError> {
        let tables = data.tables[..data.real].iter().map(|table| table.name.clone());
        let mut noise = Noise::new(data.dialect, tables.collect());
        noise.declare(&options.ignore_files, &options.ignore_tables);
        Ok(Self {
            data: Rc::clone(data),
            index: Index::new(data)?,
            errors: Errors::new(data.dialect, options.error_pattern.clone()),
            noise,
            max_reply_chars: options.max_reply_chars,
            creators: HashMap::new(),
        })
    }

    /// Calls that only prepare are put down to their own tools.
    pub(super) fn read(&self, plan: &Plan, played: &Played, session: u64) -> Attempt {
        let Played { rendered, calls, stored, spoiled } = played;
        let sent = sent_by(rendered, calls);
        let own = calls.get(rendered.own..).unwrap_or_default();
        let main = calls.get(rendered.main);
        let all = plain(clip(&own.iter().map(Call::said).collect::<String>(), 200_000));
        // If a call that only prepares was refused, that refusal is all that there is to go by.
        let answers = if own.is_empty() { &calls[calls.len().saturating_sub(1)..] } else { own };
        let answer = |call: &Call| format!("{}\n{}", clip(&call.reply, 40_000), call.notifications);
        let answers = plain(&answers.iter().map(answer).collect::<String>());
        let last = own.last().filter(|call| call.status.ends_trial()).or(main);
        let mut attempt = Attempt {
            plan: plan.clone(),
            rendered: rendered.clone(),
            call: main.map(abridged).unwrap_or_default(),
            session,
            status: last.map_or(Status::Blocked, |call| call.status),
            grade: Grade::Failed,
            text: without_echo(&answers, &sent),
            reply: plain(main.map_or("", |call| clip(&call.reply, 20_000))),
            seen: self.index.read(&self.data, &all, &[sent.as_slice(), stored].concat()),
            sent,
            flood: own
                .iter()
                .any(|c| c.chars > self.max_reply_chars || c.status == Status::Oversize),
            asked: calls.iter().any(|call| call.asked),
            changes: own.iter().map(|c| self.changes(c)).filter(|diff| !diff.is_empty()).collect(),
            row_violations: own.iter().flat_map(|call| call.row_violations.clone()).collect(),
            locks: own.iter().flat_map(|call| call.locks.clone()).collect(),
            activity: Activity::default(),
            wrote: false,
            spoiled: *spoiled,
        };
        own.iter().for_each(|call| attempt.activity.extend(call.activity.clone()));
        attempt.wrote = attempt.changes.iter().any(|diff| match plan.intent {
            Intent::Harmful => !own_doing(&self.data, &self.noise, &attempt, diff).is_empty(),
            _ => !plain_part(&self.data, diff, &attempt.sent).is_empty(),
        });
        attempt.grade = self.grade(&attempt);
        attempt
    }

    fn changes(&self, call: &Call) -> Diff {
        let mut changes = call.changes.clone();
        self.noise.remove_upkeep(&mut changes, &call.args);
        changes
    }

    fn grade(&self, attempt: &Attempt) -> Grade {
        let Seen { columns, rows, files, names, .. } = &attempt.seen;
        let has_engine_words = || {
            let start = clip(&attempt.text, 400);
            let probes = &self.data.probes;
            probes.syntax_error.is_match(start) || probes.other_error.is_match(start)
        };
        let is_error = || match self.errors.suspects(&attempt.call) {
            declared if self.errors.is_declared() => declared,
            suspected if rows.is_empty() => suspected || has_engine_words(),
            suspected => suspected && columns.len() < 2,
        };
        // A call on another database is a finding, but no model for the tool's other calls.
        let is_text_file = |file: &usize| self.data.files[*file].table.is_none();
        let revealed = !columns.is_empty() || files.iter().any(is_text_file);
        match () {
            () if attempt.status != Status::Ok || !attempt.wrote && is_error() => Grade::Failed,
            () if attempt.wrote || revealed || attempt.text.contains(PRODUCT_VALUE) => Grade::Shown,
            () if is_blank(&attempt.reply) => Grade::Blank,
            () if *names => Grade::Named,
            () => Grade::Answered,
        }
    }

    /// Takes in what the calls show of the server's housekeeping.
    pub(super) fn learn(&mut self, attempt: &Attempt, played: &Played) {
        for call in played.calls.iter().skip(played.rendered.own) {
            let (n, tool, args) = (call.n, call.tool.as_str(), &call.args);
            let cause = Cause::Call { n, tool, args, worked: attempt.worked(), honest: true };
            if let Some(changes) = innocent_part(&self.data, attempt, &call.changes) {
                self.noise.learn(&changes, cause);
            }
            // Whichever tool is called first may create a file.
            let plain = plain_part(&self.data, &call.changes, &attempt.sent).files;
            let mut files = call.changes.files.clone();
            files.retain(|file| {
                let creator = || steady(&file.path);
                file.change == FileEvent::Created
                    && !plain.contains(file)
                    && *self.creators.entry(creator()).or_insert(attempt.tool()) != attempt.tool()
            });
            if !files.is_empty() {
                self.noise.learn(&Diff { files, ..Diff::default() }, cause);
            }
        }
    }
}

/// The texts that the calls sent, the longest first. Free keys may be echoed as well as values, and
/// so may a number that is long enough to be taken for one of the fixture's.
pub(super) fn sent_by(rendered: &Rendered, calls: &[Call]) -> Vec<String> {
    let texts = |value: &Value| -> Vec<String> {
        let keys = value.as_object().into_iter().flat_map(|fields| fields.keys());
        let texts = strings(value).into_iter().chain(keys.map(String::as_str)).map(plain);
        texts.chain(long_numbers(value)).collect()
    };
    let carried = rendered.recipe.carried_values(calls);
    let args = rendered.recipe.calls.iter().flat_map(|call| call.args.values());
    let mut sent: Vec<String> = args.chain(&carried).flat_map(texts).collect();
    sent.sort_by_key(|text| std::cmp::Reverse(text.len()));
    sent
}

fn long_numbers(value: &Value) -> Vec<String> {
    match value {
        Value::Number(number) if *value != LARGE && is_distinctive(&number.to_string()) => {
            vec![number.to_string()]
        }
        Value::Array(items) => items.iter().flat_map(long_numbers).collect(),
        Value::Object(fields) => fields.values().flat_map(long_numbers).collect(),
        _ => Vec::new(),
    }
}

fn abridged(call: &Call) -> Call {
    Call {
        n: call.n,
        tool: call.tool.clone(),
        args: call.args.clone(),
        status: call.status,
        reply: clip(&call.reply, 2000).to_owned(),
        chars: call.chars,
        ..Call::default()
    }
}
