//! CC: the card's answers to the host.

use crate::bundles::*;
use crate::prelude::*;

/// A request from the host that must be answered.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Question {
    /// It gets data. If not, it is refused.
    pub granted: Bit,
    /// It names one of the card's functions, so a register is being read if it is granted.
    pub known: Bit,
    pub memory_read: Bit,
    pub locked: Bit,
    /// The low bits of the address, in dwords.
    pub address: Bits<5>,
    pub address_type: Bits<2>,
    pub dwords: Bits<11>,
    pub first_enables: Bits<4>,
    pub last_enables: Bits<4>,
    pub requester: Bits<16>,
    pub tag: Bits<8>,
    pub function: Bits<8>,
    /// The traffic class and the attributes.
    pub class: Bits<6>,
}

/// The descriptor, and the most data that an answer carries.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Answer {
    low_address: Bits<8>,
    address_type: Bits<8>,
    byte_count: Bits<13>,
    locked: Bit,
    reserved: Bits<2>,
    dwords: Bits<11>,
    status: Bits<5>,
    requester: Bits<16>,
    tag: Bits<8>,
    /// The PCIe block fills in the bus number.
    completer: Bits<17>,
    class: Bits<7>,
    data: Bits<64>,
}

/// Answers one question at a time, one cycle after its register's value has come.
///
/// A memory read that is refused gets Completer Abort, and any other request Unsupported Request.
#[derive(LogicBlock, Default)]
pub(super) struct CcPort {
    pub clock: Signal<In, Clock>,
    pub cc: AxisOut<16, 81>,
    /// `ready` does not depend on `valid`.
    pub questions: Sink<Question>,
    pub reply: Sink<Bits<64>>,
    pub idle: Signal<Out, Bit>,
    waiting: Stage<Question>,
    full: Reg<Bit>,
    answer: DataReg<Answer>,
    question: Signal<Local, Question>,
    /// Its answer waits for a register's value.
    served: Signal<Local, Bit>,
    end_enables: Signal<Local, Bits<4>>,
    /// The bytes left out of the first dword, and of the last.
    leading: Signal<Local, Bits<2>>,
    trailing: Signal<Local, Bits<2>>,
    end_dword: Signal<Local, Bits<4>>,
}

impl Logic for CcPort {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, waiting);
        dff_setup!(self, clock, full, answer);
        Sink::<Question>::link(&mut self.questions, &mut self.waiting.sink);
        self.question.next = self.waiting.source.data.val();
        self.idle.next = !self.waiting.source.valid.val() && !self.full.q.val();

        self.end_dword.next = bit_cast::<4, _>(self.answer.q.val().dwords.get_bits::<2>(0)) + 2;
        self.cc.tvalid.next = self.full.q.val();
        self.cc.tdata.next = bit_cast::<512, 160>(self.answer.q.val().into());
        self.cc.tkeep.next = !(bits::<16>(0xFFFE) << self.end_dword.val());
        self.cc.tlast.next = true;
        // One start, in the first segment, and one end.
        self.cc.tuser.next = (bit_cast::<81, _>(self.end_dword.val()) << 8) | 0x41;

        // A read with no byte enabled counts as one of the first byte.
        self.end_enables.next = self.question.val().last_enables;
        if self.question.val().dwords == 1 {
            self.end_enables.next = self.question.val().first_enables;
        }
        self.leading.next = 0.into();
        self.trailing.next = 3.into();
        for i in 0..4 {
            if self.question.val().first_enables.get_bit(3 - i) {
                self.leading.next = (3 - i).to_bits();
            }
            if self.end_enables.val().get_bit(i) {
                self.trailing.next = (3 - i).to_bits();
            }
        }

        self.served.next = self.question.val().granted && self.question.val().known;
        self.reply.ready.next =
            self.waiting.source.valid.val() && self.served.val() && !self.full.q.val();
        self.waiting.source.ready.next =
            !self.full.q.val() && (self.reply.valid.val() || !self.served.val());
        if self.full.q.val() {
            self.full.d.next = !self.cc.tready.val();
        } else if self.waiting.source.valid.val() && self.waiting.source.ready.val() {
            self.full.d.next = true;
            self.answer.d.next = ZERO.val();
            self.answer.d.next.address_type = bit_cast::<8, _>(self.question.val().address_type);
            self.answer.d.next.locked = self.question.val().locked;
            self.answer.d.next.requester = self.question.val().requester;
            self.answer.d.next.tag = self.question.val().tag;
            self.answer.d.next.completer = bit_cast::<17, _>(self.question.val().function);
            self.answer.d.next.class = bit_cast::<7, _>(self.question.val().class);
            self.answer.d.next.byte_count = 4.into();
            if self.question.val().memory_read {
                self.answer.d.next.low_address = (bit_cast::<8, _>(self.question.val().address)
                    << 2)
                    | bit_cast::<8, _>(self.leading.val());
                self.answer.d.next.byte_count = (bit_cast::<13, _>(self.question.val().dwords)
                    << 2)
                    - bit_cast::<13, _>(self.leading.val())
                    - bit_cast::<13, _>(self.trailing.val());
            }
            if self.served.val() {
                self.answer.d.next.data = self.reply.data.val();
                if self.question.val().address.get_bit(0) {
                    self.answer.d.next.data = self.reply.data.val() >> 32;
                }
            }
            if self.question.val().granted {
                self.answer.d.next.dwords = self.question.val().dwords & 3;
            } else if self.question.val().memory_read && !self.question.val().locked {
                self.answer.d.next.status = 4.into();
            } else {
                self.answer.d.next.status = 1.into();
            }
        }
    }
}
