//! Decides whether a command may run.

use viaduct_abi::commands::{command, level, reserved};
use viaduct_abi::queues::limit;

use crate::bundles::formats::{Command, CqSetup, PoolSetup, Region, ViSetup};
use crate::control::functions::windows::Allotment;
use crate::prelude::*;

/// Which of the things that a command may name or take would be in range.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct InRange {
    /// The index is within the function's window.
    index: Bit,
    /// It is not beyond the first unused slot.
    reached: Bit,
    used_vi: Bit,
    vi_setup: Bit,
    region: Bit,
    cq_setup: Bit,
    pool_running: Bit,
    pool_setup: Bit,
    /// What a VI's setup says of its pool and of flow control.
    extensions: Bit,
}

/// Checks a command's index and argument against its function's windows and the card's limits.
///
/// `acceptable` holds in the cycle after `check`, if the other inputs have held still.
#[derive(LogicBlock, Default)]
pub(super) struct Vetting {
    pub clock: Signal<In, Clock>,
    pub check: Signal<In, Bit>,
    pub command: Signal<In, Command>,
    pub vi_setup: Signal<In, ViSetup>,
    pub region: Signal<In, Region>,
    pub cq_setup: Signal<In, CqSetup>,
    pub pool_setup: Signal<In, PoolSetup>,
    /// The function's part of the table that the index is in.
    pub window: Signal<In, Allotment>,
    pub used_cqs: Signal<In, Bits<17>>,
    pub pool_quota: Signal<In, Bits<7>>,
    /// Of the pool that the command names, or that the VI would take from.
    pub pool_running: Signal<In, Bit>,
    pub acceptable: Signal<Out, Bit>,
    in_range: DataReg<InRange>,
    index: Signal<Local, Bits<17>>,
    usable: Signal<Local, Bit>,
    /// The longest that the region can be, before its end overflows as a virtual address.
    virtual_room: Signal<Local, Bits<64>>,
    /// The same, as an IOVA.
    iova_room: Signal<Local, Bits<64>>,
}

impl Logic for Vetting {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, in_range);
        self.index.next = bit_cast::<17, 16>(self.command.val().index);
        self.virtual_room.next = !self.region.val().base;
        self.iova_room.next = !self.region.val().iova;

        if self.check.val() {
            self.in_range.d.next.index = self.index.val() < self.window.val().quota;
            self.in_range.d.next.reached = self.index.val() <= self.window.val().used;
            self.in_range.d.next.used_vi =
                self.index.val().any() && self.index.val() < self.window.val().used;
            self.in_range.d.next.pool_running = self.pool_running.val();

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
                    || bit_cast::<17, 16>(self.vi_setup.val().send_cq) < self.used_cqs.val())
                && (self.vi_setup.val().receive_cq == reserved::NO_CQ.to_bits()
                    || bit_cast::<17, 16>(self.vi_setup.val().receive_cq) < self.used_cqs.val());
            self.in_range.d.next.extensions = !(self.vi_setup.val().flow_control
                && self.vi_setup.val().level == level::UNRELIABLE.to_bits())
                && (!self.vi_setup.val().has_pool
                    || (self.pool_running.val()
                        && bit_cast::<7, _>(self.vi_setup.val().pool) < self.pool_quota.val()
                        && self.vi_setup.val().receive_cq != reserved::NO_CQ.to_bits()));
            self.in_range.d.next.region = self.region.val().length <= self.virtual_room.val()
                && self.region.val().length <= self.iova_room.val();
            self.in_range.d.next.cq_setup = !self.cq_setup.val().ring.get_bits::<6>(0).any()
                && self.cq_setup.val().log_depth <= limit::LOG_CQ_DEPTH.to_bits::<5>();
            self.in_range.d.next.pool_setup = !self.pool_setup.val().ring.get_bits::<6>(0).any()
                && self.pool_setup.val().log_depth <= limit::LOG_WORK_DEPTH.to_bits::<4>();
        }

        self.usable.next = self.in_range.q.val().index && self.in_range.q.val().reached;
        if self.command.val().operation == command::START_VI.to_bits() {
            self.acceptable.next = self.usable.val()
                && self.in_range.q.val().vi_setup
                && self.in_range.q.val().extensions;
        } else if self.command.val().operation == command::STOP_VI.to_bits() {
            self.acceptable.next = self.usable.val();
        } else if self.command.val().operation == command::UPDATE_VI.to_bits()
            || self.command.val().operation == command::INSPECT_VI.to_bits()
            || self.command.val().operation == command::ACKNOWLEDGE_VI.to_bits()
        {
            self.acceptable.next = self.in_range.q.val().used_vi;
        } else if self.command.val().operation == command::SET_REGION.to_bits() {
            self.acceptable.next = self.usable.val() && self.in_range.q.val().region;
        } else if self.command.val().operation == command::CLEAR_REGION.to_bits() {
            self.acceptable.next = self.usable.val();
        } else if self.command.val().operation == command::SET_CQ.to_bits() {
            self.acceptable.next = self.usable.val() && self.in_range.q.val().cq_setup;
        } else if self.command.val().operation == command::START_POOL.to_bits() {
            self.acceptable.next = self.in_range.q.val().index
                && !self.in_range.q.val().pool_running
                && self.in_range.q.val().pool_setup;
        } else if self.command.val().operation == command::STOP_POOL.to_bits() {
            self.acceptable.next = self.in_range.q.val().index;
        } else if self.command.val().operation == command::ARM_POOL.to_bits() {
            self.acceptable.next =
                self.in_range.q.val().index && self.in_range.q.val().pool_running;
        } else {
            self.acceptable.next = false;
        }
    }
}
