//! Rings and pushes.

use std::collections::VecDeque;

use fastrand::Rng;
use viaduct_abi::doorbells::{Ring, doorbell, page_offset};
use viaduct_hw_tests::{Monitor, Value, rng};

use super::{BOTH, Bar, LOW, Layout};

const VIS: u16 = 5;

/// The writes with which a process announces one entry.
struct Post {
    function: u8,
    page: u8,
    ring: Ring,
    /// The entry in the ring.
    entry: Vec<u8>,
    writes: VecDeque<Value>,
}

impl Post {
    fn new(card: &Bar, rng: &mut Rng, (function, page): (u8, u8), vi: u16, words: u8) -> Self {
        let ring = Ring {
            vi,
            producer: rng.u16(..),
            pushed_words: words,
            reserved: 0,
        };
        let write = |offset, bytes| {
            let data = u64::from_le_bytes(bytes);
            let access = card.write_access(page_offset(page) + offset, BOTH, data);
            access.with("function", function)
        };
        let mut entry = vec![0; 64];
        let pushed = &mut entry[..8 * usize::from(words)];
        rng.fill(pushed);
        let mut writes: VecDeque<_> = (doorbell::PUSH..)
            .step_by(8)
            .zip(pushed.as_chunks().0)
            .map(|(offset, word)| write(offset, *word))
            .collect();
        writes.push_back(write(doorbell::SEND, ring.to_bytes()));
        Self {
            function,
            page,
            ring,
            entry,
            writes,
        }
    }
}

struct Rig {
    card: Bar,
    doorbells: Monitor,
    pushed: Monitor,
}

impl Rig {
    fn new(pause: f64, stall: f64) -> Self {
        let mut card = Bar::new(pause);
        for function in [0, 1, 5] {
            card.set_up(function, Layout::LOWEST);
            card.use_vis(function, VIS);
        }
        Self {
            doorbells: card.bench.monitor("doorbells", stall).steady(),
            pushed: card.bench.monitor("pushed", stall).steady(),
            card,
        }
    }

    /// Runs until the block is idle, and gives the pulses of its two counters.
    fn drain(&mut self) -> [usize; 2] {
        let mut pulses = [0; 2];
        self.card.bench.run_until(100_000, |bench| {
            pulses[0] += usize::from(bench.flag("doorbells_rung"));
            pulses[1] += usize::from(bench.flag("doorbells_ignored"));
            self.card.accesses.is_empty() && bench.flag("idle")
        });
        pulses
    }

    /// Checks that the next doorbell is that of `post`, with its true entry if it has any.
    fn was_pushed(&self, post: &Post) -> bool {
        let doorbell = self.doorbells.pop().unwrap();
        let expected = (doorbell.clone().with("function", post.function))
            .with("page", post.page)
            .with("vi", post.ring.vi)
            .with("producer", post.ring.producer);
        assert_eq!(doorbell, expected);
        if doorbell.flag("pushed") {
            assert_eq!(self.pushed.pop().unwrap().bytes(""), post.entry);
        }
        doorbell.flag("pushed")
    }

    fn send(&self, post: &Post) {
        post.writes
            .iter()
            .for_each(|it| self.card.accesses.push(it));
    }

    fn run(&mut self, post: &Post) -> bool {
        self.send(post);
        self.drain();
        self.was_pushed(post)
    }
}

#[test]
fn a_whole_push_comes_with_its_ring_in_the_next_cycle_and_is_padded_with_zeros() {
    let (mut rig, mut rng) = (Rig::new(0.0, 0.0), rng());
    for words in (1..=8).rev() {
        let post = Post::new(&rig.card, &mut rng, (0, 63), VIS - 1, words);
        assert!(rig.run(&post));
        let next_cycle = rig.card.accesses.cycles().pop().map(|rung| rung + 1);
        assert_eq!(rig.doorbells.cycles().pop(), next_cycle);
        assert_eq!(rig.pushed.cycles().pop(), next_cycle);
    }
}

#[test]
fn a_broken_push_falls_back_to_the_ring_and_the_next_one_works() {
    let breakages: [fn(&mut VecDeque<Value>); 10] = [
        |writes| drop(writes.remove(0)),
        |writes| drop(writes.remove(1)),
        |writes| drop(writes.remove(3)),
        |writes| writes.swap(1, 2),
        |writes| writes.insert(2, writes[1].clone()),
        |writes| writes[0].set("halves", LOW),
        |writes| writes[2].set("halves", LOW),
        |writes| writes[2].set("function", 1),
        |writes| writes[2].set("address", page_offset(4) + doorbell::PUSH + 16),
        |writes| {
            let fifth = page_offset(3) + doorbell::PUSH + 32;
            writes.insert(4, writes[3].clone().with("address", fifth));
        },
    ];
    let (mut rig, mut rng) = (Rig::new(0.2, 0.2), rng());
    for (number, break_up) in breakages.iter().enumerate() {
        let mut post = Post::new(&rig.card, &mut rng, (0, 3), 2, 4);
        break_up(&mut post.writes);
        assert!(!rig.run(&post), "breakage {number}");

        let mut post = Post::new(&rig.card, &mut rng, (0, 3), 2, 4);
        assert!(rig.run(&post));
        // A push serves one ring only.
        post.writes.drain(..4);
        assert!(!rig.run(&post));
    }
}

#[test]
fn an_entry_on_offer_is_not_disturbed_by_later_pushes() {
    let (mut rig, mut rng) = (Rig::new(0.0, 1.0), rng());
    let posts = [3, 3, 4].map(|page| Post::new(&rig.card, &mut rng, (0, page), 2, 8));
    posts.iter().for_each(|post| rig.send(post));
    rig.card.flush();
    rig.doorbells.set_stall(0.0);
    rig.pushed.set_stall(0.0);
    rig.drain();
    assert_eq!(posts.map(|it| rig.was_pushed(&it)), [true, false, false]);
}

#[test]
fn interleaved_pages_lose_no_ring_and_never_mix_their_entries() {
    let pages = [(0, 1), (0, 33), (5, 1)];
    for (pause, stall) in [(0.0, 0.0), (0.5, 0.5), (0.0, 0.93)] {
        let (mut rig, mut rng) = (Rig::new(pause, stall), rng());
        let mut under_way: [Option<Post>; 3] = Default::default();
        let (mut process, mut rung) = (0, Vec::new());
        while rung.len() < 500 {
            if rng.u8(..5) == 0 {
                process = rng.usize(..pages.len());
            }
            let post = under_way[process].get_or_insert_with(|| {
                let vi = [rng.u16(..VIS), rng.u16(..=VIS), rng.u16(..)][rng.usize(..3)];
                let words = rng.u8(..=8);
                Post::new(&rig.card, &mut rng, pages[process], vi, words)
            });
            rig.card.accesses.push(post.writes.pop_front().unwrap());
            rung.extend(under_way[process].take_if(|post| post.writes.is_empty()));
        }

        let pulses = rig.drain();
        rung.retain(|post| post.ring.vi < VIS);
        assert_eq!(pulses, [500, 500 - rung.len()]);
        let pushes = rung.iter().filter(|post| rig.was_pushed(post)).count();
        assert!(pushes > 20, "{pushes}");
        assert!(rig.doorbells.is_empty() && rig.pushed.is_empty());
    }
}

#[test]
fn only_a_whole_write_to_the_send_doorbell_rings() {
    let mut rig = Rig::new(0.0, 0.0);
    let hints = rig.card.bench.monitor("receive_doorbells", 0.0);
    let send = page_offset(0) + doorbell::SEND;
    rig.card.post(send, LOW, 0);
    for bit in (3..12).chain([18]) {
        rig.card.post(send ^ 1 << bit, BOTH, 0);
    }
    assert_eq!(rig.card.read(send), 0);
    rig.drain();
    assert!(rig.doorbells.is_empty());
    // One of those offsets is the receive doorbell's.
    assert!(hints.pop().is_some() && hints.is_empty());
}

#[test]
fn receive_doorbells_break_no_push_and_are_dropped_rather_than_hold_up_the_bus() {
    let (mut rig, mut rng) = (Rig::new(0.0, 0.0), rng());
    let hints = rig.card.bench.monitor("receive_doorbells", 1.0).steady();
    let ring = |rig: &Rig, halves, vi: u16| {
        let address = page_offset(3) + doorbell::RECEIVE;
        let access = rig.card.write_access(address, halves, vi.into());
        access.with("function", 5)
    };
    let mut post = Post::new(&rig.card, &mut rng, (5, 3), 2, 4);
    post.writes.insert(1, ring(&rig, LOW, 2));
    post.writes.insert(2, ring(&rig, BOTH, VIS));
    (0..40).for_each(|_| post.writes.insert(4, ring(&rig, BOTH, VIS - 1)));
    rig.send(&post);
    rig.card.flush();
    hints.set_stall(0.0);
    rig.drain();
    assert!(rig.was_pushed(&post) && rig.doorbells.is_empty());
    let fields = |hint: Value| ["function", "page", "vi"].map(|field| hint.get(field));
    let heard: Vec<_> = std::iter::from_fn(|| hints.pop()).map(fields).collect();
    assert_eq!(heard, [[5, 3, u64::from(VIS - 1)]; 32]);
}
