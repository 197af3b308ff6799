//! A query, and the rank of a contact for it.

use std::collections::BTreeSet;

use memchr::memmem::Finder;
use unicode_normalization::UnicodeNormalization;

use super::fold::{Letters, fold, fold_bytes, is_separator, words};

/// How well a contact matches, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// The query is the whole name, company or address.
    Exact,
    WholeWords,
    WordStarts,
    InsideWords,
}

pub(super) struct Query {
    is_specific: bool,
    words: Vec<Finder<'static>>,
    /// The words with nothing between them.
    joined: Vec<u8>,
    addresses: Vec<Address>,
}

/// A part of the query with an `@`. Its punctuation and order count, unlike a name's.
struct Address {
    text: Finder<'static>,
    letters: Finder<'static>,
}

impl Query {
    pub(super) fn new(text: &str) -> Self {
        let finder = |word: &str| Finder::new(word).into_owned();
        let address = |part: &str| Address {
            text: finder(part.trim_matches(is_separator)),
            letters: finder(&words(part).collect::<String>()),
        };
        let folded = fold(text);
        let (addresses, rest): (Vec<_>, Vec<_>) =
            folded.split_whitespace().partition(|part| part.contains('@'));
        let typed: Vec<_> = rest.into_iter().flat_map(words).collect();
        Self {
            is_specific: is_specific(text),
            joined: typed.concat().into_bytes(),
            words: typed.into_iter().map(finder).collect(),
            addresses: addresses.into_iter().map(address).collect(),
        }
    }

    /// Every part of the query must be found, each in any of the fields. An address is sought only
    /// from the field `first_address` on. `letters` is working space.
    pub(super) fn rank(
        &self,
        fields: &[&[u8]],
        first_address: usize,
        letters: &mut Letters,
    ) -> Option<Rank> {
        if !self.is_specific {
            return None;
        }
        letters.read(fields);
        // Nearly every row of a large table ends here.
        let mut parts = self.words.iter().chain(self.addresses.iter().map(|a| &a.letters));
        if !parts.all(|part| part.find(letters.all()).is_some()) {
            return None;
        }
        if self.addresses.is_empty() && self.is_a_whole_field(fields, letters) {
            return Some(Rank::Exact);
        }
        let words = self.words.iter().map(|word| rank_word(word, letters));
        let addresses = self.addresses.iter().map(|address| {
            // Folding a field again is slow, so only those with the address's letters are tried.
            let candidates = fields.iter().zip(letters.fields()).skip(first_address);
            let candidates =
                candidates.filter(|(_, joined)| address.letters.find(joined).is_some());
            candidates
                .filter_map(|(field, _)| rank_address(&address.text, fold_bytes(field).trim()))
                .min()
        });
        words.chain(addresses).try_fold(Rank::Exact, |worst, rank| Some(worst.max(rank?)))
    }

    fn is_a_whole_field(&self, fields: &[&[u8]], letters: &Letters) -> bool {
        let has_the_same_words = |field: &[u8]| {
            let stored = fold_bytes(field);
            sorted(words(&stored).map(str::as_bytes))
                == sorted(self.words.iter().map(Finder::needle))
        };
        fields.iter().zip(letters.fields()).any(|(field, joined)| {
            joined.len() == self.joined.len()
                && (joined == self.joined || (self.words.len() > 1 && has_the_same_words(field)))
        })
    }
}

/// Whether `text` says more than one letter does. `ß` does not, though it is matched as `ss`, and
/// nor does `a a`.
pub(crate) fn is_specific(text: &str) -> bool {
    let counts = |c: &char| words(&fold(&c.to_string())).next().is_some();
    let folded = fold(text);
    let distinct: BTreeSet<_> = words(&folded).collect();
    text.nfc().filter(counts).count() > 1
        && distinct.iter().flat_map(|word| word.chars()).count() > 1
}

/// A typed word may run over several stored ones, as `obrien` does over `o'brien`.
fn rank_word(word: &Finder<'_>, letters: &Letters) -> Option<Rank> {
    let length = word.needle().len();
    let find_from = |from: usize| word.find(&letters.all()[from..]).map(|offset| from + offset);
    let rank_at = |start: usize| {
        if letters.starts_word(start) {
            let is_whole = letters.starts_word(start + length);
            return Some(if is_whole { Rank::WholeWords } else { Rank::WordStarts });
        }
        let within_one = !(start + 1..start + length).any(|at| letters.starts_word(at));
        // A lone letter is an initial: inside words it would match nearly everybody.
        (length > 1 && within_one).then_some(Rank::InsideWords)
    };
    let mut best = None;
    let mut from = 0;
    while best != Some(Rank::WholeWords)
        && let Some(start) = find_from(from)
    {
        best = best.into_iter().chain(rank_at(start)).min();
        from = start + 1;
    }
    best
}

fn rank_address(typed: &Finder<'_>, stored: &str) -> Option<Rank> {
    typed.find(stored.as_bytes())?;
    Some(if stored.len() == typed.needle().len() { Rank::Exact } else { Rank::InsideWords })
}

pub(super) fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    items.sort_unstable();
    items
}
