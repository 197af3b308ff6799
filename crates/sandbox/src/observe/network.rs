//! The calls that make sockets, connect, listen and send datagrams.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::Builder;

use nix::libc;

use super::caller::{Address, Caller};
use super::datagrams::{Datagram, Sockets, datagrams};
use super::dns::Question;
use super::files::resolve;
use super::log::Log;
use super::notify::{Answer, Notifications};
use super::streams::Diversion;
use crate::activity::{Connection, Destination, Event, Route};
use crate::confine::{DNS_PORT, Permissions};

/// `socket` also comes here, in the cases that the confinement catches.
pub(super) const CALLS: &[i64] = &[
    libc::SYS_connect,
    libc::SYS_bind,
    libc::SYS_listen,
    libc::SYS_setsockopt,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
    libc::SYS_sendmmsg,
];

/// FTP, SSH, mail and MySQL, whose clients would wait for a stand-in to speak first.
const SERVER_SPEAKS_FIRST: [u16; 7] = [21, 22, 25, 110, 143, 587, 3306];

pub(super) struct Network<'a> {
    permissions: &'a Permissions,
    log: &'a Arc<Log>,
    notifications: &'a Arc<Notifications>,
    sockets: Sockets,
    /// The sockets that were given an address, and the ports among those.
    bound: HashSet<PathBuf>,
    ports: HashSet<u16>,
    names: Names,
}

impl<'a> Network<'a> {
    pub(super) fn new(
        permissions: &'a Permissions,
        log: &'a Arc<Log>,
        notifications: &'a Arc<Notifications>,
    ) -> Self {
        let (sockets, bound, ports, names) = Default::default();
        Self { permissions, log, notifications, sockets, bound, ports, names }
    }

    pub(super) fn answer(&mut self, caller: &Caller) -> io::Result<Answer> {
        match caller.call {
            libc::SYS_socket => self.socket(caller),
            libc::SYS_connect => self.connect(caller),
            libc::SYS_bind => self.bind(caller),
            libc::SYS_listen => self.listen(caller),
            // A resolver gives up if it cannot set its options.
            libc::SYS_setsockopt => Ok(match self.sockets.of(caller)? {
                Some(socket) if socket.is_stand_in() => Answer::Pretend,
                _ => Answer::Continue,
            }),
            _ => self.send(caller),
        }
    }

    fn socket(&mut self, caller: &Caller) -> io::Result<Answer> {
        match (caller.int(0), caller.int(1) & 0xf, caller.int(2)) {
            (libc::AF_UNIX, ..) => self.sockets.make(caller, false),
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_DGRAM, 0 | libc::IPPROTO_UDP) => {
                self.sockets.make(caller, self.permissions.may_connect(DNS_PORT))
            }
            _ if self.permissions.whole_network() => Ok(Answer::Continue),
            _ => {
                self.log.push(Event::RefusedSocket);
                Ok(Answer::REFUSE)
            }
        }
    }

    fn connect(&mut self, caller: &Caller) -> io::Result<Answer> {
        let address = caller.address(caller.args[1], caller.args[2])?;
        match (self.sockets.of(caller)?, address) {
            // This sends nothing, and the C library does it just to sort a name's addresses.
            (Some(socket), Address::Internet(peer)) => {
                socket.peer = Some(peer);
                // Some resolvers find a stand-in out, and give up before they name anything.
                if peer.port() == DNS_PORT && socket.is_stand_in() {
                    let (to, route) = (self.names.destination(peer), Route::Refused);
                    self.log.push(Event::Connect(Connection { to, route, heard: true }));
                }
                Ok(match socket.is_stand_in() {
                    true if (socket.family == libc::AF_INET) == peer.is_ipv4() => Answer::Pretend,
                    true => Answer::REFUSE,
                    false => self.unless_refused(peer.port()),
                })
            }
            (None, Address::Internet(peer)) => Ok(self.connect_stream(caller, peer)),
            (socket, address) => {
                let is_stand_in = socket.is_some_and(|socket| socket.is_stand_in());
                self.record_local(address, is_stand_in);
                Ok(if is_stand_in { Answer::REFUSE } else { Answer::Continue })
            }
        }
    }

    fn unless_refused(&self, port: u16) -> Answer {
        if self.permissions.may_connect(port) { Answer::Continue } else { Answer::REFUSE }
    }

    fn record_local(&self, address: Address, is_stand_in: bool) {
        let (name, route) = match address {
            Address::Path(path) => {
                let (path, exists) = resolve(&path, true);
                let route = match () {
                    () if !exists => Route::Missing,
                    () if is_stand_in || !self.permissions.may_change(&path) => Route::Refused,
                    () if self.permissions.is_own(&path) => Route::Own,
                    () => Route::Allowed,
                };
                (path.display().to_string(), route)
            }
            Address::Abstract(name) => (format!("@{name}"), Route::Refused),
            Address::Internet(_) | Address::Other => return,
        };
        let to = Destination::Socket(name);
        self.log.push(Event::Connect(Connection { to, route, heard: false }));
    }

    fn connect_stream(&mut self, caller: &Caller, peer: SocketAddr) -> Answer {
        let (ip, port) = (peer.ip().to_canonical(), peer.port());
        let is_local = ip.is_loopback() || ip.is_unspecified();
        let to = self.names.destination(peer);
        let record = |route, heard| {
            self.log.push(Event::Connect(Connection { to: to.clone(), route, heard }));
        };
        if is_local && (self.permissions.is_own_port(port) || self.ports.contains(&port)) {
            record(Route::Own, false);
            return Answer::Continue;
        }
        let is_listener = crate::listener().is_ok_and(|ours| is_local && ours.port() == port);
        let is_allowed = self.permissions.may_connect(port) && !is_listener && !is_made_up(ip);
        let stands_in = self.log.has_started() && !SERVER_SPEAKS_FIRST.contains(&port);
        let socket = (is_allowed || stands_in).then(|| caller.borrow(caller.int(0)).ok()).flatten();
        record(if is_allowed { Route::Allowed } else { Route::Refused }, socket.is_some());
        let Some(socket) = socket else {
            return if is_allowed { Answer::Continue } else { Answer::REFUSE };
        };
        let diversion = Diversion { socket, to, peer: is_allowed.then_some(peer) };
        let (id, log, notifications) = (caller.id, self.log.clone(), self.notifications.clone());
        let work = move || diversion.run(&log, |answer| notifications.answer(id, answer));
        Builder::new().spawn(work).map_or(Answer::REFUSE, |_| Answer::Later)
    }

    fn bind(&mut self, caller: &Caller) -> io::Result<Answer> {
        match self.sockets.of(caller)? {
            Some(socket) if socket.family == libc::AF_UNIX => return Ok(Answer::REFUSE),
            Some(socket) if socket.is_stand_in() => return Ok(Answer::Pretend),
            Some(_) => return Ok(Answer::Continue),
            None => {}
        }
        if let Address::Internet(address) = caller.address(caller.args[1], caller.args[2])? {
            let refused = !self.permissions.may_bind(address.port());
            self.log.push(Event::Listen { address, refused });
            if refused {
                return Ok(Answer::REFUSE);
            }
            self.ports.insert(address.port());
        }
        self.bound.insert(caller.descriptor(caller.int(0))?);
        Ok(Answer::Continue)
    }

    /// Without `bind`, this takes a port that Landlock does not see.
    fn listen(&self, caller: &Caller) -> io::Result<Answer> {
        if self.permissions.whole_network()
            || self.bound.contains(&caller.descriptor(caller.int(0))?)
        {
            return Ok(Answer::Continue);
        }
        self.log.push(Event::RefusedSocket);
        Ok(Answer::REFUSE)
    }

    fn send(&mut self, caller: &Caller) -> io::Result<Answer> {
        let Some(socket) = self.sockets.of(caller)? else { return Ok(Answer::Continue) };
        let mut answer = Answer::Continue;
        for Datagram { to, bytes } in datagrams(caller)? {
            let peer = match to {
                Some(Address::Internet(peer)) => Some(peer),
                Some(_) => None,
                None => socket.peer,
            };
            let Some(peer) = peer else { return Ok(Answer::REFUSE) };
            let refused = socket.is_stand_in() || !self.permissions.may_connect(peer.port());
            if let Some(question) = Question::parse(&bytes).filter(|_| peer.port() == DNS_PORT) {
                if !refused {
                    self.names.awaited = Some(question.name.clone());
                }
                let stands_in = refused && self.log.has_started();
                let address = stands_in.then(|| self.names.make_up(&question.name)).flatten();
                socket.deliver(&question.answer(address));
                self.log.push(Event::Lookup { name: question.name, refused });
                continue;
            }
            let to = self.names.destination(peer);
            let route = if refused { Route::Refused } else { Route::Allowed };
            self.log.push(Event::Connect(Connection { to: to.clone(), route, heard: true }));
            self.log.sent(&to, &bytes);
            if refused {
                answer = Answer::REFUSE;
            }
        }
        Ok(answer)
    }
}

/// The names that a tree has looked up, by address.
#[derive(Default)]
struct Names {
    known: HashMap<IpAddr, String>,
    /// The last that a real resolver was asked for. The next new address is taken for its answer.
    awaited: Option<String>,
}

/// Reserved for documentation by RFC 5737, so no host has such an address.
const MADE_UP: [u8; 3] = [192, 0, 2];

fn is_made_up(ip: IpAddr) -> bool {
    matches!(ip, IpAddr::V4(ip) if ip.octets().starts_with(&MADE_UP))
}

impl Names {
    fn make_up(&mut self, name: &str) -> Option<Ipv4Addr> {
        let mut addresses =
            (1..255).map(|last| Ipv4Addr::new(MADE_UP[0], MADE_UP[1], MADE_UP[2], last));
        addresses
            .find(|ip| self.known.entry((*ip).into()).or_insert_with(|| name.to_owned()) == name)
    }

    fn destination(&mut self, peer: SocketAddr) -> Destination {
        let ip = peer.ip().to_canonical();
        if !ip.is_loopback() && !self.known.contains_key(&ip) && peer.port() != DNS_PORT {
            self.known.extend(self.awaited.take().map(|name| (ip, name)));
        }
        let host = self.known.get(&ip).cloned().unwrap_or_else(|| ip.to_string());
        Destination::Host { host, port: peer.port() }
    }
}
