//! Whether a send goes to the card with its doorbell.
//!
//! A push saves the card a read of the ring, and costs about four more register writes. That is
//! worth it for a send that waits alone, but would hold a stream over many VIs to 20 M messages/s.
//! So a NIC handle with many VIs looks now and then at whether an earlier send has finished, and
//! stops pushing while those have not. The usual post pays nothing for this: the count to the next
//! look lies in the word that keeps two threads from pushing at once.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, Weak};

use crate::raw::vi::Shared;
use crate::raw::{Queue, lock};

/// The sends from one look to the next. So many unfinished ones make a stream, and a NIC handle
/// with no more VIs than this never looks.
const PERIOD: u32 = 16;

/// Set while a thread pushes, as a page carries one push at a time. The bits below count pushes up
/// from at least 1. When they overflow only this is left, and it stays until a review.
const SHUT: u32 = 1 << 30;

pub(in crate::raw) struct Pushes {
    gate: AtomicU32,
    /// It is taken last, and whoever holds it waits for no stripe.
    policy: Mutex<Policy>,
}

#[derive(Default)]
struct Policy {
    forbidden: bool,
    crowded: bool,
    /// An earlier send: its VI, and the producer index that it left.
    sample: Option<(Weak<Shared>, u16)>,
    /// The reviews since that send.
    age: u32,
}

impl Pushes {
    pub fn new() -> Self {
        Self {
            gate: AtomicU32::new(1),
            policy: Mutex::default(),
        }
    }

    /// Says whether the caller may push, and must then call [`end`](Self::end).
    #[inline]
    pub fn begin(&self) -> bool {
        self.gate.fetch_or(SHUT, Ordering::Acquire) & SHUT == 0
    }

    #[inline]
    pub fn end(&self) {
        self.gate.fetch_sub(SHUT - 1, Ordering::Release);
    }

    /// As `begin`, but with a review if one is due. The caller holds the stripe of `vi`, whose ring
    /// has reached `producer`.
    pub fn begin_or_review(&self, vi: &Shared, producer: u16) -> bool {
        if self.begin() {
            return true;
        }
        let Ok(mut policy) = self.policy.try_lock() else {
            return false;
        };
        let is_due = self.gate.load(Ordering::Acquire) == SHUT;
        let allowed = is_due.then(|| policy.review(vi, producer)).flatten();
        let reopen = |pushes| self.gate.store(SHUT | (SHUT - pushes), Ordering::Relaxed);
        allowed.map(reopen).is_some()
    }

    pub fn allow(&self, allowed: bool) {
        self.change(|policy| &mut policy.forbidden, !allowed);
    }

    pub fn count_vis(&self, vis: usize) {
        self.change(|policy| &mut policy.crowded, vis > PERIOD as usize);
    }

    /// Makes a review due, if the setting is new.
    fn change(&self, setting: impl FnOnce(&mut Policy) -> &mut bool, value: bool) {
        let mut policy = lock(&self.policy);
        if std::mem::replace(setting(&mut policy), value) == value {
            return;
        }
        let shut = |gate| (gate <= SHUT).then_some(SHUT);
        while ((self.gate).fetch_update(Ordering::AcqRel, Ordering::Acquire, shut)).is_err() {
            std::thread::yield_now();
        }
    }
}

impl Policy {
    /// How many pushes may follow, from this send on.
    fn review(&mut self, vi: &Shared, producer: u16) -> Option<u32> {
        if self.forbidden {
            return None;
        } else if !self.crowded {
            return Some(SHUT - 1);
        }
        let is_quiet = self.sample_is_finished(vi);
        self.age += 1;
        if is_quiet || self.age == PERIOD {
            (self.sample, self.age) = (Some((vi.this.clone(), producer)), 0);
        }
        is_quiet.then_some(PERIOD)
    }

    /// One that cannot be looked at just now counts as unfinished. One of `current` itself does not,
    /// as a VI pushes only while its own queue is short.
    fn sample_is_finished(&self, current: &Shared) -> bool {
        let other = self.sample.as_ref();
        let other = other.filter(|(vi, _)| !vi.ptr_eq(&current.this));
        let Some((vi, producer)) = other.and_then(|(vi, index)| Some((vi.upgrade()?, *index)))
        else {
            return true;
        };
        vi.work.try_lock().is_some_and(|mut guard| {
            let (work, pass) = guard.split();
            let sends = &work.queues[Queue::Send as usize];
            let later = sends.ring.producer().wrapping_sub(producer);
            sends.has_waiting_at_most(later.into(), vi.session.regions.get(pass))
        })
    }
}
