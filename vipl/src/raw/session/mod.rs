//! What all the objects of one NIC handle share: the channel to the agent, and the ways to wait.
//!
//! [`replies`] takes what the agent says, and [`turn`] orders the calls that make or free things.
//! [`store`] keeps the pools, and the [`slabs`] from which rings are cut.

mod replies;
mod slabs;
mod store;
mod turn;

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use viaduct_abi::doorbells::doorbell;
use viaduct_abi::{Iova, ViNumber};
use viaduct_driver::memory::DmaBuffer;
use viaduct_driver::protocol::{Answer, Call, Request, RequestId};
use viaduct_driver::{Mapping, Runtime};

use super::connect::Attempts;
use super::events::Routes;
use super::handlers::Provider;
use super::memory::Regions;
use super::stripes::{Common, Stripe};
use super::transfer::Doorbells;
use super::{Vi, lock};
use crate::error::{Error, Result};
use replies::{Replies, Sleepers};
use store::Store;
use turn::Turns;

pub(super) use replies::Reply;
pub(super) use slabs::{Plot, log_slots, ring_bytes};

/// A blocking call polls this long before it sleeps: about what a sleep and a wake-up cost.
const SPIN: Duration = Duration::from_micros(20);

/// The number of a request whose reply nobody wants.
pub(super) const UNHEEDED: RequestId = RequestId(u64::MAX);

/// Gives the contents of the answer that a call must have had.
macro_rules! answer {
    ($answer:expr, $pattern:pat => $contents:expr) => {
        match $answer {
            $pattern => $contents,
            other => unreachable!("the agent answered {other:?}"),
        }
    };
}
pub(super) use answer;

/// Locks are taken in the order `replies`, `vis`, a [`Stripe`], a completion queue's own, a pool's,
/// `attempts`, `routes`, `provider`, `sleepers`. None is held while the runtime waits or pauses.
pub(super) struct Session {
    pub runtime: Box<dyn Runtime>,
    pub doorbells: Doorbells,
    pub vis: Mutex<BTreeMap<ViNumber, Vi>>,
    pub attempts: Mutex<Attempts>,
    pub routes: Mutex<Routes>,
    pub provider: Mutex<Provider>,
    turns: Mutex<Turns>,
    pub regions: Common<Regions>,
    pub replies: Mutex<Replies>,
    sleepers: Mutex<Sleepers>,
    pub store: Store,
    requests: AtomicU64,
    /// The runtime's count of events when the agent's messages were last taken.
    handled: AtomicU64,
    closed: AtomicBool,
}

impl Session {
    pub fn new(runtime: Box<dyn Runtime>) -> Self {
        Self {
            handled: AtomicU64::new(runtime.events()),
            doorbells: Doorbells::of(&*runtime),
            runtime,
            vis: Mutex::default(),
            attempts: Mutex::default(),
            routes: Mutex::default(),
            provider: Mutex::default(),
            turns: Mutex::default(),
            regions: Common::default(),
            replies: Mutex::default(),
            sleepers: Mutex::default(),
            store: Store::default(),
            requests: AtomicU64::new(0),
            closed: AtomicBool::new(false),
        }
    }

    /// For a thread that holds no VI's lock.
    pub fn with_regions<T>(&self, look: impl FnOnce(&Regions) -> T) -> T {
        self.regions.read(Stripe::next(), look)
    }

    pub fn vi(&self, number: ViNumber) -> Option<Vi> {
        lock(&self.vis).get(&number).cloned()
    }

    /// When a time-out that starts now runs out.
    pub fn deadline(&self, timeout: Option<Duration>) -> Option<Duration> {
        timeout.and_then(|timeout| self.runtime.now().checked_add(timeout))
    }

    /// Asks the agent, and waits for its answer.
    pub fn call(&self, call: Call) -> Result<Answer> {
        self.finish(self.begin(call)?, None)
    }

    /// Sends a request without waiting.
    pub fn begin(&self, call: Call) -> Result<RequestId> {
        self.check_open()?;
        self.send(call)
    }

    fn send(&self, call: Call) -> Result<RequestId> {
        let id = RequestId(self.requests.fetch_add(1, Ordering::Relaxed));
        self.runtime
            .send(Request { id, call })
            .map_err(|_| self.gone())?;
        Ok(id)
    }

    /// Sends a request whose outcome changes nothing for the caller.
    pub fn tell(&self, call: Call) {
        let _ = self.runtime.send(Request { id: UNHEEDED, call });
    }

    /// Whether or not this comes in time, the reply that counts is the one to the request itself.
    pub fn cancel(&self, id: RequestId) {
        self.tell(Call::Cancel(id));
    }

    /// Tries once. A try that finds nothing is when a process that never waits hears from the agent.
    #[inline]
    pub fn poll<T>(&self, attempt: impl FnOnce() -> Result<Option<T>>) -> Result<Option<T>> {
        let outcome = attempt();
        if matches!(outcome, Ok(None) | Err(Error::QueueEmpty)) {
            self.check_open()?;
            self.runtime.pause();
            self.take_messages()?;
        }
        outcome
    }

    /// Tries until `attempt` finds something: at first without a break, then after each interrupt.
    pub fn block<T>(
        &self,
        timeout: Option<Duration>,
        mut attempt: impl FnMut() -> Result<Option<T>>,
    ) -> Result<T> {
        if let Some(found) = self.poll(&mut attempt)? {
            return Ok(found);
        }
        let start = self.runtime.now();
        let deadline = timeout.and_then(|timeout| start.checked_add(timeout));
        loop {
            let seen = self.runtime.events();
            let alive = self.take_messages().and_then(|()| self.check_open());
            if let Some(found) = attempt()? {
                return Ok(found);
            }
            alive?;
            let now = self.runtime.now();
            if deadline.is_some_and(|due| now >= due) {
                return Err(Error::Timeout);
            } else if now < start + SPIN {
                self.runtime.pause();
            } else {
                self.runtime.write_doorbell(doorbell::ARM, &[0]);
                self.runtime.wait(seen, deadline);
            }
        }
    }

    /// Maps pages at IOVAs that it reserves, and gives the first of those.
    ///
    /// # Safety
    /// The pages must stay allocated for as long as the card has a reason to touch them.
    pub unsafe fn map(&self, mapping: Mapping) -> Result<Iova> {
        let iova =
            answer!(self.call(Call::Reserve(mapping.bytes))?, Answer::Reserved(iova) => iova);
        // SAFETY: the caller vouches for the pages.
        match unsafe { self.runtime.map(Mapping { iova, ..mapping }) } {
            Ok(()) => Ok(iova),
            Err(cause) => self.release(iova).and(Err(Error::pin(cause))),
        }
    }

    pub fn release(&self, iova: Iova) -> Result<()> {
        self.call(Call::Release(iova)).map(drop)
    }

    /// Asks the agent to put a mapping to use, and releases that if it refuses.
    pub fn call_or_release(&self, call: Call, iova: Iova) -> Result<Answer> {
        (self.call(call)).or_else(|error| self.release(iova).and(Err(error)))
    }

    /// Allocates and maps a slab, or the ring of a completion queue.
    pub fn allocate(&self, bytes: usize) -> Result<Rings> {
        let memory = Arc::new(DmaBuffer::new(bytes).map_err(Error::pin)?);
        // SAFETY: the card touches rings only for a pool or a running VI. `store` keeps a slab while
        // it holds a ring, and `vis` keeps a VI, with its completion queues, until it has stopped.
        let iova = unsafe { self.map(memory.mapping(Iova::default())) }?;
        Ok(Rings { memory, iova })
    }

    /// Frees everything on the card, and touches no descriptor.
    pub fn close(&self) {
        if self.closed.swap(true, Ordering::AcqRel) {
            return;
        }
        // A call that is making something ends first, and those that follow are refused.
        drop(self.turn());
        let vis = std::mem::take(&mut *lock(&self.vis));
        vis.values().for_each(Vi::abandon);
        self.regions.change(Regions::clear);
        // The rings may go only once the card has stopped, and a card can outlive its agent.
        let rings = ManuallyDrop::new((vis, self.store.close()));
        if (self.send(Call::Close).and_then(|id| self.finish(id, None))).is_ok() {
            drop(ManuallyDrop::into_inner(rings));
        }
        self.stop_provider();
    }

    #[inline]
    pub fn check_open(&self) -> Result<()> {
        match self.closed.load(Ordering::Acquire) {
            false => Ok(()),
            true => Err(Error::CLOSED),
        }
    }
}

/// The mapped memory of a slab or a completion queue.
#[derive(Debug)]
pub(super) struct Rings {
    pub memory: Arc<DmaBuffer>,
    pub iova: Iova,
}
