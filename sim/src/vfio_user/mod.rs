//! A simulated card, or one function of it, as a PCI device of a virtual machine, over the vfio-user protocol.
//!
//! The guest takes the place of the node's agent and programs. The PCIe host model stays between
//! it and the card, so all the rules are still checked.

mod config_space;
mod connection;
mod dma;
mod function;
#[cfg(test)]
mod tests;

use crate::{Cluster, Error};
use connection::{Connection, Request};
use function::Function;
use rustix::event::{PollFd, PollFlags};
use std::io;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

/// The socket at which one function is offered. A guest that connects while another has it waits.
pub(crate) struct Slot {
    path: PathBuf,
    listener: UnixListener,
    connection: Option<Connection>,
    function: Function,
}

impl Slot {
    pub fn new(cluster: &mut Cluster, node: usize, path: &Path) -> Result<Self, Error> {
        Ok(Self {
            path: path.to_owned(),
            listener: UnixListener::bind(path).map_err(|error| unserved(path, &error))?,
            connection: None,
            function: Function::new(cluster, node)?,
        })
    }

    pub fn node(&self) -> usize {
        self.function.node
    }

    /// Gives a function whose link has come back the configuration that its guest has set.
    pub fn restore(&self, cluster: &mut Cluster) -> Result<(), Error> {
        self.function.apply_controls(cluster)
    }

    /// What to poll for before [`serve`](Self::serve).
    pub fn interest(&self) -> PollFd<'_> {
        match &self.connection {
            Some(connection) => connection.interest(),
            None => PollFd::new(&self.listener, PollFlags::IN),
        }
    }

    /// Does what the guest has asked, and passes on the card's interrupts.
    ///
    /// Requests are left waiting only while the cluster is busy, so call this on every turn.
    pub fn serve(&mut self, cluster: &mut Cluster, ready: bool) -> Result<(), Error> {
        let unserved = |error| unserved(&self.path, &error);
        match &self.connection {
            Some(connection) if ready => connection.acknowledge(),
            None if ready => {
                self.connection = Some(Connection::accept(&self.listener).map_err(unserved)?);
            }
            _ => {}
        }
        while !self.function.is_backed_up(cluster)
            && let Some(request) = self.connection.as_ref().and_then(Connection::take)
        {
            let function = &mut self.function;
            match request {
                Request::Read(place, bytes, answer) => {
                    answer.give(function.read(cluster, place, bytes)?);
                }
                Request::Write(place, bytes) => function.write(cluster, place, &bytes)?,
                Request::Map(window) => function.map(cluster, window).map_err(unserved)?,
                Request::Unmap(iovas, answer) => {
                    function.unmap(cluster, &iovas)?;
                    answer.give(());
                }
                Request::Reset(answer) => {
                    function.reset(cluster)?;
                    answer.give(());
                }
                Request::Route(vectors, events) => function.route(vectors, events),
                Request::Gone(outcome) => {
                    outcome.map_err(unserved)?;
                    function.unplug(cluster)?;
                    self.connection = None;
                }
            }
        }
        self.function.raise_interrupts(cluster);
        Ok(())
    }
}

fn unserved(path: &Path, error: &io::Error) -> Error {
    let reason = match error.kind() {
        io::ErrorKind::InvalidInput => "the path is too long for QEMU".into(),
        _ => error.to_string(),
    };
    let path = path.to_owned();
    Error::Socket { path, reason }
}
