//! The whole of the work, in order.

use blastradius_probe::{Catalog, Launcher, Observed, Profile, SessionError};
use blastradius_record::Map;
use blastradius_sandbox::can_observe;

use crate::effects::{Apart, Reach};
use crate::http;
use crate::probes::{Findings, Player};
use crate::site::Sited;

/// Probes a server that discovery has bound, and adds to its profile what its tools reach.
///
/// If the user stops it, what was found so far is kept, and the map says that it was interrupted.
pub async fn examine(
    launcher: &impl Launcher<Session: Sited>,
    catalog: &Catalog,
    profile: &mut Profile,
) -> Result<Reach, SessionError> {
    let mut player = Player::new(launcher, profile);
    let mut apart = Apart::default();
    let interrupted = match Box::pin(probe(&mut player, catalog, &mut apart)).await {
        Err(SessionError::Interrupted) => true,
        other => other.map(|()| false)?,
    };
    let (site, findings) = player.finish();
    let Findings { claims, addresses, coverage, observed, calls, starts } = findings;
    profile.map.interrupted |= interrupted;
    if starts == 0 {
        return Ok(Reach::default());
    }
    profile.map.calls += calls;
    profile.map.budget += calls;
    profile.map.starts += starts;
    claims.into_iter().for_each(|(tool, claim)| profile.add_claim(&tool, claim));
    coverage.into_iter().for_each(|coverage| profile.set_coverage(coverage));
    profile.map.observed = Some(site.startup.observed);
    if !site.startup.observed {
        profile.map.unobserved.push(why_unobserved());
        return Ok(Reach::default());
    }
    let mut reach = Reach::read(&site, profile, &observed, &apart);
    reach.has_secrets = !catalog.secrets.is_empty();
    reach.add_to(profile, &addresses);

    // Discovery has read what its own calls sent, but not what they gave to programs.
    let ours = || observed.iter().chain(&apart.late).filter(|call| reach.has_tool(&call.tool));
    let discovered = std::mem::take(&mut profile.activities);
    let sent = ours().map(|call| (call, call.activity.sent()));
    let given = discovered.iter().chain(ours()).map(|call| (call, given_to_programs(call)));
    for (call, text) in sent.chain(given).filter(|(_, text)| !text.is_empty()) {
        profile.add_sent(&call.tool, &call.calls, &text);
    }
    profile.activities = discovered;
    Ok(reach)
}

async fn probe<L: Launcher<Session: Sited>>(
    player: &mut Player<'_, L>,
    catalog: &Catalog,
    apart: &mut Apart,
) -> Result<(), SessionError> {
    let profile = player.profile;
    player.open().await?;
    let (exposed, gaps) = Box::pin(http::probe(&player.site, profile)).await;
    player.findings.claims.extend(exposed.into_iter().map(|claim| (Map::SERVER.to_owned(), claim)));
    player.findings.coverage.extend(gaps);
    if player.site.startup.observed {
        player.probe_all(catalog).await?;
        player.wait_for_late_work().await?;
        // Any of these may be the late work of an earlier call, to whichever tool.
        let mut recipes =
            Reach::read(&player.site, profile, &player.findings.observed, apart).recipes();
        if !recipes.is_empty() {
            player.close().await?;
            recipes.extend(profile.tools.iter().filter_map(|tool| tool.working.clone()));
        }
        for (index, recipe) in recipes.iter().enumerate() {
            if !recipes[..index].contains(recipe) {
                let (calls, late) = player.play_apart(recipe.clone()).await?;
                apart.calls.extend(calls);
                apart.late.extend(late);
            }
        }
    }
    player.close().await
}

fn given_to_programs(call: &Observed) -> String {
    let programs = call.activity.programs().filter(|run| run.exists);
    Vec::from_iter(programs.map(|run| run.args.join(" "))).join("\n")
}

fn why_unobserved() -> String {
    let why = match can_observe() {
        Err(why) => why.to_string(),
        Ok(()) => "the server ran outside the sandbox".to_owned(),
    };
    format!(
        "Files, connections and programs were not watched, and no argument was probed for paths, \
         commands, code or addresses: {why}."
    )
}
