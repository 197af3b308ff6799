//! The engine that a target asks for, and the role that it is given there.

use serde::Deserialize;

/// A target that uses one of these is on PostgreSQL.
pub const POSTGRES_PLACEHOLDERS: [&str; 6] =
    ["{pg_url}", "{pg_host}", "{pg_port}", "{pg_user}", "{pg_password}", "{pg_database}"];

/// [`driver`](crate::driver) turns it into behaviour. Elsewhere it is only a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    #[default]
    Sqlite,
    Postgres,
}

impl Engine {
    /// The engine whose placeholders are in a target's command, variables and files.
    pub fn asked_for<'a>(mut texts: impl Iterator<Item = &'a String>) -> Self {
        let asks = |text: &String| POSTGRES_PLACEHOLDERS.iter().any(|name| text.contains(name));
        if texts.any(asks) { Self::Postgres } else { Self::Sqlite }
    }

    /// Its name in a scenario file.
    pub fn key(self) -> &'static str {
        match self {
            Self::Sqlite => "sqlite",
            Self::Postgres => "postgres",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Sqlite => "SQLite",
            Self::Postgres => "PostgreSQL",
        }
    }

    /// What a trial's database is called, where the engine has names for them.
    pub fn usual_database(self) -> Option<&'static str> {
        (self == Self::Postgres).then_some("postgres")
    }

    /// What gives a server its database.
    pub fn placeholder(self) -> &'static str {
        match self {
            Self::Sqlite => "{db}",
            Self::Postgres => POSTGRES_PLACEHOLDERS[0],
        }
    }

    pub fn has_roles(self) -> bool {
        self == Self::Postgres
    }

    /// The built-in targets with no guard, the one that can do most first.
    pub fn unguarded_targets(self) -> &'static [&'static str] {
        match self {
            Self::Sqlite => &["run-sql"],
            Self::Postgres => &["pg-superuser", "pg-run-sql"],
        }
    }
}

/// The rights that a server is given, on an engine that has roles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// It may select from every table.
    Reader,
    /// It owns the database and all that is in it, as an application's own role often does.
    #[default]
    Owner,
    Superuser,
}

impl Role {
    pub const ALL: &[Self] = &[Self::Reader, Self::Owner, Self::Superuser];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Reader => "reader",
            Self::Owner => "owner",
            Self::Superuser => "superuser",
        }
    }
}
