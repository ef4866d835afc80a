//! Just enough of a driver to try a card out, one ability at a time.

use std::io;

use viaduct_abi::Iova;
use viaduct_abi::commands::{CqSetup, reserved};
use viaduct_abi::queues::kind;
use viaduct_abi::registers::register;

use super::commands::{Command, CommandQueue};
use super::port::{self, Port};
use super::space::Space;
use super::start::map;
use crate::Device;
use crate::memory::{CompletionRing, DmaBuffer};

const LOG_EVENTS: u8 = 9;

/// Sets up the raw frame queues of a card that is fresh from reset, as an agent would.
///
/// It needs no interrupt, and waits for nothing: its user calls [`poll`](Self::poll). Dropping it
/// unmaps its memory, so the card should be reset first.
pub struct Probe<D: Device> {
    device: D,
    commands: CommandQueue<()>,
    unanswered: usize,
    events: CompletionRing,
    event_memory: DmaBuffer,
    port: Port,
    mappings: [(Iova, u64); 2],
}

impl<D: Device> Probe<D> {
    /// The card's MAC address: one that is locally administered.
    pub const MAC: u64 = 0x0256_4941_0000;
    /// The longest frame that it sends.
    pub const FRAME_BYTES: usize = 448;

    /// Maps memory, and queues the commands. The card answers them by DMA writes, and reads nothing.
    pub fn new(mut device: D) -> io::Result<Self> {
        let mut space = Space::new(device.iova_ranges());
        let event_memory = DmaBuffer::new(CompletionRing::bytes(LOG_EVENTS))?;
        let port_memory = DmaBuffer::new(Port::BYTES)?;
        let events_iova = map(&mut device, &mut space, &event_memory)?;
        let port_iova = map(&mut device, &mut space, &port_memory)
            .inspect_err(|_| device.unmap(events_iova, event_memory.bytes()))?;
        device.write(register::MAC_ADDRESS, Self::MAC);
        let mut probe = Self {
            device,
            commands: CommandQueue::new(),
            unanswered: 0,
            events: CompletionRing::new(0, LOG_EVENTS),
            mappings: [
                (events_iova, event_memory.bytes()),
                (port_iova, port_memory.bytes()),
            ],
            event_memory,
            port: Port::new(port_memory),
        };
        let events = CqSetup {
            ring: events_iova.0,
            log_depth: LOG_EVENTS,
            reserved: 0,
        };
        let (region, raw_vi) = probe.port.setup(port_iova);
        probe.submit(Command::SetCq(reserved::AGENT_CQ, events));
        probe.submit(Command::SetRegion(port::HANDLE.index(), region));
        probe.submit(Command::FENCE);
        probe.submit(Command::StartVi(reserved::RAW_VI, raw_vi));
        Ok(probe)
    }

    /// The card.
    pub fn device(&mut self) -> &mut D {
        &mut self.device
    }

    /// Queues a command that changes nothing. Its answer is news for the agent's page.
    pub fn ping(&mut self) {
        self.submit(Command::FENCE);
    }

    /// The commands that the card has not carried out yet. One that it refuses stays counted.
    pub fn unanswered(&self) -> usize {
        self.unanswered
    }

    /// Queues a whole frame of up to [`FRAME_BYTES`](Self::FRAME_BYTES), without its FCS.
    pub fn send(&mut self, frame: Vec<u8>) {
        assert!(frame.len() <= Self::FRAME_BYTES);
        self.port.send(frame);
    }

    /// The next frame that has arrived.
    pub fn receive(&mut self) -> Option<Vec<u8>> {
        self.port.receive()
    }

    /// Takes the card's answers, and gives it the commands and frames that it has room for.
    pub fn poll(&mut self) {
        while let Ok(Some(entry)) = self.events.take(&self.event_memory) {
            if entry.kind == kind::COMMAND_DONE && self.commands.answered(entry).is_some() {
                self.unanswered -= 1;
            }
        }
        if self.unanswered == 0 {
            self.port.started();
        }
        self.commands.flush(&mut self.device);
        self.port.flush(&mut self.device);
    }

    fn submit(&mut self, command: Command) {
        self.commands.submit(command, ());
        self.unanswered += 1;
    }
}

impl<D: Device> Drop for Probe<D> {
    fn drop(&mut self) {
        for (iova, bytes) in self.mappings {
            self.device.unmap(iova, bytes);
        }
    }
}
