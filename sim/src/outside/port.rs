//! One outside port: the wire between a [`Link`] and the switch.

use super::link::{Link, Warnings};
use super::pace::Pace;
use super::socket::SocketLink;
use super::tap::TapLink;
use super::{Outside, OutsideCounters};
use crate::debug::Event;
use crate::ethernet::{MAX_FRAME_BYTES, pause_quanta};
use crate::{Cluster, Config, Error, Frame};
use std::time::Instant;
use viaduct_abi::wire::{Ethernet, ethernet};

/// Frames are read this far ahead of the wire. The rest wait in the kernel, so that they enter at
/// the line rate, however slow the simulation is.
const AHEAD_NS: u64 = 256;

pub(super) struct Port {
    number: usize,
    pub link: Box<dyn Link>,
    warnings: Warnings,
    /// The MAC addresses of the cluster's nodes.
    inside: Vec<u64>,
    line_rate: u64,
    /// When the last frame from outside will have reached the switch, or the switch's pause ends.
    free_ns: u64,
    /// Whether the link may hold frames that the wire had no time for.
    has_more: bool,
}

impl Port {
    pub fn open(number: usize, config: &Config) -> Result<Self, Error> {
        fn boxed(link: impl Link + 'static) -> Box<dyn Link> {
            Box::new(link)
        }
        let outside = &config.surroundings.ports[number];
        let link = match outside {
            Outside::Tap(name) => TapLink::open(name, config.mtu).map(boxed),
            Outside::Unix { path, listens } => SocketLink::unix(path, *listens).map(boxed),
            Outside::Tcp { address, listens } => SocketLink::tcp(address, *listens).map(boxed),
        };
        let port = outside.to_string();
        let inside = (0..config.all_nodes()).map(|node| config.address(node).mac);
        Ok(Self {
            number,
            warnings: Warnings::new(port.clone()),
            link: link.map_err(|reason| Error::Outside { port, reason })?,
            inside: inside.collect(),
            line_rate: config.board.line_rate().into(),
            free_ns: 0,
            has_more: false,
        })
    }

    /// Whether it has work that no descriptor will announce.
    pub fn is_busy(&self) -> bool {
        self.has_more
    }

    /// Passes the frames that are due in both directions, and says whether there were any.
    pub fn serve(
        &mut self,
        is_ready: bool,
        cluster: &mut Cluster,
        pace: &mut Pace,
        counters: &mut OutsideCounters,
    ) -> bool {
        let (had_peer, before) = (self.link.has_peer(), *counters);
        self.link.tend(is_ready, &mut self.warnings);
        let now_ns = cluster.now_ns();
        loop {
            self.has_more = self.free_ns > now_ns + AHEAD_NS;
            let next = (!self.has_more).then(|| self.link.receive(&mut self.warnings));
            let Some(mut bytes) = next.flatten() else {
                break;
            };
            let is_fit = self.is_fit(&bytes);
            bytes.resize(bytes.len().max(ethernet::MIN_FRAME_BYTES as usize), 0);
            let bits = 8 * (bytes.len() as u64 + u64::from(ethernet::OVERHEAD_BYTES));
            self.free_ns = self.free_ns.max(now_ns) + bits.div_ceil(self.line_rate);
            if is_fit {
                counters.received += 1;
                pace.note(&bytes, false, Instant::now());
                cluster.admit(self.number, self.free_ns, &Frame::from(bytes));
            } else {
                counters.dropped += 1;
            }
        }
        if self.link.has_peer() != had_peer {
            let state = if had_peer { "no peer" } else { "up" };
            cluster.note_outside(self.number, Event::Link { state });
        }
        while let Some(frame) = cluster.emit(self.number) {
            // The backlog is in the kernel, where the peer could not hold it.
            if let Some(quanta) = pause_quanta(&frame) {
                let bits = 8 * u64::from(quanta) * u64::from(ethernet::QUANTUM_BYTES);
                self.free_ns = self.free_ns.max(now_ns + bits / self.line_rate);
                continue;
            }
            // A peer that is away gets as long to come back as one that is there gets to answer.
            pace.note(&frame, true, Instant::now());
            match self.link.send(&frame, &mut self.warnings) {
                true => counters.sent += 1,
                false => counters.dropped += 1,
            }
        }
        *counters != before
    }

    /// Whether the switch takes a frame from outside.
    fn is_fit(&mut self, frame: &[u8]) -> bool {
        let Some((header, _)) = Ethernet::split(frame) else {
            return false;
        };
        let trouble = if frame.len() > MAX_FRAME_BYTES {
            "frames of over 9,600 bytes are dropped; lower their sender's MTU"
        } else if self.inside.contains(&header.source) {
            "frames come in with a node's own MAC address, and are dropped; give each simulator \
             an --address of its own, and join no two by more than one way"
        } else {
            // No bridge forwards pause frames, or those of the bridges' own protocols.
            return header.destination & !0xF != ethernet::LINK_LOCAL;
        };
        self.warnings.tell(trouble);
        false
    }
}
