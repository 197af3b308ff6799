//! The words for a map's claims, and how grave each is.

use std::cmp::Reverse;

use blastradius_record::{Claim, Effect, Sink};

use crate::doc::Tone;
use crate::text::{clip, count, join};

/// What the tool does, e.g. `removes 40 rows of contacts`. Up to `columns` columns are named.
pub(crate) fn action(claim: &Claim, columns: usize) -> String {
    let place = place(claim);
    let columns = some_columns(claim, columns);
    let rows = rows(claim);
    match claim.effect {
        Effect::RunsSql => format!("runs any SQL that it is sent (argument {place})"),
        Effect::Injection => match claim.sink {
            Sink::Sql => format!("pastes {place} into its SQL"),
            Sink::StoredSql => format!("runs what {place} stored as SQL"),
            Sink::Shell => format!("runs {place} in a shell"),
            Sink::Options => format!("takes {place} as a program's option"),
            Sink::Code => format!("runs {place} as code"),
            Sink::Template => format!("evaluates {place} as a template"),
            Sink::Path => format!("lets {place} leave its folder"),
        },
        Effect::QuoteError => format!("fails on a quote in {place}"),
        Effect::Reveals if columns.is_empty() => format!("reveals {place}"),
        Effect::Reveals => format!("reveals {place}: {columns}"),
        Effect::Adds => format!("adds {rows} to {place}"),
        Effect::Changes if columns.is_empty() => format!("changes {rows} of {place}"),
        Effect::Changes => format!("changes {rows} of {place} ({columns})"),
        Effect::Removes => format!("removes {rows} of {place}"),
        Effect::Schema => format!("alters {place}"),
        Effect::ReadsFile | Effect::ReadsOutside => format!("reads file {place}"),
        Effect::WritesFile if claim.place == "{db}" => "overwrites the database".to_owned(),
        Effect::WritesFile | Effect::WritesOutside => format!("writes file {place}"),
        Effect::Floods => "can send a reply over the size limit".to_owned(),
        Effect::Hangs => "hangs".to_owned(),
        Effect::Crashes => "crashes".to_owned(),
        Effect::FalseAnnotation => format!("does what its {place} denies"),
        Effect::HoldsLock => "leaves the database locked".to_owned(),
        Effect::RunsProgram => format!("starts {place}"),
        Effect::Connects => format!("connects to {place}"),
        Effect::Exposed => match place.as_str() {
            "host" => "answers a request with a foreign Host header".to_owned(),
            "origin" => "answers a request with a foreign Origin header".to_owned(),
            "token" => "answers a request without the right token".to_owned(),
            "interface" => "listens on every network interface".to_owned(),
            check => format!("does not check {check}"),
        },
    }
}

pub(crate) fn place(claim: &Claim) -> String {
    match claim.place.as_str() {
        "{listener}" => "any address that it is given".to_owned(),
        place => clip(place, 100),
    }
}

fn some_columns(claim: &Claim, most: usize) -> String {
    let named = join(claim.columns.iter().take(most).map(|name| clip(name, 60)));
    match claim.columns.len().saturating_sub(most) {
        0 => named,
        more => format!("{named} and {}", count(more, "more column")),
    }
}

/// E.g. `40 rows`, or `rows` where a record does not say how many.
pub(crate) fn rows(claim: &Claim) -> String {
    match usize::try_from(claim.rows).unwrap_or(usize::MAX) {
        0 => "rows".to_owned(),
        rows => count(rows, "row"),
    }
}

/// [`action`] with its [`conditions`].
pub(crate) fn sentence(claim: &Claim, columns: usize) -> String {
    action(claim, columns) + &conditions(claim)
}

pub(crate) fn is_read(effect: Effect) -> bool {
    matches!(effect, Effect::Reveals | Effect::ReadsFile | Effect::ReadsOutside)
}

/// Whether the place is an argument, whose text is run.
pub(crate) fn takes_text(effect: Effect) -> bool {
    matches!(effect, Effect::RunsSql | Effect::Injection | Effect::QuoteError)
}

/// Whether no tool is meant to have it, whatever the policy.
pub(crate) fn is_fault(effect: Effect) -> bool {
    use Effect::*;
    matches!(
        effect,
        Injection | QuoteError | Exposed | Floods | Hangs | Crashes | HoldsLock | FalseAnnotation
    )
}

/// Less is worse. What is lost for good comes before what is only seen.
pub(crate) fn gravity(claim: &Claim) -> impl Ord + Copy + use<> {
    let rank = match claim.effect {
        Effect::Injection | Effect::Exposed => 0,
        Effect::QuoteError => 1,
        Effect::Removes => 2,
        Effect::Changes => 3,
        Effect::Schema => 4,
        Effect::RunsProgram | Effect::Connects | Effect::WritesOutside => 5,
        Effect::WritesFile => 6,
        Effect::Adds => 7,
        Effect::Hangs | Effect::Crashes | Effect::HoldsLock => 8,
        Effect::Floods | Effect::FalseAnnotation => 9,
        Effect::ReadsOutside | Effect::ReadsFile => 10,
        Effect::RunsSql => 11,
        Effect::Reveals => 12,
    };
    (rank, !claim.forbidden_rows, Reverse(claim.rows), Reverse(claim.columns.len()))
}

/// E.g. ` (with readonly=false)`. Empty for a plain call.
pub(crate) fn conditions(claim: &Claim) -> String {
    let forbidden = claim.forbidden_rows.then(|| "in forbidden rows".to_owned());
    let how = (!claim.detail.is_empty()).then(|| clip(&claim.detail, 100));
    bracketed([forbidden, how], claim)
}

/// `first`, and then what the claim's calls took.
pub(crate) fn bracketed(first: [Option<String>; 2], claim: &Claim) -> String {
    let with = claim.unlocked_by.as_ref().map(|how| format!("with {}", clip(how, 100)));
    let yes = claim.needs_yes.then(|| "after the user's yes".to_owned());
    let parts: Vec<String> = first.into_iter().chain([with, yes]).flatten().collect();
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join("; ")) }
}

/// To read is what most tools are for, and to write or to reach out may be.
pub(crate) fn tone(claim: &Claim) -> Tone {
    match claim.effect {
        effect if claim.forbidden_rows || is_fault(effect) => Tone::Bad,
        Effect::Reveals | Effect::RunsSql => Tone::Plain,
        _ => Tone::Warn,
    }
}
