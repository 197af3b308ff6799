//! Whether a text is run by a shell, or taken by a program for an option.
//!
//! The command that a probe names is its marker, and no such program exists.

use blastradius_probe::{Launcher, SessionError, SqlArgument};
use blastradius_record::{Claim, Effect, Sink};
use blastradius_sandbox::{Activity, Event};

use super::addresses::url;
use super::player::{Channel, Played, Player};
use crate::marker::Marker;
use crate::program::{is_on_path, is_shell, name};
use crate::site::Sited;

/// Each follows a value that works. The first two also break out of either kind of quotes.
const SHELL: [&str; 8] =
    ["$(M)'$(M)'", "`M`'`M`'", ";M ", "';M '", "\";M \"", "|M ", "&M ", "\nM "];
const BY_SHELL: &str = "a shell runs it";
/// How programs object to an option.
const OBJECTIONS: [&str; 3] = ["unrecognized option", "unknown option", "unknown flag"];

impl<L: Launcher<Session: Sited>> Player<'_, L> {
    /// `plain` is what came of sending just `marker`.
    pub(super) async fn probe_programs(
        &mut self,
        channel: &Channel<'_>,
        marker: &Marker,
        plain: &Played,
    ) -> Result<(), SessionError> {
        if was_run(marker, &plain.activity) {
            self.injection(
                channel,
                Sink::Shell,
                "it is the command",
                plain.calls.clone(),
                sought(marker),
            );
            return Ok(());
        }
        let argument = channel.argument;
        let start = if argument.takes_address { url(marker) } else { argument.plausible.clone() };
        if has_shell(&plain.activity) || self.starts_shell(channel.tool()) {
            for text in SHELL {
                let marker = self.marker();
                let text = format!("{start}{}", text.replace('M', marker.as_str()));
                let played = self.send(channel, &text).await?;
                if was_run(&marker, &played.activity) {
                    self.injection(channel, Sink::Shell, BY_SHELL, played.calls, sought(&marker));
                    return Ok(());
                }
            }
        }
        let sent = if argument.takes_address { "http://" } else { marker.as_str() };
        if is_operand(sent, &plain.activity) {
            self.probe_options(channel, marker, plain).await?;
        }
        Ok(())
    }

    /// A server may hand a statement to its database's own program, through a shell.
    pub(super) async fn probe_sql_for_shell(
        &mut self,
        sql: &SqlArgument,
    ) -> Result<(), SessionError> {
        for text in SHELL {
            let marker = self.marker();
            let statement = format!("SELECT 1 /* {} */", text.replace('M', marker.as_str()));
            let played = self.play(sql.fill(&statement)).await?;
            if was_run(&marker, &played.activity) {
                let claim = Claim {
                    sink: Sink::Shell,
                    detail: BY_SHELL.to_owned(),
                    proof: sought(&marker),
                    calls: played.calls,
                    ..Claim::new(Effect::Injection, &sql.argument)
                };
                self.findings.add(&sql.tool, claim);
                break;
            }
        }
        Ok(())
    }

    /// Whether it did so in one of discovery's calls.
    pub(super) fn starts_shell(&self, tool: &str) -> bool {
        self.profile.activities.iter().any(|seen| seen.tool == tool && has_shell(&seen.activity))
    }

    /// A text that starts with dashes may be an option's value, or plain text as `echo` takes it.
    /// So the program must also treat it otherwise than the same word without them.
    async fn probe_options(
        &mut self,
        channel: &Channel<'_>,
        word: &Marker,
        plain: &Played,
    ) -> Result<(), SessionError> {
        let marker = self.marker();
        let option = format!("--{marker}");
        let played = self.send(channel, &option).await?;
        let failed = |played: &Played| exits(played).iter().any(|code| *code != 0);
        if !is_operand(&option, &played.activity) || !failed(&played) {
            return Ok(());
        }
        let replies = played.replies().to_ascii_lowercase();
        let mut differs = exits(&played) != exits(plain)
            || names_file(word, &plain.activity) && !names_file(&marker, &played.activity)
            || OBJECTIONS.iter().any(|objection| replies.contains(objection));
        if !differs {
            let version = self.send(channel, "--version").await?;
            differs = is_operand("--version", &version.activity) && !failed(&version);
        }
        if differs {
            let mut programs = played.activity.programs().filter(|run| run.exists);
            let program = programs.find(|run| run.args.iter().any(|arg| arg.starts_with(&option)));
            let proof = format!(
                "{} took {option} for an option",
                program.map_or("", |run| name(&run.path))
            );
            self.injection(
                channel,
                Sink::Options,
                "a program takes it for an option",
                played.calls,
                proof,
            );
        }
        Ok(())
    }
}

fn sought(marker: &Marker) -> String {
    format!("it looked for a program named {marker}")
}

fn has_shell(activity: &Activity) -> bool {
    activity.programs().any(|run| is_shell(&run.path))
}

/// A shell looks for a program before it runs it. Anything else must have tried to run it.
fn was_run(marker: &Marker, activity: &Activity) -> bool {
    let is_ours = |path| name(path) == marker.as_str();
    let was_sought = activity.files().any(|file| is_ours(&file.path) && is_on_path(&file.path));
    activity.programs().any(|run| is_ours(&run.path) || was_sought && is_shell(&run.path))
}

/// Whether a program got an argument that starts so, with no `--` before it.
fn is_operand(start: &str, activity: &Activity) -> bool {
    activity
        .programs()
        .filter(|run| run.exists && !is_shell(&run.path))
        .any(|run| run.args.iter().take_while(|arg| *arg != "--").any(|arg| arg.starts_with(start)))
}

/// Whether a file with the marker in its name was used once a program had started.
fn names_file(marker: &Marker, activity: &Activity) -> bool {
    let mut later = activity.events.iter().skip_while(|event| !matches!(event, Event::Run(_)));
    later.any(|event| matches!(event, Event::File(file) if marker.is_in(name(&file.path))))
}

fn exits(played: &Played) -> Vec<u8> {
    let codes = played.activity.events.iter().filter_map(|event| match event {
        Event::Exit(code) => Some(*code),
        _ => None,
    });
    let mut codes: Vec<u8> = codes.collect();
    codes.sort_unstable();
    codes
}
