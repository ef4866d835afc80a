//! What a bundle's members are to be connected to, and what came of that.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use crate::error::{Error, Result};

/// Whom one member of a bundle seeks: the VI on `host` that asks for this host, with `own` and
/// `sought` swapped. That may be a bundle's member or a VI of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Partner {
    /// Where it is.
    pub host: Ipv4Addr,
    /// The member's discriminator.
    pub own: Vec<u8>,
    /// The partner's discriminator.
    pub sought: Vec<u8>,
}

impl Partner {
    /// Members that seek the same host should differ in their discriminators, or they pair with
    /// that host's in any order. A pair of ranks will do.
    pub fn new(own: impl AsRef<[u8]>, host: Ipv4Addr, sought: impl AsRef<[u8]>) -> Self {
        Self {
            host,
            own: own.as_ref().to_vec(),
            sought: sought.as_ref().to_vec(),
        }
    }
}

/// What came of connecting each of the members that a call named. One that failed is as it was
/// before, with its receives, and can be tried again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "some members may have failed; `check` gives an error if so"]
pub struct Outcomes(pub(super) BTreeMap<usize, Result<()>>);

impl Outcomes {
    /// That of the member at `index`, unless the call left it out.
    pub fn get(&self, index: usize) -> Option<Result<()>> {
        self.0.get(&index).cloned()
    }

    /// The indices of the members that have been connected, in order.
    pub fn connected(&self) -> impl Iterator<Item = usize> {
        (self.0.iter()).filter_map(|(index, outcome)| outcome.is_ok().then_some(*index))
    }

    /// The indices of the others, in order, each with its reason.
    pub fn failed(&self) -> impl Iterator<Item = (usize, &Error)> {
        (self.0.iter()).filter_map(|(index, outcome)| Some((*index, outcome.as_ref().err()?)))
    }

    /// Gives the error of the first member that failed, if any did.
    pub fn check(&self) -> Result<()> {
        self.0.values().cloned().collect()
    }
}
