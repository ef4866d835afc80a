//! The back end of a process that uses a real card.

use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, PoisonError, RwLock};

use super::{DoorbellPage, container};
use crate::Mapping;
use crate::channel::{Backend, Channel, Client, Generation, Link, Tether, Unshared};
use crate::protocol::Request;
use crate::runtime::{Gone, Runtime};

/// All that the process holds of the card. While any process holds a doorbell page, no new agent
/// can open the card.
struct Hold {
    doorbell: Arc<DoorbellPage>,
    /// `None` once the agent has gone.
    container: RwLock<Option<Unshared>>,
    generation: Generation,
}

/// Takes up what came with [`Welcome::Real`](crate::channel::greeting::Welcome::Real).
pub(crate) fn attach(
    channel: Channel,
    time_scale: f64,
    doorbell: u64,
    descriptors: Vec<Unshared>,
) -> io::Result<Box<dyn Runtime>> {
    let Ok([container, device, interrupt]) = <[_; 3]>::try_from(descriptors) else {
        let reason = "this process has too many files open; see `ulimit -n`";
        return Err(io::Error::other(reason));
    };
    let hold = Arc::new(Hold {
        doorbell: Arc::new(DoorbellPage::new(device.as_fd(), doorbell)?),
        container: RwLock::new(Some(container)),
        generation: Generation::current(),
    });
    let share = hold.clone();
    let release = Box::new(move || share.release());
    let link = Link::new(channel, Some(Tether { interrupt, release }))?;
    Ok(Client::boxed(link, time_scale, hold))
}

impl Hold {
    fn release(&self) {
        // Should this fail, the page goes when the NIC handle is closed.
        let _ = self.doorbell.revoke();
        *(self.container.write()).unwrap_or_else(PoisonError::into_inner) = None;
    }
}

impl Backend for Arc<Hold> {
    #[inline]
    fn pause(&self, _: &Link) {
        std::hint::spin_loop();
    }

    #[inline]
    fn write_doorbell(&self, _: &Link, offset: u32, words: &[u64]) {
        self.doorbell.write(offset, words);
    }

    fn doorbell_page(&self) -> Option<Arc<DoorbellPage>> {
        Some(self.doorbell.clone())
    }

    unsafe fn map(&self, _: &Link, mapping: Mapping) -> io::Result<()> {
        // In a forked child, the thread that holds the lock would not exist.
        if self.generation.is_past() {
            return Err(io::Error::other(Gone));
        }
        let held = (self.container.read()).unwrap_or_else(PoisonError::into_inner);
        let held = held.as_ref().ok_or_else(|| io::Error::other(Gone))?;
        // SAFETY: the caller vouches for the memory, and the kernel keeps its pages until the agent
        // unmaps them.
        unsafe { container::map(held.as_fd(), mapping) }
    }

    fn send(&self, link: &Link, request: Request) -> Result<(), Gone> {
        link.send(&request)
    }
}
