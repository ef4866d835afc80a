//! What each function has sent and received between two looks, by the card's own clock.

use std::time::Duration;

use serde_json::{Value, json};
use viaduct_abi::counters::counter;
use viaduct_driver::adapters::Portion;
use viaduct_driver::protocol::{FunctionReport, Links};

use crate::adapter::view::{cap, name, or_dash, title};
use crate::page::{Page, table};

/// What the preamble, the FCS and the gap add to each frame. Shares count them too.
const OVERHEAD_BYTES: f64 = 24.0;

/// Each look starts with the agent's own function.
pub fn page(before: &[FunctionReport], after: &[FunctionReport], links: Links) -> Page {
    let all = Vec::from_iter(after.iter().map(|report| Growth::new(before, report)));
    let line_gbps = f64::from(links.port.gbps);
    let heading = [
        "Function",
        "State",
        "TX Gb/s",
        "Of line",
        "Minimum",
        "Cap",
        "RX Gb/s",
        "TX frames/s",
        "RX frames/s",
        "Resends/s",
        "Name",
    ];
    let rows = all.iter().map(|growth| {
        let report = growth.after;
        [
            report.function.to_string(),
            report.state.name().into(),
            format!("{:.2}", growth.tx_gbps()),
            format!("{:.1}%", 100.0 * growth.tx_gbps() / line_gbps),
            or_dash(report.minimum),
            or_dash(cap(report)),
            format!("{:.2}", growth.rx_gbps()),
            format!("{:.0}", growth.rate(counter::TX_FRAMES)),
            format!("{:.0}", growth.rate(counter::RX_FRAMES)),
            format!("{:.0}", growth.rate(counter::RESENDS)),
            title(report),
        ]
    });
    let rows = table([heading.map(String::from)].into_iter().chain(rows));
    let time = all[0].time;
    Page {
        text: format!("Rates in {time:.3?} of the card's time. The link is {links}.\n{rows}"),
        json: json!({
            "seconds": time.as_secs_f64(),
            "ethernet": { "up": links.up, "gbps": links.port.gbps },
            "functions": all.iter().map(Growth::json).collect::<Value>(),
        }),
    }
}

struct Growth<'a> {
    /// None for an adapter that has been made or reset meanwhile, and so counts from 0.
    before: Option<&'a FunctionReport>,
    after: &'a FunctionReport,
    time: Duration,
}

impl<'a> Growth<'a> {
    fn new(earlier: &'a [FunctionReport], after: &'a FunctionReport) -> Self {
        let before = earlier.iter().find(|it| it.function == after.function);
        let has_gone_on = |before: &&FunctionReport| {
            let mut counters = before.counters.iter().zip(after.counters);
            before.mac == after.mac && counters.all(|(before, after)| *before <= after)
        };
        Self {
            time: (after.time).saturating_sub(before.unwrap_or(&earlier[0]).time),
            before: before.filter(has_gone_on),
            after,
        }
    }

    /// In a second.
    fn rate(&self, counter: usize) -> f64 {
        let growth = self.after.counter(counter) - self.before.map_or(0, |it| it.counter(counter));
        match self.time.is_zero() {
            true => 0.0,
            false => growth as f64 / self.time.as_secs_f64(),
        }
    }

    fn gbps(&self, bytes: usize, frames: usize) -> f64 {
        (self.rate(bytes) + OVERHEAD_BYTES * self.rate(frames)) * 8.0 / 1e9
    }

    fn tx_gbps(&self) -> f64 {
        self.gbps(counter::TX_BYTES, counter::TX_FRAMES)
    }

    fn rx_gbps(&self) -> f64 {
        self.gbps(counter::RX_BYTES, counter::RX_FRAMES)
    }

    fn json(&self) -> Value {
        json!({
            "function": self.after.function,
            "name": name(self.after),
            "state": self.after.state.name(),
            "minimum_percent": self.after.minimum.map(Portion::as_percent),
            "cap_percent": cap(self.after).map(Portion::as_percent),
            "tx_gbps": self.tx_gbps(),
            "rx_gbps": self.rx_gbps(),
            "tx_frames_per_second": self.rate(counter::TX_FRAMES),
            "rx_frames_per_second": self.rate(counter::RX_FRAMES),
            "resends_per_second": self.rate(counter::RESENDS),
        })
    }
}

#[cfg(test)]
mod tests {
    use viaduct_driver::adapters::Tables;
    use viaduct_driver::protocol::State;

    use super::*;

    /// One that has sent so many of the shortest frames by this microsecond.
    fn report(function: u8, microseconds: u64, frames: u64) -> FunctionReport {
        let mut counters = [0; 12];
        counters[..2].copy_from_slice(&[frames, 60 * frames]);
        FunctionReport {
            function,
            state: State::InUse,
            profile: None,
            mac: 2,
            vlan: None,
            address: None,
            quotas: Tables::default(),
            minimum: None,
            time: Duration::from_micros(microseconds),
            counters,
        }
    }

    #[test]
    fn rates_count_the_wire_and_an_adapter_that_is_new_or_reset_counts_from_zero() {
        // At 100 Gb/s, Ethernet carries 148.81 million of those in a second.
        let before = [
            report(0, 1000, 500),
            report(1, 1500, 900_000),
            report(3, 7, 7),
        ];
        let after = [
            report(0, 2000, 149_310),
            report(1, 3500, 148_810),
            report(2, 5000, 148_810),
            report(3, 7, 7),
        ];
        let Page { text, json } = page(&before, &after, [1, 100, 0, 0].into());
        let rates = json["functions"].as_array().unwrap().iter();
        let rates = rates.map(|it| format!("{:.2}", it["tx_gbps"].as_f64().unwrap()));
        assert_eq!(Vec::from_iter(rates), ["100.00", "50.00", "25.00", "0.00"]);
        assert!(text.contains(" 50.0% "), "{text}");
    }
}
