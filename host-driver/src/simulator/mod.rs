//! The back end of a process that attaches to a free-running simulator.
//!
//! `VIADUCT_NIC` is the path of a node's socket. That socket stands in for the doorbell page, the
//! interrupt and the IOMMU's interface, and is the channel to the agent too.

pub mod wire;

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};

use crate::Mapping;
use crate::channel::{Channel, Link, Unshared};
use crate::protocol::{Message, Request};
use crate::runtime::{Gone, Join, OpenError, Runtime};
use wire::{Action, Hello, RELEASE, Welcome};

/// How long a simulator may take to admit a process.
const PATIENCE: Duration = Duration::from_secs(60);

/// A process that spins naps after this many empty polls, and so leaves the processor to the
/// simulator. One that polls many queues in turn, or between spells of work, is hardly slowed.
const POLLS_PER_NAP: u32 = 32;
/// The simulator gets through a few dozen cycles in this time.
const NAP: Duration = Duration::from_micros(200);

/// The most doorbell words that go in one message.
const WORDS_PER_ACTION: usize = 32;

struct SimulatedCard {
    link: Link,
    opened: Instant,
    time_scale: f64,
    empty_polls: AtomicU32,
}

/// Connects to the simulated card that `name`, the value of `VIADUCT_NIC`, stands for.
pub(crate) fn connect(name: &OsStr) -> Result<Box<dyn Runtime>, OpenError> {
    let unreachable = |cause| OpenError::Unreachable {
        name: name.to_string_lossy().into_owned(),
        cause,
    };
    let channel = Channel::connect(Path::new(name), PATIENCE).map_err(unreachable)?;
    match greet(&channel).map_err(unreachable)? {
        Welcome::OtherRelease(theirs) => Err(unreachable(io::Error::other(format!(
            "that simulator is release {theirs}, and this library {RELEASE}"
        )))),
        Welcome::NoPage => Err(OpenError::NoPage),
        Welcome::Admitted { time_scale } => Ok(Box::new(SimulatedCard {
            link: Link::new(channel).map_err(unreachable)?,
            opened: Instant::now(),
            time_scale,
            empty_polls: AtomicU32::new(0),
        })),
    }
}

fn greet(channel: &Channel) -> io::Result<Welcome> {
    let (path, flags) = ("/proc/self/mem", OFlags::RDWR | OFlags::CLOEXEC);
    let memory = Unshared::open(|| rustix::fs::open(path, flags, Mode::empty()));
    let memory =
        memory.map_err(|error| io::Error::other(format!("cannot open {path}: {error}")))?;
    let release = RELEASE.into();
    channel.send(&Hello { release }, Some(memory.as_fd()))?;
    Ok(channel.receive()?.0)
}

impl SimulatedCard {
    /// The wall-clock time until `deadline`.
    fn time_left(&self, deadline: Option<Duration>) -> Duration {
        let left = deadline.and_then(|deadline| {
            let left = deadline.saturating_sub(self.now());
            Duration::try_from_secs_f64(left.as_secs_f64() * self.time_scale).ok()
        });
        left.unwrap_or(Duration::MAX)
    }
}

impl Runtime for SimulatedCard {
    fn now(&self) -> Duration {
        self.opened.elapsed().div_f64(self.time_scale)
    }

    fn events(&self) -> u64 {
        self.link.events()
    }

    fn wake(&self) {
        self.link.wake();
    }

    fn wait(&self, seen: u64, deadline: Option<Duration>) {
        self.link.wait(seen, self.time_left(deadline));
    }

    fn doze(&self, seen: u64, deadline: Option<Duration>) {
        self.link.doze(seen, self.time_left(deadline));
    }

    fn spawn(&self, body: Box<dyn Fn() + Send>) -> io::Result<Join> {
        self.link.spawn(body)
    }

    fn pause(&self) {
        if self.empty_polls.fetch_add(1, Ordering::Relaxed) % POLLS_PER_NAP == POLLS_PER_NAP - 1 {
            self.link.wait(self.link.events(), NAP);
        }
    }

    fn write_doorbell(&self, offset: u32, words: &[u64]) {
        let offsets = (offset..).step_by(8 * WORDS_PER_ACTION);
        for (offset, words) in offsets.zip(words.chunks(WORDS_PER_ACTION)) {
            let words = words.to_vec();
            // As on PCIe, a write to a card that has gone is lost. `receive` reports the loss.
            let _ = self.link.send(&Action::Doorbell { offset, words });
        }
    }

    unsafe fn map(&self, mapping: Mapping) -> io::Result<()> {
        let sent = self.link.send(&Action::Map(mapping));
        sent.map_err(io::Error::other)
    }

    fn send(&self, request: Request) -> Result<(), Gone> {
        self.link.send(&Action::Request(request))
    }

    fn receive(&self) -> Result<Option<Message>, Gone> {
        self.link.receive()
    }
}
