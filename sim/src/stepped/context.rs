//! What a task can do besides calling the library.

use super::runtime::SteppedRuntime;
use super::scheduler::{Scheduler, Stopped, Wait};
use super::{Body, lock};
use crate::Cluster;
use crate::world::NEVER_NS;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use viaduct_driver::Agent;
use viaduct_driver::agent::Usage;

/// A task's view of its run.
pub struct Context {
    scheduler: Arc<Scheduler>,
    node: usize,
}

impl Context {
    pub(super) fn new(scheduler: Arc<Scheduler>, node: usize) -> Self {
        Self { scheduler, node }
    }

    /// The whole life of a task's thread.
    pub(super) fn run(self, task: usize, body: Body) {
        self.open_on(self.node);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            self.scheduler.enter(task);
            body(&self);
            self.scheduler.leave(task);
        }));
        if let Some(panic) = outcome.err().filter(|panic| !panic.is::<Stopped>()) {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            let message = text.unwrap_or("with no message").to_owned();
            self.scheduler.fail_task(task, message);
        }
    }

    /// The node that the task runs on.
    pub fn node(&self) -> usize {
        self.node
    }

    /// Puts the NIC handles that this task opens from now on on another node, or back on its own.
    pub fn open_on(&self, node: usize) {
        let scheduler = self.scheduler.clone();
        viaduct_driver::runtime::bind_thread(move || SteppedRuntime::open(&scheduler, node));
    }

    /// What the clients of a node's agent hold, while it has an agent.
    pub fn usage(&self, node: usize) -> Option<Usage> {
        self.scheduler.state().world.agent(node).map(Agent::usage)
    }

    /// The run's seed, from which a task should draw its own random choices.
    pub fn seed(&self) -> u64 {
        self.with_cluster(|cluster| cluster.seed())
    }

    /// Simulated nanoseconds since reset.
    pub fn now_ns(&self) -> u64 {
        self.scheduler.state().now_ns()
    }

    /// See [`Cluster::card_cycles`].
    pub fn card_cycles(&self) -> u64 {
        self.with_cluster(|cluster| cluster.card_cycles())
    }

    /// The CPU time that the tasks, the library's threads and the agents of all nodes have taken
    /// since this was first called. It leaves out the simulation that runs while they all wait, and
    /// the passing of turns between them.
    pub fn software_cpu_time(&self) -> Duration {
        self.scheduler.state().world.cluster().meter.read()
    }

    /// Waits for this much simulated time, rounded up to whole cycles.
    pub fn sleep_ns(&self, duration_ns: u64) {
        let state = self.scheduler.state();
        let deadline = state.now_ns().saturating_add(duration_ns);
        self.scheduler.block(state, Wait::Sleep, deadline);
    }

    /// Waits as an empty poll of the library does: until a write has reached this node's memory,
    /// or for a short time. It is for a task that watches memory itself.
    pub fn pause(&self) {
        self.scheduler.pause(self.node);
    }

    /// Waits until every task of the run has called this as often as this one.
    pub fn barrier(&self) {
        let mut state = self.scheduler.state();
        state.barrier_calls += 1;
        let complete = state.barrier_calls.next_multiple_of(state.programs);
        state.signals += 1;
        while state.barrier_calls < complete {
            let wait = Wait::Signal(state.signals, "waits at the barrier");
            self.scheduler.block(state, wait, NEVER_NS);
            state = self.scheduler.state();
        }
    }

    /// Reads one of [`counter`](viaduct_abi::counters::counter) on any node. All tasks and agents
    /// stand still for the time of that register read.
    pub fn counter(&self, node: usize, counter: usize) -> u64 {
        match self.with_cluster(|cluster| cluster.counter(node, counter)) {
            Ok(value) => value,
            Err(error) => self.scheduler.stop(error),
        }
    }

    /// Starts the agent of `node` anew, once its card has been [reset](Cluster::reset) in any way.
    /// The NIC handles that were open there find that their agent has gone.
    pub fn replace_agent(&self, node: usize) {
        let outcome = self.scheduler.state().world.replace_agent(node);
        if let Err(error) = outcome {
            self.scheduler.stop(error);
        }
    }

    /// Resets the function of `node` and ends its agent, so that a task can drive the function
    /// itself. It has no agent until [`replace_agent`](Self::replace_agent).
    pub fn stop_agent(&self, node: usize) {
        let outcome = self.scheduler.state().world.stop_agent(node);
        if let Err(error) = outcome {
            self.scheduler.stop(error);
        }
    }

    /// Gives `action` the hardware, for instance to [`inject`](Cluster::inject) a frame. It must
    /// call neither the library nor this context.
    pub fn with_cluster<T>(&self, action: impl FnOnce(&mut Cluster) -> T) -> T {
        action(&mut self.scheduler.state().world.cluster())
    }
}

/// Carries values between tasks, out of band and in no simulated time.
pub struct Channel<T>(Mutex<VecDeque<T>>);

impl<T> Channel<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    /// Adds a value, without waiting.
    pub fn send(&self, context: &Context, value: T) {
        lock(&self.0).push_back(value);
        context.scheduler.state().signals += 1;
    }

    /// Waits for the oldest value.
    pub fn receive(&self, context: &Context) -> T {
        loop {
            if let Some(value) = lock(&self.0).pop_front() {
                return value;
            }
            let state = context.scheduler.state();
            let wait = Wait::Signal(state.signals, "waits on a channel");
            context.scheduler.block(state, wait, NEVER_NS);
        }
    }
}

impl<T> Default for Channel<T> {
    fn default() -> Self {
        Self::new()
    }
}
