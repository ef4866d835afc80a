//! `extension/direct/`: connection with no handshake.

use vipl::Error;
use vipl::raw::{ViAddress, ViState};

use super::bundles::pair_up;
use super::{Members, small};
use crate::selftest::cases::operations::{Operation, Shape, mtu, transfer};
use crate::selftest::cases::{LEVELS, Suite};
use crate::selftest::check::{Check, equal, refused};
use crate::selftest::end::End;
use crate::selftest::side::Side;

pub fn add_to(suite: &mut Suite) {
    suite.add_at(LEVELS, "extension/direct/connect", |side| {
        let end = side.idle()?;
        connect(&end)?;
        end.carries(1)
    });
    suite.add_slow("extension/direct/plain-values", plain_values);
    suite.add_slow("extension/direct/reconnect", reconnect);
    suite.add_slow("extension/direct/bundle", bundle);
}

/// Trades addresses with the other side, and returns once both have connected.
#[track_caller]
pub fn connect(end: &End) -> Check {
    let bytes = end.side.swap(end.vi.address()?.to_bytes())?;
    end.vi.connect_direct(&ViAddress::from_bytes(&bytes)?)?;
    end.is_in(ViState::Connected)?;
    end.side.meet()
}

/// The sides trade only what a verbs program would, and so no MAC address.
fn plain_values(side: &Side) -> Check {
    let end = side.idle()?;
    let own = end.vi.address()?;
    equal("the host of an address", own.host, side.host())?;
    let (gid, qpn, psn, path) = side.swap((own.gid(), own.qpn, own.psn, own.mtu))?;
    (end.vi).connect_direct(&ViAddress::from_gid(gid, qpn, psn, path)?)?;
    let lengths = [mtu(side)? + 1];
    for operation in [Operation::Send, Operation::Write, Operation::Read] {
        transfer(&end, operation, Shape::of(&lengths))?;
    }
    Ok(())
}

/// A disconnect is not told to the peer, and a VI can be connected anew.
fn reconnect(side: &Side) -> Check {
    let end = side.idle()?;
    for round in 0..2 {
        let own = end.vi.address()?;
        equal("the address, asked for again", end.vi.address()?, own)?;
        connect(&end)?;
        let again = end.vi.connect_direct(&own);
        refused("a second connection", again, Error::InvalidState)?;
        end.carries(round)?;
        if side.is_client {
            end.vi.disconnect()?;
        }
        side.settle()?;
        if !side.is_client {
            end.is_in(ViState::Connected)?;
            end.vi.disconnect()?;
        }
    }
    Ok(())
}

fn bundle(side: &Side) -> Check {
    let Members { bundle, ends } = Members::idle(side, 12, &small(), None)?;
    let own = Vec::from_iter(bundle.addresses()?.iter().map(ViAddress::to_bytes));
    let mut peers = Vec::new();
    for bytes in side.swap(own)? {
        peers.push(ViAddress::from_bytes(&bytes)?);
    }
    bundle.connect_direct((0..).zip(peers))?.check()?;
    pair_up(side, &ends)
}
