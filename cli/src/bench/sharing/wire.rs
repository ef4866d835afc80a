//! What each adapter puts on the wire. It is counted from the frames, not by the card.

use std::sync::{Arc, Mutex};

use viaduct_sim::{Cluster, Config, Context};

use super::ADAPTERS;

/// The preamble, the FCS and the gap.
const FRAME_OVERHEAD: usize = 8 + 4 + 12;

pub struct Wire {
    macs: [u64; ADAPTERS],
    gbps: u64,
    bytes: Arc<Mutex<[u64; ADAPTERS]>>,
}

/// The count at one moment.
#[derive(Clone, Copy)]
pub struct Reading {
    pub ns: u64,
    bytes: [u64; ADAPTERS],
}

impl Wire {
    pub fn new(config: &Config) -> Self {
        Self {
            macs: std::array::from_fn(|node| config.address(node).mac),
            gbps: config.board.line_rate().into(),
            bytes: Arc::default(),
        }
    }

    pub fn tap(&self, cluster: &mut Cluster) {
        let (macs, bytes) = (self.macs, self.bytes.clone());
        cluster.intercept(move |_, frame| {
            let is_source = |mac: &u64| frame.bytes.get(6..12) == Some(&mac.to_be_bytes()[2..]);
            if let Some(adapter) = macs.iter().position(is_source) {
                bytes.lock().unwrap()[adapter] += (frame.bytes.len() + FRAME_OVERHEAD) as u64;
            }
            vec![frame]
        });
    }

    /// The time in which this link carries what one of 100 Gb/s does in `ns`.
    pub fn stretch(&self, ns: u64) -> u64 {
        ns * 100 / self.gbps
    }

    pub fn read(&self, context: &Context) -> Reading {
        Reading {
            ns: context.now_ns(),
            bytes: *self.bytes.lock().unwrap(),
        }
    }

    /// Each adapter's bytes between two readings, in percent of the line rate.
    pub fn shares(&self, from: &Reading, to: &Reading) -> [f64; ADAPTERS] {
        let line_bits = (self.gbps * (to.ns - from.ns)) as f64;
        std::array::from_fn(|it| 800.0 * (to.bytes[it] - from.bytes[it]) as f64 / line_bits)
    }
}

/// The most by which any of `shares` falls below its minimum.
pub fn shortfall(shares: [f64; ADAPTERS], minimums: [u8; ADAPTERS]) -> f64 {
    let each = shares.into_iter().zip(minimums);
    (each.map(|(share, minimum)| f64::from(minimum) - share)).fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_surplus_of_one_adapter_does_not_hide_the_shortfall_of_another() {
        let wire = Wire {
            macs: [0; ADAPTERS],
            gbps: 100,
            bytes: Arc::default(),
        };
        let reading = |ns, bytes| Reading { ns, bytes };
        let from = reading(1000, [100; ADAPTERS]);
        let to = reading(9000, [7100, 30_100, 100, 100, 100, 100, 100, 100]);
        let shares = wire.shares(&from, &to);
        assert_eq!(shares, [7.0, 30.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
        assert_eq!(shortfall(shares, [10, 20, 1, 0, 0, 0, 0, 0]), 3.0);
        assert_eq!(shortfall(shares, [5, 20, 0, 0, 0, 0, 0, 0]), 0.0);
    }
}
