//! The network: each card's MAC, and a cable or a switch between them.

mod faults;
mod mac;
mod switch;
#[cfg(test)]
mod tests;

pub use faults::Faults;
pub(crate) use switch::GROUP_BIT;

use crate::config::Config;
use crate::debug::Event;
use crate::error::Violation;
use crate::model::Ports;
use crate::stream::Stalls;
use crate::time::{NANOSECOND, Picoseconds};
use faults::{Fate, Injector};
use mac::{Receiver, Transmitter};
use serde::Serialize;
use switch::Switch;

pub(crate) const LINK_GBPS: u64 = 100;
/// At each end of a link.
pub(crate) const MAC_AND_PHY_NS: u64 = 100;
const LINK_LATENCY: Picoseconds = 2 * MAC_AND_PHY_NS * NANOSECOND;
const BYTE_TIME: Picoseconds = 8 * NANOSECOND / LINK_GBPS;
const PREAMBLE_BYTES: u64 = 8;
const FCS_BYTES: u64 = 4;
const GAP_BYTES: u64 = 12;

/// A frame on the wire.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// From the destination address up to the FCS. A frame with none is dropped.
    pub bytes: Vec<u8>,
    /// Whether the MAC that receives it finds the FCS wrong.
    pub bad_fcs: bool,
}

impl From<Vec<u8>> for Frame {
    fn from(bytes: Vec<u8>) -> Self {
        let bad_fcs = false;
        Self { bytes, bad_fcs }
    }
}

/// Gets the sending node and a frame, and returns the frames that travel on in its place.
pub(crate) type Interceptor = Box<dyn FnMut(usize, Frame) -> Vec<Frame> + Send>;

/// What the links and the switch have done since reset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct NetworkCounters {
    /// Frames that set out on the link into a card. The next four count among these.
    pub frames: u64,
    pub lost: u64,
    pub corrupted: u64,
    pub duplicated: u64,
    pub reordered: u64,
    /// Frames that found the buffer of a switch's port full.
    pub switch_dropped: u64,
}

pub(crate) struct Network {
    transmitters: Vec<Transmitter>,
    receivers: Vec<Receiver>,
    /// Without one, there are two nodes.
    switch: Option<Switch>,
    injector: Injector,
    pub interceptor: Option<Interceptor>,
    pub counters: NetworkCounters,
    /// For each node, the fate of the frame that it is sending straight to its peer. A clean one
    /// goes there beat by beat.
    fates: Vec<Option<Fate>>,
}

impl Network {
    pub fn new(config: &Config, random: &mut fastrand::Rng) -> Self {
        let nodes = config.nodes;
        let transmitter = |_| Transmitter::new(Stalls::new(config.host.stall_percent, random));
        Self {
            transmitters: (0..nodes).map(transmitter).collect(),
            receivers: (0..nodes).map(|_| Receiver::default()).collect(),
            switch: (config.switch_buffer_bytes()).map(|bytes| Switch::new(nodes, bytes)),
            injector: Injector::new(config.faults, random.fork()),
            interceptor: None,
            counters: NetworkCounters::default(),
            fates: vec![None; nodes],
        }
    }

    pub fn set_faults(&mut self, faults: Faults) {
        self.injector.faults = faults;
    }

    /// Ends the frame that `node` is sending, if there is one, as its card has been reset.
    pub fn abort(&mut self, node: usize) {
        self.transmitters[node].restart();
        if self.switch.is_none() {
            self.receivers[1 - node].cut_short();
        }
    }

    /// When the link into `node` next has something to do.
    pub fn next_event(&self, node: usize) -> Picoseconds {
        self.receivers[node].next_event()
    }

    /// Queues a frame for `node`, whose preamble begins at `start` if the wire is free.
    pub fn inject(&mut self, node: usize, start: Picoseconds, frame: &Frame) {
        if !frame.bytes.is_empty() {
            self.receivers[node].push(start, &frame.bytes, true, frame.bad_fcs);
        }
    }

    pub fn drive(
        &mut self,
        node: usize,
        now: Picoseconds,
        ports: &mut Ports,
        record: &mut impl FnMut(Event),
    ) {
        ports.tx.ready = self.transmitters[node].is_ready(now);
        if let Some(frame) = self.receivers[node].drive(now, &mut ports.rx) {
            record(Event::FrameReceived { frame });
        }
    }

    pub fn sample(
        &mut self,
        node: usize,
        now: Picoseconds,
        ports: &Ports,
        record: &mut impl FnMut(Event),
    ) -> Result<(), Violation> {
        let transmitter = &mut self.transmitters[node];
        let Some(transfer) = transmitter.sample(now, &ports.tx)? else {
            return Ok(());
        };
        let last = transfer.beat.last;
        if transfer.first {
            let direct = self.switch.is_none() && self.interceptor.is_none();
            self.fates[node] = direct.then(|| self.injector.draw());
        }
        let clean = self.fates[node].filter(Fate::is_clean);
        if let Some(fate) = clean {
            let (peer, start) = (&mut self.receivers[1 - node], transmitter.start);
            if transfer.first {
                fate.count(&mut self.counters);
                peer.push(start + LINK_LATENCY, transfer.bytes, last, false);
            } else {
                peer.extend(transfer.bytes, last);
            }
        }
        if last {
            let frame = &transmitter.frame;
            record(Event::FrameSent { frame });
            if clean.is_none() {
                let frame = Frame::from(frame.clone());
                let frames = match &mut self.interceptor {
                    Some(interceptor) => interceptor(node, frame),
                    None => vec![frame],
                };
                for frame in frames.iter().filter(|frame| !frame.bytes.is_empty()) {
                    self.forward(node, now, frame, record);
                }
            }
        }
        Ok(())
    }

    /// Sends on a frame that `from` has just finished.
    fn forward(
        &mut self,
        from: usize,
        now: Picoseconds,
        frame: &Frame,
        record: &mut impl FnMut(Event),
    ) {
        let Transmitter { start, free, .. } = self.transmitters[from];
        let Some(switch) = &mut self.switch else {
            let fate = self.fates[from].unwrap_or_else(|| self.injector.draw());
            return self.carry(1 - from, now.max(start + LINK_LATENCY), frame, fate, record);
        };
        // A switch stores each frame, and so can drop a bad one.
        if frame.bad_fcs {
            return;
        }
        let stored = free - GAP_BYTES * BYTE_TIME + LINK_LATENCY;
        let ports = switch.route(from, &frame.bytes);
        let starts = ports.map(|to| (to, switch.enqueue(to, stored, frame.bytes.len())));
        for (to, start) in starts.collect::<Vec<_>>() {
            if let Some(start) = start {
                let fate = self.injector.draw();
                self.carry(to, start + LINK_LATENCY, frame, fate, record);
            } else {
                self.counters.switch_dropped += 1;
                let what = "dropped by the switch";
                record(Event::LinkFault { to, what });
            }
        }
    }

    /// Takes a frame over the link into `to`, where it would begin at `start`.
    fn carry(
        &mut self,
        to: usize,
        start: Picoseconds,
        frame: &Frame,
        fate: Fate,
        record: &mut impl FnMut(Event),
    ) {
        fate.count(&mut self.counters);
        let mut note = |what| record(Event::LinkFault { to, what });
        if fate.lost {
            return note("lost");
        }
        let (receiver, mut frame) = (&mut self.receivers[to], frame.clone());
        if let Some(delay) = fate.duplicated {
            note("duplicated");
            receiver.hold(start + delay, frame.clone());
        }
        if fate.corrupted {
            frame.bad_fcs |= self.injector.corrupt(&mut frame.bytes);
            note(match frame.bad_fcs {
                true => "corrupted, with a bad FCS",
                false => "corrupted, with a good FCS",
            });
        }
        if let Some(delay) = fate.reordered {
            note("reordered");
            receiver.hold(start + delay, frame);
        } else {
            receiver.push(start, &frame.bytes, true, frame.bad_fcs);
        }
    }
}
