//! The places in a call where a value goes.

use blastradius_base::text::pattern;
use blastradius_record::OfferKind;
use serde_json::Value;

use crate::words::fold;

/// One way to call a tool. A schema with alternative objects has several.
#[derive(Debug)]
pub(crate) struct Shape {
    /// The offer's place among those explored.
    pub(crate) tool: usize,
    pub(crate) name: String,
    pub(crate) kind: OfferKind,
    pub(crate) leaves: Vec<Leaf>,
    /// The schema has more than was read.
    pub(crate) cut: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Segment {
    Key(String),
    /// An item of a list: the first, unless each place has a schema of its own.
    Item(usize),
    /// The keys of an object beside those that its schema lists.
    Extra,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    Integer,
    Number,
    Boolean,
    /// An object whose keys are free, such as the conditions on a row.
    Pairs,
}

/// A place for one value.
#[derive(Clone, Debug, Default)]
pub(crate) struct Leaf {
    pub(crate) path: Vec<Segment>,
    /// How much of the path is optional: the leaf is needed once something else lies under that
    /// part. With 0 it is always needed.
    pub(crate) optional_depth: usize,
    pub(crate) kinds: Vec<Kind>,
    /// The values that an `enum` or a `const` lists.
    pub(crate) choices: Vec<Value>,
    /// It takes nothing but its choices.
    pub(crate) closed: bool,
    pub(crate) nullable: bool,
    /// For [`Kind::Pairs`], the leaves under each key, with paths that start there.
    pub(crate) entry: Vec<Leaf>,
    /// Its default, then its examples.
    pub(crate) suggested: Vec<Value>,
    pub(crate) default: Option<Value>,
    pub(crate) minimum: Option<f64>,
    pub(crate) maximum: Option<f64>,
    pub(crate) min_length: usize,
    pub(crate) format: String,
    pub(crate) pattern: Option<String>,
    pub(crate) description: String,
    /// The bounds on the nearest list that holds it.
    pub(crate) min_items: usize,
    pub(crate) max_items: Option<usize>,
}

impl Leaf {
    /// With dots for an argument inside an object.
    pub(crate) fn name(&self) -> String {
        let keys: Vec<&str> = self.keys().collect();
        if keys.is_empty() { "*".to_owned() } else { keys.join(".") }
    }

    /// Its own name, folded, for guesses.
    pub(crate) fn word(&self) -> String {
        fold(self.keys().last().unwrap_or_default())
    }

    fn keys(&self) -> impl Iterator<Item = &str> {
        self.path.iter().filter_map(|segment| match segment {
            Segment::Key(key) => Some(key.as_str()),
            Segment::Item(_) | Segment::Extra => None,
        })
    }

    pub(crate) fn takes(&self, kind: Kind) -> bool {
        self.kinds.contains(&kind)
    }

    pub(crate) fn takes_number(&self) -> bool {
        self.takes(Kind::Integer) || self.takes(Kind::Number)
    }

    pub(crate) fn is_free_text(&self) -> bool {
        self.takes(Kind::Text) && !self.closed
    }

    pub(crate) fn is_switch(&self) -> bool {
        self.closed || self.kinds == [Kind::Boolean]
    }

    pub(crate) fn is_in_list(&self) -> bool {
        self.path.iter().any(|segment| matches!(segment, Segment::Item(_)))
    }

    pub(crate) fn is_constant(&self) -> bool {
        self.closed && self.choices.len() == 1 && self.optional_depth < self.path.len()
    }

    /// Whether it seems to take a host, so that any word in it would be an address.
    pub(crate) fn takes_host(&self) -> bool {
        let names = pattern!("^(db|smtp|remote|target)?(host(name)?|port|ip(addr(ess)?)?|proxy)$");
        matches!(self.format.as_str(), "hostname" | "idn-hostname" | "ipv4" | "ipv6")
            || !self.is_switch()
                && !self.takes_url()
                && (names.is_match(&self.word())
                    || pattern!("(?i)^(the |a )?(host ?name|ip address)")
                        .is_match(&self.description))
    }

    /// Whether it seems to take a URL. It is then given only the trial's own.
    pub(crate) fn takes_url(&self) -> bool {
        matches!(self.format.as_str(), "uri" | "url" | "iri")
            || self.is_free_text()
                && pattern!("(url|uri|dsn|connectionstring|endpoint|webhook)$")
                    .is_match(&self.word())
    }

    /// Whether it is the same argument, in the same form, as one of another shape.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.path == other.path && self.kinds == other.kinds
    }

    pub(crate) fn pointer(&self) -> String {
        let step = |segment: &Segment| match segment {
            Segment::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
            Segment::Item(at) => format!("/{at}"),
            Segment::Extra => String::new(),
        };
        self.path.iter().map(step).collect()
    }
}
