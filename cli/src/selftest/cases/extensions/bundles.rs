//! `extension/bundle/`: VIs that are reserved, connected and closed together.

use vipl::Error;
use vipl::raw::{Queue, ViAttributes, ViOptions, ViState, status};

use super::{Members, NUMBERED, partners, small};
use crate::selftest::cases::{LEVELS, Suite};
use crate::selftest::check::{Check, INVALID_PARAMETER, Status, equal, refused};
use crate::selftest::control::PATIENCE;
use crate::selftest::end::End;
use crate::selftest::memory::Work;
use crate::selftest::side::{MOMENT, Side};

pub fn add_to(suite: &mut Suite) {
    suite.add_at(LEVELS, "extension/bundle/connect", connect);
    suite.add_slow("extension/bundle/all-or-none", all_or_none);
    suite.add_slow("extension/bundle/partial-failure", partial_failure);
    suite.add_slow("extension/bundle/replace", replace);
    suite.add_slow("extension/bundle/close", close);
}

/// Shows that each VI is connected to the other side's of the same index, by a message each way.
#[track_caller]
pub fn pair_up(side: &Side, ends: &[End]) -> Check {
    for end in ends {
        end.post_receive(Work::receive(&[]))?;
    }
    side.meet()?;
    for (index, end) in (0..).zip(ends) {
        end.post_send(Work::send(&[]).with_immediate(index))?;
    }
    for (index, end) in (0..).zip(ends) {
        end.sent(status::OP_SEND)?;
        let partner = end.received(NUMBERED)?.immediate;
        equal("the index of the partner", partner, index)?;
    }
    side.meet()
}

fn connect(side: &Side) -> Check {
    // An unreliable case starts again if any one message is lost.
    let count = if side.is_reliable() { 12 } else { 2 };
    let Members { bundle, ends } = Members::connected(side, count, &small(), None)?;
    for (index, end) in ends.iter().enumerate() {
        let found = bundle.index_of(end.vi.id());
        equal("the index of a member", found, Some(index))?;
    }
    pair_up(side, &ends)
}

/// The card lacks at least the VI over which the sides keep in step. Only the client asks, as the
/// server may share its card.
fn all_or_none(side: &Side) -> Check {
    if !side.is_client {
        return Ok(());
    }
    let nic = side.nic();
    let (cq, tag) = (nic.create_cq(1)?, side.unused_tag()?);
    let attributes = ViAttributes {
        tag: Some(tag),
        ..side.attributes()
    };
    let options = ViOptions::new().send_depth(1).receive_depth(0);
    let reserve = |count| nic.create_bundle(count, &attributes, &options, Some(&cq), None);
    let all = nic.attributes().max_vis;
    for count in [all + 1, all] {
        refused("too many VIs", reserve(count), Error::Exhausted)?;
    }
    let some = reserve(100)?;
    equal("the members", some.len(), 100)?;
    some.destroy()?;
    // Any VI that was left would keep these in use.
    cq.destroy()?;
    Ok(nic.destroy_tag(tag)?)
}

/// Member 1 finds no partner in time, and then has a name that is too long. It stays as it was.
fn partial_failure(side: &Side) -> Check {
    let Members { bundle, ends } = Members::idle(side, 4, &small(), None)?;
    for indices in [[0, 4], [0, 0]] {
        let outcome = bundle.connect(partners(side, indices), Some(PATIENCE));
        refused("a wrong index", outcome, INVALID_PARAMETER)?;
        ends[0].is_in(ViState::Idle)?;
    }
    ends[1].post_receive(Work::receive(&[]))?;
    let mut absent = partners(side, [1]);
    absent[0].1.sought.push(0);
    let outcomes = bundle.connect(absent, Some(MOMENT))?;
    let found = [0, 1].map(|index| outcomes.get(index));
    equal("the outcomes", found, [None, Some(Err(Error::Timeout))])?;

    let mut all = partners(side, 0..4);
    all[1].1.own = vec![0; side.nic().attributes().max_discriminator + 1];
    let outcomes = bundle.connect(all, Some(PATIENCE))?;
    let connected = Vec::from_iter(outcomes.connected());
    equal("the members connected", connected, vec![0, 2, 3])?;
    let failed = Vec::from_iter(outcomes.failed().map(|(index, _)| index));
    equal("the members that failed", failed, vec![1])?;
    refused("the first failure", outcomes.check(), INVALID_PARAMETER)?;
    ends[1].is_in(ViState::Idle)?;
    ends[2].carries(1)?;

    equal("the receives that it kept", ends[1].vi.query()?.receives, 1)?;
    bundle
        .connect(partners(side, [1]), Some(PATIENCE))?
        .check()?;
    pair_up(side, &ends)
}

/// The client replaces a member that is connected, which leaves the server's in the Error state.
fn replace(side: &Side) -> Check {
    let Members { bundle, mut ends } = Members::connected(side, 3, &small(), None)?;
    let held = ends[1].post_receive(Work::receive(&[]))?;
    side.meet()?;
    if !side.is_client {
        ends[1].breaks()?;
    }
    let returned = bundle.replace(1)?;
    equal("what it held", returned, vec![held.address as *mut _])?;
    let flushed = Status(status::DONE | status::OP_RECEIVE | status::FLUSHED_ERROR);
    equal("the status of that", held.read().status, flushed)?;
    refused("a wrong index", bundle.replace(3), INVALID_PARAMETER)?;

    ends[1] = side.adopt(bundle[1].clone());
    let fresh = ends[1].vi.query()?;
    let found = (fresh.state, fresh.receives);
    equal("the fresh member", found, (ViState::Idle, 0))?;
    side.meet()?;
    bundle
        .connect(partners(side, [1]), Some(PATIENCE))?
        .check()?;
    pair_up(side, &ends)
}

/// The client disconnects its members, which stay reserved. Then the server destroys its own.
fn close(side: &Side) -> Check {
    let Members { bundle, ends } = Members::connected(side, 6, &small(), None)?;
    for end in &ends {
        end.post_receive(Work::receive(&[]))?;
    }
    side.meet()?;
    if !side.is_client {
        ends.iter().try_for_each(End::breaks)?;
    }
    bundle.disconnect()?;
    for end in &ends {
        end.is_in(ViState::Idle)?;
        end.flushed(Queue::Receive)?;
    }
    refused("destroying one member", bundle[0].destroy(), Error::InUse)?;

    side.meet()?;
    (bundle.connect(partners(side, 0..ends.len()), Some(PATIENCE))?).check()?;
    pair_up(side, &ends)?;
    if side.is_client {
        return ends.iter().try_for_each(End::breaks);
    }
    bundle.destroy()?;
    refused("a member after that", bundle[0].query(), INVALID_PARAMETER)
}
