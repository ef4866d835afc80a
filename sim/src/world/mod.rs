//! All that is not a program, in either mode: the cluster, each node's agent, and the agents' clients.

mod agents;
mod device;

pub use device::SimulatedDevice;
pub(crate) use device::map_local;

use crate::config::Profiles;
use crate::{Cluster, Error};
use agents::Node;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use viaduct_abi::commands::reserved::AGENT_PAGE;
use viaduct_abi::registers::bar;
use viaduct_driver::protocol::{Message, Request};
use viaduct_driver::runtime::OpenError;
use viaduct_driver::{Agent, Page};

/// The time of something that never happens.
pub(crate) const NEVER_NS: u64 = u64::MAX;

/// The counts of a client whose agent has stopped. None gets so high before.
const ORPHANED: u64 = u64::MAX / 2;

/// A time on the clock of the agent and the library, in nanoseconds.
pub(crate) fn nanoseconds(time: Option<Duration>) -> u64 {
    time.map_or(NEVER_NS, |time| {
        time.as_nanos().try_into().unwrap_or(NEVER_NS)
    })
}

/// A panic ends the run and is reported, so the lock that it poisoned is still good for that.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An open NIC handle.
#[derive(Clone, Copy)]
pub(crate) struct ClientId {
    pub node: usize,
    pub page: Page,
    /// That of its node when it was opened.
    generation: u64,
}

#[derive(Default)]
struct Client {
    /// See [`viaduct_driver::Runtime`].
    events: u64,
    /// Counts the events that end a doze.
    alerts: u64,
    inbox: VecDeque<Message>,
}

struct Software {
    agent: Agent<SimulatedDevice>,
    agent_deadline_ns: u64,
    probe_ns: u64,
    /// By page.
    clients: Vec<Client>,
    /// Counts the events of all clients.
    events: u64,
}

impl Software {
    fn new(agent: Agent<SimulatedDevice>) -> Self {
        Self {
            agent_deadline_ns: nanoseconds(agent.deadline()),
            probe_ns: NEVER_NS,
            agent,
            clients: (0..bar::PAGES).map(|_| Client::default()).collect(),
            events: 0,
        }
    }

    fn count_event(&mut self, page: usize) {
        self.clients[page].events += 1;
        self.events += 1;
    }

    /// Calls the agent, and then does what must follow any call.
    fn call<T>(&mut self, call: impl FnOnce(&mut Agent<SimulatedDevice>) -> T) -> T {
        let result = call(&mut self.agent);
        while let Some((page, message)) = self.agent.take_message() {
            let client = &mut self.clients[usize::from(page.0)];
            client.alerts += u64::from(!matches!(message, Message::Reply(..)));
            client.inbox.push_back(message);
            self.count_event(page.0.into());
        }
        self.agent_deadline_ns = nanoseconds(self.agent.deadline());
        self.probe_ns = nanoseconds(self.agent.next_probe());
        result
    }
}

pub(crate) struct World {
    /// Each agent's device has a share, so no call of an agent is made with this locked.
    cluster: Arc<Mutex<Cluster>>,
    nodes: Vec<Node>,
    /// By shared card.
    profiles: Vec<Profiles>,
    /// By node, the cluster's count of arrivals as of the last [`deliver`](Self::deliver).
    arrivals: Vec<u64>,
}

impl World {
    pub fn new(cluster: Cluster) -> Result<Self, Error> {
        Self::with_agents(cluster, |_| true)
    }

    /// A world in which only some nodes get an agent. The others can have no clients.
    pub fn with_agents(cluster: Cluster, has_agent: impl Fn(usize) -> bool) -> Result<Self, Error> {
        let count = cluster.config().all_nodes();
        let nodes = (0..count).map(|node| Node::new(has_agent(node), cluster.health(node)));
        let cards = 0..cluster.config().shared.len();
        let profiles = cards.map(|card| Profiles::new(cluster.config(), card));
        let mut world = Self {
            profiles: profiles.collect::<Result<_, _>>()?,
            nodes: nodes.collect(),
            arrivals: vec![0; count],
            cluster: Arc::new(Mutex::new(cluster)),
        };
        world.boot()?;
        Ok(world)
    }

    pub fn cluster(&self) -> MutexGuard<'_, Cluster> {
        lock(&self.cluster)
    }

    /// The agent of `node`, while it has one.
    pub fn agent(&self, node: usize) -> Option<&Agent<SimulatedDevice>> {
        (self.nodes[node].software.as_ref()).map(|software| &software.agent)
    }

    pub fn call_agent<T>(
        &mut self,
        node: usize,
        call: impl FnOnce(&mut Agent<SimulatedDevice>) -> T,
    ) -> Option<T> {
        (self.nodes[node].software.as_mut()).map(|software| software.call(call))
    }

    /// Whether any agent has a connection, even one that it is ending.
    pub fn has_connections(&self) -> bool {
        let mut agents = (0..self.nodes.len()).filter_map(|node| self.agent(node));
        agents.any(|agent| agent.usage().connections != 0)
    }

    /// Hands on the interrupts that have arrived, and runs the agents that are due.
    pub fn deliver(&mut self) -> Result<(), Error> {
        self.supervise()?;
        for (node, own) in self.nodes.iter_mut().enumerate() {
            let mut cluster = lock(&self.cluster);
            self.arrivals[node] = cluster.arrivals(node);
            let Some(software) = &mut own.software else {
                continue;
            };
            let (now, mut vectors) = (cluster.now_ns(), cluster.take_interrupts(node));
            drop(cluster);
            let probes = software.probe_ns <= now;
            if vectors & 1 << AGENT_PAGE != 0 || software.agent_deadline_ns <= now || probes {
                lock(&self.cluster).meter.start();
                software.call(Agent::poll);
                if probes {
                    software.call(Agent::probe_peers);
                }
                lock(&self.cluster).meter.stop();
            }
            vectors &= !(1 << AGENT_PAGE);
            while vectors != 0 {
                software.count_event(vectors.trailing_zeros() as usize);
                vectors &= vectors - 1;
            }
        }
        Ok(())
    }

    /// When an agent next probes its peers.
    pub fn next_probe_ns(&self) -> u64 {
        self.next_probe_among(|_| true)
    }

    /// The same, of the agents that have not found all their peers in order after `time_ns`.
    pub fn next_check_ns(&self, time_ns: u64) -> u64 {
        let time = Duration::from_nanos(time_ns);
        self.next_probe_among(|agent| !agent.has_checked_peers_since(time))
    }

    fn next_probe_among(&self, counts: impl Fn(&Agent<SimulatedDevice>) -> bool) -> u64 {
        let all = self.nodes.iter().filter_map(|node| node.software.as_ref());
        let times = all.filter(|it| counts(&it.agent)).map(|it| it.probe_ns);
        times.min().unwrap_or(NEVER_NS)
    }

    /// When an agent next has something to do, probes aside, or one is to be looked after.
    pub fn deadline_ns(&self) -> u64 {
        let agents = self.nodes.iter().filter_map(|node| node.software.as_ref());
        let deadlines = agents.map(|software| software.agent_deadline_ns);
        deadlines.fold(self.supervision_ns(), u64::min)
    }

    /// Whether something has reached a host since the last delivery, as can happen while an agent
    /// reads a register.
    pub fn has_undelivered(&self) -> bool {
        let (cluster, mut counts) = (self.cluster(), self.arrivals.iter().enumerate());
        counts.any(|(node, count)| cluster.arrivals(node) != *count)
    }

    /// Changes whenever something does that a task on `node` could poll for.
    pub fn activity(&self, node: usize) -> u64 {
        let own = &self.nodes[node];
        let events = own.software.as_ref().map_or(0, |software| software.events);
        (own.generation << 40) + events + self.arrivals[node]
    }

    pub fn connect(&mut self, node: usize) -> Result<ClientId, OpenError> {
        // The function may have come back just now. If that breaks a rule, the cluster keeps the error.
        let _ = self.supervise();
        let health = self.cluster().health(node);
        let own = &mut self.nodes[node];
        let Some(software) = &mut own.software else {
            return Err(OpenError::Absent(own.absence(health).into()));
        };
        Ok(ClientId {
            node,
            page: software.call(Agent::connect).ok_or(OpenError::NoPage)?,
            generation: own.generation,
        })
    }

    /// Whether a client's agent still runs. If not, the calls below do nothing for it.
    pub fn serves(&self, client: ClientId) -> bool {
        self.client(client).is_some()
    }

    pub fn disconnect(&mut self, client: ClientId) {
        if let Some(software) = self.software_mut(client) {
            software.call(|agent| agent.disconnect(client.page));
            software.clients[usize::from(client.page.0)].inbox.clear();
        }
    }

    pub fn request(&mut self, client: ClientId, request: Request) {
        if let Some(software) = self.software_mut(client) {
            software.call(|agent| agent.request(client.page, request));
        }
    }

    pub fn take_message(&mut self, client: ClientId) -> Option<Message> {
        let clients = &mut self.software_mut(client)?.clients;
        clients[usize::from(client.page.0)].inbox.pop_front()
    }

    pub fn events(&self, client: ClientId) -> u64 {
        self.client(client).map_or(ORPHANED, |it| it.events)
    }

    pub fn alerts(&self, client: ClientId) -> u64 {
        self.client(client).map_or(ORPHANED, |it| it.alerts)
    }

    pub fn wake(&mut self, client: ClientId) {
        if let Some(software) = self.software_mut(client) {
            software.clients[usize::from(client.page.0)].alerts += 1;
            software.count_event(client.page.0.into());
        }
    }

    fn client(&self, client: ClientId) -> Option<&Client> {
        let own = &self.nodes[client.node];
        let software = (own.software.as_ref()).filter(|_| own.generation == client.generation)?;
        Some(&software.clients[usize::from(client.page.0)])
    }

    fn software_mut(&mut self, client: ClientId) -> Option<&mut Software> {
        let own = &mut self.nodes[client.node];
        (own.software.as_mut()).filter(|_| own.generation == client.generation)
    }
}
