//! Making and destroying VIs, one or many at a time.

use std::sync::Arc;
use std::{mem, slice};

use viaduct_abi::{Iova, ViNumber};
use viaduct_driver::protocol::{
    Answer, BundleSpec, Call, QueueSpec, ReceiveSpec, RingSpec, Slab, ViSpec,
};

use super::{Shared, Work};
use crate::error::{Error, Result};
use crate::raw::session::{Plot, answer, log_slots, ring_bytes};
use crate::raw::stripes::Striped;
use crate::raw::transfer::WorkQueue;
use crate::raw::{Cq, Descriptor, Nic, Vi, ViAttributes, ViOptions, lock};

impl Nic {
    /// Makes an idle VI. Each of its work queues may feed a completion queue.
    pub fn create_vi(
        &self,
        attributes: &ViAttributes,
        send_cq: Option<&Cq>,
        receive_cq: Option<&Cq>,
    ) -> Result<Vi> {
        self.create_vi_with(attributes, &ViOptions::new(), send_cq, receive_cq)
    }

    /// As [`create_vi`](Self::create_vi), with extensions.
    pub fn create_vi_with(
        &self,
        attributes: &ViAttributes,
        options: &ViOptions,
        send_cq: Option<&Cq>,
        receive_cq: Option<&Cq>,
    ) -> Result<Vi> {
        let mut vis = self.create_vis(1, attributes, options, send_cq, receive_cq)?;
        Ok(vis.remove(0))
    }

    /// Makes `count` VIs that are alike, or none.
    pub(crate) fn create_vis(
        &self,
        count: usize,
        attributes: &ViAttributes,
        options: &ViOptions,
        send_cq: Option<&Cq>,
        receive_cq: Option<&Cq>,
    ) -> Result<Vec<Vi>> {
        let session = &self.session;
        let _turn = session.turn()?;
        let cqs = [send_cq, receive_cq];
        let mut member = self.specify(attributes, options, cqs)?;
        if count == 0 {
            return Ok(Vec::new());
        } else if count > self.attributes().max_vis {
            return Err(Error::Exhausted);
        }
        let pooled = options.pool.as_ref().zip(receive_cq);
        if let Some((pool, cq)) = pooled {
            member.receive.cq = Some(cq.make_room(pool, count * options.depths[1])?);
        }
        let numbered = self.reserve(count, member, options);
        let vis = numbered.map(|numbered| {
            let assemble = |(number, plot)| self.assemble(number, plot, attributes, options, cqs);
            Vec::from_iter(numbered.into_iter().map(assemble))
        });
        if let Some((pool, cq)) = pooled {
            (vis.iter().flatten()).for_each(|vi| cq.open_inbox(vi.id(), pool, options.depths[1]));
            cq.trim()?;
        }
        let vis = vis?;
        let mut all = lock(&session.vis);
        all.extend(vis.iter().map(|vi| (vi.0.number, vi.clone())));
        session.doorbells.pushes.count_vis(all.len());
        Ok(vis)
    }

    /// Checks a VI, and describes it as if its plot were at IOVA 0.
    fn specify(
        &self,
        attributes: &ViAttributes,
        options: &ViOptions,
        [send_cq, receive_cq]: [Option<&Cq>; 2],
    ) -> Result<ViSpec> {
        options.check(attributes)?;
        let number_of = |cq: Option<&Cq>| cq.map(|cq| cq.number_in(&self.session)).transpose();
        let tag = self.tag_or_default(attributes.tag);
        let pool = options.pool.as_ref();
        if pool.is_some() && receive_cq.is_none() {
            return Err(Error::InvalidParameter(
                "a VI with a pool needs a completion queue for its receives",
            ));
        }
        let [sends, receives] = options.depths;
        let ring = |offset: usize, depth| RingSpec {
            iova: Iova(offset as u64),
            log_depth: log_slots(depth),
        };
        Ok(ViSpec {
            send: QueueSpec {
                ring: ring(0, sends),
                cq: number_of(send_cq)?,
            },
            receive: ReceiveSpec {
                ring: (receives > 0).then(|| ring(ring_bytes(sends), receives)),
                cq: number_of(receive_cq)?,
                pool: (pool.map(|pool| pool.number_for(&self.session, tag))).transpose()?,
            },
            tag: tag.0,
            service: options.service(attributes),
        })
    }

    /// Gets the rings and the numbers.
    fn reserve(
        &self,
        count: usize,
        member: ViSpec,
        options: &ViOptions,
    ) -> Result<Vec<(ViNumber, Plot)>> {
        let session = &self.session;
        let depths = options.depths.into_iter().filter(|depth| *depth > 0);
        let stride = depths.map(ring_bytes).sum();
        let plots = session.take_plots(count, stride)?;
        let (iova, members) = (plots[0].iova(), count as u32);
        let numbers = if count == 1 {
            let mut spec = member;
            let rings = [Some(&mut spec.send.ring), spec.receive.ring.as_mut()];
            (rings.into_iter().flatten()).for_each(|ring| ring.iova.0 += iova.0);
            let answer = session.call(Call::CreateVi(spec));
            answer.map(|answer| vec![answer!(answer, Answer::Vi(number) => number.0)])
        } else {
            let answer = session.call(Call::CreateVis(BundleSpec {
                member,
                stride: stride as u32,
                slabs: vec![Slab { iova, members }],
            }));
            answer.and(Ok(mem::take(&mut *lock(&session.store.created))))
        };
        match numbers {
            Ok(numbers) => Ok(numbers.into_iter().map(ViNumber).zip(plots).collect()),
            Err(error) => (plots.iter().try_for_each(|it| session.give_back(it))).and(Err(error)),
        }
    }

    fn assemble(
        &self,
        number: ViNumber,
        plot: Plot,
        attributes: &ViAttributes,
        options: &ViOptions,
        cqs: [Option<&Cq>; 2],
    ) -> Vi {
        let [sends, receives] = options.depths;
        // A queue of depth 0 is always full, so it never writes the ring that it is given.
        let offset = usize::from(receives > 0) * ring_bytes(sends);
        let queues = [(0, sends), (offset, receives)]
            .map(|(offset, depth)| WorkQueue::new(plot.ring(offset, depth), depth));
        let tag = self.tag_or_default(attributes.tag);
        Vi(Arc::new_cyclic(|this| Shared {
            this: this.clone(),
            session: self.session.clone(),
            number,
            default_tag: self.tag_or_default(None),
            options: options.clone(),
            plot,
            cqs: cqs.map(Option::<&Cq>::cloned),
            work: Striped::new(Work::new(queues, *attributes, tag)),
        }))
    }
}

impl Vi {
    /// Frees a VI that is idle and holds no descriptor of its own. Its entries in completion queues
    /// go too, and buffers of its pool that it has filled but not given out return to the pool.
    pub fn destroy(&self) -> Result<()> {
        let _turn = self.0.session.turn()?;
        let mut work = self.work()?;
        if work.bundled {
            return Err(Error::InUse);
        }
        work.check_idle()?;
        if work.queues.iter().any(|queue| !queue.posted.is_empty()) {
            return Err(Error::InvalidState);
        }
        work.destroyed = true;
        drop(work);
        Self::free(slice::from_ref(self))
    }

    /// [Clears](Self::clear) and frees VIs of one NIC handle. Any that is not idle stays, and gives
    /// an error.
    pub(crate) fn destroy_all(vis: &[Self]) -> Result<()> {
        let Some(first) = vis.first() else {
            return Ok(());
        };
        let _turn = first.0.session.turn()?;
        let (mut doomed, mut outcome) = (Vec::with_capacity(vis.len()), Ok(()));
        for vi in vis {
            let marked = vi.clear().and_then(|_| {
                let mut work = vi.work()?;
                work.check_idle().map(|()| work.destroyed = true)
            });
            doomed.extend(marked.is_ok().then(|| vi.clone()));
            outcome = outcome.and(marked);
        }
        outcome.and(Self::free(&doomed))
    }

    /// Empties an idle VI as if it were new. Gives the descriptors of its own queues, all finished.
    pub(crate) fn clear(&self) -> Result<Vec<*mut Descriptor>> {
        let mut guard = self.work()?;
        let (work, regions) = self.split(&mut guard);
        work.check_idle()?;
        let queues = work.queues.iter_mut();
        let descriptors = queues.flat_map(|queue| queue.clear(regions)).collect();
        (self.0.cqs.iter().flatten()).for_each(|cq| cq.forget(self.id(), regions));
        Ok(descriptors)
    }

    /// The VIs have been marked as destroyed, and the caller has the turn.
    fn free(vis: &[Self]) -> Result<()> {
        let Some(session) = vis.first().map(|vi| &vi.0.session) else {
            return Ok(());
        };
        // Every trace of a number goes before the agent can give it to another VI.
        for vi in vis {
            let mut all = lock(&session.vis);
            all.remove(&vi.0.number);
            session.doorbells.pushes.count_vis(all.len());
            drop(all);
            for cq in vi.0.cqs.iter().flatten() {
                session.with_regions(|regions| cq.forget(vi.id(), regions));
            }
            vi.pooled_cq().inspect(|cq| cq.close_inbox(vi.id()));
            session.forget(Some(vi.id()), None);
        }
        let begin = |vi: &Self| session.begin(Call::DestroyVi(vi.0.number));
        let requests: Vec<_> = vis.iter().map(begin).collect::<Result<_>>()?;
        for (vi, outcome) in vis.iter().zip(session.finish_all(requests)) {
            outcome?;
            session.give_back(&vi.0.plot)?;
        }
        vis.iter()
            .filter_map(Self::pooled_cq)
            .try_for_each(Cq::trim)
    }
}
