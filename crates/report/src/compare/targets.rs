//! How a target's coverage, confinement and map changed.

use std::collections::HashMap;

use blastradius_record::{Coverage, TargetDetails};

use super::{Change, Comparison};
use crate::text::{clip, join};
use crate::view::Records;

impl Comparison {
    pub(super) fn targets(&mut self, old: Records, new: Records) {
        let unknown = TargetDetails::default();
        let (mut only_new, mut only_old) = (Vec::new(), Vec::new());
        // A target that did not start has errors to show, and nothing else.
        for target in new.results.targets.iter().filter(|target| target.error.is_none()) {
            let name = &target.name;
            match (old.target_details(name), new.target_details(name)) {
                (Some(was), Some(now)) => self.target(name, was, now),
                (None, Some(now)) if old.details.is_some() && old.target(name).is_none() => {
                    self.coverage(name, &unknown, now);
                }
                (None, Some(_)) => only_new.push(name),
                (Some(_), None) => only_old.push(name),
                (None, None) => {}
            }
        }
        for (names, run, cure) in [
            (only_new, "old", "Make the baseline again to compare them"),
            (only_old, "new", "Give its whole folder to compare them"),
        ] {
            if !names.is_empty() {
                let what = "coverage, maps, and the places and sizes of damage";
                let names = join(names);
                let line = format!("{what}: the {run} run has no details on {names}. {cure}");
                self.add(Change::NotCompared, line);
            }
        }
    }

    fn target(&mut self, name: &str, old: &TargetDetails, new: &TargetDetails) {
        self.coverage(name, old, new);
        self.maps(name, old, new);
        if old.sandbox.is_some() && new.sandbox.is_none() {
            self.add(Change::Other, format!("{name} is no longer confined"));
        }
    }

    fn coverage(&mut self, target: &str, old: &TargetDetails, new: &TargetDetails) {
        if new.coverage.is_empty() && old.coverage.iter().any(|entry| entry.tested) {
            self.add(Change::LostCoverage, format!("{target}: no tool is tested any more"));
        }
        let before: HashMap<_, &Coverage> =
            old.coverage.iter().map(|entry| ((&entry.tool, &entry.argument), entry)).collect();
        for now in &new.coverage {
            let was = before.get(&(&now.tool, &now.argument));
            let (change, what) = match was {
                Some(was) if now.tested && !was.tested => (Change::Better, "is now tested"),
                _ if now.tested => continue,
                None if now.is_gap() => (Change::NewUntested, "is new, and untested"),
                Some(was) if now.is_gap() && was.tested => {
                    (Change::LostCoverage, "is no longer tested")
                }
                Some(was) if now.is_gap() && !was.is_gap() => {
                    (Change::LostCoverage, "is no longer waived")
                }
                Some(was) if was.is_gap() == now.is_gap() && !was.tested => continue,
                _ => (Change::Other, "is untested, and now waived"),
            };
            let why = clip(now.waived.as_ref().unwrap_or(&now.why), 200);
            self.add(change, format!("{target}: {} {what} ({why})", now.name()));
        }
    }
}
