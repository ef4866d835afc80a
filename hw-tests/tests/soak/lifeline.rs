//! What ties a process to its node. Cutting it kills the process, and the library has no say.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use viaduct_driver::memory::work_ring_bytes;
use viaduct_driver::protocol::{Call, Message, Request, RingSpec};
use viaduct_driver::runtime::{self, Gone, Join};
use viaduct_driver::{Mapping, Runtime};
use viaduct_sim::Context;
use vipl::raw::Nic;

#[derive(Default)]
pub struct Lifeline {
    runtime: Mutex<Option<Arc<dyn Runtime>>>,
    /// The IOVAs of all that the process has ever mapped for its card, and the first's address.
    mapped: Mutex<Vec<(Range<u64>, u64)>>,
    /// The addresses of the rings of the VI or pool that it made last.
    rings: Mutex<Vec<Range<u64>>>,
}

impl Lifeline {
    pub fn open(context: &Context, node: usize) -> (Nic, Arc<Self>) {
        let lifeline = Arc::new(Self::default());
        let share = lifeline.clone();
        context.open_on(node);
        runtime::wrap_thread(move |runtime| {
            *share.runtime.lock().unwrap() = Some(runtime.into());
            Ok(Box::new(Tether(share.clone())))
        });
        (Nic::open("/dev/via_eth0").unwrap(), lifeline)
    }

    /// Closes the channel to the agent, as soon as the library's own thread has woken.
    pub fn cut(&self) {
        let runtime = self.runtime.lock().unwrap().take();
        runtime.inspect(|runtime| runtime.wake());
    }

    /// Waits for the card's next write to the node, or for a short time.
    pub fn pause(&self) {
        let _ = self.runtime().map(|runtime| runtime.pause());
    }

    /// The ring of the pool that has just been made; or a VI's send ring, and then any receive ring.
    pub fn take_rings(&self) -> Vec<Range<u64>> {
        std::mem::take(&mut self.rings.lock().unwrap())
    }

    fn note_rings(&self, rings: impl IntoIterator<Item = RingSpec>) {
        let mapped = self.mapped.lock().unwrap();
        let locate = |RingSpec { iova, log_depth }| {
            let latest = mapped.iter().rfind(|(iovas, _)| iovas.contains(&iova.0));
            let (iovas, address) = latest.expect("a ring is mapped");
            let start = address + (iova.0 - iovas.start);
            start..start + work_ring_bytes(log_depth) as u64
        };
        *self.rings.lock().unwrap() = rings.into_iter().map(locate).collect();
    }

    fn runtime(&self) -> Result<Arc<dyn Runtime>, Gone> {
        self.runtime.lock().unwrap().clone().ok_or(Gone)
    }
}

struct Tether(Arc<Lifeline>);

impl Runtime for Tether {
    fn now(&self) -> Duration {
        self.0.runtime().map_or(Duration::ZERO, |it| it.now())
    }

    fn events(&self) -> u64 {
        self.0.runtime().map_or(u64::MAX, |it| it.events())
    }

    fn wake(&self) {
        let _ = self.0.runtime().map(|it| it.wake());
    }

    fn wait(&self, seen: u64, deadline: Option<Duration>) {
        let _ = self.0.runtime().map(|it| it.wait(seen, deadline));
    }

    fn doze(&self, seen: u64, deadline: Option<Duration>) {
        let _ = self.0.runtime().map(|it| it.doze(seen, deadline));
    }

    fn spawn(&self, body: Box<dyn Fn() + Send>) -> io::Result<Join> {
        self.0.runtime().map_err(io::Error::other)?.spawn(body)
    }

    /// An empty poll takes no time, so that a program sees all its queues at one instant.
    fn pause(&self) {}

    fn write_doorbell(&self, offset: u32, words: &[u64]) {
        let _ = self.0.runtime().map(|it| it.write_doorbell(offset, words));
    }

    unsafe fn map(&self, mapping: Mapping) -> io::Result<()> {
        let iovas = mapping.iova.0..mapping.iova.0 + mapping.bytes;
        self.0.mapped.lock().unwrap().push((iovas, mapping.address));
        // SAFETY: the caller promises the same.
        unsafe { self.0.runtime().map_err(io::Error::other)?.map(mapping) }
    }

    fn send(&self, request: Request) -> Result<(), Gone> {
        match &request.call {
            Call::CreatePool(pool) => self.0.note_rings([pool.ring]),
            Call::CreateVi(vi) => {
                (self.0).note_rings([vi.send.ring].into_iter().chain(vi.receive.ring));
            }
            _ => {}
        }
        self.0.runtime()?.send(request)
    }

    fn receive(&self) -> Result<Option<Message>, Gone> {
        self.0.runtime()?.receive()
    }
}
