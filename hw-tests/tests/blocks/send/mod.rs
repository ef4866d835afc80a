//! `send::SendPath`.

mod atomics;
mod commands;
mod congestion;
mod faults;
mod flow_control;
mod lanes;
mod link;
mod messages;
mod peer;
mod recovery;
mod rig;
mod scale;
mod shares;
mod sharing;
mod timing;
mod unreliable;
mod window;
mod work;

use viaduct_abi::commands::ViSetup;

use self::rig::Rig;
use crate::neighbours::Pace;

const VI: u16 = 2;
const OTHER_VI: u16 = 3;

/// A path with `VI` started.
fn one_vi(pace: Pace, adjust: impl FnOnce(&mut ViSetup)) -> Rig {
    let mut rig = Rig::unshared(pace);
    rig.start(VI, adjust);
    rig
}
