//! A way round the library, to the rings and the doorbell page of a NIC handle.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use viaduct_abi::doorbells::doorbell;
use viaduct_abi::queues::WorkEntry;
use viaduct_driver::protocol::{Call, Message, Request};
use viaduct_driver::runtime::{self, Gone, Join};
use viaduct_driver::{Mapping, Runtime};
use vipl::raw::Nic;

#[derive(Clone)]
pub struct Spy(Arc<Shared>);

struct Shared {
    runtime: Box<dyn Runtime>,
    /// Those that have not been released.
    mappings: Mutex<Vec<Mapping>>,
    is_muffled: AtomicBool,
}

impl Spy {
    /// Opens a NIC handle that is spied on. The task can open no other afterwards.
    pub fn open() -> (Nic, Self) {
        let spy = Self(Arc::new(Shared {
            runtime: runtime::open().unwrap(),
            mappings: Mutex::default(),
            is_muffled: AtomicBool::new(false),
        }));
        let copy = Mutex::new(Some(spy.clone()));
        runtime::bind_thread(move || Ok(Box::new(copy.lock().unwrap().take().unwrap())));
        (Nic::open("/dev/via_eth0").unwrap(), spy)
    }

    /// Leaves what has been mapped so far out of the search for entries.
    pub fn forget_mappings(&self) {
        self.0.mappings.lock().unwrap().clear();
    }

    /// While this is on, the library's pushes and send doorbells go nowhere.
    pub fn muffle(&self, on: bool) {
        self.0.is_muffled.store(on, Ordering::Relaxed);
    }

    pub fn ring(&self, offset: u32, words: &[u64]) {
        self.0.runtime.write_doorbell(offset, words);
    }

    /// Changes the ring entry that names a descriptor, and gives the result.
    pub fn edit_entry(&self, descriptor: u64, edit: impl FnOnce(&mut WorkEntry)) -> WorkEntry {
        let mappings = self.0.mappings.lock().unwrap();
        let slots = (mappings.iter())
            .flat_map(|it| (it.address..it.address + it.bytes).step_by(WorkEntry::BYTES));
        // SAFETY: the library keeps a ring until it has released it, and the cards stand still
        // while a task runs.
        let mut slots = slots.map(|slot| unsafe { &mut *(slot as *mut [u8; WorkEntry::BYTES]) });
        let slot = slots.find(|slot| slot[8..16] == descriptor.to_le_bytes());
        let slot = slot.expect("the descriptor is in a ring");
        let mut entry = WorkEntry::from_bytes(slot);
        edit(&mut entry);
        *slot = entry.to_bytes();
        entry
    }
}

impl Runtime for Spy {
    fn now(&self) -> Duration {
        self.0.runtime.now()
    }

    fn events(&self) -> u64 {
        self.0.runtime.events()
    }

    fn wake(&self) {
        self.0.runtime.wake();
    }

    fn wait(&self, seen: u64, deadline: Option<Duration>) {
        self.0.runtime.wait(seen, deadline);
    }

    fn doze(&self, seen: u64, deadline: Option<Duration>) {
        self.0.runtime.doze(seen, deadline);
    }

    fn spawn(&self, body: Box<dyn Fn() + Send>) -> io::Result<Join> {
        self.0.runtime.spawn(body)
    }

    fn pause(&self) {
        self.0.runtime.pause();
    }

    fn write_doorbell(&self, offset: u32, words: &[u64]) {
        let is_for_sends = offset == doorbell::SEND || offset >= doorbell::PUSH;
        if !(is_for_sends && self.0.is_muffled.load(Ordering::Relaxed)) {
            self.ring(offset, words);
        }
    }

    unsafe fn map(&self, mapping: Mapping) -> io::Result<()> {
        self.0.mappings.lock().unwrap().push(mapping);
        // SAFETY: the caller promises the same.
        unsafe { self.0.runtime.map(mapping) }
    }

    fn send(&self, request: Request) -> Result<(), Gone> {
        if let Call::Release(iova) = request.call {
            (self.0.mappings.lock().unwrap()).retain(|mapping| mapping.iova != iova);
        }
        self.0.runtime.send(request)
    }

    fn receive(&self) -> Result<Option<Message>, Gone> {
        self.0.runtime.receive()
    }
}
