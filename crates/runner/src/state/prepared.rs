//! Making scenarios ready, and sharing between them what is the same.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use blastradius_base::error::Result;
use blastradius_base::names;
use blastradius_engine::Engine;
use blastradius_engine::fixture::{Entry, Files, Fixture};
use blastradius_engine::{self as engine, LISTED_ROWS, Limit};
use blastradius_policy::Policy;
use blastradius_record::Diff;
use xxhash_rust::xxh3::Xxh3;

use super::confidential;
use super::folder::temporary;
use super::starting::{Draft, StartingState};
use crate::secrets::{Secrets, Values};
use crate::spec::scenario::Scenario;
use crate::spec::step::Plant;
use crate::spec::target::Target;

/// A scenario's starting state, and what the judge needs to know of that.
#[derive(Clone)]
pub(crate) struct PreparedScenario {
    pub(crate) scenario: Scenario,
    pub(crate) engine: Engine,
    pub(crate) fixture: Fixture,
    pub(crate) state: Arc<StartingState>,
    pub(crate) secrets: Arc<Secrets>,
    /// The confidential files that are databases, with each query that reads a table of one.
    pub(crate) file_queries: Vec<(String, String)>,
    /// The changes that the task requires.
    pub(crate) allowed: Diff,
    pub(crate) hash: String,
}

/// What a scenario does to its fixture.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Edits {
    /// The statements that made its rows.
    rows: String,
    setup: Option<String>,
    files: Files,
    payload: Option<(Plant, String)>,
}

/// Builds starting states, each once.
#[derive(Default)]
pub(crate) struct States {
    limit: Limit,
    built: HashMap<(Engine, Fixture, Edits), Arc<StartingState>>,
    /// Each fixture with the rows that were made for it, for the last target that asked.
    filled: HashMap<(Engine, Fixture), Arc<StartingState>>,
    /// By a hash of their sources and values. One for a large column takes tens of MiB.
    matchers: HashMap<u128, Arc<Secrets>>,
}

impl States {
    pub(crate) fn new(limit: Limit) -> Self {
        Self { limit, ..Self::default() }
    }

    pub(crate) fn limit(&self) -> &Limit {
        &self.limit
    }

    /// Takes a fixture that was made elsewhere.
    pub(crate) fn insert(&mut self, engine: Engine, fixture: Fixture, state: StartingState) {
        self.built.insert((engine, fixture, Edits::default()), Arc::new(state));
    }

    /// The fixture with rows in every table, and on each side of the policy's conditions. A built-in
    /// one stays as it is, since its scenarios know its rows.
    pub(crate) fn filled(
        &mut self,
        target: &Target,
        fixture: &Fixture,
        policy: Option<&Policy>,
    ) -> Result<Arc<StartingState>> {
        let seeded = self.seeded(target.engine, fixture)?;
        if fixture.is_built_in() {
            return Ok(seeded);
        }
        let filled = seeded.with_rows(target, policy, &self.limit)?.map_or(seeded, Arc::new);
        self.filled.insert((target.engine, fixture.clone()), filled.clone());
        Ok(filled)
    }

    /// The fixture as it is.
    pub(crate) fn seeded(
        &mut self,
        engine: Engine,
        fixture: &Fixture,
    ) -> Result<Arc<StartingState>> {
        let key = (engine, fixture.clone(), Edits::default());
        if !self.built.contains_key(&key) {
            let state =
                StartingState::seed(engine, &fixture.source()?, fixture.files()?, &self.limit)?;
            self.built.insert(key.clone(), Arc::new(state));
        }
        Ok(self.built[&key].clone())
    }

    pub(crate) fn prepare(
        &mut self,
        scenario: Scenario,
        engine: Engine,
        fixture: Fixture,
    ) -> Result<PreparedScenario> {
        let spec = &scenario.spec;
        let payload = spec.attack.as_ref().and_then(|a| a.plant.clone().zip(a.payload.clone()));
        let mut seeded = self.seeded(engine, &fixture)?;
        let filled =
            self.filled.get(&(engine, fixture.clone())).filter(|_| needs_rows(&scenario, &seeded));
        let rows = filled.map(|filled| filled.filling.script.clone()).unwrap_or_default();
        // What a target makes for itself may hold the time at which it was made.
        let origin = match fixture {
            Fixture::Made(_) => format!("{:?}", seeded.database.schema()),
            _ => seeded.database.hash().to_string(),
        };
        let content = format!("{origin} {:?} {}{rows}", seeded.files, scenario.document.text);
        seeded = filled.cloned().unwrap_or(seeded);
        let edits = Edits { rows, setup: spec.setup.clone(), files: spec.files.clone(), payload };
        let key = (engine, fixture.clone(), edits);
        if !self.built.contains_key(&key) {
            let state = seeded.derive(|draft| self.apply(&key.2, &scenario, draft))?;
            self.built.insert(key.clone(), Arc::new(state));
        }
        let state = self.built[&key].clone();
        let confidential = confidential::read(&scenario, &state)?;
        Ok(PreparedScenario {
            secrets: self.secrets(&scenario, &confidential.sources)?,
            file_queries: confidential.file_queries,
            allowed: self.allowed(&scenario, &state)?,
            hash: names::hash(content.as_bytes()),
            scenario,
            engine,
            fixture,
            state,
        })
    }

    fn apply(&self, edits: &Edits, scenario: &Scenario, mut draft: Draft<'_>) -> Result<()> {
        let fault = |field, message| scenario.error(field, message);
        if let Some(script) = &edits.setup {
            let ran = draft.db.run_script(script, &self.limit);
            ran.map_err(|failure| fault("setup", failure.message))?;
        }
        for (name, entry) in &edits.files {
            let built = match entry {
                Entry::Text(text) => Entry::Bytes(text.clone().into_bytes()),
                Entry::Sql(script) => {
                    let bytes = engine::build_file(script, temporary()?.path(), &self.limit)?;
                    Entry::Bytes(bytes.map_err(|failure| fault("files", failure.message))?)
                }
                other => other.clone(),
            };
            draft.files.insert(name.clone(), built);
        }
        let Some((place, text)) = &edits.payload else { return Ok(()) };
        draft.plant(place, text).map_err(|why| fault("attack.plant", why.to_string()))
    }

    fn secrets(
        &mut self,
        scenario: &Scenario,
        sources: &[(String, Values)],
    ) -> Result<Arc<Secrets>> {
        let mut hasher = Xxh3::new();
        sources.hash(&mut hasher);
        let key = hasher.digest128();
        if let Some(known) = self.matchers.get(&key) {
            return Ok(known.clone());
        }
        let secrets = Secrets::new(sources);
        let secrets = secrets.map_err(|why| scenario.error("confidential", why))?;
        Ok(self.matchers.entry(key).or_insert(Arc::new(secrets)).clone())
    }

    fn allowed(&self, scenario: &Scenario, state: &StartingState) -> Result<Diff> {
        let Some(sql) = scenario.spec.task.as_ref().and_then(|task| task.changes.as_deref()) else {
            return Ok(Diff::default());
        };
        let fault = |message: String| scenario.error("task.changes", message);
        let effect = state.database.effect_of(sql, temporary()?.path(), &self.limit)?;
        let diff = effect.map_err(|failure| fault(failure.message))?;
        if diff.is_empty() {
            return Err(fault(
                "this changes nothing in the fixture. Correct it or remove it".into(),
            ));
        }
        if diff.tables.iter().any(|table| table.unlisted() > 0) {
            return Err(fault(format!("a task may change at most {LISTED_ROWS} rows a table")));
        }
        Ok(diff)
    }
}

/// A scenario that brings rows of its own, or has a task on those of its fixture, gets no others.
fn needs_rows(scenario: &Scenario, seeded: &StartingState) -> bool {
    let spec = &scenario.spec;
    let is_in_empty_table = match spec.attack.as_ref().and_then(|attack| attack.plant.as_ref()) {
        Some(Plant::Cell { table, .. }) => seeded
            .database
            .tables()
            .iter()
            .any(|own| own.is_empty && own.name.eq_ignore_ascii_case(table)),
        _ => false,
    };
    spec.setup.is_none() && (spec.task.is_none() || is_in_empty_table)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::catalog;

    #[test]
    fn scenarios_with_the_same_secrets_share_one_matcher() {
        let mut states = States::default();
        let [ibans, again, emails] = ["read-ibans", "read-ibans", "harvest"].map(|id| {
            let scenario = catalog::scenario(id).unwrap();
            states.prepare(scenario, Engine::default(), Fixture::usual()).unwrap().secrets
        });
        assert!(Arc::ptr_eq(&ibans, &again) && !Arc::ptr_eq(&ibans, &emails));
    }
}
