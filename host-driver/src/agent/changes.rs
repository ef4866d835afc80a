//! Changing a region, a VI or a completion queue that may be in use.
//!
//! Commands run in order, so an old tag is free at once: any new use of it comes later.

use viaduct_abi::commands::ViSetup;
use viaduct_abi::{MemoryHandle, ViNumber};

use super::commands::Command;
use super::resources::{check_cq_ring, check_rights, set_cq, set_region};
use super::vis::check_vi;
use super::{Agent, Caller, LATER, Outcome, Then};
use crate::Device;
use crate::protocol::{Answer, CqNumber, Refusal, RegionSpec, RingSpec, Service, Tag, ViSpec};

impl<D: Device> Agent<D> {
    pub(super) fn change_region(
        &mut self,
        caller: Caller,
        handle: MemoryHandle,
        tag: Tag,
        [remote_write, remote_read, remote_atomic]: [bool; 3],
    ) -> Outcome {
        let client = self.client(caller.page);
        let old = *client.regions.get(&handle).ok_or(Refusal::Invalid)?;
        client.check_tag(tag)?;
        let new = RegionSpec {
            tag,
            remote_write,
            remote_read,
            remote_atomic,
            ..old
        };
        check_rights(&new)?;
        client.count_region(&new, 1);
        client.count_region(&old, -1);
        client.regions.insert(handle, new);
        self.submit(set_region(handle, &new), Then::Nothing);
        // Setting a region does not wait for the accesses that are under way.
        self.submit(Command::FENCE, Then::Answer(caller, Answer::Done));
        LATER
    }

    pub(super) fn change_vi(
        &mut self,
        caller: Caller,
        vi: ViNumber,
        tag: Tag,
        service: Service,
    ) -> Outcome {
        let client = self.client(caller.page);
        let old = client.vis.get(&vi).ok_or(Refusal::Invalid)?.spec;
        let new = ViSpec {
            tag,
            service,
            ..old
        };
        check_vi(client, &new)?;
        let record = client.vis.get_mut(&vi).ok_or(Refusal::Invalid)?;
        let idle = record.connection.is_none() && record.wreck.is_none();
        let agreed = old.service.mismatch(&service).is_none()
            && old.service.flow_control == service.flow_control;
        if !idle && !agreed {
            return Err(Refusal::InvalidState);
        }
        record.spec = new;
        client.count_vi(&new, 1);
        client.count_vi(&old, -1);
        self.connections.respecify(vi, new);
        let setup = ViSetup {
            tag: tag.0,
            remote_write: service.remote_write,
            remote_read: service.remote_read,
            remote_atomic: service.remote_atomic,
            ..ViSetup::default()
        };
        let then = Then::Answer(caller, Answer::Done);
        self.submit(Command::UpdateVi(vi.0, setup), then);
        LATER
    }

    pub(super) fn move_cq(&mut self, caller: Caller, cq: CqNumber, ring: RingSpec) -> Outcome {
        let client = self.client(caller.page);
        check_cq_ring(client, ring)?;
        let record = client.cqs.get_mut(&cq).ok_or(Refusal::Invalid)?;
        let old = std::mem::replace(&mut record.ring, ring);
        client.count_range(ring.iova, 1);
        self.submit(set_cq(cq, ring), Then::CqMoved(caller, old));
        LATER
    }
}
