//! Merges streams.

use crate::prelude::*;

/// Takes items from up to eight streams in turn, one every cycle, and gives each a cycle later.
///
/// Items leave in the order in which they were taken. The sinks' `ready` depends on their `valid`
/// and on the source's `ready`; the source's `valid` and `data` come from registers.
#[derive(LogicBlock)]
pub struct Arbiter<T: Synth, const N: usize> {
    pub clock: Signal<In, Clock>,
    pub sinks: [Sink<T>; N],
    pub source: Source<T>,
    /// The sink that the item on offer came from.
    pub origin: Signal<Out, Bits<3>>,
    item: DataReg<T>,
    full: Reg<Bit>,
    latest: Reg<Bits<3>>,
    any: Signal<Local, Bit>,
    any_later: Signal<Local, Bit>,
    choice: Signal<Local, Bits<3>>,
    take: Signal<Local, Bit>,
}

impl<T: Synth, const N: usize> Default for Arbiter<T, N> {
    fn default() -> Self {
        const { assert!(N >= 2 && N <= 8) };
        Self {
            clock: Signal::default(),
            sinks: std::array::from_fn(|_| Sink::default()),
            source: Source::default(),
            origin: Signal::default(),
            item: DataReg::default(),
            full: Reg::default(),
            latest: Reg::default(),
            any: Signal::default(),
            any_later: Signal::default(),
            choice: Signal::default(),
            take: Signal::default(),
        }
    }
}

impl<T: Synth, const N: usize> Logic for Arbiter<T, N> {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, item, full, latest);
        self.source.valid.next = self.full.q.val();
        self.source.data.next = self.item.q.val();
        self.origin.next = self.latest.q.val();

        // The first sink that waits after the latest one served, or else the first that waits.
        self.any.next = false;
        self.any_later.next = false;
        self.choice.next = 0.into();
        for i in 0..N {
            if self.sinks[i].valid.val() && !self.any.val() {
                self.any.next = true;
                self.choice.next = i.to_bits();
            }
        }
        for i in 1..N {
            if self.sinks[i].valid.val() && !self.any_later.val() && self.latest.q.val().index() < i
            {
                self.any_later.next = true;
                self.choice.next = i.to_bits();
            }
        }

        self.take.next = self.any.val() && (!self.full.q.val() || self.source.ready.val());
        if self.take.val() {
            self.full.d.next = true;
            self.latest.d.next = self.choice.val();
        } else if self.source.ready.val() {
            self.full.d.next = false;
        }
        for i in 0..N {
            self.sinks[i].ready.next = self.take.val() && self.choice.val().index() == i;
            if self.take.val() && self.choice.val().index() == i {
                self.item.d.next = self.sinks[i].data.val();
            }
        }
    }
}
