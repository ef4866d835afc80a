//! The network: each card's MAC, and a cable or a switch between them.

mod mac;
mod switch;
#[cfg(test)]
mod tests;

use crate::debug::Event;
use crate::error::Violation;
use crate::model::Ports;
use crate::stream::Stalls;
use crate::time::{NANOSECOND, Picoseconds};
use mac::{Receiver, Transmitter};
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

pub(crate) struct Network {
    transmitters: Vec<Transmitter>,
    receivers: Vec<Receiver>,
    /// Two nodes have none.
    switch: Option<Switch>,
    pub interceptor: Option<Interceptor>,
    /// For each node, whether the frame that it is sending goes to its peer beat by beat.
    cutting_through: Vec<bool>,
}

impl Network {
    pub fn new(nodes: usize, stall_percent: u8, random: &mut fastrand::Rng) -> Self {
        let transmitter = |_| Transmitter::new(Stalls::new(stall_percent, random));
        Self {
            transmitters: (0..nodes).map(transmitter).collect(),
            receivers: (0..nodes).map(|_| Receiver::default()).collect(),
            switch: (nodes != 2).then(|| Switch::new(nodes)),
            interceptor: None,
            cutting_through: vec![false; nodes],
        }
    }

    /// When the next beat reaches `node`.
    pub fn next_event(&self, node: usize) -> Picoseconds {
        self.receivers[node].next_due()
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
            self.cutting_through[node] = self.switch.is_none() && self.interceptor.is_none();
        }
        if self.cutting_through[node] {
            let (peer, start) = (&mut self.receivers[1 - node], transmitter.start);
            match transfer.first {
                true => peer.push(start + LINK_LATENCY, transfer.bytes, last, false),
                false => peer.extend(transfer.bytes, last),
            }
        }
        if last {
            let frame = &transmitter.frame;
            record(Event::FrameSent { frame });
            if !self.cutting_through[node] {
                self.forward(node, now);
            }
        }
        Ok(())
    }

    /// Sends on the frame that `from` has just finished.
    fn forward(&mut self, from: usize, now: Picoseconds) {
        let transmitter = &self.transmitters[from];
        let mut send = |bytes: &[u8], bad_fcs| match &mut self.switch {
            _ if bytes.is_empty() => {}
            None => {
                let start = now.max(transmitter.start + LINK_LATENCY);
                self.receivers[1 - from].push(start, bytes, true, bad_fcs);
            }
            // A switch stores each frame, and so can drop a bad one.
            Some(_) if bad_fcs => {}
            Some(switch) => {
                let start = transmitter.free - GAP_BYTES * BYTE_TIME + 2 * LINK_LATENCY;
                for port in switch.route(from, bytes) {
                    self.receivers[port].push(start, bytes, true, false);
                }
            }
        };
        match &mut self.interceptor {
            None => send(&transmitter.frame, false),
            Some(interceptor) => {
                for frame in interceptor(from, transmitter.frame.clone().into()) {
                    send(&frame.bytes, frame.bad_fcs);
                }
            }
        }
    }
}
