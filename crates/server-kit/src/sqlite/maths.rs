//! SQLite's mathematical functions: <https://sqlite.org/lang_mathfunc.html>.
//!
//! An argument that is not a number, or text that reads as one, gives NULL. So does a domain
//! error, because SQLite stores NaN as NULL.

use std::f64::consts::{LN_2, PI};

use rusqlite::functions::Context;
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Result};

use super::PURE;

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// Rust's `asinh` and `acosh` overflow near the largest reals. Above this, both equal ln(2x).
const HUGE: f64 = 1e150;

/// These leave an integer as it is.
const ROUNDING: [(&str, Unary); 4] =
    [("ceil", f64::ceil), ("ceiling", f64::ceil), ("floor", f64::floor), ("trunc", f64::trunc)];

const UNARY: [(&str, Unary); 20] = [
    ("acos", f64::acos),
    ("acosh", |x| if x > HUGE { x.ln() + LN_2 } else { x.acosh() }),
    ("asin", f64::asin),
    ("asinh", |x| if x.abs() > HUGE { (x.abs().ln() + LN_2).copysign(x) } else { x.asinh() }),
    ("atan", f64::atan),
    ("atanh", f64::atanh),
    ("cos", f64::cos),
    ("cosh", f64::cosh),
    ("degrees", |x| x * (180.0 / PI)),
    ("exp", f64::exp),
    ("ln", |x| positive(x).ln()),
    ("log", |x| positive(x).log10()),
    ("log10", |x| positive(x).log10()),
    ("log2", |x| positive(x).log2()),
    ("radians", |x| x * (PI / 180.0)),
    ("sin", f64::sin),
    ("sinh", f64::sinh),
    ("sqrt", f64::sqrt),
    ("tan", f64::tan),
    ("tanh", f64::tanh),
];

const BINARY: [(&str, Binary); 5] = [
    ("atan2", f64::atan2),
    ("log", |base, x| if base == 1.0 { f64::NAN } else { positive(x).ln() / positive(base).ln() }),
    ("mod", |x, y| x % y),
    ("pow", f64::powf),
    ("power", f64::powf),
];

pub(super) fn register(db: &Connection) -> Result<()> {
    db.create_scalar_function("pi", 0, PURE, |_| Ok(PI))?;
    for (name, round) in ROUNDING {
        db.create_scalar_function(name, 1, PURE, move |call| {
            Ok(match numeric(call, 0) {
                ValueRef::Integer(integer) => Value::Integer(integer),
                ValueRef::Real(real) => Value::Real(round(real)),
                _ => Value::Null,
            })
        })?;
    }
    for (name, function) in UNARY {
        db.create_scalar_function(name, 1, PURE, move |call| Ok(number(call, 0).map(function)))?;
    }
    for (name, function) in BINARY {
        db.create_scalar_function(name, 2, PURE, move |call| {
            Ok(number(call, 0).zip(number(call, 1)).map(|(x, y)| function(x, y)))
        })?;
    }
    Ok(())
}

/// The logarithm of zero is NULL in SQLite, not minus infinity.
fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

/// An argument, after SQLite has converted text that reads as a number.
fn numeric<'a>(call: &'a mut Context<'_>, index: usize) -> ValueRef<'a> {
    call[index].numeric_type();
    call.get_raw(index)
}

pub(super) fn number(call: &mut Context<'_>, index: usize) -> Option<f64> {
    match numeric(call, index) {
        ValueRef::Integer(integer) => Some(integer as f64),
        ValueRef::Real(real) => Some(real),
        _ => None,
    }
}
