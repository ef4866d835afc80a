//! A function, driven as a guest would. Offsets in configuration space are those of the PCI standard.

use super::connection::Place;
use super::dma::Window;
use super::function::Function;
use crate::{Cluster, Config, Error, Failure, Violation};
use rustix::event::{EventfdFlags, eventfd};
use rustix::fs::{MemfdFlags, memfd_create};
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use viaduct_abi::commands::{Command, CqSetup, command};
use viaduct_abi::doorbells::{doorbell, page_offset};
use viaduct_abi::registers::{identity, register};

const PAGE: u64 = 4096;
const RING: u64 = 0x7_0000_0000;
const COMMAND: Place = Place::Config(4);
const MEMORY: u16 = 2;
const MASTER: u16 = 4;

struct Guest {
    cluster: Cluster,
    function: Function,
    /// Two pages, of which the second is the ring's.
    ram: File,
}

impl Guest {
    fn new(command: u16) -> Self {
        let mut cluster = Cluster::new(Config::default()).unwrap();
        let ram = File::from(memfd_create("ram", MemfdFlags::CLOEXEC).unwrap());
        ram.set_len(2 * PAGE).unwrap();
        let mut guest = Self {
            function: Function::new(&mut cluster, 0).unwrap(),
            cluster,
            ram,
        };
        guest.write(COMMAND, &command.to_le_bytes());
        guest
    }

    fn read(&mut self, place: Place, length: usize) -> u64 {
        let mut bytes = self
            .function
            .read(&mut self.cluster, place, length)
            .unwrap();
        bytes.resize(8, 0);
        u64::from_le_bytes(bytes.try_into().unwrap())
    }

    fn write(&mut self, place: Place, bytes: &[u8]) {
        (self.function.write(&mut self.cluster, place, bytes)).unwrap();
    }

    fn capability(&mut self, id: u64) -> usize {
        let mut offset = self.read(Place::Config(0x34), 1) as usize;
        while self.read(Place::Config(offset), 1) != id {
            offset = self.read(Place::Config(offset + 1), 1) as usize;
            assert_ne!(offset, 0, "there is no capability {id:#x}");
        }
        offset
    }

    fn map_ring(&mut self, writable: bool) {
        let window = Window {
            iova: RING,
            bytes: PAGE,
            file: self.ram.try_clone().unwrap(),
            offset: PAGE,
            writable,
        };
        self.function.map(&mut self.cluster, window).unwrap();
    }

    fn unmap(&mut self, iovas: Range<u64>) {
        self.function.unmap(&mut self.cluster, &iovas).unwrap();
    }

    /// Gives the card a command, whose answer it writes to the ring.
    fn provoke_dma(&mut self) -> Result<(), Error> {
        let setup = CqSetup {
            ring: RING,
            log_depth: 4,
            reserved: 0,
        };
        let set_cq = Command {
            operation: command::SET_CQ,
            ..Default::default()
        };
        self.write(Place::Bar(register::ARGUMENT), &setup.to_bytes());
        self.write(Place::Bar(register::COMMAND), &set_cq.to_bytes());
        self.settle()
    }

    fn settle(&mut self) -> Result<(), Error> {
        self.cluster.run_until(self.cluster.now_ns() + 10_000)?;
        self.function.raise_interrupts(&mut self.cluster);
        Ok(())
    }

    fn written_pages(&self) -> [bool; 2] {
        [0, PAGE].map(|offset| {
            let mut page = [0; PAGE as usize];
            self.ram.read_exact_at(&mut page, offset).unwrap();
            page != [0; PAGE as usize]
        })
    }

    fn broken_rule(&mut self) -> Violation {
        match self.provoke_dma() {
            Err(Error::Failed {
                failure: Failure::Rule { violation, .. },
                ..
            }) => violation,
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn the_bar_answers_at_any_width_but_only_while_memory_space_is_on() {
    let mut guest = Guest::new(0);
    let (scratch, upper) = (register::SCRATCH, register::SCRATCH + 4);
    assert_eq!(guest.read(Place::Bar(register::MAGIC), 8), u64::MAX);
    guest.write(Place::Bar(scratch), &[7; 8]);
    guest.write(COMMAND, &MEMORY.to_le_bytes());
    assert_eq!(guest.read(Place::Bar(register::MAGIC), 8), identity::MAGIC);
    assert_eq!(guest.read(Place::Bar(scratch), 8), 0);

    guest.write(Place::Bar(scratch), &[1, 2, 3, 4, 5, 6, 7, 8]);
    assert_eq!(guest.read(Place::Bar(upper), 4), 0x0807_0605);
    assert_eq!(guest.read(Place::Bar(scratch + 1), 2), 0x0302);
}

#[test]
fn dma_waits_for_bus_mastering_and_lands_in_the_mapped_page() {
    let mut guest = Guest::new(MEMORY);
    guest.map_ring(true);
    guest.provoke_dma().unwrap();
    assert_eq!(guest.written_pages(), [false, false]);
    guest.write(COMMAND, &(MEMORY | MASTER).to_le_bytes());
    guest.settle().unwrap();
    assert_eq!(guest.written_pages(), [false, true]);
}

#[test]
fn dma_to_a_read_only_or_unmapped_page_fails_the_run() {
    let mut guest = Guest::new(MEMORY | MASTER);
    guest.map_ring(false);
    assert!(matches!(guest.broken_rule(), Violation::ReadOnly { .. }));
    assert_eq!(guest.written_pages(), [false, false]);

    let mut guest = Guest::new(MEMORY | MASTER);
    guest.map_ring(true);
    guest.unmap(RING - PAGE..RING + PAGE);
    assert!(matches!(guest.broken_rule(), Violation::Unmapped { .. }));
    assert_eq!(guest.written_pages(), [false, false]);
}

#[test]
fn a_guest_that_turns_its_iommu_off_stops_the_cards_dma() {
    let mut guest = Guest::new(MEMORY | MASTER);
    guest.map_ring(true);
    guest.unmap(1 << 34..1 << 35);
    // QEMU then offers all of the RAM.
    guest.map_ring(true);
    guest.provoke_dma().unwrap();
    assert_eq!(guest.written_pages(), [false, false]);
}

#[test]
fn an_interrupt_waits_until_msix_is_enabled_and_unmasked() {
    let mut guest = Guest::new(MEMORY | MASTER);
    let control = Place::Config(guest.capability(0x11) + 2);
    let mut event = File::from(eventfd(0, EventfdFlags::NONBLOCK | EventfdFlags::CLOEXEC).unwrap());
    guest.function.route(0..1, vec![event.try_clone().unwrap()]);
    guest.map_ring(true);
    guest.write(Place::Bar(page_offset(0) + doorbell::ARM), &[0; 8]);
    guest.provoke_dma().unwrap();
    for (value, fires) in [(0_u16, false), (0xC000, false), (0x8000, true)] {
        guest.write(control, &value.to_le_bytes());
        guest.settle().unwrap();
        assert_eq!(event.read(&mut [0; 8]).is_ok(), fires, "{value:#x}");
    }
}

#[test]
fn a_function_reset_clears_the_card_and_its_command_register_but_keeps_the_mappings() {
    let mut guest = Guest::new(MEMORY | MASTER);
    let control = Place::Config(guest.capability(0x10) + 8);
    guest.map_ring(true);
    guest.write(Place::Bar(register::SCRATCH), &[7; 8]);
    guest.write(control, &0x8000_u16.to_le_bytes());
    assert_eq!(guest.read(control, 2) & 0x8000, 0);
    assert_eq!(guest.read(COMMAND, 2), 0);

    guest.write(COMMAND, &(MEMORY | MASTER).to_le_bytes());
    assert_eq!(guest.read(Place::Bar(register::SCRATCH), 8), 0);
    guest.provoke_dma().unwrap();
    assert_eq!(guest.written_pages(), [false, true]);
}
