//! `protection/`: each kind of access, against each reason to refuse it.
//!
//! Every buffer of the suite is registered to the byte, so the cases that succeed show that the
//! bounds are not too tight.

use vipl::Error;
use vipl::raw::{ErrorCode, MemoryAttributes, Reliability, Segment, ViAttributes, status};

use super::operations::Operation;
use super::reliability::{aftermath, refused_by_peer};
use super::{LEVELS, RELIABLE, Suite};
use crate::selftest::check::{Check, equal};
use crate::selftest::memory::{Buffer, Work, pattern};
use crate::selftest::side::{EXPOSED, Side};

const LENGTH: usize = 200;
/// A library may copy a payload as short as this itself.
const SHORT: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    BeforeStart,
    PastEnd,
    /// The range runs over the top of the address space, so its end is below the region's.
    AddressWrap,
    WrongTag,
    /// The region has been deregistered, and the same range registered again.
    StaleKey,
    /// The region allows only the other kind of RDMA.
    RegionRight,
    /// The VI allows only the other kind of RDMA.
    ViRight,
}

const FAULTS: [(&str, Fault); 7] = [
    ("before-start", Fault::BeforeStart),
    ("past-end", Fault::PastEnd),
    ("address-wrap", Fault::AddressWrap),
    ("wrong-tag", Fault::WrongTag),
    ("stale-key", Fault::StaleKey),
    ("region-right", Fault::RegionRight),
    ("vi-right", Fault::ViRight),
];

pub fn add_to(suite: &mut Suite) {
    use Operation::{Read, Send, Write};
    type Access = fn(&Side, Fault) -> Check;
    let (local, remote) = (&FAULTS[..5], &FAULTS[..]);
    let one = &[Reliability::Delivery][..];
    let accesses: [(&str, Access, _, _); 7] = [
        (
            "send-source",
            |side, fault| own(side, Send, LENGTH, fault),
            local,
            LEVELS,
        ),
        (
            "short-send-source",
            |side, fault| own(side, Send, SHORT, fault),
            local,
            one,
        ),
        (
            "write-source",
            |side, fault| own(side, Write, LENGTH, fault),
            local,
            one,
        ),
        (
            "read-buffer",
            |side, fault| own(side, Read, LENGTH, fault),
            local,
            one,
        ),
        ("receive-buffer", receive, local, LEVELS),
        (
            "write-target",
            |side, fault| target(side, Write, fault),
            remote,
            LEVELS,
        ),
        (
            "read-target",
            |side, fault| target(side, Read, fault),
            remote,
            RELIABLE,
        ),
    ];
    for (row, (access, run, faults, levels)) in accesses.into_iter().enumerate() {
        for (column, &(name, fault)) in faults.iter().enumerate() {
            // This takes each access and each fault, and every fault of a Write's target.
            let is_quick = (row + column) % 3 == 0 || access == "write-target";
            let quick = is_quick.then_some(column % levels.len());
            let name = format!("protection/{access}/{name}");
            suite.add_sampled(levels, &name, quick, move |side| run(side, fault));
        }
    }
}

/// A blank buffer, and a segment that `fault` keeps from it. `rights` are those of its region.
fn forbidden(
    side: &Side,
    length: usize,
    fault: Fault,
    mut rights: MemoryAttributes,
) -> Result<(Buffer, Segment), Error> {
    if fault == Fault::WrongTag {
        rights.tag = Some(side.unused_tag()?);
    }
    let buffer = side.card.pieces(&[length], rights)?;
    let mut segment = buffer.whole();
    match fault {
        Fault::BeforeStart => segment.address -= 1,
        Fault::PastEnd => segment.address += 1,
        Fault::AddressWrap => segment.address = u64::MAX - 3,
        Fault::StaleKey => {
            side.nic().deregister(buffer.start(), buffer.handle)?;
            side.card.register(&buffer, length, rights)?;
        }
        Fault::WrongTag | Fault::RegionRight | Fault::ViRight => {}
    }
    Ok((buffer, segment))
}

/// The client's work names a local buffer that it may not use.
fn own(side: &Side, operation: Operation, length: usize, fault: Fault) -> Check {
    let end = side.connected()?;
    if !side.is_client {
        let (target, bytes) = (side.exposed(length)?, pattern(1, length));
        target.store(&bytes);
        side.swap_places(target.whole())?;
        aftermath(&end)?;
        // No receive was posted, so a Send that had come would have been reported.
        equal("the error reports", side.faults_reported(), Vec::new())?;
        return target.expect("the target", &bytes);
    }
    let (buffer, segment) = forbidden(side, length, fault, MemoryAttributes::default())?;
    let place = side.swap_places(Segment::default())?;
    end.post_send(operation.work(place, &[segment]))?;
    end.sent(operation.status() | status::PROTECTION_ERROR)?;
    aftermath(&end)?;
    buffer.expect("the local buffer", &[])
}

/// The server's receive names a buffer that it may not use.
pub fn receive(side: &Side, fault: Fault) -> Check {
    let end = side.idle()?;
    if side.is_client {
        end.connect()?;
        end.post_send(Work::send(&side.filled(&pattern(1, LENGTH))?.segments()))?;
        refused_by_peer(&end, Operation::Send, status::REMOTE_DESCRIPTOR_ERROR)?;
        return aftermath(&end);
    }
    let (buffer, segment) = forbidden(side, LENGTH, fault, MemoryAttributes::default())?;
    end.post_receive(Work::receive(&[segment]))?;
    end.connect()?;
    end.received(status::OP_RECEIVE | status::PROTECTION_ERROR)?;
    aftermath(&end)?;
    match fault {
        // The part that fits may have been placed.
        Fault::PastEnd => buffer.expect_guards("the receive buffer"),
        _ => buffer.expect("the receive buffer", &[]),
    }
}

/// The client's RDMA names memory of the server's that it may not use.
pub fn target(side: &Side, operation: Operation, fault: Fault) -> Check {
    let is_write = operation == Operation::Write;
    let bytes = pattern(1, LENGTH);
    // What each side's buffer holds at the start, and so must hold at the end.
    let contents = if side.is_client == is_write {
        &bytes[..]
    } else {
        &[]
    };
    if side.is_client {
        let (end, buffer) = (side.connected()?, side.buffer(LENGTH)?);
        buffer.store(contents);
        let place = side.swap_places(Segment::default())?;
        end.post_send(operation.work(place, &buffer.segments()))?;
        refused_by_peer(&end, operation, status::RDMA_PROTECTION_ERROR)?;
        aftermath(&end)?;
        equal(
            "the initiator's error reports",
            side.faults_reported(),
            Vec::new(),
        )?;
        return buffer.expect("the local buffer", contents);
    }
    let attributes = match fault {
        Fault::ViRight => ViAttributes {
            remote_write: !is_write,
            remote_read: is_write && side.is_reliable(),
            ..side.attributes()
        },
        _ => side.attributes(),
    };
    let rights = match fault {
        Fault::RegionRight => MemoryAttributes {
            remote_write: !is_write,
            remote_read: is_write,
            ..EXPOSED
        },
        _ => EXPOSED,
    };
    let end = side.idle_with(&attributes, None)?;
    end.connect()?;
    let (buffer, segment) = forbidden(side, LENGTH, fault, rights)?;
    buffer.store(contents);
    side.swap_places(segment)?;
    match (operation, side.level) {
        // VIA tells only the initiator.
        (Operation::Write, Reliability::Reception) => {}
        (Operation::Write, _) => drop(side.reported(ErrorCode::RdmaWriteProtection)?),
        _ => drop(side.reported(ErrorCode::RdmaReadProtection)?),
    }
    aftermath(&end)?;
    buffer.expect("the target", contents)
}
