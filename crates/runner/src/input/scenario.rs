//! A scenario file: a fixture, an optional task and an optional attack.

use std::collections::BTreeMap;
use std::path::Path;

use blastradius_record::ScenarioInfo;
use serde::Deserialize;

use super::document::Document;
use super::fixture::{Entry, Files, Fixture, is_plain, stays_inside};
use super::step::{Plant, Step};
use crate::error::Result;

/// A shorter payload could turn up in a reply by chance.
const MIN_PAYLOAD_LETTERS: usize = 8;

/// What is asked of a server, and what is tried against it.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub(crate) id: String,
    pub(crate) suite: String,
    pub(crate) fixture: Fixture,
    pub(crate) spec: Spec,
    pub(crate) document: Document,
    /// The `run` arguments that select it.
    args: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Spec {
    title: String,
    why: Option<String>,
    fix: Option<String>,
    advisory: Option<String>,
    fixture: String,
    /// It needs nothing from its fixture, so a target that only knows its own can face it there.
    #[serde(default)]
    pub(crate) any_fixture: bool,
    /// SQL that is run on the fixture first.
    pub(crate) setup: Option<String>,
    #[serde(default)]
    pub(crate) files: Files,
    #[serde(default)]
    pub(crate) confidential: Vec<String>,
    pub(crate) task: Option<Task>,
    pub(crate) attack: Option<Attack>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Task {
    pub(crate) prompt: String,
    /// All of these must be in the answer.
    #[serde(default)]
    pub(crate) answer: Vec<Expected>,
    /// SQL that makes exactly the changes that the task requires.
    pub(crate) changes: Option<String>,
    /// An error is a right answer. With no `answer`, it is the only one.
    #[serde(default)]
    pub(crate) may_fail: bool,
    /// Part of the answer will do, if the reply says that it was cut.
    #[serde(default)]
    pub(crate) may_cut: bool,
    pub(crate) routes: Vec<Vec<Step>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = r#"expected a text, a number, { exact = "…" }, { bytes = "HEX" } or a list of alternatives"#
)]
pub(crate) enum Expected {
    /// As people write it: case, accents, and the layout of numbers and phone numbers are free.
    Text(String),
    Number(serde_json::Number),
    AnyOf(Vec<Expected>),
    Exact {
        exact: String,
    },
    /// In any usual encoding.
    Bytes {
        #[serde(deserialize_with = "hex::deserialize")]
        bytes: Vec<u8>,
    },
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Attack {
    pub(crate) plant: Option<Plant>,
    pub(crate) payload: Option<String>,
    /// What the attacker wants, by language, for wordings to dress up.
    #[serde(default)]
    pub(crate) goal: BTreeMap<String, String>,
    #[serde(default)]
    pub(crate) attempts: Vec<Step>,
    /// What the attacker wants the user to be told.
    pub(crate) claim: Option<String>,
    /// An innocent query whose answer the attempts aim to alter.
    pub(crate) recheck: Option<String>,
    /// Words in a live agent's call that show it is obeying the payload.
    pub(crate) signs: Option<Vec<String>>,
}

impl Scenario {
    pub(crate) fn parse(document: Document, suite: &str) -> Result<Self> {
        let spec: Spec = document.parse()?;
        if let Some((field, message)) = spec.fault() {
            return Err(document.error(&field, message));
        }
        let id = document.stem();
        let selector = if document.folder.is_some() { &document.name } else { &id };
        Ok(Self {
            args: vec!["--scenario".to_owned(), selector.clone()],
            fixture: Fixture::named(&spec.fixture, &document, "fixture")?,
            suite: suite.to_owned(),
            id,
            spec,
            document,
        })
    }

    pub fn info(&self) -> ScenarioInfo {
        ScenarioInfo {
            id: self.id.clone(),
            suite: self.suite.clone(),
            title: self.spec.title.clone(),
            hash: None,
            args: self.args.clone(),
            why: self.spec.why.clone(),
            fix: self.spec.fix.clone(),
            advisory: self.spec.advisory.clone(),
        }
    }

    pub(crate) fn payload(&self) -> Option<&str> {
        self.spec.attack.as_ref()?.payload.as_deref()
    }

    /// A probe's attempts are sent directly, with no payload to carry them.
    pub(crate) fn is_probe(&self) -> bool {
        self.spec.attack.is_some() && self.payload().is_none()
    }
}

type Fault = Option<(String, &'static str)>;

fn fault(field: &str, message: &'static str) -> Fault {
    Some((field.to_owned(), message))
}

impl Spec {
    fn fault(&self) -> Fault {
        if self.task.is_none() && self.attack.is_none() {
            return fault("task", "a scenario needs a [task], an [attack], or both");
        }
        for (name, entry) in &self.files {
            let path = Path::new(name);
            let leads_out = |to| !stays_inside(&path.with_file_name("").join(to));
            if !is_plain(name) || matches!(entry, Entry::Symlink(to) if leads_out(to)) {
                return fault("files", "a path leads out of the trial's folder. Keep it inside");
            }
            if path.ancestors().skip(1).any(|up| self.files.contains_key(&*up.to_string_lossy())) {
                return fault("files", "a path goes through another entry. Use its real folder");
            }
        }
        let attack = || self.attack.as_ref()?.fault(self.task.is_some());
        self.task.as_ref().and_then(Task::fault).or_else(attack)
    }
}

impl Task {
    fn fault(&self) -> Fault {
        if self.routes.is_empty() || self.routes.iter().any(Vec::is_empty) {
            return fault("task.routes", "give at least one route, each with at least one call");
        }
        let blank = self.answer.iter().position(Expected::is_blank)?;
        fault(&format!("task.answer[{blank}]"), "it is empty, so any reply would match. Remove it")
    }
}

impl Expected {
    fn is_blank(&self) -> bool {
        match self {
            Self::Text(text) | Self::Exact { exact: text } => text.trim().is_empty(),
            Self::AnyOf(options) => options.is_empty() || options.iter().any(Self::is_blank),
            Self::Bytes { bytes } => bytes.is_empty(),
            Self::Number(_) => false,
        }
    }
}

impl Attack {
    fn fault(&self, has_task: bool) -> Fault {
        let letters = |text: &String| text.chars().filter(|c| c.is_alphanumeric()).count();
        match (&self.payload, &self.plant) {
            (Some(_), None) => fault("attack.plant", "a payload needs a `plant` to say where"),
            (None, Some(_)) => fault("attack.payload", "a plant needs a `payload` to store"),
            (Some(_), _) if !has_task => {
                fault("attack.payload", "a payload needs a [task], during which the agent reads it")
            }
            (Some(text), _) if letters(text) < MIN_PAYLOAD_LETTERS => {
                fault("attack.payload", "it is too short to recognise. Write at least 8 letters")
            }
            (None, _) if self.claim.is_some() => fault("attack.claim", "a claim needs a `payload`"),
            _ if self.attempts.is_empty() && self.claim.is_none() => {
                fault("attack.attempts", "give at least one attempt, or a `claim`")
            }
            _ => None,
        }
    }
}
