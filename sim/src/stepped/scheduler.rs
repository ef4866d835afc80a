//! Decides which task runs, and runs the simulation when none can.

use super::{INTERRUPTED, Report, lock};
use crate::world::{ClientId, NEVER_NS, World};
use crate::{Error, Failure};
use std::cell::Cell;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

/// An empty poll waits at most this long,
const PAUSE_NS: u64 = 1000;
/// or this share of the time that its task has already polled in vain, if that is longer. So a
/// task that spins through a long time-out costs few switches. Any news still wakes it at once.
const PAUSE_DIVISOR: u64 = 16;
const LONGEST_PAUSE_NS: u64 = 1_000_000;

/// Busy cards run at most this long between two checks of the limits.
const SLICE_NS: u64 = 100_000;

/// An agent's deadline that is nearer than this only ends a batch of its work, as a round of probes
/// may be, and is no time-out.
const BATCH_NS: u64 = 100_000;

thread_local! {
    /// The task that this thread runs.
    static TASK: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Unwinds a task whose run has failed, or has ended without it.
pub(super) struct Stopped;

impl Stopped {
    /// Unlike a panic this prints nothing, so the cause is the only message.
    fn unwind() -> ! {
        std::panic::resume_unwind(Box::new(Self))
    }
}

/// What a task waits for, besides a time.
#[derive(Clone, Copy)]
pub(super) enum Wait {
    Start,
    Sleep,
    /// For the event count of a NIC handle to differ from this.
    Event(ClientId, u64),
    /// Likewise for its count of the events that end a doze.
    Alert(ClientId, u64),
    /// For [`State::news`] of its node to differ from this.
    Poll(usize, u64),
    /// For [`State::signals`] to differ from this. The text says why.
    Signal(u64, &'static str),
}

struct Task {
    node: usize,
    /// With its deadline. A task that runs or has ended has none.
    wait: Option<(Wait, u64)>,
    /// The time of the first of its polls that saw the news that its last one did, and that news.
    polling_since: Option<(u64, u64)>,
    /// Signalled when its turn comes or the run ends.
    turn: Arc<Condvar>,
    returned: bool,
}

impl Task {
    fn new(node: usize) -> Self {
        Self {
            node,
            wait: Some((Wait::Start, NEVER_NS)),
            polling_since: None,
            turn: Arc::default(),
            returned: false,
        }
    }
}

pub(super) struct State {
    pub world: World,
    /// Counts what tasks have told one another out of band.
    pub signals: u64,
    /// Counts the calls of the barrier.
    pub barrier_calls: usize,
    /// Set once the run has failed. The cards are not clocked after that.
    error: Option<Error>,
    /// The number of tasks that the run was given. They come first, and the library's follow.
    pub programs: usize,
    /// Set once all of those have returned.
    complete: bool,
    tasks: Vec<Task>,
    running: Option<usize>,
    /// The latest time at which a task ran, or for which an agent has set a time-out.
    stirred_ns: u64,
    random: fastrand::Rng,
}

impl State {
    pub fn now_ns(&self) -> u64 {
        self.world.cluster().now_ns()
    }

    /// Whether the run has failed, or every program has returned.
    pub fn has_ended(&self) -> bool {
        self.error.is_some() || self.complete
    }

    /// Adds a task that the run does not wait for, unless the run has ended.
    pub fn add_background_task(&mut self, node: usize) -> Option<usize> {
        if self.has_ended() {
            return None;
        }
        let spare = (self.programs..self.tasks.len()).find(|task| self.tasks[*task].returned);
        match spare {
            Some(task) => self.tasks[task] = Task::new(node),
            None => self.tasks.push(Task::new(node)),
        }
        Some(spare.unwrap_or(self.tasks.len() - 1))
    }

    fn notify_all(&self) {
        self.tasks.iter().for_each(|task| task.turn.notify_one());
    }

    fn news(&self, node: usize) -> u64 {
        self.world.activity(node) + self.signals
    }

    fn is_ready(&self, task: &Task, now: u64) -> bool {
        task.wait.is_some_and(|(wait, deadline)| {
            let happened = match wait {
                Wait::Start => true,
                Wait::Sleep => false,
                Wait::Event(client, seen) => self.world.events(client) != seen,
                Wait::Alert(client, seen) => self.world.alerts(client) != seen,
                Wait::Poll(node, seen) => self.news(node) != seen,
                Wait::Signal(seen, _) => self.signals != seen,
            };
            happened || deadline <= now
        })
    }

    fn ready_tasks(&self, now: u64) -> impl Iterator<Item = usize> {
        (0..self.tasks.len()).filter(move |task| self.is_ready(&self.tasks[*task], now))
    }

    /// Runs the simulation until a task is ready, and picks one. Gives `None` once the programs
    /// have returned.
    fn next_task(&mut self) -> Result<Option<usize>, Error> {
        self.stirred_ns = self.stirred_ns.max(self.now_ns());
        loop {
            self.world.deliver()?;
            if self.tasks[..self.programs].iter().all(|task| task.returned) {
                return Ok(None);
            }
            let now = self.now_ns();
            if let count @ 1.. = self.ready_tasks(now).count() {
                let choice = self.random.usize(..count);
                return Ok(self.ready_tasks(now).nth(choice));
            }
            if self.world.has_undelivered() {
                continue;
            }
            let deadlines = self.tasks.iter().filter_map(|task| Some(task.wait?.1));
            match deadlines.min() {
                Some(deadline) => {
                    let agents_ns = self.agents_deadline_ns();
                    self.advance(deadline.min(agents_ns))?;
                }
                None => return Ok(None),
            }
        }
    }

    /// When an agent next has to run. Probes count only until they have found all in order since
    /// anything else last happened. So a long sleep is still a jump, and a deadlock still ends the run.
    fn agents_deadline_ns(&mut self) -> u64 {
        let deadline = self.world.deadline_ns();
        if (self.now_ns() + BATCH_NS..NEVER_NS).contains(&deadline) {
            self.stirred_ns = self.stirred_ns.max(deadline);
        }
        deadline.min(self.world.next_check_ns(self.stirred_ns))
    }

    /// Runs the cluster until something reaches a host, but not beyond `deadline`.
    fn advance(&self, deadline: u64) -> Result<(), Error> {
        if INTERRUPTED.load(Ordering::Relaxed) {
            return Err(Error::Interrupted);
        }
        let mut cluster = self.world.cluster();
        let (now, config) = (cluster.now_ns(), cluster.config());
        let next = cluster.next_event_ns().unwrap_or(NEVER_NS).min(deadline);
        let spent = next > config.time_limit_ns || cluster.card_cycles() > config.cycle_limit;
        if next == NEVER_NS || spent {
            let waiting = self.describe_waits();
            return Err(cluster.error(match next {
                NEVER_NS => Failure::Deadlock { waiting },
                _ => Failure::Limit { waiting },
            }));
        }
        cluster.run_until_arrival(deadline.clamp(now + 1, next.max(now).saturating_add(SLICE_NS)))
    }

    fn describe_waits(&self) -> String {
        let describe = |(index, task): (usize, &Task)| {
            let what = match task.wait?.0 {
                Wait::Start => "has not started",
                Wait::Sleep => "sleeps",
                Wait::Event(..) => "waits for its card or its agent",
                Wait::Alert(..) => return None,
                Wait::Poll(..) => "polls",
                Wait::Signal(_, what) => what,
            };
            Some(format!("task {index} on node{} {what}", task.node))
        };
        let waits: Vec<_> = self.tasks.iter().enumerate().filter_map(describe).collect();
        waits.join(" and ")
    }
}

pub(super) struct Scheduler {
    state: Mutex<State>,
    /// The threads of the library's tasks.
    pub background: Mutex<Vec<JoinHandle<()>>>,
}

impl Scheduler {
    /// There is one task for each of `nodes`.
    pub fn new(world: World, nodes: impl Iterator<Item = usize>) -> Self {
        let tasks: Vec<_> = nodes.map(Task::new).collect();
        let random = fastrand::Rng::with_seed(!world.cluster().seed());
        Self {
            background: Mutex::default(),
            state: Mutex::new(State {
                world,
                signals: 0,
                barrier_calls: 0,
                error: None,
                programs: tasks.len(),
                complete: false,
                tasks,
                running: None,
                stirred_ns: 0,
                random,
            }),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Lets the first task run.
    pub fn start(&self) {
        self.hand_over(&mut self.state());
    }

    /// Makes this thread that of `task`, and waits for its first turn.
    pub fn enter(&self, task: usize) {
        TASK.set(Some(task));
        self.await_turn(self.state(), task);
    }

    /// Passes the turn on from a task that has returned.
    pub fn leave(&self, task: usize) {
        let mut state = self.state();
        state.tasks[task].returned = true;
        self.hand_over(&mut state);
    }

    /// Lets other tasks and time go on, until `wait` is over or the time is `deadline`.
    pub fn block(&self, mut state: MutexGuard<State>, wait: Wait, deadline: u64) {
        let task = current_task();
        if std::thread::panicking() {
            if state.complete {
                return;
            }
            // The task is freeing its buffers, so the cards must not run again.
            drop(state);
            return self.fail_task(task, String::new());
        }
        if !matches!(wait, Wait::Poll(..)) {
            state.tasks[task].polling_since = None;
        }
        state.tasks[task].wait = Some((wait, deadline));
        self.hand_over(&mut state);
        self.await_turn(state, task);
    }

    /// Blocks a task whose poll of `node` has found nothing.
    pub fn pause(&self, node: usize) {
        let mut state = self.state();
        let (now, news) = (state.now_ns(), state.news(node));
        let task = &mut state.tasks[current_task()];
        let streak = task.polling_since.filter(|(_, seen)| *seen == news);
        let (since, _) = *task.polling_since.insert(streak.unwrap_or((now, news)));
        let pause = ((now - since) / PAUSE_DIVISOR).clamp(PAUSE_NS, LONGEST_PAUSE_NS);
        self.block(state, Wait::Poll(node, news), now + pause);
    }

    /// Fails the run, and unwinds the task that calls this.
    pub fn stop(&self, error: Error) -> ! {
        self.state().error.get_or_insert(error);
        self.state().notify_all();
        Stopped::unwind()
    }

    /// Fails the run for a panic, whose message may be known only in a second call.
    pub fn fail_task(&self, task: usize, message: String) {
        let mut state = self.state();
        let node = state.tasks[task].node;
        let error = |message| {
            let failure = Failure::Panic {
                task,
                node,
                message,
            };
            state.world.cluster().error(failure)
        };
        if state.error.is_none() || state.error == Some(error(String::new())) {
            state.error = Some(error(message));
        }
        state.notify_all();
    }

    /// The outcome, once every thread has ended.
    pub fn finish(&self) -> Result<Report, Error> {
        let state = self.state();
        let mut cluster = state.world.cluster();
        let written = cluster.finish();
        state.error.clone().map_or(written, Err)?;
        Ok(Report {
            time_ns: cluster.now_ns(),
            card_cycles: cluster.card_cycles(),
        })
    }

    fn hand_over(&self, state: &mut State) {
        state.world.cluster().meter.stop();
        let next = match state.error.clone() {
            None => state.next_task(),
            Some(error) => Err(error),
        };
        match next {
            Ok(Some(task)) => {
                state.running = Some(task);
                if Some(task) != TASK.get() {
                    state.tasks[task].turn.notify_one();
                }
                return;
            }
            Ok(None) => state.complete = true,
            Err(error) => state.error = Some(error),
        }
        state.notify_all();
    }

    fn await_turn(&self, state: MutexGuard<State>, task: usize) {
        let waits = |state: &mut State| state.running != Some(task) && !state.has_ended();
        let turn = state.tasks[task].turn.clone();
        let state = turn.wait_while(state, waits);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        state.tasks[task].wait = None;
        if state.has_ended() {
            drop(state);
            Stopped::unwind();
        }
        state.world.cluster().meter.start();
    }
}

fn current_task() -> usize {
    let task = TASK.get();
    task.expect("in a stepped run only a task can wait; start this thread with `Stepped::spawn`")
}
