//! Counting and summing on the private connection, which saves passing each row to the client's.
//!
//! This takes only queries of the small grammar below, and writes them again with each table's
//! permitted rows in its place. The grammar has nothing that can fail on a forbidden row, and gives
//! one row, so it has no order to reveal. Any other query gives `None`, and runs as usual.
//!
//! ```text
//! query  = SELECT total {, total} source
//! total  = (count(*) | count([DISTINCT] column) | (sum | total | avg)(column)) [[AS] name]
//! source = FROM table {[INNER | LEFT [OUTER]] JOIN table ON tests} [WHERE tests]
//! tests  = {NOT} test {(AND | OR) {NOT} test}
//! test   = (tests) | EXISTS (SELECT (1 | *) source) | value sign value | value IS [NOT] NULL
//!        | value [NOT] BETWEEN value AND value | value [NOT] IN (value {, value})
//! ```

use blastradius_sql::{Dialect, Kind, Token, quote};

use super::table::{Column, Role, Table, find};

/// This bounds the recursion.
const MAX_TOKENS: usize = 500;

/// The words that could stand where the grammar expects a name, and that mean something else.
const NOT_NAMES: &str = "as cross current_date current_time current_timestamp distinct except false \
    from full group having indexed inner intersect join left limit natural not null oid on order \
    outer right rowid _rowid_ true union using where window";

struct Writer<'a> {
    tables: &'a [Table],
    rest: &'a [Token<'a>],
    /// Every name in the query, and those after its first `WHERE`.
    names: Vec<String>,
    tested: Vec<String>,
    /// Whether it adds up values, which in another order could round differently.
    sums: bool,
    tables_read: usize,
    sql: Vec<String>,
}

/// The query for the private connection, and the number of its columns.
pub(super) fn rewrite(sql: &str, tables: &[Table]) -> Option<(String, usize)> {
    let mut tokens = Dialect::Sqlite.tokens(sql);
    // Most queries leave here.
    tokens.clone().nth(2).filter(|token| token.is("("))?;
    let all: Vec<_> = tokens.by_ref().take(MAX_TOKENS).filter(|token| !token.is(";")).collect();
    let name = |token: &Token<'_>| token.name().map(|name| name.to_ascii_lowercase());
    let mut writer = Writer {
        tables,
        rest: &all,
        names: all.iter().filter_map(name).collect(),
        tested: all.iter().skip_while(|token| !token.is("WHERE")).filter_map(name).collect(),
        sums: false,
        tables_read: 0,
        sql: Vec::new(),
    };
    writer.expect(&["SELECT"])?;
    writer.list(&[","], Writer::total)?;
    let width = 1 + writer.sql.iter().filter(|word| *word == ",").count();
    writer.source()?;
    (writer.rest.is_empty() && tokens.next().is_none()).then(|| (writer.sql.join(" "), width))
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
        self.list(&["."], |writer| writer.name().map(|name| writer.sql.push(quote(&name))))
    }

    fn total(&mut self) -> Option<()> {
        if self.take(&["count"]) {
            self.expect(&["("])?;
            if !self.take(&["*"]) {
                self.take(&["DISTINCT"]);
                self.column()?;
            }
        } else {
            self.sums = true;
            self.expect(&["sum", "total", "avg"])?;
            self.expect(&["("])?;
            self.column()?;
        }
        self.expect(&[")"])?;
        self.alias();
        Some(())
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
