//! Runs commands.

use viaduct_abi::commands::command;
use viaduct_abi::registers::register;

use super::pools::PoolChange;
use super::vetting::Vetting;
use crate::bundles::formats::{Command, PoolSetup};
use crate::bundles::*;
use crate::card::Sizes;
use crate::prelude::*;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum Phase {
    Idle,
    Check,
    Decide,
    UpdateRegion,
    SilencePool,
    Drain,
    Fence,
    Answer,
}

/// What a command's tokens do. See [`Order`].
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Tokens {
    vi: Bits<16>,
    fresh: Bit,
    stop: Bit,
    start: Bit,
    update: Bit,
    acknowledge: Bit,
    start_pool: Bit,
    stop_pool: Bit,
    arm_pool: Bit,
}

/// Holds the command and argument registers, and runs one command at a time.
///
/// A command that takes something away first changes the TPT, if it concerns a region. It then
/// waits for both tokens, so that no engine holds an earlier translation; then for the fence, so
/// that no earlier read is under way. Its answer follows all earlier writes to the host.
///
/// A pool's doorbells pass only after the tokens of its start, and before those of its stop.
#[derive(LogicBlock)]
pub(super) struct Sequencer {
    pub clock: Signal<In, Clock>,
    pub access: Signal<In, RegisterAccess>,
    pub write: Signal<In, Bit>,
    pub vi_count: Signal<Out, Bits<17>>,
    pub order: Signal<Out, Order>,
    pub launch: Signal<Out, Bit>,
    pub send_drained: Signal<In, Bit>,
    pub receive_drained: Signal<In, Bit>,
    pub fence: Signal<Out, Bit>,
    pub fenced: Signal<In, Bit>,
    pub regions: RegionClient,
    pub answers: AnswerClient,
    pub pool_change: Signal<Out, PoolChange>,
    pub running_pools: Signal<In, Bits<64>>,
    /// No pool doorbell waits.
    pub pools_idle: Signal<In, Bit>,
    pub idle: Signal<Out, Bit>,
    argument: LineReg,
    vetting: Vetting,
    phase: Reg<Phase>,
    running: Reg<Command>,
    issuer: Reg<Bits<4>>,
    tokens: Reg<Tokens>,
    refused: Reg<Bit>,
    set_cq: Reg<Bit>,
    vis_used: Reg<Bits<17>>,
    launching: Reg<Bit>,
    send_out: Reg<Bit>,
    receive_out: Reg<Bit>,
    fencing: Reg<Bit>,
    updating: Reg<Bit>,
    operation: Signal<Local, Bits<8>>,
    names_region: Signal<Local, Bit>,
    names_pool: Signal<Local, Bit>,
    pool_setup: Signal<Local, PoolSetup>,
}

impl Sequencer {
    pub(super) fn new(sizes: Sizes) -> Self {
        Self {
            clock: Signal::default(),
            access: Signal::default(),
            write: Signal::default(),
            vi_count: Signal::default(),
            order: Signal::default(),
            launch: Signal::default(),
            send_drained: Signal::default(),
            receive_drained: Signal::default(),
            fence: Signal::default(),
            fenced: Signal::default(),
            regions: RegionClient::default(),
            answers: AnswerClient::default(),
            pool_change: Signal::default(),
            running_pools: Signal::default(),
            pools_idle: Signal::default(),
            idle: Signal::default(),
            argument: LineReg::default(),
            vetting: Vetting::new(sizes),
            phase: Reg::default(),
            running: Reg::default(),
            issuer: Reg::default(),
            tokens: Reg::default(),
            refused: Reg::default(),
            set_cq: Reg::default(),
            vis_used: Reg::default(),
            launching: Reg::default(),
            send_out: Reg::default(),
            receive_out: Reg::default(),
            fencing: Reg::default(),
            updating: Reg::default(),
            operation: Signal::default(),
            names_region: Signal::default(),
            names_pool: Signal::default(),
            pool_setup: Signal::default(),
        }
    }
}

impl Logic for Sequencer {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, argument, vetting);
        dff_setup!(self, clock, phase, running, issuer, tokens, refused, set_cq);
        dff_setup!(self, clock, vis_used, launching, send_out, receive_out);
        dff_setup!(self, clock, fencing, updating);
        self.operation.next = self.running.q.val().operation;
        self.names_region.next = self.operation.val() == command::SET_REGION.to_bits()
            || self.operation.val() == command::CLEAR_REGION.to_bits();
        self.names_pool.next = self.operation.val() == command::START_POOL.to_bits()
            || self.operation.val() == command::STOP_POOL.to_bits()
            || self.operation.val() == command::ARM_POOL.to_bits();
        self.pool_setup.next = self.argument.q.val().get_bits::<96>(0).into();
        self.idle.next = self.phase.q.val() == Phase::Idle;
        self.vi_count.next = self.vis_used.q.val();
        self.launch.next = self.launching.q.val();
        self.fence.next = self.fencing.q.val();

        self.order.next.command = self.running.q.val();
        self.order.next.function = self.issuer.q.val();
        self.order.next.vi = self.tokens.q.val().vi;
        self.order.next.fresh = self.tokens.q.val().fresh;
        self.order.next.stop = self.tokens.q.val().stop;
        self.order.next.start = self.tokens.q.val().start;
        self.order.next.update = self.tokens.q.val().update;
        self.order.next.acknowledge = self.tokens.q.val().acknowledge;
        self.order.next.setup = self.argument.q.val().into();
        self.order.next.start_pool = self.tokens.q.val().start_pool;
        self.order.next.stop_pool = self.tokens.q.val().stop_pool;
        self.order.next.arm_pool = self.tokens.q.val().arm_pool;
        self.order.next.pool_setup = self.pool_setup.val();

        self.pool_change.next.pool = self.running.q.val().index.get_bits::<6>(0);
        self.pool_change.next.start = self.fencing.q.val() && self.tokens.q.val().start_pool;
        self.pool_change.next.ringer.function = self.issuer.q.val();
        self.pool_change.next.ringer.page = self.pool_setup.val().page;
        self.pool_change.next.stop = self.phase.q.val() == Phase::SilencePool;

        self.regions.update_valid.next = self.updating.q.val();
        self.regions.update.next.index = self.running.q.val().index;
        self.regions.update.next.function = self.issuer.q.val();
        self.regions.update.next.fill = self.operation.val() == command::SET_REGION.to_bits();
        self.regions.update.next.region = self.argument.q.val().get_bits::<256>(0).into();

        self.answers.answer_valid.next = self.phase.q.val() == Phase::Answer;
        self.answers.answer.next.index = self.running.q.val().index;
        self.answers.answer.next.function = self.issuer.q.val();
        self.answers.answer.next.refused = self.refused.q.val();
        self.answers.answer.next.set_cq = self.set_cq.q.val();
        self.answers.answer.next.setup = self.argument.q.val().get_bits::<128>(0).into();

        self.vetting.check.next = self.phase.q.val() == Phase::Check;
        self.vetting.command.next = self.running.q.val();
        self.vetting.vi_setup.next = self.argument.q.val().into();
        self.vetting.region.next = self.argument.q.val().get_bits::<256>(0).into();
        self.vetting.cq_setup.next = self.argument.q.val().get_bits::<128>(0).into();
        self.vetting.pool_setup.next = self.pool_setup.val();
        self.vetting.running_pools.next = self.running_pools.val();
        self.vetting.used.next.vis = self.vis_used.q.val();
        self.vetting.used.next.regions = self.regions.used.val();
        self.vetting.used.next.cqs = self.answers.used.val();

        self.argument.halves.next = 0.into();
        self.argument.truncate.next = false;
        self.argument.word.next = self.access.val().address.get_bits::<3>(3);
        self.argument.data.next = self.access.val().data;
        self.launching.d.next = false;
        self.fencing.d.next = false;
        self.updating.d.next = false;
        match self.phase.q.val() {
            Phase::Idle => {
                if self.write.val()
                    && (self.access.val().address & 0x7_FFC0) == register::ARGUMENT.to_bits()
                {
                    self.argument.halves.next = self.access.val().halves;
                }
                if self.write.val()
                    && self.access.val().address == register::COMMAND.to_bits()
                    && self.access.val().halves.get_bit(0)
                {
                    self.running.d.next = self.access.val().data.into();
                    self.issuer.d.next = self.access.val().function;
                    self.phase.d.next = Phase::Check;
                }
            }
            Phase::Check => {
                self.tokens.d.next = ZERO.val();
                self.tokens.d.next.start = self.operation.val() == command::START_VI.to_bits();
                self.tokens.d.next.stop = self.operation.val() == command::START_VI.to_bits()
                    || self.operation.val() == command::STOP_VI.to_bits();
                self.tokens.d.next.update = self.operation.val() == command::START_VI.to_bits()
                    || self.operation.val() == command::UPDATE_VI.to_bits();
                self.tokens.d.next.acknowledge =
                    self.operation.val() == command::ACKNOWLEDGE_VI.to_bits();
                self.tokens.d.next.start_pool =
                    self.operation.val() == command::START_POOL.to_bits();
                self.tokens.d.next.stop_pool = self.operation.val() == command::STOP_POOL.to_bits();
                self.tokens.d.next.arm_pool = self.operation.val() == command::ARM_POOL.to_bits();
                if !self.names_region.val() && !self.names_pool.val() {
                    self.tokens.d.next.vi = self.running.q.val().index;
                }
                self.send_out.d.next = false;
                self.receive_out.d.next = false;
                self.set_cq.d.next = false;
                self.phase.d.next = Phase::Decide;
            }
            Phase::Decide => {
                self.tokens.d.next.fresh =
                    bit_cast::<17, 16>(self.tokens.q.val().vi) == self.vis_used.q.val();
                self.refused.d.next = !self.vetting.acceptable.val();
                if !self.vetting.acceptable.val() {
                    self.phase.d.next = Phase::Answer;
                } else if self.operation.val() == command::SET_CQ.to_bits() {
                    self.set_cq.d.next = true;
                    self.phase.d.next = Phase::Answer;
                } else if self.tokens.q.val().stop_pool {
                    self.phase.d.next = Phase::SilencePool;
                } else if !self.names_region.val() {
                    self.launching.d.next = true;
                    self.phase.d.next = Phase::Drain;
                } else {
                    self.updating.d.next = true;
                    self.phase.d.next = Phase::UpdateRegion;
                }
            }
            Phase::UpdateRegion => {
                if self.operation.val() == command::CLEAR_REGION.to_bits() {
                    self.launching.d.next = true;
                    self.phase.d.next = Phase::Drain;
                } else {
                    self.phase.d.next = Phase::Answer;
                }
            }
            Phase::SilencePool => {
                if self.pools_idle.val() {
                    self.launching.d.next = true;
                    self.phase.d.next = Phase::Drain;
                }
            }
            Phase::Drain => {
                self.send_out.d.next = self.send_out.q.val() || self.send_drained.val();
                self.receive_out.d.next = self.receive_out.q.val() || self.receive_drained.val();
                if self.send_out.q.val() && self.receive_out.q.val() {
                    if self.tokens.q.val().stop && self.tokens.q.val().fresh {
                        self.vis_used.d.next = self.vis_used.q.val() + 1;
                    }
                    self.fencing.d.next = true;
                    self.phase.d.next = Phase::Fence;
                }
            }
            Phase::Fence => {
                if self.fenced.val() {
                    self.phase.d.next = Phase::Answer;
                }
            }
            _ => {
                if self.answers.answered.val() {
                    self.phase.d.next = Phase::Idle;
                }
            }
        }
    }
}
