//! The SQL that the private connection runs for a plan. No text of the client's is in it: values are
//! bound, and only ever compared with a column that is shown.

use rusqlite::Result;
use rusqlite::fallible_streaming_iterator::FallibleStreamingIterator;
use rusqlite::types::ValueRef;
use rusqlite::vtab::Filters;

use super::plan::{Plan, Term, Test};
use super::private::Prepared;
use super::table::Table;

/// The most values that one scan binds. SQLite allows 32,766.
const MAX_VALUES: usize = 20_000;

/// Every text that reads as a number sorts below this, whatever the collation.
const ABOVE_NUMERALS: u8 = b':';

/// How a term is written, which depends on its values.
///
/// To compare a text or untyped column with a numeric one, SQLite first converts the former: `'01'`
/// then equals 1. A virtual table is not told what a value came from, so it allows for that.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    LeftOut,
    Written { values: usize, or_numerals: bool },
}

/// Fills `forms` with one for each term.
pub(super) fn choose_forms(
    table: &Table,
    plan: &Plan,
    arguments: &Filters<'_>,
    forms: &mut Vec<Form>,
) -> Result<()> {
    forms.clear();
    let mut room = MAX_VALUES;
    for (place, term) in plan.terms.iter().enumerate() {
        let converts = !table.columns[term.column].affinity.is_numeric() && !term.test.is_search();
        let mut values = 0;
        let mut doubtful = false;
        each_value(term, arguments, place, |value| {
            values += 1;
            doubtful |= converts && may_convert_column(term, value);
            Ok(())
        })?;
        let is_range = !matches!(term.test, Test::Equals | Test::In);
        if (doubtful && is_range) || (values > room && term.test == Test::In) {
            forms.push(Form::LeftOut);
        } else {
            room = room.saturating_sub(values);
            forms.push(Form::Written { values, or_numerals: doubtful });
        }
    }
    Ok(())
}

fn may_convert_column(term: &Term, value: ValueRef<'_>) -> bool {
    match value {
        ValueRef::Integer(_) | ValueRef::Real(_) => true,
        // A numeric column can hold text, such as a date, and any number is below that.
        ValueRef::Text(text) if term.test.is_upper_bound() && !term.literal => {
            !matches!(text.first(), Some(ABOVE_NUMERALS..0x80))
        }
        _ => false,
    }
}

fn each_value(
    term: &Term,
    arguments: &Filters<'_>,
    place: usize,
    mut visit: impl FnMut(ValueRef<'_>) -> Result<()>,
) -> Result<()> {
    if term.test != Test::In {
        return visit(arguments[place].get_raw());
    }
    let mut list = arguments.in_values(place)?;
    while let Some(value) = list.next()? {
        visit(value.get_raw())?;
    }
    Ok(())
}

pub(super) fn bind(
    statement: &mut Prepared,
    plan: &Plan,
    arguments: &Filters<'_>,
    forms: &[Form],
) -> Result<()> {
    let mut index = 0;
    for (place, term) in plan.terms.iter().enumerate().filter(|(at, _)| forms[*at] != Form::LeftOut)
    {
        each_value(term, arguments, place, |value| {
            index += 1;
            statement.bind(index, value)
        })?;
    }
    Ok(())
}

pub(super) fn sql(table: &Table, plan: &Plan, forms: &[Form]) -> String {
    let conditions = plan.terms.iter().zip(forms).filter_map(|(term, form)| {
        let Form::Written { values, or_numerals } = *form else { return None };
        let column = &table.columns[term.column].sql;
        let test = format!("{column} {} ({})", term.test.sql(), vec!["?"; values].join(","));
        let limit = char::from(ABOVE_NUMERALS);
        Some(match or_numerals {
            true => format!("({test} OR {column} >= '' AND {column} < '{limit}')"),
            false => test,
        })
    });
    let mut sql = select(table, &plan.fetched, conditions, plan.is_whole);

    let chosen = plan.order.iter().map(|(at, descending)| (&table.columns[*at].sql, *descending));
    let own = table.order.iter().map(|sort| (&sort.sql, sort.descending != plan.backwards));
    for (place, (term, descending)) in chosen.chain(own).enumerate() {
        let start = if place == 0 { " ORDER BY " } else { ", " };
        sql.extend([start, term, if descending { " DESC" } else { "" }]);
    }
    sql
}

/// The key and some columns of the permitted rows that meet the conditions. Every scan is built here,
/// so that none can forget the filter.
pub(super) fn select(
    table: &Table,
    columns: &[usize],
    conditions: impl IntoIterator<Item = String>,
    is_whole: bool,
) -> String {
    let mut sql = format!("SELECT {}", table.key.join(", "));
    for column in columns {
        sql.extend([", ", &table.columns[*column].sql]);
    }
    sql.extend([" FROM ", &table.from]);
    let filter = table.filter.as_ref().map(|filter| filter.sql(is_whole).to_owned());
    for (place, condition) in filter.into_iter().chain(conditions).enumerate() {
        sql.extend([if place == 0 { " WHERE " } else { " AND " }, &condition]);
    }
    sql
}
