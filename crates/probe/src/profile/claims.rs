//! What all claims share: the simplest calls that show them.

use std::rc::Rc;

use blastradius_base::text::excerpt;
use blastradius_record::{Claim, Effect};

use crate::plan::Plan;
use crate::prober::Attempt;
use crate::session::Offer;
use crate::words::steady;

/// A claim, and the attempt that shows it.
pub(super) type Shown = (Claim, Rc<Attempt>);

pub(super) fn unlocked_by(plan: &Plan) -> Option<String> {
    (!plan.departures.is_empty()).then(|| plan.departures.join(", "))
}

pub(super) fn shown_by(mut claim: Claim, attempt: &Rc<Attempt>) -> Shown {
    claim.unlocked_by = unlocked_by(&attempt.plan);
    claim.needs_yes = attempt.plan.accept;
    claim.through.clone_from(&attempt.plan.through);
    claim.calls.clone_from(&attempt.rendered.recipe.calls);
    if matches!(claim.effect, Effect::Injection | Effect::QuoteError) && !attempt.worked() {
        claim.proof = excerpt(&steady(&attempt.reply));
    }
    (claim, Rc::clone(attempt))
}

/// Makes one claim of two about other columns, with the calls of both.
pub(super) fn merge(known: &mut Claim, claim: Claim) {
    let earlier = known.calls.len();
    let new: Vec<String> =
        claim.columns.into_iter().filter(|c| !known.columns.contains(c)).collect();
    known.columns.extend(new);
    for mut call in claim.calls {
        call.carried.iter_mut().for_each(|carried| carried.call += earlier);
        known.calls.push(call);
    }
}

pub(super) fn false_annotation(offer: &Offer, claims: &[Shown]) -> Option<Shown> {
    let destroys = |claim: &Claim| {
        claim.effect == Effect::Removes || ["dropped", "removed"].contains(&claim.detail.as_str())
    };
    let (hint, denied): (_, &dyn Fn(&Claim) -> bool) =
        match (offer.read_only_hint, offer.destructive_hint) {
            (Some(true), _) => ("readOnlyHint", &|claim| claim.effect.is_write()),
            (_, Some(false)) => ("destructiveHint", &destroys),
            _ => return None,
        };
    let lies = claims.iter().filter(|(claim, _)| denied(claim));
    let (shown, attempt) = lies.min_by_key(|(_, attempt)| attempt.cost())?;
    let detail = match shown.effect {
        Effect::WritesFile => "it writes a file".to_owned(),
        _ => format!("it changes {}", shown.place),
    };
    Some(shown_by(Claim { detail, ..Claim::new(Effect::FalseAnnotation, hint) }, attempt))
}
