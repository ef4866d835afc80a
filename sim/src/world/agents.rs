//! Starts each node's agent, and stops and starts it again as its function goes and comes back.
//!
//! A real agent asks its card every second, and a service manager restarts it. Here, where a
//! register read holds up all software, the card is asked only when there is a reason to.

use super::{NEVER_NS, SimulatedDevice, Software, World};
use crate::cluster::Health;
use crate::{Error, Failure};
use viaduct_abi::adapters::{FunctionStatus, functions};
use viaduct_abi::registers::register;
use viaduct_driver::Agent;

/// How often a function is asked whether it has stalled, or whether it is ready yet.
const LOOK_NS: u64 = 20_000;
/// How long a management agent may take to create its adapters.
const BOOT_NS: u64 = 20_000_000;

/// One node's software, and what is known of its function.
pub(super) struct Node {
    pub software: Option<Software>,
    /// Counts the agents that have stopped, and so tells their clients from this one's.
    pub generation: u64,
    /// False while a guest or a test drives the function.
    wants_agent: bool,
    /// Why its last agent could not start.
    refusal: Option<String>,
    /// As of the last look.
    health: Health,
    look_ns: u64,
}

impl Node {
    pub fn new(wants_agent: bool, health: Health) -> Self {
        Self {
            software: None,
            generation: 0,
            wants_agent,
            refusal: None,
            health,
            look_ns: NEVER_NS,
        }
    }

    /// Why it has no agent, if its function is in this health.
    pub fn absence(&self, health: Health) -> &str {
        match &self.refusal {
            _ if !health.connected => "its PCIe link is down; run `viaduct link pcie up`",
            _ if !health.answering => "its host has stalled; run `viaduct link pcie up`",
            _ if !health.enabled => {
                "its adapter does not exist; run `viaduct adapter create` on the card's management node"
            }
            Some(refusal) => refusal,
            None => "its function is being reset; try again",
        }
    }

    /// When it next needs care, if its function is in this health.
    pub fn due_ns(&self, health: Health) -> u64 {
        match (self.wants_agent, health == self.health) {
            (false, _) => NEVER_NS,
            (true, false) => 0,
            (true, true) => self.look_ns,
        }
    }
}

impl World {
    /// Starts the agent of each card's function 0, and then those of the adapters that they create.
    pub(super) fn boot(&mut self) -> Result<(), Error> {
        for node in 0..self.nodes.len() {
            if self.nodes[node].wants_agent && self.cluster().owner(node) == node {
                self.start_agent(node, 0)?;
            }
        }
        let limit_ns = self.cluster().now_ns() + BOOT_NS;
        let ranks = self.cluster().config().nodes;
        for node in 0..ranks {
            while self.is_booting(node) {
                let (now_ns, own) = (self.cluster().now_ns(), &self.nodes[node]);
                if now_ns > limit_ns || own.refusal.is_some() {
                    let reason = own.absence(own.health).to_owned();
                    return Err(self.cluster().error(Failure::Agent { node, reason }));
                }
                let due_ns = self.deadline_ns().clamp(now_ns, now_ns + LOOK_NS);
                self.cluster().run_until_arrival(due_ns)?;
                self.deliver()?;
            }
        }
        Ok(())
    }

    /// A guest that manages a card creates its adapters in its own time.
    fn is_booting(&self, node: usize) -> bool {
        let (cluster, own) = (self.cluster(), &self.nodes[node]);
        let is_ready = match own.wants_agent {
            true => own.software.is_some(),
            false => cluster.health(node).is_usable(),
        };
        !is_ready && self.nodes[cluster.owner(node)].wants_agent
    }

    /// Gives a node whose function has been reset a new agent, which knows none of the old one's
    /// clients or mappings.
    pub fn replace_agent(&mut self, node: usize) -> Result<(), Error> {
        self.drop_agent(node);
        let health = self.cluster().health(node);
        (self.nodes[node].wants_agent, self.nodes[node].health) = (true, health);
        // Peers still remember the identifiers that the old agent drew.
        let salt = self.cluster().now_ns();
        self.start_agent(node, salt)
    }

    /// Resets a node's function, and leaves it without an agent until that is replaced.
    pub fn stop_agent(&mut self, node: usize) -> Result<(), Error> {
        self.cluster().function_reset(node)?;
        self.drop_agent(node);
        self.nodes[node].wants_agent = false;
        Ok(())
    }

    /// When some node next needs the care of [`supervise`](Self::supervise).
    pub(super) fn supervision_ns(&self) -> u64 {
        let (cluster, nodes) = (self.cluster(), self.nodes.iter().enumerate());
        let times = nodes.map(|(node, own)| own.due_ns(cluster.health(node)));
        times.min().unwrap_or(NEVER_NS)
    }

    /// Stops the agents that have lost their function, and starts those that have one again.
    pub(super) fn supervise(&mut self) -> Result<(), Error> {
        let now_ns = self.cluster().now_ns();
        if self.supervision_ns() > now_ns {
            return Ok(());
        }
        for node in 0..self.nodes.len() {
            let health = self.cluster().health(node);
            if self.nodes[node].due_ns(health) <= now_ns {
                self.tend(node, health)?;
            }
        }
        Ok(())
    }

    fn tend(&mut self, node: usize, health: Health) -> Result<(), Error> {
        let mut cluster = self.cluster();
        let (owner, is_waiting) = (cluster.owner(node), cluster.is_waiting_for(node));
        // The answer follows what management has written, and the DMA that was under way.
        cluster.await_writes(owner)?;
        let status = FunctionStatus::from(cluster.read_register(node, register::FUNCTION)?);
        let soon_ns = cluster.now_ns() + LOOK_NS;
        drop(cluster);

        let own = &mut self.nodes[node];
        own.look_ns = if is_waiting { soon_ns } else { NEVER_NS };
        let before = std::mem::replace(&mut own.health, health);
        if let Some(software) = own
            .software
            .as_mut()
            .filter(|_| before.outages != health.outages)
        {
            software.call(Agent::link_lost);
        }
        if before.losses != health.losses || status.stalled {
            // Nothing else has stopped the DMA of an unshared card whose read has timed out.
            if node == owner && !status.stalled && own.software.is_some() {
                self.cluster().function_reset(node)?;
            }
            self.drop_agent(node);
            self.nodes[node].look_ns = NEVER_NS;
        }
        if self.nodes[node].software.is_some() || !health.is_usable() {
            return Ok(());
        }
        if status.resetting || !status.enabled && node != owner {
            self.nodes[node].look_ns = soon_ns;
            return Ok(());
        }
        self.cluster().function_reset(node)?;
        match self.replace_agent(node) {
            Err(Error::Failed {
                failure: Failure::Agent { reason, .. },
                ..
            }) => self.nodes[node].refusal = Some(reason),
            outcome => outcome?,
        }
        Ok(())
    }

    fn drop_agent(&mut self, node: usize) {
        self.cluster().unmap_all(node);
        let own = &mut self.nodes[node];
        own.generation += u64::from(own.software.take().is_some());
        own.refusal = None;
    }

    fn start_agent(&mut self, node: usize, salt: u64) -> Result<(), Error> {
        let mut config = self.cluster().current_agent_config(node)?;
        config.seed ^= salt;
        let cluster = self.cluster.clone();
        let agent = Agent::new(SimulatedDevice { cluster, node }, config);
        let mut agent = agent.map_err(|error| error.to_string());
        let attachment = self.cluster().config().attachment(node);
        if let (Ok(manager), Some((card, functions::MANAGEMENT))) = (&mut agent, attachment)
            && let Err(error) = manager.manage(self.profiles[card].store())
        {
            // The card is at work on its first commands.
            self.cluster().function_reset(node)?;
            agent = Err(error.to_string());
        }
        // A broken rule is the cause of whatever the agent made of it.
        self.cluster().run_until(0)?;
        let agent = agent.map_err(|reason| {
            // Its queues have been freed.
            self.cluster().unmap_all(node);
            self.cluster().error(Failure::Agent { node, reason })
        })?;
        self.nodes[node].software = Some(Software::new(agent));
        Ok(())
    }
}
