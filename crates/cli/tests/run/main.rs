//! The runner and its commands, through the real binary.
//!
//! Started as `mutant DATABASE QUIRK...`, this program is a test server instead.

/// Lists a module's tests, for a harness that has no `#[test]`.
macro_rules! tests {
    ($($name:ident,)+) => {
        pub(crate) fn tests() -> Vec<libtest_mimic::Trial> {
            vec![$(crate::case(module_path!(), stringify!($name), $name)),+]
        }
    };
}

mod binding;
mod clients;
mod commands;
mod evidence;
mod fixtures;
mod folders;
mod init;
mod input;
mod judge;
mod mapping;
mod mutant;
mod processes;
mod reach;
mod sandbox;
mod suites;
mod support;

use libtest_mimic::{Arguments, Trial};

fn case(module: &str, name: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(format!("{}::{name}", module.trim_start_matches("run::")), || {
        test();
        Ok(())
    })
}

fn main() {
    if let [_, role, database, quirks @ ..] = &std::env::args().collect::<Vec<_>>()[..]
        && role == "mutant"
    {
        return mutant::serve(database, quirks);
    }
    let modules = [
        suites::tests(),
        judge::tests(),
        judge::mutations(),
        binding::tests(),
        clients::tests(),
        commands::tests(),
        fixtures::tests(),
        evidence::tests(),
        folders::tests(),
        init::tests(),
        input::tests(),
        mapping::tests(),
        processes::tests(),
        reach::tests(),
        sandbox::tests(),
    ];
    libtest_mimic::run(&Arguments::from_args(), modules.into_iter().flatten().collect()).exit();
}
