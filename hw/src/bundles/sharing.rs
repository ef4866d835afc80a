//! What the blocks are told of the functions that share the card, and what they report of them.

use crate::prelude::*;

/// The state of all functions, from registers. Zero stands for a card that is not shared.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Sharing {
    /// Some adapter is enabled, or still being reset.
    pub shared: Bit,
    /// Only with `shared`: the functions that are disabled, resetting or stalled. They reach
    /// neither their hosts nor the network, and no cap holds them.
    pub cut: Bits<9>,
}

/// What a [`Setting`] holds.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    Nothing,
    /// A `Membership`. Function 0's has its `MAC_ADDRESS`, and no VLAN.
    Membership,
    /// The function's IPv4 address.
    Address,
    /// A `Window` of the VI contexts, whose `count` is that of the slots used so far.
    Vis,
    /// A `Share`.
    Share,
    /// Like `Vis`, for the TPT.
    Regions,
    /// Likewise, for the completion queues.
    Cqs,
    /// Likewise, for the pools. None runs from `count` up.
    Pools,
}

/// Says, for one cycle, what one of a function's settings has become. All are given in the
/// 80 cycles after reset, those of function 0 first.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Setting {
    pub topic: Topic,
    pub function: Bits<4>,
    pub value: Bits<64>,
}

/// Says, for one cycle, that a function has sent or received a frame.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Passage {
    pub valid: Bit,
    pub function: Bits<4>,
    pub bytes: Bits<13>,
}

/// What the hosts have set in the adapters' configuration spaces. Bit 0 is function 1's.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct AdapterConfig {
    pub bus_master: Bits<8>,
    pub msix_enable: Bits<8>,
    pub msix_mask: Bits<8>,
    /// A function-level reset has begun.
    pub flr: Bits<8>,
}
