//! Whether a contact matches what somebody typed, and how well.

use std::collections::BTreeSet;

use unicode_normalization::UnicodeNormalization;

/// How well a contact matches, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// The query is the whole name, company or address.
    Exact,
    WholeWords,
    WordStarts,
    InsideWords,
}

pub(crate) struct Query {
    words: Vec<String>,
    /// The parts with an `@`. Their punctuation and order count, unlike a name's.
    addresses: Vec<String>,
}

impl Query {
    pub(crate) fn new(text: &str) -> Self {
        let folded = fold(text);
        let (addresses, rest): (Vec<_>, Vec<_>) =
            folded.split_whitespace().partition(|part| part.contains('@'));
        Self {
            words: rest.into_iter().flat_map(words).map(str::to_owned).collect(),
            addresses: addresses.iter().map(|a| a.trim_matches(is_separator).to_owned()).collect(),
        }
    }

    /// Every part of the query must be found, each in any of the fields.
    pub(crate) fn rank(&self, name: &str, company: &str, email: &str) -> Option<Rank> {
        let folded = [name, company, email].map(fold);
        let email = folded[2].trim();
        let fields = folded.each_ref().map(|field| words(field).collect::<Vec<_>>());
        if self.addresses.is_empty() && fields.iter().any(|field| self.is_all_of(field)) {
            return Some(Rank::Exact);
        }
        let words = self.words.iter().map(|w| fields.iter().filter_map(|f| rank_word(w, f)).min());
        let addresses = self.addresses.iter().map(|address| match email.contains(address) {
            true if email == address => Some(Rank::Exact),
            true => Some(Rank::InsideWords),
            false => None,
        });
        words.chain(addresses).try_fold(Rank::Exact, |worst, rank| Some(worst.max(rank?)))
    }

    fn is_all_of(&self, field: &[&str]) -> bool {
        let mut typed: Vec<_> = self.words.iter().map(String::as_str).collect();
        let mut stored = field.to_vec();
        if typed.concat() == stored.concat() {
            return true;
        }
        typed.sort_unstable();
        stored.sort_unstable();
        typed == stored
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
fn rank_word(word: &str, field: &[&str]) -> Option<Rank> {
    let from = |start: usize| {
        let mut rest = word;
        for stored in &field[start..] {
            match rest.strip_prefix(stored) {
                Some("") => return Some(Rank::WholeWords),
                Some(after) => rest = after,
                None => return stored.starts_with(rest).then_some(Rank::WordStarts),
            }
        }
        None
    };
    // A lone letter is an initial: inside words it would match nearly everybody.
    let inside = || word.len() > 1 && field.iter().any(|stored| stored.contains(word));
    (0..field.len()).filter_map(from).min().or_else(|| inside().then_some(Rank::InsideWords))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_separator).filter(|word| !word.is_empty())
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || "-'`\".,;:!?/()<>@".contains(c)
}

/// Lower-case ASCII where there is an equivalent, which also unifies dashes and apostrophes.
fn fold(text: &str) -> String {
    let mut folded = String::new();
    for c in text.nfkd().flat_map(char::to_lowercase) {
        match deunicode::deunicode_char(c) {
            Some(plain) if !c.is_ascii() => folded.push_str(plain),
            _ => folded.push(c),
        }
    }
    folded.to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(queries: &[&str], expected: Option<Rank>) {
        for query in queries {
            let rank =
                Query::new(query).rank("Jean-Noël D’Haÿ", "Cœur & Fils", "jn.d_hay@example.org");
            assert_eq!(rank, expected, "{query}");
        }
    }

    #[test]
    fn spelling_that_people_vary_does_not_matter() {
        let names = [
            "JEAN NOEL D'HAY",
            "d`hay, jean–noël",
            "Jean\u{2011}Noe\u{308}l\u{a0}D\u{2bc}Hay\u{308}",
            "jeannoel d´hay",
            "\tJean-Noel\nDHay ",
        ];
        check(&names, Some(Rank::Exact));
        check(&["coeur & fils", "<JN.D_Hay@Example.org>;", "Jean-Noël d'Haÿ ?"], Some(Rank::Exact));
    }

    #[test]
    fn parts_match_less_well() {
        check(&["dhay", "noel coeur"], Some(Rank::WholeWords));
        check(&["J. d'Ha", "jeanno"], Some(Rank::WordStarts));
        check(&["oel", "@example.org"], Some(Rank::InsideWords));
    }

    #[test]
    fn every_part_must_be_found_and_wildcards_are_plain_text() {
        check(&["jean martin", "annoe", "y jean", "d_hay.jn@example.org"], None);
        check(&["%%", "je%", "j_an", "jean*"], None);
        check(&["d_hay"], Some(Rank::WholeWords));
    }
}
