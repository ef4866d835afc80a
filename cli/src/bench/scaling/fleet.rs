//! A bundle whose VIs all receive into one pool, and checked messages on each of them in turn.

use anyhow::{Context, Result, ensure};
use vipl::{Buffer, Bundle, Cq, Partner, Pool, Queue, ViAddress, Work};

use super::side::{MOST_BYTES, Side};
use crate::bench::load::MIB;
use crate::bench::{PATIENCE, buffer_of};
use crate::meeting::MEETING;

const SEND_DEPTH: usize = 16;
const POOL_BUFFERS: usize = 4 * MIB / MOST_BYTES;
/// The most sends that a side has posted, on all its VIs together.
const WINDOW: usize = 256;

/// What the VIs share. Its size does not depend on their number.
pub struct Stock {
    cq: Cq,
    pool: Pool,
    /// Those that are not being sent.
    outgoing: Vec<Buffer>,
    size: usize,
}

pub struct Fleet<'a> {
    side: &'a Side<'a>,
    stock: &'a mut Stock,
    bundle: Bundle,
    /// For each member.
    tallies: Vec<Tally>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    sent: usize,
    received: usize,
    is_sending: bool,
}

impl Stock {
    pub fn new(side: &Side, size: usize) -> Result<Self> {
        let nic = &side.nic;
        let pool = nic.pool(POOL_BUFFERS)?;
        for buffer in nic.buffers(POOL_BUFFERS, MOST_BYTES)? {
            pool.post(buffer)?;
        }
        Ok(Self {
            cq: nic.cq(POOL_BUFFERS + WINDOW)?,
            outgoing: nic.buffers(WINDOW, size)?,
            pool,
            size,
        })
    }
}

impl<'a> Fleet<'a> {
    pub fn reserve(side: &'a Side, stock: &'a mut Stock, vis: usize) -> Result<Self> {
        let builder = side.nic.vi().send_depth(SEND_DEPTH).receive_depth(0);
        let builder = builder.pool(&stock.pool).flow_control(true);
        let bundle = builder.send_cq(&stock.cq).receive_cq(&stock.cq).bundle(vis);
        Ok(Self {
            bundle: bundle.with_context(|| format!("cannot reserve {vis} VIs"))?,
            tallies: vec![Tally::default(); vis],
            side,
            stock,
        })
    }

    /// Connects each member to the other side's at the same index, by handshake.
    pub fn connect(&self) -> Result<()> {
        let Side {
            is_server, peer, ..
        } = *self.side;
        let name = |index, of_server| (2 * index as u32 + u32::from(of_server)).to_be_bytes();
        let partner = |index| Partner::new(name(index, is_server), peer, name(index, !is_server));
        let partners = (0..self.bundle.len()).map(|index| (index, partner(index)));
        let outcomes = self.bundle.connect(partners, Some(MEETING))?;
        outcomes.check().context("cannot connect every VI")
    }

    /// The addresses of the other side's members.
    pub fn swap_addresses(&self) -> Result<Vec<ViAddress>> {
        let own = self.bundle.addresses()?;
        let own = Vec::from_iter(own.iter().flat_map(|address| address.to_bytes()));
        let theirs = self.side.swap(&own)?;
        let theirs = theirs.chunks(ViAddress::BYTES).map(ViAddress::from_bytes);
        (theirs.collect::<Result<_, _>>()).context("the address of a VI arrived damaged")
    }

    /// Connects the members to these in turn, with no handshake.
    pub fn connect_direct(&self, peers: Vec<ViAddress>) -> Result<()> {
        let outcomes = self.bundle.connect_direct(peers.into_iter().enumerate())?;
        outcomes.check().context("cannot connect every VI")?;
        self.side.meet()
    }

    /// Closes every connection, and frees the VIs.
    pub fn close(self) -> Result<()> {
        self.bundle.disconnect().context("cannot close every VI")
    }

    /// Sends so many messages, on each member in turn, and takes so many of the other side's. No
    /// member has two sends posted at once, so the card can never serve two in one visit.
    pub fn exchange(&mut self, sends: usize, receives: usize) -> Result<()> {
        let vis = self.bundle.len();
        let (mut posted, mut finished) = (0, 0);
        let due = |(index, tally): (usize, &Tally)| {
            tally.received + receives / vis + usize::from(index < receives % vis)
        };
        let due = Vec::from_iter(self.tallies.iter().enumerate().map(due));
        while finished < sends + receives {
            if posted < sends && self.post(posted % vis)? {
                posted += 1;
            } else {
                self.finish_one()?;
                finished += 1;
            }
        }
        let received = self.tallies.iter().map(|tally| tally.received);
        ensure!(received.eq(due), "some VIs got the messages of others");
        Ok(())
    }

    /// Posts a member's next message, unless that must wait.
    fn post(&mut self, index: usize) -> Result<bool> {
        let tally = &mut self.tallies[index];
        let Some(mut buffer) = self.stock.outgoing.pop_if(|_| !tally.is_sending) else {
            return Ok(false);
        };
        let [own, _] = self.side.patterns(index, tally.sent);
        own.fill(&mut buffer);
        self.bundle[index].post_send(Work::send(buffer))?;
        (tally.sent, tally.is_sending) = (tally.sent + 1, true);
        Ok(true)
    }

    /// Waits for one completion, and frees its buffer for the next message.
    fn finish_one(&mut self) -> Result<()> {
        const NOTHING: &str = "the completion queue names a VI that has finished nothing";
        let entry = self.stock.cq.wait(Some(PATIENCE));
        let (vi, queue) = entry.context("no VI finished anything")?;
        let index = self.bundle.index_of(vi).context(NOTHING)?;
        let (vi, tally) = (&self.bundle[index], &mut self.tallies[index]);
        if queue == Queue::Send {
            let sent = vi.send_done().context("a send did not succeed")?;
            self.stock.outgoing.push(buffer_of(sent.context(NOTHING)?)?);
            tally.is_sending = false;
            return Ok(());
        }
        let received = vi.receive_done().context("a receive did not succeed")?;
        let buffer = buffer_of(received.context(NOTHING)?)?;
        let [_, theirs] = self.side.patterns(index, tally.received);
        theirs.check(&buffer, self.stock.size)?;
        tally.received += 1;
        Ok(self.stock.pool.post(buffer)?)
    }
}
