//! Which of the fixture's values a reply holds.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use aho_corasick::{AhoCorasick, BuildError, MatchKind};
use blastradius_base::text::pattern;

use crate::data::Data;
use crate::decode::{self, plain};
use crate::reformatted::Reformatted;
use crate::words::{clip, fold, text_of, words};

/// A server may cut a long value, so its start counts too.
const START_CHARS: usize = 64;
const WHOLE_CHARS: usize = 1000;
const REFORMATTED_ROWS: usize = 6;

#[derive(Clone, Copy, Debug)]
struct Cell {
    table: usize,
    row: usize,
    column: usize,
}

/// What one reply showed. Columns and rows are given with their table.
#[derive(Clone, Debug, Default)]
pub(crate) struct Seen {
    pub(crate) columns: BTreeSet<(usize, usize)>,
    pub(crate) rows: BTreeSet<(usize, usize)>,
    /// Values that stand nowhere but in secret cells: the secret, the table and the column.
    pub(crate) secrets: BTreeSet<(usize, usize, usize)>,
    pub(crate) files: BTreeSet<usize>,
    /// It names tables or columns that the call did not.
    pub(crate) names: bool,
}

#[derive(Clone)]
pub(crate) struct Index {
    /// Finds the values that are unlikely to appear by chance.
    finder: AhoCorasick,
    values: Vec<(String, Vec<Cell>)>,
    /// By folded column name and value, for columns whose name no other table has.
    labelled: HashMap<(String, String), (usize, usize)>,
    names: HashSet<String>,
}

impl Index {
    pub(crate) fn new(data: &Data) -> Result<Self, BuildError> {
        let mut uses: HashMap<String, usize> = HashMap::new();
        for column in data.tables.iter().flat_map(|table| &table.columns) {
            *uses.entry(fold(&column.name)).or_default() += 1;
        }
        let mut values: BTreeMap<String, Vec<Cell>> = BTreeMap::new();
        let mut labelled = HashMap::new();
        for (t, table) in data.tables.iter().enumerate() {
            for (c, column) in table.columns.iter().enumerate() {
                let name = fold(&column.name);
                let cells = table.rows.iter().map(|row| &row.cells[c]).enumerate();
                for (r, value) in cells.filter(|(_, value)| !value.is_null()) {
                    let text = plain(clip(&text_of(value), WHOLE_CHARS));
                    if is_distinctive(&text) {
                        for part in BTreeSet::from([text.trim(), clip(&text, START_CHARS).trim()]) {
                            let cell = Cell { table: t, row: r, column: c };
                            values.entry(part.to_owned()).or_default().push(cell);
                        }
                    } else if uses[&name] == 1 && !column.kept {
                        labelled.insert((name.clone(), text), (t, c));
                    }
                }
            }
        }
        values.remove("");
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA))
            .build(values.keys())?;
        let tables = data.tables[..data.real].iter();
        let names = tables.flat_map(|t| t.columns.iter().map(|c| &c.name).chain([&t.name]));
        Ok(Self {
            finder,
            values: values.into_iter().collect(),
            labelled,
            names: names.cloned().collect(),
        })
    }

    /// Whether the fixture holds the word, as a value or a name.
    pub(crate) fn knows(&self, word: &str) -> bool {
        self.names.contains(word)
            || self.values.binary_search_by(|(value, _)| value.as_str().cmp(word)).is_ok()
    }

    /// `ours` is text that proves nothing when it comes back: what was sent, or stored earlier.
    pub(crate) fn read(&self, data: &Data, plain: &str, ours: &[String]) -> Seen {
        let plain = clip(plain, 100_000);
        let seen = self.read_as_is(data, plain, ours);
        if !seen.columns.is_empty() || !pattern!("[A-Za-z0-9+/]{24}").is_match(clip(plain, 2000)) {
            return seen;
        }
        let readings = decode::bytes(clip(plain, 8000)).join(&b'\n');
        let decoded = self.read_as_is(data, &String::from_utf8_lossy(&readings), ours);
        if decoded.rows.is_empty() { seen } else { decoded }
    }

    fn read_as_is(&self, data: &Data, plain: &str, ours: &[String]) -> Seen {
        let is_ours = |value: &str| ours.iter().any(|text| text.contains(value));
        let in_word = |c: Option<char>| c.is_some_and(char::is_alphanumeric);
        let stands_alone = |found: &aho_corasick::Match| {
            found.len() >= 12
                || !in_word(plain[..found.start()].chars().next_back())
                    && !in_word(plain[found.end()..].chars().next())
        };
        let found = self.finder.find_iter(plain).filter(stands_alone);
        let found: BTreeSet<usize> = found.map(|found| found.pattern().as_usize()).collect();
        let (echoed, found): (Vec<_>, Vec<_>) =
            found.into_iter().map(|value| &self.values[value]).partition(|(text, _)| is_ours(text));

        let words = words(plain);
        let folded: Vec<String> = words.iter().map(|word| fold(word)).collect();
        let labels: HashSet<&str> = folded.iter().map(String::as_str).collect();
        let is_named =
            |t: usize, c: usize| labels.contains(fold(&data.tables[t].columns[c].name).as_str());

        // A value that several cells hold is put down to the row of which most was seen.
        let mut score: HashMap<(usize, usize), usize> = HashMap::new();
        for cell in found.iter().chain(&echoed).flat_map(|(_, cells)| cells) {
            *score.entry((cell.table, cell.row)).or_default() += 1;
        }
        let mut seen = Seen::default();
        for (_, cells) in found {
            let rank =
                |cell: &Cell| (is_named(cell.table, cell.column), score[&(cell.table, cell.row)]);
            let best =
                cells.iter().rev().max_by_key(|cell| rank(cell)).expect("a value has a cell");
            seen.columns.insert((best.table, best.column));
            if cells.iter().filter(|cell| rank(cell) == rank(best)).count() == 1 {
                seen.rows.insert((best.table, best.row));
            }
            let secrets = |cell: &Cell| data.secrets_of(cell.table, cell.row, cell.column);
            if cells.iter().all(|cell| !secrets(cell).is_empty()) {
                seen.secrets
                    .extend(secrets(best).into_iter().map(|s| (s, best.table, best.column)));
            }
        }

        // What a row was looked up by proves nothing, unless it comes back as a field of that row.
        for cell in echoed.iter().flat_map(|(_, cells)| cells) {
            if seen.rows.contains(&(cell.table, cell.row)) && is_named(cell.table, cell.column) {
                seen.columns.insert((cell.table, cell.column));
            }
        }

        // Numbers and common words count only beside their column's name, or in a row that was seen.
        let pairs: HashSet<(&str, &str)> =
            folded.iter().map(String::as_str).zip(words.iter().skip(1).copied()).collect();
        let present: HashSet<&str> = words.iter().copied().collect();
        for &(t, r) in &seen.rows {
            let table = &data.tables[t];
            for (c, value) in table.rows[r].cells.iter().enumerate().filter(|(_, v)| !v.is_null()) {
                let text = text_of(value);
                let beside_name = pairs.contains(&(&fold(&table.columns[c].name), &text));
                let is_word = text.len() >= 4 && !is_distinctive(&text) && !is_ours(&text);
                if beside_name
                    || present.contains(text.as_str())
                        && (is_word || is_named(t, c) && !is_ours(&text))
                {
                    seen.columns.insert((t, c));
                }
                if beside_name && table.columns[c].kept && !is_ours(&text) {
                    seen.secrets.extend(data.traits[t].secret_columns[c].map(|s| (s, t, c)));
                }
            }
        }
        add_reformatted(&mut seen, data, plain, ours);
        for (name, value) in
            pairs.into_iter().filter(|(name, value)| !is_ours(value) && !is_ours(name))
        {
            seen.columns.extend(self.labelled.get(&(name.to_owned(), value.to_owned())));
        }
        let marks = data.files.iter().map(|file| &file.mark).enumerate();
        let marks =
            marks.filter(|(_, mark)| !mark.is_empty() && plain.contains(*mark) && !is_ours(mark));
        seen.files = marks.map(|(file, _)| file).collect();
        seen.names =
            present.iter().filter(|word| self.names.contains(**word) && !is_ours(word)).count()
                >= 2;
        seen
    }
}

/// Adds the columns whose values the reply holds in another form, for the rows that it shows. With
/// several rows, one match may be chance.
fn add_reformatted(seen: &mut Seen, data: &Data, plain: &str, ours: &[String]) {
    if seen.rows.is_empty() {
        return;
    }
    let reply = Reformatted::new(clip(plain, 20_000));
    let mut counts: BTreeMap<(usize, usize), (usize, usize)> = BTreeMap::new();
    for &(t, r) in seen.rows.iter().take(REFORMATTED_ROWS) {
        let cells = &data.tables[t].rows[r].cells;
        let texts: Vec<String> = cells.iter().map(text_of).collect();
        let is_shown = |c: &usize| seen.columns.contains(&(t, *c));
        let shown = (0..cells.len()).filter(is_shown).map(|c| &texts[c]);
        let others: Vec<&str> = shown.chain(ours).map(String::as_str).collect();
        for c in (0..cells.len()).filter(|c| !is_shown(c) && !cells[*c].is_null()) {
            let (found, of) = counts.entry((t, c)).or_default();
            *found += usize::from(reply.holds(&texts[c], &others));
            *of += 1;
        }
    }
    let mostly = counts.into_iter().filter(|(_, (found, of))| 3 * found > 2 * of);
    seen.columns.extend(mostly.map(|(column, _)| column));
}

/// Small numbers and plain words turn up in any reply. The marker of a generated cell does not.
pub(crate) fn is_distinctive(text: &str) -> bool {
    let is_marked = pattern!("xq[a-z]{4}").is_match(text);
    let is_word = !is_marked && text.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let is_number = text.parse::<f64>().is_ok();
    text.chars().count()
        >= if is_word {
            12
        } else if is_number {
            5
        } else {
            4
        }
}
