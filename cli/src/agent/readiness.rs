//! Telling whoever started the agent that it is ready.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;

/// Prints the line that `viaduct sim` prints for a node, and tells systemd if that asks.
pub fn announce(socket: &Path) {
    let line = [b"VIADUCT_NIC=", socket.as_os_str().as_bytes(), b"\n"].concat();
    let _ = io::stdout().write_all(&line);
    if let Some(manager) = std::env::var_os("NOTIFY_SOCKET")
        && let Err(error) = notify(&manager)
    {
        super::log(&format!("cannot notify {manager:?}: {error}"));
    }
}

/// As `sd_notify` does. A leading `@` stands for the abstract namespace.
pub(super) fn notify(manager: &OsStr) -> io::Result<()> {
    let address = match manager.as_bytes().strip_prefix(b"@") {
        Some(name) => SocketAddr::from_abstract_name(name)?,
        None => SocketAddr::from_pathname(manager)?,
    };
    UnixDatagram::unbound()?.send_to_addr(b"READY=1", &address)?;
    Ok(())
}
