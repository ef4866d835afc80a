//! The settings that join a free-running cluster to the world round it.

use super::Outside;
use crate::config::refuse;
use crate::{Config, Error};
use std::time::Duration;
use viaduct_driver::tap::TapName;

const MAX_PORTS: usize = 64;

/// What only a free-running cluster can have.
#[derive(Clone, Debug, PartialEq)]
pub struct Surroundings {
    /// With any, there is a switch.
    pub ports: Vec<Outside>,
    /// The wall-clock time that a peer beyond them gets to answer, before any timer runs out.
    pub wait: Duration,
    /// The nodes whose cards are network interfaces too.
    pub taps: Vec<(usize, TapName)>,
}

impl Default for Surroundings {
    fn default() -> Self {
        Self {
            ports: Vec::new(),
            wait: Duration::from_millis(300),
            taps: Vec::new(),
        }
    }
}

impl Config {
    pub(crate) fn check_surroundings(&self) -> Result<(), Error> {
        let Surroundings { ports, taps, .. } = &self.surroundings;
        if ports.len() > MAX_PORTS {
            let name = "the number of outside ports";
            return Err(refuse(name, ports.len(), "at most 64"));
        }
        if let Some(port) = ports.first().filter(|_| self.plug) {
            let expected = "none, as a loopback plug leaves no room for a cable to a switch";
            return Err(refuse("an outside port", port, expected));
        }
        let devices = taps.iter().map(|(_, name)| Outside::Tap(name.clone()));
        let all = Vec::from_iter(ports.iter().cloned().chain(devices));
        if let Some(index) = (0..all.len()).find(|it| all[..*it].contains(&all[*it])) {
            let name = "a second port or interface";
            return Err(refuse(name, &all[index], "each a name of its own"));
        }
        for (node, name) in taps {
            let expected = if *node >= self.nodes {
                "no more interfaces than there are nodes"
            } else if self.address(*node).route.prefix == 0 {
                "its node an address with a prefix length too, such as 10.0.0.1/24"
            } else {
                continue;
            };
            return Err(refuse("a node's TAP interface", name, expected));
        }
        Ok(())
    }
}
