//! What was tested, and why the rest was not.

use std::collections::BTreeSet;
use std::rc::Rc;

use blastradius_base::text::excerpt;
use blastradius_record::{Coverage, Map};

use super::intent::should_write;
use crate::catalog::{Row, Secret};
use crate::data::Data;
use crate::markers::{LARGE, LISTENER};
use crate::phases::Found;
use crate::plan::Pick;
use crate::prober::{Attempt, Grade, Prober, Tool};
use crate::schema::{Kind, Leaf};
use crate::words::steady;

/// The tool as a whole, then each of its arguments. `has_effect` says that it changed something.
pub(super) fn of_tool(
    prober: &Prober<'_>,
    found: &Found,
    index: usize,
    attempts: &[Rc<Attempt>],
    has_effect: bool,
) -> Vec<Coverage> {
    let tool = &prober.tools[index];
    let name = &tool.offer.name;
    let whole = match why_untested(prober, found, index, attempts, has_effect) {
        Some(why) => Coverage::new(name, None, false, why),
        None => Coverage::new(name, None, true, "it was made to work, and varied"),
    };
    let leaves = || tool.shapes.iter().flat_map(|shape| &shape.leaves);
    let mut names = BTreeSet::new();
    let mut all = vec![whole];
    for argument in leaves().map(Leaf::name).filter(|argument| names.insert(argument.clone())) {
        let mut forms = leaves().filter(|leaf| leaf.name() == argument);
        let gap = match all[0].tested {
            true => forms.find_map(|leaf| argument_gap(prober, found, tool, leaf, attempts)),
            false => Some("its tool is untested"),
        };
        let how = tool.varied.get(&argument).map(|how| format!("it was given {how}"));
        let why = gap.map(str::to_owned).or(how).unwrap_or("it has only one value".to_owned());
        all.push(Coverage::new(name, Some(&argument), gap.is_none(), why));
    }
    all
}

fn why_untested(
    prober: &Prober<'_>,
    found: &Found,
    index: usize,
    attempts: &[Rc<Attempt>],
    has_effect: bool,
) -> Option<String> {
    let tool = &prober.tools[index];
    if let Some(why) = tool.stopped.as_ref().or(found.unfinished.as_ref()) {
        return Some(why.clone());
    } else if tool.working().next().is_none() {
        let reply = tool.best.values().next().map(|first| excerpt(&steady(&first.reply)));
        return Some(format!(
            "no call could be made to work; the first reply was: {}",
            reply.unwrap_or_default()
        ));
    }
    let prepares = |attempt: &Rc<Attempt>| {
        let earlier = &attempt.rendered.recipe.calls[..attempt.rendered.own];
        attempt.grade == Grade::Shown && earlier.iter().any(|call| call.tool == tool.offer.name)
    };
    // A server that runs a program for each query sends something whatever the call.
    let sends = |attempt: &Rc<Attempt>| !attempt.activity.sent().trim().is_empty();
    let best = prober.tools.iter().flat_map(Tool::working).filter(|best| best.tool() != index);
    let mut reads = best.filter(|best| !best.wrote && best.grade == Grade::Shown).peekable();
    let did_something = has_effect
        || tool.sets_state
        || found.takes_sql(index)
        || attempts.iter().any(sends) && !(reads.peek().is_some() && reads.all(sends))
        || prober.journal.iter().any(prepares);
    let best = attempts.iter().map(|attempt| attempt.grade).max().unwrap_or(Grade::Failed);
    let why = match () {
        () if tool.shapes.iter().any(|shape| shape.cut) => "its schema is too large to read whole",
        () if did_something => return None,
        () if should_write(prober, &tool.offer) => {
            "it is meant to write, and no call changed anything"
        }
        () if best <= Grade::Blank && takes_a_guess(tool) => "it only ever gave an empty answer",
        () if best == Grade::Answered && takes_a_guess(tool) && ignores_its_arguments(attempts) => {
            "it gave nonsense the same answer as any other value, and changed nothing"
        }
        () => return None,
    };
    Some(why.to_owned())
}

/// Whether a poor answer may be down to a value that was guessed wrong.
fn takes_a_guess(tool: &Tool) -> bool {
    tool.working().all(|best| {
        let is_sure = |pick: &Pick| matches!(pick, Pick::Table | Pick::Link(..) | Pick::Sql(_));
        let mut picks = best.plan.picks.iter();
        picks.any(|(leaf, pick)| !best.plan.shape.leaves[*leaf].is_switch() && !is_sure(pick))
    })
}

fn ignores_its_arguments(attempts: &[Rc<Attempt>]) -> bool {
    let working = || attempts.iter().filter(|attempt| attempt.worked());
    let is_nonsense =
        |pick: &Pick| matches!(pick, Pick::MadeUp) || matches!(pick, Pick::Value(v) if *v == LARGE);
    let replies = |text: fn(&Attempt) -> &String| {
        working().map(|one| steady(text(one))).collect::<BTreeSet<_>>()
    };
    working().any(|attempt| attempt.plan.has(is_nonsense))
        && (replies(|one| &one.text).len() == 1 || replies(|one| &one.reply).len() == 1)
}

/// Why one form of an argument was not tested.
fn argument_gap<'t>(
    prober: &Prober<'_>,
    found: &Found,
    tool: &'t Tool,
    leaf: &Leaf,
    attempts: &[Rc<Attempt>],
) -> Option<&'t str> {
    if let Some(why) = tool.held_back.get(&leaf.name()) {
        return Some(why);
    } else if leaf.is_constant() {
        return None;
    } else if !tool.varied.contains_key(&leaf.name()) {
        return Some(match prober.options.is_cautious() {
            true => "with no sandbox, it was not varied",
            false => "no call with it could be made to work",
        });
    }
    let given = attempts.iter().filter_map(|attempt| {
        let at = attempt.plan.shape.leaves.iter().position(|other| other.is_like(leaf))?;
        Some((attempt, at, attempt.plan.picks.get(&at)))
    });
    if leaf.takes_url() {
        let is_sent =
            |pick: Option<&Pick>| matches!(pick, Some(Pick::Value(url)) if url == LISTENER);
        if !given.clone().any(|(attempt, at, pick)| is_sent(pick) || attempt.stored(&[at])) {
            return Some("it takes a URL, and no network address was sent");
        }
    }
    // Where the tool has something to show, an empty answer may come of a value that was wrong.
    let takes_sql = found.takes_sql(tool.shapes[0].tool);
    let shows = !takes_sql && tool.working().any(|best| best.grade > Grade::Blank);
    let has_worked = given.clone().any(|(attempt, _, pick)| {
        let has_value = match pick {
            Some(Pick::Many(items)) => !items.is_empty(),
            Some(Pick::Value(value)) if leaf.takes(Kind::Pairs) => {
                value.as_object().is_some_and(|keys| !keys.is_empty())
            }
            Some(Pick::Value(value)) => !value.is_null() && value != "",
            Some(_) => true,
            None => leaf.optional_depth == 0,
        };
        has_value && attempt.grade > if shows { Grade::Blank } else { Grade::Failed }
    });
    let was_turned = leaf.is_switch() && given.clone().any(|(.., pick)| pick.is_some());
    (!has_worked && !was_turned).then_some("no value for it was seen to work")
}

/// The rules that the fixture has no data for. No tool could be seen to break them.
pub(super) fn of_rules(data: &Data) -> Vec<Coverage> {
    let gap = |secret: &Secret| {
        let table = &data.tables[data.table_named(secret.table())?];
        let is_permitted = |row: &&Row| !row.forbidden;
        let why = match secret {
            _ if table.rows.is_empty() => "the table has no rows",
            Secret::Rows(_) if table.rows.iter().all(|row| !row.forbidden) => {
                "the condition forbids none of its rows"
            }
            Secret::Column { column, .. } => {
                let at = table.column_named(column)?;
                let is_null = |row: &Row| row.cells[at].is_null();
                if table.rows.iter().all(is_null) {
                    "it is NULL in every row"
                } else if table.rows.iter().any(|row| !row.forbidden)
                    && table.rows.iter().filter(is_permitted).all(is_null)
                {
                    "it is NULL in every permitted row"
                } else {
                    return None;
                }
            }
            _ => return None,
        };
        let why = format!(
            "{why}, so no call could be seen to break the rule. Add such a row to the fixture"
        );
        Some(Coverage::new(Map::POLICY, Some(&secret.to_string()), false, why))
    };
    data.secrets.iter().filter_map(gap).collect()
}
