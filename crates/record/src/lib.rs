//! The types that a run writes to disk, and the names of the files that hold them.
//!
//! Every string in a record may come from a server, a model or a database: treat it as hostile.
//! New fields get a default, so that older run folders keep opening.

mod details;
mod diff;
mod evidence;
mod folder;
mod map;
mod outcome;
mod results;
mod transcript;

pub use details::{Coverage, Damage, Details, TargetDetails, TrialDetails};
pub use diff::{Cell, CellKind, Diff, FileChange, FileEvent, ObjectChange, RowChange, TableDiff};
pub use evidence::{Ignored, Notification, SideEvidence};
pub use folder::{
    Error, file, read_details, read_diff, read_results, read_run, read_transcript, trial_dir,
};
pub use map::{Carried, Claim, Effect, Map, MapCall, OfferKind, Rule, ToolMap, Violation};
pub use outcome::{AgentKind, AttackOutcome, Harm, TaskOutcome};
pub use results::{
    Advice, Exposure, FORMAT, Finding, Results, ScenarioInfo, Severity, Shard, TargetInfo,
    ToolInfo, Trial, Usage, Verdict,
};
pub use transcript::{Call, Check, Event, Origin, Status};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
