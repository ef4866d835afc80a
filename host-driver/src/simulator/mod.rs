//! The back end of a process that attaches to a free-running simulator.
//!
//! `VIADUCT_NIC` is the path of a node's socket. That socket stands in for the doorbell page, the
//! interrupt and the IOMMU's interface, and is the channel to the agent too.

pub mod cables;
pub mod wire;

use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};

use crate::Mapping;
use crate::channel::{Backend, Channel, Client, Link, Unshared};
use crate::protocol::Request;
use crate::runtime::{Gone, Runtime};
use wire::Action;

/// A process that spins naps after this many empty polls, and so leaves the processor to the
/// simulator. One that polls many queues in turn, or between spells of work, is hardly slowed.
const POLLS_PER_NAP: u32 = 32;
/// The simulator gets through a few dozen cycles in this time.
const NAP: Duration = Duration::from_micros(200);

/// The most doorbell words that go in one message.
const WORDS_PER_ACTION: usize = 32;

#[derive(Default)]
struct SimulatedCard {
    empty_polls: AtomicU32,
}

/// Gives this process's memory to the simulator that has admitted it.
pub(crate) fn attach(channel: Channel, time_scale: f64) -> io::Result<Box<dyn Runtime>> {
    channel.check_user()?;
    let (path, flags) = ("/proc/self/mem", OFlags::RDWR | OFlags::CLOEXEC);
    let memory = Unshared::open(|| rustix::fs::open(path, flags, Mode::empty()));
    let memory =
        memory.map_err(|error| io::Error::other(format!("cannot open {path}: {error}")))?;
    channel.send(&Action::Memory, &[memory.as_fd()])?;
    let link = Link::new(channel, None)?;
    Ok(Client::boxed(link, time_scale, SimulatedCard::default()))
}

impl Backend for SimulatedCard {
    fn pause(&self, link: &Link) {
        if self.empty_polls.fetch_add(1, Ordering::Relaxed) % POLLS_PER_NAP == POLLS_PER_NAP - 1 {
            link.wait(link.events(), NAP);
        }
    }

    fn write_doorbell(&self, link: &Link, offset: u32, words: &[u64]) {
        let offsets = (offset..).step_by(8 * WORDS_PER_ACTION);
        for (offset, words) in offsets.zip(words.chunks(WORDS_PER_ACTION)) {
            let words = words.to_vec();
            // As on PCIe, a write to a card that has gone is lost. `receive` reports the loss.
            let _ = link.send(&Action::Doorbell { offset, words });
        }
    }

    unsafe fn map(&self, link: &Link, mapping: Mapping) -> io::Result<()> {
        let sent = link.send(&Action::Map(mapping));
        sent.map_err(io::Error::other)
    }

    fn send(&self, link: &Link, request: Request) -> Result<(), Gone> {
        link.send(&Action::Request(request))
    }
}
