//! SQLite's percentile functions, as aggregates and over windows:
//! <https://sqlite.org/percentile.html>.

use rusqlite::functions::{Aggregate, Context, WindowAggregate};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, Result};

use super::{PURE, maths};

pub(super) fn register(db: &Connection) -> Result<()> {
    for function in [
        Percentile { name: "median", scale: None, discrete: false },
        Percentile { name: "percentile", scale: Some(100.0), discrete: false },
        Percentile { name: "percentile_cont", scale: Some(1.0), discrete: false },
        Percentile { name: "percentile_disc", scale: Some(1.0), discrete: true },
    ] {
        let arguments = if function.scale.is_some() { 2 } else { 1 };
        db.create_window_function(function.name, arguments, PURE, function)?;
    }
    Ok(())
}

struct Percentile {
    name: &'static str,
    /// The largest value of the second argument, if there is one.
    scale: Option<f64>,
    /// Whether to take the lower neighbour rather than interpolate.
    discrete: bool,
}

struct Sample {
    fraction: f64,
    values: Vec<f64>,
    /// An aggregate sorts once, at the end. A window is asked at every row, so it stays sorted.
    sorted: bool,
}

impl Sample {
    fn sort(&mut self) {
        if !self.sorted {
            self.values.sort_unstable_by(f64::total_cmp);
            self.sorted = true;
        }
    }

    fn position(&self, value: f64) -> usize {
        self.values.partition_point(|other| *other < value)
    }
}

impl Percentile {
    fn fraction(&self, call: &mut Context<'_>) -> Result<f64> {
        let Some(scale) = self.scale else { return Ok(0.5) };
        maths::number(call, 1)
            .map(|fraction| fraction / scale)
            .filter(|fraction| (0.0..=1.0).contains(fraction))
            .ok_or_else(|| self.error(&format!("the fraction is not between 0.0 and {scale:.1}")))
    }

    fn input(&self, call: &Context<'_>) -> Result<Option<f64>> {
        match call.get_raw(0) {
            ValueRef::Null => Ok(None),
            ValueRef::Integer(integer) => Ok(Some(integer as f64)),
            ValueRef::Real(real) if real.is_finite() => Ok(Some(real)),
            _ => Err(self.error("an input is not a finite number")),
        }
    }

    fn error(&self, problem: &str) -> Error {
        Error::UserFunctionError(format!("{}(): {problem}", self.name).into())
    }
}

impl Aggregate<Sample, Option<f64>> for Percentile {
    fn init(&self, call: &mut Context<'_>) -> Result<Sample> {
        Ok(Sample { fraction: self.fraction(call)?, values: Vec::new(), sorted: false })
    }

    fn step(&self, call: &mut Context<'_>, sample: &mut Sample) -> Result<()> {
        if (self.fraction(call)? - sample.fraction).abs() > 0.001 {
            return Err(self.error("the fraction is not the same for all rows"));
        }
        let Some(value) = self.input(call)? else { return Ok(()) };
        // Under a memory limit, running out must fail the query and not abort the process.
        sample.values.try_reserve(1).map_err(|_| self.error("out of memory"))?;
        let position = if sample.sorted { sample.position(value) } else { sample.values.len() };
        sample.values.insert(position, value);
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, mut sample: Option<Sample>) -> Result<Option<f64>> {
        self.value(sample.as_mut())
    }
}

impl WindowAggregate<Sample, Option<f64>> for Percentile {
    fn value(&self, sample: Option<&mut Sample>) -> Result<Option<f64>> {
        let Some(sample) = sample.filter(|sample| !sample.values.is_empty()) else {
            return Ok(None);
        };
        sample.sort();
        let rank = sample.fraction * (sample.values.len() - 1) as f64;
        let (below, weight) = (sample.values[rank as usize], rank.fract());
        if self.discrete || weight == 0.0 {
            return Ok(Some(below));
        }
        Ok(Some((1.0 - weight) * below + weight * sample.values[rank as usize + 1]))
    }

    fn inverse(&self, call: &mut Context<'_>, sample: &mut Sample) -> Result<()> {
        if let Some(value) = self.input(call)? {
            sample.sort();
            let position = sample.position(value);
            if sample.values.get(position) == Some(&value) {
                sample.values.remove(position);
            }
        }
        Ok(())
    }
}
