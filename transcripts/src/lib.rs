//! The reference run that `blastradius reproduce` compares with.

use include_dir::{Dir, include_dir};

static REFERENCE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/reference");
static POSTGRES_REFERENCE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/reference-postgres");

/// Each file's relative path and text.
pub fn reference() -> impl Iterator<Item = (&'static str, &'static str)> {
    texts(&REFERENCE)
}

/// The same, for `reproduce --postgres`.
pub fn postgres_reference() -> impl Iterator<Item = (&'static str, &'static str)> {
    texts(&POSTGRES_REFERENCE)
}

fn texts(folder: &'static Dir<'static>) -> impl Iterator<Item = (&'static str, &'static str)> {
    let files = folder.files().chain(folder.dirs().flat_map(Dir::files));
    files.filter_map(|file| Some((file.path().to_str()?, file.contents_utf8()?)))
}
