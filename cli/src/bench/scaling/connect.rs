//! Opening many connections by handshake, a message each way on each, and closing them.

use anyhow::Result;

use super::clock::{Clock, Cost};
use super::fleet::{Fleet, Stock};
use super::side::{MOST_BYTES, Side};
use super::{Plan, Rules, pair};
use crate::bench::Options;
use crate::bench::load::MIB;
use crate::bench::output::figures::{Figure, Report, Unit};
use crate::bench::output::plot::Axis;

/// One to each other node of 8,192.
const VIS: usize = 8191;
const SECONDS: Unit = Unit("s", 6);
const TIMES: Unit = Unit("times", 2);

const RULES: Rules = Rules {
    name: "connect",
    takes_vis: true,
    most_messages: None,
    most_bytes: Some(MOST_BYTES),
};

const NOTE: &str = "\
`open` includes `reserve`, and `close` frees the VIs. Each is simulated time plus the CPU time of
the programs, libraries and agents of both nodes. `pinned` is the most that either node maps for DMA.
";

/// What one number of connections costs.
struct Run {
    vis: usize,
    reserve: Cost,
    /// Reserving included.
    open: Cost,
    close: Cost,
}

pub fn run(options: &Options) -> Result<()> {
    pair::run(options, &RULES, program)
}

fn program(side: &Side, plan: Plan) -> Result<Report> {
    let (vis, size) = (side.count_vis(plan.vis, VIS)?, plan.size.unwrap_or(8));
    let stock = &mut Stock::new(side, size)?;
    let tenth = (vis >= 10).then(|| Run::measure(side, stock, vis / 10));
    let (tenth, full) = (tenth.transpose()?, Run::measure(side, stock, vis)?);

    let is_simulated = side.clock.is_simulated();
    let mut figures = full.figures(is_simulated);
    if let Some(tenth) = tenth {
        figures.extend(tenth.figures(is_simulated));
        for (name, full, tenth) in [
            ("open_growth", full.open, tenth.open),
            ("close_growth", full.close, tenth.close),
        ] {
            let growth = Figure::new(name, full.total().div_duration_f64(tenth.total()), TIMES);
            figures.push(growth.including_cpu(is_simulated).with("vis", vis));
        }
    }
    if let Clock::Simulated(context) = side.clock {
        let peak = |node| context.with_cluster(|cluster| cluster.peak_mapped_bytes(node));
        let mebibytes = peak(0).max(peak(1)) as f64 / MIB as f64;
        figures.push(Figure::new("pinned", mebibytes, Unit("MiB", 2)).with("vis", vis));
    }
    let axis = Axis {
        name: "connections",
        label: |count| count.to_string(),
    };
    Ok(Report {
        method: "opening and closing a bundle by handshake",
        figures: Vec::from_iter(figures.into_iter().map(|it| it.with("size", size))),
        against: ("vis", axis),
        note: if is_simulated { NOTE } else { "" },
    })
}

impl Run {
    fn measure(side: &Side, stock: &mut Stock, vis: usize) -> Result<Self> {
        let (reserve, mut fleet) = side.time(|| Fleet::reserve(side, stock, vis))?;
        let (connect, ()) = side.time(|| fleet.connect())?;
        fleet.exchange(vis, vis)?;
        let (close, ()) = side.time(|| fleet.close())?;
        Ok(Self {
            vis,
            reserve,
            open: reserve + connect,
            close,
        })
    }

    fn figures(&self, is_simulated: bool) -> Vec<Figure> {
        let mut figures = Vec::new();
        for (name, cost) in [
            ("open", self.open),
            ("reserve", self.reserve),
            ("close", self.close),
        ] {
            let parts = [
                ("", cost.total(), is_simulated),
                ("_simulated", cost.elapsed, false),
                ("_cpu", cost.cpu, true),
            ];
            for (part, time, includes_cpu) in &parts[..if is_simulated { 3 } else { 1 }] {
                let figure = Figure::new(format!("{name}{part}"), time.as_secs_f64(), SECONDS);
                figures.push(figure.including_cpu(*includes_cpu).with("vis", self.vis));
            }
        }
        figures
    }
}
