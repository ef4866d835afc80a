//! Each reason why adapters cannot be as somebody wants them, and what to do.

use std::net::Ipv4Addr;

use super::{Name, Portion, Table};
use crate::addresses::mac_text;

/// Why a change was refused. Nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Objection {
    #[error("the profile has no {0}; give one")]
    Missing(&'static str),
    /// With its key, the value and the remedy.
    #[error("{0} cannot be {1}; {2}")]
    Value(&'static str, String, &'static str),
    #[error("the cap of {cap} is below the minimum of {minimum}; raise the one or lower the other")]
    CapBelowMinimum { cap: Portion, minimum: Portion },
    #[error(
        "the minimums would come to {}% in all; give at most {left}, or lower another adapter's",
        (u32::from(wanted.0) + u32::from(Portion::WHOLE.0 - left.0)) as f64 / 10.0
    )]
    Minimums { wanted: Portion, left: Portion },
    #[error("there is an adapter {} already; give another name", .0.quoted())]
    SameName(Name),
    /// With the adapter that has it, or none for the management function.
    #[error("{} has the MAC address {} already; give another", holder(.1), mac_text(*.0))]
    SameMac(u64, Option<Name>),
    #[error("{} has the address {} already; give another, or another VLAN", holder(.1), .0)]
    SameAddress(Ipv4Addr, Option<Name>),
    /// `most` is the largest quota that fits, and `free` what would if the gaps were one.
    #[error("a quota of {wanted} {} does not fit; {}", table.noun(), room(*table, *most, *free))]
    Quota {
        table: Table,
        wanted: u32,
        most: u32,
        free: u32,
    },
    #[error("the card has all its 8 adapters; delete one first")]
    Full,
    #[error("function {} is the adapter {}; give another, or delete that", .0, .1.quoted())]
    FunctionTaken(u8, Name),
    #[error("there is no adapter {}; `viaduct adapter list` names them", .0.quoted())]
    Unknown(Name),
    #[error(
        "the adapter {} has been in use since its last reset, and may have connections that this \
         would break; give --force to reset it anyway",
        .0.quoted()
    )]
    InUse(Name),
    #[error(
        "this is a virtual adapter, which can manage none; use the agent of the card's function 0"
    )]
    NotManagement,
    #[error(
        "this card's agent keeps no profiles; in a simulation, use the management node of a shared \
         card"
    )]
    Unmanaged,
    #[error("a loopback test has the card's port; wait until it has ended")]
    Loopback,
    #[error("the card is shared, and a loopback would cut off its adapters; test it unshared")]
    SharedPort,
}

fn holder(name: &Option<Name>) -> String {
    match name {
        Some(name) => format!("the adapter {}", name.quoted()),
        None => "the management function".into(),
    }
}

fn room(table: Table, most: u32, free: u32) -> String {
    let advice = match most >= table.least_quota() {
        true => format!("give at most {most}, or lower another adapter's"),
        false => "lower another adapter's, or end programs on the management function".into(),
    };
    match free > most {
        true => format!("{advice} ({free} are free, but a quota must lie in one piece)"),
        false => advice,
    }
}
