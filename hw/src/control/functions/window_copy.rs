//! A block's own copy of the functions' windows.

use crate::bundles::*;
use crate::prelude::*;

/// The slots of a table that a function has used.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct UsedSlots {
    /// The slot that it knows as 0.
    pub first: Bits<16>,
    pub count: Bits<17>,
}

/// Keeps the settings of one `topic`. `slots` follows `owner` in the same cycle.
#[derive(LogicBlock, Default)]
pub struct WindowCopy {
    pub clock: Signal<In, Clock>,
    pub topic: Signal<In, Topic>,
    pub setting: Signal<In, Setting>,
    pub owner: Signal<In, Bits<4>>,
    pub slots: Signal<Out, UsedSlots>,
    rows: LutRam<UsedSlots, 16>,
}

impl Logic for WindowCopy {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, rows);
        self.rows.write.next = self.setting.val().topic == self.topic.val();
        self.rows.write_address.next = bit_cast::<6, _>(self.setting.val().function);
        self.rows.write_data.next.first = self.setting.val().value.get_bits::<16>(0);
        self.rows.write_data.next.count = self.setting.val().value.get_bits::<17>(32);
        self.rows.read_address.next = bit_cast::<6, _>(self.owner.val());
        self.slots.next = self.rows.read_data.val();
    }
}
