//! The records of packets in flight, of all VIs.

use super::holdings::Holdings;
use crate::bundles::tuning;
use crate::prelude::*;
use crate::send::items::Record;

/// A VI's window holds at most 129 records, and a round trip at the highest rate about 60.
const POOL: usize = 1024;

// Eight functions can still fill their reserves when 584 are taken, though each notices six late.
const _: () = assert!(584 + 8 * (tuning::RESERVED_RECORDS + 6) <= 1016);

/// The records of one VI, oldest first. It lies in the VI's context.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Chain {
    pub count: Bits<8>,
    pub head: Bits<10>,
    pub tail: Bits<10>,
}

/// A pool of records, linked into a chain for each VI.
///
/// The owner presents a chain, does at most one thing to it in a cycle, and stores `changed`.
/// `oldest` is right from the second cycle after the chain is presented or popped, and the chain
/// can be popped again then.
///
/// So that VIs with silent peers cannot take it all, the last 256 records are kept for VIs with
/// nothing in flight, and no VI gets more than a quarter of what is free besides.
///
/// A shared card applies that rule to each function apart, as if its records counted twice. Once
/// 584 are taken, the rest go only to functions that have not used up their reserves.
#[derive(LogicBlock, Default)]
pub struct Records {
    pub clock: Signal<In, Clock>,
    pub chain: Signal<In, Chain>,
    pub changed: Signal<Out, Chain>,
    pub append: Signal<In, Bit>,
    pub record: Signal<In, Record>,
    pub pop: Signal<In, Bit>,
    pub oldest: Signal<Out, Record>,
    /// Whose the chain is.
    pub holder: Signal<In, Bits<4>>,
    pub shared: Signal<In, Bit>,
    /// The functions that have enough for every record that is already on its way here, and one more.
    pub room: Signal<Out, Bits<9>>,
    /// The function that `allowance` concerns, two cycles later.
    pub sender: Signal<In, Bits<4>>,
    /// The free records that are not kept, and at least 1. A quarter of a record weighs 128 bytes.
    pub allowance: Signal<Out, Bits<10>>,
    bodies: Ram<Record>,
    links: Ram<Bits<10>>,
    freed: Fifo<Bits<10>, POOL>,
    /// The first two of the freed slots, as block RAM answers too late in the cycle.
    spare: Slice<Bits<10>>,
    /// Slots from here up have never been used, which spares a sweep at reset.
    untouched: Reg<Bits<11>>,
    holdings: Holdings,
    has_room: Reg<Bits<9>>,
    taken: Reg<Bits<11>>,
    /// What counts against the sender's allowance.
    charged: Reg<Bits<12>>,
    unreserved: DataReg<Bits<11>>,
    body: DataReg<Record>,
    link: DataReg<Bits<10>>,
    slot: Signal<Local, Bits<10>>,
    head: Signal<Local, Bits<16>>,
}

impl Records {
    pub fn new() -> Self {
        Self {
            bodies: Ram::new(POOL),
            links: Ram::new(POOL),
            ..Self::default()
        }
    }
}

impl Logic for Records {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, bodies, links, freed, spare, holdings);
        dff_setup!(
            self, clock, untouched, has_room, taken, charged, unreserved, body, link
        );
        self.oldest.next = self.body.q.val();
        self.room.next = self.has_room.q.val();
        self.holdings.holder.next = self.holder.val();
        self.holdings.takes.next = self.append.val();
        self.holdings.frees.next = self.pop.val();
        self.holdings.asker.next = self.sender.val();
        self.taken.d.next = self.untouched.q.val() - self.freed.count.val().get_bits::<11>(0);
        self.has_room.d.next = 0x1FF.into();
        if self.untouched.q.val() >= 1016 && self.freed.count.val() <= 8 {
            self.has_room.d.next = 0.into();
        } else if self.shared.val() && self.taken.q.val() >= 584 {
            self.has_room.d.next = !self.holdings.beyond_reserve.val();
        }
        self.charged.d.next =
            bit_cast::<12, _>(self.untouched.q.val()) - self.freed.count.val().get_bits::<12>(0);
        if self.shared.val() {
            self.charged.d.next = bit_cast::<12, _>(self.holdings.count.val()) << 1;
        }
        self.unreserved.d.next = 1.into();
        if self.charged.q.val() < 768 {
            self.unreserved.d.next = bits::<11>(768) - self.charged.q.val().get_bits::<11>(0);
        }
        self.allowance.next = self.unreserved.q.val().get_bits::<10>(0);

        self.slot.next = self.untouched.q.val().get_bits::<10>(0);
        if self.untouched.q.val().get_bit(10) {
            self.slot.next = self.spare.source.data.val();
        } else if self.append.val() {
            self.untouched.d.next = self.untouched.q.val() + 1;
        }
        Source::<Bits<10>>::join(&mut self.freed.source, &mut self.spare.sink);
        self.spare.source.ready.next = self.append.val() && self.untouched.q.val().get_bit(10);
        self.freed.sink.valid.next = self.pop.val();
        self.freed.sink.data.next = self.chain.val().head;

        self.bodies.write.next = self.append.val();
        self.bodies.write_address.next = bit_cast::<16, _>(self.slot.val());
        self.bodies.write_data.next = self.record.val();
        self.links.write.next = self.append.val() && self.chain.val().count.any();
        self.links.write_address.next = bit_cast::<16, _>(self.chain.val().tail);
        self.links.write_data.next = self.slot.val();

        self.changed.next = self.chain.val();
        if self.append.val() {
            self.changed.next.count = self.chain.val().count + 1;
            self.changed.next.tail = self.slot.val();
            if self.chain.val().count == 0 {
                self.changed.next.head = self.slot.val();
            }
        } else if self.pop.val() {
            self.changed.next.count = self.chain.val().count - 1;
            self.changed.next.head = self.link.q.val();
        }

        self.head.next = bit_cast::<16, _>(self.chain.val().head);
        if self.pop.val() {
            self.head.next = bit_cast::<16, _>(self.link.q.val());
        }
        self.bodies.read.next = true;
        self.bodies.read_address.next = self.head.val();
        self.links.read.next = true;
        self.links.read_address.next = self.head.val();
        self.body.d.next = self.bodies.read_data.val();
        self.link.d.next = self.links.read_data.val();
    }
}
