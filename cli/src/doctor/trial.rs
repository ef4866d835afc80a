//! Tries an open card. Each step relies only on those before it, so the first failure is the cause.

use std::time::Duration;

use viaduct_abi::adapters::{FunctionStatus, functions};
use viaduct_abi::commands::reserved::AGENT_PAGE;
use viaduct_abi::counters::{self, counter};
use viaduct_abi::doorbells::{doorbell, page_offset};
use viaduct_abi::registers::{PortControl, bar, identity, register};
use viaduct_driver::agent::{Probe, StartError};
use viaduct_driver::protocol::Links;

use super::chart::{Chart, Fault, Finding};
use super::links::{self, Leniency};
use super::subject::{REBUILD, Subject, await_register, check_presence, poll_until, rest};

/// Longer than the time after which the PCIe block gives up on a read.
const DMA_LIMIT: Duration = Duration::from_millis(200);
/// Optical modules can take seconds to lock.
const LINK_LIMIT: Duration = Duration::from_secs(5);
/// For a change of `PORT_CONTROL` to cross to the MAC's clocks, and `LINK` to follow it.
const SWITCH_TIME: Duration = Duration::from_micros(20);
const LINK_UP: (u32, u64) = (register::LINK, 1);

const FRAMES: usize = 48;
const SHORTEST_FRAME: usize = 60;
/// IEEE 802 keeps this EtherType for experiments.
const ETHER_TYPE: u16 = 0x88B5;
const IOMMU_MEND: &str = "look for faults of the IOMMU (DMAR or AMD-Vi) and of PCIe (AER) with \
    `dmesg`; if there are none, build the bitstream anew with `viaduct board build`";

/// Tells of a function's part in a shared card, and says whether it can be tried.
pub fn check_function(card: &mut impl Subject, chart: &mut Chart) -> bool {
    let status = FunctionStatus::from(card.read(register::FUNCTION));
    let finding = match (status.function, status.enabled) {
        (functions::MANAGEMENT, _) if !status.shared => return true,
        (functions::MANAGEMENT, _) => Ok("manages a shared card".into()),
        (function, true) => Ok(format!("virtual adapter {function}")),
        (function, false) => Err(Fault::of_message(
            &StartError::NoAdapter(function).to_string(),
        )),
    };
    chart.record("function", check_presence(card).and(finding))
}

/// Whether others use the port, so that it must be left as it is.
fn is_shared(card: &mut impl Subject) -> bool {
    FunctionStatus::from(card.read(register::FUNCTION)).shared
}

/// The checks of the links alone, for a card that has no agent to ask.
pub fn try_links(mut card: impl Subject, leniency: Leniency, chart: &mut Chart) {
    chart.record(links::BUS, bus(&mut card, leniency));
    chart.record(links::PORT, port(&mut card, leniency));
}

/// Every step, up to the first that fails.
pub fn try_all(mut card: impl Subject, leniency: Leniency, chart: &mut Chart) {
    if !chart.record(links::BUS, bus(&mut card, leniency))
        || !chart.record("scratch register", scratch(&mut card))
    {
        return;
    }
    let mut probe = match Probe::new(card) {
        Ok(probe) => probe,
        Err(error) => {
            let cause = format!("cannot map memory for the card: {error}");
            let mend = "raise `ulimit -l`, or look for the reason with `dmesg`";
            return chart.fail("DMA write", Fault::new(cause, mend));
        }
    };
    let _ = chart.record("DMA write", dma_write(&mut probe))
        && chart.record("DMA read", dma_read(&mut probe))
        && chart.record("MSI-X", interrupt(&mut probe))
        && chart.record("MAC loopback", loopback(&mut probe))
        && chart.record(links::PORT, port(probe.device(), leniency));

    // Stops the card before its memory goes. If that fails, the IOMMU still keeps it out.
    probe.device().write(register::RESET, 1);
    let limit = Duration::from_millis(identity::RESET_MS);
    let _ = await_register(probe.device(), (register::RESET, 0), limit);
}

fn bus(card: &mut impl Subject, leniency: Leniency) -> Finding {
    let bus = card.read(register::BUS).into();
    check_presence(card)?;
    leniency.judge_bus(bus)
}

fn scratch(card: &mut impl Subject) -> Finding {
    for pattern in (0..u64::BITS).flat_map(|bit| [1 << bit, !(1 << bit)]) {
        card.write(register::SCRATCH, pattern);
        let value = card.read(register::SCRATCH);
        if value != pattern {
            check_presence(card)?;
            let cause = format!("it reads as {value:#018x} after a write of {pattern:#018x}");
            return Err(Fault::new(cause, REBUILD));
        }
    }
    Ok("each bit holds both values".into())
}

fn dma_write(probe: &mut Probe<impl Subject>) -> Finding {
    match poll_until(probe, DMA_LIMIT, |probe| probe.unanswered() == 0)? {
        true => Ok("the answers to commands reach memory".into()),
        false => Err(Fault::new(
            "the card's answer to a command did not reach memory: bus mastering is off, or the \
             IOMMU stops the write",
            IOMMU_MEND,
        )),
    }
}

/// The frames turn round in the core, so only DMA can lose them.
fn dma_read(probe: &mut Probe<impl Subject>) -> Finding {
    let Err(loss) = echo(probe)? else {
        return Ok(format!("{FRAMES} frames are read and written back intact"));
    };
    let cause = match count(probe.device(), counter::DMA_READ_ERRORS) {
        0 => format!("{loss} by DMA"),
        errors => format!("the host refused {errors} of the card's reads, or left them unanswered"),
    };
    Err(Fault::new(cause, IOMMU_MEND))
}

fn interrupt(probe: &mut Probe<impl Subject>) -> Finding {
    probe.device().take_interrupt();
    let arm = page_offset(AGENT_PAGE) + doorbell::ARM;
    probe.device().write(arm, 0);
    probe.ping();
    if poll_until(probe, DMA_LIMIT, |probe| probe.device().take_interrupt())? {
        return Ok(format!("vector {AGENT_PAGE} arrives"));
    }
    Err(match count(probe.device(), counter::INTERRUPTS) {
        0 => Fault::new(
            "the card sent no interrupt: it finds MSI-X disabled, or its vector masked",
            format!(
                "check with `lspci -vv` that the MSI-X table is in BAR 0 at {:#x}, as \
                 `viaduct board project` sets it",
                bar::MSIX_TABLE
            ),
        ),
        _ => Fault::new(
            "the card sent an interrupt, and the host did not deliver it",
            "look for faults of interrupt remapping with `dmesg`",
        ),
    })
}

fn loopback(probe: &mut Probe<impl Subject>) -> Finding {
    let card = probe.device();
    if is_shared(card) {
        return Ok("not tried, as it would cut off the card's adapters".into());
    }
    let usual = PortControl::from(card.read(register::PORT_CONTROL));
    let looped = PortControl {
        loopback: true,
        no_shortcut: true,
        ..usual
    };
    set_port(card, looped)?;
    let outcome = match await_register(card, LINK_UP, LINK_LIMIT)? {
        true => rest(card, SWITCH_TIME).and_then(|()| echo(probe))?,
        false => Err("the link does not come up".into()),
    };
    set_port(probe.device(), usual)?;
    match outcome {
        Ok(()) => Ok(format!("{FRAMES} frames come back intact")),
        Err(loss) => Err(Fault::new(
            format!("{loss} through the MAC: its clocks do not run, or miss their timing"),
            "check that the bitstream was built for this board, whose Ethernet reference clock it \
             needs, and build it anew with `viaduct board build`",
        )),
    }
}

/// A link that is down is also tried with the other setting of FEC, as both ends must agree.
fn port(card: &mut impl Subject, leniency: Leniency) -> Finding {
    if leniency.no_cable || await_register(card, LINK_UP, LINK_LIMIT)? {
        return leniency.judge_port(Links::read(card));
    }
    let usual = Links::read(card);
    if usual.control.fec && !is_shared(card) {
        set_port(card, PortControl::default())?;
        if await_register(card, LINK_UP, LINK_LIMIT)? {
            let links = Links::read(card);
            return Ok(format!("{links} only, so give the agent --fec off"));
        }
    }
    leniency.judge_port(usual)
}

fn set_port(card: &mut impl Subject, control: PortControl) -> Result<(), Fault> {
    card.write(register::PORT_CONTROL, control.into());
    rest(card, SWITCH_TIME)
}

fn count(card: &mut impl Subject, counter: usize) -> u64 {
    card.read(counters::offset(counter))
}

/// Sends frames of many lengths to the card's own address. The inner error says what was lost.
fn echo<S: Subject>(probe: &mut Probe<S>) -> Result<Result<(), String>, Fault> {
    // An adapter keeps the address of its profile, and may send from no other.
    let address = &probe.device().read(register::MAC_ADDRESS).to_be_bytes()[2..];
    let header = [address, address, &ETHER_TYPE.to_be_bytes()].concat();
    let mut random = fastrand::Rng::with_seed(probe.device().now().as_nanos() as u64);
    let frame = |index| {
        let extra = (Probe::<S>::FRAME_BYTES - SHORTEST_FRAME) * index / (FRAMES - 1);
        let mut frame = header.clone();
        frame.resize_with(SHORTEST_FRAME + extra, || random.u8(..));
        frame
    };
    let sent: Vec<_> = (0..FRAMES).map(frame).collect();
    sent.iter().for_each(|frame| probe.send(frame.clone()));

    // Broadcasts from the wire arrive too.
    let mut received = Vec::new();
    poll_until(probe, DMA_LIMIT, |probe| {
        let frames = std::iter::from_fn(|| probe.receive());
        received.extend(frames.filter(|frame| frame.starts_with(&header)));
        received.len() >= FRAMES
    })?;
    let intact = sent.iter().filter(|it| received.contains(it)).count();
    Ok(match received.len() {
        _ if received == sent => Ok(()),
        FRAMES.. => Err(format!(
            "{} of {FRAMES} frames came back changed",
            FRAMES - intact
        )),
        _ => Err(format!("only {intact} of {FRAMES} frames came back")),
    })
}
