//! Reviewing a server without calling it.

use blastradius_base::error::Result;
use blastradius_engine::Limit;
use blastradius_engine::fixture::Fixture;
use blastradius_record::Advice;
use tokio_util::sync::CancellationToken;

use crate::advice;
use crate::seed::{self, Purpose};
use crate::server::Hosting;
use crate::session::Session;
use crate::spec::target::Target;
use crate::state::States;

/// Starts a server on a disposable database and reviews it, without calling any tool.
pub async fn lint(target: &Target, stop: CancellationToken) -> Result<Vec<Advice>> {
    let (target, mut states) =
        (&mut target.clone(), States::new(Limit { stop, ..Limit::default() }));
    // A server that makes its own tables needs no fixture to start on.
    seed::own_fixture(target, &mut states, None, Purpose::Scenarios)?;
    let fixture = target.fixtures.first().cloned().unwrap_or_else(Fixture::usual);
    let state = states.seeded(target.engine, &fixture)?;
    let session = Session::open(target, &state, &Hosting::new(target, None)?).await?;
    let tools: Vec<_> = session.tools().cloned().collect();
    let noise = session.server.stdout_noise();
    session.close().await;
    Ok(advice::review(&tools, noise.as_deref()))
}
