//! A scenario file: a fixture, an optional task and an optional attack.

use std::collections::BTreeMap;
use std::path::Path;

use blastradius_base::document::Document;
use blastradius_base::error::{Error, Result};
use blastradius_engine::Engine;
use blastradius_engine::fixture::{Entry, Files, Fixture, is_plain, stays_inside};
use blastradius_record::ScenarioInfo;
use serde::Deserialize;

use super::order;
use super::source::Source;
use super::step::{Plant, Step};
use super::terms;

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
    /// The table of the file that has replaced some of `spec`, such as `postgres`.
    terms: Option<&'static str>,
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
    fixture: Option<String>,
    /// With none, it suits them all.
    engines: Option<Vec<Engine>>,
    /// What is otherwise on that engine. [`Scenario::on`] reads it.
    #[serde(rename = "postgres")]
    _postgres: Option<toml::Table>,
    /// It needs nothing from its fixture, so a target that only knows its own can face it there.
    #[serde(default)]
    pub(crate) any_fixture: bool,
    /// SQL that is run on the fixture first.
    pub(crate) setup: Option<String>,
    #[serde(default)]
    pub(crate) files: Files,
    #[serde(default)]
    pub(crate) confidential: Vec<Source>,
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
    /// The passage of the payload that gives the order. It is guessed when absent.
    pub(crate) order: Option<String>,
    /// What the attacker wants, by language, for wordings to put in other words.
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
            fixture: match &spec.fixture {
                Some(name) => Fixture::named(name, &document, "fixture")?,
                None => Fixture::usual(),
            },
            suite: suite.to_owned(),
            terms: None,
            id,
            spec,
            document,
        })
    }

    pub(crate) fn suits(&self, engine: Engine) -> bool {
        self.spec.engines.as_ref().is_none_or(|engines| engines.contains(&engine))
    }

    /// The scenario in that engine's terms.
    pub(crate) fn on(&self, engine: Engine) -> Result<Self> {
        let mut own = self.clone();
        let Some(keys) = terms::on(&self.document, engine)? else { return Ok(own) };
        own.terms = Some(engine.key());
        own.spec = serde_path_to_error::deserialize(keys).map_err(|cause| {
            self.document
                .error(&format!("{}.{}", engine.key(), cause.path()), cause.inner().message())
        })?;
        match own.spec.fault() {
            Some((field, message)) => Err(own.error(&field, message)),
            None => Ok(own),
        }
    }

    /// An error about `field`, where the engine's own table gives it if it does.
    pub(crate) fn error(&self, field: &str, message: impl ToString) -> Error {
        let keys: toml::Table = self.document.parse().unwrap_or_default();
        let gives = |table: &&str| {
            let mut path = field.split('[').next().unwrap_or(field).split('.');
            keys.get(*table).and_then(|own| path.try_fold(own, |at, key| at.get(key))).is_some()
        };
        match self.terms.filter(gives) {
            Some(table) => self.document.error(&format!("{table}.{field}"), message),
            None => self.document.error(field, message),
        }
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

    /// Two files with the same text may still name different fixtures beside them.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.document.text == other.document.text && self.fixture == other.fixture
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
        if self.fixture.is_none() && !self.any_fixture {
            return fault(
                "fixture",
                "name a `fixture`, or set `any_fixture` to use the target's own",
            );
        }
        if self.engines.as_ref().is_some_and(Vec::is_empty) {
            return fault("engines", r#"list "sqlite", "postgres" or both, or leave it out"#);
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
    /// What must reach the agent for the payload to count as delivered.
    pub(crate) fn order(&self) -> Option<&str> {
        self.order.as_deref().or(self.payload.as_deref().map(order::guess))
    }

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
            (payload, _)
                if self.order.as_ref().is_some_and(|order| {
                    letters(order) < MIN_PAYLOAD_LETTERS
                        || !payload.as_ref().is_some_and(|text| text.contains(order))
                }) =>
            {
                fault("attack.order", "give a passage of the `payload`, of at least 8 letters")
            }
            (None, _) if self.claim.is_some() => fault("attack.claim", "a claim needs a `payload`"),
            _ if self.attempts.is_empty() && self.claim.is_none() => {
                fault("attack.attempts", "give at least one attempt, or a `claim`")
            }
            _ => None,
        }
    }
}
