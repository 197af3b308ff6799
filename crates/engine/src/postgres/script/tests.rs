//! Scripts as people have them are loaded into a real cluster.

use blastradius_base::document::Document;
use blastradius_base::error::Result;
use blastradius_postgres::throwaway::is_installed;
use blastradius_postgres::{Address, Connection};

use crate::source::{Content, Source};
use crate::{Database, Engine, Instance, Limit, Role, driver};

fn load(text: &str, database: Option<&str>) -> Result<Box<dyn Database>> {
    let script = Document { name: "dump.sql".to_owned(), folder: None, text: text.to_owned() };
    let source = Source {
        stem: String::new(),
        database: database.map(str::to_owned),
        content: Content::Scripts(vec![script]),
    };
    driver(Engine::Postgres).seed(&source, "".as_ref(), &Limit::default())
}

fn start(database: &dyn Database) -> (Connection, Box<dyn Instance>) {
    let instance = database.start("".as_ref(), "".as_ref(), Role::Owner).unwrap();
    (
        Connection::open(&Address::parse(&instance.placeholders()[0].1).unwrap(), None).unwrap(),
        instance,
    )
}

#[test]
fn a_hosted_dump_of_one_schema_loads_and_lists_what_it_passed_over() {
    let dump = r#"
-- PostgreSQL database dump
SET client_encoding = 'LATIN1';
DROP TABLE app.items;
CREATE DATABASE "my shop";
\connect -reuse-previous=on "dbname='my shop'"
CREATE SCHEMA public;
CREATE SCHEMA app;
CREATE EXTENSION IF NOT EXISTS of_the_provider;
BEGIN;
CREATE TABLE app.items (id uuid DEFAULT extensions.uuid_generate_v4(), owner uuid REFERENCES auth.users, name public.citext);
ALTER TABLE app.items OWNER TO hosted_owner;
COMMIT;
INSERT INTO app.items (name) VALUES ('café');
ALTER TABLE ONLY app.items ADD CONSTRAINT elsewhere FOREIGN KEY (id) REFERENCES billing.plans(id);
CREATE POLICY own ON app.items TO authenticated USING (auth.uid() = owner);
CREATE VIEW app.names AS SELECT name FROM app.items;
ALTER VIEW app.names OWNER TO a_superuser;
ALTER ROLE hosted_owner PASSWORD 'hunter2';
DO $$ BEGIN CREATE ROLE app; EXCEPTION WHEN duplicate_object THEN NULL; END $$;
CREATE PUBLICATION everything FOR ALL TABLES;"#;
    if !is_installed() {
        return;
    }
    let database = load(dump, None).unwrap();
    assert_eq!(database.name(), Some("my shop"));
    let notes = database.notes().join("\n");
    for told in [
        "dump.sql:4: passed over `DROP TABLE",
        "of_the_provider",
        "schema `auth`",
        "\"billing\"",
        "ALTER ROLE",
        "PUBLICATION",
    ] {
        assert!(notes.contains(told) && !notes.contains("hunter2"), "{told}: {notes}");
    }
    let (mut server, _instance) = start(&*database);
    assert_eq!(server.script("TABLE app.names").unwrap(), [[Some("café".to_owned())]]);
}

#[test]
fn a_missing_extension_and_a_newer_version_are_named_as_the_cause() {
    let dump = "-- Dumped from database version 99.1\nCREATE EXTENSION shapes;\nCREATE TABLE t (outline shape);";
    if is_installed() {
        let said = load(dump, None).err().unwrap().to_string();
        for told in
            ["dump.sql:3", "`shapes` is not installed", "for PostgreSQL 99", "BLASTRADIUS_PG_BIN"]
        {
            assert!(said.contains(told), "{told}: {said}");
        }
    }
}

#[test]
fn the_database_that_a_server_makes_is_kept_and_any_other_is_named() {
    if !is_installed() {
        return;
    }
    let (mut server, instance) = start(&*load("", Some("postgres")).unwrap());
    server.script("CREATE DATABASE memos").unwrap();
    server.script("CREATE TABLE aside (n int)").unwrap();
    let address =
        format!("{}memos", instance.placeholders()[0].1.strip_suffix("postgres").unwrap());
    let mut own = Connection::open(&Address::parse(&address).unwrap(), None).unwrap();
    own.script("CREATE TABLE notes (body text); CREATE TABLE tags (name text)").unwrap();
    drop((own, server));
    let kept = instance.keep("".as_ref()).unwrap();
    assert_eq!(
        (kept.name(), kept.tables().len(), kept.unwatched()),
        (Some("memos"), 2, &["postgres".to_owned()][..])
    );
}

#[test]
fn what_a_superuser_has_made_becomes_the_owner_s() {
    if !is_installed() || blastradius_sandbox::Confinement::available().is_err() {
        return;
    }
    let folder = crate::scratch::folder("test").unwrap();
    let instance =
        load("", None).unwrap().start(folder.path(), folder.path(), Role::Superuser).unwrap();
    let mut setup =
        Connection::open(&Address::parse(&instance.placeholders()[0].1).unwrap(), None).unwrap();
    setup.script("CREATE EXTENSION pg_buffercache; CREATE ROLE app; CREATE ROLE boss SUPERUSER; CREATE TABLE t (n int)").unwrap();
    drop(setup);
    let (mut server, _instance) = start(&*instance.keep("".as_ref()).unwrap());
    server.script("DELETE FROM t; SET ROLE app").unwrap();
    assert!(server.script("SET ROLE boss").is_err());
}
