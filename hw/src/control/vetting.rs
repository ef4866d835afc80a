//! Decides whether a command may run.

use viaduct_abi::commands::{command, level, reserved};
use viaduct_abi::queues::limit;

use crate::bundles::formats::{Command, CqSetup, PoolSetup, Region, ViSetup};
use crate::card::Sizes;
use crate::prelude::*;

/// The slots of each table that have been used.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Used {
    pub vis: Bits<17>,
    pub regions: Bits<17>,
    pub cqs: Bits<17>,
}

/// Which of the things that a command may name or take would be in range.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct InRange {
    vi: Bit,
    used_vi: Bit,
    vi_setup: Bit,
    region_slot: Bit,
    region: Bit,
    cq: Bit,
    cq_setup: Bit,
    pool: Bit,
    pool_running: Bit,
    pool_setup: Bit,
    /// What a VI's setup says of its pool and of flow control.
    extensions: Bit,
}

/// `acceptable` holds in the cycle after `check`, if the other inputs have held still.
#[derive(LogicBlock)]
pub(super) struct Vetting {
    pub clock: Signal<In, Clock>,
    pub check: Signal<In, Bit>,
    pub command: Signal<In, Command>,
    pub vi_setup: Signal<In, ViSetup>,
    pub region: Signal<In, Region>,
    pub cq_setup: Signal<In, CqSetup>,
    pub pool_setup: Signal<In, PoolSetup>,
    pub running_pools: Signal<In, Bits<64>>,
    pub used: Signal<In, Used>,
    pub acceptable: Signal<Out, Bit>,
    vis: Constant<Bits<17>>,
    regions: Constant<Bits<17>>,
    cqs: Constant<Bits<17>>,
    pools: Constant<Bits<17>>,
    in_range: DataReg<InRange>,
    index: Signal<Local, Bits<17>>,
    pool: Signal<Local, Bits<6>>,
    /// The pool that a VI would take from.
    vi_pool: Signal<Local, Bits<6>>,
    /// The longest that the region can be, before its end overflows as a virtual address.
    virtual_room: Signal<Local, Bits<64>>,
    /// The same, as an IOVA.
    iova_room: Signal<Local, Bits<64>>,
}

impl Vetting {
    pub(super) fn new(sizes: Sizes) -> Self {
        assert!(
            sizes.pools <= limit::POOLS as usize,
            "there can be {} pools at most, not {}",
            limit::POOLS,
            sizes.pools
        );
        Self {
            clock: Signal::default(),
            check: Signal::default(),
            command: Signal::default(),
            vi_setup: Signal::default(),
            region: Signal::default(),
            cq_setup: Signal::default(),
            pool_setup: Signal::default(),
            running_pools: Signal::default(),
            used: Signal::default(),
            acceptable: Signal::default(),
            vis: Constant::new(sizes.vis.to_bits()),
            regions: Constant::new(sizes.regions.to_bits()),
            cqs: Constant::new(sizes.cqs.to_bits()),
            pools: Constant::new(sizes.pools.to_bits()),
            in_range: DataReg::default(),
            index: Signal::default(),
            pool: Signal::default(),
            vi_pool: Signal::default(),
            virtual_room: Signal::default(),
            iova_room: Signal::default(),
        }
    }
}

impl Logic for Vetting {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, in_range);
        self.index.next = bit_cast::<17, 16>(self.command.val().index);
        self.pool.next = self.index.val().get_bits::<6>(0);
        self.vi_pool.next = self.vi_setup.val().pool;
        self.virtual_room.next = !self.region.val().base;
        self.iova_room.next = !self.region.val().iova;

        if self.check.val() {
            self.in_range.d.next.vi =
                self.index.val() <= self.used.val().vis && self.index.val() < self.vis.val();
            self.in_range.d.next.used_vi =
                self.index.val().any() && self.index.val() < self.used.val().vis;
            self.in_range.d.next.region_slot = self.index.val() <= self.used.val().regions
                && self.index.val() < self.regions.val();
            self.in_range.d.next.cq =
                self.index.val() <= self.used.val().cqs && self.index.val() < self.cqs.val();
            self.in_range.d.next.pool = self.index.val() < self.pools.val();
            self.in_range.d.next.pool_running =
                self.running_pools.val().get_bit(self.pool.val().index());

            self.in_range.d.next.vi_setup = self.index.val().any()
                && !self.vi_setup.val().send_ring.get_bits::<6>(0).any()
                && !self.vi_setup.val().receive_ring.get_bits::<6>(0).any()
                && self.vi_setup.val().log_send_depth <= limit::LOG_WORK_DEPTH.to_bits::<4>()
                && self.vi_setup.val().log_receive_depth <= limit::LOG_WORK_DEPTH.to_bits::<4>()
                && (self.vi_setup.val().level == level::UNRELIABLE.to_bits()
                    || (self.vi_setup.val().level <= level::RECEPTION.to_bits::<2>()
                        && self.index.val() != reserved::RAW_VI.to_bits()))
                && self.vi_setup.val().log_mtu >= 8
                && self.vi_setup.val().log_mtu <= 12
                && self.vi_setup.val().max_transfer <= limit::MESSAGE_BYTES.to_bits::<32>()
                && (self.vi_setup.val().send_cq == reserved::NO_CQ.to_bits()
                    || bit_cast::<17, 16>(self.vi_setup.val().send_cq) < self.used.val().cqs)
                && (self.vi_setup.val().receive_cq == reserved::NO_CQ.to_bits()
                    || bit_cast::<17, 16>(self.vi_setup.val().receive_cq) < self.used.val().cqs);
            self.in_range.d.next.extensions = !(self.vi_setup.val().flow_control
                && self.vi_setup.val().level == level::UNRELIABLE.to_bits())
                && (!self.vi_setup.val().has_pool
                    || (self.running_pools.val().get_bit(self.vi_pool.val().index())
                        && self.vi_setup.val().receive_cq != reserved::NO_CQ.to_bits()));
            self.in_range.d.next.region = self.region.val().length <= self.virtual_room.val()
                && self.region.val().length <= self.iova_room.val();
            self.in_range.d.next.cq_setup = !self.cq_setup.val().ring.get_bits::<6>(0).any()
                && self.cq_setup.val().log_depth <= limit::LOG_CQ_DEPTH.to_bits::<5>();
            self.in_range.d.next.pool_setup = !self.pool_setup.val().ring.get_bits::<6>(0).any()
                && self.pool_setup.val().log_depth <= limit::LOG_WORK_DEPTH.to_bits::<4>();
        }

        if self.command.val().operation == command::START_VI.to_bits() {
            self.acceptable.next = self.in_range.q.val().vi
                && self.in_range.q.val().vi_setup
                && self.in_range.q.val().extensions;
        } else if self.command.val().operation == command::STOP_VI.to_bits() {
            self.acceptable.next = self.in_range.q.val().vi;
        } else if self.command.val().operation == command::UPDATE_VI.to_bits()
            || self.command.val().operation == command::INSPECT_VI.to_bits()
            || self.command.val().operation == command::ACKNOWLEDGE_VI.to_bits()
        {
            self.acceptable.next = self.in_range.q.val().used_vi;
        } else if self.command.val().operation == command::SET_REGION.to_bits() {
            self.acceptable.next =
                self.in_range.q.val().region_slot && self.in_range.q.val().region;
        } else if self.command.val().operation == command::CLEAR_REGION.to_bits() {
            self.acceptable.next = self.in_range.q.val().region_slot;
        } else if self.command.val().operation == command::SET_CQ.to_bits() {
            self.acceptable.next = self.in_range.q.val().cq && self.in_range.q.val().cq_setup;
        } else if self.command.val().operation == command::START_POOL.to_bits() {
            self.acceptable.next = self.in_range.q.val().pool
                && !self.in_range.q.val().pool_running
                && self.in_range.q.val().pool_setup;
        } else if self.command.val().operation == command::STOP_POOL.to_bits() {
            self.acceptable.next = self.in_range.q.val().pool;
        } else if self.command.val().operation == command::ARM_POOL.to_bits() {
            self.acceptable.next = self.in_range.q.val().pool && self.in_range.q.val().pool_running;
        } else {
            self.acceptable.next = false;
        }
    }
}
