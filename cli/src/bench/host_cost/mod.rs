//! `viaduct bench host-cost`: what one send costs the processor, beside the kernel's TCP.
//!
//! One thread holds both ends of a connection on one card. Only the sender's calls are measured.

mod c_abi;
mod meter;
mod relay;
mod senders;
mod tracer;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use serde_json::json;
use viaduct_sim::{Faults, Stepped};

use super::{Options, output};
use crate::meeting::{Meeting, Part};
use c_abi::CAbi;
use meter::{Cost, MESSAGES};
use senders::{Rust, Tcp};
use tracer::Tracer;

/// One that travels in its work queue entry, and one that the card fetches.
const SWEEP: [usize; 2] = [8, 256];
/// One thread writes a TCP message and then reads it, so the sockets must be able to hold it.
const MOST_BYTES: usize = 16 << 10;

#[derive(Serialize)]
struct Row {
    interface: &'static str,
    size: usize,
    messages: usize,
    unit: &'static str,
    #[serde(flatten)]
    cost: Cost,
}

pub fn run(options: &Options) -> Result<()> {
    let (size, part) = (options.size, options.meeting.part());
    let unwanted = (options.traffic.any_given())
        .or(options.messages.map(|_| "--messages"))
        .or(options.vis.map(|_| "--vis"))
        .or(options.plot.as_ref().map(|_| "--plot"));
    if let Some(option) = unwanted {
        bail!("`host-cost` does not take {option}; leave it out");
    }
    ensure!(
        size.is_none_or(|size| size <= MOST_BYTES),
        "`host-cost` takes messages of at most 16 KiB; give a smaller --size"
    );
    if let Some(Part::Server | Part::Client(_)) = part {
        bail!("`host-cost` needs only one card; use --loopback mac in place of --listen or --peer");
    }
    let sizes = size.map_or(SWEEP.to_vec(), |size| vec![size]);
    // Before a card is open, so that the child has no share in it.
    let tracer = Tracer::start()?;
    let (conditions, model, rows) = match part {
        Some(part) => {
            let meeting = Meeting::open(part)?;
            let address = meeting.card.address;
            let model = json!({ "clock": "wall", "address": address.to_string() });
            let rows = measure(&sizes, &tracer)?;
            (format!("the running card {address}"), model, rows)
        }
        None => {
            let config = options.simulation.config(1)?;
            ensure!(
                config.faults == Faults::NONE,
                "`host-cost` sends nothing over a link; \
                 leave out --loss, --corrupt, --duplicate and --reorder"
            );
            let model = config.describe();
            let mut run = Stepped::new(config)?;
            let rows = run.spawn(0, |_| {
                relay::install();
                measure(&sizes, &tracer)
            });
            run.run()?;
            let conditions = format!("a real card's code path, simulated {} card", model.board);
            (conditions, json!(model), rows.result()?)
        }
    };
    let optimised = !cfg!(debug_assertions);
    if options.json {
        let report = json!({
            "benchmark": "host-cost",
            "model": model,
            "optimised": optimised,
            "results": rows,
        });
        return output::print(&format!("{report:#}\n"));
    }
    let title = "host-cost: posting and reaping one send";
    let (table, notes) = (table(&rows), notes(&rows, optimised));
    output::print(&format!("{title} ({conditions})\n{table}{notes}"))
}

fn measure(sizes: &[usize], tracer: &Tracer) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for &size in sizes {
        let c = Cost::of(&mut CAbi::open(size)?, size, tracer)?;
        let rust = Cost::of(&mut Rust::open(size)?, size, tracer)?;
        let tcp = Cost::of(&mut Tcp::open()?, size, tracer)?;
        let costs = [("C", c), ("Rust", rust), ("TCP", tcp)];
        rows.extend(costs.map(|(interface, cost)| Row {
            interface,
            size,
            messages: MESSAGES,
            unit: "instructions",
            cost,
        }));
    }
    Ok(rows)
}

fn table(rows: &[Row]) -> String {
    let headings = "size interface instructions post reap system_calls kernel_instructions ns";
    let mut lines = vec![Vec::from_iter(headings.split(' ').map(String::from))];
    for Row {
        interface,
        size,
        cost,
        ..
    } in rows
    {
        let mut cells = vec![super::load::format_size(*size), interface.to_string()];
        let counts = [cost.instructions, cost.post, cost.reap, cost.system_calls];
        cells.extend(counts.map(|count| count.to_string()));
        cells.push((cost.kernel_instructions).map_or("-".into(), |count| count.to_string()));
        cells.push(cost.ns.to_string());
        lines.push(cells);
    }
    output::align(&lines)
}

fn notes(rows: &[Row], optimised: bool) -> String {
    let mut notes = String::from(
        "`instructions` are the sender's, in user mode: the post, and the poll that finds it done.\n\
         Waiting and receiving are not counted. TCP is one send() on the kernel's loopback.\n",
    );
    if (rows.iter()).any(|row| row.cost.kernel_instructions.is_none()) {
        notes += "The kernel's instructions, nearly all of TCP's, need hardware counters and \
                  kernel.perf_event_paranoid <= 1.\n";
    }
    if !optimised {
        notes += "This build is not optimised; for the published figures, build with --release.\n";
    }
    notes
}
