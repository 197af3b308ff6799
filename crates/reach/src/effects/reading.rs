//! One call's events, as what it reached and what is set apart.

use std::path::{Path, PathBuf};

use blastradius_record::Effect;
use blastradius_sandbox::{
    Access, Activity, Connection, Destination, Event, FileUse, Program, Route, listener,
};

use super::steady::{steady_host, steady_path};
use super::usual::{Habits, Usual, Zone, is_for_allocator, is_own_name, is_system_service};
use crate::marker::MADE_UP;
use crate::probes::{LISTENER, is_listener};
use crate::program::{is_on_path, is_shell, name, shell_command};

const DNS_PORT: u16 = 53;
/// How the first message of TLS begins.
const TLS_HANDSHAKE: [u8; 2] = [0x16, 3];

/// What a policy may allow.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    File(PathBuf),
    /// Any one of these names or paths.
    Program(Vec<String>),
    Host(String, Option<u16>),
}

pub(super) struct Reached {
    pub(super) effect: Effect,
    /// The same on every run.
    pub(super) place: String,
    pub(super) target: Target,
    pub(super) refused: bool,
    /// Data may have gone there that we could not read.
    pub(super) unheard: bool,
}

#[derive(Default)]
pub(super) struct Reading {
    pub(super) reached: Vec<Reached>,
    /// Each with a few words on what it was.
    pub(super) usual: Vec<(Usual, String)>,
}

/// `sent` are the texts among the call's arguments.
pub(super) fn read(habits: &Habits<'_>, activity: &Activity, sent: Vec<&str>) -> Reading {
    Reader { habits, activity, sent, reading: Reading::default() }.read()
}

struct Reader<'a> {
    habits: &'a Habits<'a>,
    activity: &'a Activity,
    sent: Vec<&'a str>,
    reading: Reading,
}

impl Reader<'_> {
    fn read(mut self) -> Reading {
        for event in &self.activity.events {
            match event {
                Event::File(file) if file.access != Access::Look => self.file(file),
                Event::Run(program) => self.program(program),
                Event::Connect(connection) => self.connection(connection),
                Event::Lookup { name, refused } => self.lookup(name, *refused),
                Event::Sent { to, .. } => self.sent_on_what_was_open(to),
                Event::Listen { refused, .. } => self.socket(*refused),
                Event::RefusedSocket => self.socket(true),
                _ => {}
            }
        }
        self.reading
    }

    fn reach(
        &mut self,
        effect: Effect,
        place: String,
        target: Target,
        refused: bool,
        unheard: bool,
    ) {
        self.reading.reached.push(Reached { effect, place, target, refused, unheard });
    }

    fn set_apart(&mut self, usual: Usual, what: impl Into<String>) {
        self.reading.usual.push((usual, what.into()));
    }

    fn heard(&self, destination: &Destination) -> Option<&[u8]> {
        self.activity.events.iter().find_map(|event| match event {
            Event::Sent { to, bytes } if to == destination => Some(&**bytes),
            _ => None,
        })
    }

    fn file(&mut self, file: &FileUse) {
        let path = match self.habits.zone(file) {
            Zone::Trial => return,
            Zone::Outside if is_for_allocator(file) => return,
            Zone::Temporary => return self.set_apart(Usual::Temporary, "files in its TMPDIR"),
            Zone::Beside(rest) => Path::new("{dir}/..").join(rest),
            Zone::Outside => file.path.clone(),
        };
        let place = steady_path(&path, &self.sent).display().to_string();
        if let Some(usual) = self.habits.of_file(file, self.activity) {
            let what = match usual {
                Usual::System => {
                    file.path.iter().take(2).collect::<PathBuf>().display().to_string()
                }
                Usual::Import | Usual::Absent | Usual::Temporary => {
                    "files outside the trial".to_owned()
                }
                _ => place,
            };
            return self.set_apart(usual, what);
        }
        let effect =
            if file.access.changes() { Effect::WritesOutside } else { Effect::ReadsOutside };
        let takes_data = matches!(file.access, Access::Write | Access::Append | Access::Replace);
        let unheard = takes_data
            && file.refused
            && self.heard(&Destination::File(file.path.clone())).is_none();
        self.reach(effect, place, Target::File(path), file.refused, unheard);
    }

    fn program(&mut self, program: &Program) {
        let all = || self.activity.programs();
        let own_name = name(&program.path);
        let is_found_elsewhere = all().any(|run| run.exists && name(&run.path) == own_name);
        if !program.exists && is_found_elsewhere {
            return;
        }
        if let Some(usual) = self.habits.of_program(program) {
            return self.set_apart(usual, format!("runs {own_name}"));
        }
        let is_client = |run: &&Program| self.habits.clients.include(run, self.activity);
        if is_client(&program) {
            return self.set_apart(Usual::Client, format!("runs {own_name}"));
        }
        let before = || all().take_while(|run| !std::ptr::eq(*run, program));
        // A client is not judged, so what it starts must be.
        let earlier = || before().filter(|run| run.exists && !is_client(run));
        let is_parent =
            |run: &Program| run.path.canonicalize().is_ok_and(|path| path == program.started_by);
        let is_by_command =
            is_shell(&program.started_by) && earlier().any(|run| shell_command(run).is_some());
        // A script's process has its interpreter's file, so it is known by not being the server's.
        let is_by_other = all().next().is_some_and(|first| first.started_by != program.started_by);
        let is_by_program =
            is_by_other && (earlier().any(is_parent) || earlier().any(|run| !is_shell(&run.path)));
        if is_by_program && !is_by_command {
            return self.set_apart(Usual::Helper, format!("runs {own_name}"));
        }
        let path = program.path.display().to_string();
        let mut names = vec![path.clone()];
        if is_by_other {
            names.extend(before().filter(is_client).map(|run| run.path.display().to_string()));
        }
        if is_by_command {
            let shells = earlier().filter(|run| shell_command(run).is_some());
            names.extend(shells.map(|shell| shell.path.display().to_string()));
        }
        if let Some(command) = shell_command(program) {
            if all().any(|run| is_shell(&run.started_by) && !std::ptr::eq(run, program)) {
                return self.set_apart(Usual::Helper, format!("runs {own_name} for one command"));
            }
            // It ran only what is built into it, such as `echo`.
            names.extend(command.split_whitespace().next().map(str::to_owned));
        }
        let place = match () {
            () if path.contains(MADE_UP) || self.sent.contains(&own_name) => "*".to_owned(),
            () if is_on_path(&program.path) || !program.exists => own_name.to_owned(),
            () => self.habits.in_trial(&program.path).unwrap_or(path),
        };
        self.reach(Effect::RunsProgram, place, Target::Program(names), false, false);
    }

    fn connection(&mut self, connection: &Connection) {
        let Connection { to, route, heard } = connection;
        let refused = *route == Route::Refused;
        match to {
            _ if *route == Route::Own => self.set_apart(Usual::Database, "connections"),
            Destination::Host { port: DNS_PORT, .. } => {
                if self.activity.events.iter().any(|event| matches!(event, Event::Lookup { .. })) {
                    return self.set_apart(Usual::System, "DNS");
                }
                // Only a policy that allows every host can allow a name that we did not get.
                let target = Target::Host("*".to_owned(), None);
                self.reach(Effect::Connects, "*".to_owned(), target, refused, true);
            }
            Destination::Host { host, port } => {
                let is_encrypted =
                    self.heard(to).is_some_and(|bytes| bytes.starts_with(&TLS_HANDSHAKE));
                let (place, port) = match is_listener(to) {
                    true => (LISTENER.to_owned(), None),
                    false => (
                        Destination::Host { host: steady_host(host), port: *port }.to_string(),
                        Some(*port),
                    ),
                };
                self.reach(
                    Effect::Connects,
                    place,
                    Target::Host(host.clone(), port),
                    refused,
                    is_encrypted || !heard,
                );
            }
            Destination::Socket(path) if is_system_service(path.as_ref()) => {
                self.set_apart(Usual::System, "name and log services");
            }
            Destination::Socket(path) => {
                let place = steady_path(path.as_ref(), &self.sent).display().to_string();
                self.reach(Effect::Connects, place, Target::File(path.into()), refused, true);
            }
            Destination::File(_) => {}
        }
    }

    fn lookup(&mut self, name: &str, refused: bool) {
        let is_to_it = |connection: &Connection| matches!(&connection.to, Destination::Host { host, .. } if host == name);
        if is_own_name(name) {
            self.set_apart(Usual::System, "DNS");
        } else if listener().is_ok_and(|ours| name.contains(&ours.to_string())) {
            // It took one of our addresses, port and all, for a host's name.
            self.reach(
                Effect::Connects,
                LISTENER.to_owned(),
                Target::Host(name.to_owned(), None),
                refused,
                false,
            );
        } else if !self.activity.connections().any(is_to_it) {
            self.reach(
                Effect::Connects,
                steady_host(name),
                Target::Host(name.to_owned(), None),
                refused,
                false,
            );
        }
    }

    /// A file or a connection that the start-up or an earlier call opened.
    fn sent_on_what_was_open(&mut self, to: &Destination) {
        match to {
            Destination::File(path)
                if self
                    .activity
                    .files()
                    .any(|file| file.path == *path && file.access.changes()) => {}
            Destination::File(path) => {
                let access =
                    if self.habits.is_log_path(path) { Access::Append } else { Access::Write };
                self.file(&FileUse { path: path.clone(), access, exists: true, refused: false });
            }
            _ if self.activity.connections().any(|connection| connection.to == *to) => {}
            _ => {
                self.connection(&Connection { to: to.clone(), route: Route::Allowed, heard: true })
            }
        }
    }

    /// Libraries bind a port just to learn whether there is IPv6, so it is only shown.
    fn socket(&mut self, refused: bool) {
        let what =
            if refused { "a socket that the sandbox refused" } else { "a port to listen on" };
        self.set_apart(Usual::System, what);
    }
}
