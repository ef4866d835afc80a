//! The switch's ports that lead out of the simulation. They come after those of the cards.

use super::Network;
use crate::debug::Event;
use crate::ethernet::{Frame, LINK_LATENCY};
use crate::time::{NEVER, Picoseconds};

impl Network {
    /// Takes a frame whose last byte has set out for an outside port at `end`.
    pub fn admit(
        &mut self,
        port: usize,
        end: Picoseconds,
        frame: &Frame,
        record: &mut impl FnMut(Event),
    ) {
        let from = self.outlets.len() + port;
        self.switch_frame(from, end + LINK_LATENCY, frame, record);
    }

    /// The next frame that has left by an outside port. The far end's MAC drops one with a bad FCS.
    pub fn emit(&mut self, port: usize, now: Picoseconds) -> Option<Vec<u8>> {
        let inlet = &mut self.inlets[self.outlets.len() + port];
        inlet.advance(now);
        loop {
            let is_bad = inlet.front().filter(|it| it.start <= now)?.bad_fcs;
            let bytes = inlet.pop();
            if !is_bad {
                return Some(bytes.to_vec());
            }
        }
    }

    /// Whether a frame is on its way out.
    pub fn has_outbound(&self) -> bool {
        let mut inlets = self.inlets[self.outlets.len()..].iter();
        inlets.any(|inlet| inlet.next_event() != NEVER)
    }
}
