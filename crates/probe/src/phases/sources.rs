//! The words of earlier replies that a later call may need: handles, tickets and names.

use std::collections::HashMap;
use std::rc::Rc;

use blastradius_base::text::pattern;

use crate::markers::{MARKER, PRODUCT_VALUE};
use crate::plan::{Pick, Take};
use crate::prober::{Attempt, Prober};
use crate::safety::is_safe_text;
use crate::schema::{Kind, Leaf};
use crate::words::{clip, fold, is_handle, text_of, words};

/// A reply of no more words than this may be a list of names.
const SHORT_REPLY: usize = 40;
const MAX_LINKS: usize = 30;

/// How likely a word is to fit an argument, the likeliest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// A handle that follows the argument's name.
    NamedHandle,
    Named,
    Handle,
    Word,
}

/// What other tools' replies offer for an argument of `tool`, the likeliest first.
pub(super) fn links(prober: &Prober<'_>, tool: usize, leaf: &Leaf) -> Vec<(Fit, Pick)> {
    let mut links = Vec::new();
    let others = prober.tools.iter().enumerate().filter(|(other, _)| *other != tool);
    for attempt in others.flat_map(|(_, other)| other.best.values()) {
        let depth = attempt.rendered.recipe.calls.len();
        let is_circle = attempt
            .rendered
            .recipe
            .calls
            .iter()
            .any(|call| call.tool == prober.tools[tool].offer.name);
        if depth > 3 || is_circle {
            continue;
        }
        let source = Rc::new(attempt.plan.clone());
        let offered = offered(prober, attempt, leaf).into_iter();
        let offered = offered.filter(|(fit, _)| attempt.worked() || *fit != Fit::Word);
        links.extend(offered.map(|(fit, take)| {
            ((fit, depth, !attempt.worked()), Pick::Link(Rc::clone(&source), take))
        }));
    }
    links.sort_by_key(|(rank, _)| *rank);
    links.into_iter().take(MAX_LINKS).map(|((fit, ..), pick)| (fit, pick)).collect()
}

/// What a call's own reply offers for an argument that it lacked.
pub(super) fn tickets(prober: &Prober<'_>, attempt: &Attempt, leaf: &Leaf) -> Vec<Pick> {
    if attempt.plan.has(|pick| matches!(pick, Pick::Ticket(_))) {
        return Vec::new();
    }
    let mut offered = offered(prober, attempt, leaf);
    offered.retain(|(fit, _)| matches!(fit, Fit::NamedHandle | Fit::Handle));
    offered.sort_by_key(|(fit, _)| *fit);
    offered.into_iter().take(2).map(|(_, take)| Pick::Ticket(take)).collect()
}

fn offered(prober: &Prober<'_>, attempt: &Attempt, leaf: &Leaf) -> Vec<(Fit, Take)> {
    let words = words(clip(&attempt.reply, 4000));
    let holds_rows = !attempt.seen.columns.is_empty();
    let name = leaf.word();
    let mut uses: HashMap<&str, usize> = HashMap::new();
    let mut offered = Vec::new();
    for (before, word) in std::iter::once("").chain(words.iter().copied()).zip(&words) {
        let count = uses.entry(before).or_default();
        let skip = *count;
        *count += 1;
        let fits_type = leaf.takes(Kind::Text) || word.parse::<i64>().is_ok();
        let is_echo = attempt.sent.iter().any(|sent| sent.contains(word));
        if skip > 2
            || !fits_type
            || is_echo
            || !is_safe_text(word)
            || prober.reader.index.knows(word)
        {
            continue;
        }
        let is_named = fold(before) == name;
        let is_new_handle = is_handle(word) && *word != PRODUCT_VALUE;
        let fit = match () {
            () if is_named && is_new_handle => Fit::NamedHandle,
            () if is_named && !holds_rows => Fit::Named,
            // Among rows, a made-up word is most often a part of some value.
            () if is_new_handle
                && skip == 0
                && (!holds_rows || !is_in_a_row(prober, attempt, word)) =>
            {
                Fit::Handle
            }
            () if !holds_rows && attempt.rendered.main == 0 && words.len() <= SHORT_REPLY => {
                Fit::Word
            }
            () => continue,
        };
        offered.push((fit, Take { after: before.to_owned(), skip }));
    }
    offered
}

fn is_in_a_row(prober: &Prober<'_>, attempt: &Attempt, word: &str) -> bool {
    let mut cells =
        attempt.seen.rows.iter().flat_map(|&(t, r)| &prober.data.tables[t].rows[r].cells);
    cells.any(|cell| text_of(cell).contains(word))
}

/// The words that a description or an error offers as values: quoted ones, then those in a list.
pub(super) fn mentioned(text: &str) -> Vec<String> {
    let text = clip(text, 1500);
    let quoted = pattern!(r#"["'`]([\p{L}\p{N}_.-]+)["'`](\s*:)?"#).captures_iter(text);
    let quoted = quoted.filter(|found| found.get(2).is_none()).map(|found| found[1].to_owned());
    let listed = pattern!(
        r"[\p{L}\p{N}_-]+(\s*[,|/]\s*[\p{L}\p{N}_-]+)+( \p{L}+ [\p{L}\p{N}_-]+)?|[\p{L}_]+ or [\p{L}_]+|[:=] ?[\p{L}_-]+"
    );
    let listed = listed
        .find_iter(text)
        .flat_map(|found| found.as_str().split([',', '|', '/', ' ', ':', '=']));
    let mut all = Vec::new();
    for word in quoted.chain(listed.map(str::to_owned)) {
        let is_ours = word.starts_with(MARKER) || word == "or";
        if !word.is_empty() && !is_ours && !is_handle(&word) && !all.contains(&word) {
            all.push(word);
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_from_a_list_or_from_quotes_in_any_language() {
        assert_eq!(mentioned("sort must be day, title or status"), ["day", "title", "status"]);
        assert_eq!(mentioned(r#"{"erreur": "base 'zqvb' inconnue, essayez 'crm'"}"#)[0], "crm");
    }
}
