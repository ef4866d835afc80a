//! Registering a buffer where it lies, finding it among many regions, and deregistering it.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use memmap2::MmapMut;
use viaduct_sim::Faults;
use vipl::raw::{MemoryAttributes, MemoryHandle, Nic};

use super::clock::{Clock, Cost};
use super::{Plan, Rules};
use crate::bench::Options;
use crate::bench::harness::{running, simulated};
use crate::bench::load::{KIB, MIB, format_size, nanoseconds};
use crate::bench::output::Model;
use crate::bench::output::figures::{Figure, Report, Unit};
use crate::bench::output::plot::Axis;
use crate::meeting::{Meeting, Part};

const SWEEP: &[usize] = &[64 * KIB, 64, 4 * KIB, MIB, 16 * MIB];
const REPEATS: usize = 100;
/// The regions that a search must tell the buffer from. Each has one page.
const OTHERS: usize = 500;
const PAGE: usize = 4 * KIB;
/// The searches between two readings of the clock, each of which takes longer than one.
const SEARCHES: usize = 1000;

const RULES: Rules = Rules {
    name: "register",
    takes_vis: false,
    most_messages: Some(10_000),
    most_bytes: None,
};

const NOTE: &str = "\
Each value is one registration and its end: simulated time plus the CPU time of library and agent.
The simulator pins no pages, so a kernel's pinning, which grows with the size, is not in it.
";

pub fn run(options: &Options) -> Result<()> {
    let plan = RULES.plan(options)?;
    let (model, report) = match options.meeting.part() {
        Some(Part::Server | Part::Client(_)) => bail!(
            "`register` needs only one card; use --loopback mac in place of --listen or --peer"
        ),
        Some(part) => {
            let meeting = Meeting::open(part)?;
            let report = measure(Clock::Wall(Instant::now()), plan);
            (Model::Running(running::describe(&meeting)), report)
        }
        None => {
            let config = options.config(1, 0.0)?;
            ensure!(
                config.faults == Faults::NONE,
                "`register` sends nothing over a link; \
                 leave out --loss, --corrupt, --duplicate and --reorder"
            );
            let model = Model::Simulated(config.describe());
            let mut run = simulated::start(config)?;
            let report = run.spawn(0, |context| measure(Clock::Simulated(context), plan));
            run.run()?;
            (model, report.result())
        }
    };
    report?.publish(RULES.name, &model, options)
}

fn measure(clock: Clock, plan: Plan) -> Result<Report> {
    let others = touched(OTHERS * PAGE)?;
    let nic = Nic::open("/dev/via_eth0")?;
    for page in others.chunks(PAGE) {
        register(&nic, page)?;
    }
    let repeats = plan.messages.unwrap_or(REPEATS);
    let figures = plan.sizes(SWEEP).into_iter();
    let figures = figures.map(|size| figure(&nic, clock, size, repeats));
    let axis = Axis {
        name: "region size",
        label: format_size,
    };
    Ok(Report {
        method: "registering a buffer and deregistering it",
        figures: figures.collect::<Result<_>>()?,
        against: ("size", axis),
        note: if clock.is_simulated() { NOTE } else { "" },
    })
}

fn figure(nic: &Nic, clock: Clock, size: usize, repeats: usize) -> Result<Figure> {
    let buffer = touched(size)?;
    let [mut begin, mut find, mut end] = [Cost::default(); 3];
    for _ in 0..repeats {
        let start = clock.cost();
        let handle = register(nic, &buffer)?;
        let registered = clock.cost();
        (0..SEARCHES).try_for_each(|_| search(nic, black_box(&buffer), Some(handle)))?;
        let found = clock.cost();
        nic.deregister(buffer.as_ptr(), handle)?;
        end = end + (clock.cost() - found);
        (begin, find) = (begin + (registered - start), find + (found - registered));
        search(nic, &buffer, None)?;
    }

    let mean = |total: Duration| nanoseconds(total) / repeats as u64;
    let search_ns = mean(find.total()) / SEARCHES as u64;
    let columns = match clock.is_simulated() {
        true => vec![
            ("register_simulated_ns", mean(begin.elapsed)),
            ("register_cpu_ns", mean(begin.cpu)),
            ("deregister_simulated_ns", mean(end.elapsed)),
            ("deregister_cpu_ns", mean(end.cpu)),
            ("find_cpu_ns", search_ns),
        ],
        false => vec![
            ("register_ns", mean(begin.elapsed)),
            ("deregister_ns", mean(end.elapsed)),
            ("find_ns", search_ns),
        ],
    };
    let microseconds = mean((begin + end).total()) as f64 / 1000.0;
    let figure = Figure::new("register", microseconds, Unit("us", 1));
    let figure = figure.including_cpu(clock.is_simulated());
    let figure = figure.with("size", size).with("messages", repeats);
    Ok((columns.into_iter()).fold(figure, |figure, (name, ns)| figure.with(name, ns)))
}

/// Memory whose pages are all present, as those of a buffer in use are.
fn touched(bytes: usize) -> Result<MmapMut> {
    let mut pages = MmapMut::map_anon(bytes)
        .context("cannot allocate a buffer; free some memory, or give a smaller --size")?;
    pages.fill(1);
    Ok(pages)
}

fn register(nic: &Nic, bytes: &[u8]) -> Result<MemoryHandle> {
    // SAFETY: no descriptor names the bytes, and no peer may reach them.
    Ok(unsafe { nic.register(bytes.as_ptr(), bytes.len(), &MemoryAttributes::default()) }?)
}

fn search(nic: &Nic, bytes: &[u8], expected: Option<MemoryHandle>) -> Result<()> {
    let found = nic.find_region(bytes.as_ptr(), bytes.len(), None)?;
    let found = found.map(|region| region.handle);
    ensure!(
        found == expected,
        "a search gave {found:?}, not {expected:?}"
    );
    Ok(())
}
