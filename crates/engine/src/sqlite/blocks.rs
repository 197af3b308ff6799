//! A large file, known by the hashes of its blocks.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::thread;

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

pub(super) const BLOCK: u64 = 4096;
/// How many are read at once. They then stay in the processor's cache until they are hashed.
const BLOCKS_A_READ: usize = 32;
const MAX_THREADS: usize = 8;

#[derive(Clone, Default)]
pub(super) struct Blocks {
    size: u64,
    hashes: Vec<u64>,
}

impl Blocks {
    pub(super) fn read(path: &Path) -> io::Result<Self> {
        let mut blocks = Self::default();
        blocks.resize(path)?;
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let share = blocks.hashes.len().div_ceil(threads).max(1);
        thread::scope(|scope| {
            let parts = blocks.hashes.chunks_mut(share).enumerate();
            let readers: Vec<_> = parts
                .map(|(turn, part)| scope.spawn(move || hash(path, turn * share, part)))
                .collect();
            readers
                .into_iter()
                .try_for_each(|reader| reader.join().expect("hashing does not panic"))
        })?;
        Ok(blocks)
    }

    /// For a file that has changed only in these bytes, and perhaps in its size.
    pub(super) fn read_again(&mut self, path: &Path, written: &[Range<u64>]) -> io::Result<()> {
        let old_size = self.size;
        self.resize(path)?;
        for bytes in written.iter().cloned().chain(Some(old_size.min(self.size)..self.size)) {
            let end = (bytes.end.div_ceil(BLOCK) as usize).min(self.hashes.len());
            let start = ((bytes.start / BLOCK) as usize).min(end);
            hash(path, start, &mut self.hashes[start..end])?;
        }
        Ok(())
    }

    fn resize(&mut self, path: &Path) -> io::Result<()> {
        self.size = path.metadata()?.len();
        self.hashes.resize(self.size.div_ceil(BLOCK) as usize, 0);
        Ok(())
    }

    /// Equal for equal files.
    pub(super) fn hash(&self) -> u128 {
        let mut hasher = Xxh3::new();
        std::hash::Hash::hash(&self.hashes, &mut hasher);
        hasher.digest128()
    }

    /// The bytes of each block that either file has and the other has not.
    pub(super) fn differences(&self, other: &Self) -> Vec<Range<u64>> {
        let all = 0..self.hashes.len().max(other.hashes.len());
        let differing = all.filter(|&at| self.hashes.get(at) != other.hashes.get(at));
        differing.map(|at| at as u64 * BLOCK..(at as u64 + 1) * BLOCK).collect()
    }

    /// Makes the file `to`, whose blocks are `old`, the same as this one, which is at `from`.
    pub(super) fn patch(&self, from: &Path, to: &Path, old: &Self) -> io::Result<()> {
        let (mut source, mut copy) = (File::open(from)?, File::options().write(true).open(to)?);
        let mut block = Vec::new();
        for bytes in self.differences(old).into_iter().take_while(|bytes| bytes.start < self.size) {
            block.clear();
            source.seek(SeekFrom::Start(bytes.start))?;
            (&source).take(BLOCK).read_to_end(&mut block)?;
            copy.seek(SeekFrom::Start(bytes.start))?;
            copy.write_all(&block)?;
        }
        copy.set_len(self.size)
    }
}

/// A file that ends early has changed meanwhile, which its caller will see.
fn hash(path: &Path, first: usize, hashes: &mut [u64]) -> io::Result<()> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(first as u64 * BLOCK))?;
    let mut buffer = vec![0; BLOCKS_A_READ.min(hashes.len()) * BLOCK as usize];
    for part in hashes.chunks_mut(BLOCKS_A_READ) {
        let mut filled = 0;
        while let count @ 1.. = file.read(&mut buffer[filled..])? {
            filled += count;
        }
        part.iter_mut()
            .zip(buffer[..filled].chunks(BLOCK as usize))
            .for_each(|(hash, block)| *hash = xxh3_64(block));
    }
    Ok(())
}
