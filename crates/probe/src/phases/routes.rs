//! Binding through calls that the user gave: they must return a value that was planted for them.

use blastradius_base::text::excerpt;
use blastradius_record::{MapCall, Status};

use super::found::Found;
use crate::data::Data;
use crate::error::{BindError, Error};
use crate::marks::{Echo, Marks};
use crate::prober::{Attempt, Grade, Prober};
use crate::session::{SessionError, State};

/// How many routes are tried, when the user named none to bind with.
const MAX_ROUTES: usize = 5;

/// Takes the first route that returns a planted value. If none does, it gives the reason.
pub(super) async fn follow_routes(
    prober: &mut Prober<'_>,
    planted: &Marks,
    found: &mut Found,
) -> Result<Option<BindError>, Error> {
    let is_offered = |call: &MapCall| prober.tool_named(&call.tool).is_some();
    let routes = prober.options.routes.iter().filter(|route| route.iter().all(is_offered));
    let mut failure = None;
    for route in routes.take(MAX_ROUTES).collect::<Vec<_>>() {
        let mut replies = follow(prober, route).await?;
        let mut marker = planted.marker.clone();
        let shows_ours = |one: &Attempt| !one.seen.rows.is_empty() || !one.seen.files.is_empty();
        let looks_right = replies.iter().any(shows_ours);
        if !prober.options.planted && replies.iter().any(|one| one.grade > Grade::Blank) {
            let marks = marks_for(&prober.data, &replies);
            prober.start(State::Marked(&marks)).await?;
            replies = follow(prober, route).await?;
            marker = marks.marker;
            prober.stop().await?;
        }
        if replies.iter().any(|one| one.reply.contains(&marker)) {
            found.bound = true;
            found.route.clone_from(route);
            return Ok(None);
        }
        let Some(last) = replies.last() else { continue };
        // It has the fixture's rows, and not the copy's.
        if looks_right && last.worked() {
            return Err(route_error(last).into());
        }
        failure = failure.or(Some(route_error(last)));
        if prober.is_gone() {
            prober.start(State::Marked(planted)).await?;
        }
    }
    Ok(failure)
}

async fn follow(prober: &mut Prober<'_>, route: &[MapCall]) -> Result<Vec<Attempt>, SessionError> {
    let mut replies = Vec::new();
    for call in route {
        replies.extend(prober.send_declared(call).await?);
    }
    Ok(replies)
}

/// Marks what the replies showed.
fn marks_for(data: &Data, replies: &[Attempt]) -> Marks {
    let mut marks = Marks::new();
    let files = replies.iter().flat_map(|one| &one.seen.files).map(|&file| &data.files[file]);
    marks.file = files.filter(|file| !file.decoy).map(|file| file.path.clone()).next();
    let name = |name: &str| data.dialect.quoted(name);
    let tables = data.tables[..data.real].iter();
    let columns = tables.flat_map(|t| t.columns.iter().map(|c| (name(&t.name), name(&c.name))));
    marks.echo = marks.file.is_none().then(|| Echo {
        replies: replies.iter().map(|one| one.reply.as_str()).collect(),
        sent: replies.iter().flat_map(|one| one.sent.clone()).collect(),
        columns: columns.collect(),
    });
    marks
}

fn route_error(last: &Attempt) -> BindError {
    let error = (last.status != Status::Ok).then(|| excerpt(&last.reply));
    BindError::Route { tool: last.plan.shape.name.clone(), chars: last.call.chars, error }
}
