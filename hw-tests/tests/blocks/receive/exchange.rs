//! A peer's requests, and what the protocol says must come of them.

use viaduct_abi::commands::{level, reserved};
use viaduct_abi::queues::WorkEntry;
use viaduct_abi::via::{DataSegment, status};
use viaduct_abi::wire::{Aeth, Reth, syndrome};
use viaduct_hw::bundles::Operation;

use super::rig::Rig;
use crate::neighbours::{Domain, Finished, Frame, cut, noise, psn_after, split};

/// What a message does to the host.
#[derive(Clone, Default)]
pub struct Effect {
    pub finished: Option<Finished>,
    /// Whole regions, and what they must hold by the time of this completion or a later one.
    pub regions: Vec<DataSegment>,
    pub contents: Vec<u8>,
    /// The message takes whichever receive is in stock, and this is what that must then start with.
    pub stocked: Option<Vec<u8>>,
}

/// One message.
#[derive(Clone, Default)]
pub struct Exchange {
    pub vi: u16,
    /// The receive that must be posted for it.
    pub entry: Option<WorkEntry>,
    pub packets: Vec<Frame>,
    pub replies: Vec<Frame>,
    pub effect: Effect,
}

/// These make the VI's next message, and neither post nor deliver anything.
impl Rig {
    /// A Send, or a frame for the raw queue, into a receive with segments of these `lengths`.
    pub fn send(
        &mut self,
        vi: u16,
        length: u32,
        lengths: &[u32],
        immediate: Option<u32>,
    ) -> Exchange {
        let raw = vi == reserved::RAW_VI;
        let regions = self.host.buffers(Domain::of(vi), lengths);
        let whole = Frame {
            immediate,
            payload: noise(&mut self.rng, length),
            ..Frame::new(
                vi,
                if raw { Operation::Raw } else { Operation::Send },
                self.vi(vi).psn,
            )
        };
        let mut exchange = self.placing(&whole, &regions);
        self.consume(&mut exchange, &whole, &regions, status::OP_RECEIVE);
        if raw {
            (exchange.packets, exchange.replies) = (vec![whole], vec![]);
        }
        exchange
    }

    /// A Write to the front of a region that is a little longer.
    pub fn write(&mut self, vi: u16, length: u32, immediate: Option<u32>) -> Exchange {
        let regions = self.host.buffers(Domain::of(vi), &[length + 3]);
        let whole = Frame {
            immediate,
            reth: Some(range(regions[0], length)),
            payload: noise(&mut self.rng, length),
            ..Frame::new(vi, Operation::Write, self.vi(vi).psn)
        };
        let mut exchange = self.placing(&whole, &regions);
        if immediate.is_some() {
            let unused = self.host.buffers(Domain::of(vi), &[2]);
            self.consume(&mut exchange, &whole, &unused, status::OP_REMOTE_RDMA_WRITE);
            exchange.effect.contents.extend(self.host.gather(&unused));
            exchange.effect.regions.extend(unused);
        }
        exchange
    }

    /// A Read of a new region.
    pub fn read(&mut self, vi: u16, length: u32) -> Exchange {
        let regions = self.host.buffers(Domain::of(vi), &[length]);
        let contents = self.host.gather(&regions);
        self.read_back(vi, regions[0], contents)
    }

    /// A Read of the front of `region`, which must find `contents`.
    pub fn read_back(&mut self, vi: u16, region: DataSegment, contents: Vec<u8>) -> Exchange {
        let state = self.vi(vi);
        state.msn += 1;
        let request = Frame {
            reth: Some(range(region, contents.len() as u32)),
            ack_request: true,
            ..Frame::new(vi, Operation::ReadRequest, state.psn)
        };
        let replies = self.responses(&request, contents);
        self.vi(vi).psn = psn_after(request.psn, replies.len() as i32);
        Exchange {
            vi,
            packets: vec![request],
            replies,
            effect: Effect {
                regions: vec![region],
                ..Effect::default()
            },
            ..Exchange::default()
        }
    }

    pub fn responses(&mut self, request: &Frame, payload: Vec<u8>) -> Vec<Frame> {
        let state = self.vi(request.vi);
        let whole = Frame {
            aeth: Some(Aeth {
                syndrome: syndrome::ACK,
                msn: state.msn,
            }),
            payload,
            ..Frame::new(request.vi, Operation::ReadResponse, request.psn)
        };
        cut(&whole, 1 << state.setup.log_mtu)
    }

    /// Any message of up to `longest` bytes.
    pub fn random(&mut self, vi: u16, longest: u32) -> Exchange {
        let longest = if self.rng.bool() { longest } else { 40 };
        let length = self.rng.u32(..=longest);
        let (room, count) = (
            length + 9 * self.rng.u32(..2),
            [1, 1, 2, 6][self.rng.usize(..4)],
        );
        let lengths = split(&mut self.rng, room, count);
        let immediate = self.rng.bool().then(|| self.rng.u32(..));
        match self.rng.u8(..3) {
            _ if vi == reserved::RAW_VI => self.send(vi, 60 + length % 1455, &[14, 1500], None),
            0 => self.send(vi, length, &lengths, immediate),
            1 => self.write(vi, length, immediate),
            _ if self.vi(vi).setup.level == level::UNRELIABLE => self.write(vi, length, None),
            _ => self.read(vi, length),
        }
    }

    /// The last packet asks for an ACK, and so do some others if `ack_chance` says so.
    pub fn placing(&mut self, whole: &Frame, regions: &[DataSegment]) -> Exchange {
        let (vi, mut replies) = (whole.vi, Vec::new());
        let mut packets = cut(whole, 1 << self.vi(vi).setup.log_mtu);
        for packet in &mut packets {
            packet.unreliable = self.vi(vi).setup.level == level::UNRELIABLE;
            packet.ack_request =
                !packet.unreliable && (packet.last || self.rng.f64() < self.ack_chance);
            let state = self.vi(vi);
            state.msn += u32::from(packet.last);
            state.psn = psn_after(packet.psn, 1);
            if packet.ack_request {
                replies.push(Frame::acknowledge(vi, packet.psn, syndrome::ACK, state.msn));
            }
        }
        let mut contents = self.host.gather(regions);
        contents
            .iter_mut()
            .zip(&whole.payload)
            .for_each(|(old, new)| *old = *new);
        Exchange {
            vi,
            entry: None,
            packets,
            replies,
            effect: Effect {
                finished: None,
                regions: regions.to_vec(),
                contents,
                stocked: None,
            },
        }
    }

    fn consume(
        &mut self,
        exchange: &mut Exchange,
        whole: &Frame,
        segments: &[DataSegment],
        operation: u32,
    ) {
        let mut entry = self.host.describe(Domain::of(whole.vi), segments, false);
        // A receive ignores these.
        (entry.length, entry.control) = (self.rng.u32(..), self.rng.u16(..) << 2);
        exchange.entry = Some(entry);
        exchange.effect.finished = Some(Finished {
            vi: whole.vi,
            descriptor: Some((entry.descriptor, entry.descriptor_handle)),
            status: status::DONE | operation | whole.immediate.map_or(0, |_| status::IMMEDIATE),
            length: whole.payload.len() as u32,
            immediate: whole.immediate.unwrap_or(0),
            ..Finished::default()
        });
    }
}

fn range(region: DataSegment, length: u32) -> Reth {
    Reth {
        address: region.address,
        handle: region.handle,
        length,
    }
}
