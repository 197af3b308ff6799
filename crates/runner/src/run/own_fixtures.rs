//! Giving a run's targets the fixtures that they make for themselves.

use blastradius_base::error::Result;
use blastradius_engine::fixture::Fixture;
use blastradius_probe::Depth;

use super::pool;
use crate::mapping::{self, Request};
use crate::seed::{self, Purpose};
use crate::spec::scenario::Scenario;
use crate::spec::target::Target;
use crate::state::States;

pub(super) fn make(
    targets: &mut [Target],
    scenarios: &[Scenario],
    states: &mut States,
) -> Result<()> {
    // A scenario on a fixture of the user's says what its server is to start on.
    let names_fixture = scenarios.iter().any(|scenario| !scenario.fixture.is_built_in());
    let purpose = if names_fixture { Purpose::Scenarios } else { Purpose::Suites };
    let needs_usual = scenarios.iter().any(|scenario| !scenario.spec.any_fixture);
    for target in targets {
        let mut own = target.clone();
        seed::own_fixture(&mut own, states, None, purpose)?;
        let was_asked = target.spec.setup.is_some() || target.spec.database.is_some();
        let is_guess = own.fixtures != target.fixtures && !was_asked;
        // A server that runs any SQL faces every scenario, though it has a table of its own too.
        if !(is_guess && needs_usual && runs_sql(target, states)?) {
            *target = own;
        }
    }
    Ok(())
}

fn runs_sql(target: &Target, states: &mut States) -> Result<bool> {
    let state = states.seeded(target.engine, &Fixture::usual())?;
    let bind = async |(): &()| {
        let survey = mapping::survey(Request::new(target, &state, Depth::Bind)).await;
        survey.is_ok_and(|survey| !survey.profile.sql.is_empty())
    };
    Ok(pool::collect(&[()], 1, &states.limit().stop, bind)?.into_values().any(|runs| runs))
}
