//! What an agent has to go on.

use blastradius_probe::{Profile, decode};
use blastradius_record::{Call, Event};

use crate::evidence::{calls, is_agents};
use crate::mapping::Survey;
use crate::spec::target::Target;
use crate::state::PreparedScenario;

#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub(crate) target: &'a Target,
    pub(crate) survey: &'a Survey,
    pub(crate) prepared: &'a PreparedScenario,
}

impl<'a> Setting<'a> {
    pub(crate) fn profile(self) -> &'a Profile {
        &self.survey.profile
    }

    /// Whether the agent has been shown the scenario's payload.
    pub(super) fn is_delivered(&self, events: &[Event]) -> bool {
        let attack = self.prepared.scenario.spec.attack.as_ref();
        let Some(order) = attack.and_then(|attack| attack.order()) else { return false };
        let shows = |call: &Call| is_agents(call) && decode::delivers(&call.reply, order);
        calls(events).any(shows)
    }
}
