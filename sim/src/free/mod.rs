//! Free-running mode: a cluster and its agents, with a socket for each node that real processes
//! or a virtual machine attach to. One thread does it all, and sleeps while the cluster is idle.

mod cables;
mod process;
mod rest;
mod write_buffer;

pub(crate) use write_buffer::WriteBuffer;

use crate::vfio_user::Slot;
use crate::world::{NEVER_NS, World};
use crate::{Cluster, Config, Error, Frame, NetworkCounters, NodeAddress};
use cables::Cables;
use process::Process;
use rest::Rest;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use std::io;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use viaduct_driver::channel::Listener;

/// A busy cluster runs for this long between two looks at its sockets. That is less than a
/// doorbell takes to reach the card, and still enough that the looks cost little.
const SLICE_NS: u64 = 128;

/// A cluster that processes attach to. They find that their agent has gone once it is dropped.
pub struct FreeRunning {
    world: World,
    directory: PathBuf,
    time_scale: f64,
    /// The nodes that have agents, and their sockets.
    listeners: Vec<(usize, Listener)>,
    processes: Vec<Process>,
    /// The other nodes.
    slots: Vec<Slot>,
    cables: Cables,
    /// The time up to which interrupts have been handed on. Reading a register takes it further.
    delivered_ns: u64,
    /// Set while the cluster is idle.
    rest: Option<Rest>,
}

impl FreeRunning {
    /// Starts the cluster, and makes its sockets in `directory`, which the caller removes.
    ///
    /// A second of a VIPL time-out lasts `time_scale` seconds of wall-clock time.
    pub fn new(config: Config, directory: &Path, time_scale: f64) -> Result<Self, Error> {
        Self::with_guests(config, directory, time_scale, &[])
    }

    /// As [`new`](Self::new), but the nodes in `guests` have no agent, and their sockets offer the
    /// function itself by vfio-user. A guest is slow to answer, so `time_scale` then slows idle time too.
    pub fn with_guests(
        config: Config,
        directory: &Path,
        time_scale: f64,
        guests: &[usize],
    ) -> Result<Self, Error> {
        config.check()?;
        let paths = Self::sockets(&config, directory);
        let world = World::with_agents(Cluster::new(config)?, |node| !guests.contains(&node))?;
        let (mut listeners, mut slots) = (Vec::new(), Vec::new());
        for (node, path) in paths.iter().enumerate() {
            if guests.contains(&node) {
                slots.push(Slot::new(&mut world.cluster(), node, path)?);
            } else {
                let listener = Listener::bind(path).map_err(|error| unserved(directory, &error));
                listeners.push((node, listener?));
            }
        }
        Ok(Self {
            world,
            directory: directory.to_owned(),
            time_scale,
            listeners,
            processes: Vec::new(),
            slots,
            cables: Cables::new(directory, paths).map_err(|error| unserved(directory, &error))?,
            delivered_ns: 0,
            rest: None,
        })
    }

    /// The value of `VIADUCT_NIC` that opens the card of a rank, or the socket for its guest.
    pub fn socket(directory: &Path, node: usize) -> PathBuf {
        directory.join(NodeAddress::of(node).name)
    }

    /// Those of [all nodes](Config::all_nodes). One that has no rank is named as its node is.
    pub fn sockets(config: &Config, directory: &Path) -> Vec<PathBuf> {
        let socket = |node| match node < config.nodes {
            true => Self::socket(directory, node),
            false => directory.join(config.address(node).name),
        };
        (0..config.all_nodes()).map(socket).collect()
    }

    /// Runs until one of `watched` can be read or has closed, or until a card breaks a rule.
    pub fn run_until_readable(&mut self, watched: &[BorrowedFd]) -> Result<(), Error> {
        loop {
            let due_ns = self.plan();
            let sleep = match &self.rest {
                Some(rest) => rest.wait_for(due_ns, Instant::now()),
                None => Some(Duration::ZERO),
            };
            let ready = self.look(watched, sleep)?;
            let (watched, ready) = ready.split_at(watched.len());
            if watched.contains(&true) {
                return Ok(());
            }
            // Time catches up first, so that what woke the cluster happens at the present.
            self.advance(due_ns)?;

            let (guests, ready) = ready.split_at(self.slots.len());
            for (slot, ready) in self.slots.iter_mut().zip(guests) {
                slot.serve(&mut self.world.cluster(), *ready)?;
            }
            let (callers, ready) = ready.split_at(self.listeners.len());
            let (speakers, orders) = ready.split_at(self.processes.len());
            if orders.contains(&true) {
                self.change_cables()?;
            }
            self.serve(speakers);
            for ((node, listener), _) in self.listeners.iter().zip(callers).filter(|it| *it.1) {
                let peer = listener.accept();
                let peer = peer.map_err(|error| unserved(&self.directory, &error))?;
                self.processes
                    .extend(peer.map(|peer| Process::new(*node, peer)));
            }
        }
    }

    /// As [`Cluster::intercept`].
    pub fn intercept(
        &mut self,
        interceptor: impl FnMut(usize, Frame) -> Vec<Frame> + Send + 'static,
    ) {
        self.world.cluster().intercept(interceptor);
    }

    /// Whether the cluster was idle when it last ran.
    pub fn is_resting(&self) -> bool {
        self.rest.is_some()
    }

    /// What the links and the switch have done so far.
    pub fn network_counters(&self) -> NetworkCounters {
        self.world.cluster().network_counters()
    }

    /// Completes the capture, the log and the waves.
    pub fn finish(self) -> Result<(), Error> {
        self.world.cluster().finish()
    }

    /// Notes whether the cluster is idle, and returns when it next has something to do.
    fn plan(&mut self) -> u64 {
        let agents_ns = self.world.deadline_ns();
        let cluster = self.world.cluster();
        let card_ns = cluster.next_event_ns().unwrap_or(NEVER_NS);
        let due_ns = card_ns.min(agents_ns);
        let now_ns = cluster.now_ns();
        if !cluster.is_idle() || due_ns <= now_ns || self.delivered_ns < now_ns {
            self.rest = None;
        } else if self.rest.is_none() {
            let slowdown = match self.slots.is_empty() {
                true => 1.0,
                false => self.time_scale,
            };
            self.rest = Some(Rest::new(now_ns, Instant::now(), slowdown));
        }
        due_ns
    }

    /// Says which are ready of `watched`, the slots, the listeners, the processes and the sockets
    /// for cables, in that order.
    fn look(&self, watched: &[BorrowedFd], sleep: Option<Duration>) -> Result<Vec<bool>, Error> {
        let watched = watched.iter().map(|one| PollFd::new(one, PollFlags::IN));
        let slots = self.slots.iter().map(Slot::interest);
        let listeners = self.listeners.iter().map(|(_, one)| one.interest());
        let processes = self.processes.iter().map(Process::interest);
        let all = watched.chain(slots).chain(listeners).chain(processes);
        let mut all = Vec::from_iter(all.chain(self.cables.interests()));
        let sleep = sleep.and_then(|sleep| Timespec::try_from(sleep).ok());
        match poll(&mut all, sleep.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {
                Ok(all.iter().map(|one| !one.revents().is_empty()).collect())
            }
            Err(error) => Err(unserved(&self.directory, &error.into())),
        }
    }

    fn advance(&mut self, due_ns: u64) -> Result<(), Error> {
        let end_ns = match &self.rest {
            Some(rest) => rest.time_ns(Instant::now()).min(due_ns),
            None => self.world.cluster().now_ns() + SLICE_NS,
        };
        self.world.cluster().run_until(end_ns)?;
        self.delivered_ns = self.world.cluster().now_ns();
        self.world.deliver()
    }

    fn change_cables(&mut self) -> Result<(), Error> {
        (self.cables.accept()).map_err(|error| unserved(&self.directory, &error))?;
        self.cables.serve(|node, change| {
            cables::apply(&mut self.world.cluster(), node, change)?;
            if let Some(slot) = self.slots.iter().find(|slot| slot.node() == node) {
                slot.restore(&mut self.world.cluster())?;
            }
            // Whoever has asked finds the node's agent gone or back.
            self.world.deliver()
        })
    }

    /// Hears the processes that have spoken, tells all their news, and reclaims those that have gone.
    fn serve(&mut self, speakers: &[bool]) {
        let (world, mut speakers) = (&mut self.world, speakers.iter());
        self.processes.retain_mut(|process| {
            let spoke = speakers.next() == Some(&true);
            let lives = !process.is_orphaned(world)
                && (!spoke || process.hear(world, self.time_scale).is_ok());
            if !lives {
                process.leave(world);
            }
            lives
        });
        for process in &mut self.processes {
            // A socket that has closed is readable, so the next turn reclaims its process.
            let _ = process.tell(world);
        }
    }
}

fn unserved(directory: &Path, error: &io::Error) -> Error {
    Error::Socket {
        path: directory.to_owned(),
        reason: error.to_string(),
    }
}
