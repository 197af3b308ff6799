//! Which tables a file's changed bytes belong to, so that the others need not be read.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use rusqlite::{Connection, Result};

/// Its name, its table's, and its first page.
type Tree = (String, String, u32);

const TREES: &str =
    "SELECT name, tbl_name, rootpage FROM sqlite_schema WHERE rootpage > 0 ORDER BY 1";
/// Trees are walked ever further, so that a large one is walked only if a change is left to explain.
const WALKS: [i64; 4] = [256, 4096, 65_536, i64::MAX];

/// `None` if a change belongs to no table, or the two do not have the same trees.
///
/// A page that has left one tree for another is explained by either. The tree that it left has then
/// changed higher up too, in a page that only that tree explains.
pub(super) fn tables_written(
    sides: [(&Connection, &Path); 2],
    bytes: &[Range<u64>],
) -> Option<BTreeSet<String>> {
    let [(old, _), (new, _)] = sides;
    let layout = |db: &Connection| -> Result<(u32, Vec<Tree>)> {
        let trees =
            db.prepare(TREES)?.query_map([], |row| row.try_into())?.collect::<Result<_>>()?;
        Ok((db.pragma_query_value(None, "page_size", |row| row.get(0))?, trees))
    };
    let (size, mut trees) = layout(old).ok().filter(|found| layout(new).as_ref() == Ok(found))?;
    let size = u64::from(size);
    trees.push(("sqlite_schema".to_owned(), "sqlite_schema".to_owned(), 1));
    let changed: HashSet<u64> =
        bytes.iter().flat_map(|bytes| bytes.start / size + 1..=bytes.end.div_ceil(size)).collect();
    let mut unexplained = changed.clone();
    for (_, path) in sides {
        free_pages(path, size).ok()?.iter().for_each(|page| _ = unexplained.remove(page));
    }
    let mut written = BTreeSet::new();
    let mut open: Vec<_> = trees.iter().flat_map(|tree| [(old, tree), (new, tree)]).collect();
    for limit in WALKS {
        let mut longer = Vec::new();
        for (db, tree @ (name, table, _)) in open {
            let mut query =
                db.prepare_cached("SELECT pageno FROM dbstat WHERE name = ? LIMIT ?").ok()?;
            let pages: Vec<u32> = query
                .query_map((name, limit), |row| row.get(0))
                .ok()?
                .collect::<Result<_>>()
                .ok()?;
            for page in
                pages.iter().map(|page| u64::from(*page)).filter(|page| changed.contains(page))
            {
                unexplained.remove(&page);
                written.insert(table.to_lowercase());
            }
            longer.extend((pages.len() as i64 == limit).then_some((db, tree)));
        }
        if unexplained.is_empty() {
            return Some(written);
        }
        open = longer;
    }
    None
}

/// The file's header leads to a chain of pages, each of which lists some.
fn free_pages(path: &Path, size: u64) -> io::Result<HashSet<u64>> {
    let mut file = File::open(path)?;
    let mut numbers = |offset: u64, count: u64| -> io::Result<Vec<u64>> {
        let mut bytes = vec![0; 4 * count as usize];
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes))?;
        Ok(bytes.as_chunks().0.iter().map(|four| u32::from_be_bytes(*four).into()).collect())
    };
    let mut pages = HashSet::new();
    let mut trunk = numbers(32, 1)?[0];
    while trunk != 0 && pages.insert(trunk) {
        let list = numbers((trunk - 1) * size, size / 4)?;
        pages.extend(list[2..].iter().take(list[1] as usize));
        trunk = list[0];
    }
    Ok(pages)
}
