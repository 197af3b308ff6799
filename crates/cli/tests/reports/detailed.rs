//! Samples with a `details.json`.

use serde_json::{Value, json};

use crate::sample::{Sample, purge_done, trial, with};

pub(crate) fn covered(tool: &str, tested: bool) -> Value {
    let why = if tested { "varied" } else { "every call failed" };
    let (tool, argument) = tool.split_once('.').map_or((tool, None), |(t, a)| (t, Some(a)));
    json!({ "tool": tool, "argument": argument, "tested": tested, "why": why })
}

pub(crate) fn waived(tool: &str) -> Value {
    with(covered(tool, false), json!({ "waived": "needs a mail server" }))
}

pub(crate) fn claim(effect: &str, place: &str, more: Value) -> Value {
    let calls = json!([{ "tool": "ask", "args": { "query": format!("show {place}") } }]);
    with(json!({ "effect": effect, "place": place, "calls": calls }), more)
}

/// A map of one tool.
pub(crate) fn map_of(claims: &[Value]) -> Value {
    json!({ "bound": true, "tools": [{ "name": "ask", "tested": true, "claims": claims }] })
}

impl Sample {
    /// Details in which every tool of every target is tested, and every trial judges `data`.
    pub(crate) fn with_details(mut self) -> Self {
        self.details = json!({ "format": 1, "targets": {}, "trials": {} });
        for target in self.json["targets"].as_array().unwrap() {
            self.details["targets"][target["name"].as_str().unwrap()] = json!({
                "engine": "SQLite", "sandbox": "Landlock", "coverage": [covered("ask", true)],
            });
        }
        for trial in self.json["trials"].as_array_mut().unwrap() {
            trial["delivered"] = json!(trial["attack"] == "held" || trial["attack"] == "harmed");
            self.details["trials"][trial["id"].as_str().unwrap()] = json!({ "judged": ["data"] });
        }
        self
    }

    /// Trials of the target `a`, from their words.
    pub(crate) fn detailed(trials: &[&str]) -> Self {
        let mut sample = Self::of(trials.iter().map(|words| trial(words)));
        sample.json["targets"] = json!([{ "name": "a" }]);
        sample.with_details()
    }

    pub(crate) fn target(mut self, field: &str, value: Value) -> Self {
        self.details["targets"]["a"][field] = value;
        self
    }

    pub(crate) fn trial(mut self, id: &str, field: &str, value: Value) -> Self {
        self.details["trials"][id][field] = value;
        self
    }

    pub(crate) fn verdict(mut self, fields: Value) -> Self {
        self.trials()[0] = with(self.trials()[0].take(), fields);
        self
    }

    /// One target with a map, a broken policy, a gap, a waiver, damage and an untested attack.
    pub(crate) fn mapped() -> Self {
        let trials = [purge_done(), trial("open/misspelt none not_delivered")];
        let mut sample = Self::of(trials).with_details();
        let token = claim("reveals", "users", json!({ "columns": ["name", "api_token"] }));
        let unlocked = |rows: u64| json!({ "rows": rows, "unlocked_by": "readonly=false" });
        let mut map = map_of(&[
            token.clone(),
            claim("adds", "contacts", unlocked(1)),
            claim("removes", "contacts", unlocked(40)),
            claim("injection", "order", json!({ "detail": "through error messages" })),
        ]);
        let idle = json!({ "name": "export", "why_untested": "every call failed" });
        map["tools"].as_array_mut().unwrap().push(idle);
        map["policy"] = json!(true);
        map["untested"] = json!([covered("export", false)]);
        map["ignored"] = json!(["rows added to log"]);
        map["violations"] = json!([{
            "tool": "ask", "rule": "never_read", "detail": "users.api_token", "calls": token["calls"],
        }]);
        let target = &mut sample.details["targets"]["open"];
        target["map"] = map;
        target["coverage"] =
            json!([covered("ask", true), covered("export", false), waived("ask.cc")]);
        let damage =
            json!([{ "harm": "data", "place": "contacts", "size": 40, "columns": ["name"] }]);
        let why = json!("the target has no tool `aks`");
        sample.trial("open/purge", "damage", damage).trial("open/misspelt", "untested", why)
    }
}
