//! What can go wrong between a run folder and a report.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Record(#[from] blastradius_record::Error),
    #[error("this run has no trial {id:?}. {advice}")]
    UnknownTrial { id: String, advice: String },
    #[error(
        "{} and {} are shards of different runs. Give every shard the same targets, scenarios, \
         agent and shard count",
        first.display(), second.display()
    )]
    DifferentPlans { first: PathBuf, second: PathBuf },
    #[error(
        "{} and {} both hold {what}. Give each once, or use `compare` to see how two runs differ",
        first.display(), second.display()
    )]
    Doubled { what: String, first: PathBuf, second: PathBuf },
    #[error("{} says that it is shard {index}/{of}, which cannot be", path.display())]
    BadShard { path: PathBuf, index: u32, of: u32 },
    #[error("{} {why}, so it was left alone. Choose another path, or remove it", path.display())]
    Occupied { path: PathBuf, why: &'static str },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: std::io::Error },
}
