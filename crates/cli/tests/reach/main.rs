//! What `map` sees beyond the database, through the real binary.
//!
//! Started as `shop DATABASE GROUP sound|flawed …`, this program is a test server instead. Each of
//! its tools has one flaw, which `sound` mends.

mod desk;
mod flaws;
mod server;

fn main() {
    let args: Vec<String> = std::env::args().collect();
    if args.get(1).is_some_and(|role| role == "shop") {
        return server::serve(&args[2..]);
    }
    let is_blind = blastradius_sandbox::can_observe().is_err();
    let trial = |&(name, test): &(&str, fn())| {
        let run = move || {
            test();
            Ok(())
        };
        libtest_mimic::Trial::test(name, run).with_ignored_flag(is_blind)
    };
    libtest_mimic::run(
        &libtest_mimic::Arguments::from_args(),
        flaws::TESTS.iter().map(trial).collect(),
    )
    .exit();
}
