//! Stands in for the receive buffer and the two engines that take packets from it.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use viaduct_hw::bundles::{Operation, Release};
use viaduct_hw_tests::{Bench, Monitor, Value, rng};

use crate::net::wire::{self, Host, Packet};

const BUFFER_BYTES: usize = 128 * 1024;

/// What an engine was given. A QPN counts from the start of its function's window.
#[derive(Clone, Debug, PartialEq)]
pub enum Delivery {
    Packet { source_ip: u32, packet: Packet },
    Unsupported { qpn: u32, psn: u32 },
    Raw(Vec<u8>),
    Notification { qpn: u32 },
}

impl Delivery {
    pub fn from_peer(packet: Packet) -> Self {
        Self::from(wire::PEER, packet)
    }

    pub fn from(sender: Host, packet: Packet) -> Self {
        let source_ip = sender.ip;
        Self::Packet { source_ip, packet }
    }

    fn is_response(&self) -> bool {
        matches!(self, Self::Notification { .. })
            || matches!(self, Self::Packet { packet, .. } if (0x0D..=0x12).contains(&packet.opcode))
    }

    fn of(incoming: &Value, first_vi: u16, mut payload: Vec<u8>) -> Self {
        let fields = incoming.field("packet");
        let word = |name| fields.get(name) as u32;
        let qpn = word("vi") - u32::from(first_vi);
        let (first, last) = (fields.flag("first"), fields.flag("last"));
        let has_immediate = fields.flag("has_immediate");
        if fields.is("operation", Operation::Raw) {
            assert!(qpn == 1 && first && last && !has_immediate);
            return Self::Raw(payload);
        }
        let psn = word("psn");
        if fields.is("operation", Operation::Unsupported) {
            assert!(payload.is_empty());
            return Self::Unsupported { qpn, psn };
        }
        if fields.is("operation", Operation::Notification) {
            assert!(payload.is_empty());
            return Self::Notification { qpn };
        }
        let fits = |opcode: &u8| {
            let (operation, starts, ends) = wire::meaning(*opcode);
            (starts, ends, wire::has_immediate(*opcode)) == (first, last, has_immediate)
                && fields.is("operation", operation)
                && fields.is("unreliable", wire::is_unreliable(*opcode))
        };
        let opcode = wire::opcodes().find(fits).expect("an opcode");
        let address = fields.get("remote_address");
        let (operand, value) = (
            fields.get("remote_length") << 32 | fields.get("immediate"),
            fields.get("atomic_value"),
        );
        let original = (opcode == wire::ATOMIC_ACKNOWLEDGE).then_some(value);
        if original.is_some() {
            assert_eq!(std::mem::take(&mut payload), value.to_be_bytes());
        }
        let packet = Packet {
            opcode,
            qpn,
            ack_request: fields.flag("ack_request"),
            psn,
            reth: wire::has_reth(opcode)
                .then(|| (address, word("remote_handle"), word("remote_length"))),
            aeth: wire::has_aeth(opcode).then(|| (word("syndrome") as u8, word("msn"))),
            atomic: wire::is_atomic(opcode)
                .then(|| (address, word("remote_handle"), operand, value)),
            original,
            immediate: has_immediate.then(|| word("immediate")),
            payload,
        };
        let source_ip = incoming.get("source_ip") as u32;
        Self::Packet { source_ip, packet }
    }
}

pub struct Engine {
    pub stream: Monitor,
    /// The chance that it releases nothing in a cycle.
    pub reluctance: f64,
    pub deliveries: Vec<Delivery>,
    /// How many have come with a mark of congestion.
    pub marked: usize,
    /// The function of each delivery.
    recipients: Vec<u8>,
    /// The offset and bytes of each payload that it has not released.
    held: VecDeque<(usize, Vec<u8>)>,
}

impl Engine {
    /// Takes the deliveries, each with its function.
    pub fn take(&mut self) -> Vec<(u8, Delivery)> {
        self.recipients
            .drain(..)
            .zip(self.deliveries.drain(..))
            .collect()
    }
}

pub struct Engines {
    pub requests: Engine,
    pub responses: Engine,
    pub first_vis: BTreeMap<u8, u16>,
    buffer: Vec<u8>,
    rng: Rng,
}

fn read(buffer: &[u8], offset: usize, length: usize) -> Vec<u8> {
    let places = offset..offset + length;
    places.map(|place| buffer[place % BUFFER_BYTES]).collect()
}

impl Engines {
    pub fn new(bench: &mut Bench, stall: f64) -> Self {
        let [requests, responses] = ["requests", "responses"].map(|name| Engine {
            stream: bench.monitor(name, stall).steady(),
            reluctance: stall,
            deliveries: Vec::new(),
            marked: 0,
            recipients: Vec::new(),
            held: VecDeque::new(),
        });
        Self {
            requests,
            responses,
            first_vis: BTreeMap::new(),
            buffer: vec![0; BUFFER_BYTES],
            rng: rng(),
        }
    }

    /// Whether they have seen all that came, and released all that they will.
    pub fn settled(&self) -> bool {
        [&self.requests, &self.responses].iter().all(|engine| {
            engine.stream.is_empty() && (engine.held.is_empty() || engine.reluctance == 1.0)
        })
    }

    /// Checks that these came since the last call, each to its engine and in order.
    #[track_caller]
    pub fn expect(&mut self, expected: impl IntoIterator<Item = Delivery>) {
        let (responses, requests): (Vec<_>, _) =
            expected.into_iter().partition(Delivery::is_response);
        for (engine, expected) in [
            (&mut self.requests, requests),
            (&mut self.responses, responses),
        ] {
            super::assert_same(&std::mem::take(&mut engine.deliveries), &expected);
            assert!(engine.recipients.drain(..).all(|function| function == 0));
        }
    }

    /// Likewise, with the function that each is for.
    #[track_caller]
    pub fn expect_for(&mut self, expected: impl IntoIterator<Item = (u8, Delivery)>) {
        let (responses, requests): (Vec<_>, _) =
            expected.into_iter().partition(|(_, it)| it.is_response());
        super::assert_same(&self.requests.take(), &requests);
        super::assert_same(&self.responses.take(), &responses);
    }

    pub fn first_vi(&self, function: u8) -> u16 {
        self.first_vis[&function]
    }

    pub fn step(&mut self, bench: &mut Bench) {
        for engine in [&mut self.requests, &mut self.responses] {
            if let Some(incoming) = engine.stream.pop() {
                let offset = incoming.get("offset") as usize;
                let payload = read(&self.buffer, offset, incoming.get("packet.length") as usize);
                if !payload.is_empty() {
                    engine.held.push_back((offset, payload.clone()));
                }
                let function = incoming.get("function") as u8;
                engine.recipients.push(function);
                engine.marked += usize::from(incoming.flag("marked"));
                engine
                    .deliveries
                    .push(Delivery::of(&incoming, self.first_vis[&function], payload));
            }
        }

        let (engine, release) = match self.rng.bool() {
            true => (&mut self.requests, Release::Request),
            false => (&mut self.responses, Release::Response),
        };
        bench.set("released", Release::Nothing);
        if self.rng.f64() >= engine.reluctance
            && let Some((offset, payload)) = engine.held.pop_front()
        {
            let now = read(&self.buffer, offset, payload.len());
            assert!(now == payload, "a held payload was overwritten");
            bench.set("released", release);
        }

        if bench.flag("fill.valid") {
            let start = 64 * bench.get("fill.row") as usize;
            self.buffer[start..start + 64].copy_from_slice(&bench.bytes("fill.data"));
        }
    }
}
