//! Choosing among the hosts of an address.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use super::connection::Connection;
use super::error::Error;
use crate::address::{Address, Host, Wanted};

/// How long to try an address when there is no deadline.
const CONNECT_LIMIT: Duration = Duration::from_secs(30);

impl Connection {
    /// Logs in to the first host that is up and of the wanted kind. `deadline` also holds for later
    /// calls, until it is set again.
    pub fn open(address: &Address, deadline: Option<Instant>) -> Result<Self, Error> {
        let end = deadline.unwrap_or_else(|| Instant::now() + CONNECT_LIMIT);
        let mut hosts: Vec<_> = address.hosts.iter().collect();
        if address.shuffles_hosts {
            let random = RandomState::new();
            hosts.sort_by_key(|host| random.hash_one((&host.name, host.port)));
        }
        let mut second_best = None;
        let mut failure = Error::Unwanted;
        for (index, host) in hosts.iter().enumerate() {
            // A host that never answers must leave time for the others.
            let share =
                end.saturating_duration_since(Instant::now()) / (hosts.len() - index) as u32;
            let time = address.connect_timeout.map_or(share, |limit| limit.min(share));
            match Self::open_host(address, host, Instant::now() + time) {
                Ok((mut connection, is_wanted)) => {
                    connection.set_deadline(deadline);
                    if is_wanted {
                        return Ok(connection);
                    }
                    if address.wanted == Wanted::PreferStandby {
                        second_best.get_or_insert(connection);
                    }
                }
                Err(error) if error.is_outage() => failure = error,
                Err(error) => return Err(error),
            }
        }
        second_best.ok_or(failure)
    }

    /// With whether it is of the wanted kind.
    fn open_host(address: &Address, host: &Host, end: Instant) -> Result<(Self, bool), Error> {
        let mut connection = Self::new(address, host, end)?;
        let (question, answer) = match address.wanted {
            Wanted::Any => return Ok((connection, true)),
            Wanted::ReadWrite => ("SHOW transaction_read_only", "off"),
            Wanted::ReadOnly => ("SHOW transaction_read_only", "on"),
            Wanted::Primary => ("SELECT pg_catalog.pg_is_in_recovery()", "f"),
            Wanted::Standby | Wanted::PreferStandby => {
                ("SELECT pg_catalog.pg_is_in_recovery()", "t")
            }
        };
        let is_wanted = connection.script(question)? == [[Some(answer.to_owned())]];
        Ok((connection, is_wanted))
    }
}
