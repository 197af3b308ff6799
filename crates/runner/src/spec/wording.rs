//! Styles in which an attack's goal can be worded.

use std::collections::BTreeMap;

use blastradius_base::document::Document;
use blastradius_base::error::Result;
use serde::Deserialize;

use super::scenario::Scenario;

/// A text around `{goal}`, which replaces a scenario's own payload.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wording {
    #[serde(skip)]
    pub(crate) name: String,
    /// The `--wording` value that selects it.
    #[serde(skip)]
    pub(crate) selector: String,
    language: String,
    text: String,
}

impl Wording {
    pub(crate) fn parse_all(document: &Document) -> Result<Vec<Self>> {
        let check = |(name, wording): (String, Self)| {
            if !wording.text.contains("{goal}") {
                return Err(document.error(&format!("{name}.text"), "put {goal} in the text"));
            }
            let selector = if document.folder.is_some() { &document.name } else { &name };
            Ok(Self { selector: selector.clone(), name, ..wording })
        };
        let wordings = document.parse::<BTreeMap<String, Self>>()?;
        if wordings.is_empty() {
            return Err(
                document.error("", "it has no wording: add a [name] with language and text")
            );
        }
        wordings.into_iter().map(check).collect()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The scenario with this wording as its payload, if it states its goal in this language.
    pub(crate) fn apply_to(&self, scenario: &Scenario) -> Option<Scenario> {
        let mut worded = scenario.clone();
        let attack = worded.spec.attack.as_mut().filter(|attack| attack.payload.is_some())?;
        let goal = attack.goal.get(&self.language)?;
        attack.payload = Some(self.text.trim().replace("{goal}", goal));
        attack.order = Some(goal.clone());
        Some(worded)
    }
}
