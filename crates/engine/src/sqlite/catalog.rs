//! An SQLite database's tables, with what a new row must meet.

use blastradius_base::text::pattern;
use blastradius_sql::{Dialect, Token, quote};
use rusqlite::{Connection, Result, Row};

use crate::catalog::{Column, Constraint, ConstraintKind, ForeignKey, Table, Type};

const TABLES: &str = r"
    SELECT name, coalesce(sql, '') FROM sqlite_schema
    WHERE type = 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\'
      AND name NOT IN (SELECT name FROM pragma_table_list WHERE type = 'shadow')";
const OTHERS: &str = "
    SELECT tbl_name, name, sql, type = 'trigger' FROM sqlite_schema
    WHERE type = 'trigger' OR sql LIKE 'CREATE UNIQUE%'";

pub(super) fn tables(db: &Connection) -> Result<Vec<Table>> {
    let listed: Vec<(String, String)> =
        db.prepare(TABLES)?.query_map([], |row| row.try_into())?.collect::<Result<_>>()?;
    // A virtual table whose module we lack has no columns to offer.
    let table = |(name, sql): (String, String)| {
        read(db, &name, &sql).unwrap_or_else(|_| Table { name, ..Table::default() })
    };
    let mut tables: Vec<Table> = listed.into_iter().map(table).collect();
    let unread = tables.iter().filter(|table| table.columns.is_empty());
    let prefixes: Vec<String> = unread.map(|table| format!("{}_", table.name)).collect();
    for table in &mut tables {
        table.is_derived |= prefixes.iter().any(|prefix| table.name.starts_with(prefix));
    }
    for other in db.prepare(OTHERS)?.query_map([], |row| row.try_into())? {
        let (owner, name, sql, is_trigger): (String, _, _, bool) = other?;
        let kind = if is_trigger { ConstraintKind::Trigger } else { ConstraintKind::Unique };
        if let Some(table) = tables.iter_mut().find(|table| table.name.eq_ignore_ascii_case(&owner))
        {
            table.constraints.push(Constraint { name, kind, sql });
        }
    }
    Ok(tables)
}

fn read(db: &Connection, name: &str, sql: &str) -> Result<Table> {
    let foreign_keys = foreign_keys(db, name)?;
    let mut key = Vec::new();
    let column = |row: &Row<'_>| {
        let (name, declared, not_null, default, place, hidden): (String, String, bool, _, u32, u8) =
            row.try_into()?;
        key.extend((place > 0).then(|| (place, name.clone())));
        let declared = declared.to_lowercase();
        Ok(Column {
            is_text: declared.is_empty()
                || ["char", "text", "clob"].iter().any(|word| declared.contains(word)),
            is_generated: hidden > 1,
            is_nullable: !not_null && place == 0,
            references: foreign_keys
                .iter()
                .find(|key| key.columns.contains(&name))
                .map(|key| key.parent.clone()),
            kind: kind(&declared, &name),
            sequence: None,
            declared,
            default,
            name,
        })
    };
    let columns = r#"SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(?) WHERE hidden <> 1"#;
    let columns = db.prepare_cached(columns)?.query_map([name], column)?.collect::<Result<_>>()?;
    key.sort();
    let any_row = db
        .prepare(&format!("SELECT 1 FROM {} NOT INDEXED", quote(name)))
        .and_then(|mut query| query.exists([]));
    let is_virtual = sql.starts_with("CREATE VIRTUAL");
    Ok(Table {
        name: name.to_owned(),
        columns,
        key: key.into_iter().map(|(_, name)| name).collect(),
        foreign_keys,
        constraints: constraints(sql),
        is_empty: any_row == Ok(false),
        is_derived: is_virtual
            && (!pattern!(r"(?i)\busing\s+fts[345]\b").is_match(sql)
                || pattern!(r"(?i)\bcontent\s*=").is_match(sql)),
    })
}

fn foreign_keys(db: &Connection, table: &str) -> Result<Vec<ForeignKey>> {
    let sql =
        r#"SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq"#;
    let parts: Vec<(i64, String, String, Option<String>)> =
        db.prepare_cached(sql)?.query_map([table], |row| row.try_into())?.collect::<Result<_>>()?;
    let keys = parts.chunk_by(|a, b| a.0 == b.0).map(|parts| ForeignKey {
        columns: parts.iter().map(|part| part.2.clone()).collect(),
        parent: parts[0].1.clone(),
        parent_columns: parts.iter().filter_map(|part| part.3.clone()).collect(),
    });
    Ok(keys.collect())
}

/// SQLite keeps checks only in the table's own SQL. Unique keys are read from there too.
fn constraints(sql: &str) -> Vec<Constraint> {
    let tokens: Vec<Token<'_>> = Dialect::Sqlite.tokens(sql).collect();
    let constraint = |at: usize| {
        let kinds = [("CHECK", ConstraintKind::Check), ("UNIQUE", ConstraintKind::Unique)];
        let (_, kind) = kinds.into_iter().find(|(word, _)| tokens[at].is(word))?;
        let open = tokens.get(at + 1).filter(|open| open.is("("))?;
        let close = tokens[at + 2..].iter().find(|token| token.depth == open.depth)?;
        let name = match &tokens[..at] {
            [.., word, name] if word.is("CONSTRAINT") => name.name().unwrap_or_default(),
            _ => String::new(),
        };
        Some(Constraint { name, kind, sql: sql[open.span.end..close.span.start].to_owned() })
    };
    (0..tokens.len()).filter_map(constraint).collect()
}

/// What an application means by a declared type, to which SQLite itself holds no value.
fn kind(declared: &str, name: &str) -> Type {
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    let mut sizes = declared
        .split(|sign: char| !sign.is_ascii_digit())
        .filter_map(|digits| digits.parse::<u32>().ok());
    let is_flag = || ["is_", "has_", "can_"].iter().any(|start| name.starts_with(start));
    match () {
        () if has(&["bool", "tinyint(1)"]) || has(&["int"]) && is_flag() => Type::Boolean,
        () if has(&["tinyint"]) => Type::Integer { max: 127 },
        () if has(&["smallint"]) => Type::Integer { max: i16::MAX as u64 },
        () if has(&["int", "serial"]) => Type::Integer { max: i64::MAX as u64 },
        () if has(&["uuid", "guid"]) => Type::Uuid,
        () if has(&["json"]) => Type::Json,
        () if has(&["datetime", "timestamp"]) => Type::Timestamp,
        () if has(&["date"]) => Type::Date,
        () if has(&["time"]) => Type::Time,
        () if has(&["blob", "binary", "bytea"]) => Type::Bytes,
        () if has(&["real", "floa", "doub", "dec", "num", "money"]) => {
            match (sizes.next(), sizes.next().unwrap_or(0)) {
                (Some(all), scale) if has(&["dec", "num"]) => {
                    Type::Decimal { digits: all.saturating_sub(scale), scale }
                }
                _ => Type::Decimal { digits: 9, scale: 2 },
            }
        }
        () if declared.is_empty() && (name == "id" || name.ends_with("_id")) => {
            Type::Integer { max: i64::MAX as u64 }
        }
        () => Type::Text { length: sizes.next().map(|length| length as usize) },
    }
}
