//! `extension/atomic/`: what fetch-and-add and compare-and-swap do.

use vipl::Error;
use vipl::raw::Atomic::{self, CompareSwap, FetchAdd};
use vipl::raw::{ViOptions, control, status};

use super::{Members, connected, small};
use crate::selftest::cases::operations::mtu;
use crate::selftest::cases::{RELIABLE, Suite};
use crate::selftest::check::{Check, equal, holds};
use crate::selftest::memory::{Buffer, WORD, Work};
use crate::selftest::side::{EXPOSED, Side};

/// Each of its bytes differs.
const FIRST: u64 = 0x8102_0304_F5F6_F7F8;
const OTHER: u64 = 0x1122_3344_5566_7788;

pub fn add_to(suite: &mut Suite) {
    suite.add_sampled(RELIABLE, "extension/atomic/fetch-add", None, |side| {
        let steps = [
            (FetchAdd(0), FIRST),
            (FetchAdd(0x0A09_0808), 0x8102_0305_0000_0000),
            (FetchAdd(0x1000_2000_3000_4000), 0x9102_2305_3000_4000),
        ];
        sequence(side, FIRST, &steps)
    });
    suite.add_slow("extension/atomic/wrap-round", |side| {
        let steps = [
            (FetchAdd(1), 0),
            (FetchAdd(u64::MAX), u64::MAX),
            (FetchAdd(1 << 63), u64::MAX >> 1),
            (FetchAdd(u64::MAX - 1), (1 << 63) - 3),
        ];
        sequence(side, u64::MAX, &steps)
    });
    suite.add_at(RELIABLE, "extension/atomic/compare-swap", |side| {
        let swap = |compare, swap| CompareSwap { compare, swap };
        let steps = [
            (swap(FIRST ^ 1, OTHER), FIRST),
            (swap(FIRST ^ 1 << 63, OTHER), FIRST),
            (swap(FIRST.swap_bytes(), OTHER), FIRST),
            (swap(FIRST, OTHER), OTHER),
            (swap(FIRST, 0), OTHER),
        ];
        sequence(side, FIRST, &steps)
    });
    suite.add_at(RELIABLE, "extension/atomic/one-counter", one_counter);
    suite.add_slow("extension/atomic/one-winner", one_winner);
    suite.add_sampled(RELIABLE, "extension/atomic/order", None, order);
}

/// The options of a VI that allows atomics.
pub fn serving() -> ViOptions {
    small().remote_atomic(true)
}

fn bytes_of(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

/// A region that holds `words`, in which the peer may do anything.
pub fn counters(side: &Side, words: &[u64]) -> Result<Buffer, Error> {
    let buffer = side.card.words(words.len(), EXPOSED)?;
    buffer.store(&bytes_of(words));
    side.card.set_remote_atomic(&buffer, true)?;
    Ok(buffer)
}

/// Posts all the steps at once, each with the value that it must leave. They act on the middle one
/// of three words, in a region that allows nothing else.
fn sequence(side: &Side, first: u64, steps: &[(Atomic, u64)]) -> Check {
    let end = connected(side, &small().remote_atomic(!side.is_client))?;
    let mut values = vec![first];
    values.extend(steps.iter().map(|(_, value)| value));
    if !side.is_client {
        let words = counters(side, &[OTHER, first, OTHER])?;
        side.card
            .set_memory_attributes(&words, Default::default())?;
        side.swap_places(words.word(1))?;
        side.settle()?;
        return words.expect_words("the target", &[OTHER, values[steps.len()], OTHER]);
    }
    let results = side.card.words(steps.len(), Default::default())?;
    let (address, handle) = side.swap_places(Default::default())?;
    for (index, (atomic, _)) in steps.iter().enumerate() {
        end.post_atomic(Work::atomic(address, handle, results.word(index)), *atomic)?;
    }
    steps.iter().try_for_each(|_| end.sent(status::OP_ATOMIC))?;
    results.expect_words("the former values", &values[..steps.len()])?;
    side.settle()
}

/// Both sides post `atomic(n)` on VI `n % vis`, all at once, on the other side's word of 0. Gives
/// the former values, and what the other side has left in this side's word.
fn contend(
    side: &Side,
    vis: usize,
    count: usize,
    atomic: impl Fn(u64) -> Atomic,
) -> Check<(Vec<u64>, u64)> {
    let members = Members::connected(side, vis, &serving(), None)?;
    let (word, results) = (
        counters(side, &[0])?,
        side.card.words(count, Default::default())?,
    );
    let (address, handle) = side.swap_places(word.whole())?;
    let mut ends = members.ends.iter().cycle().take(count);
    for (index, end) in ends.clone().enumerate() {
        let work = Work::atomic(address, handle, results.word(index));
        end.post_atomic(work, atomic(index as u64))?;
    }
    ends.try_for_each(|end| end.sent(status::OP_ATOMIC))?;
    side.settle()?;
    results.expect_guards("the former values")?;
    word.expect_guards("the target")?;
    Ok((results.load_words(), word.load_words()[0]))
}

/// Each value of the counter is seen exactly once, and each VI sees its values rise.
fn one_counter(side: &Side) -> Check {
    const VIS: usize = 8;
    const COUNT: usize = 12 * VIS;
    let (mut seen, last) = contend(side, VIS, COUNT, |_| FetchAdd(1))?;
    for vi in 0..VIS {
        let own = Vec::from_iter(seen.iter().skip(vi).step_by(VIS));
        holds(
            "the values of one VI",
            own.is_sorted(),
            "them to rise",
            &own,
        )?;
    }
    seen.sort();
    equal("the values seen", seen, (0..COUNT as u64).collect())?;
    equal("the counter", last, COUNT as u64)
}

/// Each VI tries to take a lock by storing its own number. One does, and the rest see that number.
fn one_winner(side: &Side) -> Check {
    const VIS: usize = 12;
    let claim = |vi| CompareSwap {
        compare: 0,
        swap: vi + 1,
    };
    let (seen, last) = contend(side, VIS, VIS, claim)?;
    let winner = side.swap(last)?;
    let expected = (1..=VIS as u64).map(|vi| if vi == winner { 0 } else { winner });
    holds("the lock", winner != 0, "it taken", winner)?;
    equal("the values seen", seen, expected.collect())
}

/// With no fence, an atomic comes after a long Write that ends in its word, and before a later
/// Read. A fenced atomic follows, and a fenced Write carries its result to the server's first word.
fn order(side: &Side) -> Check {
    let count = 3 * mtu(side)? / WORD;
    let (end, written) = (
        connected(side, &serving())?,
        Vec::from_iter(1..=count as u64),
    );
    let old = count as u64;
    if !side.is_client {
        let (words, mut expected) = (counters(side, &vec![0; count])?, written);
        side.swap_places(words.whole())?;
        end.post_receive(Work::receive(&[]))?;
        side.meet()?;
        end.received(status::OP_REMOTE_RDMA_WRITE | status::IMMEDIATE)?;
        (expected[0], expected[count - 1]) = (old + 10, old + 110);
        return words.expect("the target", &bytes_of(&expected));
    }
    let source = side.filled(&bytes_of(&written))?;
    let results = side.card.words(3, Default::default())?;
    let (address, handle) = side.swap_places(Default::default())?;
    let last = address + ((count - 1) * WORD) as u64;
    side.meet()?;
    end.post_send(Work::rdma_write(address, handle, &source.segments()))?;
    end.post_atomic(Work::atomic(last, handle, results.word(0)), FetchAdd(10))?;
    end.post_send(Work::rdma_read(last, handle, &[results.word(1)]))?;
    let mut fenced = Work::atomic(last, handle, results.word(2));
    fenced.control |= control::FENCE;
    end.post_atomic(fenced, FetchAdd(100))?;
    let mut relay = Work::rdma_write(address, handle, &[results.word(2)]).with_immediate(0);
    relay.control |= control::FENCE;
    end.post_send(relay)?;
    for operation in [
        status::OP_RDMA_WRITE,
        status::OP_ATOMIC,
        status::OP_RDMA_READ,
        status::OP_ATOMIC,
        status::OP_RDMA_WRITE,
    ] {
        end.sent(operation)?;
    }
    results.expect_words("the results", &[old, old + 10, old + 10])
}
