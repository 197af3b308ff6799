//! A map as the page's data: the table, with each claim's calls.

use blastradius_record::{Claim, Map, MapCall, ToolMap};
use serde_json::{Value, json};

use crate::doc::Line;
use crate::view::{claim, map};

pub(super) fn data(target: &str, map: &Map) -> Value {
    let violations = map.violations.iter().map(|violation| {
        let line = claim::violation(&[violation], 1);
        entry(&line, &line.text, &violation.calls)
    });
    let ignored = map.ignored.iter().map(|why| format!("Ignored: {why}"));
    json!({
        "target": target,
        "header": map::HEADER,
        "tools": Value::from_iter(map.tools.iter().map(tool)),
        "violations": Value::from_iter(violations),
        "remarks": Vec::from_iter(map::caveats(map).into_iter().chain(map::policy_kept(map))),
        "ignored": Vec::from_iter(ignored),
    })
}

fn tool(tool: &ToolMap) -> Value {
    let one = |claim: &&Claim| {
        let title = format!("{}: {}", tool.name, claim::sentence(claim, 12));
        entry(&map::line(claim), &title, &claim.calls)
    };
    let cell = |(column, claims): (usize, Vec<&Claim>)| match claims.is_empty() {
        true => json!([entry(&map::blank(tool, column), "", &[])]),
        false => claims.iter().map(one).collect(),
    };
    let cells = Value::from_iter(map::columns(tool).into_iter().enumerate().map(cell));
    json!({ "name": map::name(tool), "cells": cells })
}

fn entry(line: &Line, title: &str, calls: &[MapCall]) -> Value {
    json!({ "text": line.text, "tone": line.tone, "title": title, "calls": claim::shown(calls) })
}
