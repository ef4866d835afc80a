//! Stepped mode: a cluster, its agents and its programs in one process, under one seed.
//!
//! Each host task has a thread, but only one of them runs at a time, and simulated time passes
//! only while all of them wait. The thread that waits last runs the simulation itself, so there is
//! a switch of threads only when the next task to run is another one.

mod background;
mod context;
mod runtime;
mod scheduler;

pub use context::{Channel, Context};

use crate::world::{World, lock};
use crate::{Cluster, Config, Error};
use scheduler::Scheduler;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// Room for programs that keep buffers on their stack, as on a process's main thread.
const STACK_BYTES: usize = 8 << 20;

/// The runs of this process that are under way, and whether they are to end.
static RUNS: AtomicUsize = AtomicUsize::new(0);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

type Body<'a> = Box<dyn FnOnce(&Context) + Send + 'a>;

/// A run that is being put together.
///
/// ```no_run
/// use viaduct_sim::{Channel, Config, Stepped};
///
/// let channel = Channel::new();
/// let mut run = Stepped::new(Config::default())?;
/// run.spawn(0, |context| {
///     context.sleep_ns(1000);
///     channel.send(context, "ready");
/// });
/// let listener = run.spawn(1, |context| channel.receive(context));
/// run.run()?;
/// assert_eq!(listener.result(), "ready");
/// # Ok::<(), viaduct_sim::Error>(())
/// ```
pub struct Stepped<'a> {
    world: World,
    /// Each task's node and code.
    tasks: Vec<(usize, Body<'a>)>,
}

/// Where a task leaves its result.
pub struct Task<T>(Arc<Mutex<Option<T>>>);

impl<T> Task<T> {
    /// What the task returned.
    ///
    /// # Panics
    ///
    /// Unless [`Stepped::run`] has succeeded.
    pub fn result(self) -> T {
        lock(&self.0).take().expect("the task has run to its end")
    }
}

/// How long a run took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    pub time_ns: u64,
    /// See [`Cluster::card_cycles`].
    pub card_cycles: u64,
}

impl<'a> Stepped<'a> {
    /// Resets the cards and starts their agents.
    pub fn new(config: Config) -> Result<Self, Error> {
        Ok(Self {
            world: World::new(Cluster::new(config)?)?,
            tasks: Vec::new(),
        })
    }

    /// Runs `program` once on each node that has a rank, and returns the results in the order of the nodes.
    pub fn run_on_each<T: Send>(
        config: Config,
        program: impl Fn(&Context) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let nodes = 0..config.nodes;
        let mut run = Stepped::new(config)?;
        let tasks: Vec<_> = nodes.map(|node| run.spawn(node, &program)).collect();
        run.run()?;
        Ok(tasks.into_iter().map(Task::result).collect())
    }

    /// Gives `action` the hardware, for instance to [`intercept`](Cluster::intercept) frames.
    pub fn with_cluster<T>(&mut self, action: impl FnOnce(&mut Cluster) -> T) -> T {
        action(&mut self.world.cluster())
    }

    /// Adds a task. Each NIC handle that its thread opens is on the function of `node`.
    ///
    /// A task must wait only through the library and its [`Context`]: any other wait stops them all.
    ///
    /// # Panics
    ///
    /// If there is no such node.
    pub fn spawn<T: Send + 'a>(
        &mut self,
        node: usize,
        body: impl FnOnce(&Context) -> T + Send + 'a,
    ) -> Task<T> {
        let nodes = self.world.cluster().config().all_nodes();
        assert!(node < nodes, "there is no node{node} among {nodes} nodes");
        let result = Arc::new(Mutex::new(None));
        let task = Task(result.clone());
        let body = move |context: &Context| {
            let value = body(context);
            *lock(&result) = Some(value);
        };
        self.tasks.push((node, Box::new(body)));
        task
    }

    /// Has every run of this process, now or later, end with [`Error::Interrupted`]. Says whether
    /// one is under way. It is safe in a signal handler.
    pub fn interrupt() -> bool {
        INTERRUPTED.store(true, Ordering::SeqCst);
        RUNS.load(Ordering::SeqCst) > 0
    }

    /// Runs until every task has returned.
    ///
    /// A broken rule, a panic, a deadlock or a limit of the [`Config`] ends the run at once, and
    /// unwinds the other tasks. The capture, the log and the waves are complete either way.
    pub fn run(self) -> Result<Report, Error> {
        RUNS.fetch_add(1, Ordering::SeqCst);
        let nodes = self.tasks.iter().map(|(node, _)| *node);
        let scheduler = Arc::new(Scheduler::new(self.world, nodes));
        std::thread::scope(|scope| {
            for (task, (node, body)) in self.tasks.into_iter().enumerate() {
                let context = Context::new(scheduler.clone(), node);
                let thread = std::thread::Builder::new()
                    .name(format!("task {task} on node{node}"))
                    .stack_size(STACK_BYTES);
                let started = thread.spawn_scoped(scope, move || context.run(task, body));
                if let Err(error) = started {
                    scheduler.fail_task(task, format!("its thread could not start: {error}"));
                }
            }
            scheduler.start();
        });
        background::join_all(&scheduler);
        let report = scheduler.finish();
        RUNS.fetch_sub(1, Ordering::SeqCst);
        report
    }
}
