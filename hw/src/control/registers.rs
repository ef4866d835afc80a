//! The registers that say what the card is, and those that hold the whole card's settings.

use viaduct_abi::adapters::functions;
use viaduct_abi::registers::{Capacity, bar, identity, register};

use super::gate::Action;
use crate::bundles::Sizes;
use crate::bundles::formats::{BusStatus, PortControl, PortStatus};
use crate::prelude::*;

/// Serves the control registers that belong to no other part. `value` follows a read by one cycle,
/// and holds until the next.
///
/// Only function 0 changes the card's settings, and no function's own reset does.
#[derive(LogicBlock)]
pub(super) struct Registers {
    pub clock: Signal<In, Clock>,
    pub action: Signal<In, Action>,
    pub value: Signal<Out, Bits<64>>,
    pub now: Signal<In, Bits<64>>,
    pub link_up: Signal<In, Bit>,
    pub bus: Signal<In, BusStatus>,
    pub port: Signal<In, PortStatus>,
    /// Of the action's function.
    pub resetting: Signal<In, Bit>,
    pub port_control: Signal<Out, PortControl>,
    pub patience: Signal<Out, Bits<24>>,
    tables: Constant<Bits<64>>,
    low_scratch: LutRam<Bits<32>, 16>,
    high_scratch: LutRam<Bits<32>, 16>,
    /// The bits of a `PortControl` that are not reserved, with `fec` inverted, as reset sets it.
    switches: Reg<Bits<14>>,
    /// The bits in which `PATIENCE` differs from its value after reset.
    patience_changes: Reg<Bits<24>>,
    fetched: DataReg<Bits<64>>,
    address: Signal<Local, Bits<19>>,
    row: Signal<Local, Bits<6>>,
    manager: Signal<Local, Bit>,
    scratches: Signal<Local, Bit>,
}

impl Registers {
    pub(super) fn new(sizes: Sizes) -> Self {
        let tables = Capacity {
            vis: sizes.vis as u32,
            regions: sizes.regions as u32,
            cqs: sizes.cqs as u32,
            pools: sizes.pools as u8,
            pages: bar::PAGES as u8,
        };
        Self {
            clock: Signal::default(),
            action: Signal::default(),
            value: Signal::default(),
            now: Signal::default(),
            link_up: Signal::default(),
            bus: Signal::default(),
            port: Signal::default(),
            resetting: Signal::default(),
            port_control: Signal::default(),
            patience: Signal::default(),
            tables: Constant::new(u64::from(tables).into()),
            low_scratch: LutRam::default(),
            high_scratch: LutRam::default(),
            switches: Reg::default(),
            patience_changes: Reg::default(),
            fetched: DataReg::default(),
            address: Signal::default(),
            row: Signal::default(),
            manager: Signal::default(),
            scratches: Signal::default(),
        }
    }
}

impl Logic for Registers {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, low_scratch, high_scratch);
        dff_setup!(self, clock, switches, patience_changes, fetched);
        self.address.next = self.action.val().address;
        self.row.next = bit_cast::<6, _>(self.action.val().function);
        self.manager.next = !self.action.val().function.any();
        self.port_control.next = bit_cast::<64, _>(self.switches.q.val()).into();
        self.port_control.next.fec = !self.switches.q.val().get_bit(0) && self.port.val().has_fec;
        self.patience.next =
            self.patience_changes.q.val() ^ functions::FIRST_PATIENCE.to_bits::<24>();
        self.value.next = self.fetched.q.val();

        self.scratches.next = self.action.val().wipe
            || (self.action.val().write && self.address.val() == register::SCRATCH.to_bits());
        self.low_scratch.write.next = self.scratches.val() && self.action.val().halves.get_bit(0);
        self.low_scratch.write_address.next = self.row.val();
        self.low_scratch.write_data.next = self.action.val().data.get_bits::<32>(0);
        self.low_scratch.read_address.next = self.row.val();
        self.high_scratch.write.next = self.scratches.val() && self.action.val().halves.get_bit(1);
        self.high_scratch.write_address.next = self.row.val();
        self.high_scratch.write_data.next = self.action.val().data.get_bits::<32>(32);
        self.high_scratch.read_address.next = self.row.val();

        if self.action.val().write && self.action.val().halves.get_bit(0) && self.manager.val() {
            if self.address.val() == register::PORT_CONTROL.to_bits() {
                self.switches.d.next = self.action.val().data.get_bits::<14>(0) ^ 1;
            }
            if self.address.val() == register::PATIENCE.to_bits() {
                self.patience_changes.d.next = self.action.val().data.get_bits::<24>(0)
                    ^ functions::FIRST_PATIENCE.to_bits::<24>();
            }
        }

        if self.action.val().read {
            if self.address.val() == register::MAGIC.to_bits() {
                self.fetched.d.next = identity::MAGIC.to_bits();
            } else if self.address.val() == register::VERSION.to_bits() {
                self.fetched.d.next = identity::VERSION.to_bits();
            } else if self.address.val() == register::TABLES.to_bits() && self.manager.val() {
                self.fetched.d.next = self.tables.val();
            } else if self.address.val() == register::SCRATCH.to_bits() {
                self.fetched.d.next = (bit_cast::<64, _>(self.high_scratch.read_data.val()) << 32)
                    | bit_cast::<64, _>(self.low_scratch.read_data.val());
            } else if self.address.val() == register::TIME.to_bits() {
                self.fetched.d.next = self.now.val();
            } else if self.address.val() == register::LINK.to_bits() {
                self.fetched.d.next = bit_cast::<64, 1>(self.link_up.val().into());
            } else if self.address.val() == register::BUS.to_bits() {
                self.fetched.d.next = self.bus.val().into();
            } else if self.address.val() == register::PORT.to_bits() {
                self.fetched.d.next = self.port.val().into();
            } else if self.address.val() == register::PORT_CONTROL.to_bits() {
                self.fetched.d.next = self.port_control.val().into();
            } else if self.address.val() == register::RESET.to_bits() {
                self.fetched.d.next = bit_cast::<64, 1>(self.resetting.val().into());
            } else if self.address.val() == register::PATIENCE.to_bits() && self.manager.val() {
                self.fetched.d.next = bit_cast::<64, _>(self.patience.val());
            } else {
                self.fetched.d.next = 0.into();
            }
        }
    }
}
