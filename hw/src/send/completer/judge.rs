//! Decides what a notice means for a VI's oldest record.

use viaduct_abi::via::{control, status};

use crate::prelude::*;
use crate::send::items::{Cause, Record};

/// What is known of a notice and its VI, apart from the record.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Evidence {
    pub cause: Cause,
    /// There is no record, or the notice is an old one.
    pub moot: Bit,
    /// The notice shows that the peer has received the record's packet.
    pub beyond: Bit,
    /// The notice's own meaning is used up, and only failed records are left to look for.
    pub spent: Bit,
    /// It is an RNR NAK, and the VI has flow control.
    pub rests: Bit,
    /// Some of the record's message has been acknowledged.
    pub begun: Bit,
    /// These three are those of [`Backoff`](super::patience::Backoff).
    pub expired: Bit,
    pub heeds_nak: Bit,
    pub heeds_overshoot: Bit,
    /// A response has the length and the kind that the record asks for.
    pub fits: Bit,
}

/// Unless it says `finish`, `resend` or `rest`, the record retires.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Verdict {
    /// The notice needs nothing more.
    pub finish: Bit,
    pub resend: Bit,
    pub rest: Bit,
    /// The notice is a response for this record, and the one that it asks for.
    pub response: Bit,
    pub usable: Bit,
    /// It is a sequence NAK that is not heeded.
    pub echo: Bit,
    pub timeout: Bit,
    /// The error bits of `Status`.
    pub errors: Bits<9>,
}

/// Gives its verdict within the cycle. An atomic counts as a Read.
#[derive(LogicBlock, Default)]
pub struct Judge {
    pub evidence: Signal<In, Evidence>,
    pub record: Signal<In, Record>,
    pub verdict: Signal<Out, Verdict>,
    cause: Signal<Local, Cause>,
    reads: Signal<Local, Bit>,
}

impl Logic for Judge {
    #[hdl_gen]
    fn update(&mut self) {
        self.cause.next = self.evidence.val().cause;
        self.reads.next = self.record.val().operation == control::OP_RDMA_READ.to_bits();
        self.verdict.next = ZERO.val();
        self.verdict.next.errors = self.record.val().errors;
        if self.evidence.val().moot {
            self.verdict.next.finish = true;
            self.verdict.next.echo =
                self.cause.val() == Cause::SequenceNak && !self.evidence.val().beyond;
        } else if self.record.val().errors.any() {
            if self.evidence.val().begun {
                self.verdict.next.errors =
                    self.record.val().errors | status::PARTIAL_ERROR.to_bits();
            }
        } else if self.evidence.val().rests {
            // A Read whose responses were lost waits too, as the refused packet would follow it.
            self.verdict.next.rest = self.reads.val() || !self.evidence.val().beyond;
        } else if self.evidence.val().beyond {
            // An answer from beyond a Read means that its responses were lost. One resend serves
            // for all the answers that were already on their way.
            self.verdict.next.resend = self.reads.val() && self.evidence.val().heeds_overshoot;
            self.verdict.next.finish = self.reads.val() && !self.evidence.val().heeds_overshoot;
        } else if self.evidence.val().spent {
            self.verdict.next.finish = true;
        } else {
            match self.cause.val() {
                Cause::Response => {
                    self.verdict.next.response = true;
                    self.verdict.next.usable = self.reads.val() && self.evidence.val().fits;
                    if !self.reads.val() || !self.evidence.val().fits {
                        self.verdict.next.errors = status::TRANSPORT_ERROR.to_bits();
                    }
                }
                Cause::SequenceNak => {
                    self.verdict.next.resend = self.evidence.val().heeds_nak;
                    self.verdict.next.echo = !self.evidence.val().heeds_nak;
                    self.verdict.next.finish = !self.evidence.val().heeds_nak;
                }
                Cause::Tick => {
                    self.verdict.next.timeout = self.evidence.val().expired;
                    self.verdict.next.resend = self.evidence.val().expired;
                    self.verdict.next.finish = !self.evidence.val().expired;
                }
                Cause::NotReady => {
                    self.verdict.next.errors = status::REMOTE_DESCRIPTOR_ERROR.to_bits();
                }
                Cause::ReceiveNak => {
                    self.verdict.next.errors = status::REMOTE_DESCRIPTOR_ERROR.to_bits();
                }
                Cause::InvalidNak => {
                    self.verdict.next.errors = status::RDMA_PROTECTION_ERROR.to_bits();
                    if self.record.val().operation == control::OP_SEND_RECEIVE.to_bits() {
                        self.verdict.next.errors = status::REMOTE_DESCRIPTOR_ERROR.to_bits();
                    }
                }
                Cause::AccessNak => {
                    self.verdict.next.errors = status::RDMA_PROTECTION_ERROR.to_bits();
                }
                _ => self.verdict.next.finish = true,
            }
        }
    }
}
