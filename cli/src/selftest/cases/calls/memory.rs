//! The calls on protection tags and regions.

use vipl::Error;
use vipl::raw::{MemoryAttributes, MemoryHandle, Tag, ViAttributes, status};

use crate::selftest::cases::operations::Operation;
use crate::selftest::cases::reliability::refused_by_peer;
use crate::selftest::check::{Check, INVALID_PARAMETER, equal, holds, refused};
use crate::selftest::end::End;
use crate::selftest::memory::{Buffer, Work, pattern};
use crate::selftest::side::{EXPOSED, Side};

fn tagged(tag: Tag) -> MemoryAttributes {
    MemoryAttributes {
        tag: Some(tag),
        ..MemoryAttributes::default()
    }
}

pub fn create_ptag(side: &Side) -> Check {
    let other = side.another()?;
    let tags = [
        side.nic().create_tag()?,
        side.nic().create_tag()?,
        other.nic().create_tag()?,
    ];
    let differ = tags[0] != tags[1] && !tags[..2].contains(&tags[2]);
    holds("three tags", differ, "all to differ", tags)?;
    side.card.pieces(&[1], tagged(tags[1]))?;
    let foreign = side.card.pieces(&[1], tagged(tags[2]));
    refused("another handle's tag", foreign, Error::InvalidTag)
}

pub fn destroy_ptag(side: &Side) -> Check {
    let nic = side.nic();
    let tag = side.unused_tag()?;
    let buffer = side.card.pieces(&[1], tagged(tag))?;
    refused("a region's tag", nic.destroy_tag(tag), Error::InUse)?;
    nic.deregister(buffer.start(), buffer.handle)?;
    let attributes = ViAttributes {
        tag: Some(tag),
        ..side.attributes()
    };
    let end = side.idle_with(&attributes, None)?;
    refused("a VI's tag", nic.destroy_tag(tag), Error::InUse)?;
    end.vi.destroy()?;
    nic.destroy_tag(tag)?;
    refused(
        "a destroyed tag",
        side.card.pieces(&[1], tagged(tag)),
        Error::InvalidTag,
    )
}

/// The client writes the server's `buffer`, which must then hold those bytes.
#[track_caller]
pub fn written(end: &End, buffer: &Buffer) -> Check {
    let (side, bytes) = (end.side, pattern(1, buffer.whole().length as usize));
    if side.is_client {
        let (address, handle) = side.swap_places(buffer.whole())?;
        let source = side.filled(&bytes)?;
        end.post_send(Work::rdma_write(address, handle, &source.segments()).with_immediate(0))?;
        end.sent(status::OP_RDMA_WRITE)?;
    } else {
        end.post_receive(Work::receive(&[]))?;
        side.swap_places(buffer.whole())?;
        end.received(status::OP_REMOTE_RDMA_WRITE | status::IMMEDIATE)?;
        buffer.expect("the target", &bytes)?;
    }
    side.meet()
}

/// After [`written`], the client writes other bytes, which the server must refuse.
#[track_caller]
pub fn not_written_again(end: &End, buffer: &Buffer) -> Check {
    let (side, length) = (end.side, buffer.whole().length as usize);
    let place = side.swap_places(buffer.whole())?;
    if side.is_client {
        let source = side.filled(&pattern(2, length))?;
        end.post_send(Operation::Write.work(place, &source.segments()))?;
        return refused_by_peer(end, Operation::Write, status::RDMA_PROTECTION_ERROR);
    }
    end.breaks()?;
    buffer.expect("the target", &pattern(1, length))
}

/// A range can be registered twice, and each registration has its own rights.
pub fn register_mem(side: &Side) -> Check {
    let local = side.buffer(100)?;
    let exposed = side.card.register(&local, 100, EXPOSED)?;
    let handles = [local.handle.0, exposed.handle.0];
    let is_sound =
        handles[0] != handles[1] && !handles.contains(&0) && !handles.contains(&u32::MAX);
    holds(
        "two handles",
        is_sound,
        "them to differ, and to be neither 0 nor -1",
        handles,
    )?;
    refused(
        "no bytes",
        side.card.register(&local, 0, EXPOSED),
        INVALID_PARAMETER,
    )?;
    let end = side.connected()?;
    written(&end, &exposed)?;
    not_written_again(&end, &local)
}

pub fn deregister_mem(side: &Side) -> Check {
    let (nic, end, buffer) = (side.nic(), side.connected()?, side.exposed(100)?);
    let inside = nic.deregister(buffer.start().wrapping_add(1), buffer.handle);
    refused(
        "an address that is not the start",
        inside,
        INVALID_PARAMETER,
    )?;
    written(&end, &buffer)?;
    nic.deregister(buffer.start(), buffer.handle)?;
    let again = nic.deregister(buffer.start(), buffer.handle);
    refused("a second time", again, INVALID_PARAMETER)?;
    not_written_again(&end, &buffer)
}

pub fn query_mem(side: &Side) -> Check {
    let nic = side.nic();
    let rights = MemoryAttributes {
        remote_read: true,
        ..tagged(nic.create_tag()?)
    };
    let buffer = side.card.pieces(&[10], rights)?;
    let found = nic.memory_attributes(buffer.start(), buffer.handle)?;
    equal("the attributes", found, rights)?;
    let unknown = nic.memory_attributes(buffer.start(), MemoryHandle(0));
    refused("a handle that was never given", unknown, INVALID_PARAMETER)
}

/// The card must follow each change.
pub fn set_mem_attributes(side: &Side) -> Check {
    let (end, buffer) = (side.connected()?, side.buffer(100)?);
    side.card.set_memory_attributes(&buffer, EXPOSED)?;
    let found = side
        .nic()
        .memory_attributes(buffer.start(), buffer.handle)?;
    equal("the attributes", found, EXPOSED)?;
    let foreign = tagged(side.another()?.nic().create_tag()?);
    let change = side.card.set_memory_attributes(&buffer, foreign);
    refused("another handle's tag", change, Error::InvalidTag)?;
    written(&end, &buffer)?;
    side.card
        .set_memory_attributes(&buffer, MemoryAttributes::default())?;
    not_written_again(&end, &buffer)
}
