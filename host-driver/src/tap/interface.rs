//! Carries frames between an agent and the TAP device that stands for its card in Linux.

use std::net::Ipv4Addr;
use std::os::fd::{AsFd, BorrowedFd};

use super::{Tap, TapError, TapName, USUAL_MTU, ioctl};
use crate::{Agent, Device};

/// A card as a network interface, with the card's own addresses.
#[derive(Debug)]
pub struct Interface {
    /// `None` once it has been deleted.
    tap: Option<Tap>,
    mac: u64,
}

impl Interface {
    /// Gives the device the card's MAC address. One that has to be made also gets its IPv4 address,
    /// and is brought up.
    pub fn open(name: &TapName, mac: u64, address: (Ipv4Addr, u8)) -> Result<Self, TapError> {
        let tap = Tap::open(name)?;
        if let Some(mtu) = tap.mtu().filter(|mtu| *mtu > USUAL_MTU) {
            return Err(TapError::Jumbo(name.clone(), mtu));
        }
        set_mac(&tap, mac)?;
        tap.bring_up(USUAL_MTU, Some(address))?;
        let tap = Some(tap);
        Ok(Self { tap, mac })
    }

    /// What to wait on. While the card is behind, frames stay in Linux's queue.
    pub fn interest<D: Device>(&self, agent: &Agent<D>) -> Option<BorrowedFd<'_>> {
        let tap = self.tap.as_ref().filter(|_| agent.room_for_frames() > 0);
        tap.map(Tap::as_fd)
    }

    /// Hands Linux the frames that have come, and if it `has_spoken`, the card those that it sends.
    /// After an error, the interface does nothing more.
    pub fn exchange<D: Device>(
        &mut self,
        agent: &mut Agent<D>,
        has_spoken: bool,
    ) -> Result<(), TapError> {
        let Some(mut tap) = self.tap.take() else {
            return Ok(());
        };
        agent.keep_frames();
        // An adapter may come back from a reset with another address.
        let mac = agent.card().mac;
        if std::mem::replace(&mut self.mac, mac) != mac {
            set_mac(&tap, mac)?;
        }
        while let Some(frame) = agent.take_frame() {
            tap.send(&frame);
        }
        if has_spoken {
            let frames = std::iter::from_fn(|| tap.receive().transpose());
            let frames = frames.take(agent.room_for_frames());
            agent.send_frames(frames.collect::<Result<_, _>>()?);
        }
        self.tap = Some(tap);
        Ok(())
    }

    /// Tells Linux whether the card's link is up.
    pub(crate) fn set_carrier(&self, is_on: bool) {
        if let Some(tap) = &self.tap {
            // This fails only if the device has been deleted, which `exchange` reports.
            let _ = ioctl::set_carrier(tap.as_fd(), is_on);
        }
    }
}

fn set_mac(tap: &Tap, mac: u64) -> Result<(), TapError> {
    let outcome = ioctl::set_mac(tap.as_fd(), &tap.name, mac);
    outcome.map_err(|error| TapError::Setup(tap.name.clone(), error))
}
