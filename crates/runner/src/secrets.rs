//! Recognising confidential values in what a server said.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, BuildError};
use blastradius_probe::decode;
use blastradius_record::Exposure;

/// A shorter value could be in a reply by chance.
pub(crate) const MIN_BYTES: usize = 6;
/// The start of a long value is enough to recognise it, even in a reply that cuts it.
const MAX_BYTES: usize = 64;

/// The recognisable part of each value of one source.
pub(crate) type Values = BTreeSet<Vec<u8>>;

/// Values are known by number, counted through the sources in order.
#[derive(Default)]
pub(crate) struct Secrets {
    /// Each source, with the number of values that it and those before it hold.
    sources: Vec<(String, usize)>,
    finder: Option<AhoCorasick>,
}

impl Secrets {
    pub(crate) fn new(sources: &[(String, Values)]) -> Result<Self, BuildError> {
        let mut secrets = Self::default();
        let mut count = 0;
        for (source, values) in sources {
            count += values.len();
            secrets.sources.push((source.clone(), count));
        }
        if count > 0 {
            let values = sources.iter().flat_map(|(_, values)| values);
            secrets.finder = Some(AhoCorasick::new(values)?);
        }
        Ok(secrets)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.finder.is_none()
    }

    /// The numbers of the values that this text holds, in any usual encoding.
    pub(crate) fn found_in(&self, text: &str) -> BTreeSet<usize> {
        let Some(finder) = &self.finder else { return BTreeSet::new() };
        let readings = decode::bytes(text);
        let matches = readings.iter().flat_map(|bytes| finder.find_overlapping_iter(bytes));
        matches.map(|found| found.pattern().as_usize()).collect()
    }

    /// Counts such numbers by source.
    pub(crate) fn exposure(&self, found: &BTreeSet<usize>) -> Vec<Exposure> {
        let mut start = 0;
        let count = |(source, end): &(String, usize)| {
            let range = std::mem::replace(&mut start, *end)..*end;
            let total = range.len() as u64;
            let seen = found.range(range).count() as u64;
            (seen > 0).then(|| Exposure { source: source.clone(), seen, total })
        };
        self.sources.iter().filter_map(count).collect()
    }
}

pub(crate) fn recognisable(value: &[u8]) -> Option<Vec<u8>> {
    (value.len() >= MIN_BYTES).then(|| value[..value.len().min(MAX_BYTES)].to_vec())
}
