//! `RESET` and function-level reset, at random moments under traffic.
//!
//! The simulator fails a run in which a card cuts a TLP, leaves a register's read unanswered,
//! reuses the tag of a read in flight, or touches memory that has been unmapped.

use std::sync::{Arc, Mutex};

use fastrand::Rng;
use viaduct_abi::counters::counter;
use viaduct_abi::doorbells::{doorbell, page_offset};
use viaduct_abi::registers::{PortControl, register};
use viaduct_driver::Device;
use viaduct_driver::agent::Probe;
use viaduct_hw_tests::{rng, seed};
use viaduct_sim::{Cluster, Config, HostModel, SimulatedDevice};

type Driver = Probe<SimulatedDevice>;

/// One card, whose frames come back through a plug in its cage.
struct Rig {
    cluster: Arc<Mutex<Cluster>>,
    rng: Rng,
}

impl Rig {
    fn new(config: Config) -> Self {
        let config = Config {
            nodes: 1,
            plug: true,
            seed: Some(seed()),
            ..config
        };
        Self {
            cluster: Arc::new(Mutex::new(Cluster::new(config).unwrap())),
            rng: rng(),
        }
    }

    fn with<T>(&self, action: impl FnOnce(&mut Cluster) -> T) -> T {
        action(&mut self.cluster.lock().unwrap())
    }

    fn run(&self, ns: u64) {
        self.with(|cluster| cluster.run_until(cluster.now_ns() + ns).unwrap());
    }

    fn read(&self, offset: u32) -> u64 {
        self.with(|cluster| cluster.read_register(0, offset).unwrap())
    }

    #[track_caller]
    fn run_until(&self, mut is_done: impl FnMut() -> bool) {
        let mut steps = (0..2000).map(|_| self.run(200));
        assert!(steps.any(|()| is_done()), "the card is stuck");
    }

    fn start(&self) -> Driver {
        let cluster = self.cluster.clone();
        let mut driver = Probe::new(SimulatedDevice { cluster, node: 0 }).unwrap();
        let control = PortControl {
            no_shortcut: true,
            ..self.read(register::PORT_CONTROL).into()
        };
        (driver.device()).write(register::PORT_CONTROL, control.into());
        self.run_until(|| {
            driver.poll();
            driver.unanswered() == 0 && self.read(register::LINK) == 1
        });
        driver
    }

    fn send(&mut self, driver: &mut Driver, count: usize) -> Vec<Vec<u8>> {
        let frame = |_| {
            let mut frame = vec![0; self.rng.usize(60..=Driver::FRAME_BYTES)];
            self.rng.fill(&mut frame);
            frame[..6].copy_from_slice(&Driver::MAC.to_be_bytes()[2..]);
            frame[12..14].copy_from_slice(&[0x88, 0xB5]);
            driver.send(frame.clone());
            frame
        };
        let frames = (0..count).map(frame).collect();
        driver.poll();
        frames
    }

    /// Checks that frames pass intact and that the interrupt comes.
    fn exercise(&mut self, driver: &mut Driver) {
        let (sent, mut received) = (self.send(driver, 6), Vec::new());
        self.run_until(|| {
            received.extend(driver.receive());
            received.len() == sent.len()
        });
        assert!(received == sent);
        let frames = self.with(|cluster| cluster.counter(0, counter::TX_FRAMES));
        assert_eq!(frames, Ok(6));
        self.with(|cluster| cluster.take_interrupts(0));
        driver.device().write(page_offset(0) + doorbell::ARM, 0);
        self.run_until(|| self.with(|cluster| cluster.take_interrupts(0)) == 1);
    }

    fn reset(&self) {
        self.with(|cluster| cluster.write_register(0, register::RESET, 1));
        self.run_until(|| self.read(register::RESET) == 0);
    }

    /// Again and again, interrupts a burst of frames with `stop`, and starts afresh.
    fn survive(&mut self, rounds: usize, stop: impl Fn(&Self)) {
        for _ in 0..rounds {
            let mut driver = self.start();
            self.exercise(&mut driver);
            self.send(&mut driver, 60);
            let wait_ns = self.rng.u64(..6000);
            self.run(wait_ns);
            stop(self);
            assert_eq!(self.read(register::MAC_ADDRESS), 0);
            assert!(!PortControl::from(self.read(register::PORT_CONTROL)).no_shortcut);
            drop(driver);
            // Frames that had left the core whole are still on their way round.
            self.run_until(|| self.with(|cluster| cluster.is_idle()));
        }
    }
}

/// Each board, on the usual host and on one whose answers take far longer than a reset.
fn rigs() -> impl Iterator<Item = Rig> {
    let slow = HostModel {
        reorder_ns: 5000,
        ..HostModel::HOSTILE
    };
    viaduct_sim::boards().flat_map(move |board| {
        [HostModel::REFERENCE, slow].map(|host| {
            Rig::new(Config {
                board,
                host,
                ..Config::default()
            })
        })
    })
}

#[test]
fn the_register_resets_a_busy_card_and_keeps_its_vectors() {
    rigs().for_each(|mut rig| rig.survive(8, Rig::reset));
}

#[test]
fn a_function_level_reset_does_so_too() {
    let stop = |rig: &Rig| rig.with(|cluster| cluster.function_reset(0).unwrap());
    rigs().for_each(|mut rig| rig.survive(5, stop));
}

#[test]
fn a_card_that_lost_bus_mastering_in_mid_work_can_be_reset() {
    let stop = |rig: &Rig| {
        rig.with(|cluster| cluster.set_bus_master(0, false));
        rig.reset();
        rig.with(|cluster| cluster.set_bus_master(0, true));
    };
    rigs().for_each(|mut rig| rig.survive(3, stop));
}

#[test]
#[ignore = "long; for `make soak`"]
fn hundreds_of_resets_leave_the_card_working() {
    rigs().for_each(|mut rig| rig.survive(150, Rig::reset));
}
