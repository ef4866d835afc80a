//! MSI-X: one vector for each doorbell page.

use viaduct_abi::registers::bar;

use super::vectors::{Message, VectorTable};
use crate::bundles::*;
use crate::prelude::*;

/// Says, for one cycle, that a page wants its interrupt.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Arm {
    pub valid: Bit,
    pub page: Bits<6>,
}

/// The lowest vector that is due is found in two steps, to keep the logic shallow.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum Sending {
    FindGroup,
    FindVector,
    Fetch,
    Offer,
}

/// Sends a page's vector when the page is armed and has news, as `viaduct_abi::doorbells` says.
///
/// A vector stays pending while it is masked or messages are not `allowed`. Otherwise its message
/// is offered five cycles after the news or the arming. Vectors that are due together go lowest
/// first, one every four cycles; none can starve, since a page must be armed anew each time.
/// `value` follows a read by one cycle, and holds until the next.
#[derive(LogicBlock, Default)]
pub(super) struct Interrupts {
    pub clock: Signal<In, Clock>,
    pub access: Signal<In, RegisterAccess>,
    pub write: Signal<In, Bit>,
    pub read: Signal<In, Bit>,
    pub value: Signal<Out, Bits<64>>,
    pub keep_vectors: Signal<In, Bit>,
    pub allowed: Signal<In, Bit>,
    pub news: Signal<In, News>,
    pub arm: Signal<In, Arm>,
    pub writes: Source<WriteRequest>,
    pub sent: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    vectors: VectorTable,
    has_news: Reg<Bits<64>>,
    armed: Reg<Bits<64>>,
    pending: Reg<Bits<64>>,
    may_send: Reg<Bit>,
    sending: Reg<Sending>,
    /// The vector being sent is `8 * group + member`.
    group: Reg<Bits<3>>,
    member: Reg<Bits<3>>,
    message: DataReg<Message>,
    was_sent: Reg<Bit>,
    fetched: DataReg<Bits<64>>,
    firing: Signal<Local, Bits<64>>,
    due: Signal<Local, Bits<64>>,
    due_in_group: Signal<Local, Bits<8>>,
    vector: Signal<Local, Bits<6>>,
    fresh_news: Signal<Local, Bits<64>>,
    fresh_arm: Signal<Local, Bits<64>>,
    served: Signal<Local, Bits<64>>,
}

impl Logic for Interrupts {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, vectors);
        dff_setup!(self, clock, has_news, armed, pending, may_send, sending);
        dff_setup!(self, clock, group, member, message, was_sent, fetched);
        self.may_send.d.next = self.allowed.val();
        self.vector.next =
            (bit_cast::<6, 3>(self.group.q.val()) << 3) | bit_cast::<6, 3>(self.member.q.val());
        self.vectors.keep.next = self.keep_vectors.val();
        self.vectors.access.next = self.access.val();
        self.vectors.write.next = self.write.val();
        self.vectors.read.next = self.read.val();
        self.vectors.vector.next = self.vector.val();

        self.value.next = self.fetched.q.val();
        if self.read.val() {
            self.fetched.d.next = self.vectors.value.val();
            if self.access.val().address == bar::MSIX_PENDING.to_bits() {
                self.fetched.d.next = self.pending.q.val();
            }
        }

        self.writes.valid.next = self.sending.q.val() == Sending::Offer;
        self.writes.data.next = ZERO.val();
        self.writes.data.next.literal = true;
        self.writes.data.next.length = 4.into();
        self.writes.data.next.iova = self.message.q.val().address;
        self.writes.data.next.value = bit_cast::<96, 32>(self.message.q.val().data);
        self.sent.next = self.was_sent.q.val();
        self.was_sent.d.next = false;

        self.due.next = self.pending.q.val() & self.vectors.unmasked.val();
        self.due_in_group.next = self.due.val().get_bits::<8>(self.group.q.val().index() * 8);
        self.served.next = 0.into();
        match self.sending.q.val() {
            Sending::FindGroup => {
                if self.may_send.q.val() && self.due.val().any() {
                    self.sending.d.next = Sending::FindVector;
                    for i in 0..8 {
                        if self.due.val().get_bits::<8>((7 - i) * 8).any() {
                            self.group.d.next = (7 - i).to_bits();
                        }
                    }
                }
            }
            Sending::FindVector => {
                self.sending.d.next = Sending::Fetch;
                for i in 0..8 {
                    if self.due_in_group.val().get_bit(7 - i) {
                        self.member.d.next = (7 - i).to_bits();
                    }
                }
            }
            Sending::Fetch => {
                // The host may have masked the vector meanwhile, and its reads have the table first.
                if !self.may_send.q.val()
                    || !self.due_in_group.val().get_bit(self.member.q.val().index())
                {
                    self.sending.d.next = Sending::FindGroup;
                } else if !self.read.val() {
                    self.sending.d.next = Sending::Offer;
                    self.message.d.next = self.vectors.message.val();
                    self.served.next = bits::<64>(1) << self.vector.val();
                }
            }
            Sending::Offer => {
                if self.writes.ready.val() {
                    self.sending.d.next = Sending::FindGroup;
                    self.was_sent.d.next = true;
                }
            }
        }

        // What comes in the very cycle in which its bit is cleared must outlast that.
        self.fresh_news.next = 0.into();
        if self.news.val().valid {
            self.fresh_news.next = bits::<64>(1) << self.news.val().page;
        }
        self.fresh_arm.next = 0.into();
        if self.arm.val().valid {
            self.fresh_arm.next = bits::<64>(1) << self.arm.val().page;
        }
        self.firing.next = self.has_news.q.val() & self.armed.q.val();
        self.has_news.d.next = (self.has_news.q.val() & !self.firing.val()) | self.fresh_news.val();
        self.armed.d.next = (self.armed.q.val() & !self.firing.val()) | self.fresh_arm.val();
        self.pending.d.next = (self.pending.q.val() & !self.served.val()) | self.firing.val();

        // For three cycles after the news or the arming, this does not yet show the interrupt.
        self.idle.next = self.sending.q.val() == Sending::FindGroup && !self.was_sent.q.val();
    }
}
