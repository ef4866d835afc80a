//! The pools' doorbells.

use viaduct_abi::doorbells::doorbell;
use viaduct_abi::queues::limit;

use crate::bundles::formats::Ring;
use crate::bundles::*;
use crate::control::WindowCopy;
use crate::prelude::*;

// A pool's number has six bits below.
const _: () = assert!(limit::POOLS == 64);

/// Who may ring for a pool.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::control) struct Ringer {
    pub function: Bits<4>,
    pub page: Bits<6>,
}

/// What the running command does to its pool in this cycle.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::control) struct PoolChange {
    pub pool: Bits<6>,
    pub start: Bit,
    pub ringer: Ringer,
    /// Stays high until no doorbell waits. No access is taken meanwhile, so that is soon.
    pub stop: Bit,
}

/// Knows which pools run, and queues the rings that come from their own pages.
///
/// A ring is offered in the next cycle. None is dropped: `ready` falls while 32 wait.
#[derive(LogicBlock, Default)]
pub(in crate::control) struct Pools {
    pub clock: Signal<In, Clock>,
    pub access: Signal<In, RegisterAccess>,
    /// Only while `ready`.
    pub write: Signal<In, Bit>,
    pub ready: Signal<Out, Bit>,
    pub setting: Signal<In, Setting>,
    pub change: Signal<In, PoolChange>,
    /// One bit for each pool.
    pub running: Signal<Out, Bits<64>>,
    pub doorbells: Source<PoolDoorbell>,
    pub rung: Signal<Out, Bit>,
    pub ignored: Signal<Out, Bit>,
    /// No doorbell waits.
    pub idle: Signal<Out, Bit>,
    rings: QuickFifo<PoolDoorbell>,
    window: WindowCopy,
    ringers: LutRam<Ringer, 64>,
    started: Reg<Bits<64>>,
    was_rung: Reg<Bit>,
    was_ignored: Reg<Bit>,
    ring: Signal<Local, Ring>,
    pool: Signal<Local, Bits<6>>,
    ringing: Signal<Local, Bit>,
    entitled: Signal<Local, Bit>,
    changed: Signal<Local, Bits<64>>,
}

impl Logic for Pools {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, rings, window, ringers);
        dff_setup!(self, clock, started, was_rung, was_ignored);
        self.ready.next = self.rings.sink.ready.val() && !self.change.val().stop;
        self.running.next = self.started.q.val();
        Source::<PoolDoorbell>::link(&mut self.doorbells, &mut self.rings.source);
        self.rung.next = self.was_rung.q.val();
        self.ignored.next = self.was_ignored.q.val();
        self.idle.next = !self.doorbells.valid.val();

        self.ringers.write.next = self.change.val().start;
        self.ringers.write_address.next = self.change.val().pool;
        self.ringers.write_data.next = self.change.val().ringer;
        self.changed.next = bits::<64>(1) << self.change.val().pool;
        if self.change.val().start {
            self.started.d.next = self.started.q.val() | self.changed.val();
        } else if self.change.val().stop {
            self.started.d.next = self.started.q.val() & !self.changed.val();
        }

        self.ring.next = self.access.val().data.into();
        self.window.topic.next = Topic::Pools;
        self.window.setting.next = self.setting.val();
        self.window.owner.next = self.access.val().function;
        self.pool.next =
            self.window.slots.val().first.get_bits::<6>(0) + self.ring.val().vi.get_bits::<6>(0);
        self.ringers.read_address.next = self.pool.val();
        self.ringing.next = self.write.val()
            && self.access.val().halves.all()
            && self.access.val().address.get_bit(18)
            && self.access.val().address.get_bits::<12>(0) == doorbell::POOL.to_bits();
        self.entitled.next = !self.ring.val().vi.get_bits::<10>(6).any()
            && self.ring.val().vi.get_bits::<7>(0) < self.window.slots.val().count.get_bits::<7>(0)
            && self.started.q.val().get_bit(self.pool.val().index())
            && self.ringers.read_data.val().function == self.access.val().function
            && self.ringers.read_data.val().page == self.access.val().address.get_bits::<6>(12);
        self.rings.sink.valid.next = self.ringing.val() && self.entitled.val();
        self.rings.sink.data.next.pool = self.pool.val();
        self.rings.sink.data.next.producer = self.ring.val().producer;
        self.was_rung.d.next = self.ringing.val();
        self.was_ignored.d.next = self.ringing.val() && !self.entitled.val();
    }
}
