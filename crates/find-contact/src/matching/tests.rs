use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::fold::*;
use super::rank::*;

fn rank(query: &str, fields: [&str; 3]) -> Option<Rank> {
    Query::new(query).rank(&fields.map(str::as_bytes), 2, &mut Letters::default())
}

#[track_caller]
fn check(queries: &[&str], expected: Option<Rank>) {
    for query in queries {
        let rank = rank(query, ["Jean-Noël D’Haÿ", "Cœur & Fils", "jn.d_hay@example.org"]);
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

/// The rules, word by word and with no thought for speed.
fn rank_plainly(query: &str, fields: [&str; 3]) -> Option<Rank> {
    let query = fold_any(query);
    let (addresses, rest): (Vec<_>, Vec<_>) =
        query.split_whitespace().partition(|p| p.contains('@'));
    let typed: Vec<_> = rest.into_iter().flat_map(words).collect();
    let folded = fields.map(fold_any);
    let email = folded[2].trim();
    let fields = folded.each_ref().map(|field| words(field).collect::<Vec<_>>());
    let is_all_of = |field: &Vec<&str>| {
        typed.concat() == field.concat() || sorted(typed.iter()) == sorted(field.iter())
    };
    if addresses.is_empty() && fields.iter().any(is_all_of) {
        return Some(Rank::Exact);
    }
    let words = typed.iter().map(|word| fields.iter().filter_map(|f| rank_word(word, f)).min());
    let addresses = addresses.iter().map(|address| match address.trim_matches(is_separator) {
        address if email == address => Some(Rank::Exact),
        address => email.contains(address).then_some(Rank::InsideWords),
    });
    words.chain(addresses).try_fold(Rank::Exact, |worst, rank| Some(worst.max(rank?)))
}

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

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 3000, failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_quick_matching_agrees_with_the_plain_rules(
        query in "[abé @-]{2,5}",
        fields in prop::array::uniform3("[aaabbBÉeæ’\u{301}б北 .@-]{0,7}"),
    ) {
        let fields = fields.each_ref().map(String::as_str);
        let expected = rank_plainly(&query, fields).filter(|_| is_specific(&query));
        prop_assert_eq!(rank(&query, fields), expected);
    }
}
