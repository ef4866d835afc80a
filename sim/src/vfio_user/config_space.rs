//! The card's PCI configuration space. On a board it is part of the vendor's PCIe block.

use crate::HostModel;
use viaduct_abi::registers::{bar, identity};

pub(super) const BYTES: usize = 4096;

const COMMAND: usize = 0x04;
const MEMORY_SPACE: u16 = 1 << 1;
const BUS_MASTER: u16 = 1 << 2;

/// Where the capabilities start, in the order of their list.
const POWER: usize = 0x40;
const MSIX: usize = 0x60;
const EXPRESS: usize = 0x70;

const MSIX_CONTROL: usize = MSIX + 2;
const MSIX_MASK: u16 = 1 << 14;
const MSIX_ENABLE: u16 = 1 << 15;
const DEVICE_CONTROL: usize = EXPRESS + 8;
const START_FUNCTION_RESET: u16 = 1 << 15;

/// What the guest has set that the card is told of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Controls {
    pub memory_space: bool,
    pub bus_master: bool,
    pub msix_enabled: bool,
    pub msix_masked: bool,
    pub function_reset: bool,
}

pub(super) struct ConfigSpace {
    bytes: Vec<u8>,
    /// The bits that a write changes.
    writable: Vec<u8>,
}

impl ConfigSpace {
    /// The state after a reset, on a link of this generation and width.
    pub fn new(host: &HostModel, (generation, lanes): (u8, u8)) -> Self {
        let ids = u32::from(identity::PCI_VENDOR) | u32::from(identity::PCI_DEVICE) << 16;
        let link = u32::from(generation) | u32::from(lanes) << 4;
        let size_code = |bytes: usize| (bytes / 128).ilog2();
        // The host model decides these, so the guest can see them and not change them.
        let sizes = size_code(host.max_payload) << 5
            | u32::from(host.extended_tags) << 8
            | size_code(host.max_read_request) << 12;
        let capability = |id: u32, next: usize, flags: u32| id | (next as u32) << 8 | flags << 16;
        let msix_controls = u32::from(MSIX_ENABLE | MSIX_MASK) << 16;

        // The offset, the value and the writable bits of each dword that has any.
        let dwords = [
            (0x00, ids, 0),
            // The status says that there are capabilities.
            (COMMAND, 1 << 20, 0x0546),
            (0x08, identity::PCI_CLASS << 8, 0),
            // BAR 0 is 64 bits wide, and not prefetchable.
            (0x10, 0b100, !(bar::BYTES - 1)),
            (0x14, 0, !0),
            (0x2C, ids, 0),
            (0x34, POWER as u32, 0),
            // There is no legacy interrupt pin.
            (0x3C, 0, 0xFF),
            (POWER, capability(0x01, MSIX, 3), 0),
            // Leaving D3 resets nothing.
            (POWER + 4, 1 << 3, 0b11),
            (
                MSIX,
                capability(0x11, EXPRESS, bar::PAGES - 1),
                msix_controls,
            ),
            (MSIX + 4, bar::MSIX_TABLE, 0),
            (MSIX + 8, bar::MSIX_PENDING, 0),
            // Version 2, and an endpoint.
            (EXPRESS, capability(0x10, 0, 2), 0),
            // Payloads of 1,024 bytes, extended tags, role-based errors and function-level reset.
            (EXPRESS + 4, size_code(1024) | 1 << 5 | 1 << 15 | 1 << 28, 0),
            (DEVICE_CONTROL, sizes, u32::from(START_FUNCTION_RESET) | 0xF),
            (EXPRESS + 0x0C, link, 0),
            (EXPRESS + 0x10, link << 16, 0xFF),
            // It has each speed up to its own, and aims for that.
            (EXPRESS + 0x2C, ((1 << generation) - 1) << 1, 0),
            (EXPRESS + 0x30, generation.into(), 0),
        ];
        let (mut bytes, mut writable) = (vec![0; BYTES], vec![0; BYTES]);
        for (offset, value, mask) in dwords {
            bytes[offset..][..4].copy_from_slice(&value.to_le_bytes());
            writable[offset..][..4].copy_from_slice(&mask.to_le_bytes());
        }
        Self { bytes, writable }
    }

    pub fn read(&self, offset: usize, length: usize) -> &[u8] {
        &self.bytes[offset..][..length]
    }

    pub fn write(&mut self, offset: usize, values: &[u8]) {
        for (offset, value) in (offset..).zip(values) {
            let mask = self.writable[offset];
            self.bytes[offset] = self.bytes[offset] & !mask | value & mask;
        }
    }

    pub fn stop_bus_master(&mut self) {
        self.bytes[COMMAND] &= !(BUS_MASTER as u8);
    }

    pub fn controls(&self) -> Controls {
        let is_set = |offset: usize, bit: u16| {
            u16::from_le_bytes([self.bytes[offset], self.bytes[offset + 1]]) & bit != 0
        };
        Controls {
            memory_space: is_set(COMMAND, MEMORY_SPACE),
            bus_master: is_set(COMMAND, BUS_MASTER),
            msix_enabled: is_set(MSIX_CONTROL, MSIX_ENABLE),
            msix_masked: is_set(MSIX_CONTROL, MSIX_MASK),
            function_reset: is_set(DEVICE_CONTROL, START_FUNCTION_RESET),
        }
    }
}
