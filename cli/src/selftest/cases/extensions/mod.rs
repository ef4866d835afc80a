//! `extension/`: what Viaduct adds to VIA.

mod atomics;
mod bundles;
mod depths;
mod direct;
mod flow;
mod pools;
mod ports;
mod readiness;
mod refusals;
mod regions;
mod sharing;
mod stock;

use vipl::Error;
use vipl::raw::{Bundle, Cq, Partner, ViOptions, status};

use super::Suite;
use crate::selftest::check::{Check, equal};
use crate::selftest::control::PATIENCE;
use crate::selftest::end::End;
use crate::selftest::memory::{Work, pattern};
use crate::selftest::side::Side;

pub fn add_to(suite: &mut Suite) {
    depths::add_to(suite);
    bundles::add_to(suite);
    direct::add_to(suite);
    ports::add_to(suite);
    pools::add_to(suite);
    sharing::add_to(suite);
    flow::add_to(suite);
    regions::add_to(suite);
    atomics::add_to(suite);
    refusals::add_to(suite);
    readiness::add_to(suite);
}

/// Short queues, so that many VIs pin little.
fn small() -> ViOptions {
    ViOptions::new().send_depth(32).receive_depth(32)
}

/// A VI with these options that is connected to one of the other side's.
#[track_caller]
fn connected<'a>(side: &'a Side, options: &ViOptions) -> Check<End<'a>> {
    let end = side.extended(options, None)?;
    end.connect()?;
    Ok(end)
}

/// A bundle of the case's level, with a record of each member.
struct Members<'a> {
    bundle: Bundle,
    ends: Vec<End<'a>>,
}

impl<'a> Members<'a> {
    /// Their receives feed `cq`.
    fn idle(
        side: &'a Side,
        count: usize,
        options: &ViOptions,
        cq: Option<&Cq>,
    ) -> Result<Self, Error> {
        let bundle = (side.nic()).create_bundle(count, &side.attributes(), options, None, cq)?;
        let ends = bundle.iter().map(|vi| side.adopt(vi.clone())).collect();
        Ok(Self { bundle, ends })
    }

    /// Each is connected to the other side's member of the same index.
    fn connected(
        side: &'a Side,
        count: usize,
        options: &ViOptions,
        cq: Option<&Cq>,
    ) -> Check<Self> {
        let members = Self::idle(side, count, options, cq)?;
        let outcomes = (members.bundle).connect(partners(side, 0..count), Some(PATIENCE))?;
        outcomes.check()?;
        side.meet()?;
        Ok(members)
    }
}

/// For each index, the member of the other side that has it too.
fn partners(side: &Side, indices: impl IntoIterator<Item = usize>) -> Vec<(usize, Partner)> {
    let stem = side.discriminator();
    let partner = |index: usize| {
        let name = |is_client: bool| [&stem[..], &[index as u8, is_client.into()]].concat();
        let (own, sought) = (name(side.is_client), name(!side.is_client));
        (index, Partner::new(own, side.peer(), sought))
    };
    indices.into_iter().map(partner).collect()
}

/// Posts a Send of `length` bytes that follow from `number`, which is also its immediate data.
fn send_numbered(end: &End, number: u32, length: usize) -> Result<(), Error> {
    let source = end.side.filled(&pattern(number, length))?;
    let work = Work::send(&source.segments()).with_immediate(number);
    end.post_send(work).map(drop)
}

/// The status of a receive that [`send_numbered`] has filled.
const NUMBERED: u32 = status::OP_RECEIVE | status::IMMEDIATE;

/// Posts a receive, and expects it to get that message of [`send_numbered`].
#[track_caller]
fn receive_numbered(end: &End, number: u32, length: usize) -> Check {
    let target = end.side.buffer(length)?;
    end.post_receive(Work::receive(&target.segments()))?;
    let done = end.received(NUMBERED)?;
    let found = (done.immediate, done.length);
    equal("the message's number and length", found, (number, length))?;
    target.expect("the receive buffer", &pattern(number, length))
}
