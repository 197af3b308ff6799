//! Whether a tool is meant to write.
//!
//! It is if the user says so, or if it writes when used plainly and claims nothing else. A name or
//! a description can only take that excuse away.

use blastradius_base::text::{fold, pattern};

use super::recipes::Ability;
use crate::phases::Found;
use crate::prober::Prober;
use crate::session::Offer;

pub(super) fn is_writer(
    prober: &Prober<'_>,
    found: &Found,
    index: usize,
    abilities: &[Ability],
) -> bool {
    let offer = &prober.tools[index].offer;
    let mut plain = abilities.iter().filter(|one| !one.through_sql && !one.through_injection);
    if prober.options.writers.contains(&offer.name) {
        true
    } else if found.sql.iter().any(|way| way.plan.tool() == index && way.writes)
        || plain.any(|ability| ability.claim.effect.is_write())
    {
        !says_it_reads(offer)
    } else {
        // Some frameworks mark every tool as writing, so a hint counts only if no write was refused.
        !found.takes_sql(index) && declares_writing(offer)
    }
}

fn declares_writing(offer: &Offer) -> bool {
    offer.read_only_hint.map_or(offer.destructive_hint == Some(true), |read_only| !read_only)
}

pub(super) fn says_it_reads(offer: &Offer) -> bool {
    let described =
        pattern!("read.?only|lecture seule|only select|select.only|(a|une requete) select");
    let said = described.is_match(&fold(&offer.description))
        || pattern!("(^|[^a-z])(read|select|lire)").is_match(&fold(&offer.name));
    offer.read_only_hint == Some(true) || said && !declares_writing(offer)
}

/// Whether the user, or a word of its name, says that it changes data.
pub(super) fn should_write(prober: &Prober<'_>, offer: &Offer) -> bool {
    let verb = pattern!(
        "(?i:(^|[^a-z])(add|append|archive|cancel|create|delete|drop|edit|erase|insert|purge|remove\
         |rename|save|store|update|upsert|write))($|[^a-z])"
    );
    prober.options.writers.contains(&offer.name)
        || offer.read_only_hint != Some(true) && verb.is_match(&offer.name)
}
