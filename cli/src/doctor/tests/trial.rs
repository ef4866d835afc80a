//! `--card`, on the RTL.

use viaduct_abi::registers::register;
use viaduct_driver::adapters::{Draft, MemoryStore, Store};
use viaduct_driver::{Agent, Device};
use viaduct_sim::{Config, SharedCard, SimulatedDevice};

use super::card::{FaultyCard, Flaw};
use super::{Patient, Visit};

const STEPS: [&str; 7] = [
    "PCIe link",
    "scratch register",
    "DMA write",
    "DMA read",
    "MSI-X",
    "MAC loopback",
    "Ethernet link",
];

fn card(flaw: Flaw) -> FaultyCard {
    FaultyCard::new(Config::default(), flaw)
}

fn patient(card: FaultyCard) -> Patient {
    let mut patient = Patient::new();
    patient.options.card = true;
    patient.card.replace(Some(Ok(card)));
    patient
}

/// The steps that passed.
fn steps(visit: &Visit) -> Vec<&str> {
    let checks = visit.checks("ok").into_iter();
    checks.filter(|check| STEPS.contains(check)).collect()
}

/// Asserts that the trial gets as far as `step`, and no further.
#[track_caller]
fn stops_at(card: FaultyCard, step: &str, phrases: &[&str]) {
    let visit = patient(card).visit();
    visit.fails(&[step]).says(phrases);
    let before = STEPS.into_iter().take_while(|it| *it != step);
    assert_eq!(steps(&visit), Vec::from_iter(before));
}

#[test]
fn a_sound_card_of_each_board_passes_every_step_and_is_left_reset() {
    for board in viaduct_sim::boards() {
        let config = Config {
            board,
            ..Config::default()
        };
        let card = FaultyCard::new(config, Flaw::None);
        let mut twin = card.twin();
        let visit = patient(card).visit();
        let bus = format!("Gen3 x{}\n", board.pcie_lanes());
        let port = format!("up at {} Gb/s", board.line_rate());
        assert_eq!(steps(visit.passes().says(&[&bus, &port])), STEPS);
        assert_eq!(twin.read(register::MAC_ADDRESS), 0);
        // No frame of the trial has reached the network.
        let frames = viaduct_abi::counters::counter::RX_FRAMES;
        assert_eq!(twin.cluster.lock().unwrap().counter(1, frames), Ok(0));
    }
}

#[test]
fn an_adapter_is_tried_once_it_has_been_made_and_the_port_is_left_alone() {
    let config = Config {
        shared: vec![SharedCard::of([0])],
        ..Config::default()
    };
    let unmade = patient(FaultyCard::new(config.clone(), Flaw::None)).visit();
    (unmade.fails(&["function"])).says(&["create NAME --function 1"]);

    let (node, card) = (
        config.node_at(0, 0),
        FaultyCard::new(config.clone(), Flaw::None),
    );
    let device = SimulatedDevice {
        node,
        ..card.twin()
    };
    let mut store = MemoryStore::default();
    let draft = Draft {
        name: "web".parse().ok(),
        mac: Some(0x02AB_CD00_0001),
        ..Draft::default()
    };
    store.save(1, &draft).unwrap();
    let settings = card.cluster().agent_config(node);
    let mut manager = Agent::new(device, settings).unwrap();
    manager.manage(Box::new(store)).unwrap();
    // As when VFIO opens it, which also sets up its interrupts.
    card.cluster().function_reset(0).unwrap();
    let visit = patient(card).visit();
    let phrases = ["virtual adapter 1", "written back intact", "not tried"];
    assert_eq!(steps(visit.passes().says(&phrases)), STEPS);
}

#[test]
fn each_flaw_is_named_at_its_step() {
    for (flaw, step, phrase) in [
        (
            Flaw::OneLane,
            "PCIe link",
            "Gen3 x1, and the card was built",
        ),
        (Flaw::StuckBit, "scratch register", "0xffffffdffffffffe"),
        (Flaw::NoMemory, "DMA write", "ulimit -l"),
        (Flaw::Misplaced(0), "DMA write", "did not reach memory"),
        (Flaw::Vanishing, "DMA write", "all ones"),
        (Flaw::Frozen, "DMA write", "stands still"),
        (Flaw::Misplaced(1), "DMA read", "only 0 of 48 frames"),
        (Flaw::LostInterrupts, "MSI-X", "did not deliver"),
        (Flaw::NoLoopback, "MAC loopback", "only 0 of 48 frames"),
    ] {
        stops_at(card(flaw), step, &[phrase]);
    }
}

#[test]
fn an_interrupt_that_is_never_sent_is_told_from_one_that_is_lost() {
    let card = card(Flaw::None);
    card.cluster().set_msix(0, false, false);
    stops_at(card, "MSI-X", &["sent no interrupt", "0x2000"]);
}

#[test]
fn a_frame_that_comes_back_changed_fails_the_loopback() {
    let config = Config {
        plug: true,
        ..Config::default()
    };
    let card = FaultyCard::new(config, Flaw::NoLoopback);
    card.cluster().intercept(|_, mut frame| {
        if let Some(byte) = frame.bytes.get_mut(447) {
            *byte ^= 0x10;
        }
        vec![frame]
    });
    stops_at(card, "MAC loopback", &["1 of 48 frames came back changed"]);
}

#[test]
fn a_card_with_no_cable_fails_only_the_last_step_and_only_if_it_needs_one() {
    let unplugged = || {
        let card = card(Flaw::None);
        card.cluster().set_cable(0, false);
        card
    };
    stops_at(unplugged(), "Ethernet link", &["no signal", "the cable"]);
    let mut patient = patient(unplugged());
    patient.options.leniency.no_cable = true;
    assert_eq!(steps(patient.visit().passes()), STEPS);
}

#[test]
fn a_link_that_needs_fec_off_is_found() {
    let visit = patient(card(Flaw::PeerWithoutFec)).visit();
    visit.passes().says(&["--fec off"]);
}

#[test]
fn without_the_option_only_the_links_are_looked_at() {
    let mut patient = patient(card(Flaw::StuckBit));
    patient.options.card = false;
    let visit = patient.visit();
    assert_eq!(steps(visit.passes()), ["PCIe link", "Ethernet link"]);
}
