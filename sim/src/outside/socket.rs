//! A stream socket as a port: it listens or connects, and has one peer at a time.

use super::link::{Link, RETRY, Warnings};
use super::stream::{End, Stream};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, SocketAddrAny, SocketAddrUnix, SocketFlags, SocketType, sockopt,
};
use std::net::{TcpListener, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

const FLAGS: SocketFlags = SocketFlags::NONBLOCK.union(SocketFlags::CLOEXEC);
/// A machine that has died closes nothing. It is probed this often, and given up after so many.
const KEEPALIVE: (Duration, u32) = (Duration::from_secs(5), 4);

enum Role {
    /// With the path to remove in the end.
    Listens(OwnedFd, Option<PathBuf>),
    /// It tries these in turn.
    Connects(Vec<SocketAddrAny>),
}

enum State {
    /// Until then it does nothing.
    Pausing(Instant),
    Listening,
    Connecting(OwnedFd),
    Joined(Stream),
}

pub(super) struct SocketLink {
    role: Role,
    state: State,
}

impl SocketLink {
    pub fn unix(path: &Path, listens: bool) -> Result<Self, String> {
        let address = SocketAddrUnix::new(path).or(Err("give a path of at most 107 bytes"))?;
        let address = SocketAddrAny::from(address);
        if !listens {
            return Ok(Self::new(Role::Connects(vec![address])));
        }
        if let Ok(found) = fs::symlink_metadata(path) {
            if !found.file_type().is_socket() {
                return Err("a file that is no socket has that name; give another".into());
            } else if !matches!(dial(&address), Err(Errno::CONNREFUSED)) {
                return Err("another program listens there; stop it, or give another path".into());
            }
            // If it stays, the next call says why.
            let _ = fs::remove_file(path);
        }
        let listener = UnixListener::bind(path).map_err(unheard)?;
        listener.set_nonblocking(true).map_err(unheard)?;
        Ok(Self::new(Role::Listens(listener.into(), Some(path.into()))))
    }

    pub fn tcp(address: &str, listens: bool) -> Result<Self, String> {
        let found = address.to_socket_addrs().map(Vec::from_iter);
        let found = found.ok().filter(|found| !found.is_empty());
        let found = found.ok_or("its host is not known; give another name, or an address")?;
        if !listens {
            let addresses = found.into_iter().map(SocketAddrAny::from);
            return Ok(Self::new(Role::Connects(addresses.collect())));
        }
        let listener = TcpListener::bind(&found[..]).map_err(unheard)?;
        listener.set_nonblocking(true).map_err(unheard)?;
        Ok(Self::new(Role::Listens(listener.into(), None)))
    }

    fn new(role: Role) -> Self {
        let state = State::Pausing(Instant::now());
        Self { role, state }
    }

    /// The state after one that has no peer, now that it is ready or over.
    fn seek(&mut self) -> Result<State, Errno> {
        let before = std::mem::replace(&mut self.state, State::Listening);
        match (&mut self.role, before) {
            (_, State::Connecting(socket)) => {
                sockopt::socket_error(&socket)??;
                Ok(join(socket))
            }
            (Role::Listens(listener, _), _) => match net::accept_with(&*listener, FLAGS) {
                Err(Errno::AGAIN | Errno::CONNABORTED) => Ok(State::Listening),
                socket => socket.map(join),
            },
            (Role::Connects(addresses), _) => {
                let socket = dial(&addresses[0]);
                addresses.rotate_left(1);
                socket.map(State::Connecting)
            }
        }
    }
}

/// Begins to connect.
fn dial(address: &SocketAddrAny) -> Result<OwnedFd, Errno> {
    let socket = net::socket_with(address.address_family(), SocketType::STREAM, FLAGS, None)?;
    match net::connect(&socket, address) {
        Ok(()) | Err(Errno::INPROGRESS) => Ok(socket),
        Err(error) => Err(error),
    }
}

fn join(socket: OwnedFd) -> State {
    if sockopt::socket_domain(&socket) != Ok(AddressFamily::UNIX) {
        let (interval, probes) = KEEPALIVE;
        // The frames pass without these too.
        let _ = sockopt::set_tcp_nodelay(&socket, true)
            .and(sockopt::set_socket_keepalive(&socket, true))
            .and(sockopt::set_tcp_keepidle(&socket, interval))
            .and(sockopt::set_tcp_keepintvl(&socket, interval))
            .and(sockopt::set_tcp_keepcnt(&socket, probes));
    }
    State::Joined(Stream::new(socket))
}

fn unheard(error: io::Error) -> String {
    format!("cannot listen there: {}; give another", error.kind())
}

impl Link for SocketLink {
    fn interest(&self) -> Option<PollFd<'_>> {
        match (&self.state, &self.role) {
            (State::Joined(stream), _) => Some(stream.interest()),
            (State::Connecting(socket), _) => Some(PollFd::new(socket, PollFlags::OUT)),
            (State::Listening, Role::Listens(socket, _)) => {
                Some(PollFd::new(socket, PollFlags::IN))
            }
            _ => None,
        }
    }

    fn deadline(&self) -> Option<Instant> {
        match self.state {
            State::Pausing(end) => Some(end),
            _ => None,
        }
    }

    fn tend(&mut self, is_ready: bool, warnings: &mut Warnings) {
        if let State::Joined(stream) = &mut self.state {
            stream.is_readable = is_ready;
            if is_ready {
                stream.flush();
            }
        } else if is_ready || self.deadline().is_some_and(|end| end <= Instant::now()) {
            self.state = self.seek().unwrap_or_else(|error| {
                let reason = io::Error::from(error);
                warnings.tell(format_args!("no peer yet, and trying again: {reason}"));
                State::Pausing(Instant::now() + RETRY)
            });
        }
    }

    fn has_peer(&self) -> bool {
        matches!(self.state, State::Joined(_))
    }

    fn receive(&mut self, warnings: &mut Warnings) -> Option<Vec<u8>> {
        let State::Joined(stream) = &mut self.state else {
            return None;
        };
        stream.receive().unwrap_or_else(|end| {
            if end == End::Garbled {
                warnings.tell("a peer is cut off, as it does not speak QEMU's `-netdev stream`");
            }
            self.state = match self.role {
                Role::Listens(..) => State::Listening,
                Role::Connects(_) => State::Pausing(Instant::now() + RETRY),
            };
            None
        })
    }

    fn send(&mut self, frame: &[u8], _: &mut Warnings) -> bool {
        match &mut self.state {
            State::Joined(stream) => stream.send(frame),
            _ => false,
        }
    }

    fn is_behind(&self) -> bool {
        matches!(&self.state, State::Joined(stream) if stream.is_behind())
    }
}

impl Drop for SocketLink {
    fn drop(&mut self) {
        if let Role::Listens(_, Some(path)) = &self.role {
            // One that stays is replaced by the next run.
            let _ = fs::remove_file(path);
        }
    }
}
