//! Opening a card, and its protection tags.

use std::fmt;
use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use viaduct_abi::queues::limit;
use viaduct_driver::hosts::HostsFile;
use viaduct_driver::protocol::{Answer, Call, MAX_DISCRIMINATOR_BYTES};
use viaduct_driver::runtime;

use super::session::{Session, answer};
use super::{NicAttributes, Tag, ViOptions, cq, lock, stripes};
use crate::error::{Error, Result};

/// An open card. Dropping it disconnects, deregisters and destroys all that was made through it.
pub struct Nic {
    pub(super) session: Arc<Session>,
    /// `None` until it has been read.
    pub(super) hosts_file: Mutex<Option<Arc<HostsFile>>>,
    attributes: NicAttributes,
    default_tag: Tag,
    /// Whether `create_tag` has handed the default tag out.
    default_tag_taken: AtomicBool,
}

impl Nic {
    /// Opens the card that the environment variable `VIADUCT_NIC` names.
    ///
    /// `name` is any that VIPL programs use: `/dev/via_eth0` to `/dev/via_eth7`, `/dev/via_lo`,
    /// `/etc/via_lo`, `/dev/clanvi0`, `nic0` or `VINIC0`. They all mean that one card.
    pub fn open(name: &str) -> Result<Self> {
        if !is_device_name(name) {
            return Err(Error::InvalidParameter(
                "unknown device name; use /dev/via_eth0",
            ));
        }
        let unwatched = |cause| Error::System(format!("cannot watch for forks ({cause})"));
        stripes::watch_for_forks().map_err(unwatched)?;
        let runtime = runtime::open().map_err(|error| Error::Open(error.to_string()))?;
        let session = Session::new(runtime);
        let card = answer!(session.call(Call::Describe)?, Answer::Card(card) => card);
        let default_tag = answer!(session.call(Call::CreateTag)?, Answer::Tag(tag) => Tag(tag));
        let attributes = NicAttributes {
            hardware_version: card.version,
            address: card.address,
            mtu: card.mtu,
            max_transfer: limit::MESSAGE_BYTES,
            max_discriminator: MAX_DISCRIMINATOR_BYTES,
            max_registered_bytes: card.mappable_bytes,
            max_regions: card.regions as usize,
            max_vis: card.vis as usize,
            max_descriptors: ViOptions::DEFAULT_DEPTH,
            max_segments: limit::SEGMENTS as usize,
            max_cqs: card.cqs as usize,
            max_cq_entries: cq::MAX_DEPTH,
            max_tags: card.tags as usize,
            max_pools: card.pools as usize,
        };
        Ok(Self {
            session: Arc::new(session),
            hosts_file: Mutex::default(),
            attributes,
            default_tag,
            default_tag_taken: AtomicBool::new(false),
        })
    }

    /// What the card is, and its limits.
    pub fn attributes(&self) -> &NicAttributes {
        &self.attributes
    }

    /// The addresses of the hosts that the card's agent knows, its own among them. This is VIPL's
    /// management information.
    pub fn hosts(&self) -> Result<Vec<Ipv4Addr>> {
        let mut hosts = Vec::new();
        loop {
            let more = self.session.call(Call::Hosts(hosts.len() as u32))?;
            match answer!(more, Answer::Hosts(more) => more) {
                more if more.is_empty() => return Ok(hosts),
                more => hosts.extend(more),
            }
        }
    }

    /// Reads the clock that time-outs count. It has no fixed origin. In a stepped simulation it
    /// gives simulated time.
    pub fn now(&self) -> Duration {
        self.session.runtime.now()
    }

    /// Sets whether a send on an idle queue goes to the card with its doorbell, as it does at first.
    /// That saves the card a read of host memory, and costs the processor a few more writes.
    #[doc(hidden)]
    pub fn set_push(&self, push: bool) {
        self.session.doorbells.pushes.allow(push);
    }

    /// Makes a protection tag.
    ///
    /// The first is the default tag, since some programs give a tag to their regions but not to
    /// their VIs, or the other way round.
    pub fn create_tag(&self) -> Result<Tag> {
        if !self.default_tag_taken.swap(true, Ordering::AcqRel) {
            return Ok(self.default_tag);
        }
        Ok(answer!(self.session.call(Call::CreateTag)?, Answer::Tag(tag) => Tag(tag)))
    }

    /// Frees a tag that no VI, pool or region carries.
    pub fn destroy_tag(&self, tag: Tag) -> Result<()> {
        let _turn = self.session.turn()?;
        if tag != self.default_tag {
            return self.session.call(Call::DestroyTag(tag.0)).map(drop);
        }
        let in_a_vi = lock(&self.session.vis).values().any(|vi| vi.carries(tag));
        let in_a_pool = (lock(&self.session.store.pools).values()).any(|pool| pool.carries(tag));
        if in_a_vi || in_a_pool || self.session.with_regions(|all| all.any_carries(tag)) {
            return Err(Error::InUse);
        }
        let was_taken = self.default_tag_taken.swap(false, Ordering::AcqRel);
        was_taken.then_some(()).ok_or(Error::CLOSED)
    }

    pub(super) fn tag_or_default(&self, tag: Option<Tag>) -> Tag {
        tag.unwrap_or(self.default_tag)
    }

    /// Does what dropping does, while other threads may still be blocked in calls.
    pub(crate) fn close(&self) {
        self.session.close();
    }
}

impl Drop for Nic {
    fn drop(&mut self) {
        self.close();
    }
}

impl fmt::Debug for Nic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Nic({})", self.attributes.address)
    }
}

fn is_device_name(name: &str) -> bool {
    let unit = name.strip_prefix("/dev/via_eth").map(str::as_bytes);
    matches!(unit, Some([b'0'..=b'7']))
        || [
            "/dev/via_lo",
            "/etc/via_lo",
            "/dev/clanvi0",
            "nic0",
            "VINIC0",
        ]
        .contains(&name)
}
