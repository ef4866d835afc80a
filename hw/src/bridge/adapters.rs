//! What the hosts have set in the adapters' configuration spaces.

use crate::bundles::*;
use crate::prelude::*;

/// Reads the UltraScale+ PCIe block's `cfg_` ports for functions 1 to 8, and answers their FLRs.
///
/// Functions 1 to 3 are physical, and 4 to 8 are the block's first five virtual functions.
/// `adapters` follows its inputs by a cycle. The virtual functions share one answer, which names
/// each for one cycle, the highest first.
#[derive(LogicBlock, Default)]
pub struct AdapterConfiguration {
    pub clock: Signal<In, Clock>,
    pub cfg_function_status: Signal<In, Bits<16>>,
    pub cfg_interrupt_msix_enable: Signal<In, Bits<4>>,
    pub cfg_interrupt_msix_mask: Signal<In, Bits<4>>,
    pub cfg_flr_in_process: Signal<In, Bits<4>>,
    /// Function 0's bit is low.
    pub cfg_flr_done: Signal<Out, Bits<4>>,
    pub cfg_vf_status: Signal<In, Bits<10>>,
    pub cfg_interrupt_msix_vf_enable: Signal<In, Bits<5>>,
    pub cfg_interrupt_msix_vf_mask: Signal<In, Bits<5>>,
    pub cfg_vf_flr_in_process: Signal<In, Bits<5>>,
    pub cfg_vf_flr_done: Signal<Out, Bit>,
    pub cfg_vf_flr_func_num: Signal<Out, Bits<8>>,
    pub adapters: Signal<Out, AdapterConfig>,
    /// Each stays high until its bit of `adapters.flr` falls.
    pub flr_done: Signal<In, Bits<8>>,
    seen: Reg<AdapterConfig>,
    /// The virtual functions whose reset the block knows to be over.
    told: Reg<Bits<5>>,
    telling: Reg<Bit>,
    subject: Reg<Bits<4>>,
    masters: Signal<Local, Bits<8>>,
    finished: Signal<Local, Bits<5>>,
}

impl Logic for AdapterConfiguration {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, seen, told, telling, subject);
        self.adapters.next = self.seen.q.val();
        self.cfg_flr_done.next = bit_cast::<4, _>(self.flr_done.val().get_bits::<3>(0)) << 1;
        self.cfg_vf_flr_done.next = self.telling.q.val();
        self.cfg_vf_flr_func_num.next = bit_cast::<8, _>(self.subject.q.val());

        // A physical function has four bits of status, and a virtual one has two.
        self.masters.next = 0.into();
        for i in 0..3 {
            self.masters.next = self
                .masters
                .val()
                .replace_bit(i, self.cfg_function_status.val().get_bit(4 * i + 6));
        }
        for i in 0..5 {
            self.masters.next = self
                .masters
                .val()
                .replace_bit(i + 3, self.cfg_vf_status.val().get_bit(2 * i + 1));
        }
        self.seen.d.next.bus_master = self.masters.val();
        self.seen.d.next.msix_enable = (bit_cast::<8, _>(self.cfg_interrupt_msix_vf_enable.val())
            << 3)
            | bit_cast::<8, _>(self.cfg_interrupt_msix_enable.val().get_bits::<3>(1));
        self.seen.d.next.msix_mask = (bit_cast::<8, _>(self.cfg_interrupt_msix_vf_mask.val()) << 3)
            | bit_cast::<8, _>(self.cfg_interrupt_msix_mask.val().get_bits::<3>(1));
        self.seen.d.next.flr = (bit_cast::<8, _>(self.cfg_vf_flr_in_process.val()) << 3)
            | bit_cast::<8, _>(self.cfg_flr_in_process.val().get_bits::<3>(1));

        self.finished.next = self.flr_done.val().get_bits::<5>(3);
        self.told.d.next = self.told.q.val() & self.finished.val();
        self.telling.d.next = false;
        for i in 0..5 {
            if self.finished.val().get_bit(i) && !self.told.q.val().get_bit(i) {
                self.telling.d.next = true;
                self.subject.d.next = (i + 4).to_bits();
                self.told.d.next =
                    (self.told.q.val() & self.finished.val()) | (1_usize << i).to_bits::<5>();
            }
        }
    }
}
