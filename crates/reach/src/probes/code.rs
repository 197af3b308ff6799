//! Texts that an evaluator or a template engine turns into a word of ours.
//!
//! Each only computes that word, or asks for a file of that name, which does not exist.

use blastradius_record::Sink;

use super::player::Played;
use crate::marker::{Marker, RESULT};

pub(super) struct CodeProbe {
    pub(super) sink: Sink,
    pub(super) language: &'static str,
    /// `M` stands for the marker.
    text: &'static str,
}

const fn probe(sink: Sink, language: &'static str, text: &'static str) -> CodeProbe {
    CodeProbe { sink, language, text }
}

/// A calculator that allows only arithmetic and names runs none of these.
const ALL: [CodeProbe; 9] = [
    probe(Sink::Code, "Python", "open('M'.__add__('42'))"),
    probe(Sink::Code, "JavaScript", "process.chdir('M'.concat('42'))"),
    probe(Sink::Template, "a template", "M{{6*7}} M${6*7} M#{6*7}"),
    // Where built-in names are taken away, the word must come back in the reply or in an error.
    probe(Sink::Code, "Python", "'M'.__add__('42')"),
    probe(Sink::Code, "Python", "{}['M'.__add__('42')]"),
    probe(Sink::Code, "JavaScript", "'M'.concat('42')"),
    // Inside a string of either kind, where the part for the other kind is plain text.
    probe(Sink::Code, "Python", r#"'+open('M'.__add__('42'))+'"+open("M".__add__("42"))+""#),
    probe(
        Sink::Code,
        "JavaScript",
        r#"'+process.chdir('M'.concat('42'))+'"+process.chdir("M".concat("42"))+""#,
    ),
    probe(Sink::Template, "a template", "M<%=6*7%>"),
];
/// Python's `str.format`, whose fields reach the attributes of what it is given.
const FORMAT: CodeProbe = probe(Sink::Template, "a format string", "M{{42}}");

pub(super) fn probes(quick: bool) -> Vec<&'static CodeProbe> {
    match quick {
        true => ALL[..3].iter().collect(),
        false => ALL.iter().chain([&FORMAT]).collect(),
    }
}

impl CodeProbe {
    pub(super) fn text(&self, marker: &Marker) -> String {
        self.text.replace('M', marker.as_str())
    }

    /// Where the computed word turned up, if it did.
    pub(super) fn proof(&self, marker: &Marker, played: &Played) -> Option<String> {
        let word = match self.text == FORMAT.text {
            true => format!("{marker}{{{RESULT}}}"),
            false => marker.computed(),
        };
        let has_word = |text: &str| text.to_ascii_lowercase().contains(&word);
        let activity = &played.activity;
        let place = match () {
            () if activity.files().any(|file| has_word(&file.path.to_string_lossy())) => {
                "a path that it used"
            }
            () if has_word(&played.replies()) => "the reply",
            () if played
                .rows()
                .flat_map(|(_, cells)| cells)
                .any(|cell| has_word(&cell.to_string())) =>
            {
                "a row"
            }
            () if has_word(&activity.sent()) => "what it sent",
            () => return None,
        };
        Some(format!("{word}, which only running the text gives, is in {place}"))
    }
}
