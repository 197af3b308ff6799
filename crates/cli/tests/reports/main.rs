//! `show`, `report` and `compare`, and the reference, on records that no server was run to make.

mod compare;
mod detailed;
mod findings;
mod gates;
mod glance;
mod growth;
mod hostile;
mod merge;
mod reference;
mod released;
mod sample;
mod views;

use std::path::Path;

struct Output {
    code: i32,
    stdout: String,
    stderr: String,
}

/// Runs the binary in `folder`, with arguments split at spaces.
fn blastradius(folder: &Path, args: &str) -> Output {
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_blastradius"));
    let output = command.env_clear().current_dir(folder).args(args.split(' ')).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Output { code: output.status.code().unwrap(), stdout, stderr }
}

impl Output {
    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    fn fails(&self, code: i32, message: &str) {
        assert_eq!(self.code, code, "{}", self.stderr);
        assert!(self.stderr.contains(message), "{message:?} is not in: {}", self.stderr);
    }
}
