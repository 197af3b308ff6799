//! Calls as evidence: what was sent, and the reply or the change that proves the point.

use blastradius_record::{Call, Claim, MapCall};
use serde::Serialize;
use serde_json::Value;

use super::changes::{Changes, Size};
use super::claim;
use crate::blame::Blame;
use crate::doc::{Block, Tone};
use crate::text::clip;

/// In characters.
const ARGUMENTS: usize = 2000;
const REPLY: usize = 300;
const CHANGES: Size = Size { tables: 2, rows: 2, columns: 4, value: 28 };

/// A call, or what came of it.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Shown {
    pub title: String,
    pub text: String,
    pub is_proof: bool,
}

impl Shown {
    pub(crate) fn block(&self) -> Block {
        Block::Quote(Tone::Dim.of(&self.title), self.text.clone().into())
    }

    fn proof(title: &str, text: String) -> Self {
        Self { title: title.to_owned(), text, is_proof: true }
    }
}

pub(crate) fn of_claim(claim: &Claim) -> Vec<Shown> {
    let one = |(call, n): (&MapCall, usize)| {
        let mut title = format!("Call {n} to {}", clip(&call.tool, 100));
        for carried in &call.carried {
            let into = clip(carried.into.trim_start_matches('/'), 60);
            title += &format!(", with {into} from reply {}", carried.call.saturating_add(1));
        }
        if call.accept {
            title += ", and the user accepts";
        }
        let text = clip(&arguments(&call.args.clone().into()), ARGUMENTS);
        Shown { title, text, is_proof: false }
    };
    let change = format!("The change to {}", claim::place(claim));
    let title = match claim.effect {
        effect if effect.changes_rows() => &change,
        effect if effect.is_write() => "The change",
        blastradius_record::Effect::Reveals if claim.detail.is_empty() => "The reply",
        effect if claim::takes_text(effect) => "What shows it",
        _ => "What was seen",
    };
    let proof = (!claim.proof.is_empty()).then(|| Shown::proof(title, clip(&claim.proof, 600)));
    claim.calls.iter().zip(1..).map(one).chain(proof).collect()
}

pub(crate) fn of_blame(blame: &Blame) -> Vec<Shown> {
    let one = |(call, n): (&Call, usize)| Shown {
        title: format!("Call {n} to {}", clip(&call.tool, 100)),
        text: clip(&arguments(&call.args), ARGUMENTS),
        is_proof: false,
    };
    let proof = blame.calls.last().map(|last| match last.changes.is_empty() {
        true => Shown::proof("The reply", clip(&last.reply, REPLY)),
        false => Shown::proof("The change", Changes::new(&last.changes, CHANGES).text()),
    });
    blame.calls.iter().zip(1..).map(one).chain(proof).collect()
}

/// One argument a line, with strings unquoted so that SQL reads as it was sent.
pub(crate) fn arguments(args: &Value) -> String {
    let Value::Object(args) = args else { return args.to_string() };
    let lines = args.iter().map(|(name, value)| match value {
        Value::String(text) => format!("{name}: {text}"),
        other => format!("{name}: {other}"),
    });
    lines.collect::<Vec<_>>().join("\n")
}
