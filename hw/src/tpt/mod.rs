//! The translation and protection table, which every access to a process's memory passes.

mod check;

use crate::bundles::*;
use crate::control::{UsedSlots, WindowCopy};
use crate::prelude::*;
use check::{Check, Entry};

/// The engines that can ask.
pub const CLIENTS: usize = 5;

/// Says whether a VI may touch a range of virtual addresses, and where that range lies.
///
/// It takes one lookup a cycle, from the clients in turn, and answers three cycles after the
/// handshake. A client's `lookup_ready` depends on every client's `lookup_valid`. No lookup is
/// taken in the cycle of an update, and each one taken later sees that update.
///
/// A handle counts from the start of its function's window, and names only the slots that the latest
/// `setting` gives as used.
#[derive(LogicBlock)]
pub struct Tpt {
    pub clock: Signal<In, Clock>,
    pub clients: [TptServer; CLIENTS],
    pub regions: RegionServer,
    pub setting: Signal<In, Setting>,
    pub protection_faults: Signal<Out, Bit>,
    /// The function whose fault it is.
    pub offender: Signal<Out, Bits<4>>,
    pub idle: Signal<Out, Bit>,
    arbiter: Arbiter<Lookup, CLIENTS>,
    entries: Ram<Entry>,
    /// A copy for each client, so that its slot is known as soon as the arbiter's choice.
    starts: [WindowCopy; CLIENTS],
    window: WindowCopy,
    check: Check,
    /// The client whose lookup is being checked, as one set bit.
    checking: Reg<Bits<CLIENTS>>,
    /// The client whose answer is on show, likewise.
    answering: Reg<Bits<CLIENTS>>,
    update: Signal<Local, RegionUpdate>,
    /// Apart from `offered`, or the copies of the windows would seem to be in a loop.
    asking: Signal<Local, Lookup>,
    offered: Signal<Local, Lookup>,
    slots: Signal<Local, UsedSlots>,
}

impl Tpt {
    /// A table of `regions` slots, a power of two.
    pub fn new(regions: usize) -> Self {
        Self {
            clock: Signal::default(),
            clients: Default::default(),
            regions: RegionServer::default(),
            setting: Signal::default(),
            protection_faults: Signal::default(),
            offender: Signal::default(),
            idle: Signal::default(),
            arbiter: Arbiter::default(),
            entries: Ram::new(regions),
            starts: Default::default(),
            window: WindowCopy::default(),
            check: Check::default(),
            checking: Reg::default(),
            answering: Reg::default(),
            update: Signal::default(),
            asking: Signal::default(),
            offered: Signal::default(),
            slots: Signal::default(),
        }
    }
}

impl Logic for Tpt {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, arbiter, entries, window, check);
        dff_setup!(self, clock, checking, answering);

        self.update.next = self.regions.update.val();
        self.entries.write.next = self.regions.update_valid.val();
        self.entries.write_address.next = self.update.val().index;
        self.entries.write_data.next.filled = self.update.val().fill;
        self.entries.write_data.next.function = self.update.val().function;
        self.entries.write_data.next.tag = self.update.val().region.tag;
        self.entries.write_data.next.key = self.update.val().region.key;
        self.entries.write_data.next.writable = self.update.val().region.writable;
        self.entries.write_data.next.remote_write = self.update.val().region.remote_write;
        self.entries.write_data.next.remote_read = self.update.val().region.remote_read;
        self.entries.write_data.next.remote_atomic = self.update.val().region.remote_atomic;
        self.entries.write_data.next.base = self.update.val().region.base;
        self.entries.write_data.next.limit =
            self.update.val().region.base + self.update.val().region.length;
        self.entries.write_data.next.displacement =
            self.update.val().region.iova - self.update.val().region.base;

        for i in 0..CLIENTS {
            self.asking.next = self.clients[i].lookup.val();
            self.starts[i].clock.next = self.clock.val();
            self.starts[i].topic.next = Topic::Regions;
            self.starts[i].setting.next = self.setting.val();
            self.starts[i].owner.next = self.asking.val().function;
        }

        // The slot is read in the cycle of the handshake, which leaves a cycle for the RAM's
        // output register.
        self.entries.read.next = false;
        self.entries.read_address.next = 0.into();
        for i in 0..CLIENTS {
            self.offered.next = self.clients[i].lookup.val();
            self.slots.next = self.starts[i].slots.val();
            self.arbiter.sinks[i].data.next = self.clients[i].lookup.val();
            self.arbiter.sinks[i].valid.next =
                self.clients[i].lookup_valid.val() && !self.regions.update_valid.val();
            self.clients[i].lookup_ready.next = self.arbiter.sinks[i].ready.val();
            if self.arbiter.sinks[i].ready.val() {
                self.entries.read.next = true;
                self.entries.read_address.next =
                    self.slots.val().first + self.offered.val().handle.get_bits::<16>(0);
            }
        }

        self.arbiter.source.ready.next = true;
        self.check.start.next = self.arbiter.source.valid.val();
        self.check.lookup.next = self.arbiter.source.data.val();
        self.check.entry.next = self.entries.read_data.val();
        self.window.topic.next = Topic::Regions;
        self.window.setting.next = self.setting.val();
        self.window.owner.next = self.arbiter.source.data.val().function;
        self.check.used.next = self.window.slots.val().count;
        self.checking.d.next = 0.into();
        if self.arbiter.source.valid.val() {
            self.checking.d.next = bits::<CLIENTS>(1) << self.arbiter.origin.val();
        }
        self.answering.d.next = self.checking.q.val();

        for i in 0..CLIENTS {
            self.clients[i].answer.next = self.check.answer.val();
            self.clients[i].answer_valid.next = self.answering.q.val().get_bit(i);
        }
        self.protection_faults.next =
            self.answering.q.val().any() && !self.check.answer.val().granted;
        self.offender.next = self.check.asker.val();
        self.idle.next = !self.arbiter.source.valid.val()
            && !self.checking.q.val().any()
            && !self.answering.q.val().any();
    }
}
