//! The slots of the card's tables that each function has, and those that it has used.

use viaduct_abi::adapters::adapter;
use viaduct_abi::registers::{bar, register};

use crate::bundles::formats::{Capacity, Window};
use crate::bundles::*;
use crate::control::gate::Action;
use crate::prelude::*;

// Bits 3 and 4 of a window's offset number its table below.
const _: () = assert!(adapter::VIS == 0x10 && adapter::REGIONS == 0x18);
const _: () = assert!(adapter::CQS == 0x20 && adapter::POOLS == 0x28);

/// A function's part of one table.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::control) struct Allotment {
    pub first: Bits<16>,
    pub quota: Bits<17>,
    /// Its slots from this one up are absent. Never above `quota`.
    pub used: Bits<17>,
}

/// Holds all windows, and gives each change as a `setting` in the same cycle.
///
/// Function 0's accesses have the one port first, and the sequencer has it while `granted`. A window
/// that does not fit its table is ignored, and so is one of function 0 that does not start at 0.
/// `value` follows a read by one cycle, and holds until the next.
#[derive(LogicBlock, Default)]
pub(in crate::control) struct Windows {
    pub clock: Signal<In, Clock>,
    pub action: Signal<In, Action>,
    pub value: Signal<Out, Bits<64>>,
    pub owner: Signal<In, Bits<4>>,
    /// One of the four topics that are windows.
    pub topic: Signal<In, Topic>,
    pub granted: Signal<Out, Bit>,
    pub allotment: Signal<Out, Allotment>,
    /// If `granted`, the count of used slots becomes `used`.
    pub count: Signal<In, Bit>,
    pub used: Signal<In, Bits<17>>,
    pub setting: Signal<Out, Setting>,
    sizes: TableSizes,
    rows: LutRam<Allotment, 64>,
    /// The quotas again, by table, as `CAPACITY` gives all four at once.
    vis: LutRam<Bits<17>, 16>,
    regions: LutRam<Bits<17>, 16>,
    cqs: LutRam<Bits<16>, 16>,
    pools: LutRam<Bits<7>, 16>,
    fetched: DataReg<Bits<64>>,
    /// The table that a managed access names, if any.
    named: Signal<Local, Topic>,
    table_number: Signal<Local, Bits<2>>,
    row: Signal<Local, Bits<6>>,
    subject: Signal<Local, Bits<6>>,
    window: Signal<Local, Window>,
    quota: Signal<Local, Bits<17>>,
    window_end: Signal<Local, Bits<18>>,
    accepted: Signal<Local, Bit>,
    changed: Signal<Local, Allotment>,
    capacity: Signal<Local, Capacity>,
}

/// The size of the table that a topic stands for, and 0 for the other topics.
#[derive(LogicBlock)]
struct TableSizes {
    pub topic: Signal<In, Topic>,
    pub slots: Signal<Out, Bits<17>>,
    vis: Constant<Bits<17>>,
    regions: Constant<Bits<17>>,
    cqs: Constant<Bits<17>>,
    pools: Constant<Bits<17>>,
}

impl TableSizes {
    fn new([vis, regions, cqs, pools]: [usize; 4]) -> Self {
        Self {
            topic: Signal::default(),
            slots: Signal::default(),
            vis: Constant::new(vis.to_bits()),
            regions: Constant::new(regions.to_bits()),
            cqs: Constant::new(cqs.to_bits()),
            pools: Constant::new(pools.to_bits()),
        }
    }
}

impl Default for TableSizes {
    fn default() -> Self {
        Self::new([0; 4])
    }
}

impl Logic for TableSizes {
    #[hdl_gen]
    fn update(&mut self) {
        match self.topic.val() {
            Topic::Vis => self.slots.next = self.vis.val(),
            Topic::Regions => self.slots.next = self.regions.val(),
            Topic::Cqs => self.slots.next = self.cqs.val(),
            Topic::Pools => self.slots.next = self.pools.val(),
            _ => self.slots.next = 0.into(),
        }
    }
}

impl Windows {
    pub(in crate::control) fn new(sizes: Sizes) -> Self {
        Self {
            sizes: TableSizes::new([sizes.vis, sizes.regions, sizes.cqs, sizes.pools]),
            ..Self::default()
        }
    }
}

impl Logic for Windows {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, rows, vis, regions, cqs, pools);
        dff_setup!(self, clock, fetched);
        self.value.next = self.fetched.q.val();
        self.subject.next = bit_cast::<6, _>(self.action.val().function);

        self.named.next = Topic::Nothing;
        if self.action.val().address.get_bits::<10>(0) == adapter::VIS.to_bits() {
            self.named.next = Topic::Vis;
        } else if self.action.val().address.get_bits::<10>(0) == adapter::REGIONS.to_bits() {
            self.named.next = Topic::Regions;
        } else if self.action.val().address.get_bits::<10>(0) == adapter::CQS.to_bits() {
            self.named.next = Topic::Cqs;
        } else if self.action.val().address.get_bits::<10>(0) == adapter::POOLS.to_bits() {
            self.named.next = Topic::Pools;
        }
        match self.topic.val() {
            Topic::Cqs => self.table_number.next = 0.into(),
            Topic::Pools => self.table_number.next = 1.into(),
            Topic::Vis => self.table_number.next = 2.into(),
            _ => self.table_number.next = 3.into(),
        }
        self.granted.next = !self.action.val().for_windows;
        if self.granted.val() {
            self.row.next = (bit_cast::<6, _>(self.owner.val()) << 2)
                | bit_cast::<6, _>(self.table_number.val());
        } else {
            self.row.next = (self.subject.val() << 2)
                | bit_cast::<6, _>(self.action.val().address.get_bits::<2>(3));
        }
        self.rows.read_address.next = self.row.val();
        self.allotment.next = self.rows.read_data.val();

        self.sizes.topic.next = self.named.val();
        self.window.next = self.action.val().data.into();
        self.window_end.next = bit_cast::<18, _>(self.window.val().first.get_bits::<16>(0))
            + bit_cast::<18, _>(self.window.val().count.get_bits::<17>(0));
        self.accepted.next = self.action.val().sets
            && self.named.val() != Topic::Nothing
            && !self.window.val().first.get_bits::<16>(16).any()
            && !self.window.val().count.get_bits::<15>(17).any()
            && self.window_end.val() <= bit_cast::<18, _>(self.sizes.slots.val())
            && (self.action.val().function.any() || !self.window.val().first.any());
        self.quota.next = self.window.val().count.get_bits::<17>(0);
        if self.action.val().first_time && !self.action.val().function.any() {
            self.quota.next = self.sizes.slots.val();
        }

        self.changed.next = self.rows.read_data.val();
        self.setting.next.topic = Topic::Nothing;
        self.setting.next.function = self.row.val().get_bits::<4>(2);
        if self.action.val().sets {
            self.changed.next.first = self.window.val().first.get_bits::<16>(0);
            self.changed.next.quota = self.quota.val();
            if self.action.val().first_time
                || self.rows.read_data.val().used > self.window.val().count.get_bits::<17>(0)
            {
                self.changed.next.used = self.window.val().count.get_bits::<17>(0);
            }
            if self.accepted.val() {
                self.setting.next.topic = self.named.val();
            }
        } else if self.count.val() && self.granted.val() {
            // The window may have been shortened since the command began.
            if self.used.val() <= self.rows.read_data.val().quota {
                self.changed.next.used = self.used.val();
            }
            self.setting.next.topic = self.topic.val();
        }
        self.setting.next.value = (bit_cast::<64, _>(self.changed.val().used) << 32)
            | bit_cast::<64, _>(self.changed.val().first);
        self.rows.write.next = self.accepted.val() || (self.count.val() && self.granted.val());
        self.rows.write_address.next = self.row.val();
        self.rows.write_data.next = self.changed.val();

        self.vis.write.next = self.accepted.val() && self.named.val() == Topic::Vis;
        self.vis.write_address.next = self.subject.val();
        self.vis.write_data.next = self.quota.val();
        self.vis.read_address.next = self.subject.val();
        self.regions.write.next = self.accepted.val() && self.named.val() == Topic::Regions;
        self.regions.write_address.next = self.subject.val();
        self.regions.write_data.next = self.quota.val();
        self.regions.read_address.next = self.subject.val();
        self.cqs.write.next = self.accepted.val() && self.named.val() == Topic::Cqs;
        self.cqs.write_address.next = self.subject.val();
        self.cqs.write_data.next = self.quota.val().get_bits::<16>(0);
        self.cqs.read_address.next = self.subject.val();
        self.pools.write.next = self.accepted.val() && self.named.val() == Topic::Pools;
        self.pools.write_address.next = self.subject.val();
        self.pools.write_data.next = self.quota.val().get_bits::<7>(0);
        self.pools.read_address.next = self.subject.val();

        self.capacity.next.vis = self.vis.read_data.val();
        self.capacity.next.regions = self.regions.read_data.val();
        self.capacity.next.cqs = self.cqs.read_data.val();
        self.capacity.next.pools = self.pools.read_data.val();
        self.capacity.next.pages = bar::PAGES.to_bits();
        if self.action.val().read {
            if self.action.val().address == register::CAPACITY.to_bits() {
                self.fetched.d.next = self.capacity.val().into();
            } else if self.action.val().managed && self.named.val() != Topic::Nothing {
                self.fetched.d.next = (bit_cast::<64, _>(self.rows.read_data.val().quota) << 32)
                    | bit_cast::<64, _>(self.rows.read_data.val().first);
            } else {
                self.fetched.d.next = 0.into();
            }
        }
    }
}
