//! The responder at the other end of a connection, by the rules of the protocol.

use std::collections::{HashMap, VecDeque};

use viaduct_abi::commands::ViSetup;
use viaduct_abi::wire::{Aeth, syndrome};
use viaduct_hw::bundles::Operation;

use crate::neighbours::{Frame, cut, psn_after};

/// What the peer's memory holds in a range.
pub fn remote_bytes(address: u64, length: u32) -> Vec<u8> {
    let byte = |address: u64| (address.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as u8;
    (address..address + u64::from(length)).map(byte).collect()
}

/// Acknowledges only when asked to, and fails the test if the requester breaks a rule.
pub struct Peer {
    mtu: u32,
    expected: u32,
    /// The message that has begun and not ended.
    partial: Option<Frame>,
    /// The request that each PSN belongs to.
    history: HashMap<u32, Frame>,
    /// The Sends, Writes and atomics that it has carried out, each as one oversized frame. An
    /// atomic's has its result too.
    pub messages: VecDeque<Frame>,
    /// It answers this PSN with this NAK, and is silent from then on.
    pub refusal: Option<(u32, u8)>,
    /// Likewise for a request that reaches beyond this address.
    pub region_end: u64,
    /// The receives that it has. A message that finds none gets `not_ready`.
    pub receives: usize,
    pub not_ready: u8,
    /// The target of every atomic.
    pub word: u64,
    /// The one answer that it can repeat.
    latest_atomic: Option<Frame>,
    /// It has sent an RNR NAK for the packet that it expects, and drops those behind it.
    refusing: bool,
    failed: bool,
}

impl Peer {
    pub fn new(setup: &ViSetup) -> Self {
        Self {
            mtu: 1 << setup.log_mtu,
            expected: setup.send_psn,
            partial: None,
            history: HashMap::new(),
            messages: VecDeque::new(),
            refusal: None,
            region_end: u64::MAX,
            receives: usize::MAX,
            not_ready: syndrome::NOT_READY,
            word: 0x0123_4567_89AB_CDEF,
            latest_atomic: None,
            refusing: false,
            failed: false,
        }
    }

    pub fn answer(&mut self, request: &Frame) -> Vec<Frame> {
        let acknowledge = |psn, syndrome| vec![Frame::acknowledge(request.vi, psn, syndrome, 0)];
        let reads = request.operation == Operation::ReadRequest;
        if self.failed {
            return vec![];
        }
        if request.unreliable {
            assert!(
                !request.ack_request && !reads && request.atomic.is_none(),
                "{request:?}"
            );
            return self.place(request);
        }
        if let Some(original) = self.history.get(&request.psn) {
            self.check_repeat(original, request);
            if request.atomic.is_some() {
                let latest = self
                    .latest_atomic
                    .clone()
                    .filter(|it| it.psn == request.psn);
                return vec![latest.expect("one atomic in flight at a time")];
            }
            return match reads {
                true => self.read(request),
                false => acknowledge(psn_after(self.expected, -1), syndrome::ACK),
            };
        }
        if request.psn != self.expected {
            assert!(psn_after(request.psn, -(self.expected as i32)) < 1 << 23);
            if self.refusing {
                return vec![];
            }
            return acknowledge(self.expected, syndrome::SEQUENCE_ERROR);
        }
        if let Some((psn, syndrome)) = self.refusal.filter(|(psn, _)| *psn == request.psn) {
            self.failed = true;
            return acknowledge(psn, syndrome);
        }
        if (request.reth).is_some_and(|it| it.address + u64::from(it.length) > self.region_end) {
            self.failed = true;
            return acknowledge(request.psn, syndrome::ACCESS_ERROR);
        }
        let needs_receive = match request.operation {
            Operation::Send => request.first,
            _ => request.immediate.is_some(),
        };
        self.refusing = needs_receive && self.receives == 0;
        if self.refusing {
            return acknowledge(request.psn, self.not_ready);
        }
        self.receives -= usize::from(needs_receive);

        assert_eq!(request.first, self.partial.is_none(), "{request:?}");
        let responses = match reads {
            true => self.read(request),
            false if request.atomic.is_some() => vec![self.carry_out(request)],
            false => self.place(request),
        };
        for _ in 0..responses.len().max(1) {
            self.history.insert(self.expected, request.clone());
            self.expected = psn_after(self.expected, 1);
        }
        responses
    }

    /// A request comes again as it was, but a Read may ask for only its tail.
    fn check_repeat(&self, original: &Frame, repeat: &Frame) {
        let mut expected = Frame {
            psn: repeat.psn,
            ack_request: repeat.ack_request,
            ..original.clone()
        };
        if let Some(reth) = &mut expected.reth {
            let received = psn_after(repeat.psn, -(original.psn as i32)) * self.mtu;
            reth.address += u64::from(received);
            reth.length -= received;
        }
        assert_eq!(*repeat, expected);
    }

    fn read(&self, request: &Frame) -> Vec<Frame> {
        assert!(request.last && request.payload.is_empty() && request.immediate.is_none());
        let reth = request.reth.unwrap();
        let whole = Frame {
            aeth: Some(Aeth {
                syndrome: syndrome::ACK,
                msn: 0,
            }),
            payload: remote_bytes(reth.address, reth.length),
            ..Frame::new(request.vi, Operation::ReadResponse, request.psn)
        };
        cut(&whole, self.mtu)
    }

    fn carry_out(&mut self, request: &Frame) -> Frame {
        assert!(request.first && request.last && request.payload.is_empty());
        let (atomic, original) = (request.atomic.unwrap(), Some(self.word));
        if request.operation == Operation::FetchAdd {
            self.word = self.word.wrapping_add(atomic.operand);
        } else if self.word == atomic.compare {
            self.word = atomic.operand;
        }
        self.messages.push_back(Frame {
            psn: 0,
            ack_request: false,
            original,
            ..request.clone()
        });
        let answer = Frame {
            operation: Operation::AtomicAcknowledge,
            original,
            ..Frame::acknowledge(request.vi, request.psn, syndrome::ACK, 0)
        };
        self.latest_atomic.insert(answer).clone()
    }

    fn place(&mut self, request: &Frame) -> Vec<Frame> {
        let length = request.payload.len() as u32;
        match request.last {
            true => {
                assert!(length <= self.mtu && (request.first || length > 0));
                assert!(request.ack_request || request.unreliable);
            }
            false => assert!(length == self.mtu && request.immediate.is_none()),
        }
        let mut message = self.partial.take().unwrap_or(Frame {
            reth: request.reth,
            ..Frame::new(request.vi, request.operation, 0)
        });
        assert_eq!(message.operation, request.operation);
        message.payload.extend(&request.payload);
        message.immediate = request.immediate;
        match request.last {
            true => self.messages.push_back(message),
            false => self.partial = Some(message),
        }
        let ack = Frame::acknowledge(request.vi, request.psn, syndrome::ACK, 0);
        request.ack_request.then_some(ack).into_iter().collect()
    }
}
