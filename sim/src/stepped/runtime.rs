//! What stands behind a NIC handle in a stepped run.

use super::background;
use super::scheduler::{Scheduler, State, Wait};
use crate::world::map_local;
use crate::world::{ClientId, nanoseconds};
use std::io;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;
use viaduct_abi::doorbells::page_offset;
use viaduct_driver::protocol::{Message, Request};
use viaduct_driver::runtime::{Gone, Join, OpenError};
use viaduct_driver::{Mapping, Runtime};

pub(super) struct SteppedRuntime {
    scheduler: Arc<Scheduler>,
    client: ClientId,
}

impl SteppedRuntime {
    pub fn open(scheduler: &Arc<Scheduler>, node: usize) -> Result<Box<dyn Runtime>, OpenError> {
        let client = scheduler.state().world.connect(node)?;
        Ok(Box::new(Self {
            scheduler: scheduler.clone(),
            client,
        }))
    }

    /// The state of a run that goes on, and in which this handle's agent does.
    fn live(&self) -> Result<MutexGuard<'_, State>, Gone> {
        let state = self.scheduler.state();
        if state.has_ended() || !state.world.serves(self.client) {
            return Err(Gone);
        }
        Ok(state)
    }
}

impl Runtime for SteppedRuntime {
    fn now(&self) -> Duration {
        Duration::from_nanos(self.scheduler.state().now_ns())
    }

    fn events(&self) -> u64 {
        let state = self.scheduler.state();
        state.world.events(self.client) + u64::from(state.has_ended())
    }

    fn wake(&self) {
        self.scheduler.state().world.wake(self.client);
    }

    fn wait(&self, seen: u64, deadline: Option<Duration>) {
        if let Ok(state) = self.live() {
            let wait = Wait::Event(self.client, seen);
            self.scheduler.block(state, wait, nanoseconds(deadline));
        }
    }

    fn doze(&self, seen: u64, deadline: Option<Duration>) {
        if let Ok(state) = self.live()
            && state.world.events(self.client) == seen
        {
            let wait = Wait::Alert(self.client, state.world.alerts(self.client));
            self.scheduler.block(state, wait, nanoseconds(deadline));
        }
    }

    fn spawn(&self, body: Box<dyn Fn() + Send>) -> io::Result<Join> {
        background::spawn(&self.scheduler, self.client.node, body)
    }

    fn pause(&self) {
        self.scheduler.pause(self.client.node);
    }

    fn write_doorbell(&self, offset: u32, words: &[u64]) {
        let state = self.scheduler.state();
        // The page may be another client's by now.
        if !state.world.serves(self.client) {
            return;
        }
        let mut cluster = state.world.cluster();
        let offsets = (page_offset(self.client.page.0) + offset..).step_by(8);
        for (offset, word) in offsets.zip(words) {
            cluster.write_register(self.client.node, offset, *word);
        }
    }

    unsafe fn map(&self, mapping: Mapping) -> io::Result<()> {
        let state = self.scheduler.state();
        if !state.world.serves(self.client) {
            return Err(io::Error::other(Gone));
        }
        // SAFETY: the caller promises the same.
        unsafe { map_local(&mut state.world.cluster(), self.client.node, mapping) }
    }

    fn send(&self, request: Request) -> Result<(), Gone> {
        self.live()?.world.request(self.client, request);
        Ok(())
    }

    fn receive(&self) -> Result<Option<Message>, Gone> {
        Ok(self.live()?.world.take_message(self.client))
    }
}

impl Drop for SteppedRuntime {
    fn drop(&mut self) {
        if let Ok(mut state) = self.live() {
            state.world.disconnect(self.client);
        }
    }
}
