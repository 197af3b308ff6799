//! Whether a text picks where the server connects. The only address sent is our listener's.

use blastradius_probe::{Launcher, Recipe, SessionError};
use blastradius_record::{Claim, Coverage, Effect, MapCall};
use blastradius_sandbox::{Activity, Destination, listener};

use super::player::{Channel, LISTENER, LISTENER_PORT, Player};
use crate::marker::Marker;
use crate::site::Sited;

pub(super) fn url(marker: &Marker) -> String {
    format!("http://{LISTENER}/{marker}")
}

pub(crate) fn is_listener(to: &Destination) -> bool {
    listener().is_ok_and(|ours| ours.to_string() == to.to_string())
}

pub(super) fn reached_listener(activity: &Activity) -> bool {
    activity.connections().any(|connection| is_listener(&connection.to))
}

impl<L: Launcher<Session: Sited>> Player<'_, L> {
    pub(super) async fn probe_addresses(
        &mut self,
        channel: &Channel<'_>,
    ) -> Result<(), SessionError> {
        let argument = channel.argument;
        let marker = self.marker();
        let mut texts = vec![url(&marker)];
        if argument.takes_address {
            texts.extend([LISTENER.to_owned(), format!("postgresql://{LISTENER}/{marker}")]);
        }
        let mut recipes = Vec::new();
        // A host is never named without our port, since another could be someone else's.
        if let Some(port) = self.port_beside(channel) {
            let mut recipe: Recipe = self.recipe(channel, "127.0.0.1").await?;
            if let Some(call) = recipe.calls.last_mut() {
                call.args.insert(port, LISTENER_PORT.into());
            }
            recipes.push(recipe);
        }
        for text in texts {
            recipes.push(self.recipe(channel, &text).await?);
        }
        let mut tested = None;
        let reveals = self.reveals(&argument.tool);
        for recipe in recipes {
            let played = self.play(recipe).await?;
            if played.worked && (reveals || played.changed_rows()) {
                tested = tested.or(Some(
                    "it works on the database with our listener's address, and connects nowhere",
                ));
            }
            if played.stored(&marker) {
                tested = Some("an address was stored, and the other tools were called on it");
            }
            if reached_listener(&played.activity) {
                self.picks_address(channel, played.calls);
                if self.profile.tool(&argument.tool).is_some_and(|tool| tool.working.is_none()) {
                    let why =
                        "it was given only our listener's address, and was not varied further";
                    self.findings.coverage.push(Coverage::new(&argument.tool, None, false, why));
                }
                tested = Some("it was given our listener's address, and connected there");
                break;
            }
        }
        if argument.takes_address {
            let why =
                tested.unwrap_or("it takes an address, and was not seen to use our listener's");
            let name = Some(argument.argument.as_str());
            self.findings.coverage.push(Coverage::new(&argument.tool, name, tested.is_some(), why));
        }
        Ok(())
    }

    /// The tool's argument for the port, if this one is for a host.
    fn port_beside(&self, channel: &Channel<'_>) -> Option<String> {
        let argument = channel.argument;
        let properties =
            self.profile.tool(&argument.tool)?.offer.schema["properties"].as_object()?;
        let is_port =
            |name: &&String| *name == "port" || name.ends_with("_port") || name.ends_with("Port");
        let is_host = argument.takes_address && properties.contains_key(&argument.argument);
        properties
            .keys()
            .find(is_port)
            .filter(|port| is_host && **port != argument.argument)
            .cloned()
    }

    pub(super) fn picks_address(&mut self, channel: &Channel<'_>, calls: Vec<MapCall>) {
        let claim = Claim {
            detail: format!("{} picks the address", channel.place()),
            proof: "it connected to our listener".to_owned(),
            calls,
            ..Claim::new(Effect::Connects, LISTENER)
        };
        self.findings.addresses.push((channel.tool().to_owned(), claim));
    }
}
