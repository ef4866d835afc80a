//! A TAP device as a port.

use super::link::{Link, RETRY, Warnings};
use rustix::event::{PollFd, PollFlags};
use std::time::Instant;
use viaduct_abi::wire::{Ethernet, ethernet};
use viaduct_driver::tap::{Tap, TapName, USUAL_MTU};

/// What the IPv4 packet of a full RoCE payload has beside that, at most.
const HEADER_BYTES: u32 = 64;

pub(super) struct TapLink {
    name: TapName,
    /// Once it has been deleted, when to look whether it is back.
    tap: Result<Tap, Instant>,
    /// As it was last seen.
    mtu: u32,
    is_readable: bool,
}

impl TapLink {
    /// Fails unless packets of `path_mtu` fit the device.
    pub fn open(name: &TapName, path_mtu: u32) -> Result<Self, String> {
        let needed = path_mtu + HEADER_BYTES;
        let tap = Tap::open(name).map_err(|error| error.to_string())?;
        (tap.bring_up(needed.max(USUAL_MTU), None)).map_err(|error| error.to_string())?;
        let mtu = tap.mtu().unwrap_or(USUAL_MTU);
        if mtu < needed {
            return Err(format!(
                "its MTU is {mtu}, and the path MTU {path_mtu} needs {needed}; give a smaller \
                 --mtu, or run `ip link set dev {name} mtu {needed}`"
            ));
        }
        Ok(Self {
            name: name.clone(),
            tap: Ok(tap),
            mtu,
            is_readable: false,
        })
    }
}

impl Link for TapLink {
    fn interest(&self) -> Option<PollFd<'_>> {
        let tap = self.tap.as_ref().ok()?;
        Some(PollFd::new(tap, PollFlags::IN))
    }

    fn deadline(&self) -> Option<Instant> {
        self.tap.as_ref().err().copied()
    }

    fn tend(&mut self, is_ready: bool, _: &mut Warnings) {
        self.is_readable = is_ready;
        if self.deadline().is_some_and(|due| due <= Instant::now()) {
            // Whoever has deleted it does not want it made again.
            let tap = Tap::exists(&self.name).then(|| Tap::open(&self.name).ok());
            self.tap = tap.flatten().ok_or(Instant::now() + RETRY);
        }
    }

    fn has_peer(&self) -> bool {
        self.tap.is_ok()
    }

    fn receive(&mut self, warnings: &mut Warnings) -> Option<Vec<u8>> {
        let tap = self.tap.as_mut().ok().filter(|_| self.is_readable)?;
        tap.receive().unwrap_or_else(|error| {
            warnings.tell(format_args!("{error}; waiting for a new one"));
            self.tap = Err(Instant::now() + RETRY);
            None
        })
    }

    fn send(&mut self, frame: &[u8], warnings: &mut Warnings) -> bool {
        let Some((tap, (link, packet))) = self.tap.as_ref().ok().zip(Ethernet::split(frame)) else {
            return false;
        };
        let tag = ethernet::TAG_BYTES * u32::from(link.ether_type == ethernet::TYPE_VLAN);
        let fits = |mtu| packet.len() as u32 <= mtu + tag;
        if !fits(self.mtu) {
            self.mtu = tap.mtu().unwrap_or(self.mtu);
        }
        if !fits(self.mtu) {
            warnings.tell("frames beyond its MTU are dropped; raise that, or lower their sender's");
        }
        fits(self.mtu) && tap.send(frame)
    }
}
