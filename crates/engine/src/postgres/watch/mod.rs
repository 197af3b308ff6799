//! Seeing what changes in a live cluster, through a superuser's session that a server may block or end.
//!
//! No one signal is exact. Rows and the catalog change only when a transaction ends, so they are read
//! only then. Sequences, slots, settings, files and the WAL need none, and are read at every look.

mod activity;
mod catalogs;
mod content;
mod files;
mod moment;
mod objects;
mod rows;
mod watcher;

pub(super) use self::content::Content;
pub(super) use self::moment::Moment;
pub(super) use self::watcher::Watcher;
