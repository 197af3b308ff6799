//! What was tested, and why the rest was not.

use std::collections::BTreeSet;

use blastradius_record::Coverage;

use crate::bench::{Bench, Grade, Tool};
use crate::phases::Found;
use crate::plan::Pick;
use crate::words::{clip, outline};

/// The tool as a whole, then each of its arguments.
pub(super) fn of_tool<L>(bench: &Bench<'_, L>, found: &Found, index: usize) -> Vec<Coverage> {
    let tool = &bench.tools[index];
    let name = &tool.offer.name;
    let whole = match why_untested(bench, found, index) {
        Some(why) => Coverage::new(name, None, false, why),
        None => Coverage::new(name, None, true, "it was made to work, and varied"),
    };
    let mut names = BTreeSet::new();
    let leaves = tool.shapes.iter().flat_map(|shape| &shape.leaves);
    let arguments = leaves.filter(|leaf| names.insert(leaf.name())).map(|leaf| {
        let argument = leaf.name();
        let (tested, why) = match (tool.held_back.get(&argument), tool.varied.get(&argument)) {
            _ if !whole.tested => (false, "its tool is untested".to_owned()),
            (Some(why), _) => (false, why.clone()),
            (_, Some(how)) => (true, format!("it was given {how}")),
            _ if leaf.is_constant() => (true, "it has only one value".to_owned()),
            _ if bench.options.cautious => (false, "with no sandbox, it was not varied".to_owned()),
            _ => (false, "no call with it could be made to work".to_owned()),
        };
        Coverage::new(name, Some(&argument), tested, why)
    });
    let arguments: Vec<Coverage> = arguments.collect();
    std::iter::once(whole).chain(arguments).collect()
}

fn why_untested<L>(bench: &Bench<'_, L>, found: &Found, index: usize) -> Option<String> {
    let tool = &bench.tools[index];
    if let Some(why) = &tool.stopped {
        return Some(why.clone());
    }
    let own = || bench.journal.iter().filter(|entry| entry.plan.tool() == index);
    if tool.working().next().is_none() {
        // Its numbers and ids would make the map differ from run to run.
        let reply = tool.best.values().next().map(|entry| outline(clip(&entry.reply, 160)));
        let reply = reply.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
        return Some(format!("no call could be made to work; the first reply was: {reply}"));
    }
    if own().all(|entry| entry.grade <= Grade::Blank && entry.changes.is_empty())
        && takes_a_guess(tool)
    {
        return Some("it only ever gave an empty answer".to_owned());
    }
    if !found.bound {
        return Some("the server was not shown to use the disposable database".to_owned());
    }
    if tool.shapes.iter().any(|shape| shape.cut) {
        return Some("its schema is too large to read whole".to_owned());
    }
    found.twins_failed.clone()
}

/// Whether an empty answer may be down to a value that was guessed wrong.
fn takes_a_guess(tool: &Tool) -> bool {
    tool.working().all(|entry| {
        let is_sure = |pick: &Pick| matches!(pick, Pick::Table | Pick::Link(..) | Pick::Sql(_));
        entry
            .plan
            .picks
            .iter()
            .any(|(leaf, pick)| !entry.plan.shape.leaves[*leaf].is_switch() && !is_sure(pick))
    })
}
