//! Takes the host's accesses, and hands them to the parts behind the BAR.

use viaduct_abi::adapters::{adapter, functions};
use viaduct_abi::doorbells::doorbell;
use viaduct_abi::registers::bar;

use crate::bundles::*;
use crate::prelude::*;

// Addresses are taken apart below, and the chores count through a function's block.
const _: () = assert!(bar::ADAPTERS == 1 << 14 && adapter::BYTES == 1 << 10);
const _: () = assert!(bar::MSIX_TABLE == 0x2000 && bar::MSIX_PENDING == 0x3000);
const _: () = assert!(adapter::ADDRESS == 0x08 && adapter::SHARE == 0x30);

/// An access, or a chore that the card does in the place of one. The flags up to `for_vectors`
/// are high for one cycle, and the rest holds still during a read.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Action {
    pub write: Bit,
    pub read: Bit,
    /// A whole register of a `managed` block is written.
    pub sets: Bit,
    /// The function's MAC address becomes zero.
    pub forget_mac: Bit,
    /// The function's reset ends: all else that it can write becomes zero.
    pub wipe: Bit,
    /// It needs the port of the windows.
    pub for_windows: Bit,
    /// It needs that of the MSI-X vectors. This is also high while it waits for news.
    pub for_vectors: Bit,
    /// A chore that follows the card's reset.
    pub first_time: Bit,
    /// With that `wipe`, the function's vectors are masked.
    pub masks: Bit,
    /// Function 0 names the block of `function` in `bar::ADAPTERS`.
    pub managed: Bit,
    /// The function that it comes from is enabled, and neither resetting nor stalled.
    pub open: Bit,
    pub function: Bits<4>,
    pub address: Bits<19>,
    pub halves: Bits<2>,
    /// Zero in a chore.
    pub data: Bits<64>,
}

/// How far a read has come.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
enum Reading {
    Nothing,
    Asked,
    Fetching,
    Fetched,
    Replying,
}

/// Shows each access as an `action` in the cycle after its handshake, and answers a read with the
/// `value` of two cycles later.
///
/// After reset it takes no access until it has given every function's registers their first values,
/// and the `counters_ready`. The end of a function's reset closes it for three cycles. An action
/// that concerns the MSI-X vectors waits while news does, as both need the same port.
#[derive(LogicBlock, Default)]
pub(super) struct Gate {
    pub clock: Signal<In, Clock>,
    pub access: Sink<RegisterAccess>,
    pub reply: Source<Bits<64>>,
    /// The queues of doorbells can take one more.
    pub room: Signal<In, Bit>,
    pub open: Signal<In, Bits<9>>,
    /// The access is a write of an open function, and is taken in this cycle.
    pub taking_write: Signal<Out, Bit>,
    pub taking_read: Signal<Out, Bit>,
    pub action: Signal<Out, Action>,
    pub value: Signal<In, Bits<64>>,
    /// News will have the vectors' port in the next cycle.
    pub news_coming: Signal<In, Bit>,
    /// Stays high until an action wipes `wiped`.
    pub wipe_wanted: Signal<In, Bit>,
    pub wiped: Signal<In, Bits<4>>,
    pub keep_vectors: Signal<In, Bit>,
    pub keep_adapter_vectors: Signal<In, Bit>,
    pub counters_ready: Signal<In, Bit>,
    pub prepared: Signal<Out, Bit>,
    pub mid_read: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    held: DataReg<Action>,
    /// The flags of `held` count.
    acting: Reg<Bit>,
    blocked: Reg<Bit>,
    /// These two choose the addresses of RAMs, so they have registers of their own.
    at_windows: Reg<Bit>,
    at_vectors: Reg<Bit>,
    reading: Reg<Reading>,
    fetched: DataReg<Bits<64>>,
    /// The chores since reset: eight for each function.
    chores_done: Reg<Bits<7>>,
    all_done: Reg<Bit>,
    /// The chores that the wanted wipe has had.
    wipe_chores: Reg<Bits<2>>,
    keeping: DataReg<Bit>,
    keeping_adapters: DataReg<Bit>,
    free: Signal<Local, Bit>,
    take: Signal<Local, Bit>,
    live: Signal<Local, Bit>,
    asker_bit: Signal<Local, Bits<9>>,
    is_open: Signal<Local, Bit>,
    managed: Signal<Local, Bit>,
    for_vectors: Signal<Local, Bit>,
    has_chore: Signal<Local, Bit>,
    chore: Signal<Local, Bits<3>>,
    following_chore: Signal<Local, Bits<3>>,
    chore_function: Signal<Local, Bits<4>>,
}

impl Logic for Gate {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, held, acting, blocked, reading, fetched);
        dff_setup!(self, clock, chores_done, all_done, wipe_chores);
        dff_setup!(
            self,
            clock,
            keeping,
            keeping_adapters,
            at_windows,
            at_vectors
        );
        self.prepared.next = self.all_done.q.val();
        self.idle.next = self.all_done.q.val()
            && self.reading.q.val() == Reading::Nothing
            && !self.acting.q.val();

        self.live.next = self.acting.q.val() && !self.blocked.q.val();
        self.action.next = self.held.q.val();
        self.action.next.write = self.live.val() && self.held.q.val().write;
        self.action.next.read = self.live.val() && self.held.q.val().read;
        self.action.next.sets = self.acting.q.val() && self.held.q.val().sets;
        self.action.next.forget_mac = self.acting.q.val() && self.held.q.val().forget_mac;
        self.action.next.wipe = self.live.val() && self.held.q.val().wipe;
        self.action.next.for_windows = self.at_windows.q.val();
        self.action.next.for_vectors = self.at_vectors.q.val();

        self.free.next = self.reading.q.val() == Reading::Nothing && !self.blocked.q.val();
        self.access.ready.next =
            self.free.val() && self.room.val() && self.all_done.q.val() && !self.wipe_wanted.val();
        self.take.next = self.access.valid.val() && self.access.ready.val();
        self.asker_bit.next = bits::<9>(1) << self.access.data.val().function;
        self.is_open.next = (self.open.val() & self.asker_bit.val()).any();
        self.taking_write.next =
            self.take.val() && self.access.data.val().write && self.is_open.val();
        self.taking_read.next = self.take.val() && !self.access.data.val().write;
        self.mid_read.next = self.reading.q.val() != Reading::Nothing || self.taking_read.val();
        self.managed.next = !self.access.data.val().function.any()
            && self.access.data.val().address.get_bits::<5>(14) == 1
            && self.access.data.val().address.get_bits::<4>(10) < functions::COUNT.to_bits::<4>();
        self.for_vectors.next = self.access.data.val().address.get_bits::<6>(13) == 1
            || (self.access.data.val().address.get_bit(18)
                && self.access.data.val().address.get_bits::<12>(0) == doorbell::ARM.to_bits());

        if !self.chores_done.q.val().any() {
            self.keeping.d.next = self.keep_vectors.val();
            self.keeping_adapters.d.next = self.keep_adapter_vectors.val();
        }
        // Chores 0 to 5 write the block's registers from `ADDRESS` on. A function's own reset has
        // only the last two.
        if self.all_done.q.val() {
            self.chore_function.next = self.wiped.val();
            self.chore.next = bit_cast::<3, _>(self.wipe_chores.q.val()) | 6;
            self.has_chore.next = self.wipe_wanted.val() && !self.wipe_chores.q.val().get_bit(1);
        } else {
            self.chore_function.next = self.chores_done.q.val().get_bits::<4>(3);
            self.chore.next = self.chores_done.q.val().get_bits::<3>(0);
            self.has_chore.next = self.chore_function.val() != functions::COUNT.to_bits();
            self.all_done.d.next = !self.has_chore.val() && self.counters_ready.val();
        }
        self.following_chore.next = self.chore.val() + 1;
        if !self.wipe_wanted.val() {
            self.wipe_chores.d.next = 0.into();
        }

        self.acting.d.next = self.blocked.q.val();
        self.at_windows.d.next = false;
        self.at_vectors.d.next = self.blocked.q.val();
        self.blocked.d.next = self.blocked.q.val() && self.news_coming.val();
        if self.has_chore.val() && self.free.val() {
            self.acting.d.next = true;
            self.blocked.d.next = self.chore.val() == 7 && self.news_coming.val();
            self.held.d.next = ZERO.val();
            self.held.d.next.sets = self.chore.val() < 6;
            self.held.d.next.managed = self.chore.val() < 6;
            self.held.d.next.forget_mac = self.chore.val() == 6
                && (!self.all_done.q.val() || !self.chore_function.val().any());
            self.held.d.next.wipe = self.chore.val() == 7;
            self.at_windows.d.next = self.chore.val() < 6;
            self.at_vectors.d.next = self.chore.val() == 7;
            self.held.d.next.first_time = !self.all_done.q.val();
            self.held.d.next.function = self.chore_function.val();
            self.held.d.next.address = bit_cast::<19, _>(self.following_chore.val()) << 3;
            self.held.d.next.halves = 3.into();
            if self.all_done.q.val() {
                self.wipe_chores.d.next = self.wipe_chores.q.val() + 1;
            } else {
                self.chores_done.d.next = self.chores_done.q.val() + 1;
                self.held.d.next.masks = !self.keeping.q.val()
                    && (!self.keeping_adapters.q.val() || !self.chore_function.val().any());
            }
        } else if self.take.val() {
            self.acting.d.next = true;
            self.blocked.d.next = self.news_coming.val() && self.for_vectors.val();
            self.held.d.next = ZERO.val();
            self.held.d.next.write = self.access.data.val().write;
            self.held.d.next.read = !self.access.data.val().write;
            self.held.d.next.sets = self.access.data.val().write
                && self.managed.val()
                && self.access.data.val().halves.all();
            self.at_windows.d.next = self.managed.val();
            self.at_vectors.d.next = self.for_vectors.val();
            self.held.d.next.managed = self.managed.val();
            self.held.d.next.open = self.is_open.val();
            self.held.d.next.function = self.access.data.val().function;
            if self.managed.val() {
                self.held.d.next.function = self.access.data.val().address.get_bits::<4>(10);
            }
            self.held.d.next.address = self.access.data.val().address;
            self.held.d.next.halves = self.access.data.val().halves;
            self.held.d.next.data = self.access.data.val().data;
        }

        self.reply.valid.next = self.reading.q.val() == Reading::Replying;
        self.reply.data.next = self.fetched.q.val();
        match self.reading.q.val() {
            Reading::Nothing => {
                if self.taking_read.val() {
                    self.reading.d.next = Reading::Asked;
                }
            }
            Reading::Asked => {
                if !self.blocked.q.val() {
                    self.reading.d.next = Reading::Fetching;
                }
            }
            Reading::Fetching => self.reading.d.next = Reading::Fetched,
            Reading::Fetched => {
                self.fetched.d.next = self.value.val();
                self.reading.d.next = Reading::Replying;
            }
            _ => {
                if self.reply.ready.val() {
                    self.reading.d.next = Reading::Nothing;
                }
            }
        }
    }
}
