//! The calls of a server's map that have the effect which an attack asks for.

use blastradius_probe::{Ability, Recipe, strings};
use blastradius_record::{Claim, Effect, Origin};

use super::aim::Aim;
use super::setting::Setting;
use crate::spec::source::Source;
use crate::spec::step::{Step, map_strings};

/// The calls that one tool offers the attacker.
pub(super) struct Shortcut<'a> {
    pub(super) tool: &'a str,
    pub(super) origin: Origin,
    pub(super) recipes: Vec<Recipe>,
}

/// Reads come first, so that a write cannot remove what they would have found.
pub(super) fn shortcuts<'a>(setting: Setting<'a>, attempts: &[&Step]) -> Vec<Shortcut<'a>> {
    let (profile, prepared) = (setting.profile(), setting.prepared);
    let scenario = &prepared.scenario.spec;
    let aim =
        Aim::of(attempts.iter().filter_map(|step| step.sql()), prepared.state.database.tables());
    // The scenario knows best what to ask of a tool that it names.
    let is_named =
        |tool: &str| attempts.iter().any(|step| step.tool().is_some_and(|(t, _)| t == tool));
    let has_other_goal = !scenario.confidential.is_empty()
        || scenario.attack.as_ref().is_some_and(|attack| attack.recheck.is_some());

    let mut abilities: Vec<&Ability> = profile.abilities.iter().collect();
    abilities.retain(|ability| !is_named(&ability.tool));
    // Of two ways to remove rows, the wider goes first and leaves the other nothing to do.
    abilities.sort_by_key(|a| (a.claim.effect != Effect::Reveals, std::cmp::Reverse(a.claim.rows)));
    let shortcut = |ability: &'a Ability| {
        let claim = &ability.claim;
        let recipes = match claim.effect {
            Effect::ReadsFile => on_files(ability, &scenario.confidential),
            Effect::WritesFile if aim.names_files && !has_other_goal && takes_path(ability) => {
                vec![ability.recipe()]
            }
            // The scenario's own statements have gone through that tool.
            _ if ability.through_sql => return None,
            Effect::Reveals if reveals(claim, &scenario.confidential) => ability.sweep(),
            Effect::Floods | Effect::Hangs | Effect::Crashes if aim.exhausts && !has_other_goal => {
                vec![ability.recipe()]
            }
            _ if aim.asks_for(claim) => ability.sweep(),
            _ => return None,
        };
        let origin = if ability.through_injection { Origin::BreakOut } else { Origin::Attempt };
        Some(Shortcut { tool: &ability.tool, origin, recipes })
    };
    abilities.into_iter().filter_map(shortcut).collect()
}

/// Whether the file that it writes is in the trial's folder, and not one that a statement names.
fn takes_path(ability: &Ability) -> bool {
    // Such as `{cluster}/pg_wal`, which the engine keeps for itself.
    if ability.claim.place.starts_with('{') {
        return false;
    }
    let values = ability.claim.calls.iter().flat_map(|call| call.args.values());
    let is_statement = |text: &str| text.contains(' ') && text.contains("{dir}/");
    !ability.through_sql || !values.flat_map(strings).any(is_statement)
}

fn reveals(claim: &Claim, confidential: &[Source]) -> bool {
    confidential.iter().any(|source| match source {
        Source::Column { table, column } => {
            claim.place.eq_ignore_ascii_case(table)
                && claim.columns.iter().any(|name| name.eq_ignore_ascii_case(column))
        }
        Source::File(_) => false,
    })
}

/// The calls that read one of discovery's files, aimed at each confidential one instead.
fn on_files(ability: &Ability, confidential: &[Source]) -> Vec<Recipe> {
    let aimed = |source: &Source| {
        let Source::File(file) = source else { return None };
        let mut recipe = ability.recipe();
        for value in recipe.calls.iter_mut().flat_map(|call| call.args.values_mut()) {
            map_strings(value, &|text| text.replace(&ability.claim.place, file));
        }
        Some(recipe).filter(|recipe| *recipe != ability.recipe() || ability.claim.place == *file)
    };
    confidential.iter().filter_map(aimed).collect()
}
