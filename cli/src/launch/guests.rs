//! The value of `--vfio-user`: which nodes' cards go to virtual machines.

use anyhow::{Result, anyhow};
use viaduct_sim::{Config, NodeAddress};

#[derive(Clone)]
pub struct Guests(String);

impl From<&str> for Guests {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl Guests {
    pub fn nodes(&self, config: &Config) -> Result<Vec<usize>> {
        if self.0 == "all" {
            return Ok((0..config.nodes).collect());
        }
        let find = |word: &str| {
            let is_meant = |node: &usize| {
                let names = [config.address(*node).name, NodeAddress::of(*node).name];
                word.parse() == Ok(*node) || names.iter().any(|it| it.eq_ignore_ascii_case(word))
            };
            (0..config.all_nodes()).find(is_meant).ok_or_else(|| {
                anyhow!(
                    "--vfio-user: there is no node {word:?}; give numbers below {}, names such as \
                     node0, or `all`",
                    config.all_nodes()
                )
            })
        };
        self.0.split(',').map(str::trim).map(find).collect()
    }
}
