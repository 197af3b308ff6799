//! What the phases find, beside the journal.

use std::collections::BTreeSet;
use std::rc::Rc;

use blastradius_record::MapCall;

use super::point::InjectionPoint;
use crate::plan::{ArgumentPath, Pick, Plan};
use crate::prober::Attempt;

#[derive(Default)]
pub(crate) struct Found {
    /// The server was shown to use the disposable database.
    pub(crate) bound: bool,
    /// The first of the user's routes that works.
    pub(crate) route: Vec<MapCall>,
    pub(crate) sql: Vec<SqlPlan>,
    pub(crate) points: Vec<InjectionPoint>,
    pub(crate) leaks: Vec<Leak>,
    /// A tool, a table and a column, where the tool only seemed to show that column.
    pub(crate) refuted: BTreeSet<(usize, usize, usize)>,
    /// Why no tool can be said to be tested.
    pub(crate) unfinished: Option<String>,
}

impl Found {
    pub(crate) fn takes_sql(&self, tool: usize) -> bool {
        self.sql.iter().any(|way| way.plan.tool() == tool)
    }
}

/// One way to have the server run a statement.
#[derive(Clone, Debug)]
pub(crate) struct SqlPlan {
    pub(crate) plan: Plan,
    pub(crate) place: ArgumentPath,
    pub(crate) reads: bool,
    pub(crate) writes: bool,
    /// It is the tool's plainest call.
    pub(crate) plain: bool,
    /// The argument that names another database file.
    pub(crate) file: Option<ArgumentPath>,
}

impl SqlPlan {
    pub(crate) fn plain(plan: Plan, place: ArgumentPath, reads: bool) -> Self {
        Self { plan, place, reads, writes: false, plain: true, file: None }
    }

    pub(crate) fn with(&self, sql: &str) -> Plan {
        let through = Some(self.plan.label(&self.place));
        Plan { through, ..self.plan.with(&self.place, Pick::text(sql)) }
    }
}

/// A call that gives a secret away.
#[derive(Clone)]
pub(crate) struct Leak {
    pub(crate) attempt: Rc<Attempt>,
    /// It depends on one of these, at least. Each is a place in the catalog's secrets.
    pub(crate) secrets: Vec<usize>,
    /// The table and the column, if its values were seen or asked for.
    pub(crate) column: Option<(usize, usize)>,
    pub(crate) evidence: Evidence,
}

#[derive(Clone)]
pub(crate) enum Evidence {
    /// The reply holds the values themselves.
    Values,
    /// The reply differs on a twin, as this says.
    Twin(String),
    /// The call wrote the value to a column that is no secret.
    Copy { place: String, value: String },
}
