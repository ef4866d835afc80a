//! How a free-running simulator is told to pull a cable, or to put it back.
//!
//! It has one socket for that, beside those of its nodes, since a node whose link is down has no
//! agent to ask, and neither has one that is served to a guest.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::channel::Channel;

/// The simulator answers once it has run through the change, which may take a function's reset.
const PATIENCE: Duration = Duration::from_secs(600);

/// The new state of one of a node's links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    /// Its PCIe link works, and it answers the card's reads.
    PcieUp,
    /// Its PCIe link is pulled.
    PcieDown,
    /// It leaves the card's reads unanswered.
    PcieStalled,
    /// Its card has its cable.
    EthernetUp,
    /// Its card's cable is pulled.
    EthernetDown,
}

/// The only message of a connection. The answer is a `bool`: whether there is such a node.
#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    /// The file name of the node's socket.
    pub node: OsString,
    /// What is to happen there.
    pub change: Change,
}

/// Where the simulator whose nodes have their sockets in `directory` takes orders. No node can have
/// that name.
pub fn socket(directory: &Path) -> PathBuf {
    directory.join("@cables")
}

/// Changes a link of the node whose socket is `node`, and waits until that is done.
pub fn change(node: &Path, change: Change) -> io::Result<()> {
    let node = node.canonicalize()?;
    let (directory, node) = (node.parent().zip(node.file_name())).ok_or(io::ErrorKind::NotFound)?;
    let channel = Channel::connect(&socket(directory), PATIENCE)?;
    channel.check_user()?;
    let node = node.to_owned();
    channel.send(&Order { node, change }, &[])?;
    match channel.receive()? {
        (true, _) => Ok(()),
        (false, _) => Err(io::Error::other("the simulator has no such node")),
    }
}
