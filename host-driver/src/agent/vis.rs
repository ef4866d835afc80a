//! Making and freeing VIs, one at a time or many at once.

use viaduct_abi::queues::limit;
use viaduct_abi::{Iova, ViNumber};

use super::client::{Client, Vi};
use super::commands::Command;
use super::resources::{RING_ALIGNMENT, check_work_ring};
use super::{Agent, Caller, DONE, LATER, Outcome, Then};
use crate::memory::work_ring_bytes;
use crate::protocol::{
    Answer, BundleSpec, MAX_SLABS, Message, Refusal, Slab, VIS_PER_MESSAGE, ViSpec,
};
use crate::{Device, Page};

impl<D: Device> Agent<D> {
    pub(super) fn create_vi(&mut self, page: Page, spec: ViSpec) -> Outcome {
        check_vi(self.client(page), &spec)?;
        Ok(Some(Answer::Vi(self.add_vi(page, spec)?)))
    }

    pub(super) fn create_vis(&mut self, caller: Caller, bundle: &BundleSpec) -> Outcome {
        if !(1..=MAX_SLABS).contains(&bundle.slabs.len()) {
            return Err(Refusal::Invalid);
        }
        let mut count = 0;
        for slab in &bundle.slabs {
            check_slab(self.client(caller.page), bundle, slab)?;
            count += u64::from(slab.members);
        }
        if count > self.vis.available() as u64 {
            return Err(Refusal::Exhausted);
        }
        let mut numbers = Vec::new();
        for slab in &bundle.slabs {
            for index in 0..u64::from(slab.members) {
                let place = slab.iova.0 + index * u64::from(bundle.stride);
                numbers.push(self.add_vi(caller.page, placed(bundle.member, place))?.0);
            }
        }
        for some in numbers.chunks(VIS_PER_MESSAGE) {
            self.tell(caller.page, Message::Created(caller.id, some.to_vec()));
        }
        // Handshakes that began now would wait behind the commands for the new slots, and time out.
        self.submit(Command::FENCE, Then::Answer(caller, Answer::Done));
        LATER
    }

    fn add_vi(&mut self, page: Page, spec: ViSpec) -> Result<ViNumber, Refusal> {
        let is_new = self.vis.next_is_new();
        let vi = ViNumber(self.vis.take().ok_or(Refusal::Exhausted)?);
        let client = self.client(page);
        client.count_vi(&spec, 1);
        let record = Vi {
            spec,
            connection: None,
            wreck: None,
        };
        client.vis.insert(vi, record);
        // VIs start in any order, but the card wants its slots used up in ascending order.
        if is_new {
            self.submit(Command::StopVi(vi.0), Then::Nothing);
        }
        Ok(vi)
    }

    pub(super) fn destroy_vi(&mut self, page: Page, vi: ViNumber) -> Outcome {
        let spec = self.idle_vi(page, vi)?;
        let client = self.client(page);
        client.vis.remove(&vi);
        client.count_vi(&spec, -1);
        self.free_vi(vi);
        DONE
    }

    pub(super) fn idle_vi(&mut self, page: Page, vi: ViNumber) -> Result<ViSpec, Refusal> {
        let vi = self.client(page).vis.get(&vi).ok_or(Refusal::Invalid)?;
        match vi.connection {
            None => Ok(vi.spec),
            Some(_) => Err(Refusal::InvalidState),
        }
    }
}

pub(super) fn check_vi(client: &Client, spec: &ViSpec) -> Result<(), Refusal> {
    let service = spec.service;
    let is_reliable = service.reliability.is_reliable();
    if !(1..=limit::MESSAGE_BYTES).contains(&service.max_transfer) {
        return Err(Refusal::InvalidTransferSize);
    } else if service.remote_read && !is_reliable {
        return Err(Refusal::InvalidRdmaRead);
    } else if (service.remote_atomic || service.flow_control) && !is_reliable {
        return Err(Refusal::InvalidReliability);
    }
    client.check_tag(spec.tag)?;
    spec.rings()
        .try_for_each(|ring| check_work_ring(client, ring))?;
    if spec.cqs().any(|cq| !client.cqs.contains_key(&cq)) {
        return Err(Refusal::Invalid);
    }
    let Some(pool) = spec.receive.pool else {
        return Ok(());
    };
    match (client.pools.get(&pool), spec.receive.cq) {
        (Some(pool), Some(_)) if pool.spec.tag == spec.tag => Ok(()),
        (Some(_), Some(_)) => Err(Refusal::InvalidTag),
        _ => Err(Refusal::Invalid),
    }
}

/// If the first member is sound, and all lie in one reservation at an aligned stride, all are sound.
fn check_slab(client: &Client, bundle: &BundleSpec, slab: &Slab) -> Result<(), Refusal> {
    check_vi(client, &placed(bundle.member, slab.iova.0))?;
    let rings = bundle.member.rings();
    let ends =
        rings.map(|ring| (ring.iova.0).saturating_add(work_ring_bytes(ring.log_depth) as u64));
    let (extent, stride) = (ends.fold(0, u64::max), u64::from(bundle.stride));
    if slab.members == 0 || extent > stride || !stride.is_multiple_of(RING_ALIGNMENT) {
        return Err(Refusal::Invalid);
    }
    client.check_range(slab.iova, u64::from(slab.members - 1) * stride + extent)
}

fn placed(mut member: ViSpec, place: u64) -> ViSpec {
    for ring in [&mut member.send.ring]
        .into_iter()
        .chain(&mut member.receive.ring)
    {
        ring.iova = Iova(place.saturating_add(ring.iova.0));
    }
    member
}
