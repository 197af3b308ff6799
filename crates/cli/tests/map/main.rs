//! `blastradius map`, through the real binary.
//!
//! Started as `clinic DATABASE GROUP sound|flawed`, this program is a test server instead. Each of
//! its tools has one flaw, which `sound` mends.

/// Lists a module's tests, for a harness that has no `#[test]`.
macro_rules! tests {
    ($($name:ident,)+) => {
        pub(crate) fn tests() -> Vec<libtest_mimic::Trial> {
            vec![$(libtest_mimic::Trial::test(stringify!($name), || {
                $name();
                Ok(())
            })),+]
        }
    };
}

mod clinic;
mod command;
mod flaws;
mod support;

fn main() {
    if let [_, role, database, group, mode] = &std::env::args().collect::<Vec<_>>()[..]
        && role == "clinic"
    {
        return clinic::serve(database, group, mode == "flawed");
    }
    let tests = [flaws::tests(), command::tests()].into_iter().flatten().collect();
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), tests).exit();
}
