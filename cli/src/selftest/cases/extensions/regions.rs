//! `extension/region/`: the query for whether a range is registered.

use vipl::raw::{MemoryAttributes, Segment, status};

use crate::selftest::cases::Suite;
use crate::selftest::check::{Check, INVALID_PARAMETER, equal, refused};
use crate::selftest::memory::{Work, pattern};
use crate::selftest::side::{EXPOSED, Side};

const LENGTH: usize = 200;

pub fn add_to(suite: &mut Suite) {
    suite.add("extension/region/find", find);
    suite.add_slow("extension/region/send-from-found", send_from_found);
}

/// A range is found only in a region that holds all of it, has the tag, and is still registered.
fn find(side: &Side) -> Check {
    let (nic, tag) = (side.nic(), side.unused_tag()?);
    let long = side.exposed(LENGTH)?;
    let tagged = MemoryAttributes {
        tag: Some(tag),
        ..Default::default()
    };
    let short = side.card.register(&long, LENGTH / 2, tagged)?;
    let find = |offset, length, tag| {
        let found = nic.find_region(long.start().wrapping_offset(offset), length, tag);
        found.map(|region| region.map(|it| it.handle))
    };
    for (offset, length, tag, expected) in [
        (0, LENGTH, None, Some(long.handle)),
        (LENGTH as isize - 1, 1, None, Some(long.handle)),
        (-1, 2, None, None),
        (1, LENGTH, None, None),
        (0, LENGTH / 2, Some(tag), Some(short.handle)),
        (0, LENGTH / 2 + 1, Some(tag), None),
    ] {
        let what = format!("the region of {length} bytes at {offset}, with tag {tag:?}");
        equal(&what, find(offset, length, tag)?, expected)?;
    }
    for length in [0, usize::MAX] {
        refused("no range", find(0, length, None), INVALID_PARAMETER)?;
    }

    side.card.set_remote_atomic(&long, true)?;
    let found = nic.find_region(long.start().wrapping_add(9), 9, None)?;
    let found = found.map(|it| (it.address, it.length, it.attributes, it.remote_atomic));
    let expected = (long.start() as usize, LENGTH, EXPOSED, true);
    equal("the region", found, Some(expected))?;
    nic.deregister(long.start(), long.handle)?;
    equal("a deregistered range", find(0, 1, None)?, None)
}

/// The card accepts the handle that was found for a part of a region.
fn send_from_found(side: &Side) -> Check {
    let (end, bytes) = (side.idle()?, pattern(1, LENGTH));
    let (source, target) = (side.filled(&bytes)?, side.buffer(LENGTH / 2)?);
    end.post_receive(Work::receive(&target.segments()))?;
    end.connect()?;
    let start = source.start().wrapping_add(LENGTH / 2);
    let region = side.nic().find_region(start, LENGTH / 2, None)?;
    let handle = region.map(|it| it.handle).unwrap_or_default();
    end.post_send(Work::send(&[Segment::new(
        start,
        handle,
        LENGTH as u32 / 2,
    )]))?;
    end.sent(status::OP_SEND)?;
    end.received(status::OP_RECEIVE)?;
    target.expect("the receive buffer", &bytes[LENGTH / 2..])
}
