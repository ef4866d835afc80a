//! The rules of protection.

use crate::bundles::*;
use crate::prelude::*;

/// A region, in the form that lets all its checks run side by side.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Entry {
    pub filled: Bit,
    pub function: Bits<4>,
    pub tag: Bits<16>,
    pub key: Bits<16>,
    pub writable: Bit,
    pub remote_write: Bit,
    pub remote_read: Bit,
    pub remote_atomic: Bit,
    pub base: Bits<64>,
    /// The virtual address just after the region.
    pub limit: Bits<64>,
    /// An IOVA less its virtual address, modulo 2^64.
    pub displacement: Bits<64>,
}

/// Holds a lookup against the entry in its slot. It can start every cycle, and takes two.
#[derive(LogicBlock, Default)]
pub(super) struct Check {
    pub clock: Signal<In, Clock>,
    pub start: Signal<In, Bit>,
    pub lookup: Signal<In, Lookup>,
    pub entry: Signal<In, Entry>,
    /// The slots that the lookup's function has written. For any other, `entry` means nothing.
    pub used: Signal<In, Bits<17>>,
    pub answer: Signal<Out, Translation>,
    /// The function that `answer` is for.
    pub asker: Signal<Out, Bits<4>>,
    answered: DataReg<Bits<4>>,
    started: Reg<Bit>,
    asked: DataReg<Lookup>,
    found: DataReg<Entry>,
    slot_used: DataReg<Bit>,
    /// The address just after the range, modulo 2^64.
    range_limit: DataReg<Bits<64>>,
    verdict: DataReg<Translation>,
    access: Signal<Local, Access>,
    named: Signal<Local, Bit>,
    allowed: Signal<Local, Bit>,
    wraps: Signal<Local, Bit>,
}

impl Logic for Check {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, started, asked, found);
        dff_setup!(self, clock, slot_used, range_limit, verdict, answered);
        self.asker.next = self.answered.q.val();
        self.answer.next = self.verdict.q.val();

        self.started.d.next = self.start.val();
        if self.start.val() {
            self.asked.d.next = self.lookup.val();
            self.found.d.next = self.entry.val();
            self.slot_used.d.next =
                bit_cast::<17, 16>(self.lookup.val().handle.get_bits::<16>(0)) < self.used.val();
            self.range_limit.d.next =
                self.lookup.val().address + bit_cast::<64, 32>(self.lookup.val().length);
        }

        self.named.next = self.slot_used.q.val()
            && self.found.q.val().filled
            && self.found.q.val().key == self.asked.q.val().handle.get_bits::<16>(16)
            && self.found.q.val().tag == self.asked.q.val().tag
            && self.found.q.val().function == self.asked.q.val().function;

        self.access.next = self.asked.q.val().access;
        match self.access.val() {
            Access::LocalRead => self.allowed.next = true,
            Access::LocalWrite => self.allowed.next = self.found.q.val().writable,
            Access::RemoteRead => self.allowed.next = self.found.q.val().remote_read,
            Access::RemoteWrite => {
                self.allowed.next = self.found.q.val().writable && self.found.q.val().remote_write;
            }
            _ => {
                self.allowed.next = self.found.q.val().writable && self.found.q.val().remote_atomic;
            }
        }

        // A length has only 32 bits, so the top bits alone show whether the sum overflowed.
        self.wraps.next =
            self.asked.q.val().address.get_bit(63) && !self.range_limit.q.val().get_bit(63);

        if self.started.q.val() {
            self.answered.d.next = self.asked.q.val().function;
            self.verdict.d.next.granted = self.named.val()
                && self.allowed.val()
                && !self.wraps.val()
                && self.asked.q.val().address >= self.found.q.val().base
                && self.range_limit.q.val() <= self.found.q.val().limit;
            self.verdict.d.next.iova = self.asked.q.val().address + self.found.q.val().displacement;
        }
    }
}
