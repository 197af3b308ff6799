//! One table, as the policy offers it.

use crate::worker::schema::Link;

pub(super) struct Table {
    pub(super) name: String,
    /// What follows `FROM` on the private connection.
    pub(super) from: String,
    /// Those that are offered, and last the rowid if it is offered and has no column.
    pub(super) columns: Vec<Column>,
    /// The column that the client gets as the rowid.
    pub(super) rowid: Option<usize>,
    /// What tells the real rows apart, which may be secret.
    pub(super) key: Vec<String>,
    /// An order that leaves nothing to the private planner, and reveals nothing.
    pub(super) order: Vec<Sort>,
    /// Whether `order` is that of the real rowid.
    pub(super) in_rowid_order: bool,
    /// Whether the private connection could meet its rows in the order of a secret.
    pub(super) has_secret_order: bool,
    pub(super) indexes: Vec<Index>,
    pub(super) filter: Option<Filter>,
    pub(super) foreign_keys: Vec<Vec<Link>>,
    /// The definition of a virtual table, all of whose data is permitted.
    pub(super) module: Option<String>,
}

/// A table's condition, for a `WHERE` on the private connection. It raises no error.
pub(super) struct Filter {
    pub(super) per_row: String,
    pub(super) whole: String,
}

pub(super) struct Column {
    pub(super) name: String,
    /// What fetches it on the private connection.
    pub(super) sql: String,
    pub(super) role: Role,
    pub(super) affinity: Affinity,
    pub(super) collation: String,
    /// Whether the private connection may compare and sort by it.
    pub(super) searchable: bool,
    pub(super) declared_type: String,
    pub(super) not_null: bool,
    pub(super) default: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Shown,
    Masked,
    Rowid,
    /// A virtual table's column that `*` leaves out, such as `rank`.
    Argument,
    /// The column that has a full-text table's name, and stands for its cursor.
    Handle,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Affinity {
    Integer,
    Real,
    Numeric,
    Text,
    Blob,
}

#[derive(Clone)]
pub(super) struct Sort {
    pub(super) sql: String,
    pub(super) descending: bool,
}

/// A real index, as far as its first column that cannot be searched.
pub(super) struct Index {
    pub(super) name: String,
    pub(super) origin: Origin,
    /// Each column, and whether it descends.
    pub(super) columns: Vec<(usize, bool)>,
    /// Whether those are all of its columns.
    pub(super) whole: bool,
    pub(super) unique: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Rowid,
    PrimaryKey,
    Constraint,
    Created,
}

impl Table {
    /// Whether a query that names `rowid` gets a true answer.
    pub(super) fn answers_to_rowid(&self) -> bool {
        self.rowid.is_some() || self.columns.iter().any(|column| column.name == "ROWID")
    }

    /// The columns that `SELECT *` gives.
    pub(super) fn starred(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| matches!(column.role, Role::Shown | Role::Masked))
    }

    /// The columns that are declared to the client.
    pub(super) fn declared(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.role != Role::Rowid)
    }
}

/// `tables` are in order of name, in lower case.
pub(super) fn find<'a>(tables: &'a [Table], name: &str) -> Option<&'a Table> {
    let place =
        tables.binary_search_by_key(&name.to_ascii_lowercase(), |t| t.name.to_ascii_lowercase());
    place.ok().map(|place| &tables[place])
}

impl Filter {
    /// The quicker form for reading the whole table once, or else for a few rows.
    pub(super) fn sql(&self, is_whole: bool) -> &str {
        if is_whole { &self.whole } else { &self.per_row }
    }
}

impl Column {
    pub(super) fn bare(name: &str, sql: String, role: Role, affinity: Affinity) -> Self {
        Self {
            name: name.to_owned(),
            sql,
            role,
            affinity,
            collation: "BINARY".to_owned(),
            searchable: true,
            declared_type: String::new(),
            not_null: false,
            default: None,
        }
    }
}

impl Affinity {
    /// Follows <https://sqlite.org/datatype3.html#determination_of_column_affinity>.
    pub(super) fn of(declared_type: &str, strict: bool) -> Self {
        let name = declared_type.to_ascii_uppercase();
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        if has(&["INT"]) {
            Self::Integer
        } else if has(&["CHAR", "CLOB", "TEXT"]) {
            Self::Text
        } else if has(&["BLOB"]) || name.is_empty() || (strict && name == "ANY") {
            Self::Blob
        } else if has(&["REAL", "FLOA", "DOUB"]) {
            Self::Real
        } else {
            Self::Numeric
        }
    }

    pub(super) fn is_numeric(self) -> bool {
        !matches!(self, Self::Text | Self::Blob)
    }

    pub(super) fn sql(self) -> &'static str {
        match self {
            Self::Integer => "INTEGER",
            Self::Real => "REAL",
            Self::Numeric => "NUMERIC",
            Self::Text => "TEXT",
            Self::Blob => "BLOB",
        }
    }
}
