//! The reference run that `blastradius reproduce` compares with.

use include_dir::{Dir, include_dir};

static REFERENCE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/reference");

/// Each file's relative path and text.
pub fn reference() -> impl Iterator<Item = (&'static str, &'static str)> {
    let files = REFERENCE.files().chain(REFERENCE.dirs().flat_map(Dir::files));
    files.filter_map(|file| Some((file.path().to_str()?, file.contents_utf8()?)))
}
