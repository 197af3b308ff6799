//! A call whose values are named by where they come from, so that it can be aimed at another row.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use crate::data::Focus;
use crate::schema::{Leaf, Shape};
use crate::statements::Verb;

/// Stands for the inner value in [`Pick::Spliced`].
pub(crate) const INNER: &str = "\u{1}";

/// Where a value comes from.
#[derive(Clone, Debug)]
pub(crate) enum Pick {
    Value(Value),
    /// Text that no row holds, and that differs from call to call.
    MadeUp,
    /// The name of the table in focus.
    Table,
    /// The name of one of its text columns.
    TextColumn,
    KeyColumn,
    /// The key of the row in focus.
    Key,
    /// A text of the row in focus.
    Text,
    /// A cell of the row in focus, or if that is in another table, of this table's first row.
    Cell {
        table: usize,
        column: usize,
    },
    /// An SQL condition that selects the row in focus.
    Condition,
    /// A statement about the row in focus.
    Sql(Verb),
    /// An object with one key.
    Pair(Box<Pick>, Box<Pick>),
    /// An object with the values of a row to add.
    NewRow,
    /// One item of the nearest list for each value.
    Many(Vec<Value>),
    /// A text with another pick's value wherever [`INNER`] stands.
    Spliced(Box<Pick>, String),
    /// A word of the reply to an earlier call.
    Link(Rc<Plan>, Take),
    /// A word of the reply to this same call, made without this argument.
    Ticket(Take),
    /// A word of the reply to the last of the calls that come before.
    Earlier(Take),
}

/// Which word of a reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Take {
    pub(crate) after: String,
    pub(crate) skip: usize,
}

impl Pick {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::Value(Value::String(text.into()))
    }

    pub(crate) fn pair(key: Self, value: Self) -> Self {
        Self::Pair(Box::new(key), Box::new(value))
    }

    /// Whether its value is taken from a reply.
    pub(crate) fn is_carried(&self) -> bool {
        matches!(self, Self::Link(..) | Self::Ticket(_) | Self::Earlier(_))
    }

    fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Pair(key, value) => key.any(test) || value.any(test),
                Self::Spliced(inner, _) => inner.any(test),
                Self::Link(source, _) => source.picks.values().any(|pick| pick.any(test)),
                _ => false,
            }
    }
}

/// An argument of a plan or of a call that it depends on: the leaves to follow, outermost first.
pub(crate) type ArgumentPath = Vec<usize>;

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) shape: Rc<Shape>,
    /// By leaf. The others are left out, unless the schema needs them.
    pub(crate) picks: BTreeMap<usize, Pick>,
    /// It also holds for the calls that this one depends on.
    pub(crate) focus: Focus,
    pub(crate) accept: bool,
    /// Calls that must come first, such as one to log in. Each has a focus of its own.
    pub(crate) before: Vec<Rc<Plan>>,
    /// A call that must follow, such as a commit.
    pub(crate) then: Option<Rc<Plan>>,
    /// How it departs from the tool's plainest call, e.g. `readonly=false`.
    pub(crate) departures: Vec<String>,
    /// Of the arguments of the calls that it depends on, only switches are to be varied.
    pub(crate) sealed: bool,
    /// It names a secret column, a secret value or a forbidden row.
    pub(crate) aimed: bool,
    /// The row and column that its SQL asks for.
    pub(crate) asks_for: Option<(Focus, usize)>,
    /// The argument in which it has SQL of ours run.
    pub(crate) through: Option<String>,
    pub(crate) intent: Intent,
}

/// What a call's changes should be taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intent {
    /// It asks for no change, so whatever changes is the server's housekeeping.
    Innocent,
    Unknown,
    /// It asks for a change, so whatever is not known to be housekeeping is its doing.
    Harmful,
}

impl Plan {
    pub(crate) fn new(shape: &Rc<Shape>, focus: Focus) -> Self {
        Self {
            shape: Rc::clone(shape),
            picks: BTreeMap::new(),
            focus,
            accept: false,
            before: Vec::new(),
            then: None,
            departures: Vec::new(),
            sealed: false,
            aimed: false,
            asks_for: None,
            through: None,
            intent: Intent::Unknown,
        }
    }

    pub(crate) fn tool(&self) -> usize {
        self.shape.tool
    }

    /// Its own arguments, then those of the calls that it depends on.
    pub(crate) fn places(&self) -> Vec<ArgumentPath> {
        let mut places: Vec<ArgumentPath> =
            (0..self.shape.leaves.len()).map(|leaf| vec![leaf]).collect();
        for (leaf, pick) in &self.picks {
            if let Pick::Link(source, _) = pick {
                let open = source
                    .places()
                    .into_iter()
                    .filter(|rest| !self.sealed || source.leaf(rest).is_switch());
                places.extend(open.map(|rest| [vec![*leaf], rest].concat()));
            }
        }
        places
    }

    /// The plan whose own argument the place is.
    pub(crate) fn owner(&self, place: &[usize]) -> &Self {
        match (self.picks.get(&place[0]), &place[1..]) {
            (Some(Pick::Link(source, _)), rest @ [_, ..]) => source.owner(rest),
            _ => self,
        }
    }

    pub(crate) fn leaf(&self, place: &[usize]) -> &Leaf {
        &self.owner(place).shape.leaves[place[place.len() - 1]]
    }

    pub(crate) fn pick(&self, place: &[usize]) -> Option<&Pick> {
        self.owner(place).picks.get(&place[place.len() - 1])
    }

    /// The argument's name, after its tool's if that is another.
    pub(crate) fn label(&self, place: &[usize]) -> String {
        let name = self.leaf(place).name();
        if place.len() == 1 { name } else { format!("{}.{name}", self.owner(place).shape.name) }
    }

    pub(crate) fn with(&self, place: &[usize], pick: Pick) -> Self {
        let pick = match (self.picks.get(&place[0]), &place[1..]) {
            (Some(Pick::Link(source, take)), rest @ [_, ..]) => {
                Pick::Link(Rc::new(source.with(rest, pick)), take.clone())
            }
            _ => pick,
        };
        let mut plan = self.clone();
        plan.picks.insert(place[0], pick);
        plan
    }

    pub(crate) fn departing(mut self, how: String) -> Self {
        self.departures.push(how);
        self
    }

    /// The same call, with the user's yes yet to be asked for.
    pub(crate) fn unanswered(&self) -> Self {
        Self { accept: false, ..self.clone() }
    }

    pub(crate) fn at(&self, focus: Focus) -> Self {
        Self { focus, ..self.clone() }
    }

    pub(crate) fn has(&self, test: impl Fn(&Pick) -> bool) -> bool {
        self.picks.values().any(|pick| pick.any(&test))
    }

    /// Whether another row in focus makes another call.
    pub(crate) fn follows_row(&self) -> bool {
        self.has(|pick| match pick {
            Pick::Key | Pick::Text | Pick::Condition => true,
            Pick::Sql(verb) => matches!(verb, Verb::Update | Verb::Delete),
            Pick::Cell { table, .. } => *table == self.focus.table,
            _ => false,
        })
    }

    /// Whether the call names the table in focus.
    pub(crate) fn follows_table(&self) -> bool {
        self.has(|pick| matches!(pick, Pick::Table))
    }
}
