//! MSI-X: one vector for each doorbell page of each function.

mod vectors;

use viaduct_abi::adapters::functions;
use viaduct_abi::doorbells::doorbell;
use viaduct_abi::registers::bar;

use self::vectors::VectorTable;
use super::gate::Action;
use crate::bundles::*;
use crate::prelude::*;

/// A bit for each page of one function.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Pages {
    has_news: Bits<64>,
    armed: Bits<64>,
    pending: Bits<64>,
    unmasked: Bits<64>,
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
/// A vector stays pending while it is masked or its function's messages are not `allowed`. Otherwise
/// its message is offered five cycles after the news. Functions take turns by message. Within one,
/// vectors that are due together go lowest first; none can starve, since a page must be armed anew
/// each time.
///
/// One function's bits are looked at in a cycle: for news, or else for an action, whose flags must
/// be low in the cycle after news, or else to send. `value` follows a read by one cycle, and holds as long as
/// the action does.
#[derive(LogicBlock, Default)]
pub(super) struct Interrupts {
    pub clock: Signal<In, Clock>,
    pub action: Signal<In, Action>,
    /// A wipe masks the function's vectors.
    pub masks: Signal<In, Bit>,
    pub value: Signal<Out, Bits<64>>,
    pub allowed: Signal<In, Bits<9>>,
    pub news: Signal<In, News>,
    pub writes: Source<WriteRequest>,
    /// A message of `sender` is on offer, or was `sent` in the last cycle.
    pub offering: Signal<Out, Bit>,
    pub sent: Signal<Out, Bit>,
    pub sender: Signal<Out, Bits<4>>,
    pub idle: Signal<Out, Bit>,
    /// The host reads one copy, so that the other can hold a message on offer.
    shown: VectorTable,
    vectors: VectorTable,
    pages: LutRam<Pages, 16>,
    heard: Reg<News>,
    may_send: Reg<Bits<9>>,
    /// The functions that may have a vector due.
    suspects: Reg<Bits<9>>,
    current: Reg<Bits<4>>,
    sending: Reg<Sending>,
    /// The vector being sent is `8 * group + member`.
    group: Reg<Bits<3>>,
    member: Reg<Bits<3>>,
    /// The function's table has been written since the vector was found.
    disturbed: Reg<Bit>,
    /// `current` has had its turn.
    passed: Reg<Bit>,
    was_sent: Reg<Bit>,
    /// The pending bits, or a vector's mask in its place.
    fetched: DataReg<Bits<64>>,
    in_table: Signal<Local, Bit>,
    arming: Signal<Local, Bit>,
    masking: Signal<Local, Bit>,
    acting: Signal<Local, Bit>,
    /// The port is the sender's.
    free: Signal<Local, Bit>,
    owner: Signal<Local, Bits<4>>,
    function_bit: Signal<Local, Bits<9>>,
    current_bit: Signal<Local, Bits<9>>,
    candidates: Signal<Local, Bits<9>>,
    named: Signal<Local, Bits<6>>,
    vector: Signal<Local, Bits<6>>,
    page: Signal<Local, Bits<6>>,
    page_bit: Signal<Local, Bits<64>>,
    row: Signal<Local, Pages>,
    has_news: Signal<Local, Bits<64>>,
    armed: Signal<Local, Bits<64>>,
    due: Signal<Local, Bits<64>>,
    due_in_group: Signal<Local, Bits<8>>,
    serving: Signal<Local, Bit>,
}

impl Logic for Interrupts {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, shown, vectors, pages);
        dff_setup!(self, clock, heard, may_send, suspects, current, sending);
        dff_setup!(self, clock, group, member, disturbed, passed, was_sent);
        dff_setup!(self, clock, fetched);
        self.heard.d.next = self.news.val();
        self.may_send.d.next = self.allowed.val();
        self.named.next = self.action.val().address.get_bits::<6>(4);
        self.vector.next =
            (bit_cast::<6, 3>(self.group.q.val()) << 3) | bit_cast::<6, 3>(self.member.q.val());

        self.in_table.next = (self.action.val().address & 0x7_FC00) == bar::MSIX_TABLE.to_bits();
        self.arming.next = self.action.val().write
            && self.action.val().open
            && self.action.val().address.get_bit(18)
            && self.action.val().address.get_bits::<12>(0) == doorbell::ARM.to_bits();
        self.masking.next = self.action.val().write
            && self.in_table.val()
            && self.action.val().address.get_bit(3)
            && self.action.val().halves.get_bit(1);
        self.acting.next = self.action.val().for_vectors;
        self.free.next = !self.heard.q.val().valid && !self.acting.val();
        if self.heard.q.val().valid {
            self.owner.next = self.heard.q.val().function;
            self.page.next = self.heard.q.val().page;
        } else if self.acting.val() {
            self.owner.next = self.action.val().function;
            self.page.next = self.named.val();
            if self.action.val().address.get_bit(18) {
                self.page.next = self.action.val().address.get_bits::<6>(12);
            }
        } else {
            self.owner.next = self.current.q.val();
            self.page.next = self.vector.val();
        }
        self.function_bit.next = bits::<9>(1) << self.owner.val();
        self.current_bit.next = bits::<9>(1) << self.current.q.val();
        self.page_bit.next = bits::<64>(1) << self.page.val();
        self.pages.read_address.next = bit_cast::<6, _>(self.owner.val());
        self.row.next = self.pages.read_data.val();
        self.due.next = self.row.val().pending & self.row.val().unmasked;
        self.due_in_group.next = self.due.val().get_bits::<8>(self.group.q.val().index() * 8);

        // The vector may have been masked since it was found, and is then looked for again.
        self.serving.next = self.sending.q.val() == Sending::Fetch
            && self.free.val()
            && (self.may_send.q.val() & self.current_bit.val()).any()
            && !self.disturbed.q.val();
        if !self.free.val() {
            self.suspects.d.next = self.suspects.q.val() | self.function_bit.val();
        }
        if self.acting.val()
            && !self.arming.val()
            && (self.action.val().write || self.action.val().wipe)
            && self.action.val().function == self.current.q.val()
        {
            self.disturbed.d.next = true;
        }
        self.candidates.next = self.suspects.q.val() & self.may_send.q.val();
        self.was_sent.d.next = false;
        match self.sending.q.val() {
            Sending::FindGroup => {
                if self.candidates.val().any() {
                    if !(self.candidates.val() & self.current_bit.val()).any()
                        || (self.passed.q.val()
                            && (self.candidates.val() & !self.current_bit.val()).any())
                    {
                        self.passed.d.next = false;
                        self.current.d.next = self.current.q.val() + 1;
                        if self.current.q.val() == functions::ADAPTERS.to_bits() {
                            self.current.d.next = 0.into();
                        }
                    } else if self.free.val() && self.due.val().any() {
                        self.sending.d.next = Sending::FindVector;
                        self.disturbed.d.next = false;
                        for i in 0..8 {
                            if self.due.val().get_bits::<8>((7 - i) * 8).any() {
                                self.group.d.next = (7 - i).to_bits();
                            }
                        }
                    } else if self.free.val() {
                        self.suspects.d.next = self.suspects.q.val() & !self.current_bit.val();
                        self.passed.d.next = true;
                    }
                }
            }
            Sending::FindVector => {
                if self.free.val() {
                    self.sending.d.next = Sending::Fetch;
                    for i in 0..8 {
                        if self.due_in_group.val().get_bit(7 - i) {
                            self.member.d.next = (7 - i).to_bits();
                        }
                    }
                }
            }
            Sending::Fetch => {
                if self.serving.val() {
                    self.sending.d.next = Sending::Offer;
                } else if self.free.val() {
                    self.sending.d.next = Sending::FindGroup;
                    self.passed.d.next = true;
                }
            }
            Sending::Offer => {
                if self.writes.ready.val() {
                    self.sending.d.next = Sending::FindGroup;
                    self.was_sent.d.next = true;
                    self.passed.d.next = true;
                }
            }
        }

        self.has_news.next = self.row.val().has_news;
        if self.heard.q.val().valid {
            self.has_news.next = self.row.val().has_news | self.page_bit.val();
        }
        self.armed.next = self.row.val().armed;
        if self.arming.val() {
            self.armed.next = self.row.val().armed | self.page_bit.val();
        }
        self.pages.write.next = !self.free.val() || self.serving.val();
        self.pages.write_address.next = bit_cast::<6, _>(self.owner.val());
        self.pages.write_data.next.has_news = self.has_news.val() & !self.armed.val();
        self.pages.write_data.next.armed = self.armed.val() & !self.has_news.val();
        self.pages.write_data.next.pending =
            self.row.val().pending | (self.has_news.val() & self.armed.val());
        if self.free.val() {
            self.pages.write_data.next.pending = self.row.val().pending & !self.page_bit.val();
        }
        self.pages.write_data.next.unmasked = self.row.val().unmasked;
        if self.masking.val() && self.action.val().data.get_bit(32) {
            self.pages.write_data.next.unmasked = self.row.val().unmasked & !self.page_bit.val();
        } else if self.masking.val() {
            self.pages.write_data.next.unmasked = self.row.val().unmasked | self.page_bit.val();
        }
        if self.action.val().wipe {
            self.pages.write_data.next.has_news = 0.into();
            self.pages.write_data.next.armed = 0.into();
            self.pages.write_data.next.pending = 0.into();
            if self.masks.val() {
                self.pages.write_data.next.unmasked = 0.into();
            }
        }

        self.vectors.action.next = self.action.val();
        self.vectors.read.next = self.serving.val();
        self.vectors.owner.next = self.current.q.val();
        self.vectors.vector.next = self.vector.val();
        self.offering.next = self.sending.q.val() == Sending::Offer;
        self.writes.valid.next = self.offering.val();
        self.writes.data.next = ZERO.val();
        self.writes.data.next.function = self.current.q.val();
        self.writes.data.next.literal = true;
        self.writes.data.next.length = 4.into();
        self.writes.data.next.iova = self.vectors.message.val().address;
        self.writes.data.next.value = bit_cast::<96, 32>(self.vectors.message.val().data);
        self.sent.next = self.was_sent.q.val();
        self.sender.next = self.current.q.val();

        self.shown.action.next = self.action.val();
        self.shown.read.next = self.action.val().read;
        self.shown.owner.next = self.action.val().function;
        self.shown.vector.next = self.named.val();
        if self.action.val().read {
            self.fetched.d.next = 0.into();
            if self.action.val().address == bar::MSIX_PENDING.to_bits() {
                self.fetched.d.next = self.row.val().pending;
            } else if self.in_table.val()
                && self.action.val().address.get_bit(3)
                && !self.row.val().unmasked.get_bit(self.named.val().index())
            {
                self.fetched.d.next = 0x1_0000_0000_u64.into();
            }
        }
        self.value.next = self.fetched.q.val();
        if self.in_table.val() && self.action.val().address.get_bit(3) {
            self.value.next =
                self.fetched.q.val() | bit_cast::<64, 32>(self.shown.message.val().data);
        } else if self.in_table.val() {
            self.value.next = self.shown.message.val().address;
        }

        self.idle.next = self.sending.q.val() == Sending::FindGroup
            && !self.was_sent.q.val()
            && !self.heard.q.val().valid
            && !self.candidates.val().any();
    }
}
