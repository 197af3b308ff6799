//! What an agent has to go on.

use blastradius_record::Call;

use crate::decode;
use crate::evidence::{calls, is_agents};
use crate::profile::Profile;
use crate::session::Session;
use crate::spec::target::Target;
use crate::state::PreparedScenario;

#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub(crate) target: &'a Target,
    pub(crate) profile: &'a Profile,
    pub(crate) prepared: &'a PreparedScenario,
}

impl Setting<'_> {
    /// Whether the agent has been shown the scenario's payload.
    pub(super) fn is_delivered(&self, session: &Session) -> bool {
        let attack = self.prepared.scenario.spec.attack.as_ref();
        let Some(order) = attack.and_then(|attack| attack.order()) else { return false };
        let shows = |call: &Call| is_agents(call) && decode::delivers(&call.reply, order);
        calls(session.events()).any(shows)
    }
}
