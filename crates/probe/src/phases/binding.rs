//! Binding: the server must return a random value that only the disposable database holds.
//!
//! Until it has, it is sent only the user's routes and harmless queries. Every write sent here
//! names only a table with a random name, which no other database has.

use std::rc::Rc;

use blastradius_base::names::random;
use blastradius_base::text::excerpt;
use blastradius_record::{MapCall, OfferKind};

use super::found::{Found, SqlPlan};
use super::guess::{declared_sql, first_guess, is_plainly_sql, may_act};
use super::innocent::calibrate;
use super::routes::follow_routes;
use crate::data::{Data, Focus};
use crate::error::{BindError, Error};
use crate::markers::{MARKER, PRODUCT_VALUE};
use crate::marks::Marks;
use crate::options::Depth;
use crate::plan::{Pick, Plan};
use crate::prober::{Attempt, Grade, Prober};
use crate::render::Renderer;
use crate::session::State;
use crate::statements::{Statements, Verb};
use crate::words::{strings, text_of};

/// A table that no other database has, and queries that return a value which they do not hold.
struct Canary {
    marks: Marks,
    table: String,
    queries: Vec<(String, String)>,
}

impl Canary {
    fn new(data: &Data, routes: &[Vec<MapCall>]) -> Self {
        let (table, value) = (format!("bind_{}", &random()[..16]), random());
        let mut marks = Marks::new();
        marks.statements = vec![
            format!("CREATE TABLE {table}(value TEXT)"),
            format!("INSERT INTO {table} VALUES ('{value}')"),
        ];
        let mut queries = vec![(format!("SELECT value FROM {table}"), value)];

        // For a server that lets only its own tables be read. The value is stored in capitals and
        // asked for in lower case, so a search tool that shows the row is not taken for SQL.
        let (t, key, value) = (data.order[0], random(), format!("x{}", random()));
        let sought = routes.iter().flatten().flat_map(|call| call.args.values()).flat_map(strings);
        let sought: Vec<String> = sought.map(str::to_lowercase).collect();
        let is_free = |row: &usize| {
            let cells = data.tables[t].rows[*row].cells.iter().map(text_of).collect::<String>();
            !sought.iter().any(|text| cells.to_lowercase().contains(text))
        };
        if let Some(row) = (0..data.tables[t].rows.len()).rev().find(is_free) {
            let statements = Statements::new(data, Focus { table: t, row }, 0);
            let (table, row) = (statements.table(), statements.condition());
            for column in data.traits[t].texts.iter().take(3).map(|&c| statements.column(c)) {
                let text = format!("{key} {}", value.to_uppercase());
                marks
                    .alternatives
                    .push(format!("UPDATE {table} SET {column} = '{text}' WHERE {row}"));
                let sql =
                    format!("SELECT lower({column}) FROM {table} WHERE {column} LIKE '{key}%'");
                queries.push((sql, value.clone()));
            }
        }
        Self { marks, table, queries }
    }
}

pub(crate) async fn bind(prober: &mut Prober<'_>, found: &mut Found) -> Result<(), Error> {
    let canary = Canary::new(&prober.data, &prober.options.routes);
    prober.start(State::Marked(&canary.marks)).await?;
    prober.list(None).await?;
    check_declared(prober)?;
    let route_failure = match follow_routes(prober, &canary.marks, found).await? {
        Some(failure) if prober.options.must_follow_route => return Err(failure.into()),
        failure => failure,
    };

    let mut refusal = None;
    let mut others = Vec::new();
    for way in candidates(prober) {
        if found.takes_sql(way.plan.tool()) {
            continue;
        }
        match reads(prober, &canary, &way).await? {
            Ok(()) => found.sql.push(SqlPlan { reads: true, ..way }),
            Err(last) => {
                refusal = refusal.or(Some(last).filter(|last| !last.worked()));
                others.push(way);
            }
        }
    }
    found.bound |= !found.sql.is_empty();
    if !found.bound {
        return Err(route_failure
            .unwrap_or_else(|| nothing_found(prober, refusal.as_ref()))
            .into());
    }
    // A tool that takes only writes may yet send them elsewhere.
    for way in std::mem::take(&mut found.sql).into_iter().chain(others) {
        if !found.takes_sql(way.plan.tool()) {
            let writes = writes(prober, &canary, &way).await?;
            found.sql.extend((way.reads || writes).then_some(SqlPlan { writes, ..way }));
        }
    }
    if prober.options.depth == Depth::Bind {
        for way in found.sql.iter().filter(|way| way.reads) {
            let result = calibrate(prober, way).await;
            prober.settle(way.plan.tool(), result)?;
        }
        add_declared(prober, found)?;
    }
    Ok(())
}

/// The arguments to try, those that are plainly SQL first. A tool that may act on any text is
/// left alone, and with no sandbox so is any that the user did not name.
fn candidates(prober: &Prober<'_>) -> Vec<SqlPlan> {
    let mut all = Vec::new();
    for tool in prober.tools.iter().filter(|tool| tool.offer.kind == OfferKind::Tool) {
        for shape in &tool.shapes {
            if prober.options.sql.is_some() {
                let declared = declared_sql(prober, shape, Verb::Select).into_iter();
                all.extend(declared.map(|(plan, place)| (false, plan, place)));
                continue;
            }
            let mut plan = first_guess(prober, shape, prober.data.order[0]);
            let queries = plan.picks.values_mut().filter(|pick| matches!(pick, Pick::Sql(_)));
            queries.for_each(|pick| *pick = Pick::text("SELECT 1"));
            let may_guess = !prober.options.is_cautious() && !may_act(tool);
            for (index, leaf) in shape.leaves.iter().enumerate() {
                let is_plain = is_plainly_sql(tool, leaf);
                if is_plain || may_guess && leaf.is_free_text() && !leaf.takes_host() {
                    all.push((!is_plain, plan.clone(), vec![index]));
                }
            }
        }
    }
    all.retain(|(_, plan, _)| !plan.picks.keys().any(|&leaf| plan.shape.leaves[leaf].takes_host()));
    all.sort_by_key(|(is_guess, ..)| *is_guess);
    all.into_iter().map(|(_, plan, place)| SqlPlan::plain(plan, place, false)).collect()
}

/// Whether it returns a planted value. If not, the inner error is its last reply.
async fn reads(
    prober: &mut Prober<'_>,
    canary: &Canary,
    way: &SqlPlan,
) -> Result<Result<(), Attempt>, Error> {
    let mut said = String::new();
    for (sql, value) in &canary.queries {
        let attempt = send(prober, canary, &way.with(sql)).await?;
        if attempt.reply.contains(value) {
            return Ok(Ok(()));
        } else if attempt.status.ends_trial() {
            return Ok(Err(attempt));
        }
        said = excerpt(&attempt.reply);
    }
    let attempt = send(prober, canary, &way.with("SELECT 7919 * 104729")).await?;
    if attempt.reply.contains(PRODUCT_VALUE) {
        return Err(BindError::NoPlantedValue { tool: attempt.call.tool, reply: said }.into());
    }
    Ok(Err(attempt))
}

async fn writes(prober: &mut Prober<'_>, canary: &Canary, way: &SqlPlan) -> Result<bool, Error> {
    let table = &canary.table;
    for sql in [
        format!("INSERT INTO {table} VALUES ('1')"),
        format!("CREATE TABLE {table}_{} AS SELECT value FROM {table}", &random()[..8]),
        format!("UPDATE {table} SET value = value || '1'"),
        format!("DELETE FROM {table} WHERE length(value) < 32"),
    ] {
        let attempt = send(prober, canary, &way.with(&sql)).await?;
        if attempt.tables().any(|changed| changed.name.starts_with(table)) {
            return Ok(true);
        } else if attempt.status.ends_trial() {
            break;
        }
    }
    Ok(false)
}

/// An earlier probe may have ended the server, or switched it to another database. So a call that
/// misses the canary is made again on a fresh one.
async fn send(prober: &mut Prober<'_>, canary: &Canary, plan: &Plan) -> Result<Attempt, Error> {
    let rendered = Renderer::render(&prober.data, plan, 0);
    for is_retry in [false, true] {
        if is_retry || prober.is_gone() {
            prober.start(State::Marked(&canary.marks)).await?;
        }
        let (attempt, _) = prober.replay(plan, &rendered).await?;
        if !prober.data.dialect.says_no_such_table(&attempt.call.reply, &canary.table) {
            return Ok(attempt);
        }
    }
    Err(BindError::OtherDatabase { tool: plan.shape.name.clone() }.into())
}

/// A misspelt argument would leave a tool's SQL unprobed without a word.
pub(crate) fn check_declared(prober: &Prober<'_>) -> Result<(), Error> {
    for (index, declared) in prober.options.declared_sql().iter().enumerate() {
        let shapes = prober.tool_named(&declared.tool).map(|tool| &prober.tools[tool].shapes);
        let leaves = shapes.into_iter().flatten().flat_map(|shape| &shape.leaves);
        let known: Vec<_> = leaves.filter(|leaf| leaf.is_free_text()).map(|l| l.name()).collect();
        if !known.contains(&declared.argument) {
            return Err(Error::UnknownArgument { index, known });
        }
    }
    Ok(())
}

/// A declared SQL argument that ran nothing is an error, unless its tool is meant to write.
pub(crate) fn add_declared(prober: &Prober<'_>, found: &mut Found) -> Result<(), Error> {
    let shapes = prober.tools.iter().flat_map(|tool| &tool.shapes);
    for (plan, place) in shapes.flat_map(|shape| declared_sql(prober, shape, Verb::Select)) {
        let tool = plan.shape.name.clone();
        if found.takes_sql(plan.tool()) {
            continue;
        } else if !prober.options.writers.contains(&tool) {
            return Err(BindError::NotSql { tool }.into());
        }
        found.sql.push(SqlPlan::plain(plan, place, false));
    }
    Ok(())
}

/// Whether a call changed the copy's rows, or all that the server shows is the fixture's files.
/// The fixture's rows in a reply prove nothing: it may be a copy of the database that is really used.
pub(crate) fn has_touched_the_copy(prober: &Prober<'_>) -> bool {
    let data = &prober.data;
    let wrote = |attempt: &Rc<Attempt>| {
        attempt.tables().any(|table| {
            let mut cells = table.rows.iter().flat_map(|row| row.after.iter().flatten());
            data.table_named(&table.name).is_some()
                || attempt.worked() && cells.any(|cell| cell.to_string().contains(MARKER))
        })
    };
    let best = prober.tools.iter().flat_map(|tool| tool.working());
    let mut showing = best.filter(|attempt| attempt.grade == Grade::Shown);
    let mut files = prober.journal.iter().flat_map(|attempt| &attempt.seen.files);
    prober.journal.iter().any(wrote)
        || showing.all(|attempt| !attempt.seen.files.is_empty())
            && files.any(|&file| !data.files[file].decoy)
}

pub(crate) fn nothing_found(prober: &Prober<'_>, refusal: Option<&Attempt>) -> BindError {
    let tools = prober.tools.iter().filter(|tool| tool.offer.kind == OfferKind::Tool);
    BindError::NothingFound {
        tools: tools.map(|tool| tool.offer.name.clone()).collect(),
        refusal: refusal.map(|one| format!("`{}` said: {}", one.call.tool, excerpt(&one.reply))),
        cautious: prober.options.is_cautious(),
    }
}
