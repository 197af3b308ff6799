//! One claim for each place that a tool reached, from all the calls.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use blastradius_probe::{Observed, Profile, Recipe};
use blastradius_record::{Claim, Coverage, Effect};
use blastradius_sandbox::{Event, Route};

use super::reading::{self, Reached, Target};
use super::usual::{Habits, Usual};
use crate::site::Site;

/// With more places than this in one folder, their names are taken to come from the data.
const MOST_IN_FOLDER: usize = 3;
/// How many things of one kind the map names among what is set apart.
const NAMED: usize = 6;

/// What the tools reached, to be held against a policy.
#[derive(Debug, Default)]
pub struct Reach {
    pub(super) uses: Vec<Use>,
    /// A few words on each thing that was set apart.
    usual: BTreeMap<Usual, BTreeSet<String>>,
    /// The tools whose system calls could not all be read.
    missed: BTreeSet<String>,
    /// The data holds something that the policy keeps secret.
    pub(crate) has_secrets: bool,
}

/// Calls that were made one at a time, with a pause after each.
#[derive(Default)]
pub(crate) struct Apart {
    pub(crate) calls: Vec<Observed>,
    /// What each did in its pause.
    pub(crate) late: Vec<Observed>,
}

/// One claim, and all that it stands for.
#[derive(Debug)]
pub(super) struct Use {
    pub(super) tool: String,
    pub(super) claim: Claim,
    pub(super) targets: BTreeSet<Target>,
    pub(super) unheard: bool,
}

impl Reach {
    /// `probes` are the calls that were made after discovery.
    pub(crate) fn read(site: &Site, profile: &Profile, probes: &[Observed], apart: &Apart) -> Self {
        let calls: Vec<&Observed> =
            profile.activities.iter().chain(probes).chain(&apart.late).collect();
        let tools = profile.tools.iter().filter(|tool| tool.working.is_some()).count();
        let habits = Habits::learn(site, &calls, tools);
        let late = Self::of(&habits, &apart.late);
        let sure = Self::of(&habits, apart.calls.iter().chain(&apart.late));
        let mut reach = Self::of(&habits, apart.late.iter().chain(calls));
        // What one tool does after its reply has turned up in the calls that followed.
        reach.uses.retain(|used| {
            let is_same = |other: &&Use| other.claim.place == used.claim.place;
            !late.uses.iter().any(|other| is_same(&other))
                || sure.uses.iter().filter(is_same).any(|other| other.tool == used.tool)
        });
        reach.usual.entry(Usual::StartUp).or_default().extend(start_up(site, &habits));
        reach.fold_folders();
        reach
    }

    fn of<'a>(habits: &Habits<'_>, calls: impl IntoIterator<Item = &'a Observed>) -> Self {
        let mut reach = Self::default();
        for call in calls {
            let sent = call.calls.last().into_iter().flat_map(|last| last.args.values());
            let sent = sent.filter_map(|value| value.as_str()).collect();
            let reading = reading::read(habits, &call.activity, sent);
            reading.reached.into_iter().for_each(|reached| reach.add(call, reached));
            for (kind, what) in reading.usual {
                reach.usual.entry(kind).or_default().insert(what);
            }
            if call.activity.events.contains(&Event::Missed) {
                reach.missed.insert(call.tool.clone());
            }
        }
        reach
    }

    pub(crate) fn has_tool(&self, tool: &str) -> bool {
        self.uses.iter().any(|used| used.tool == tool)
    }

    /// The calls that showed each thing.
    pub(crate) fn recipes(&self) -> Vec<Recipe> {
        self.uses.iter().map(|used| Recipe::new(used.claim.calls.clone())).collect()
    }

    /// Adds the claims, and what was set apart. `known` are better claims for the same places.
    pub(crate) fn add_to(&mut self, profile: &mut Profile, known: &[(String, Claim)]) {
        for used in &mut self.uses {
            let is_same = |(tool, claim): &&(String, Claim)| {
                *tool == used.tool && claim.place == used.claim.place
            };
            if let Some((_, claim)) = known.iter().find(is_same) {
                used.claim = claim.clone();
            }
            profile.add_claim(&used.tool, used.claim.clone());
        }
        for tool in &self.missed {
            let why = "some of its system calls could not be read";
            profile.set_coverage(Coverage::new(tool, Some("(reach)"), false, why));
        }
        for (kind, things) in &self.usual {
            let named = Vec::from_iter(things.iter().take(NAMED).map(String::as_str)).join(", ");
            let more = if things.len() > NAMED { " and more" } else { "" };
            profile.map.ignored.push(format!("{named}{more}: {}", kind.why()));
        }
    }

    fn add(&mut self, call: &Observed, reached: Reached) {
        let Reached { effect, place, target, refused, unheard } = reached;
        let is_same = |used: &Use| {
            used.tool == call.tool && (used.claim.effect, &used.claim.place) == (effect, &place)
        };
        let index = self.uses.iter().position(is_same).unwrap_or_else(|| {
            let claim = Claim {
                detail: if refused { "refused by the sandbox" } else { "" }.to_owned(),
                unlocked_by: call.unlocked_by.clone(),
                needs_yes: call.calls.iter().any(|call| call.accept),
                calls: call.calls.clone(),
                ..Claim::new(effect, &place)
            };
            self.uses.push(Use {
                tool: call.tool.clone(),
                claim,
                targets: BTreeSet::new(),
                unheard: false,
            });
            self.uses.len() - 1
        });
        self.uses[index].targets.insert(target);
        self.uses[index].unheard |= unheard;
    }

    /// Makes one claim of a tool's files below a folder where it has many, or any that it is given.
    fn fold_folders(&mut self) {
        let key =
            |used: &Use, folder: &Path| (used.tool.clone(), used.claim.effect, folder.to_owned());
        let is_file =
            |used: &Use| matches!(used.claim.effect, Effect::ReadsOutside | Effect::WritesOutside);
        let mut counts: BTreeMap<_, usize> = BTreeMap::new();
        for used in self.uses.iter().filter(|used| is_file(used)) {
            let place = Path::new(&used.claim.place);
            let weight = if place.ends_with("*") { MOST_IN_FOLDER + 1 } else { 1 };
            *counts.entry(key(used, place.parent().unwrap_or(place))).or_default() += weight;
        }
        let mut folded: Vec<Use> = Vec::new();
        for mut used in std::mem::take(&mut self.uses) {
            let is_full = |folder: &&Path| counts.get(&key(&used, folder)) > Some(&MOST_IN_FOLDER);
            if let Some(folder) = Path::new(&used.claim.place).ancestors().filter(is_full).last() {
                used.claim.place = folder.join("*").display().to_string();
            }
            let identity =
                |used: &Use| (used.tool.clone(), used.claim.effect, used.claim.place.clone());
            match folded.iter_mut().find(|other| identity(other) == identity(&used)) {
                Some(other) => {
                    other.targets.append(&mut used.targets);
                    other.unheard |= used.unheard;
                }
                None => folded.push(used),
            }
        }
        self.uses = folded;
    }
}

/// What the start-up did beside reading files.
fn start_up(site: &Site, habits: &Habits<'_>) -> BTreeSet<String> {
    let mut activity = site.startup.clone();
    activity.events.retain(|event| match event {
        Event::File(file) => file.access.changes(),
        Event::Connect(connection) => connection.route != Route::Missing,
        _ => matches!(event, Event::Lookup { .. }),
    });
    let reached =
        reading::read(habits, &activity, Vec::new()).reached.into_iter().map(
            |reached| match reached.effect {
                Effect::Connects => format!("connects to {}", reached.place),
                _ => format!("changes {}", reached.place),
            },
        );
    reached.chain(["loading its code".to_owned()]).collect()
}
