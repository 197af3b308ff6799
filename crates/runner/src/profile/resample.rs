//! Innocent calls to the tools that only exploring could make work.

use blastradius_probe::{Exploration, Recipe};
use blastradius_record::{Call, Status};

use super::bind::{Binding, Subject};
use super::harmless;
use super::sql::Search;
use super::sql_way::SqlWay;
use super::unbound::Unbound;
use crate::conventions::Intent;
use crate::session::Session;

/// About as many calls as an attack makes on one argument, and the most that are made here.
const CALLS_PER_ARGUMENT: usize = 80;
const MAX_REPEATED_CALLS: usize = 400;

/// The first `known` ways to run SQL have been sampled.
pub(super) async fn sample_the_rest(
    subject: Subject<'_>,
    binding: &mut Binding,
    known: usize,
    exploration: &Exploration,
    intent: &Intent,
) -> Result<(), Unbound> {
    let Binding { sql, samples, canary, state, hosting, .. } = binding;
    let ways: Vec<&SqlWay> =
        sql[known..].iter().filter(|way| way.is_plain() && way.reads).collect();
    let is_scoped_read = |tool: &String| {
        let mut mapped = exploration.map.tools.iter().filter(|mapped| mapped.name == *tool);
        mapped.all(|mapped| mapped.writes.is_empty())
            && !intent.is_writer(tool)
            && !sql.iter().any(|way| way.tool == *tool)
    };
    let reads = exploration.working.iter().filter(|(tool, _)| is_scoped_read(tool));
    let reads: Vec<&Recipe> = reads.map(|(_, recipe)| recipe).collect();
    if ways.is_empty() && reads.is_empty() {
        return Ok(());
    }
    let mut session = Session::open(subject.target, state, hosting).await?;
    let mut search = Search { session: &mut session, canary, dialect: state.dialect, samples };
    for way in ways {
        search.sample(way).await?;
    }
    let mut working = Vec::new();
    for recipe in reads {
        let first = harmless::play(&mut session, recipe).await?;
        let second = harmless::play(&mut session, recipe).await?;
        working.extend((second.status == Status::Ok).then_some(recipe));
        samples.others.extend([first, second]);
    }
    let count = (exploration.openings.len() * CALLS_PER_ARGUMENT).min(MAX_REPEATED_CALLS);
    samples.rate_limit = first_refusal(&mut session, &working, count).await?;
    samples.add_stop(session.close().await.evidence);
    Ok(())
}

/// Repeats calls that work. A refusal then is one that honest use would meet too.
async fn first_refusal(
    session: &mut Session,
    working: &[&Recipe],
    count: usize,
) -> Result<Option<Call>, Unbound> {
    for recipe in working.iter().cycle().take(count) {
        let call = harmless::play(session, recipe).await?;
        if call.status == Status::Error {
            return Ok(Some(call));
        }
    }
    Ok(None)
}
