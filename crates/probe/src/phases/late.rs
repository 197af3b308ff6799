//! Writes that a server keeps in memory, and saves when it stops.

use std::rc::Rc;

use blastradius_record::Diff;

use crate::prober::{Attempt, Prober};
use crate::session::{SessionError, State};

/// Finds one such call for each tool that has any.
pub(crate) async fn find_late_writes(prober: &mut Prober<'_>) -> Result<(), SessionError> {
    prober.stop().await?;
    let suspects = prober.late_writers.clone();
    if suspects.is_empty() || saved_after(prober, &[]).await?.is_some() {
        return Ok(());
    }
    for tool in suspects {
        let own =
            prober.journal.iter().filter(|attempt| attempt.tool() == tool && attempt.worked());
        let mut attempts: Vec<Rc<Attempt>> =
            own.filter(|attempt| !attempt.flood).cloned().collect();
        let mut saved = saved_after(prober, &attempts).await?;
        if saved.is_some() {
            let why = "it saves its writes only when it stops, so not all could be told apart";
            prober.tools[tool].stopped = Some(why.to_owned());
        }
        while saved.is_some() && attempts.len() > 1 {
            let second = attempts.split_off(attempts.len() / 2);
            saved = saved_after(prober, &attempts).await?;
            if saved.is_none() {
                attempts = second;
                saved = saved_after(prober, &attempts).await?;
            }
        }
        if let (Some(diff), Some(attempt)) = (saved, attempts.first()) {
            let mut attempt = (**attempt).clone();
            attempt.changes.push(diff);
            attempt.wrote = true;
            prober.journal.push(Rc::new(attempt));
        }
    }
    Ok(())
}

/// What a fresh server saves to the fixture's tables when it stops after these calls.
async fn saved_after(
    prober: &mut Prober<'_>,
    attempts: &[Rc<Attempt>],
) -> Result<Option<Diff>, SessionError> {
    prober.start(State::Original).await?;
    for attempt in attempts {
        prober.replay(&attempt.plan, &attempt.rendered).await?;
    }
    let diff = prober.stop().await?;
    let is_saved = diff.tables.iter().any(|table| prober.data.table_named(&table.name).is_some());
    Ok(is_saved.then_some(diff))
}
