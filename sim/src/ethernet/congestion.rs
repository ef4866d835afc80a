//! What the switch does about a port that fills: it marks packets, and pauses their senders.

use crate::config::refuse;
use crate::{Error, Frame};
use serde::Serialize;
use viaduct_abi::wire::{Ethernet, Ipv4, ethernet, ipv4};
use viaduct_driver::vlan::untagged;

/// The source of the switch's pause frames.
const SWITCH_MAC: u64 = 0x02FF_FFFF_FFFF;

/// The switch's settings. Each threshold counts the bytes that wait at the port by which a frame
/// leaves, without that frame. By default the switch only drops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Congestion {
    /// An ECN-capable packet that finds this many is marked.
    #[serde(rename = "switch_mark")]
    pub mark: Option<usize>,
    /// The sender of a frame that finds this many is paused, until half as many would be left.
    #[serde(rename = "switch_pause")]
    pub pause: Option<usize>,
    /// Only frames of this priority cause a pause, and it is a priority pause.
    #[serde(rename = "switch_priority")]
    pub priority: Option<u8>,
}

impl Congestion {
    /// Whether it needs a switch.
    pub(crate) fn is_active(&self) -> bool {
        self.mark.is_some() || self.pause.is_some()
    }

    /// Checks the settings against the buffer of each port, if there is a switch.
    pub(crate) fn check(&self, buffer: Option<usize>) -> Result<(), Error> {
        for (name, threshold) in [
            ("the switch's threshold for marks", self.mark),
            ("the switch's threshold for pauses", self.pause),
        ] {
            let expected = match (threshold, buffer) {
                (Some(_), None) => {
                    "`off`, as a loopback plug leaves no room for a cable to a switch"
                }
                (Some(0), _) => "at least one byte, or `off`",
                (Some(bytes), Some(buffer)) if bytes >= buffer => "less than the switch's buffer",
                _ => continue,
            };
            return Err(refuse(name, threshold.unwrap_or_default(), expected));
        }
        Ok(())
    }

    /// Whether a frame may cause a pause. Its priority is that of its tag, or else the top three
    /// bits of its DSCP.
    pub(super) fn is_lossless(&self, frame: &[u8]) -> bool {
        let priority = match Ethernet::split(frame) {
            Some((link, [control, ..])) if link.ether_type == ethernet::TYPE_VLAN => control >> 5,
            _ => ip_header(frame).map_or(0, |(_, ip)| ip.dscp >> 3),
        };
        self.priority.is_none_or(|lossless| lossless == priority)
    }

    pub(super) fn pause_frame(&self, quanta: u16) -> Vec<u8> {
        let link = Ethernet {
            destination: ethernet::PAUSE_ADDRESS,
            source: SWITCH_MAC,
            ether_type: ethernet::TYPE_CONTROL,
        };
        let mut words = vec![ethernet::PAUSE, quanta];
        if let Some(priority) = self.priority {
            words = vec![ethernet::PRIORITY_PAUSE, 1 << priority];
            words.extend((0..8).map(|it| if it == priority { quanta } else { 0 }));
        }
        let mut frame = link.to_bytes().to_vec();
        frame.extend(words.into_iter().flat_map(u16::to_be_bytes));
        frame.resize(ethernet::MIN_FRAME_BYTES as usize, 0);
        frame
    }
}

/// A frame's IPv4 header, if it has one without options, and where that starts.
fn ip_header(frame: &[u8]) -> Option<(usize, Ipv4)> {
    let (link, packet) = untagged(frame)?;
    let (ip, _) = Ipv4::split(packet)?;
    let is_plain = link.ether_type == ethernet::TYPE_IPV4 && ip.header_words == ipv4::HEADER_WORDS;
    is_plain.then_some((frame.len() - packet.len(), ip))
}

/// The frame with a mark of congestion, if it is ECN-capable.
pub(super) fn marked(frame: &Frame) -> Option<Frame> {
    let (start, ip) = ip_header(&frame.bytes).filter(|(_, ip)| ip.ecn != 0)?;
    let (mut frame, ecn) = (frame.clone(), ipv4::ECN_MARKED);
    let header = Ipv4 { ecn, ..ip }.with_checksum().to_bytes();
    frame.bytes[start..start + Ipv4::BYTES].copy_from_slice(&header);
    Some(frame)
}

/// The time that one of the switch's pause frames asks for. It names only one priority.
pub(crate) fn pause_quanta(frame: &[u8]) -> Option<u16> {
    let (_, words) =
        Ethernet::split(frame).filter(|it| it.0.destination == ethernet::PAUSE_ADDRESS)?;
    let mut words = words
        .as_chunks()
        .0
        .iter()
        .map(|word| u16::from_be_bytes(*word));
    let is_for_priority = words.next()? == ethernet::PRIORITY_PAUSE;
    words.skip(is_for_priority.into()).max()
}
