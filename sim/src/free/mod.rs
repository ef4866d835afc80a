//! Free-running mode: a cluster and its agents, with a socket for each node that real processes
//! or a virtual machine attach to. One thread does it all, and sleeps while the cluster is idle.

mod cables;
mod process;
mod rest;
mod write_buffer;

pub(crate) use write_buffer::WriteBuffer;

use crate::outside::Border;
use crate::vfio_user::Slot;
use crate::world::{NEVER_NS, World};
use crate::{Cluster, Config, Error, Frame, NetworkCounters, NodeAddress, OutsideCounters};
use cables::Cables;
use process::Process;
use rest::{Rest, Solitude};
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
/// How long the agents of a cluster that ends may try to tell their peers outside.
const FAREWELL: Duration = Duration::from_secs(3);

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
    border: Border,
    /// The time up to which interrupts have been handed on. Reading a register takes it further.
    delivered_ns: u64,
    /// Set while the cluster is idle.
    rest: Option<Rest>,
    solitude: Solitude,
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
        // A port that cannot be opened must not cost the recordings of an earlier run.
        let border = Border::open(&config, guests)?;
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
            border,
            delivered_ns: 0,
            rest: None,
            solitude: Solitude::default(),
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
        while !self.turn(watched, None)? {}
        Ok(())
    }

    /// Once the programs have gone, gives the agents a moment to tell the peers that are outside.
    /// Any of `watched` cuts that short.
    pub fn wind_down(&mut self, watched: &[BorrowedFd]) -> Result<(), Error> {
        let end = Instant::now() + FAREWELL;
        while self.border.has_ports() && Instant::now() < end {
            self.plan();
            let is_over = self.is_resting()
                && self.processes.is_empty()
                && !self.world.has_connections()
                && !self.border.is_behind();
            if is_over || self.turn(watched, Some(end))? {
                break;
            }
        }
        Ok(())
    }

    /// Runs for a slice, or sleeps until `end` at most, and serves whoever is ready. Says whether
    /// one of `watched` is.
    fn turn(&mut self, watched: &[BorrowedFd], end: Option<Instant>) -> Result<bool, Error> {
        let due_ns = self.plan();
        let sleep = self.rest.as_ref().map_or(Some(Duration::ZERO), |rest| {
            let wall = Instant::now();
            let ends = end.into_iter().chain(self.border.deadline());
            let waits = ends.map(|end| end.saturating_duration_since(wall));
            waits.chain(rest.wait_for(due_ns, wall)).min()
        });
        let ready = self.look(watched, sleep)?;
        let (watched, ready) = ready.split_at(watched.len());
        let (outside, ready) = ready.split_at(self.border.count());
        if watched.contains(&true) {
            return Ok(true);
        } else if ready.contains(&true) {
            self.solitude.end();
        }
        // Time catches up first, so that what woke the cluster happens at the present.
        self.advance(due_ns)?;

        if self.border.serve(outside, &mut self.world) {
            self.rest = None;
        }
        if self.border.take_news() {
            self.solitude.end();
        }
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
        Ok(false)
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

    /// What the outside ports have done so far, if there are any.
    pub fn outside_counters(&self) -> Option<OutsideCounters> {
        self.border.has_ports().then_some(self.border.counters)
    }

    /// Completes the capture, the log and the waves.
    pub fn finish(self) -> Result<(), Error> {
        self.world.cluster().finish()
    }

    /// Notes whether the cluster is idle, and returns when it next has something to do.
    fn plan(&mut self) -> u64 {
        let agents_ns = self.world.deadline_ns().min(self.world.next_probe_ns());
        let cluster = self.world.cluster();
        let card_ns = cluster.next_event_ns().unwrap_or(NEVER_NS);
        let due_ns = card_ns.min(agents_ns);
        let now_ns = cluster.now_ns();
        let is_idle = cluster.is_idle() && !self.border.is_busy(&cluster);
        if !is_idle || due_ns <= now_ns || self.delivered_ns < now_ns {
            self.rest = None;
        } else if self.rest.is_none() {
            let slowdown = match self.slots.is_empty() {
                true => 1.0,
                false => self.time_scale,
            };
            let (wall, hold) = (Instant::now(), self.solitude.next_hold());
            let thaw = self.border.thaw(wall, hold, due_ns, agents_ns - now_ns);
            self.rest = Some(Rest::new(now_ns, thaw, slowdown));
        }
        due_ns
    }

    /// Says which are ready of `watched`, the border, the slots, the listeners, the processes and
    /// the sockets for cables, in that order.
    fn look(&self, watched: &[BorrowedFd], sleep: Option<Duration>) -> Result<Vec<bool>, Error> {
        let watched = watched.iter().map(|one| PollFd::new(one, PollFlags::IN));
        let slots = self.slots.iter().map(Slot::interest);
        let listeners = self.listeners.iter().map(|(_, one)| one.interest());
        let processes = self.processes.iter().map(Process::interest);
        let all = watched.chain(self.border.interests(&self.world));
        let all = all.chain(slots).chain(listeners).chain(processes);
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
