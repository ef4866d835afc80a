//! Runs commands, and the resets of single functions.

use viaduct_abi::commands::{command, reserved};

use super::freshness::Freshness;
use super::mailboxes::Turn;
use super::vetting::Vetting;
use crate::bundles::formats::{Command, PoolSetup};
use crate::bundles::*;
use crate::control::doorbells::pools::PoolChange;
use crate::control::functions::windows::Allotment;
use crate::prelude::*;

#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum Phase {
    Idle,
    Begin,
    /// This and the next read the windows that a VI's setup names.
    SurveyCqs,
    SurveyPools,
    /// Reads the window that the command's index is in.
    Survey,
    /// Finds the next step of a reset.
    Choose,
    Locate,
    Check,
    Decide,
    UpdateRegion,
    SilencePool,
    Drain,
    /// Changes the count of used slots.
    Count,
    Fence,
    Answer,
    /// This and the rest end a reset.
    Hush,
    ClearCounters,
    Wipe,
}

/// What a command's tokens do. See [`Order`].
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Tokens {
    vi: Bits<16>,
    raw: Bit,
    fresh: Bit,
    stop: Bit,
    start: Bit,
    update: Bit,
    acknowledge: Bit,
    start_pool: Bit,
    stop_pool: Bit,
    arm_pool: Bit,
}

/// Runs one command at a time, within the windows of the function whose turn it is.
///
/// A command that takes something away first changes the TPT, if it concerns a region. It then
/// waits for both tokens, so that no engine holds an earlier translation; then for the fence, so
/// that no earlier read is under way. Its answer follows all earlier writes to the host.
///
/// A pool's doorbells pass only after the tokens of its start, and before those of its stop.
///
/// Each turn of a reset takes away the function's last used VI, or else its last pool, or else all
/// its regions, or else all its completion queues. The counts of used slots so say how far it has
/// come. The last turn waits until the function's completions, interrupt and DMA have left the card.
#[derive(LogicBlock, Default)]
pub(in crate::control) struct Sequencer {
    pub clock: Signal<In, Clock>,
    pub turn: Signal<In, Turn>,
    pub argument: Signal<In, Bits<512>>,
    pub free: Signal<Out, Bit>,
    /// This and the next four go to the `Windows`.
    pub topic: Signal<Out, Topic>,
    pub granted: Signal<In, Bit>,
    pub allotment: Signal<In, Allotment>,
    pub count: Signal<Out, Bit>,
    pub used: Signal<Out, Bits<17>>,
    /// Another setting goes out in this cycle, so no count can.
    pub announcing: Signal<In, Bit>,
    pub order: Signal<Out, Order>,
    pub launch: Signal<Out, Bit>,
    pub send_drained: Signal<In, Bit>,
    pub receive_drained: Signal<In, Bit>,
    pub fence: Signal<Out, Bit>,
    pub fenced: Signal<In, Bit>,
    pub regions: RegionClient,
    pub answers: AnswerClient,
    /// A command, and not a reset, is being answered.
    pub answering: Signal<Out, Bit>,
    pub answered: Signal<Out, Bit>,
    /// The tokens found a VI that was already the function's own.
    pub has_snapshot: Signal<Out, Bit>,
    pub pool_change: Signal<Out, PoolChange>,
    pub running_pools: Signal<In, Bits<64>>,
    /// No pool doorbell waits.
    pub pools_idle: Signal<In, Bit>,
    /// An MSI-X message of the function is on offer.
    pub interrupting: Signal<In, Bit>,
    /// This and `wipe` stay high until they are done.
    pub clear_counters: Signal<Out, Bit>,
    pub counters_cleared: Signal<In, Bit>,
    pub wipe: Signal<Out, Bit>,
    pub wiped: Signal<In, Bit>,
    pub idle: Signal<Out, Bit>,
    vetting: Vetting,
    freshness: Freshness,
    phase: Reg<Phase>,
    /// With the index that the function knows.
    running: Reg<Command>,
    resetting: Reg<Bit>,
    /// The window being read, and from then on the table that the index is in.
    surveyed: Reg<Topic>,
    window: DataReg<Allotment>,
    used_cqs: DataReg<Bits<17>>,
    pools: DataReg<Allotment>,
    /// The index, as the card knows it.
    slot: Reg<Bits<16>>,
    /// Likewise the pool that the command names, or that a VI's setup does.
    pool: Reg<Bits<6>>,
    /// The slot is not among the used ones.
    grows: Reg<Bit>,
    tokens: Reg<Tokens>,
    refused: Reg<Bit>,
    set_cq: Reg<Bit>,
    launching: Reg<Bit>,
    send_out: Reg<Bit>,
    receive_out: Reg<Bit>,
    fencing: Reg<Bit>,
    updating: Reg<Bit>,
    operation: Signal<Local, Bits<8>>,
    named_table: Signal<Local, Topic>,
    pool_setup: Signal<Local, PoolSetup>,
    drained: Signal<Local, Bit>,
}

impl Sequencer {
    pub(in crate::control) fn new(vis: usize) -> Self {
        Self {
            freshness: Freshness::new(vis),
            ..Self::default()
        }
    }
}

impl Logic for Sequencer {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, vetting, freshness);
        dff_setup!(self, clock, phase, running, resetting, window, used_cqs);
        dff_setup!(self, clock, pools, slot, pool, grows, tokens, refused);
        dff_setup!(self, clock, set_cq, launching, send_out, receive_out);
        dff_setup!(self, clock, fencing, updating, surveyed);
        self.operation.next = self.running.q.val().operation;
        if self.operation.val() == command::SET_REGION.to_bits()
            || self.operation.val() == command::CLEAR_REGION.to_bits()
        {
            self.named_table.next = Topic::Regions;
        } else if self.operation.val() == command::START_POOL.to_bits()
            || self.operation.val() == command::STOP_POOL.to_bits()
            || self.operation.val() == command::ARM_POOL.to_bits()
        {
            self.named_table.next = Topic::Pools;
        } else if self.operation.val() == command::SET_CQ.to_bits() {
            self.named_table.next = Topic::Cqs;
        } else {
            self.named_table.next = Topic::Vis;
        }
        self.pool_setup.next = self.argument.val().get_bits::<96>(0).into();
        self.free.next = self.phase.q.val() == Phase::Idle;
        self.idle.next = self.phase.q.val() == Phase::Idle && self.freshness.ready.val();
        self.launch.next = self.launching.q.val();
        self.fence.next = self.fencing.q.val();
        self.clear_counters.next = self.phase.q.val() == Phase::ClearCounters;
        self.wipe.next = self.phase.q.val() == Phase::Wipe;

        self.topic.next = self.surveyed.q.val();
        self.count.next = self.phase.q.val() == Phase::Count && !self.announcing.val();
        self.used.next = bit_cast::<17, _>(self.running.q.val().index)
            + bit_cast::<17, 1>(self.grows.q.val().into());

        self.order.next.command = self.running.q.val();
        self.order.next.command.index = self.slot.q.val();
        self.order.next.function = self.turn.val().function;
        self.order.next.vi = self.tokens.q.val().vi;
        self.order.next.raw = self.tokens.q.val().raw;
        self.order.next.fresh = self.tokens.q.val().fresh;
        self.order.next.stop = self.tokens.q.val().stop;
        self.order.next.start = self.tokens.q.val().start;
        self.order.next.update = self.tokens.q.val().update;
        self.order.next.acknowledge = self.tokens.q.val().acknowledge;
        self.order.next.setup = self.argument.val().into();
        self.order.next.setup.pool = self.pool.q.val();
        self.order.next.start_pool = self.tokens.q.val().start_pool;
        self.order.next.stop_pool = self.tokens.q.val().stop_pool;
        self.order.next.arm_pool = self.tokens.q.val().arm_pool;
        self.order.next.pool_setup = self.pool_setup.val();

        self.pool_change.next.pool = self.slot.q.val().get_bits::<6>(0);
        self.pool_change.next.start = self.fencing.q.val() && self.tokens.q.val().start_pool;
        self.pool_change.next.ringer.function = self.turn.val().function;
        self.pool_change.next.ringer.page = self.pool_setup.val().page;
        self.pool_change.next.stop = self.phase.q.val() == Phase::SilencePool;

        self.regions.update_valid.next = self.updating.q.val();
        self.regions.update.next.index = self.slot.q.val();
        self.regions.update.next.function = self.turn.val().function;
        self.regions.update.next.fill = self.operation.val() == command::SET_REGION.to_bits();
        self.regions.update.next.region = self.argument.val().get_bits::<256>(0).into();

        self.answers.answer_valid.next = self.phase.q.val() == Phase::Answer;
        self.answers.answer.next.index = self.running.q.val().index;
        self.answers.answer.next.function = self.turn.val().function;
        self.answers.answer.next.vi = self.tokens.q.val().vi;
        self.answers.answer.next.refused = self.refused.q.val();
        self.answers.answer.next.farewell = self.resetting.q.val();
        self.answers.answer.next.set_cq = self.set_cq.q.val();
        self.answers.answer.next.setup = self.argument.val().get_bits::<128>(0).into();
        self.answering.next = self.phase.q.val() == Phase::Answer && !self.resetting.q.val();
        self.answered.next = self.answering.val() && self.answers.answered.val();
        self.has_snapshot.next =
            self.surveyed.q.val() == Topic::Vis && !self.refused.q.val() && !self.grows.q.val();

        self.vetting.check.next = self.phase.q.val() == Phase::Check;
        self.vetting.command.next = self.running.q.val();
        self.vetting.vi_setup.next = self.argument.val().into();
        self.vetting.region.next = self.argument.val().get_bits::<256>(0).into();
        self.vetting.cq_setup.next = self.argument.val().get_bits::<128>(0).into();
        self.vetting.pool_setup.next = self.pool_setup.val();
        self.vetting.window.next = self.window.q.val();
        self.vetting.used_cqs.next = self.used_cqs.q.val();
        self.vetting.pool_quota.next = self.pools.q.val().quota.get_bits::<7>(0);
        self.vetting.pool_running.next =
            self.running_pools.val().get_bit(self.pool.q.val().index());

        self.drained.next =
            self.phase.q.val() == Phase::Drain && self.send_out.q.val() && self.receive_out.q.val();
        self.freshness.vi.next = self.slot.q.val();
        self.freshness.look.next = self.phase.q.val() == Phase::Check;
        self.freshness.mark.next = self.drained.val() && self.tokens.q.val().stop;

        self.launching.d.next = false;
        self.fencing.d.next = false;
        self.updating.d.next = false;
        match self.phase.q.val() {
            Phase::Idle => {
                if self.turn.val().begins {
                    self.running.d.next = self.turn.val().command;
                    self.resetting.d.next = self.turn.val().resets;
                    if self.turn.val().resets {
                        self.running.d.next.operation = command::STOP_VI.to_bits();
                    }
                    self.tokens.d.next = ZERO.val();
                    self.refused.d.next = false;
                    self.set_cq.d.next = false;
                    self.grows.d.next = false;
                    self.send_out.d.next = false;
                    self.receive_out.d.next = false;
                    self.phase.d.next = Phase::Begin;
                }
            }
            Phase::Begin => {
                if self.operation.val() == command::START_VI.to_bits() {
                    self.surveyed.d.next = Topic::Cqs;
                    self.phase.d.next = Phase::SurveyCqs;
                } else {
                    self.surveyed.d.next = self.named_table.val();
                    self.phase.d.next = Phase::Survey;
                }
            }
            Phase::SurveyCqs => {
                if self.granted.val() {
                    self.used_cqs.d.next = self.allotment.val().used;
                    self.surveyed.d.next = Topic::Pools;
                    self.phase.d.next = Phase::SurveyPools;
                }
            }
            Phase::SurveyPools => {
                if self.granted.val() {
                    self.pools.d.next = self.allotment.val();
                    self.surveyed.d.next = Topic::Vis;
                    self.phase.d.next = Phase::Survey;
                }
            }
            Phase::Survey => {
                if self.granted.val() {
                    self.window.d.next = self.allotment.val();
                    self.phase.d.next = Phase::Locate;
                    if self.resetting.q.val() {
                        self.phase.d.next = Phase::Choose;
                    }
                }
            }
            Phase::Choose => {
                self.running.d.next.index = 0.into();
                self.phase.d.next = Phase::Begin;
                if !self.window.q.val().used.any() {
                    if self.surveyed.q.val() == Topic::Vis {
                        self.running.d.next.operation = command::STOP_POOL.to_bits();
                    } else if self.surveyed.q.val() == Topic::Pools {
                        self.running.d.next.operation = command::CLEAR_REGION.to_bits();
                    } else if self.surveyed.q.val() == Topic::Regions {
                        self.running.d.next.operation = command::SET_CQ.to_bits();
                    } else {
                        self.phase.d.next = Phase::Answer;
                    }
                } else if self.surveyed.q.val() == Topic::Vis
                    || self.surveyed.q.val() == Topic::Pools
                {
                    self.running.d.next.index = self.window.q.val().used.get_bits::<16>(0) - 1;
                    self.phase.d.next = Phase::Locate;
                } else {
                    self.phase.d.next = Phase::Count;
                }
            }
            Phase::Locate => {
                self.slot.d.next = self.window.q.val().first + self.running.q.val().index;
                if self.operation.val() == command::START_VI.to_bits() {
                    self.pool.d.next = self.pools.q.val().first.get_bits::<6>(0)
                        + self.vetting.vi_setup.val().pool;
                } else {
                    self.pool.d.next = self.window.q.val().first.get_bits::<6>(0)
                        + self.running.q.val().index.get_bits::<6>(0);
                }
                if self.freshness.ready.val() || self.surveyed.q.val() != Topic::Vis {
                    self.phase.d.next = Phase::Check;
                }
            }
            Phase::Check => {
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
                self.grows.d.next =
                    bit_cast::<17, _>(self.running.q.val().index) >= self.window.q.val().used;
                self.phase.d.next = Phase::Decide;
            }
            Phase::Decide => {
                if !self.vetting.acceptable.val() && !self.resetting.q.val() {
                    self.refused.d.next = true;
                    self.phase.d.next = Phase::Answer;
                } else if self.surveyed.q.val() == Topic::Cqs {
                    self.set_cq.d.next = true;
                    self.phase.d.next = Phase::Answer;
                } else if self.surveyed.q.val() == Topic::Regions {
                    self.updating.d.next = true;
                    self.phase.d.next = Phase::UpdateRegion;
                } else if self.tokens.q.val().stop_pool {
                    self.phase.d.next = Phase::SilencePool;
                } else {
                    if self.surveyed.q.val() == Topic::Vis {
                        self.tokens.d.next.vi = self.slot.q.val();
                        self.tokens.d.next.raw =
                            self.running.q.val().index == reserved::RAW_VI.to_bits();
                        self.tokens.d.next.fresh = self.freshness.fresh.val();
                    }
                    self.launching.d.next = true;
                    self.phase.d.next = Phase::Drain;
                }
            }
            Phase::UpdateRegion => {
                if self.operation.val() == command::CLEAR_REGION.to_bits() {
                    self.launching.d.next = true;
                    self.phase.d.next = Phase::Drain;
                } else if self.grows.q.val() {
                    self.phase.d.next = Phase::Count;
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
                if self.drained.val() && (self.grows.q.val() || self.resetting.q.val()) {
                    self.phase.d.next = Phase::Count;
                } else if self.drained.val() {
                    self.fencing.d.next = true;
                    self.phase.d.next = Phase::Fence;
                }
            }
            Phase::Count => {
                if self.count.val() && self.granted.val() {
                    if self.resetting.q.val() || self.set_cq.q.val() {
                        self.phase.d.next = Phase::Idle;
                    } else if self.send_out.q.val() {
                        self.fencing.d.next = true;
                        self.phase.d.next = Phase::Fence;
                    } else {
                        self.phase.d.next = Phase::Answer;
                    }
                }
            }
            Phase::Fence => {
                if self.fenced.val() && self.resetting.q.val() {
                    self.phase.d.next = Phase::ClearCounters;
                } else if self.fenced.val() {
                    self.phase.d.next = Phase::Answer;
                }
            }
            Phase::Answer => {
                // A new completion queue counts only once it has its ring.
                if self.answers.answered.val() {
                    if self.resetting.q.val() {
                        self.phase.d.next = Phase::Hush;
                    } else if self.set_cq.q.val() && self.grows.q.val() {
                        self.phase.d.next = Phase::Count;
                    } else {
                        self.phase.d.next = Phase::Idle;
                    }
                }
            }
            Phase::Hush => {
                if !self.interrupting.val() {
                    self.fencing.d.next = true;
                    self.phase.d.next = Phase::Fence;
                }
            }
            Phase::ClearCounters => {
                if self.counters_cleared.val() {
                    self.phase.d.next = Phase::Wipe;
                }
            }
            _ => {
                if self.wiped.val() {
                    self.phase.d.next = Phase::Idle;
                }
            }
        }
    }
}
