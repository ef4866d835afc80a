//! The calls that make, describe, change and destroy a VI.

use vipl::Error;
use vipl::raw::{Queue, Reliability, ViAttributes, ViState};

use super::memory::{not_written_again, written};
use crate::selftest::check::{Check, INVALID_PARAMETER, equal, refused};
use crate::selftest::memory::Work;
use crate::selftest::side::Side;

pub fn create_vi(side: &Side) -> Check {
    let (nic, other) = (side.nic(), side.another()?);
    let create = |change: &dyn Fn(&mut ViAttributes)| {
        let mut attributes = side.attributes();
        change(&mut attributes);
        nic.create_vi(&attributes, None, None)
    };
    equal("a new VI", create(&|_| ())?.query()?.state, ViState::Idle)?;
    let too_long = create(&|vi| vi.max_transfer = nic.attributes().max_transfer + 1);
    refused(
        "too long a transfer size",
        too_long,
        Error::InvalidTransferSize,
    )?;
    let reading = create(&|vi| vi.reliability = Reliability::Unreliable);
    refused("Reads on an unreliable VI", reading, Error::InvalidRdmaRead)?;
    let tag = other.nic().create_tag()?;
    refused(
        "another handle's tag",
        create(&|vi| vi.tag = Some(tag)),
        Error::InvalidTag,
    )
}

pub fn destroy_vi(side: &Side) -> Check {
    let end = side.connected()?;
    refused("a connected VI", end.vi.destroy(), Error::InvalidState)?;
    end.post_receive(Work::receive(&[]))?;
    side.meet()?;
    end.vi.disconnect()?;
    refused(
        "a VI that holds a descriptor",
        end.vi.destroy(),
        Error::InvalidState,
    )?;
    end.flushed(Queue::Receive)?;
    end.vi.destroy()?;
    refused("a second time", end.vi.destroy(), INVALID_PARAMETER)
}

pub fn query_vi(side: &Side) -> Check {
    let end = side.idle()?;
    let query = || end.vi.query().map(|vi| (vi.state, vi.sends, vi.receives));
    equal(
        "the attributes",
        end.vi.query()?.attributes,
        side.attributes(),
    )?;
    equal("the state and the queues", query()?, (ViState::Idle, 0, 0))?;
    end.post_receive(Work::receive(&[]))?;
    end.connect()?;
    equal(
        "the state and the queues",
        query()?,
        (ViState::Connected, 0, 1),
    )?;
    side.meet()?;
    end.post_send(Work::send(&[]))?;
    equal(
        "the state and the queues",
        query()?,
        (ViState::Connected, 1, 1),
    )
}

/// The level can change only while the VI is idle, and its rights at any time.
pub fn set_vi_attributes(side: &Side) -> Check {
    let (end, buffer) = (side.idle()?, side.exposed(100)?);
    let closed = ViAttributes {
        max_transfer: 1000,
        remote_write: false,
        ..side.attributes()
    };
    end.vi.set_attributes(&closed)?;
    equal("the attributes", end.vi.query()?.attributes, closed)?;
    end.connect()?;
    let change = end.vi.set_attributes(&ViAttributes {
        reliability: Reliability::Reception,
        ..closed
    });
    refused("a new level while connected", change, Error::InvalidState)?;
    end.vi.set_attributes(&ViAttributes {
        remote_write: true,
        ..closed
    })?;
    written(&end, &buffer)?;
    end.vi.set_attributes(&closed)?;
    not_written_again(&end, &buffer)
}
