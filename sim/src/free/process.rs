//! One NIC handle of a real process, from its greeting to its end.

use super::WriteBuffer;
use crate::world::{ClientId, World};
use crate::{Mapping, ProcessMemory};
use rustix::event::PollFd;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use viaduct_abi::doorbells::page_offset;
use viaduct_abi::registers::bar;
use viaduct_driver::channel::greeting::Welcome;
use viaduct_driver::channel::{Notice, Peer};
use viaduct_driver::runtime::OpenError;
use viaduct_driver::simulator::wire::Action;

/// The most that one process is heard for, before the others and the cards get their turn.
const ACTIONS_PER_TURN: usize = 64;

pub(super) struct Process {
    node: usize,
    peer: Peer,
    /// Set once it has been admitted.
    handle: Option<Handle>,
}

struct Handle {
    client: ClientId,
    /// Set by its first action.
    memory: Option<Arc<ProcessMemory>>,
    /// The client's count of events, as far as the process has been told.
    told: u64,
    writes: WriteBuffer,
}

impl Process {
    pub fn new(node: usize, peer: Peer) -> Self {
        Self {
            node,
            peer,
            handle: None,
        }
    }

    pub fn interest(&self) -> PollFd<'_> {
        self.peer.interest()
    }

    /// Whether the agent that admitted it has stopped.
    pub fn is_orphaned(&self, world: &World) -> bool {
        (self.handle.as_ref()).is_some_and(|handle| !world.serves(handle.client))
    }

    /// Does what the process asks. Fails if it has gone, is turned away or breaks the protocol.
    pub fn hear(&mut self, world: &mut World, time_scale: f64) -> io::Result<()> {
        let Some(handle) = &mut self.handle else {
            return self.admit(world, time_scale);
        };
        let now_ns = world.cluster().now_ns();
        for _ in 0..ACTIONS_PER_TURN {
            if handle.writes.is_full(now_ns) {
                break;
            }
            match self.peer.receive()? {
                Some((action, file)) => handle.act(world, action, file)?,
                None => break,
            }
        }
        Ok(())
    }

    /// Passes on the agent's messages and the card's interrupts.
    pub fn tell(&mut self, world: &mut World) -> io::Result<()> {
        let Some(handle) = &mut self.handle else {
            return Ok(());
        };
        while let Some(message) = world.take_message(handle.client) {
            handle.told += 1;
            self.peer.tell(message)?;
        }
        let events = world.events(handle.client);
        match std::mem::replace(&mut handle.told, events) == events {
            true => Ok(()),
            false => self.peer.send(&Notice::Interrupt),
        }
    }

    /// Has the agent reclaim all that the process held.
    pub fn leave(&mut self, world: &mut World) {
        if let Some(handle) = self.handle.take() {
            world.disconnect(handle.client);
        }
    }

    fn admit(&mut self, world: &mut World, time_scale: f64) -> io::Result<()> {
        if !self.peer.greeted()? {
            return Ok(());
        }
        let client = match world.connect(self.node) {
            Ok(client) => client,
            Err(OpenError::Absent(reason)) => {
                return Err(self.peer.refuse(&Welcome::Absent(reason)));
            }
            Err(_) => return Err(self.peer.refuse(&Welcome::NoPage)),
        };
        self.handle = Some(Handle {
            client,
            memory: None,
            told: world.events(client),
            writes: WriteBuffer::default(),
        });
        self.peer.welcome(&Welcome::Simulated { time_scale }, &[])
    }
}

impl Handle {
    fn act(&mut self, world: &mut World, action: Action, file: Option<OwnedFd>) -> io::Result<()> {
        match action {
            Action::Memory => {
                self.memory = file.map(|file| Arc::new(ProcessMemory::new(file)));
                Ok(())
            }
            Action::Doorbell { offset, words } => self.ring(world, offset, &words),
            Action::Map(mapping) => {
                let mapping = Mapping {
                    iova: mapping.iova,
                    bytes: mapping.bytes,
                    memory: self.memory.clone().ok_or(ErrorKind::InvalidData)?,
                    address: mapping.address,
                    writable: mapping.writable,
                };
                world.cluster().map(self.client.node, mapping)
            }
            Action::Request(request) => {
                world.request(self.client, request);
                Ok(())
            }
        }
    }

    fn ring(&mut self, world: &World, offset: u32, words: &[u64]) -> io::Result<()> {
        // On a real card the process has no other page mapped.
        let end = u64::from(offset) + 8 * words.len() as u64;
        if !offset.is_multiple_of(8) || end > u64::from(bar::PAGE_BYTES) {
            return Err(ErrorKind::InvalidData.into());
        }
        let mut cluster = world.cluster();
        let offsets = (page_offset(self.client.page.0) + offset..).step_by(8);
        for (offset, word) in offsets.zip(words) {
            cluster.write_register(self.client.node, offset, *word);
        }
        self.writes.post(cluster.now_ns(), words.len());
        Ok(())
    }
}
