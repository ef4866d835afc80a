//! The two builds of the PCIe block, and where each has what in `tuser`.

use viaduct_boards::CardTop;

/// The lanes of a Gen3 link, which fix the width of the four streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Width {
    /// 256 bits.
    X8,
    /// 512 bits.
    X16,
}

impl From<CardTop> for Width {
    fn from(top: CardTop) -> Self {
        match top {
            CardTop::X8Xgmii => Self::X8,
            CardTop::X16Cmac => Self::X16,
        }
    }
}

impl Width {
    /// Dwords in a beat, which are as many as the link has lanes.
    pub(super) fn lanes(self) -> usize {
        match self {
            Self::X8 => 8,
            Self::X16 => 16,
        }
    }

    /// What the link leaves for TLPs, each way.
    pub fn link_mbps(self) -> u64 {
        match self {
            Self::X8 => 57_900,
            Self::X16 => 113_700,
        }
    }

    /// On CQ and RQ, the bit at which the byte enables of a request's last dword begin.
    pub(super) fn last_enables_at(self) -> u32 {
        match self {
            Self::X8 => 4,
            Self::X16 => 8,
        }
    }

    /// On CQ, the marks of a packet of one beat and `lanes` dwords, with a bit for each enabled byte.
    pub(super) fn access_marks(self, lanes: usize, enables: u128) -> u128 {
        match self {
            Self::X8 => enables << 8 | 1 << 40,
            Self::X16 => enables << 16 | 1 << 80 | 1 << 86 | (lanes as u128 - 1) << 88,
        }
    }

    /// On RC, the marks of a completion that starts in `lane`, after `earlier` others in its beat.
    pub(super) fn start_marks(self, earlier: usize, lane: usize) -> u128 {
        match self {
            Self::X8 => 1 << (32 + earlier),
            Self::X16 => 1 << (64 + earlier) | (lane as u128 / 4) << (68 + 2 * earlier),
        }
    }

    /// Likewise for one that ends in `lane`.
    pub(super) fn end_marks(self, earlier: usize, lane: usize) -> u128 {
        match self {
            Self::X8 => (1 | (lane as u128) << 1) << (34 + 4 * earlier),
            Self::X16 => 1 << (76 + earlier) | (lane as u128) << (80 + 4 * earlier),
        }
    }
}
