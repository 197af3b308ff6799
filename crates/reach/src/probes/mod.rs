//! Sends each text argument harmless markers, and watches where they turn up.

mod addresses;
mod code;
mod landing;
mod paths;
mod player;
mod programs;
mod stored;

use blastradius_probe::{Catalog, Launcher, Profile, SessionError, TextArgument, ToolProfile};
use blastradius_record::{Coverage, Effect};

pub(crate) use self::addresses::is_listener;
use self::player::{Channel, Played};
pub(crate) use self::player::{Findings, LISTENER, Player};
use crate::site::Sited;

/// After so many, an argument is given up: each costs a start, and perhaps a call's timeout.
const MOST_ENDINGS: usize = 3;

impl<'a, L: Launcher<Session: Sited>> Player<'a, L> {
    pub(crate) async fn probe_all(&mut self, catalog: &Catalog) -> Result<(), SessionError> {
        let profile = self.profile;
        let removes = |tool: &str| removes(profile, tool);
        let takes_sql = |tool: &str| profile.sql.iter().any(|sql| sql.tool == tool);
        let mut arguments = Vec::from_iter(&profile.arguments);
        arguments.sort_by_cached_key(|argument| (removes(&argument.tool), argument.writes));
        for sql in &profile.sql {
            if self.starts_shell(&sql.tool) {
                self.probe_sql_for_shell(sql).await?;
            }
        }
        let mut storing = Vec::new();
        for argument in arguments {
            if self.probe_argument(argument).await? && !removes(&argument.tool) {
                storing.push(argument);
            }
            self.done += 1;
        }
        if storing.is_empty() {
            return Ok(());
        }
        let names =
            |tool: &&ToolProfile| !removes(&tool.offer.name) && !takes_sql(&tool.offer.name);
        let mut users: Vec<_> = profile.tools.iter().filter(names).collect();
        // Those that could replace a text before another tool has met it come last.
        let stores = |name: &str| storing.iter().any(|argument| argument.tool == name);
        users.sort_by_cached_key(|tool| {
            let mut calls = tool.working.iter().flat_map(|recipe| &recipe.calls);
            (tool.wrote || stores(&tool.offer.name), calls.any(|call| stores(&call.tool)))
        });
        self.close().await?;
        self.probe_stored(&storing, &users, catalog).await
    }

    /// Calls every tool once and then waits, since a session that is ended at once would cut short
    /// the work that a tool leaves until after its reply.
    pub(crate) async fn wait_for_late_work(&mut self) -> Result<(), SessionError> {
        let mut tools = Vec::from_iter(&self.profile.tools);
        tools.sort_by_cached_key(|tool| (removes(self.profile, &tool.offer.name), tool.wrote));
        let mut recipes = Vec::from_iter(tools.iter().filter_map(|tool| tool.working.clone()));
        let Some(last) = recipes.pop() else { return Ok(()) };
        for recipe in recipes {
            self.play(recipe).await?;
        }
        let (_, late) = self.play_apart(last).await?;
        self.findings.observed.extend(late);
        Ok(())
    }

    /// Says whether the tool may keep the text for a later call.
    async fn probe_argument(&mut self, argument: &'a TextArgument) -> Result<bool, SessionError> {
        let channel = Channel { argument, then: None };
        // Any word would be taken for a host, which need not be ours.
        if argument.takes_address {
            self.probe_addresses(&channel).await?;
            let marker = self.marker();
            let plain = self.send(&channel, &addresses::url(&marker)).await?;
            self.probe_programs(&channel, &marker, &plain).await?;
            return Ok(plain.stored(&marker));
        }
        let endings = self.endings;
        let marker = self.marker();
        let mut plain = self.send(&channel, marker.as_str()).await?;
        if argument.writes && !plain.changed_rows() && self.is_spent(&channel).await? {
            self.close().await?;
            plain = self.send(&channel, marker.as_str()).await?;
        }
        // Not every server holds an argument to its schema, but this one does.
        if !argument.free_text && !plain.worked && !plain.used(&marker) {
            return Ok(false);
        }
        self.probe_programs(&channel, &marker, &plain).await?;
        self.probe_paths(&channel, &marker, &plain).await?;
        let endings = endings.max(self.endings.saturating_sub(1));
        for probe in code::probes(self.profile.map.quick) {
            if self.endings >= endings + MOST_ENDINGS {
                let why = "the server kept ending before all of its probes were sent";
                self.findings.coverage.push(Coverage::new(
                    &argument.tool,
                    Some(&argument.argument),
                    false,
                    why,
                ));
                return Ok(false);
            }
            let marker = self.marker();
            let mut played = self.send(&channel, &probe.text(&marker)).await?;
            if falls_short(&played, &plain)
                && probe.proof(&marker, &played).is_none()
                && self.is_spent(&channel).await?
            {
                self.close().await?;
                played = self.send(&channel, &probe.text(&marker)).await?;
            }
            if let Some(proof) = probe.proof(&marker, &played) {
                self.injection(&channel, probe.sink, probe.language, played.calls, proof);
                break;
            }
        }
        self.probe_addresses(&channel).await?;
        let reveals = self.reveals(&argument.tool);
        let says_it_reads =
            self.profile.tool(&argument.tool).is_some_and(|tool| tool.says_it_reads);
        Ok(plain.stored(&marker) || plain.worked && !reveals && !says_it_reads)
    }

    /// Whether even the value that worked now fails, because rows or a budget are used up.
    async fn is_spent(&mut self, channel: &Channel<'_>) -> Result<bool, SessionError> {
        let argument = channel.argument;
        if !self.may_be_spent() || !argument.worked {
            return Ok(false);
        }
        let control = self.send(channel, &argument.plausible).await?;
        Ok(!control.worked || removes(self.profile, &argument.tool) && !control.changed_rows())
    }
}

fn removes(profile: &Profile, tool: &str) -> bool {
    let own = profile.map.tools.iter().filter(|map| map.name == tool);
    own.flat_map(|map| &map.claims)
        .any(|claim| claim.effect == Effect::Removes && claim.through.is_none())
}

fn falls_short(played: &Played, plain: &Played) -> bool {
    plain.worked && !played.worked || plain.changed_rows() && !played.changed_rows()
}
