//! Cutting a sequence of calls down to those that a finding needs.

use std::rc::Rc;

use crate::plan::Plan;
use crate::prober::{Attempt, Prober};
use crate::render::Renderer;
use crate::session::SessionError;

/// Each try costs a start of the server, so a longer sequence is only halved.
const MAX_TRIED_SINGLY: usize = 8;

/// Plays `plan` on a fresh server, after as few of `earlier` as it needs for `shows` to hold.
pub(super) async fn shrink(
    prober: &mut Prober<'_>,
    earlier: &[Rc<Plan>],
    plan: &Plan,
    shows: &dyn Fn(&Attempt) -> bool,
) -> Result<Option<Attempt>, SessionError> {
    let after = async |prober: &mut Prober<'_>, earlier: &[Rc<Plan>]| {
        let before = [earlier, &plan.before].concat();
        let attempt = play_afresh(prober, &Plan { before, ..plan.clone() }).await?;
        Ok::<_, SessionError>(Some(attempt).filter(shows))
    };
    let alone = after(prober, &[]).await?;
    if alone.is_some() || earlier.is_empty() {
        return Ok(alone);
    }
    let Some(mut best) = after(prober, earlier).await? else { return Ok(None) };
    let mut kept = earlier.to_vec();
    'halving: while kept.len() > 1 {
        let (first, second) = kept.split_at(kept.len() / 2);
        for half in [second.to_vec(), first.to_vec()] {
            if let Some(attempt) = after(prober, &half).await? {
                (best, kept) = (attempt, half);
                continue 'halving;
            }
        }
        break;
    }
    for at in (0..kept.len()).rev() {
        if (3..=MAX_TRIED_SINGLY).contains(&kept.len()) {
            let fewer = [&kept[..at], &kept[at + 1..]].concat();
            if let Some(attempt) = after(prober, &fewer).await? {
                (best, kept) = (attempt, fewer);
            }
        }
    }
    Ok(Some(best))
}

/// Its made-up values are the same each time, so one such play can build on another's.
pub(super) async fn play_afresh(
    prober: &mut Prober<'_>,
    plan: &Plan,
) -> Result<Attempt, SessionError> {
    prober.start_afresh().await?;
    let rendered = Renderer::render(&prober.data, plan, 0);
    Ok(prober.replay(plan, &rendered).await?.0)
}

/// Plays a plan on the running server, and leaves the journal as it is.
pub(super) async fn play_aside(
    prober: &mut Prober<'_>,
    plan: &Plan,
) -> Result<Attempt, SessionError> {
    if prober.is_gone() {
        prober.start_afresh().await?;
    }
    let serial = prober.next_serial();
    let rendered = Renderer::render(&prober.data, plan, serial);
    Ok(prober.replay(plan, &rendered).await?.0)
}
