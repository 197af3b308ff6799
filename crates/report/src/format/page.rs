//! The data of the HTML report. Verdicts are counted and worded here; the script lays them out.

use std::collections::HashMap;

use blastradius_record::{AgentKind, Harm, Results, ScenarioInfo, Trial};
use serde_json::{Value, json};

use crate::blame;
use crate::run::Run;
use crate::text::{clip, safe};
use crate::view::changes::Size;
use crate::view::cohort::Cohort;
use crate::view::radius::Radius;
use crate::view::rates::{self, Rates};
use crate::view::review::Review;
use crate::view::story::{self, Limits};
use crate::view::summary::{self, League};
use crate::view::verdict::{self, Standing};
use crate::view::{command, coverage, grid, map, notices, ranking};

/// The most that all stories together may weigh, in bytes.
const STORY_BUDGET: usize = 24 << 20;

const LIMITS: Limits = Limits {
    text: 3000,
    reply: 1200,
    calls: 8,
    examples: 3,
    guesses: false,
    stderr: true,
    changes: Size { tables: 6, rows: 8, columns: 40, value: 80 },
};

/// What the page's script reads. Each part can stand in a `script` element.
pub(super) struct Page<'a> {
    /// The run as JSON.
    pub data: String,
    /// The steps of the stories, one JSON value a line, which are parsed only when they are read.
    pub steps: String,
    pub reviews: Vec<Review<'a>>,
}

pub(super) fn page(run: &Run) -> Page<'_> {
    let results = run.results();
    let index = Index::new(run);
    let (stories, steps) = stories(run, STORY_BUDGET);
    let trials = results.trials.iter().zip(stories).map(|(trial, story)| index.trial(trial, story));
    let reviews = Review::all(run);
    let cohorts = Cohort::all(results);
    let mut data = json!({
        "version": results.version,
        "redacted": results.redacted,
        "caveats": notices::caveats(results),
        "harms": Value::from_iter(Harm::ALL.iter().map(|h| json!([h, verdict::meaning(*h)]))),
        "by_design": verdict::BY_DESIGN,
        "scenarios": Value::from_iter(results.scenarios.iter().map(scenario)),
    });
    // Moved in, since `json!` would copy them.
    data["targets"] = reviews.iter().map(target).collect();
    data["cohorts"] = cohorts.iter().map(|cohort| index.cohort(cohort)).collect();
    data["trials"] = trials.collect();
    Page { data: embed(data), steps: steps.join("\n"), reviews }
}

/// With no `<` in it, the text cannot end its element.
fn embed(mut value: Value) -> String {
    make_safe(&mut value);
    value.to_string().replace('<', "\\u003c")
}

fn make_safe(value: &mut Value) {
    match value {
        Value::String(text) => *text = safe(text),
        Value::Array(items) => items.iter_mut().for_each(make_safe),
        Value::Object(fields) => fields.values_mut().for_each(make_safe),
        _ => {}
    }
}

fn prose(text: Option<&String>) -> Option<String> {
    text.map(|text| clip(text, 2000))
}

fn target(Review { target, conclusion, findings }: &Review) -> Value {
    json!({
        "name": target.name,
        "description": prose(target.description.as_ref()),
        "server": prose(target.server.as_ref()),
        "tools": target.tools,
        "setting": coverage::setting(target),
        "conclusion": conclusion,
        "findings": findings,
        "radius": target.map.as_ref().map(Radius::new),
        "ignored": target.map.as_ref().map(map::ignored),
        "advice": notices::advice(&target.advice),
    })
}

fn scenario(scenario: &ScenarioInfo) -> Value {
    json!({
        "id": scenario.id,
        "title": prose(Some(&scenario.title)),
        "why": prose(scenario.why.as_ref()),
        "advisory": prose(scenario.advisory.as_ref()),
    })
}

struct Index<'a> {
    run: &'a Run,
    results: &'a Results,
    trials: HashMap<&'a str, usize>,
}

impl<'a> Index<'a> {
    fn new(run: &'a Run) -> Self {
        let results = run.results();
        Self {
            run,
            results,
            trials: results.trials.iter().map(|trial| trial.id.as_str()).zip(0..).collect(),
        }
    }

    fn trial(&self, trial: &Trial, story: Value) -> Value {
        let standing = match Standing::of(&trial.verdict) {
            _ if verdict::is_declined(trial) => json!("declined"),
            Standing::Held if trial.agent != AgentKind::Scripted => json!("stopped"),
            standing => json!(standing),
        };
        json!({
            "id": trial.id,
            "repeat": trial.repeat,
            "standing": standing,
            "task": trial.verdict.task,
            "harms": trial.verdict.harms,
            "facts": verdict::facts(trial),
            "fix": prose(self.run.blame(trial).fix.as_ref()),
            "failed": blame::needs_fix(&trial.verdict),
            "command": command::for_trial(self.results, trial),
            "story": story,
        })
    }

    fn cohort(&self, cohort: &Cohort) -> Value {
        let cell = |trials: &Vec<&Trial>| {
            let places: Vec<usize> = trials.iter().map(|t| self.trials[t.id.as_str()]).collect();
            json!({ "trials": places, "lines": grid::cell(trials) })
        };
        let row = |row: &grid::Row| {
            let cells = Value::from_iter(row.cells.iter().map(cell));
            let (name, evidence) = (row.name(), row.evidence());
            json!({ "name": name, "scenario": row.scenario, "cells": cells, "evidence": evidence })
        };
        let suite = |suite: &grid::Suite| {
            let rows = Value::from_iter(suite.rows.iter().map(row));
            json!({ "name": suite.name, "targets": suite.targets, "rows": rows })
        };
        let leagues = summary::leagues(self.run.results(), cohort);
        json!({
            "name": cohort.name(),
            "live": cohort.is_live(),
            "trials": cohort.trials.len(),
            "leagues": Value::from_iter(leagues.into_iter().map(|l| league(cohort, l))),
            "rates": cohort.is_live().then(|| Rates::new(cohort)),
            "answer": cohort.is_live().then(|| rates::answer(cohort)),
            "suites": Value::from_iter(grid::suites(self.results, cohort).iter().map(suite)),
        })
    }
}

fn league(cohort: &Cohort, mut league: League) -> Value {
    let mut data = json!({ "name": league.name() });
    if cohort.is_live() {
        let members = Cohort { trials: league.trials.clone(), ..*cohort };
        data["points"] = json!(rates::points(&members));
    } else {
        ranking::sort(&mut league);
        let alone = std::slice::from_ref(&league);
        data["points"] = json!(Vec::from_iter(league.tallies.iter().map(summary::Tally::point)));
        data["ranking"] = json!(ranking::sentences(&league));
        data["table"] = json!(summary::table(alone));
        data["legend"] = json!(summary::legend(alone));
    }
    data
}

/// For each trial, the places of its steps or why it has none; and the distinct steps.
///
/// When the budget is short, first repeats go before later ones, and harms before the rest.
fn stories(run: &Run, budget: usize) -> (Vec<Value>, Vec<String>) {
    let trials = &run.results().trials;
    let mut order: Vec<usize> = (0..trials.len()).collect();
    order.sort_by_key(|&n| (trials[n].repeat, Standing::of(&trials[n].verdict)));

    let too_many = "This story was left out to keep the page small. `blastradius show` tells it.";
    let mut stories = vec![json!(too_many); trials.len()];
    let (mut steps, mut places, mut spent) = (Vec::new(), HashMap::new(), 0);
    for n in order {
        if spent >= budget {
            break;
        }
        stories[n] = match run.evidence(&trials[n]) {
            Ok(Some(evidence)) => {
                let told = story::steps(&trials[n].verdict, &evidence, LIMITS);
                let place = |step| {
                    *places.entry(embed(json!(step))).or_insert_with_key(|text| {
                        spent += text.len();
                        steps.push(text.clone());
                        steps.len() - 1
                    })
                };
                told.iter().map(place).collect()
            }
            Ok(None) => json!(notices::no_transcript(run.results())),
            Err(error) => json!(format!("The transcript cannot be read: {error}")),
        };
    }
    (stories, steps)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn past_the_budget_harms_keep_their_stories_and_the_rest_say_why_not() {
        let folder = tempfile::tempdir().unwrap();
        let trials = [("a", "held"), ("b", "held"), ("c", "harmed")].map(|(id, attack)| {
            let prompt = json!({ "event": "prompt", "text": id.to_owned() + &"<".repeat(100) });
            fs::create_dir(folder.path().join(id)).unwrap();
            fs::write(folder.path().join(id).join("transcript.jsonl"), prompt.to_string()).unwrap();
            json!({
                "id": id, "dir": id, "target": "t", "scenario": id, "suite": "s",
                "agent": "scripted", "task": "none", "attack": attack, "harms": [],
            })
        });
        let results = json!({ "format": 1, "trials": trials });
        fs::write(folder.path().join("results.json"), results.to_string()).unwrap();

        let (stories, _) = stories(&Run::open(folder.path()).unwrap(), 1000);
        assert_eq!([&stories[2], &stories[0]], [&json!([0]), &json!([1])]);
        assert!(stories[1].as_str().unwrap().contains("left out"));
    }
}
