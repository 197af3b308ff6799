//! Our listener on loopback, which stands in for every peer that a tree may not reach.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Mutex, OnceLock};

pub(crate) struct Listener {
    pub(crate) address: SocketAddr,
    /// Held from connecting to accepting, so that each connection gets to its own tree.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub(crate) socket: Mutex<TcpListener>,
}

/// An address that a call may safely name. What an observed tree sends there is in its activity.
pub fn listener() -> io::Result<SocketAddr> {
    Ok(shared()?.address)
}

pub(crate) fn shared() -> io::Result<&'static Listener> {
    static SHARED: OnceLock<Listener> = OnceLock::new();
    if let Some(listener) = SHARED.get() {
        return Ok(listener);
    }
    let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    socket.set_nonblocking(true)?;
    let address = socket.local_addr()?;
    Ok(SHARED.get_or_init(|| Listener { address, socket: Mutex::new(socket) }))
}
