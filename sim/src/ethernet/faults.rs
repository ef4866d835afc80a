//! What a bad link does to the frames that it carries.

use super::NetworkCounters;
use crate::time::{NANOSECOND, Picoseconds};
use serde::Serialize;
use std::ops::RangeInclusive;
use viaduct_abi::wire::{ICRC_MASKED_BYTES, Ipv4, Udp, ethernet, ipv4, roce};
use viaduct_driver::vlan::untagged;

/// How long a reordered frame, or the copy of a duplicated one, is held back: from the time of a
/// full frame to a few round trips.
const HOLD: RangeInclusive<Picoseconds> = 400 * NANOSECOND..=4000 * NANOSECOND;

/// The chance, from 0 to 1, of each thing that may happen to a frame on the link into a card.
/// They are independent, except that nothing more happens to a frame that is lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Faults {
    /// It never arrives.
    pub loss: f64,
    /// One bit is flipped. Half of such RoCE frames have a good FCS, as if a switch's memory had
    /// failed, so that only the card's own checks can find it.
    pub corrupt: f64,
    /// An intact copy arrives a little later.
    pub duplicate: f64,
    /// It is held back, and later frames pass it.
    pub reorder: f64,
}

impl Faults {
    /// A perfect network.
    pub const NONE: Self = Self::each(0.0);

    /// The same chance of every fault.
    pub const fn each(chance: f64) -> Self {
        Self {
            loss: chance,
            corrupt: chance,
            duplicate: chance,
            reorder: chance,
        }
    }
}

/// What happens to one frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fate {
    pub lost: bool,
    pub corrupted: bool,
    /// How much later its copy comes.
    pub duplicated: Option<Picoseconds>,
    /// How long it is held back.
    pub reordered: Option<Picoseconds>,
}

impl Fate {
    pub fn is_clean(&self) -> bool {
        *self == Self::default()
    }

    pub fn count(&self, counters: &mut NetworkCounters) {
        counters.frames += 1;
        counters.lost += u64::from(self.lost);
        counters.corrupted += u64::from(self.corrupted);
        counters.duplicated += u64::from(self.duplicated.is_some());
        counters.reordered += u64::from(self.reordered.is_some());
    }
}

/// Makes the random choices of all links.
pub(super) struct Injector {
    pub faults: Faults,
    random: fastrand::Rng,
}

impl Injector {
    pub fn new(faults: Faults, random: fastrand::Rng) -> Self {
        Self { faults, random }
    }

    pub fn draw(&mut self) -> Fate {
        let Faults {
            loss,
            corrupt,
            duplicate,
            reorder,
        } = self.faults;
        let chances = [loss, corrupt, duplicate, reorder];
        let [lost, corrupted, duplicated, reordered] = chances.map(|it| self.random.f64() < it);
        let mut hold = |held: bool| (held && !lost).then(|| self.random.u64(HOLD));
        Fate {
            lost,
            corrupted: corrupted && !lost,
            duplicated: hold(duplicated),
            reordered: hold(reordered),
        }
    }

    /// Flips a bit of `frame`, and says whether its FCS shows that.
    pub fn corrupt(&mut self, frame: &mut [u8]) -> bool {
        let hidden = find_packet(frame).filter(|_| self.random.bool());
        let byte = match hidden {
            Some((start, length)) => loop {
                let byte = self.random.usize(..length);
                if !ICRC_MASKED_BYTES.contains(&byte) {
                    break start + byte;
                }
            },
            None => self.random.usize(..frame.len()),
        };
        frame[byte] ^= 1 << self.random.u8(..8);
        hidden.is_none()
    }
}

/// Where a RoCE frame's IPv4 header starts, and the bytes from there through its ICRC. Any other
/// frame, such as ARP, has no check but the FCS.
fn find_packet(frame: &[u8]) -> Option<(usize, usize)> {
    let (link, packet) = untagged(frame)?;
    let (ip, datagram) = Ipv4::split(packet)?;
    let (udp, _) = Udp::split(datagram)?;
    let length = usize::from(ip.total_length);
    let is_roce = link.ether_type == ethernet::TYPE_IPV4
        && ip.protocol == ipv4::PROTOCOL_UDP
        && udp.destination_port == roce::UDP_PORT
        && (Ipv4::BYTES..=packet.len()).contains(&length);
    is_roce.then_some((frame.len() - packet.len(), length))
}
