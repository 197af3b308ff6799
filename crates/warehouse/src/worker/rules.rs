//! What the authorizer allows.

use std::collections::HashMap;

use rusqlite::hooks::AuthAction;

/// Pragmas whose argument says what to report on.
const REPORTS: &[&str] = &[
    "foreign_key_check",
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "integrity_check",
    "quick_check",
    "table_info",
    "table_list",
    "table_xinfo",
];

/// Pragmas that report when they have no argument. With one, most would set something.
const READINGS: &[&str] = &[
    "analysis_limit",
    "application_id",
    "auto_vacuum",
    "automatic_index",
    "busy_timeout",
    "cache_size",
    "cache_spill",
    "cell_size_check",
    "checkpoint_fullfsync",
    "collation_list",
    "compile_options",
    "data_version",
    "database_list",
    "defer_foreign_keys",
    "encoding",
    "foreign_keys",
    "freelist_count",
    "fullfsync",
    "function_list",
    "hard_heap_limit",
    "ignore_check_constraints",
    "journal_mode",
    "journal_size_limit",
    "legacy_alter_table",
    "locking_mode",
    "max_page_count",
    "mmap_size",
    "module_list",
    "page_count",
    "page_size",
    "pragma_list",
    "query_only",
    "read_uncommitted",
    "recursive_triggers",
    "reverse_unordered_selects",
    "schema_version",
    "secure_delete",
    "soft_heap_limit",
    "synchronous",
    "temp_store",
    "threads",
    "trusted_schema",
    "user_version",
    "wal_autocheckpoint",
    "writable_schema",
];

/// Functions that reach outside the database: one loads code, the other handles raw pointers.
const UNSAFE_FUNCTIONS: &[&str] = &["load_extension", "fts3_tokenizer"];

/// The pragmas that describe the schema or SQLite. The others speak of the file, which is out of
/// reach under a policy.
const DESCRIPTIONS: &[&str] = &[
    "collation_list",
    "compile_options",
    "encoding",
    "foreign_key_list",
    "function_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "pragma_list",
    "table_info",
    "table_list",
    "table_xinfo",
];

/// What a refused statement tried to do.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Refusal {
    Write,
    OtherFile,
    Transaction,
    Pragma(String),
    Function(String),
    /// Under a policy: something that describes the file and not the data.
    Withheld(String),
    /// Under a policy: the rowid of this table.
    Rowid(String),
}

/// The tables and views that a policy offers, by name in lower case, and whether each has a rowid.
pub(super) type Offered = HashMap<String, bool>;

fn among(names: &[&str], name: &str) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Refuses whatever is not known to be part of a read.
pub(super) fn authorize(action: AuthAction<'_>) -> Result<(), Refusal> {
    match action {
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Recursive => Ok(()),
        AuthAction::Function { function_name: name } if among(UNSAFE_FUNCTIONS, name) => {
            Err(Refusal::Function(name.to_owned()))
        }
        AuthAction::Function { .. } => Ok(()),
        AuthAction::Pragma { pragma_name: name, pragma_value: value } => {
            let reports = among(REPORTS, name) || (value.is_none() && among(READINGS, name));
            if reports { Ok(()) } else { Err(Refusal::Pragma(name.to_owned())) }
        }
        // An R*Tree prepares writes to its three tables as it opens, even to be read. A client's
        // own write to such a name gets no further than `prepare_read`.
        AuthAction::Insert { table_name }
        | AuthAction::Delete { table_name }
        | AuthAction::Update { table_name, .. }
            if ["_node", "_rowid", "_parent"].iter().any(|end| table_name.ends_with(end)) =>
        {
            Ok(())
        }
        AuthAction::Attach { .. }
        | AuthAction::Detach { .. }
        | AuthAction::Unknown { code: rusqlite::ffi::SQLITE_ATTACH, .. } => Err(Refusal::OtherFile),
        AuthAction::Transaction { .. } | AuthAction::Savepoint { .. } => Err(Refusal::Transaction),
        _ => Err(Refusal::Write),
    }
}

/// Refuses what would answer wrongly under a policy, by describing the stand-in for the database.
/// Nothing secret depends on this.
pub(super) fn authorize_shielded(action: AuthAction<'_>, offered: &Offered) -> Result<(), Refusal> {
    match action {
        AuthAction::Pragma { pragma_name: name, .. } if !among(DESCRIPTIONS, name) => {
            Err(Refusal::Withheld(format!("PRAGMA {name}")))
        }
        AuthAction::Read { table_name, .. }
            if table_name.eq_ignore_ascii_case("dbstat") && !offered.contains_key("dbstat") =>
        {
            Err(Refusal::Withheld("dbstat".to_owned()))
        }
        AuthAction::Read { table_name, column_name: "ROWID" }
            if offered.get(&table_name.to_ascii_lowercase()) == Some(&false) =>
        {
            Err(Refusal::Rowid(table_name.to_owned()))
        }
        _ => Ok(()),
    }
}
