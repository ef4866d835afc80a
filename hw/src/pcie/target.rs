//! CQ: the host's accesses to the BAR.

use viaduct_abi::adapters::functions;

use super::cc::{CcPort, Question};
use crate::bundles::*;
use crate::prelude::*;

/// Turns the host's requests into register accesses, in order, and answers its reads.
///
/// An access is on offer one cycle after its request. A write of any length becomes one access a
/// cycle for each register that it touches, and each beat then takes one cycle more. A dword is
/// written only if all its bytes are enabled. Reads of 4 or 8 aligned bytes are served, one at a
/// time, while later writes pass. Other requests that need an answer are refused, and the rest
/// dropped, as is a beat that the PCIe block marks as corrupt. A function that the card does not
/// have reads as zero, and takes no writes.
///
/// A beat is read while it waits on the stream and is taken afterwards, so it is never copied and
/// `cq.tready` comes from a register.
#[derive(LogicBlock, Default)]
pub struct Target {
    pub clock: Signal<In, Clock>,
    pub cq: AxisIn<16, 183>,
    pub cc: AxisOut<16, 81>,
    pub access: Source<RegisterAccess>,
    pub reply: Sink<Bits<64>>,
    pub idle: Signal<Out, Bit>,
    answers: CcPort,
    /// Also keeps the function and the address between the accesses of one write.
    offered: DataReg<RegisterAccess>,
    offering: Reg<Bit>,
    taking: Reg<Bit>,
    /// The descriptor has been read, and `writing`, `shifted` and `next_pair` hold.
    begun: Reg<Bit>,
    writing: DataReg<Bit>,
    /// The write starts in a register's upper half, so each pair of dwords spans two registers.
    shifted: DataReg<Bit>,
    next_pair: DataReg<Bits<3>>,
    /// The upper dword of the last pair of a shifted write.
    carried: DataReg<Bits<32>>,
    carrying: Reg<Bit>,
    request_type: Signal<Local, Bits<4>>,
    question: Signal<Local, Question>,
    asks: Signal<Local, Bit>,
    writes: Signal<Local, Bit>,
    shifts: Signal<Local, Bit>,
    corrupt: Signal<Local, Bit>,
    pair: Signal<Local, Bits<3>>,
    pair_data: Signal<Local, Bits<64>>,
    pair_enables: Signal<Local, Bits<8>>,
    later_dwords: Signal<Local, Bits<16>>,
    low_whole: Signal<Local, Bit>,
    high_whole: Signal<Local, Bit>,
    halves: Signal<Local, Bits<2>>,
    has_room: Signal<Local, Bit>,
    flush: Signal<Local, Bit>,
    step: Signal<Local, Bit>,
}

impl Logic for Target {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, answers);
        dff_setup!(self, clock, offered, offering, taking, begun, writing);
        dff_setup!(self, clock, shifted, next_pair, carried, carrying);
        AxisOut::<16, 81>::link(&mut self.cc, &mut self.answers.cc);
        Sink::<Bits<64>>::link(&mut self.reply, &mut self.answers.reply);
        self.access.data.next = self.offered.q.val();
        self.access.valid.next = self.offering.q.val();
        self.cq.tready.next = self.taking.q.val();
        self.idle.next = self.answers.idle.val()
            && !(self.offering.q.val() || self.taking.q.val())
            && !(self.begun.q.val() || self.carrying.q.val());

        // Type 0 is a memory read, 1 a memory write, 7 a locked read, and 12 and above messages.
        self.request_type.next = self.cq.tdata.val().get_bits::<4>(75);
        self.corrupt.next = self.cq.tuser.val().get_bit(96);
        self.question.next.locked = self.request_type.val() == 7;
        self.question.next.memory_read =
            self.request_type.val() == 0 || self.request_type.val() == 7;
        self.question.next.address_type = self.cq.tdata.val().get_bits::<2>(0);
        self.question.next.address = self.cq.tdata.val().get_bits::<5>(2);
        self.question.next.dwords = self.cq.tdata.val().get_bits::<11>(64);
        self.question.next.requester = self.cq.tdata.val().get_bits::<16>(80);
        self.question.next.tag = self.cq.tdata.val().get_bits::<8>(96);
        self.question.next.function = self.cq.tdata.val().get_bits::<8>(104);
        self.question.next.known = self.question.val().function < functions::COUNT.to_bits();
        self.question.next.class = self.cq.tdata.val().get_bits::<6>(121);
        self.question.next.first_enables = self.cq.tuser.val().get_bits::<4>(0);
        self.question.next.last_enables = self.cq.tuser.val().get_bits::<4>(8);
        self.question.next.granted = self.request_type.val() == 0
            && self.question.val().first_enables.all()
            && (self.question.val().dwords == 1
                || (self.question.val().dwords == 2
                    && self.question.val().last_enables.all()
                    && !self.question.val().address.get_bit(0)));

        if self.begun.q.val() {
            self.asks.next = false;
            self.writes.next = self.writing.q.val() && !self.corrupt.val();
            self.shifts.next = self.shifted.q.val();
            self.pair.next = self.next_pair.q.val();
        } else {
            self.asks.next =
                self.request_type.val() != 1 && self.request_type.val() < 12 && !self.corrupt.val();
            self.writes.next =
                self.request_type.val() == 1 && self.question.val().known && !self.corrupt.val();
            self.shifts.next = self.question.val().address.get_bit(0);
            // The descriptor fills the first two pairs.
            self.pair.next = 2.into();
        }
        self.pair_data.next = self
            .cq
            .tdata
            .val()
            .get_bits::<64>(self.pair.val().index() * 64);
        self.pair_enables.next = self
            .cq
            .tuser
            .val()
            .get_bits::<8>(self.pair.val().index() * 8 + 16);
        self.later_dwords.next = self.cq.tkeep.val() >> 2;
        self.low_whole.next = self.writes.val() && self.pair_enables.val().get_bits::<4>(0).all();
        self.high_whole.next = self.writes.val() && self.pair_enables.val().get_bits::<4>(4).all();

        self.has_room.next = !self.offering.q.val() || self.access.ready.val();
        self.flush.next = self.carrying.q.val() && !self.begun.q.val();
        self.step.next = self.cq.tvalid.val()
            && !self.taking.q.val()
            && !self.flush.val()
            && self.has_room.val()
            && (!self.asks.val() || self.answers.questions.ready.val());
        self.answers.questions.data.next = self.question.val();
        self.answers.questions.valid.next = self.step.val() && self.asks.val();

        if self.flush.val() {
            self.halves.next = 1.into();
        } else if self.shifts.val() {
            self.halves.next = (bit_cast::<2, 1>(self.low_whole.val().into()) << 1)
                | bit_cast::<2, 1>(self.carrying.q.val().into());
        } else {
            self.halves.next = (bit_cast::<2, 1>(self.high_whole.val().into()) << 1)
                | bit_cast::<2, 1>(self.low_whole.val().into());
        }

        self.taking.d.next = false;
        if self.has_room.val() {
            self.offering.d.next = self.flush.val();
        }
        if self.step.val() || (self.flush.val() && self.has_room.val()) {
            self.carrying.d.next = false;
            self.offered.d.next.halves = self.halves.val();
            self.offered.d.next.address = self.offered.q.val().address + 8;
            self.offered.d.next.data = self.pair_data.val();
            if self.flush.val() || self.shifts.val() {
                self.offered.d.next.data =
                    (self.pair_data.val() << 32) | bit_cast::<64, _>(self.carried.q.val());
            }
        }
        if self.step.val() {
            self.offering.d.next = self.halves.val().any()
                || (self.asks.val() && self.question.val().granted && self.question.val().known);
            if !self.begun.q.val() {
                self.offered.d.next.function = self.question.val().function.get_bits::<4>(0);
                self.offered.d.next.write = self.writes.val();
                self.offered.d.next.address =
                    bit_cast::<19, _>(self.cq.tdata.val().get_bits::<16>(3)) << 3;
            }
            self.begun.d.next = true;
            self.writing.d.next = self.writes.val();
            self.shifted.d.next = self.shifts.val();
            self.carried.d.next = self.pair_data.val().get_bits::<32>(32);
            self.carrying.d.next = self.shifts.val() && self.high_whole.val();
            self.next_pair.d.next = self.pair.val() + 1;
            if !self.later_dwords.val().get_bit(self.pair.val().index() * 2) {
                self.taking.d.next = true;
                self.begun.d.next = !self.cq.tlast.val();
            }
        }
    }
}
