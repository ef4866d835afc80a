//! `extension/atomic/`: each reason to refuse an atomic. None may change the target.

use vipl::Error;
use vipl::raw::Atomic::FetchAdd;
use vipl::raw::{ErrorCode, MemoryAttributes, Segment, status};

use super::atomics::{counters, serving};
use super::{connected, small};
use crate::selftest::cases::reliability::aftermath;
use crate::selftest::cases::{LEVELS, Suite};
use crate::selftest::check::{Check, INVALID_PARAMETER, equal, refused};
use crate::selftest::memory::{WORD, Work};
use crate::selftest::side::{EXPOSED, Side};

const WORDS: [u64; 2] = [5, 6];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fault {
    /// The VI allows Writes and Reads, but no atomics.
    ViRight,
    /// The region has lost the right to atomics, and kept the others.
    RegionRight,
    BeforeStart,
    /// The region lacks the word's last byte.
    PastEnd,
    WrongTag,
    StaleKey,
}

pub fn add_to(suite: &mut Suite) {
    let faults = [
        ("vi-right", Fault::ViRight),
        ("region-right", Fault::RegionRight),
        ("before-start", Fault::BeforeStart),
        ("past-end", Fault::PastEnd),
        ("wrong-tag", Fault::WrongTag),
        ("stale-key", Fault::StaleKey),
    ];
    // The target is refused alike at both levels, so they take turns.
    for (turn, (name, fault)) in faults.into_iter().enumerate() {
        let (level, name) = (
            &LEVELS[1 + turn % 2..][..1],
            format!("extension/atomic/{name}"),
        );
        let quick = (fault == Fault::RegionRight).then_some(0);
        suite.add_sampled(level, &name, quick, move |side| target(side, fault));
    }
    suite.add_slow("extension/atomic/result", result);
    suite.add_slow("extension/atomic/alignment", alignment);
    suite.add_sampled(&LEVELS[..1], "extension/atomic/none", None, unreliable);
}

fn target(side: &Side, fault: Fault) -> Check {
    let end = connected(side, &small().remote_atomic(fault != Fault::ViRight))?;
    if side.is_client {
        let result = side.card.words(1, Default::default())?;
        let (address, handle) = side.swap_places(Segment::default())?;
        end.post_atomic(Work::atomic(address, handle, result.whole()), FetchAdd(1))?;
        end.sent(status::OP_ATOMIC | status::RDMA_PROTECTION_ERROR)?;
        aftermath(&end)?;
        return result.expect("the result", &[]);
    }
    let words = counters(side, &WORDS)?;
    let mut place = words.word(1);
    match fault {
        Fault::ViRight => {}
        Fault::RegionRight => side.card.set_remote_atomic(&words, false)?,
        Fault::BeforeStart => place.address -= 2 * WORD as u64,
        Fault::PastEnd => {
            let short = side.card.register(&words, 2 * WORD - 1, EXPOSED)?;
            side.card.set_remote_atomic(&short, true)?;
            place.handle = short.handle;
        }
        Fault::WrongTag => {
            let tag = Some(side.unused_tag()?);
            (side.card).set_memory_attributes(&words, MemoryAttributes { tag, ..EXPOSED })?;
        }
        Fault::StaleKey => {
            side.nic().deregister(words.start(), words.handle)?;
            let again = side.card.register(&words, 2 * WORD, EXPOSED)?;
            side.card.set_remote_atomic(&again, true)?;
        }
    }
    side.swap_places(place)?;
    let report = side.reported(ErrorCode::RdmaWriteProtection)?;
    equal(
        "the report's operation",
        report.operation,
        status::OP_ATOMIC,
    )?;
    aftermath(&end)?;
    words.expect_words("the target", &WORDS)
}

/// An atomic whose result has nowhere to go never leaves.
fn result(side: &Side) -> Check {
    let (end, words) = (connected(side, &serving())?, counters(side, &WORDS)?);
    let (address, handle) = side.swap_places(words.whole())?;
    if side.is_client {
        end.post_atomic(Work::atomic(address, handle, words.word(2)), FetchAdd(1))?;
        end.sent(status::OP_ATOMIC | status::PROTECTION_ERROR)?;
    }
    aftermath(&end)?;
    words.expect_words("the words", &WORDS)
}

/// A target or a result that is not an aligned word is refused by the post, and the VI goes on.
fn alignment(side: &Side) -> Check {
    let (end, words) = (connected(side, &serving())?, counters(side, &WORDS)?);
    let results = side.card.words(2, Default::default())?;
    let (address, handle) = side.swap_places(words.whole())?;
    let post = |target_offset, result_offset, length| {
        let mut result = results.word(0);
        (result.address, result.length) = (result.address + result_offset, length);
        let work = Work::atomic(address + target_offset, handle, result);
        end.post_atomic(work, FetchAdd(10))
    };
    for (target, result, length) in [(1, 0, 8), (4, 0, 8), (0, 4, 8), (0, 0, 4), (0, 0, 16)] {
        let what = format!("a target at {target}, and {length} bytes of result at {result}");
        refused(&what, post(target, result, length), INVALID_PARAMETER)?;
    }
    post(0, 0, 8)?;
    end.sent(status::OP_ATOMIC)?;
    results.expect("the result", &5_u64.to_ne_bytes())?;
    side.settle()?;
    words.expect_words("the target", &[15, 6])
}

/// An unreliable VI can neither allow an atomic nor post one.
fn unreliable(side: &Side) -> Check {
    let outcome = side.extended(&serving(), None);
    refused("allowing atomics", outcome, Error::NeedsReliability)?;
    let (end, words) = (side.connected()?, counters(side, &WORDS)?);
    let (address, handle) = side.swap_places(words.whole())?;
    let outcome = end.post_atomic(Work::atomic(address, handle, words.word(1)), FetchAdd(1));
    refused("posting an atomic", outcome, Error::NeedsReliability)?;
    end.carries(1)?;
    words.expect_words("the words", &WORDS)
}
