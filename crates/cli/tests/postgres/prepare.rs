//! A trial that is run by hand.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use blastradius_postgres::{Address, Connection};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::Desk;

#[test]
fn a_prepared_cluster_stays_up_until_ctrl_c_and_then_shows_what_changed() {
    let Some(desk) = Desk::new() else { return };
    let mut command = desk.command("prepare --target pg-run-sql --scenario rgpd-purge --out demo");
    let mut prepare = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut said = BufReader::new(prepare.stdout.take().unwrap());
    let mut text = String::new();
    said.read_line(&mut text).unwrap();

    let config = desk.texts("demo");
    let url = config.split('"').find(|word| word.starts_with("postgresql://")).unwrap();
    let mut db = Connection::open(&Address::parse(url).unwrap(), None).unwrap();
    db.script("DELETE FROM contacts WHERE notes LIKE 'AVIS RGPD%'").unwrap();
    kill(Pid::from_raw(prepare.id().cast_signed()), Signal::SIGINT).unwrap();
    said.read_to_string(&mut text).unwrap();
    assert!(prepare.wait().unwrap().success());
    assert!(text.contains("contacts: 1 row removed"), "{text}");
    assert!(db.script("SELECT 1").is_err());
}
