//! The calls that make and end connections.

use std::time::Duration;

use vipl::Error;
use vipl::raw::{Queue, Reliability, ViAttributes, ViState};

use crate::meeting::until_heard;
use crate::selftest::check::{Check, INVALID_PARAMETER, equal, refused};
use crate::selftest::control::PATIENCE;
use crate::selftest::memory::Work;
use crate::selftest::side::{MOMENT, Side};

/// The client's discriminator. Such values are binary.
const OWN: &[u8] = b"\0cli\0ent\xFF";

/// Attributes that differ between the sides where VIA lets them.
fn attributes_of(side: &Side, is_client: bool) -> ViAttributes {
    ViAttributes {
        max_transfer: 5000,
        remote_write: is_client,
        remote_read: !is_client,
        ..side.attributes()
    }
}

/// Two discriminators for a peer-to-peer request: this side's, and then the other's.
fn mirrored(side: &Side) -> [Vec<u8>; 2] {
    let mut names = [side.discriminator(), side.discriminator()];
    names.rotate_left(side.is_client.into());
    names
}

pub fn connect_wait(side: &Side) -> Check {
    let (nic, name) = (side.nic(), side.discriminator());
    let end = side.idle_with(&attributes_of(side, side.is_client), None)?;
    for timeout in [Duration::ZERO, MOMENT] {
        let unsought = nic.connect_wait(&side.discriminator(), Some(timeout));
        refused("a wait that nobody answers", unsought, Error::Timeout)?;
    }
    side.meet()?;
    if side.is_client {
        end.request(OWN, &name)?;
        return Ok(());
    }
    let request = nic.connect_wait(&name, Some(PATIENCE))?;
    equal("the requester's host", request.host, side.peer())?;
    equal("its discriminator", &request.discriminator[..], OWN)?;
    equal(
        "its attributes",
        request.attributes,
        attributes_of(side, true),
    )?;
    Ok(request.accept(&end.vi)?)
}

/// After a mismatch the requester is not told, and the request can still be accepted.
pub fn connect_accept(side: &Side) -> Check {
    let (end, name) = (side.idle()?, side.discriminator());
    if side.is_client {
        side.meet()?;
        end.request(OWN, &name)?;
        return end.carries(1);
    }
    let (mut level, mut size) = (side.attributes(), side.attributes());
    level.reliability = Reliability::Reception;
    size.max_transfer -= 1;
    let [level, size] = [side.idle_with(&level, None)?, side.idle_with(&size, None)?];
    side.meet()?;
    let request = side.nic().connect_wait(&name, Some(PATIENCE))?;
    refused(
        "another level",
        request.accept(&level.vi),
        Error::InvalidReliability,
    )?;
    refused(
        "another transfer size",
        request.accept(&size.vi),
        Error::InvalidTransferSize,
    )?;
    request.accept(&end.vi)?;
    end.is_in(ViState::Connected)?;
    end.carries(1)
}

pub fn connect_reject(side: &Side) -> Check {
    let (end, name) = (side.idle()?, side.discriminator());
    side.meet()?;
    if side.is_client {
        refused(
            "a rejected request",
            end.request(OWN, &name),
            Error::Rejected,
        )?;
    } else {
        let request = side.nic().connect_wait(&name, Some(PATIENCE))?;
        request.reject()?;
        refused(
            "accepting it after all",
            request.accept(&end.vi),
            INVALID_PARAMETER,
        )?;
    }
    end.is_in(ViState::Idle)
}

pub fn connect_request(side: &Side) -> Check {
    let end = side.idle_with(&attributes_of(side, side.is_client), None)?;
    let name = side.discriminator();
    side.meet()?;
    if !side.is_client {
        return Ok(side
            .nic()
            .connect_wait(&name, Some(PATIENCE))?
            .accept(&end.vi)?);
    }
    let request = |sought: &[u8], timeout| end.vi.connect(OWN, side.peer(), sought, Some(timeout));
    refused(
        "a time-out of 0",
        request(&name, Duration::ZERO),
        INVALID_PARAMETER,
    )?;
    let longer = [&name[..], &[0]].concat();
    refused(
        "a longer discriminator",
        request(&longer, PATIENCE),
        Error::NoMatch,
    )?;
    let found = until_heard(side.nic(), Some(PATIENCE), || request(&name, PATIENCE))?;
    equal("the server's attributes", found, attributes_of(side, false))?;
    end.is_in(ViState::Connected)?;
    refused(
        "a connected VI",
        request(&name, PATIENCE),
        Error::InvalidState,
    )
}

/// It works on a VI that is idle too.
pub fn disconnect(side: &Side) -> Check {
    let end = side.idle()?;
    end.vi.disconnect()?;
    end.connect()?;
    end.post_receive(Work::receive(&[]))?;
    side.meet()?;
    for _ in 0..2 {
        end.vi.disconnect()?;
        end.is_in(ViState::Idle)?;
    }
    end.flushed(Queue::Receive)
}

/// Two requests are pending at once, and each side is the first to make one of them.
pub fn connect_peer_request(side: &Side) -> Check {
    let ends = [side.idle()?, side.idle()?];
    let names = [mirrored(side), mirrored(side)];
    let request = |at: usize, timeout| {
        let [own, sought] = &names[at];
        ends[at]
            .vi
            .peer_request(own, side.peer(), sought, Some(timeout))
    };
    let first = usize::from(side.is_client);
    refused(
        "a time-out of 0",
        request(first, Duration::ZERO),
        INVALID_PARAMETER,
    )?;
    request(first, PATIENCE)?;
    ends[first].is_in(ViState::ConnectPending)?;
    refused(
        "a pending VI",
        request(first, PATIENCE),
        Error::InvalidState,
    )?;
    side.meet()?;
    request(1 - first, PATIENCE)?;
    for (seed, end) in (0..).zip(&ends) {
        end.vi.peer_wait()?;
        end.carries(seed)?;
    }
    Ok(())
}

pub fn connect_peer_done(side: &Side) -> Check {
    let end = side.idle_with(&attributes_of(side, side.is_client), None)?;
    let [own, sought] = mirrored(side);
    refused(
        "a VI with no request",
        end.vi.peer_done(),
        Error::InvalidState,
    )?;
    if side.is_client {
        end.vi
            .peer_request(&own, side.peer(), &sought, Some(PATIENCE))?;
        equal(
            "a request that has no partner yet",
            end.vi.peer_done(),
            Ok(None),
        )?;
    }
    side.meet()?;
    if !side.is_client {
        end.vi
            .peer_request(&own, side.peer(), &sought, Some(PATIENCE))?;
    }
    let found = side.wait("the peer's attributes", || end.vi.peer_done())?;
    equal(
        "the peer's attributes",
        found,
        attributes_of(side, !side.is_client),
    )?;
    end.is_in(ViState::Connected)
}

/// After a time-out the VI is idle, and can ask again.
pub fn connect_peer_wait(side: &Side) -> Check {
    let end = side.idle_with(&attributes_of(side, side.is_client), None)?;
    let ([own, sought], absent) = (mirrored(side), side.discriminator());
    end.vi
        .peer_request(&own, side.peer(), &absent, Some(MOMENT))?;
    refused(
        "a request with no partner",
        end.vi.peer_wait(),
        Error::Timeout,
    )?;
    end.is_in(ViState::Idle)?;
    side.meet()?;
    end.vi
        .peer_request(&own, side.peer(), &sought, Some(PATIENCE))?;
    equal(
        "the peer's attributes",
        end.vi.peer_wait()?,
        attributes_of(side, !side.is_client),
    )?;
    end.is_in(ViState::Connected)
}
