//! `receive::ReceivePath`.

mod atomics;
mod commands;
mod congestion;
mod exchange;
mod faults;
mod flow_control;
mod lookahead;
mod messages;
mod pools;
mod reception;
mod rig;
mod scale;
mod sequence;
mod sharing;
mod stock;
mod storm;
mod unreliable;

use viaduct_abi::commands::ViSetup;

use self::rig::Rig;
use crate::neighbours::Pace;

const VI: u16 = 2;
const OTHER_VI: u16 = 3;

/// A path with `VI` started.
fn one_vi(pace: Pace, adjust: impl FnOnce(&mut ViSetup)) -> Rig {
    let mut rig = Rig::new(pace);
    rig.start(VI, adjust);
    rig
}
