//! Counting and summing on the private connection, which saves passing each row to the client's.
//!
//! This takes only queries of the small grammar below, and writes them again with each table's
//! permitted rows in its place. The grammar has nothing that can fail on a forbidden row, and its
//! groups are sorted, so it has no order to reveal. Any other query gives `None`, and runs as usual.
//!
//! ```text
//! query  = SELECT output {, output} source [groups]
//! output = (total | column) [[AS] name]
//! total  = count(*) | count([DISTINCT] column) | (sum | total | avg)(column)
//! groups = GROUP BY key {, key} [ORDER BY sort {, sort}] [LIMIT number]
//! key    = column | number
//! sort   = (total | key) [ASC | DESC]
//! source = FROM table {[INNER | LEFT [OUTER]] JOIN table ON tests} [WHERE tests]
//! tests  = {NOT} test {(AND | OR) {NOT} test}
//! test   = (tests) | EXISTS (SELECT (1 | *) source) | value sign value | value IS [NOT] NULL
//!        | value [NOT] BETWEEN value AND value | value [NOT] IN (value {, value})
//! ```

use blastradius_sql::{Dialect, Kind, Token, quote};

use super::table::{Affinity, Column, Role, Table, find};

/// This bounds the recursion.
const MAX_TOKENS: usize = 500;

const TOTALS: [&str; 4] = ["count", "sum", "total", "avg"];

/// The words that could stand where the grammar expects a name, and that mean something else.
const NOT_NAMES: &str = "as cross current_date current_time current_timestamp distinct except \
    false from full group having indexed inner intersect isnull join left limit natural not notnull \
    null oid on order outer right rowid _rowid_ true union using where window";

struct Writer<'a> {
    tables: &'a [Table],
    rest: &'a [Token<'a>],
    /// Every name in the query, and those of its `WHERE`.
    names: Vec<String>,
    tested: Vec<String>,
    /// Whether it adds up values, which in another order could round differently.
    sums: bool,
    tables_read: usize,
    /// Each output's SQL if it is a column and no total.
    outputs: Vec<Option<String>>,
    aliases: Vec<String>,
    /// The SQL of each column that it groups by.
    keys: Vec<String>,
    sql: Vec<String>,
}

/// The query for the private connection, and the number of its columns.
pub(super) fn rewrite(sql: &str, tables: &[Table]) -> Option<(String, usize)> {
    let mut tokens = Dialect::Sqlite.tokens(sql);
    // Most queries leave here.
    tokens.clone().take(MAX_TOKENS).find(|token| token.is_any(&TOTALS))?;
    let all: Vec<_> = tokens.by_ref().take(MAX_TOKENS).filter(|token| !token.is(";")).collect();
    let name = |token: &Token<'_>| token.name().map(|name| name.to_ascii_lowercase());
    let tests = all.iter().skip_while(|token| !token.is("WHERE"));
    let mut writer = Writer {
        tables,
        rest: &all,
        names: all.iter().filter_map(name).collect(),
        tested: tests.take_while(|token| !token.is("GROUP")).filter_map(name).collect(),
        sums: all.windows(2).any(|pair| pair[0].is_any(&TOTALS[1..]) && pair[1].is("(")),
        tables_read: 0,
        outputs: Vec::new(),
        aliases: Vec::new(),
        keys: Vec::new(),
        sql: Vec::new(),
    };
    writer.expect(&["SELECT"])?;
    writer.list(&[","], Writer::output)?;
    writer.source()?;
    if writer.take(&["GROUP"]) {
        writer.groups()?;
    }
    // Any other column would come from whichever row SQLite met first.
    let is_defined = writer.outputs.iter().flatten().all(|column| writer.keys.contains(column));
    let is_whole = writer.rest.is_empty() && tokens.next().is_none();
    (is_defined && is_whole).then(|| (writer.sql.join(" "), writer.outputs.len()))
}

impl Writer<'_> {
    /// Passes on the next token if it is one of `words`.
    fn take(&mut self, words: &[&str]) -> bool {
        let Some(word) = words.iter().find(|word| self.rest.first().is_some_and(|t| t.is(word)))
        else {
            return false;
        };
        self.sql.push((*word).to_owned());
        self.rest = &self.rest[1..];
        true
    }

    fn expect(&mut self, words: &[&str]) -> Option<()> {
        self.take(words).then_some(())
    }

    fn list(&mut self, between: &[&str], item: fn(&mut Self) -> Option<()>) -> Option<()> {
        item(self)?;
        while self.take(between) {
            item(self)?;
        }
        Some(())
    }

    fn name(&mut self) -> Option<String> {
        let name = self.rest.first()?.name()?;
        if NOT_NAMES.split(' ').any(|word| word.eq_ignore_ascii_case(&name)) {
            return None;
        }
        self.rest = &self.rest[1..];
        Some(name)
    }

    fn alias(&mut self) -> Option<String> {
        let before = self.rest;
        self.rest = &before[usize::from(before.first()?.is("AS"))..];
        let name = self.name();
        if name.is_none() {
            self.rest = before;
        }
        name
    }

    fn column(&mut self) -> Option<()> {
        let mut parts = vec![quote(&self.name()?.to_ascii_lowercase())];
        if self.rest.first().is_some_and(|token| token.is(".")) {
            self.rest = &self.rest[1..];
            parts.push(quote(&self.name()?.to_ascii_lowercase()));
        }
        self.sql.push(parts.join("."));
        Some(())
    }

    fn number(&mut self) -> Option<usize> {
        let number: usize = self.rest.first()?.text.parse().ok()?;
        self.sql.push(number.to_string());
        self.rest = &self.rest[1..];
        Some(number)
    }

    fn is_at_call(&self) -> bool {
        self.rest.get(1).is_some_and(|token| token.is("("))
    }

    fn output(&mut self) -> Option<()> {
        let is_total = self.is_at_call();
        if is_total { self.total() } else { self.column() }?;
        self.outputs.push(self.sql.last().filter(|_| !is_total).cloned());
        if let Some(alias) = self.alias().map(|name| quote(&name.to_ascii_lowercase())) {
            self.sql.push(format!("AS {alias}"));
            self.aliases.push(alias);
        }
        Some(())
    }

    fn groups(&mut self) -> Option<()> {
        self.expect(&["BY"])?;
        self.list(&[","], Self::key)?;
        if self.take(&["ORDER"]) {
            self.expect(&["BY"])?;
            self.list(&[","], Self::sort)?;
            self.sql.push(",".to_owned());
        } else {
            self.sql.push("ORDER BY".to_owned());
        }
        self.sql.push(self.keys.join(", "));
        if self.take(&["LIMIT"]) { self.number().map(drop) } else { Some(()) }
    }

    fn key(&mut self) -> Option<()> {
        let key = match self.number() {
            Some(place) => self.outputs.get(place.checked_sub(1)?)?.clone()?,
            None => self.column().and_then(|()| self.sql.last().cloned())?,
        };
        // Of 1 and 1.0, or of 'a' and 'A', a group would show whichever SQLite met first.
        let is_exact = |column: &Column| {
            !matches!(column.affinity, Affinity::Real | Affinity::Blob)
                && column.collation.eq_ignore_ascii_case("BINARY")
        };
        let named = self.names.iter().filter_map(|name| find(self.tables, name));
        let mut columns = named.flat_map(|table| &table.columns);
        let is_key = |column: &Column| key.ends_with(&quote(&column.name.to_ascii_lowercase()));
        let is_usable = columns.all(|c| is_exact(c) || !is_key(c)) && !self.aliases.contains(&key);
        is_usable.then(|| self.keys.push(key))
    }

    fn sort(&mut self) -> Option<()> {
        if self.is_at_call() {
            self.total()?;
        } else if self.number().is_none() {
            self.column()?;
            self.sql
                .last()
                .filter(|name| self.keys.contains(name) || self.aliases.contains(name))?;
        }
        self.take(&["ASC", "DESC"]);
        Some(())
    }

    fn total(&mut self) -> Option<()> {
        if self.take(&["count"]) {
            self.expect(&["("])?;
            if !self.take(&["*"]) {
                self.take(&["DISTINCT"]);
                self.column()?;
            }
        } else {
            self.expect(&TOTALS)?;
            self.expect(&["("])?;
            self.column()?;
        }
        self.expect(&[")"])
    }

    fn source(&mut self) -> Option<()> {
        self.expect(&["FROM"])?;
        self.table()?;
        while self.rest.first().is_some_and(|token| token.is_any(&["INNER", "LEFT", "JOIN"])) {
            self.take(&["INNER", "LEFT"]);
            self.take(&["OUTER"]);
            self.expect(&["JOIN"])?;
            self.table()?;
            self.expect(&["ON"])?;
            self.tests()?;
        }
        if self.take(&["WHERE"]) { self.tests() } else { Some(()) }
    }

    fn table(&mut self) -> Option<()> {
        let name = self.name()?;
        let table = find(self.tables, &name)?;
        let is_in = |names: &[String], c: &Column| names.contains(&c.name.to_ascii_lowercase());
        let columns: Vec<_> =
            table.declared().filter(|column| is_in(&self.names, column)).collect();
        let is_plain = columns.iter().all(|column| column.role == Role::Shown && column.searchable);
        if !is_plain || table.module.is_some() || (self.sums && table.has_secret_order) {
            return None;
        }
        // Unless an index narrows the query, it is quickest to start from the permitted parents.
        let named = self.names.iter().filter_map(|name| find(self.tables, name));
        let mut first_columns = named
            .flat_map(|table| table.indexes.iter().map(|index| &table.columns[index.columns[0].0]));
        let is_whole = self.tables_read == 0 && !first_columns.any(|c| is_in(&self.tested, c));
        self.tables_read += 1;

        let columns: Vec<_> = columns.iter().map(|column| column.sql.as_str()).collect();
        let columns = if columns.is_empty() { "NULL".to_owned() } else { columns.join(", ") };
        let filter = table.filter.as_ref().map_or("1", |filter| filter.sql(is_whole));
        let alias = quote(&self.alias().unwrap_or(name));
        self.sql.push(format!("(SELECT {columns} FROM {} WHERE {filter}) AS {alias}", table.from));
        Some(())
    }

    fn tests(&mut self) -> Option<()> {
        self.list(&["AND", "OR"], Self::test)
    }

    fn test(&mut self) -> Option<()> {
        while self.take(&["NOT"]) {}
        if self.take(&["("]) {
            self.tests()?;
            return self.expect(&[")"]);
        }
        if self.take(&["EXISTS"]) {
            self.expect(&["("])?;
            self.expect(&["SELECT"])?;
            self.expect(&["1", "*"])?;
            self.source()?;
            return self.expect(&[")"]);
        }
        self.value()?;
        if self.take(&["=", "==", "<>", "!=", "<", "<=", ">", ">="]) {
            return self.value();
        }
        if self.take(&["IS"]) {
            self.take(&["NOT"]);
            return self.expect(&["NULL"]);
        }
        self.take(&["NOT"]);
        if self.take(&["BETWEEN"]) {
            self.value()?;
            self.expect(&["AND"])?;
            return self.value();
        }
        self.expect(&["IN"])?;
        self.expect(&["("])?;
        self.list(&[","], Self::value)?;
        self.expect(&[")"])
    }

    fn value(&mut self) -> Option<()> {
        self.take(&["-"]);
        let token = self.rest.first()?;
        if !matches!(token.kind, Kind::Number | Kind::String) {
            return self.column();
        }
        self.sql.push(token.text.to_owned());
        self.rest = &self.rest[1..];
        Some(())
    }
}
