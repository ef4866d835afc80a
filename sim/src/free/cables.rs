//! The socket at which a free-running cluster is told to pull cables.

use crate::{Cluster, Error};
use rustix::event::PollFd;
use std::io;
use std::path::{Path, PathBuf};
use viaduct_driver::channel::{Listener, Peer};
use viaduct_driver::simulator::cables::{self, Change, Order};

pub(super) struct Cables {
    listener: Listener,
    /// Those whose order has yet to come.
    callers: Vec<Peer>,
    /// By node.
    sockets: Vec<PathBuf>,
}

impl Cables {
    pub fn new(directory: &Path, sockets: Vec<PathBuf>) -> io::Result<Self> {
        Ok(Self {
            listener: Listener::bind(&cables::socket(directory))?,
            callers: Vec::new(),
            sockets,
        })
    }

    /// If any of these is ready, [`accept`](Self::accept) and then [`serve`](Self::serve).
    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let callers = self.callers.iter().map(Peer::interest);
        callers.chain([self.listener.interest()])
    }

    pub fn accept(&mut self) -> io::Result<()> {
        self.callers.extend(self.listener.accept()?);
        Ok(())
    }

    /// Has `obey` carry out each order that has come, for its node.
    pub fn serve(
        &mut self,
        mut obey: impl FnMut(usize, Change) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for mut caller in std::mem::take(&mut self.callers) {
            match caller.receive() {
                Ok(Some((Order { node, change }, _))) => {
                    let is_meant = |socket: &PathBuf| socket.file_name() == Some(&node);
                    let node = self.sockets.iter().position(is_meant);
                    node.map_or(Ok(()), |node| obey(node, change))?;
                    // A caller that has gone needs no answer.
                    let _ = caller.send(&node.is_some());
                }
                Ok(None) => self.callers.push(caller),
                Err(_) => {}
            }
        }
        Ok(())
    }
}

pub(super) fn apply(cluster: &mut Cluster, node: usize, change: Change) -> Result<(), Error> {
    match change {
        Change::PcieDown => cluster.set_pcie_link(node, false)?,
        Change::PcieUp | Change::PcieStalled => {
            cluster.set_answering(node, change == Change::PcieUp);
            cluster.set_pcie_link(node, true)?;
        }
        Change::EthernetUp => cluster.set_cable(node, true),
        Change::EthernetDown => cluster.set_cable(node, false),
    }
    Ok(())
}
