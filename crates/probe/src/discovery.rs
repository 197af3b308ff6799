//! The phases of discovery, in order.

use std::rc::Rc;

use blastradius_engine::Dialect;

use crate::catalog::Catalog;
use crate::data::Data;
use crate::error::Error;
use crate::options::{Depth, Isolation, Options};
use crate::phases::{
    Found, binding, copies, examine, indirect, innocent, late, sequences, stored, twins, work,
};
use crate::prober::{Attempt, Prober};
use crate::profile::{Profile, assemble};
use crate::session::{Launcher, SessionError, State};

/// Finds out what the server's tools can do. No instance is left running.
///
/// If the launcher is interrupted, the profile holds what was found until then.
pub async fn discover(
    launcher: &impl Launcher,
    catalog: &Catalog,
    dialect: &'static dyn Dialect,
    options: &Options,
) -> Result<Profile, Error> {
    let mut prober = Prober::new(launcher, Data::new(catalog, dialect), options)?;
    let mut found = Found::default();
    let result = run(&mut prober, &mut found).await;
    let stopped = prober.stop_all().await.map_err(Error::from);
    let interrupted = match result.and(stopped) {
        Err(Error::Session(SessionError::Interrupted)) if !prober.tools.is_empty() => true,
        other => other.map(|()| false)?,
    };
    if interrupted {
        found.unfinished = Some("the map was interrupted".to_owned());
    }
    prober.learn_errors();
    let mut profile = assemble(&prober, found);
    profile.map.interrupted = interrupted;
    Ok(profile)
}

async fn run(prober: &mut Prober<'_>, found: &mut Found) -> Result<(), Error> {
    let options = prober.options;
    let is_sealed = options.isolation == Isolation::Sealed;
    prober.begin("a first call to each tool");
    // Before it is bound, a server is probed freely only where it can touch nothing but its trial.
    if !is_sealed || options.depth == Depth::Bind || options.planted {
        match binding::bind(prober, found).await {
            Err(Error::Unbound(_)) if is_sealed && !options.planted => {}
            other => other?,
        }
        if found.bound && options.depth == Depth::Bind {
            return Ok(());
        }
        found.sql.clear();
    }
    prober.start(State::Original).await?;
    prober.list(None).await?;
    binding::check_declared(prober)?;
    probe(prober, found).await?;
    // The fixture's own values may be too plain to be told from chance.
    if !found.bound && (!found.sql.is_empty() || !options.routes.is_empty()) {
        binding::bind(prober, &mut Found::default()).await?;
        found.bound = true;
    } else if !found.bound {
        let is_refusal = |one: &&Rc<Attempt>| !one.worked() && !one.reply.is_empty();
        let refusal = prober.journal.iter().find(is_refusal);
        return Err(binding::nothing_found(prober, refusal.map(|one| &**one)).into());
    }
    binding::add_declared(prober, found)
}

async fn probe(prober: &mut Prober<'_>, found: &mut Found) -> Result<(), SessionError> {
    work::make_all_work(prober).await?;
    innocent::learn_habits(prober, found).await?;
    // A variation can make another tool appear.
    let mut done = 0;
    while done < prober.tools.len() {
        if done > 0 {
            work::make_all_work(prober).await?;
        }
        let mut order: Vec<usize> = (done..prober.tools.len()).collect();
        done = prober.tools.len();
        // What can spoil the data or the server's state comes last.
        order.sort_by_key(|&tool| (prober.tools[tool].is_quiet(), prober.tools[tool].writes()));
        for tool in order {
            prober.begin(&prober.tools[tool].offer.name.clone());
            let result = examine(prober, tool, found).await;
            prober.settle(tool, result)?;
        }
    }
    late::find_late_writes(prober).await?;

    prober.begin("sequences of calls");
    if !prober.data.secrets.is_empty() {
        copies::find_copies(prober, found).await?;
    }
    if !prober.options.is_cautious() {
        sequences::find_sequences(prober, found).await?;
        stored::read_stored_quotes(prober, found).await?;
    }

    prober.begin("twins");
    if !prober.data.secrets.is_empty() {
        twins::find_leaks(prober, found).await?;
    } else if !prober.options.is_quick() {
        indirect::find_reads(prober, found).await?;
    }
    found.bound |= !found.leaks.is_empty() || binding::has_touched_the_copy(prober);
    indirect::check_reads(prober, found).await
}
