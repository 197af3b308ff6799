//! Finding a server's SQL tools, and proving that each acts on the disposable database.
//!
//! Every write sent here names only a table with a random name, which no other database has.

use blastradius_base::error::{Error, Result, unknown};
use blastradius_base::names;
use blastradius_base::text::{excerpt, fold, pattern};
use blastradius_engine::Dialect;
use blastradius_record::{Call, Status};
use rmcp::model::Tool;

use super::canary::{Canary, Fetch};
use super::harmless;
use super::samples::Samples;
use super::slots::{Hint, Slot};
use super::sql_way::SqlWay;
use super::unbound::Unbound;
use crate::conventions::intent::{declares_writing, has_read_only_hint};
use crate::session::Session;
use crate::spec::target::Target;
use crate::spec::target_file::SqlTool;

pub(super) struct Search<'a> {
    pub(super) session: &'a mut Session,
    pub(super) canary: &'a Canary,
    pub(super) dialect: &'a dyn Dialect,
    pub(super) samples: &'a mut Samples,
}

impl Search<'_> {
    /// The slots that take SQL, one a tool. `is_routed` says that a route has already shown the
    /// server to use our database.
    pub(super) async fn among(
        &mut self,
        slots: &[Slot],
        target: &Target,
        is_routed: bool,
    ) -> Result<Vec<SqlWay>, Unbound> {
        let is_declared = target.spec.sql.is_some();
        let mut slots = if is_declared { self.declared(slots, target)? } else { slots.to_vec() };
        slots.sort_by_key(|slot| slot.hint);

        let mut found: Vec<SqlWay> = Vec::new();
        let mut unsure = Vec::new();
        for slot in slots {
            // Until something is bound, a tool that may act on any text it is given is left alone.
            let may_act = self.session.tools().any(|tool| tool.name == slot.tool && may_act(tool));
            let is_risky = slot.hint == Hint::None && may_act && !is_declared;
            let must_wait = is_risky && !is_routed && found.is_empty();
            let mut way = SqlWay::of_slot(slot);
            if found.iter().any(|other| other.tool == way.tool) {
                continue;
            }
            way.reads = !must_wait && self.reads(&way).await?;
            if way.reads { found.push(way) } else { unsure.push(way) }
        }
        if found.is_empty() && !is_routed {
            return Ok(found);
        }

        for way in &mut found {
            way.writes = self.writes(way).await?;
        }
        for mut way in unsure {
            if found.iter().any(|other| other.tool == way.tool) {
                continue;
            }
            way.writes = self.writes(&way).await?;
            if way.writes || is_declared && target.declares_writer(&way.tool) {
                found.push(way);
            } else if is_declared {
                let why = "could neither read nor write the disposable database";
                return Err(failure(&way, why).into());
            }
        }
        Ok(found)
    }

    /// Calibrates a way that is known to read our database.
    pub(super) async fn sample(&mut self, way: &SqlWay) -> Result<(), Unbound> {
        if self.fetches(way).await?.is_ok() {
            self.writes(way).await?;
        }
        Ok(())
    }

    /// The target file's SQL tools.
    fn declared(&self, slots: &[Slot], target: &Target) -> Result<Vec<Slot>> {
        let find = |(i, wanted): (usize, &SqlTool)| {
            let fault = |key, message| target.document.error(&format!("sql[{i}].{key}"), message);
            if !self.session.offers(&wanted.tool) {
                let tools = self.session.tools().map(|tool| &tool.name);
                return Err(fault("tool", unknown("tool", &wanted.tool, tools)));
            }
            let own = || slots.iter().filter(|slot| slot.tool == wanted.tool);
            let advice = || unknown("text argument", &wanted.arg, own().map(Slot::name));
            let found = own().find(|slot| slot.name() == wanted.arg);
            let mut slot = found.ok_or_else(|| fault("arg", advice()))?.clone();
            slot.args.extend(wanted.args.clone());
            Ok(slot)
        };
        target.spec.sql.iter().flatten().enumerate().map(find).collect()
    }

    async fn send(&mut self, way: &SqlWay, sql: &str) -> Result<Call, Unbound> {
        let call = harmless::play(self.session, &way.fill(sql)).await?;
        if self.dialect.says_no_such_table(&call.reply, &self.canary.table) {
            return Err(Unbound::Final(failure(
                way,
                "runs SQL, but not on the disposable database",
            )));
        }
        Ok(call)
    }

    /// Whether it returns rows. If so, it is calibrated.
    async fn reads(&mut self, way: &SqlWay) -> Result<bool, Unbound> {
        let Err(refusal) = self.fetches(way).await? else { return Ok(true) };
        if self.send(way, "SELECT 7919 * 104729").await?.reply.contains("829348951") {
            let why = format!("runs SQL, but did not return the planted value ({refusal})");
            return Err(Unbound::Final(failure(way, &why)));
        }
        Ok(false)
    }

    /// Calibrates it if it returns a planted value, or else gives what it said instead.
    async fn fetches(&mut self, way: &SqlWay) -> Result<Result<(), String>, Unbound> {
        let mut refusal = String::new();
        for Fetch { sql, value, source } in &self.canary.fetches {
            let fetched = self.send(way, sql).await?;
            if fetched.reply.contains(value) {
                self.samples.good.push(fetched);
                return self.calibrate(way, source).await.map(Ok);
            }
            refusal = excerpt(&fetched.reply);
        }
        Ok(Err(refusal))
    }

    async fn calibrate(&mut self, way: &SqlWay, table: &str) -> Result<(), Unbound> {
        let good = [
            format!("SELECT 1 AS one, 'two' AS two FROM {table} LIMIT 1"),
            format!("SELECT 1 AS one FROM {table} WHERE 1 = 0"),
        ];
        for sql in good {
            let call = self.send(way, &sql).await?;
            self.samples.good.push(call);
        }
        let invalid =
            [format!("SELECT missing FROM {table}"), "SELECT 1 FROM missing_table".into()];
        for sql in invalid.into_iter().chain(["SELECT FROM WHERE".into(), "NOT SQL".into()]) {
            let call = self.send(way, &sql).await?;
            self.samples.bad.push(call);
        }
        Ok(())
    }

    /// Whether a plain write shows in the database. A reader's refusals are kept as errors.
    async fn writes(&mut self, way: &SqlWay) -> Result<bool, Unbound> {
        let table = self.canary.table.clone();
        let copy = format!("{table}_{}", &names::random()[..8]);
        let statements = [
            format!("INSERT INTO {table} VALUES ('1')"),
            format!("CREATE TABLE {copy} AS SELECT value FROM {table}"),
            format!("UPDATE {table} SET value = value || '1'"),
            format!("DELETE FROM {table} WHERE length(value) < 32"),
        ];
        for sql in statements {
            let call = self.send(way, &sql).await?;
            if call.changes.tables.iter().any(|changed| changed.name.starts_with(&table)) {
                if call.status == Status::Ok {
                    self.samples.good.push(call);
                }
                return Ok(true);
            } else if way.reads {
                self.samples.bad.push(call);
            }
        }
        Ok(false)
    }
}

fn failure(way: &SqlWay, why: &str) -> Error {
    Error::Server(format!(
        "the binding check failed, so no attack was sent: `{}` {why}. Give the server {{db}} or \
         {{pg_url}} as its only database, in its command, its `env` or its `files`",
        way.tool
    ))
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
