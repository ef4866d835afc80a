//! How long an idle cluster holds time still, when its peers may be outside.
//!
//! Such a peer takes milliseconds of wall-clock time to answer, where a card expects microseconds.

use std::time::{Duration, Instant};
use viaduct_abi::wire::{Aeth, Bth, Ipv4, Udp, ethernet, ipv4, opcode, roce, syndrome};
use viaduct_driver::vlan::untagged;

/// An agent's deadline that is nearer than this is a pause in its own work, and no time-out.
const PAUSE_NS: u64 = 16_000;
/// A card says when its timer is due only to within a few cycles.
const JITTER_NS: u64 = 1000;

pub(super) struct Pace {
    wait: Duration,
    /// When the last frame crossed that may be answered, or may be one answer of several.
    crossed: Option<Instant>,
    /// The next timer, and since when it has been that.
    timer: Option<(u64, Instant)>,
    /// Whether a frame that holds time has crossed since this was last asked.
    has_news: bool,
}

impl Pace {
    pub fn new(wait: Duration) -> Self {
        Self {
            wait,
            crossed: None,
            timer: None,
            has_news: false,
        }
    }

    /// Whether a peer has spoken or been spoken to, since the last call.
    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    /// Notes a frame that crosses an outside port. Ordinary traffic must not hold time, as a busy
    /// network would then stop it for good.
    pub fn note(&mut self, frame: &[u8], is_outbound: bool, wall: Instant) {
        let Some((link, packet)) = untagged(frame) else {
            return;
        };
        match (link.ether_type, is_not_ready(packet)) {
            (ethernet::TYPE_ARP, _) if is_outbound && link.destination == ethernet::BROADCAST => {
                self.crossed = Some(wall);
            }
            // The peer has asked for a pause, and says no more until the card tries again.
            (ethernet::TYPE_IPV4, Some(true)) if !is_outbound => self.crossed = None,
            (ethernet::TYPE_IPV4, Some(_)) => self.crossed = Some(wall),
            _ => return,
        }
        self.has_news = true;
    }

    /// When time goes on in a spell of idleness that starts at `wall`, and has `hold` for the
    /// programs' sake. The first of all timers is due at `due_ns`, and the agents' first in `agents_ns`.
    pub fn thaw(&mut self, wall: Instant, hold: Duration, due_ns: u64, agents_ns: u64) -> Instant {
        if agents_ns < PAUSE_NS {
            return wall;
        }
        // Steady traffic must not put a timer off for ever.
        let same = self.timer.filter(|it| it.0.abs_diff(due_ns) < JITTER_NS);
        let (_, since) = *self.timer.insert(same.unwrap_or((due_ns, wall)));
        let answered = self.crossed.map(|crossed| crossed.min(since) + self.wait);
        answered.unwrap_or(wall).max(wall + hold)
    }
}

/// Whether an IPv4 packet is an RNR NAK, if it is RoCE at all.
fn is_not_ready(packet: &[u8]) -> Option<bool> {
    let (ip, rest) = Ipv4::split(packet)?;
    let (udp, rest) = Udp::split(rest)?;
    let (bth, rest) = Bth::split(rest)?;
    let class = Aeth::split(rest).map(|(aeth, _)| aeth.syndrome & syndrome::CLASS_MASK);
    let is_roce = ip.protocol == ipv4::PROTOCOL_UDP && udp.destination_port == roce::UDP_PORT;
    is_roce.then_some(bth.opcode == opcode::ACKNOWLEDGE && class == Some(syndrome::CLASS_NOT_READY))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FAR_NS: u64 = u64::MAX;
    const HOLD: Duration = Duration::from_millis(20);

    fn frame(port: u16, opcode: u8, syndrome: u8) -> Vec<u8> {
        let mut frame = vec![0; 62];
        (frame[12], frame[14], frame[23]) = (0x08, 0x45, 17);
        frame[36..38].copy_from_slice(&port.to_be_bytes());
        (frame[42], frame[54]) = (opcode, syndrome);
        frame
    }

    #[test]
    fn a_timer_waits_for_a_roce_peer_but_not_for_ever_and_not_for_other_traffic() {
        let start = Instant::now();
        let at = |milliseconds| start + Duration::from_millis(milliseconds);
        let mut pace = Pace::new(Duration::from_millis(300));
        pace.note(&frame(53, 4, 0), true, at(0));
        assert_eq!(pace.thaw(at(1), HOLD, 70_000, FAR_NS), at(21));

        pace.note(&frame(4791, 4, 0), true, at(100));
        assert_eq!(pace.thaw(at(101), HOLD, 140_000, FAR_NS), at(400));
        assert_eq!(pace.thaw(at(102), HOLD, 99_000, 8000), at(102));
        pace.note(&frame(4791, 4, 0), false, at(350));
        assert_eq!(pace.thaw(at(351), HOLD, 140_004, FAR_NS), at(401));
        assert_eq!(pace.thaw(at(402), HOLD, 210_000, FAR_NS), at(650));

        pace.note(&frame(4791, 0x11, 0x21), false, at(500));
        assert_eq!(pace.thaw(at(501), HOLD, 220_000, FAR_NS), at(521));
    }

    #[test]
    fn only_roce_is_news() {
        let (mut pace, wall) = (Pace::new(Duration::ZERO), Instant::now());
        pace.note(&frame(53, 4, 0), false, wall);
        assert!(!pace.take_news());
        pace.note(&frame(4791, 4, 0), false, wall);
        assert_eq!([pace.take_news(), pace.take_news()], [true, false]);
    }
}
