//! Asking the user to accept something, through elicitation.
//!
//! After the `initialize` handshake the server sends a request, and waits for its answer. From
//! protocol 2026-07-28 it ends the call with the question, and the client calls again.

mod events;
mod form;
mod retry;
mod route;

pub(crate) use self::events::{Asker, Waiting};
pub(crate) use self::retry::{Answer, OpenQuestions};
pub(crate) use self::route::Route;
