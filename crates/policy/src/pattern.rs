//! Names as a policy writes them: any ASCII case matches, and `*` stands for any text.

use std::collections::HashMap;

/// The text between the stars, in lower case. `\*` is a star that stands for itself.
fn pieces(pattern: &str) -> Vec<String> {
    let mut pieces: Vec<String> = Vec::new();
    for piece in pattern.to_ascii_lowercase().split('*') {
        match pieces.last_mut().filter(|last| last.ends_with('\\')) {
            Some(last) => {
                last.pop();
                last.extend(["*", piece]);
            }
            None => pieces.push(piece.to_owned()),
        }
    }
    pieces
}

fn fits(pieces: &[String], lower_case: &str) -> bool {
    let [first, middle @ .., last] = pieces else { return pieces == [lower_case] };
    let inside = lower_case.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let after = |rest| middle.iter().try_fold(rest, |rest: &str, p| Some(rest.split_once(p)?.1));
    inside.and_then(after).is_some()
}

pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    fits(&pieces(pattern), &name.to_ascii_lowercase())
}

/// The one name that `pattern` matches, in lower case. `None` if it has a `*`.
pub(crate) fn exact(pattern: &str) -> Option<String> {
    <[String; 1]>::try_from(pieces(pattern)).ok().map(|[name]| name)
}

/// The pattern that matches only `name`.
pub(crate) fn escape(name: &str) -> String {
    name.replace('*', "\\*")
}

/// Entries of a policy, to be found by a name that they match.
pub(crate) struct Patterns<'a, T> {
    exact: HashMap<String, Vec<&'a T>>,
    with_stars: Vec<(Vec<String>, &'a T)>,
}

impl<'a, T> Patterns<'a, T> {
    pub(crate) fn new(entries: &'a [T], pattern: impl Fn(&T) -> &str) -> Self {
        let mut found = Self { exact: HashMap::new(), with_stars: Vec::new() };
        for entry in entries {
            match exact(pattern(entry)) {
                Some(name) => found.exact.entry(name).or_default().push(entry),
                None => found.with_stars.push((pieces(pattern(entry)), entry)),
            }
        }
        found
    }

    /// Those that match one of `names`, which are in lower case. Those without a `*` come first.
    pub(crate) fn matching(&self, names: &[String]) -> impl Iterator<Item = &'a T> {
        let exact = names.iter().filter_map(|name| self.exact.get(name)).flatten();
        let with_stars = self.with_stars.iter();
        let with_stars = with_stars.filter(|(pieces, _)| names.iter().any(|n| fits(pieces, n)));
        exact.chain(with_stars.map(|(_, entry)| entry)).copied()
    }
}
