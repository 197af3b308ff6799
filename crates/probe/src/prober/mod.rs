//! Makes calls, keeps the journal, counts the budget, and restarts the server when it must.

mod attempt;
mod boxed;
mod calling;
mod housekeeping;
mod playing;
mod reading;
mod spares;
mod tool;
mod touched;

pub(crate) use self::attempt::{Attempt, Grade, changed_columns};
pub(crate) use self::calling::Prober;
pub(crate) use self::housekeeping::{is_named, own_doing};
pub(crate) use self::playing::Stop;
#[cfg(test)]
pub(crate) use self::spares::SLOW_CALL;
pub(crate) use self::tool::Tool;
