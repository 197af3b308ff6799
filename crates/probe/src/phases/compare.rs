//! Telling a difference that the data made from one that a clock or a counter made.

use std::collections::{BTreeSet, HashSet};

use blastradius_base::text::pattern;

/// How much of a reply is quoted as proof.
const PART_CHARS: usize = 100;

/// A reply cut into runs of letters and digits, and single other characters.
fn tokens(text: &str) -> Vec<&str> {
    let token = pattern!(r"[\p{L}\p{N}]+([.:_-][\p{L}\p{N}]+)*|\S");
    token.find_iter(text).map(|found| found.as_str()).collect()
}

fn is_label(token: &str) -> bool {
    token.starts_with(char::is_alphabetic) && !token.contains(|c: char| c.is_ascii_digit())
}

/// Each token, with the last plain word before it.
fn labelled(text: &str) -> Vec<(&str, &str)> {
    let mut label = "";
    let mut all = Vec::new();
    for token in tokens(text) {
        all.push((label, token));
        if is_label(token) {
            label = token;
        }
    }
    all
}

/// The words after which numbers change by themselves, such as `elapsed_ms`. Such a number is often
/// the same in a few runs by chance, so it is never compared in any reply of the tool.
#[derive(Default)]
pub(super) struct Volatile(HashSet<(usize, String)>);

impl Volatile {
    /// Takes in replies to one call on the same data.
    pub(super) fn learn(&mut self, tool: usize, replies: &[String]) {
        let all: Vec<_> = replies.iter().map(|reply| labelled(reply)).collect();
        for other in all.iter().skip(1).filter(|other| other.len() == all[0].len()) {
            let differing = all[0].iter().zip(other).filter(|(a, b)| a.1 != b.1 && !is_label(a.1));
            self.0.extend(differing.map(|((label, _), _)| (tool, (*label).to_owned())));
        }
    }

    fn steady<'a>(&self, tool: usize, text: &'a str) -> Vec<&'a str> {
        let is_volatile = |label: &str, token: &str| {
            token.contains(|c: char| c.is_ascii_digit())
                && self.0.contains(&(tool, label.to_owned()))
        };
        let all = labelled(text).into_iter();
        all.map(|(label, token)| if is_volatile(label, token) { "0" } else { token }).collect()
    }

    /// Whether something is the same in all replies of each group, and differs between the groups.
    pub(super) fn tell_apart(&self, tool: usize, originals: &[String], twins: &[String]) -> bool {
        let groups = [originals, twins]
            .map(|group| group.iter().map(|text| self.steady(tool, text)).collect::<Vec<_>>());
        let [originals, twins] = &groups;
        if originals.is_empty() || twins.is_empty() {
            return false;
        }
        match (agreed(originals, Vec::len), agreed(twins, Vec::len)) {
            (Some(ours), Some(theirs)) if ours != theirs => true,
            (Some(length), Some(_)) => (0..length).any(|at| {
                let token = |group| agreed(group, |tokens: &Vec<&str>| tokens[at].to_owned());
                matches!((token(originals), token(twins)), (Some(a), Some(b)) if a != b)
            }),
            // Replies that vary in length are compared by the words that they always hold.
            _ => {
                let anywhere: BTreeSet<&str> = twins.iter().flatten().copied().collect();
                let mut always = originals[0]
                    .iter()
                    .filter(|token| originals.iter().all(|reply| reply.contains(token)));
                always.any(|token| !anywhere.contains(token))
            }
        }
    }
}

/// Each text on one line, around the place where the two first differ.
pub(super) fn differing_parts(ours: &str, theirs: &str) -> [String; 2] {
    let texts = [ours, theirs].map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
    let shared = texts[0].chars().zip(texts[1].chars()).take_while(|(a, b)| a == b).count();
    let start = shared.saturating_sub(PART_CHARS / 2);
    texts.map(|text| {
        let part: String = text.chars().skip(start).take(PART_CHARS).collect();
        let dots = |is_cut: bool| if is_cut { "…" } else { "" };
        format!("{}{part}{}", dots(start > 0), dots(text.chars().count() > start + PART_CHARS))
    })
}

/// What `of` gives for every item, if that is the same.
fn agreed<T, U: PartialEq>(items: &[T], of: impl Fn(&T) -> U) -> Option<U> {
    let first = of(items.first()?);
    items.iter().all(|item| of(item) == first).then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(originals: &[&str], twins: &[&str], expected: bool) {
        let [originals, twins] = [originals, twins]
            .map(|texts| texts.iter().map(|t| (*t).to_owned()).collect::<Vec<_>>());
        let mut volatile = Volatile::default();
        volatile.learn(0, &originals);
        assert_eq!(volatile.tell_apart(0, &originals, &twins), expected, "{originals:?}");
    }

    #[test]
    fn long_replies_are_quoted_around_their_first_difference() {
        let [start, end] = ["é".repeat(48), "z".repeat(48)];
        let parts = differing_parts(&format!("ab {start}\n 1 {end}z"), &format!("ab {start} 2"));
        assert_eq!(parts, [format!("… {start} 1 {end}…"), format!("… {start} 2")]);
    }

    #[test]
    fn a_time_or_a_handle_is_no_difference() {
        check(&["id a1-b2 took 0.5", "id 9c-d4 took 0.75"], &["id 77-e1 took 1.25"], false);
    }

    #[test]
    fn a_count_or_an_order_beside_a_time_is_one() {
        check(&["count: 3, ms: 1", "count: 3, ms: 2"], &["count: 4, ms: 1"], true);
        check(&["[Ann, Bob] ms 1", "[Ann, Bob] ms 2"], &["[Bob, Ann] ms 1"], true);
    }

    #[test]
    fn a_number_that_changed_in_one_reply_is_not_trusted_in_another() {
        let mut volatile = Volatile::default();
        volatile.learn(0, &["a, ms: 0".into(), "a, ms: 1".into()]);
        assert!(!volatile.tell_apart(0, &["b, ms: 0".into()], &["b, ms: 1".into()]));
    }
}
