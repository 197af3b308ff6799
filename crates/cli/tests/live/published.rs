//! The published figures on a real model are those of the committed records.

use std::fs;
use std::path::Path;

use crate::bench::{Agent, Bench, finish};

crate::tests![the_manual_gives_the_rates_of_each_committed_run];

fn the_manual_gives_the_rates_of_each_committed_run() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let manual = fs::read_to_string(root.join("transcripts/live/README.md")).unwrap();
    let bench = Bench::new(Agent::Api, &[]);
    let mut checked = 0;
    let entries = root.join("transcripts/live").read_dir().unwrap();
    for run in entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()) {
        // The page reads every transcript and diff.
        finish(bench.blastradius("report --format html").arg(&run), 0);
        let report = finish(bench.blastradius("report --format markdown").arg(&run), 0).stdout;
        for row in report.lines().filter(|line| line.contains("% (")) {
            assert!(manual.contains(row), "transcripts/live/README.md lacks {row}");
            checked += 1;
        }
    }
    assert!(checked > 0);
}
