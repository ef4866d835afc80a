//! Fetch-and-add and compare-and-swap.

use viaduct_sim::Channel;
use vipl::raw::{Atomic, control};

use super::*;

const DONE: u32 = status::DONE | status::OP_ATOMIC;

fn allowing(_: &Pool) -> ViOptions {
    ViOptions::new().send_depth(32).remote_atomic(true)
}

fn word(buffer: Segment) -> u64 {
    u64::from_le_bytes(contents(buffer).try_into().unwrap())
}

impl Party {
    /// Node 1 puts a word in its arena, and both nodes get that.
    fn share(&self, context: &Context, line: &Channel<Segment>, value: u64) -> Segment {
        if context.node() == 0 {
            return line.receive(context);
        }
        let target = self.arena.buffer(&value.to_le_bytes());
        self.allow_atomics(true);
        line.send(context, target);
        target
    }

    fn allow_atomics(&self, allowed: bool) {
        let (start, handle) = (self.arena.pointer(), self.arena.handle);
        // SAFETY: arenas are never freed, and are read only while the card stands still.
        unsafe { self.nic.set_remote_atomic(start, handle, allowed) }.unwrap();
    }

    fn on(&self, target: Segment) -> Descriptor {
        Descriptor::atomic(target.address, target.handle, self.arena.buffer(&[0xEE; 8]))
    }

    fn atomic(&self, vi: usize, work: Descriptor, what: Atomic) -> Result<*mut Descriptor, Error> {
        let descriptor = self.arena.place(work);
        // SAFETY: arenas are never freed.
        unsafe { self.vis[vi].post_atomic(descriptor, self.arena.handle, what) }?;
        Ok(descriptor)
    }

    fn previous(&self) -> u64 {
        let done = read(self.next(Queue::Send).1.unwrap());
        assert_eq!(done.status, DONE);
        word(done.segments[1])
    }
}

#[test]
fn each_gives_the_former_value_and_changes_the_word_as_it_should() {
    const FIRST: u64 = 0x0102_0304_FFFF_FFFF;
    let swap = |compare, swap| Atomic::CompareSwap { compare, swap };
    let steps = [
        (Atomic::FetchAdd(1), FIRST),
        (swap(FIRST, 5), FIRST + 1),
        (swap(FIRST + 1, u64::MAX), FIRST + 1),
        (Atomic::FetchAdd(10), u64::MAX),
    ];
    let line = Channel::default();
    on_two_nodes(|context| {
        let party = Party::new(context, 1, Reliability::Reception, allowing);
        let target = party.share(context, &line, FIRST);
        if context.node() == 0 {
            for (what, _) in steps {
                party.atomic(0, party.on(target), what).unwrap();
            }
            for (what, former) in steps {
                assert_eq!(party.previous(), former, "{what:?}");
            }
        }
        context.barrier();
        context.sleep_ns(SETTLE_NS);
        assert_eq!(word(target), 9);
    });
}

#[test]
fn those_of_several_vis_are_each_carried_out_once_under_loss() {
    let line = Channel::default();
    run(lossy(), |context| {
        let party = Party::new(context, 4, Reliability::Delivery, allowing);
        let target = party.share(context, &line, 0);
        if context.node() == 0 {
            for turn in 0..100 {
                (party.atomic(turn % 4, party.on(target), Atomic::FetchAdd(1))).unwrap();
            }
            let mut tickets = Vec::from_iter((0..100).map(|_| party.previous()));
            tickets.sort();
            assert_eq!(tickets, Vec::from_iter(0..100));
        }
        context.barrier();
        context.sleep_ns(SETTLE_NS);
        assert_eq!(word(target), 100);
    });
}

#[test]
fn the_vi_and_the_region_must_both_have_the_right_which_other_changes_leave_alone() {
    for (in_vi, in_region) in [(false, true), (true, false), (true, true)] {
        let line = Channel::default();
        on_two_nodes(|context| {
            let options = |pool: &_| allowing(pool).remote_atomic(in_vi);
            let party = Party::new(context, 1, Reliability::Delivery, options);
            let target = party.share(context, &line, 40);
            party.allow_atomics(in_region);
            let open = MemoryAttributes {
                tag: None,
                remote_write: true,
                remote_read: true,
            };
            let (start, handle) = (party.arena.pointer(), party.arena.handle);
            // SAFETY: as in `allow_atomics`.
            unsafe { party.nic.set_memory_attributes(start, handle, &open) }.unwrap();
            let reading = ViAttributes {
                remote_read: true,
                ..party.vis[0].query().unwrap().attributes
            };
            party.vis[0].set_attributes(&reading).unwrap();
            context.barrier();

            let is_allowed = in_vi && in_region;
            if context.node() == 0 {
                let work = party.atomic(0, party.on(target), Atomic::FetchAdd(2));
                let refused = failure(work.clone().unwrap(), DONE | status::RDMA_PROTECTION_ERROR);
                let expected = if is_allowed { work } else { refused };
                assert_eq!(party.next(Queue::Send).1, expected);
            } else {
                let reports = party.errors.take(context);
                let reports = Vec::from_iter(reports.iter().map(|it| (it.code, it.operation)));
                let refusal = (ErrorCode::RdmaWriteProtection, status::OP_ATOMIC);
                assert_eq!(reports, Vec::from_iter((!is_allowed).then_some(refusal)));
                assert_eq!(word(target), if is_allowed { 42 } else { 40 });
            }
            context.barrier();
        });
    }
}

#[test]
fn a_post_refuses_what_would_break_the_connection_and_flushes_without_one() {
    on_two_nodes(|context| {
        let party = Party::new(context, 1, Reliability::Delivery, allowing);
        let (good, add) = (party.on(party.arena.buffer(&[0; 8])), Atomic::FetchAdd(1));
        let mistakes: [(fn(&mut Descriptor), _); 7] = [
            (|it| it.segment_count = 1, "one data segment"),
            (|it| it.control = control::OP_RDMA_READ, "no flag"),
            (|it| it.control = control::IMMEDIATE, "no flag"),
            (|it| it.reserved = 1, "an atomic has"),
            (|it| it.segments[0].address += 4, "the target"),
            (|it| it.segments[1].address += 4, "the result"),
            (|it| it.segments[1].length = 4, "the result"),
        ];
        for (spoil, reason) in mistakes {
            let mut bad = good;
            spoil(&mut bad);
            assert_invalid(party.atomic(0, bad, add), reason);
        }
        assert_eq!(party.state(0), ViState::Connected);
        context.barrier();

        party.vis[0].disconnect().unwrap();
        let idle = party.atomic(0, good, add).unwrap();
        let flushed = failure(idle, DONE | status::FLUSHED_ERROR);
        assert_eq!(party.next(Queue::Send).1, flushed);
        let unreliable = Party::new(context, 1, Reliability::Unreliable, |_| ViOptions::new());
        assert_eq!(
            unreliable.atomic(0, good, add),
            Err(Error::NeedsReliability)
        );

        static CONSTANT: u64 = 1;
        let (start, plain) = ((&raw const CONSTANT).cast(), MemoryAttributes::default());
        // SAFETY: it is static, and the right is refused.
        unsafe {
            let handle = party.nic.register(start, 8, &plain).unwrap();
            assert_invalid(
                party.nic.set_remote_atomic(start, handle, true),
                "read-only",
            );
        }
    });
}
