//! The send and receive doorbells, and pushed entries.

use viaduct_abi::doorbells::doorbell;
use viaduct_abi::registers::bar;

use crate::bundles::formats::{Ring, WorkEntry};
use crate::bundles::*;
use crate::control::WindowCopy;
use crate::prelude::*;

// An address is taken apart below as one bit for the pages, six for a page and twelve within it.
const _: () = assert!(bar::DOORBELLS == 1 << 18 && bar::PAGES == 64 && bar::PAGE_BYTES == 1 << 12);

/// How far the entry in the holding register has come.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
struct Push {
    function: Bits<4>,
    page: Bits<6>,
    /// The words that have come, all in order. 0 if there is no push, or it is broken.
    words: Bits<4>,
}

/// Queues the rings of all pages in order, and puts one pushed entry together at a time.
///
/// A ring, and its entry if it has one, is offered in the next cycle, with the VI's number on
/// the card. One for a VI that its function has not used is ignored. The first word of a push
/// takes the holding register from any push that is not complete. A push that starts while an
/// entry is on offer is ignored. So is a receive doorbell while 32 wait, as it is only a hint.
#[derive(LogicBlock, Default)]
pub(in crate::control) struct Doorbells {
    pub clock: Signal<In, Clock>,
    pub access: Signal<In, RegisterAccess>,
    /// Only while `ready`.
    pub write: Signal<In, Bit>,
    pub ready: Signal<Out, Bit>,
    pub setting: Signal<In, Setting>,
    pub doorbells: Source<Doorbell>,
    pub pushed: Source<WorkEntry>,
    pub receive_doorbells: Source<ReceiveDoorbell>,
    pub rung: Signal<Out, Bit>,
    pub ignored: Signal<Out, Bit>,
    pub idle: Signal<Out, Bit>,
    rings: QuickFifo<Doorbell>,
    hints: QuickFifo<ReceiveDoorbell>,
    vis: WindowCopy,
    entry: LineReg,
    push: Reg<Push>,
    offering: Reg<Bit>,
    was_rung: Reg<Bit>,
    was_ignored: Reg<Bit>,
    page: Signal<Local, Bits<6>>,
    offset: Signal<Local, Bits<12>>,
    word: Signal<Local, Bits<3>>,
    ring: Signal<Local, Ring>,
    /// The ring's VI, as the card knows it.
    vi: Signal<Local, Bits<16>>,
    has_context: Signal<Local, Bit>,
    /// The access comes from the page whose push is under way.
    from_pusher: Signal<Local, Bit>,
    /// The ring announces just the push that is under way.
    announced: Signal<Local, Bit>,
}

impl Logic for Doorbells {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, rings, hints, vis, entry);
        dff_setup!(self, clock, push, offering, was_rung, was_ignored);
        self.ready.next = self.rings.sink.ready.val();
        self.doorbells.valid.next = self.rings.source.valid.val();
        self.doorbells.data.next = self.rings.source.data.val();
        self.rings.source.ready.next = self.doorbells.ready.val();
        Source::<ReceiveDoorbell>::link(&mut self.receive_doorbells, &mut self.hints.source);
        self.pushed.valid.next = self.offering.q.val();
        self.pushed.data.next = self.entry.q.val().into();
        if self.pushed.ready.val() {
            self.offering.d.next = false;
        }
        self.rung.next = self.was_rung.q.val();
        self.ignored.next = self.was_ignored.q.val();
        self.idle.next = !self.rings.source.valid.val()
            && !self.receive_doorbells.valid.val()
            && !self.offering.q.val();

        self.page.next = self.access.val().address.get_bits::<6>(12);
        self.offset.next = self.access.val().address.get_bits::<12>(0);
        self.word.next = self.access.val().address.get_bits::<3>(3);
        self.ring.next = self.access.val().data.into();
        self.vis.topic.next = Topic::Vis;
        self.vis.setting.next = self.setting.val();
        self.vis.owner.next = self.access.val().function;
        self.vi.next = self.vis.slots.val().first + self.ring.val().vi;
        self.has_context.next = bit_cast::<17, 16>(self.ring.val().vi) < self.vis.slots.val().count;
        self.from_pusher.next = self.push.q.val().words.any()
            && self.push.q.val().page == self.page.val()
            && self.push.q.val().function == self.access.val().function;
        self.announced.next =
            self.from_pusher.val() && self.push.q.val().words == self.ring.val().pushed_words;

        self.rings.sink.valid.next = false;
        self.rings.sink.data.next.function = self.access.val().function;
        self.rings.sink.data.next.page = self.page.val();
        self.rings.sink.data.next.vi = self.vi.val();
        self.rings.sink.data.next.producer = self.ring.val().producer;
        self.rings.sink.data.next.pushed = self.announced.val();
        self.hints.sink.valid.next = false;
        self.hints.sink.data.next.function = self.access.val().function;
        self.hints.sink.data.next.page = self.page.val();
        self.hints.sink.data.next.vi = self.vi.val();
        self.entry.halves.next = 0.into();
        self.entry.truncate.next = false;
        self.entry.word.next = self.word.val();
        self.entry.data.next = self.access.val().data;
        self.was_rung.d.next = false;
        self.was_ignored.d.next = false;

        if self.write.val() && self.access.val().address.get_bit(18) {
            self.hints.sink.valid.next = self.offset.val() == doorbell::RECEIVE.to_bits()
                && self.access.val().halves.all()
                && self.has_context.val();

            if self.offset.val() == doorbell::SEND.to_bits() && self.access.val().halves.all() {
                self.was_rung.d.next = true;
                if self.from_pusher.val() {
                    self.push.d.next.words = 0.into();
                }
                if self.has_context.val() {
                    self.rings.sink.valid.next = true;
                    if self.announced.val() {
                        self.offering.d.next = true;
                    }
                } else {
                    self.was_ignored.d.next = true;
                }
            }

            if (self.offset.val() & 0xFC0) == doorbell::PUSH.to_bits() && !self.offering.q.val() {
                if self.access.val().halves.all() && !self.word.val().any() {
                    self.entry.halves.next = 3.into();
                    self.entry.truncate.next = true;
                    self.push.d.next.function = self.access.val().function;
                    self.push.d.next.page = self.page.val();
                    self.push.d.next.words = 1.into();
                } else if self.from_pusher.val() {
                    self.entry.halves.next = 3.into();
                    self.push.d.next.words = 0.into();
                    if self.access.val().halves.all()
                        && self.push.q.val().words == bit_cast::<4, 3>(self.word.val())
                    {
                        self.push.d.next.words = self.push.q.val().words + 1;
                    }
                }
            }
        }
    }
}
