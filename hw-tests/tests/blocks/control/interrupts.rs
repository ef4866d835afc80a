//! MSI-X, and the arming of doorbell pages.

use viaduct_abi::doorbells::{doorbell, page_offset};
use viaduct_abi::registers::bar;
use viaduct_hw_tests::{Monitor, rng};

use super::{BOTH, Bar, HIGH, LOW, merge};

const PAGES: u8 = bar::PAGES as u8;
/// The mask bit, within the second word of a vector.
const MASKED: u64 = 1 << 32;

fn vector(page: u8) -> u32 {
    bar::MSIX_TABLE + 16 * u32::from(page)
}

fn message_address(page: u8) -> u64 {
    0x0123_4567_FEE0_0004 + u64::from(page) * 0x1_0000_0010
}

/// The block, with every vector unmasked and its page's number for data.
struct Rig {
    card: Bar,
    writes: Monitor,
}

impl Rig {
    fn new(stall: f64) -> Self {
        let mut card = Bar::new(0.0);
        card.bench.set("cfg_msix_enable", true);
        card.bench.set("cfg_bus_master", true);
        for page in 0..PAGES {
            card.post(vector(page), BOTH, message_address(page));
            card.post(vector(page) + 8, BOTH, page.into());
        }
        card.flush();
        let writes = card.bench.monitor("writes", stall).steady();
        Self { card, writes }
    }

    fn arm(&self, page: u8) {
        self.card.post(page_offset(page) + doorbell::ARM, LOW, 0);
    }

    /// Takes a cycle.
    fn give_news(&mut self, page: u8) {
        self.card.bench.set("news.page", page);
        self.card.bench.set("news.valid", true);
        self.card.bench.tick();
        self.card.bench.set("news.valid", false);
    }

    /// The pages whose messages have come since the last call.
    fn woken(&self) -> Vec<u8> {
        let writes = self.writes.take().into_iter();
        let pages = writes.map(|write| {
            let page = write.bytes("value")[0];
            let expected = (write.clone().with("", 0).with("literal", true))
                .with("iova", message_address(page))
                .with("length", 4)
                .with("value", page);
            assert_eq!(write, expected);
            page
        });
        pages.collect()
    }

    fn settle(&mut self) -> Vec<u8> {
        self.card.flush();
        self.card.bench.run(20);
        assert!(self.card.bench.flag("idle"));
        self.woken()
    }
}

#[test]
fn the_table_starts_masked_and_keeps_the_halves_written() {
    let (mut card, mut rng) = (Bar::new(0.2), rng());
    let mut words = Vec::new();
    for page in 0..PAGES {
        assert_eq!(card.read(vector(page) + 8) >> 32, 1);
        card.post(vector(page), BOTH, 0);
        card.post(vector(page) + 8, LOW, 0);
        words.extend([0, MASKED]);
    }
    for _ in 0..600 {
        let (word, data) = (rng.usize(..words.len()), rng.u64(..));
        let (address, halves) = (vector(0) + 8 * word as u32, rng.u8(LOW..=BOTH));
        card.post(address, halves, data);
        card.post(address ^ 1 << rng.u32(10..19), BOTH, !data);
        // An address is a multiple of 4, and only the mask bit of a vector's control is in use.
        words[word] = merge(words[word], halves, data) & [!3, MASKED | 0xFFFF_FFFF][word % 2];
    }
    for (address, expected) in (vector(0)..).step_by(8).zip(words) {
        assert_eq!(card.read(address), expected);
    }
}

#[test]
fn a_page_interrupts_once_when_it_is_armed_and_has_news() {
    let mut rig = Rig::new(0.0);
    for page in 0..PAGES {
        rig.give_news(page);
        rig.give_news(page);
        assert_eq!(rig.settle(), []);
        rig.arm(page);
        assert_eq!(rig.settle(), [page]);

        rig.arm(page);
        assert_eq!(rig.settle(), []);
        let cycle = rig.card.bench.cycle();
        rig.give_news(page);
        assert_eq!(rig.settle(), [page]);
        assert_eq!(rig.writes.cycles().pop(), Some(cycle + 5));
    }
}

#[test]
fn what_comes_just_after_an_interrupt_fires_counts_for_the_next() {
    for delay in 0..8 {
        let mut rig = Rig::new(0.0);
        rig.arm(9);
        rig.settle();
        rig.give_news(9);
        rig.card.bench.run(delay);
        rig.give_news(9);
        assert_eq!(rig.settle(), [9]);
        rig.arm(9);
        assert_eq!(rig.settle(), [9], "news after {delay} cycles");

        rig.give_news(9);
        rig.arm(9);
        rig.card.bench.run(delay);
        rig.arm(9);
        assert_eq!(rig.settle(), [9]);
        rig.give_news(9);
        assert_eq!(rig.settle(), [9], "arming after {delay} cycles");
    }
}

#[test]
fn a_vector_that_may_not_be_sent_stays_pending_until_it_may() {
    let gates: [fn(&mut Bar, bool); 4] = [
        |card, open| card.post(vector(42) + 8, HIGH, if open { 0 } else { MASKED }),
        |card, open| card.bench.set("cfg_msix_mask", !open),
        |card, open| card.bench.set("cfg_msix_enable", open),
        |card, open| card.bench.set("cfg_bus_master", open),
    ];
    let mut rig = Rig::new(0.0);
    for gate in gates {
        gate(&mut rig.card, false);
        rig.arm(42);
        rig.give_news(42);
        assert_eq!(rig.settle(), []);
        assert_eq!(rig.card.read(bar::MSIX_PENDING), 1 << 42);
        gate(&mut rig.card, true);
        assert_eq!(rig.settle(), [42]);
        assert_eq!(rig.card.read(bar::MSIX_PENDING), 0);
    }
}

#[test]
fn waiters_that_poll_arm_and_sleep_miss_nothing_while_masks_change() {
    for stall in [0.0, 0.8] {
        let (mut rig, mut rng) = (Rig::new(stall), rng());
        let pages = [0, 7, 8, 30, 63];
        // For each page: it has been armed and not woken; it has had news since it last woke.
        let (mut asleep, mut unseen) = ([false; 64], [false; 64]);
        let (mut wakings, mut pulses) = (0, 0);
        for _ in 0..150 {
            for cycle in 0..120 {
                let page = pages[rng.usize(..pages.len())];
                let news = cycle < 30 && rng.u8(..5) == 0;
                rig.card.bench.set("news.page", page);
                rig.card.bench.set("news.valid", news);
                unseen[usize::from(page)] |= news;

                let page = pages[rng.usize(..pages.len())];
                if cycle == 30 {
                    rig.card.bench.set("cfg_msix_mask", false);
                    for page in pages {
                        rig.card.post(vector(page) + 8, HIGH, 0);
                    }
                    rig.writes.set_stall(0.0);
                } else if cycle < 30 && rig.card.accesses.is_empty() {
                    rig.writes.set_stall(stall);
                    match rng.u8(..8) {
                        0 => rig.card.post(vector(page) + 8, HIGH, rng.u64(..)),
                        1 => rig.card.bench.set("cfg_msix_mask", rng.bool()),
                        2 => rig.card.ask(vector(page)),
                        _ if !asleep[usize::from(page)] => {
                            rig.arm(page);
                            asleep[usize::from(page)] = true;
                        }
                        _ => {}
                    }
                }
                pulses += usize::from(rig.card.bench.flag("interrupts"));
                rig.card.bench.tick();
                for page in rig.woken().into_iter().map(usize::from) {
                    assert!(asleep[page], "page {page} was not armed");
                    (asleep[page], unseen[page]) = (false, false);
                    wakings += 1;
                }
            }
            assert!(!(0..64).any(|page| asleep[page] && unseen[page]));
        }
        assert!(wakings > 300, "{wakings}");
        assert_eq!(pulses, wakings);
    }
}

#[test]
fn a_reset_masks_the_vectors_unless_they_are_to_be_kept() {
    let mut rig = Rig::new(0.0);
    for (keep, woken) in [(true, &[9][..]), (false, &[])] {
        rig.settle();
        rig.card.bench.set("keep_vectors", keep);
        rig.card.bench.reset();
        rig.card.bench.tick();
        rig.card.bench.set("keep_vectors", false);
        rig.card.bench.run_until(150, |bench| bench.flag("idle"));
        rig.arm(9);
        rig.give_news(9);
        assert_eq!(rig.settle(), woken);
    }
}
