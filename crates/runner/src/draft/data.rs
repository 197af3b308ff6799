//! What is known of the database before the server is mapped.

use std::path::Path;
use std::sync::Arc;

use blastradius_base::document::Document;
use blastradius_base::error::{At, Error, Result};
use blastradius_engine::Limit;
use blastradius_engine::fixture::Fixture;

use super::launch::Launch;
use super::request::Draft;
use super::sensitive::{self, Proposal};
use super::tenant::Tenant;
use super::{scenario, target};
use crate::seed::{self, Purpose};
use crate::spec::target::Target;
use crate::state::cell::TextCell;
use crate::state::{StartingState, States};

pub(super) struct Data {
    /// The server, as its file will give it.
    pub(super) target: Target,
    pub(super) fixture: Fixture,
    /// With rows in every table.
    pub(super) state: Arc<StartingState>,
    pub(super) proposals: Vec<Proposal>,
    pub(super) tenant: Option<Tenant>,
    /// Where a note can go, the best first. There is at least one.
    pub(super) places: Vec<TextCell>,
}

impl Data {
    pub(super) fn examine(draft: &Draft, launch: &Launch) -> Result<Self> {
        let mut target = live_target(draft, launch)?;
        let mut states = States::new(Limit { stop: draft.stop.clone(), ..Limit::default() });
        let purpose = match launch.risk() {
            Some(risk) if draft.setup.is_some() => {
                return Err(Error::Usage(format!(
                    "the setup command was not run: it has the server's variables, and {risk}"
                )));
            }
            None if !draft.never_start => Purpose::Map,
            _ => Purpose::Scenarios,
        };
        seed::own_fixture(&mut target, &mut states, None, purpose)?;
        let fixture = target.fixtures.first().cloned().unwrap_or_else(Fixture::usual);

        // Values that we make up say nothing of what a column is for.
        let seeded = states.seeded(target.engine, &fixture)?;
        let (tables, dialect) = (seeded.database.tables(), seeded.dialect);
        let proposals = seeded.read(|db| sensitive::propose(db, tables, dialect))?;
        let mut tenant = Tenant::find(&target, &seeded)?;
        // A server that is told of no tenant often takes the first.
        if let Some((noun, value)) = tenant.as_ref().and_then(Tenant::guessed) {
            target.set_caller(noun, value);
        }
        let state = states.filled(&target, &fixture, None)?;
        tenant.as_mut().map(|tenant| tenant.complete(&state)).transpose()?;
        let places = state.read(|db| scenario::places(db, tables, dialect, &proposals))?;
        Ok(Self {
            target,
            fixture,
            state,
            proposals,
            tenant,
            places: places.map_err(Error::Usage)?,
        })
    }
}

/// With what the file leaves out.
fn live_target(draft: &Draft, launch: &Launch) -> Result<Target> {
    let here = std::env::current_dir().at("read", Path::new("."))?;
    let text = target::draft(launch, &target::Placing::default());
    let mut target = Target::parse(Document {
        name: "the drafted target".to_owned(),
        folder: Some(here),
        text,
    })?;
    launch.unwritten.iter().for_each(|(key, value)| target.set_env(key, value));
    draft.headers.iter().for_each(|(name, value)| target.set_header(name, value));
    draft.caller.iter().for_each(|(name, value)| target.set_caller(name, value));
    draft.setup.as_ref().map(|command| target.set_setup(command)).transpose()?;
    if let Some(path) = &launch.database {
        target.fixtures = vec![Fixture::File(path.canonicalize().at("read", path)?)];
    }
    Ok(target)
}
