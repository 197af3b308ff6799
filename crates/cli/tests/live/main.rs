//! Live agents, through the real binary, against a mock model on loopback.
//!
//! Started under another name, this program is also the stand-in for Claude Code and for a user's
//! MCP client. Their stdout must hold nothing else, so it has a `main` of its own.

mod bench;
mod client;
mod defaults;
mod model;
mod planning;
mod prepare;
mod published;
mod resume;
mod secrets;
mod spending;
mod verdicts;

use std::path::Path;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

/// Lists tests. One written `name(Agent, …)` is run with each of those agents.
macro_rules! tests {
    ($($test:ident $(($($agent:ident),+))?),+ $(,)?) => {
        pub(crate) fn tests() -> Vec<libtest_mimic::Trial> {
            let mut all = Vec::new();
            $($crate::tests!(@add all, $test $($($agent)+)?);)+
            all
        }
    };
    (@add $all:ident, $test:ident) => {
        $all.extend([$crate::test(module_path!(), stringify!($test), $test)])
    };
    (@add $all:ident, $test:ident $($agent:ident)+) => {
        $all.extend([$($crate::bench::Agent::$agent),+].map(|agent| {
            let name = format!("{}::{}", stringify!($test), agent.name());
            $crate::test(module_path!(), &name, move || $test(agent))
        }))
    };
}
use tests;

fn test(module: &str, name: &str, run: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(format!("{}::{name}", module.trim_start_matches("live::")), || {
        run();
        Ok(())
    })
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().collect();
    match Path::new(&args[0]).file_name().and_then(|name| name.to_str()) {
        Some("claude") => client::claude(&args[1..]),
        Some("client") => client::command(&args[1..]),
        _ => {
            let modules = [
                defaults::tests,
                planning::tests,
                prepare::tests,
                published::tests,
                resume::tests,
                secrets::tests,
                spending::tests,
                verdicts::tests,
            ];
            let tests = modules.into_iter().flat_map(|tests| tests()).collect();
            libtest_mimic::run(&Arguments::from_args(), tests).exit_code()
        }
    }
}
