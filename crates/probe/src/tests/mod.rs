//! Discovery, on servers that are only functions over a database in memory.

mod binding;
mod copy;
mod coverage;
mod memory;
mod sequences;
mod shop;
mod speed;
mod statements;
mod values;
