//! Making and freeing a client's reservations, tags, regions and completion queues.

use viaduct_abi::commands::{CqSetup, Region};
use viaduct_abi::queues::limit;
use viaduct_abi::{Iova, MemoryHandle};

use super::client::{Client, Cq, Reservation};
use super::commands::Command;
use super::{Agent, Caller, DONE, LATER, Outcome, Then};
use crate::memory::{CompletionRing, PAGE_BYTES, work_ring_bytes};
use crate::protocol::{Answer, CqNumber, Refusal, RegionSpec, RingSpec, Tag};
use crate::{Device, Page};

pub(super) const RING_ALIGNMENT: u64 = 64;

impl<D: Device> Agent<D> {
    pub(super) fn reserve(&mut self, page: Page, bytes: u64) -> Outcome {
        if bytes == 0 || !bytes.is_multiple_of(PAGE_BYTES) {
            return Err(Refusal::Invalid);
        }
        let iova = self.space.take(bytes).ok_or(Refusal::Exhausted)?;
        self.reserved_bytes += bytes;
        let reservation = Reservation { bytes, users: 0 };
        self.client(page).reservations.insert(iova, reservation);
        Ok(Some(Answer::Reserved(iova)))
    }

    pub(super) fn release(&mut self, page: Page, iova: Iova) -> Outcome {
        let reservations = &mut self.client(page).reservations;
        let Reservation { bytes, users } = *reservations.get(&iova).ok_or(Refusal::Invalid)?;
        unused(users)?;
        reservations.remove(&iova);
        self.unmap(iova, bytes);
        DONE
    }

    pub(super) fn create_tag(&mut self, page: Page) -> Outcome {
        let tag = Tag(self.tags.take().ok_or(Refusal::Exhausted)?);
        self.client(page).tags.insert(tag, 0);
        Ok(Some(Answer::Tag(tag)))
    }

    pub(super) fn destroy_tag(&mut self, page: Page, tag: Tag) -> Outcome {
        let tags = &mut self.client(page).tags;
        unused(*tags.get(&tag).ok_or(Refusal::Invalid)?)?;
        tags.remove(&tag);
        self.tags.give_back(tag.0);
        DONE
    }

    pub(super) fn register(&mut self, caller: Caller, spec: RegionSpec) -> Outcome {
        let client = self.client(caller.page);
        client.check_tag(spec.tag)?;
        client.check_range(spec.iova, spec.length)?;
        check_rights(&spec)?;
        spec.address
            .checked_add(spec.length)
            .ok_or(Refusal::Invalid)?;
        let handle = self.handles.take().ok_or(Refusal::Exhausted)?;
        let client = self.client(caller.page);
        client.count_region(&spec, 1);
        client.regions.insert(handle, spec);
        let then = Then::Answer(caller, Answer::Region(handle));
        self.submit(set_region(handle, &spec), then);
        LATER
    }

    pub(super) fn deregister(&mut self, caller: Caller, handle: MemoryHandle) -> Outcome {
        let regions = &mut self.client(caller.page).regions;
        let spec = regions.remove(&handle).ok_or(Refusal::Invalid)?;
        // Commands run in order, so the slot is free at once. The memory is not.
        self.handles.slots.give_back(handle.index());
        let then = Then::RegionCleared(caller, spec);
        self.submit(Command::ClearRegion(handle.index()), then);
        LATER
    }

    pub(super) fn create_cq(&mut self, caller: Caller, ring: RingSpec) -> Outcome {
        let client = self.client(caller.page);
        check_cq_ring(client, ring)?;
        let cq = CqNumber(self.cqs.take().ok_or(Refusal::Exhausted)?);
        let client = self.client(caller.page);
        client.count_range(ring.iova, 1);
        client.cqs.insert(cq, Cq { ring, users: 0 });
        self.submit(set_cq(cq, ring), Then::Answer(caller, Answer::Cq(cq)));
        LATER
    }

    /// The card keeps its entry, which is harmless, as no running VI names it.
    pub(super) fn destroy_cq(&mut self, page: Page, cq: CqNumber) -> Outcome {
        let client = self.client(page);
        let Cq { ring, users } = *client.cqs.get(&cq).ok_or(Refusal::Invalid)?;
        unused(users)?;
        client.cqs.remove(&cq);
        client.count_range(ring.iova, -1);
        self.cqs.give_back(cq.0);
        DONE
    }

    pub(super) fn unmap(&mut self, iova: Iova, bytes: u64) {
        self.device.unmap(iova, bytes);
        self.space.give_back(iova, bytes);
        self.reserved_bytes -= bytes;
    }
}

pub(super) fn set_region(handle: MemoryHandle, spec: &RegionSpec) -> Command {
    let region = Region {
        base: spec.address,
        length: spec.length,
        iova: spec.iova.0,
        tag: spec.tag.0,
        key: handle.key(),
        writable: spec.writable,
        remote_write: spec.remote_write,
        remote_read: spec.remote_read,
        remote_atomic: spec.remote_atomic,
        ..Region::default()
    };
    Command::SetRegion(handle.index(), region)
}

pub(super) fn set_cq(cq: CqNumber, ring: RingSpec) -> Command {
    let setup = CqSetup {
        ring: ring.iova.0,
        log_depth: ring.log_depth,
        reserved: 0,
    };
    Command::SetCq(cq.0, setup)
}

/// Checks that a region grants peers no more than the card itself may do.
pub(super) fn check_rights(spec: &RegionSpec) -> Result<(), Refusal> {
    let allowed = spec.writable || !(spec.remote_write || spec.remote_atomic);
    allowed.then_some(()).ok_or(Refusal::Invalid)
}

pub(super) fn check_work_ring(client: &Client, ring: RingSpec) -> Result<(), Refusal> {
    check_ring(client, ring, limit::LOG_WORK_DEPTH, work_ring_bytes)
}

pub(super) fn check_cq_ring(client: &Client, ring: RingSpec) -> Result<(), Refusal> {
    check_ring(client, ring, limit::LOG_CQ_DEPTH, CompletionRing::bytes)
}

pub(super) fn unused(users: usize) -> Result<(), Refusal> {
    (users == 0).then_some(()).ok_or(Refusal::InUse)
}

fn check_ring(
    client: &Client,
    ring: RingSpec,
    max_log_depth: u32,
    bytes: fn(u8) -> usize,
) -> Result<(), Refusal> {
    if u32::from(ring.log_depth) > max_log_depth || !ring.iova.0.is_multiple_of(RING_ALIGNMENT) {
        return Err(Refusal::Invalid);
    }
    client.check_range(ring.iova, bytes(ring.log_depth) as u64)
}
