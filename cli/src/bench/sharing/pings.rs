//! Sends of 8 bytes, one at a time, each timed from its post until its receive is Done.

use anyhow::{Context as _, Result};
use viaduct_sim::{Channel, Context};
use vipl::{Nic, ViAddress, Work};

use crate::bench::pattern::Pattern;
use crate::bench::{PATIENCE, buffer_of};

pub const SIZE: usize = 8;
const COUNT: usize = 50;
/// A random pause of up to this long comes before each, so that they meet the streams in every phase.
const PAUSE_NS: u64 = 1000;

#[derive(Default)]
pub struct Pings {
    offer: Channel<ViAddress>,
    answer: Channel<ViAddress>,
    ready: Channel<()>,
    /// One value for each of the two tasks.
    start: Channel<()>,
    arrivals: Channel<u64>,
    /// The last is acknowledged, so the receiver may close its VI.
    finish: Channel<()>,
    latencies: Channel<Vec<u64>>,
}

impl Pings {
    pub fn await_connection(&self, context: &Context) {
        self.ready.receive(context);
    }

    /// Has them sent, and gives the nanoseconds of each.
    pub fn measure(&self, context: &Context) -> Vec<u64> {
        (0..2).for_each(|_| self.start.send(context, ()));
        self.latencies.receive(context)
    }

    /// The task of an adapter's node.
    pub fn send(&self, context: &Context) -> Result<()> {
        let nic = Nic::open()?;
        let (vi, mut buffer) = (nic.vi().create()?, nic.buffer(SIZE)?);
        self.offer.send(context, vi.address()?);
        vi.connect_direct(&self.answer.receive(context))?;
        self.ready.send(context, ());

        self.start.receive(context);
        let (mut random, mut latencies) = (fastrand::Rng::with_seed(context.seed()), Vec::new());
        for number in 0..COUNT {
            context.sleep_ns(random.u64(..PAUSE_NS));
            pattern(number).fill(&mut buffer);
            let start = context.now_ns();
            vi.post_send(Work::send(buffer))?;
            let sent = vi.send_wait(Some(PATIENCE));
            buffer = buffer_of(sent.context("a send did not succeed")?)?;
            latencies.push(self.arrivals.receive(context) - start);
        }
        self.finish.send(context, ());
        self.latencies.send(context, latencies);
        Ok(())
    }

    /// The task of the receiver.
    pub fn receive(&self, context: &Context) -> Result<()> {
        let nic = Nic::open()?;
        let vi = nic.vi().create()?;
        for buffer in nic.buffers(COUNT, SIZE)? {
            vi.post_receive(buffer)?;
        }
        let address = vi.address()?;
        vi.connect_direct(&self.offer.receive(context))?;
        self.answer.send(context, address);

        self.start.receive(context);
        for number in 0..COUNT {
            let received = vi.receive_wait(Some(PATIENCE));
            let buffer = buffer_of(received.context("a receive did not succeed")?)?;
            self.arrivals.send(context, context.now_ns());
            pattern(number).check(&buffer, SIZE)?;
        }
        self.finish.receive(context);
        Ok(())
    }
}

fn pattern(number: usize) -> Pattern {
    Pattern {
        from_server: true,
        vi: 0,
        number,
    }
}
