//! Receive buffers that VIs share.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use viaduct_abi::queues::WorkEntry;
use viaduct_driver::memory::WorkRing;
use viaduct_driver::protocol::{Answer, Call, PoolNumber, PoolSpec, RingSpec};

use super::events::Subject;
use super::memory::{Probe, Regions};
use super::session::{Plot, Session, answer, log_slots, ring_bytes};
use super::stripes::Stripe;
use super::transfer::{Located, Posted};
use super::{Descriptor, MemoryHandle, Nic, Queue, Tag, ViOptions, lock};
use crate::error::{Error, Result};

const MISPLACED: Error = Error::InvalidParameter(
    "a descriptor must be 64-byte aligned, in a writable region that has the handle given and the pool's tag",
);

type Alarm = Box<dyn FnOnce() + Send>;

/// Tells apart the pools that a card has at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PoolId(PoolNumber);

/// Receives that many VIs share: a VI with none of its own posted takes the pool's oldest.
///
/// The entry in the completion queue names the VI, and that VI's
/// [`receive_done`](super::Vi::receive_done) gives the descriptor, in the order of the VI's messages.
/// A buffer whose message is never finished, or never taken from its VI, returns to the pool.
#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    session: Arc<Session>,
    number: PoolNumber,
    tag: Tag,
    depth: usize,
    plot: Plot,
    /// The one under which it reads the regions.
    stripe: &'static Stripe,
    /// It is taken after a stripe, and after a completion queue's lock.
    state: Mutex<State>,
}

struct State {
    /// Of any `depth` entries in a row one has come back, so the next slot is always free.
    ring: WorkRing,
    /// By number: the descriptors that have been posted, and not given out again.
    buffers: Vec<Option<(Posted, WorkEntry)>>,
    vacant: Vec<u16>,
    alarm: Option<Alarm>,
    destroyed: bool,
}

impl Nic {
    /// Makes an empty pool that holds up to `depth` descriptors: from 1 to
    /// [`ViOptions::MAX_DEPTH`]. Its VIs and its buffers must have `tag`, where `None` stands for
    /// the default tag.
    pub fn create_pool(&self, depth: usize, tag: Option<Tag>) -> Result<Pool> {
        if !(1..=ViOptions::MAX_DEPTH).contains(&depth) {
            return Err(Error::InvalidParameter(
                "a pool holds from 1 to 16,384 descriptors",
            ));
        }
        let (session, tag) = (&self.session, self.tag_or_default(tag));
        let _turn = session.turn()?;
        let plot = session.take_plots(1, ring_bytes(depth))?.remove(0);
        let ring = RingSpec {
            iova: plot.iova(),
            log_depth: log_slots(depth),
        };
        let answer = session.call(Call::CreatePool(PoolSpec { ring, tag: tag.0 }));
        let answer = answer.or_else(|error| session.give_back(&plot).and(Err(error)))?;
        let number = answer!(answer, Answer::Pool(number) => number);
        let pool = Pool(Arc::new(Shared {
            session: session.clone(),
            number,
            tag,
            depth,
            stripe: Stripe::next(),
            state: Mutex::new(State {
                ring: plot.ring(0, depth),
                buffers: Vec::new(),
                vacant: Vec::new(),
                alarm: None,
                destroyed: false,
            }),
            plot,
        }));
        lock(&session.store.pools).insert(number, pool.clone());
        Ok(pool)
    }
}

impl Pool {
    /// What an event calls this pool.
    pub fn id(&self) -> PoolId {
        PoolId(self.0.number)
    }

    /// The most descriptors that it holds.
    pub fn depth(&self) -> usize {
        self.0.depth
    }

    /// How many descriptors have been posted and not taken back, whether they are free, are being
    /// filled or wait in a VI.
    pub fn posted(&self) -> Result<usize> {
        let state = self.state()?;
        Ok(state.buffers.len() - state.vacant.len())
    }

    /// Adds a receive descriptor. `handle` is the region that holds it. A fault in its contents
    /// shows in its status, and fails the VI that takes it, as a bad receive of its own would.
    ///
    /// # Safety
    /// As for [`Vi::post_send`](super::Vi::post_send), until the descriptor is taken back from a VI,
    /// the pool is destroyed or the [`Nic`] is dropped.
    pub unsafe fn post(&self, descriptor: *mut Descriptor, handle: MemoryHandle) -> Result<()> {
        let Shared { session, tag, .. } = &*self.0;
        session.regions.read(self.0.stripe, |regions| {
            let mut state = self.state()?;
            if state.vacant.is_empty() && state.buffers.len() == self.0.depth {
                return Err(Error::PoolFull);
            }
            // SAFETY: the caller vouches for the descriptor and its buffers.
            let made = unsafe {
                let located = Located::new(regions, *tag, descriptor, handle, 0);
                located.and_then(|located| Posted::new(regions, *tag, Queue::Receive, located))
            };
            let (posted, mut entry) = made.ok_or(MISPLACED)?;
            let number = state.vacant.pop().unwrap_or_else(|| {
                state.buffers.push(None);
                (state.buffers.len() - 1) as u16
            });
            entry.immediate = number.into();
            state.buffers[usize::from(number)] = Some((posted, entry));
            self.offer(&mut state, entry);
            Ok(())
        })
    }

    /// Has `handler` called once, as soon as fewer than `mark` buffers are free, which may be at
    /// once. A buffer is free until a message takes it. See [Handlers](super#handlers).
    ///
    /// `mark` is from 1 to the depth. A pool has one mark, so this replaces an earlier one that has
    /// not fired; if that was just about to, `handler` is called for it.
    pub fn on_low(&self, mark: usize, handler: impl FnOnce(&Pool) + Send + 'static) -> Result<()> {
        drop(self.0.session.provider()?);
        let pool = self.clone();
        let alarm = move || {
            let session = pool.0.session.clone();
            session.defer(Box::new(move || handler(&pool)));
        };
        self.arm_with(mark, Box::new(alarm))
    }

    /// Has `alarm` called at the mark, by whichever thread takes the agent's messages.
    pub(crate) fn arm_with(&self, mark: usize, alarm: Alarm) -> Result<()> {
        if !(1..=self.0.depth).contains(&mark) {
            return Err(Error::InvalidParameter(
                "a low-water mark is from 1 to the pool's depth",
            ));
        }
        let turn = self.0.session.turn()?;
        let former = self.state()?.alarm.replace(alarm);
        let armed = (self.0.session).call(Call::ArmPool(self.0.number, mark as u16));
        // What a handler owns may take a turn when it is dropped.
        drop((turn, former));
        armed.map(drop)
    }

    /// Frees a pool that no VI names. Gives the descriptors that it still held, marked as flushed.
    pub fn destroy(&self) -> Result<Vec<*mut Descriptor>> {
        let session = &self.0.session;
        let turn = session.turn()?;
        drop(self.state()?);
        session.call(Call::DestroyPool(self.0.number))?;
        lock(&session.store.pools).remove(&self.0.number);
        session.forget_events(Subject::Pool(self.id()));
        let (descriptors, alarm) = session.regions.read(self.0.stripe, |regions| {
            let (state, mut probe) = (&mut *lock(&self.0.state), Probe::default());
            state.destroyed = true;
            let flush = |(mut posted, _): (Posted, _)| {
                if probe.is_mapped(posted.address()) {
                    posted.flush(regions, None);
                }
                posted.address() as *mut Descriptor
            };
            let held = state.buffers.drain(..).flatten();
            (held.map(flush).collect(), state.alarm.take())
        });
        // The card has let go, so the descriptors are the caller's even if the agent now dies.
        let _ = session.give_back(&self.0.plot);
        drop((turn, alarm));
        Ok(descriptors)
    }

    /// Its number, if a VI of that NIC handle with this tag may use it.
    pub(super) fn number_for(&self, session: &Arc<Session>, tag: Tag) -> Result<PoolNumber> {
        if !Arc::ptr_eq(session, &self.0.session) {
            return Err(Error::InvalidParameter("the pool is another NIC handle's"));
        }
        drop(self.state()?);
        (self.carries(tag).then_some(self.0.number)).ok_or(Error::PoolTag)
    }

    pub(super) fn session(&self) -> &Arc<Session> {
        &self.0.session
    }

    pub(super) fn carries(&self, tag: Tag) -> bool {
        self.0.tag == tag
    }

    /// Gives out a buffer that the card has completed.
    pub(super) fn take(&self, number: u16) -> Option<Posted> {
        let mut state = lock(&self.0.state);
        let (posted, _) = state.buffers.get_mut(usize::from(number))?.take()?;
        state.vacant.push(number);
        Some(posted)
    }

    /// Posts again a buffer that the card has given back. If it was completed, `regions` is needed
    /// to clear its status.
    pub(super) fn restore(&self, number: u16, regions: Option<&Regions>) {
        let mut state = lock(&self.0.state);
        if let Some(&Some((posted, entry))) = state.buffers.get(usize::from(number)) {
            regions.inspect(|regions| posted.renew(regions));
            self.offer(&mut state, entry);
        }
    }

    pub(super) fn fall_low(&self) {
        let alarm = lock(&self.0.state).alarm.take();
        alarm.into_iter().for_each(|alarm| alarm());
    }

    /// Makes every later call fail, as the NIC handle is closing.
    pub(super) fn abandon(&self) {
        let mut state = lock(&self.0.state);
        state.destroyed = true;
        state.buffers.clear();
        let alarm = state.alarm.take();
        drop((state, alarm));
    }

    fn offer(&self, state: &mut State, entry: WorkEntry) {
        state.ring.append(entry);
        (self.0.session).ring_pool(self.0.number, state.ring.producer());
    }

    fn state(&self) -> Result<MutexGuard<'_, State>> {
        let state = lock(&self.0.state);
        match state.destroyed {
            false => Ok(state),
            true => Err(Error::CLOSED),
        }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Pool({})", self.0.number.0)
    }
}
