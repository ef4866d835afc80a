//! What each function may do on the bus.

use super::watchdog::Lapse;
use crate::bundles::formats::Share;
use crate::bundles::*;
use crate::dma::FUNCTIONS;
use crate::prelude::*;
use crate::reset::COMPLETION_TIMEOUT_CYCLES;

/// The state of all functions, with a bit for each in each set.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::dma) struct Standing {
    pub shared: Bit,
    /// Only with `shared`: those that are cut, or have bus mastering off.
    pub barred: Bits<16>,
    /// Only with `shared`: those that have all the tags of their quota.
    pub spent: Bits<16>,
    /// Those that have had a read given up, and have had tags out ever since.
    pub indebted: Bits<16>,
    /// The reads that were given up will never end. No read may leave until they are pardoned.
    pub overdue: Bit,
}

/// Names the function of a read, if there is one.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::dma) struct Loan {
    pub valid: Bit,
    pub function: Bits<4>,
}

/// Counts each function's tags against its quota. `standing` follows the inputs by a cycle.
///
/// The counts are registers, as a loan, a return and both tag rings may need one in the same cycle.
///
/// The PCIe block ends each read in time, but drops one without a word if it meets bus mastering
/// going off. So once no read has been given up for longer than the block's time-out, the rings
/// are left to run empty, and all the tags that are still out are taken back.
#[derive(LogicBlock)]
pub(in crate::dma) struct Accounts {
    pub clock: Signal<In, Clock>,
    pub sharing: Signal<In, Sharing>,
    pub setting: Signal<In, Setting>,
    /// The functions that have bus mastering on.
    pub masters: Signal<In, Bits<9>>,
    /// A function takes a tag, or gives one back.
    pub lent: Signal<In, Loan>,
    pub returned: Signal<In, Loan>,
    pub lapse: Signal<In, Lapse>,
    /// No read is waited for.
    pub rings_empty: Signal<In, Bit>,
    pub standing: Signal<Out, Standing>,
    /// All tags are free from the next cycle on.
    pub pardon: Signal<Out, Bit>,
    quarantine: Constant<Bits<25>>,
    quiet_cycles: Reg<Bits<25>>,
    expired: Reg<Bit>,
    pardoning: Reg<Bit>,
    overdue: Signal<Local, Bit>,
    shared: Reg<Bit>,
    barred: Reg<Bits<9>>,
    indebted: Reg<Bits<9>>,
    tags: [Reg<Bits<8>>; FUNCTIONS],
    /// The tags that each must do without, of the 128. So zero is no limit.
    forgone: [Reg<Bits<8>>; FUNCTIONS],
    share: Signal<Local, Share>,
    takers: Signal<Local, Bits<9>>,
    givers: Signal<Local, Bits<9>>,
    forgoes: Signal<Local, Bits<8>>,
    claim: Signal<Local, Bits<8>>,
    spent: Signal<Local, Bits<9>>,
    debts: Signal<Local, Bits<9>>,
}

impl Accounts {
    /// One that takes tags back `cycles` after the latest read was given up.
    pub fn with_quarantine(cycles: u64) -> Self {
        Self {
            quarantine: Constant::new(cycles.to_bits()),
            clock: Default::default(),
            sharing: Default::default(),
            setting: Default::default(),
            masters: Default::default(),
            lent: Default::default(),
            returned: Default::default(),
            lapse: Default::default(),
            rings_empty: Default::default(),
            standing: Default::default(),
            pardon: Default::default(),
            quiet_cycles: Default::default(),
            expired: Default::default(),
            pardoning: Default::default(),
            overdue: Default::default(),
            shared: Default::default(),
            barred: Default::default(),
            indebted: Default::default(),
            tags: Default::default(),
            forgone: Default::default(),
            share: Default::default(),
            takers: Default::default(),
            givers: Default::default(),
            forgoes: Default::default(),
            claim: Default::default(),
            spent: Default::default(),
            debts: Default::default(),
        }
    }
}

impl Default for Accounts {
    fn default() -> Self {
        Self::with_quarantine(COMPLETION_TIMEOUT_CYCLES)
    }
}

impl Logic for Accounts {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, shared, barred, indebted);
        dff_setup!(self, clock, quiet_cycles, expired, pardoning);
        self.shared.d.next = self.sharing.val().shared;
        self.barred.d.next = 0.into();
        if self.sharing.val().shared {
            self.barred.d.next = self.sharing.val().cut | !self.masters.val();
        }

        for i in 0..FUNCTIONS {
            self.forgone[i].clock.next = self.clock.val();
            self.forgone[i].d.next = self.forgone[i].q.val();
            self.tags[i].clock.next = self.clock.val();
            self.tags[i].d.next = self.tags[i].q.val();
        }

        self.share.next = self.setting.val().value.into();
        self.forgoes.next = (bits::<8>(0) - self.share.val().read_tags) & 0x7F;
        if self.share.val().read_tags.get_bit(7) {
            self.forgoes.next = 0.into();
        }
        if self.setting.val().topic == Topic::Share {
            for i in 0..FUNCTIONS {
                if self.setting.val().function.index() == i {
                    self.forgone[i].d.next = self.forgoes.val();
                }
            }
        }

        self.takers.next = 0.into();
        self.givers.next = 0.into();
        if self.lent.val().valid {
            self.takers.next = bits::<9>(1) << self.lent.val().function;
        }
        if self.returned.val().valid {
            self.givers.next = bits::<9>(1) << self.returned.val().function;
        }
        if self.takers.val() != self.givers.val() {
            for i in 0..FUNCTIONS {
                if self.takers.val().get_bit(i) {
                    self.tags[i].d.next = self.tags[i].q.val() + 1;
                } else if self.givers.val().get_bit(i) {
                    self.tags[i].d.next = self.tags[i].q.val() - 1;
                }
            }
        }
        if self.pardoning.q.val() {
            for i in 0..FUNCTIONS {
                self.tags[i].d.next = 0.into();
            }
        }

        self.spent.next = 0.into();
        self.claim.next = 0.into();
        if self.shared.q.val() {
            for i in 0..FUNCTIONS {
                self.claim.next = self.tags[i].q.val() + self.forgone[i].q.val();
                self.spent.next = self.spent.val().replace_bit(i, self.claim.val().get_bit(7));
            }
        }

        self.debts.next = self.indebted.q.val();
        if self.indebted.q.val().any() {
            for i in 0..FUNCTIONS {
                if !self.tags[i].q.val().any() {
                    self.debts.next = self.debts.val().replace_bit(i, false);
                }
            }
        }
        self.indebted.d.next = self.debts.val();
        if self.lapse.val().given_up {
            self.indebted.d.next = self.debts.val() | (bits::<9>(1) << self.lapse.val().function);
        }

        if self.lapse.val().given_up || !self.indebted.q.val().any() {
            self.quiet_cycles.d.next = 0.into();
            self.expired.d.next = false;
        } else {
            self.quiet_cycles.d.next = self.quiet_cycles.q.val() + 1;
            if self.quiet_cycles.q.val() == self.quarantine.val() {
                self.expired.d.next = true;
            }
        }
        self.overdue.next = self.expired.q.val() && self.indebted.q.val().any();
        self.pardoning.d.next = self.overdue.val() && self.rings_empty.val();
        self.pardon.next = self.pardoning.q.val();

        self.standing.next.overdue = self.overdue.val();
        self.standing.next.shared = self.shared.q.val();
        self.standing.next.barred = bit_cast::<16, _>(self.barred.q.val());
        self.standing.next.spent = bit_cast::<16, _>(self.spent.val());
        self.standing.next.indebted = bit_cast::<16, _>(self.indebted.q.val());
    }
}
