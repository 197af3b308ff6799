//! Why a request failed.

use std::io;

use bytes::{Buf, TryGetError};

use super::message::c_string;
use crate::address::PasswordError;

/// Why a request failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Server(Box<ServerError>),
    #[error("the server did not answer in time")]
    TimedOut,
    #[error("the call was cancelled")]
    Cancelled,
    #[error("the SQL holds a NUL character, which PostgreSQL does not allow")]
    Nul,
    /// Logging in or securing the connection cannot go on, for the reason given.
    #[error("{0}")]
    Setup(String),
    #[error("TLS failed: {0}")]
    Tls(#[from] rustls::Error),
    #[error(transparent)]
    Password(#[from] PasswordError),
    #[error("the server is not of the kind that target_session_attrs asks for")]
    Unwanted,
    #[error("{0}")]
    Io(io::Error),
}

/// An error that PostgreSQL reported.
#[derive(Debug, Default, thiserror::Error)]
#[error("{message}")]
pub struct ServerError {
    /// The SQLSTATE, such as `42P01`.
    pub code: String,
    pub message: String,
    pub hint: Option<String>,
    /// Whether the server closes the connection after it.
    pub(crate) is_fatal: bool,
}

impl Error {
    /// Whether a login failed because the server is away, and not because it refuses this one.
    pub(crate) fn is_outage(&self) -> bool {
        match self {
            Self::Io(_) | Self::TimedOut | Self::Unwanted => true,
            // It is starting, stopping or full. A pooler reports both its own refusals and a lost
            // server as 08P01.
            Self::Server(error) if error.code == "08P01" => {
                ["server", "timeout", "no more"].iter().any(|word| error.message.contains(word))
            }
            Self::Server(error) => ["57", "53", "08"].iter().any(|c| error.code.starts_with(c)),
            _ => false,
        }
    }

    /// Whether the session has ended, as it does when the server restarts.
    pub(crate) fn is_lost_connection(&self) -> bool {
        match self {
            Self::Io(_) => true,
            Self::Server(error) => error.is_fatal,
            _ => false,
        }
    }
}

impl ServerError {
    /// The detail is left out: it can show a whole row, with columns that the query did not name.
    pub(super) fn parse(mut body: &[u8]) -> Self {
        let mut error = Self::default();
        while let Ok(field @ 1..) = body.try_get_u8() {
            let text = c_string(&mut body);
            match field {
                b'S' | b'V' => error.is_fatal = text == "FATAL" || text == "PANIC",
                b'C' => error.code = text,
                b'M' => error.message = text,
                b'H' => error.hint = Some(text),
                _ => {}
            }
        }
        error
    }
}

impl From<io::Error> for Error {
    /// The socket passes its own errors through the readers above it.
    fn from(error: io::Error) -> Self {
        match error.downcast() {
            Ok(own) => own,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Self::Io(io::Error::new(error.kind(), "the server closed the connection"))
            }
            Err(error) => Self::Io(error),
        }
    }
}

impl From<TryGetError> for Error {
    fn from(_: TryGetError) -> Self {
        Self::Io(io::Error::new(io::ErrorKind::InvalidData, "the server sent a malformed message"))
    }
}
