//! What ties a process to its node. Cutting it kills the process, and the library has no say.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use viaduct_driver::protocol::{Message, Request};
use viaduct_driver::runtime::{self, Gone, Join};
use viaduct_driver::{Mapping, Runtime};
use viaduct_sim::Context;
use vipl::raw::Nic;

#[derive(Default)]
pub struct Lifeline {
    runtime: Mutex<Option<Arc<dyn Runtime>>>,
    /// The addresses of all that the process has mapped for its card.
    mapped: Mutex<Vec<Range<u64>>>,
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

    pub fn mapped(&self) -> Vec<Range<u64>> {
        self.mapped.lock().unwrap().clone()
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
        let addresses = mapping.address..mapping.address + mapping.bytes;
        self.0.mapped.lock().unwrap().push(addresses);
        // SAFETY: the caller promises the same.
        unsafe { self.0.runtime().map_err(io::Error::other)?.map(mapping) }
    }

    fn send(&self, request: Request) -> Result<(), Gone> {
        self.0.runtime()?.send(request)
    }

    fn receive(&self) -> Result<Option<Message>, Gone> {
        self.0.runtime()?.receive()
    }
}
