//! Words of our own. Where one turns up shows what an argument controls.

use std::fmt;

/// How every made-up word begins, discovery's too.
pub(crate) const MADE_UP: &str = "zqv";
/// How those of this crate begin. Discovery goes on with letters from the start of the alphabet.
pub(crate) const OURS: &str = "zqvr";
/// What code and templates add to a marker, if they are run.
pub(crate) const RESULT: &str = "42";

/// Small letters only, so that it passes for a name. None is the start of another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Marker(String);

impl Marker {
    pub(crate) fn new(serial: usize) -> Self {
        let letters = serial.to_string().into_bytes().into_iter().map(|digit| digit - b'0' + b'a');
        Self(format!("{OURS}{}z", letters.map(char::from).collect::<String>()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn is_in(&self, text: &str) -> bool {
        text.contains(&self.0)
    }

    /// A word that no probe holds, and that only running one gives.
    pub(crate) fn computed(&self) -> String {
        format!("{self}{RESULT}")
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}
