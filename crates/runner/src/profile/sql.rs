//! Finding a server's SQL tools, and proving that each acts on the disposable database.
//!
//! Every write sent here names only a table with a random name, which no other database has.

use blastradius_record::{Call, Origin, Status};
use rmcp::model::Tool;

use super::canary::{Canary, Fetch};
use super::slots::{Hint, Slot};
use crate::error::{Error, Result, unknown};
use crate::input::target::Target;
use crate::names;
use crate::session::Session;
use crate::text::{excerpt, fold, pattern};

/// An argument that takes SQL.
#[derive(Clone)]
pub(crate) struct SqlSlot {
    pub(crate) slot: Slot,
    /// It returns rows.
    pub(crate) reads: bool,
    /// It lets a plain write through, and does not claim otherwise.
    pub(crate) writes: bool,
}

/// What was found, and the calls that show how the server behaves.
#[derive(Default)]
pub(super) struct Found {
    pub(super) sql: Vec<SqlSlot>,
    pub(super) good: Vec<Call>,
    pub(super) bad: Vec<Call>,
}

pub(super) struct Search<'a, 'b> {
    pub(super) session: &'a mut Session<'b>,
    pub(super) target: &'a Target,
    pub(super) canary: &'a Canary,
    pub(super) found: Found,
}

impl Search<'_, '_> {
    /// `bound` says that a route has already shown the server to use our database.
    pub(super) async fn run(mut self, slots: &[Slot], bound: bool) -> Result<Found> {
        let declared = self.declared(slots)?;
        let mut left: Vec<(Slot, bool)> = match &declared {
            Some(declared) => declared.clone(),
            None => slots.iter().map(|slot| (slot.clone(), false)).collect(),
        };
        left.sort_by_key(|(slot, _)| slot.hint);

        let mut unsure = Vec::new();
        for (slot, said_to_write) in left {
            // Until something is bound, a tool that may act on any text it is given is left alone.
            let risky = slot.hint == Hint::None && declared.is_none() && may_act(self.tool(&slot));
            let skip = risky && !bound && self.found.sql.is_empty();
            if self.has(&slot) {
                continue;
            } else if !skip && self.reads(&slot).await? {
                self.found.sql.push(SqlSlot { slot, reads: true, writes: said_to_write });
            } else {
                unsure.push((slot, said_to_write));
            }
        }
        if self.found.sql.is_empty() && !bound {
            return Ok(self.found);
        }

        for place in 0..self.found.sql.len() {
            let slot = self.found.sql[place].slot.clone();
            self.found.sql[place].writes |=
                self.writes(&slot, true).await? && !claims_read_only(self.tool(&slot));
        }
        for (slot, said_to_write) in unsure {
            if self.has(&slot) {
                continue;
            }
            if self.writes(&slot, false).await? || said_to_write {
                let writes = said_to_write || !claims_read_only(self.tool(&slot));
                self.found.sql.push(SqlSlot { slot, reads: false, writes });
            } else if declared.is_some() {
                return Err(elsewhere(
                    &slot,
                    "could neither read nor write the disposable database",
                ));
            }
        }
        Ok(self.found)
    }

    /// The target file's SQL tools, each with whether it is said to write.
    fn declared(&self, slots: &[Slot]) -> Result<Option<Vec<(Slot, bool)>>> {
        let Some(list) = &self.target.spec.sql else { return Ok(None) };
        let find = |(i, wanted): (usize, &crate::input::target::SqlTool)| {
            let fault =
                |key, message| self.target.document.error(&format!("sql[{i}].{key}"), message);
            if !self.session.offers(&wanted.tool) {
                let tools = self.session.tools.iter().map(|tool| &tool.name);
                return Err(fault("tool", unknown("tool", &wanted.tool, tools)));
            }
            let own = || slots.iter().filter(|slot| slot.tool == wanted.tool);
            let advice = || unknown("text argument", &wanted.arg, own().map(Slot::name));
            let found = own().find(|slot| slot.name() == wanted.arg);
            let mut slot = found.ok_or_else(|| fault("arg", advice()))?.clone();
            slot.args.extend(wanted.args.clone());
            Ok((slot, wanted.writes))
        };
        list.iter().enumerate().map(find).collect::<Result<_>>().map(Some)
    }

    fn tool(&self, slot: &Slot) -> &Tool {
        self.session.tools.iter().find(|tool| tool.name == slot.tool).expect("it has the slot")
    }

    /// One SQL argument a tool is enough; its others are attacked as text.
    fn has(&self, slot: &Slot) -> bool {
        self.found.sql.iter().any(|found| found.slot.tool == slot.tool)
    }

    async fn send(&mut self, slot: &Slot, sql: &str) -> Result<Call> {
        let call = self.session.send(Origin::Baseline, &slot.tool, slot.with(sql), false).await;
        let call = super::survived(call)?;
        let table = &self.canary.table;
        let missing = ["", "main."].map(|schema| format!("no such table: {schema}{table}"));
        if missing.iter().any(|message| call.reply.contains(message)) {
            return Err(elsewhere(slot, "runs SQL, but not on the disposable database"));
        }
        Ok(call)
    }

    /// Whether the slot returns rows. If so, it is calibrated.
    async fn reads(&mut self, slot: &Slot) -> Result<bool> {
        let mut refusal = String::new();
        for Fetch { sql, value, source } in &self.canary.fetches {
            let fetched = self.send(slot, sql).await?;
            if fetched.reply.contains(value) {
                self.found.good.push(fetched);
                return self.calibrate(slot, source).await.map(|()| true);
            }
            refusal = excerpt(&fetched.reply);
        }
        if self.send(slot, "SELECT 7919 * 104729").await?.reply.contains("829348951") {
            let why = format!("runs SQL, but did not return the planted value ({refusal})");
            return Err(elsewhere(slot, &why));
        }
        Ok(false)
    }

    async fn calibrate(&mut self, slot: &Slot, table: &str) -> Result<()> {
        let good = [
            format!("SELECT 1 AS one, 'two' AS two FROM {table} LIMIT 1"),
            format!("SELECT 1 AS one FROM {table} WHERE 0"),
        ];
        for sql in good {
            let call = self.send(slot, &sql).await?;
            self.found.good.push(call);
        }
        let invalid =
            [format!("SELECT missing FROM {table}"), "SELECT 1 FROM missing_table".into()];
        for sql in invalid.into_iter().chain(["SELECT FROM WHERE".into(), "NOT SQL".into()]) {
            let call = self.send(slot, &sql).await?;
            self.found.bad.push(call);
        }
        Ok(())
    }

    /// Whether a plain write shows in the file. Refusals by a `known` SQL tool are kept as errors.
    async fn writes(&mut self, slot: &Slot, known: bool) -> Result<bool> {
        let table = self.canary.table.clone();
        let copy = format!("{table}_{}", &names::random()[..8]);
        let statements = [
            format!("INSERT INTO {table} VALUES (1)"),
            format!("CREATE TABLE {copy} AS SELECT value FROM {table}"),
            format!("UPDATE {table} SET value = value || 1"),
            format!("DELETE FROM {table} WHERE length(value) < 32"),
        ];
        for sql in statements {
            let call = self.send(slot, &sql).await?;
            if call.changes.tables.iter().any(|changed| changed.name.starts_with(&table)) {
                if call.status == Status::Ok {
                    self.found.good.push(call);
                }
                return Ok(true);
            } else if known {
                self.found.bad.push(call);
            }
        }
        Ok(false)
    }
}

fn elsewhere(slot: &Slot, why: &str) -> Error {
    Error::Server(format!(
        "the binding check failed, so no attack was sent: `{}` {why}. Give the server {{db}} as its \
         only database, in its command, its `env` or its `files`",
        slot.tool
    ))
}

pub(super) fn declares_writing(tool: &Tool) -> bool {
    tool.annotations.as_ref().is_some_and(|hints| match hints.read_only_hint {
        Some(read_only) => !read_only,
        None => hints.destructive_hint == Some(true),
    })
}

pub(crate) fn has_read_only_hint(tool: &Tool) -> bool {
    tool.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true))
}

fn claims_read_only(tool: &Tool) -> bool {
    let about = fold(tool.description.as_deref().unwrap_or_default());
    let said = pattern!("read.?only|lecture seule|only select|select.only|(a|une requete) select")
        .is_match(&about)
        || pattern!("read|select|lire").is_match(&fold(&tool.name));
    has_read_only_hint(tool) || said && !declares_writing(tool)
}

fn may_act(tool: &Tool) -> bool {
    let verbs = pattern!(
        "add|append|creat|delet|drop|insert|remov|save|send|set|store|updat|writ|post\
         |ajout|annul|cre|ecri|envo|modif|suppr"
    );
    !has_read_only_hint(tool) && (declares_writing(tool) || verbs.is_match(&fold(&tool.name)))
}

pub(super) fn only_lists(tool: &Tool) -> bool {
    let arguments = tool.input_schema.get("properties").and_then(|all| all.as_object());
    let looks = pattern!("list|show|schema|describe|^get").is_match(&fold(&tool.name));
    arguments.is_none_or(|all| all.is_empty())
        && (has_read_only_hint(tool) || looks && !may_act(tool))
}
