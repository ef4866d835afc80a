//! Finds the functions whose hosts keep the packets of others waiting.

use crate::bundles::*;
use crate::prelude::*;

/// What the receiver is waiting for.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    Nothing,
    /// An atomic, or a read of its own. Such waits add up.
    Host,
    /// The lookahead, or the pools. Their reads overlap.
    Entry,
    Offer,
}

/// Lets each function hold up the others for a quarter of the time, and for 22 µs on end.
///
/// A wait counts only if another function's packet or a command may be behind it, and then only if
/// it is long or a queue has formed. A function that exceeds its allowance is a debtor until it is
/// back at half of that, which takes from 33 to 230 µs.
#[derive(LogicBlock, Default)]
pub struct Warden {
    pub clock: Signal<In, Clock>,
    pub shared: Signal<In, Bit>,
    pub awaits: Signal<In, Wait>,
    /// The functions of the receiver's packet, and of the oldest reads of entries and of offers.
    pub served: Signal<In, Bits<4>>,
    pub entry_reader: Signal<In, Bits<4>>,
    pub offer_reader: Signal<In, Bits<4>>,
    /// The packets that have been sequenced behind the receiver's.
    pub backlog: Signal<In, Bits<6>>,
    pub received: Signal<In, Passage>,
    /// No request is waiting, or being carried out.
    pub caught_up: Signal<In, Bit>,
    /// A token enters the path, or leaves it.
    pub launch: Signal<In, Bit>,
    pub drained: Signal<In, Bit>,
    pub debtors: Signal<Out, Bits<9>>,
    /// The functions that have had a frame since the path last caught up.
    present: Reg<Bits<9>>,
    commanded: Reg<Bit>,
    waited_cycles: Reg<Bits<11>>,
    /// The function that is charged for this cycle, if any is.
    blamed: Reg<Bits<9>>,
    /// A function's debt is reviewed once in 16 cycles, and gains 3 or loses 1.
    turn: Reg<Bits<4>>,
    debts: ZeroedRam<Bits<13>, 9>,
    barred: Reg<Bits<9>>,
    culprit: Signal<Local, Bits<4>>,
    suspect: Signal<Local, Bits<9>>,
    reviewed: Signal<Local, Bits<9>>,
    debt: Signal<Local, Bits<13>>,
}

impl Logic for Warden {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, debts);
        dff_setup!(self, clock, present, commanded, waited_cycles, blamed);
        dff_setup!(self, clock, turn, barred);
        self.debtors.next = self.barred.q.val();
        if self.launch.val() || self.drained.val() {
            self.commanded.d.next = self.launch.val();
        }

        self.culprit.next = self.served.val();
        if self.awaits.val() == Wait::Entry {
            self.culprit.next = self.entry_reader.val();
        } else if self.awaits.val() == Wait::Offer {
            self.culprit.next = self.offer_reader.val();
        }
        self.suspect.next = bits::<9>(1) << self.culprit.val();
        self.reviewed.next = bits::<9>(1) << self.turn.q.val();
        self.debts.read_address.next = self.turn.q.val();
        self.debt.next = self.debts.read_data.val();
        self.debts.write.next = false;
        self.debts.write_address.next = self.turn.q.val();
        self.debts.write_data.next = self.debt.val() - 1;

        if self.shared.val() {
            if self.caught_up.val() {
                self.present.d.next = 0.into();
            } else if self.received.val().valid {
                self.present.d.next =
                    self.present.q.val() | (bits::<9>(1) << self.received.val().function);
            }

            self.blamed.d.next = 0.into();
            if self.awaits.val() == Wait::Nothing {
                self.waited_cycles.d.next = 0.into();
            } else {
                if !self.waited_cycles.q.val().get_bit(10) {
                    self.waited_cycles.d.next = self.waited_cycles.q.val() + 1;
                }
                if (self.commanded.q.val()
                    || self.culprit.val() != self.served.val()
                    || (self.present.q.val() & !self.suspect.val()).any())
                    && (self.waited_cycles.q.val().get_bit(10)
                        || self.backlog.val() >= 32
                        || (self.backlog.val() >= 16 && self.awaits.val() == Wait::Host))
                {
                    self.blamed.d.next = self.suspect.val();
                }
            }

            self.turn.d.next = self.turn.q.val() + 1;
            if (self.blamed.q.val() & self.reviewed.val()).any() {
                self.debts.write.next = !self.debt.val().get_bit(12);
                self.debts.write_data.next = self.debt.val() + 3;
            } else if self.reviewed.val().any() {
                self.debts.write.next = self.debt.val().any();
            }
            if self.debt.val() >= 1024 {
                self.barred.d.next = self.barred.q.val() | self.reviewed.val();
            } else if self.debt.val() < 512 {
                self.barred.d.next = self.barred.q.val() & !self.reviewed.val();
            }
        } else if self.barred.q.val().any() {
            self.barred.d.next = 0.into();
        }
    }
}
