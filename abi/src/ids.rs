//! Numbers that must not be mistaken for one another.

/// An address as the card puts it on PCIe, before the IOMMU translates it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Iova(pub u64);

/// The number of a VI on its card. It is also the VI's queue pair number on the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ViNumber(pub u16);

/// Names a registered region: its slot in the TPT, and a key that changes when the slot is reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemoryHandle(pub u32);

impl MemoryHandle {
    /// The handle of TPT slot `index` while that holds `key`.
    pub const fn new(index: u16, key: u16) -> Self {
        Self((key as u32) << 16 | index as u32)
    }

    /// The slot in the TPT.
    pub const fn index(self) -> u16 {
        self.0 as u16
    }

    /// The key that the slot must hold.
    pub const fn key(self) -> u16 {
        (self.0 >> 16) as u16
    }
}

/// A packet sequence number. It has 24 bits and wraps, so it has no order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Psn(u32);

impl Psn {
    /// The PSN in the low 24 bits of `value`.
    pub const fn new(value: u32) -> Self {
        Self(value & 0xFF_FFFF)
    }

    /// The PSN as a number.
    pub const fn get(self) -> u32 {
        self.0
    }
}
