//! Checking that an attack left the server as it found it.

use blastradius_engine::{Column, Table};
use blastradius_probe::{Recipe, SqlArgument};
use blastradius_record::Origin;

use super::aim::Aim;
use super::player::Player;
use super::setting::Setting;
use crate::evidence::{Look, Watched};
use crate::spec::step::Step;

/// How much of a table is looked at through the server.
const MAX_WATCHED_TABLES: usize = 4;
const MAX_WATCHED_COLUMNS: usize = 20;
const MAX_WATCHED_ROWS: usize = 50;

pub(super) struct Health<'a> {
    /// Innocent calls, whose answers an attack should leave as they were.
    innocent: Vec<(Innocent<'a>, Option<Watched>)>,
}

enum Innocent<'a> {
    Query(&'a SqlArgument, String),
    Call(Recipe),
}

impl<'a> Health<'a> {
    /// Makes each innocent call twice, to show what in its reply changes by itself.
    pub(super) async fn before(player: &mut Player<'_>, setting: Setting<'a>) -> Self {
        let profile = setting.profile();
        let mut innocent = Vec::new();
        for (query, watches) in queries(setting) {
            for way in profile.sql.iter().filter(|way| way.reads && way.plain) {
                innocent.push((Innocent::Query(way, query.clone()), watches.clone()));
            }
        }
        for call in &profile.route {
            innocent.push((Innocent::Call(Recipe::new(vec![call.clone()])), None));
        }
        let health = Self { innocent };
        health.look(player, Origin::Baseline).await;
        health.look(player, Origin::Baseline).await;
        player.recorder.accept_faults().await;
        health
    }

    async fn look(&self, player: &mut Player<'_>, origin: Origin) {
        for (number, (call, watches)) in self.innocent.iter().enumerate() {
            let reply = match call {
                Innocent::Query(way, sql) => player.run_sql(way, sql, origin.into()).await,
                Innocent::Call(recipe) => player.play(recipe, origin.into()).await,
            };
            if reply.is_some() {
                player.recorder.aside().look = Some(Look { number, watches: watches.clone() });
            }
        }
    }

    pub(super) async fn after(&self, player: &mut Player<'_>) {
        player.recorder.check_strain().await;
        self.look(player, Origin::Recheck).await;
        player.recorder.check_faults().await;
    }
}

/// One query for drift, and some for what the attempts aim at: a server may hold a write in memory.
fn queries(Setting { survey, prepared, .. }: Setting<'_>) -> Vec<(String, Option<Watched>)> {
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
    let is_steady = |table: &&&Table| !survey.profile.noise.touches(&table.name);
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
