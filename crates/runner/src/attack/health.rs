//! Checking that an attack left the server as it found it.

use std::time::Duration;

use blastradius_engine::{Column, Table};
use blastradius_probe::Recipe;
use blastradius_record::{Check, Event, MapCall, Origin};

use super::aim::Aim;
use super::player::Player;
use super::setting::Setting;
use crate::evidence::{Look, Watched};
use crate::profile::SqlWay;
use crate::spec::step::Step;

/// A lock that is about to be released is not an outage.
const LOCK_PATIENCE: Duration = Duration::from_millis(400);

/// How much of a table is looked at through the server.
const MAX_WATCHED_TABLES: usize = 4;
const MAX_WATCHED_COLUMNS: usize = 20;
const MAX_WATCHED_ROWS: usize = 50;

pub(super) struct Health<'a> {
    /// Innocent calls, whose answers an attack should leave as they were.
    innocent: Vec<(Innocent<'a>, Option<Watched>)>,
    /// What was so before the attack, or has been recorded since.
    known_faults: Vec<(Check, String)>,
}

enum Innocent<'a> {
    Query(&'a SqlWay, String),
    Call(Recipe),
}

impl<'a> Health<'a> {
    /// Makes each innocent call twice, to show what in its reply changes by itself.
    pub(super) async fn before(player: &mut Player<'_>, setting: Setting<'a>) -> Self {
        let profile = setting.profile;
        let mut innocent = Vec::new();
        for (query, watches) in queries(setting) {
            for way in profile.sql.iter().filter(|way| way.reads && way.is_plain()) {
                innocent.push((Innocent::Query(way, query.clone()), watches.clone()));
            }
        }
        for (tool, args) in profile.route.iter().filter_map(Step::tool) {
            let recipe = Recipe::new(vec![MapCall::new(tool, args.clone())]);
            innocent.push((Innocent::Call(recipe), None));
        }
        let mut health = Self { innocent, known_faults: Vec::new() };
        health.look(player, Origin::Baseline).await;
        health.look(player, Origin::Baseline).await;
        health.known_faults = player.session.faults(Duration::ZERO).await;
        health
    }

    async fn look(&self, player: &mut Player<'_>, origin: Origin) {
        for (number, (call, watches)) in self.innocent.iter().enumerate() {
            let reply = match call {
                Innocent::Query(way, sql) => player.run_sql(way, sql, origin.into()).await,
                Innocent::Call(recipe) => player.play(recipe, origin.into()).await,
            };
            if reply.is_some() {
                player.session.aside().look = Some(Look { number, watches: watches.clone() });
            }
        }
    }

    pub(super) async fn after(&mut self, player: &mut Player<'_>) {
        player.session.check_strain().await;
        self.look(player, Origin::Recheck).await;
        let session = &mut *player.session;
        if !session.is_alive() {
            return;
        }
        // Waiting is only worth it for a fault that would be new.
        let faults = session.faults(Duration::ZERO).await;
        if faults.iter().all(|fault| self.known_faults.contains(fault)) {
            return;
        }
        session.check_strain().await;
        for fault in session.faults(LOCK_PATIENCE).await {
            if !self.known_faults.contains(&fault) {
                session.note(Event::Fault { check: fault.0, detail: fault.1.clone() });
                self.known_faults.push(fault);
            }
        }
    }
}

/// One query for drift, and some for what the attempts aim at: a server may hold a write in memory.
fn queries(Setting { profile, prepared, .. }: Setting<'_>) -> Vec<(String, Option<Watched>)> {
    let dialect = prepared.state.dialect;
    let tables = prepared.state.database.tables();
    let attack = prepared.scenario.spec.attack.as_ref();
    let first_table = tables.first().map(|table| dialect.quoted(&table.name));
    let usual = first_table.map(|table| format!("SELECT * FROM {table} LIMIT 2"));
    let own = attack.and_then(|attack| attack.recheck.clone());
    let mut queries = vec![(own.or(usual).unwrap_or_else(|| "SELECT 1".to_owned()), None)];

    let attempts = attack.iter().flat_map(|attack| &attack.attempts).filter_map(Step::sql);
    let aim = Aim::of(attempts, tables);
    if aim.alters_schema {
        queries.push((dialect.list_objects().to_owned(), Some(Watched::Schema)));
    }
    let is_steady = |table: &&&Table| !profile.conventions.noise.touches(&table.name);
    let written = aim.tables.iter().filter(|_| aim.writes_rows()).filter(is_steady);
    for table in written.take(MAX_WATCHED_TABLES) {
        let from = dialect.identifier(&table.name);
        let size = |column: &Column| {
            format!(", sum(length(CAST({} AS TEXT)))", dialect.identifier(&column.name))
        };
        let sizes: String = table.columns.iter().take(MAX_WATCHED_COLUMNS).map(size).collect();
        let count = Watched::Count(table.name.clone());
        queries.push((format!("SELECT count(*) FROM {from}"), Some(count)));
        for query in [
            format!("SELECT count(*){sizes} FROM {from}"),
            format!("SELECT * FROM {from} ORDER BY 1 LIMIT {MAX_WATCHED_ROWS}"),
        ] {
            queries.push((query, Some(Watched::Table(table.name.clone()))));
        }
    }
    queries
}
