//! A stream of Sends from each adapter, which can be turned on and off. Every message is checked.

use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context as _, Result};
use viaduct_sim::{Channel, Context};
use vipl::{Buffer, Bundle, Cq, Error, Nic, ViAddress, Work};

use super::ADAPTERS;
use crate::bench::pattern::Pattern;
use crate::bench::{PATIENCE, buffer_of};

/// How often a task with nothing to do looks for a change.
const GLANCE_NS: u64 = 2000;
const NOTHING: &str = "the completion queue names a VI that has finished nothing";

#[derive(Clone, Copy)]
pub struct Flow {
    pub vis: usize,
    pub size: usize,
    /// The sends that are kept posted on each VI.
    pub depth: usize,
}

pub struct Streams {
    flows: [Flow; ADAPTERS],
    /// The addresses of each adapter's VIs, and then of the receiver's for it.
    offers: [Channel<Vec<ViAddress>>; ADAPTERS],
    answers: [Channel<Vec<ViAddress>>; ADAPTERS],
    ready: Channel<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_on: [bool; ADAPTERS],
    is_over: bool,
    has_failed: bool,
    /// Bytes of payload.
    posted: [u64; ADAPTERS],
    checked: [u64; ADAPTERS],
}

impl State {
    /// Whether the connections may close.
    fn is_finished(&mut self) -> bool {
        self.has_failed || (self.is_over && self.posted == self.checked)
    }
}

impl Streams {
    pub fn new(flows: [Flow; ADAPTERS]) -> Self {
        Self {
            flows,
            offers: Default::default(),
            answers: Default::default(),
            ready: Channel::new(),
            state: Mutex::default(),
        }
    }

    fn with<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        action(&mut self.state.lock().unwrap())
    }

    pub fn await_connections(&self, context: &Context) {
        (0..ADAPTERS).for_each(|_| self.ready.receive(context));
    }

    /// Has the adapters send for which `is_on` holds, and the others stop.
    pub fn turn(&self, is_on: impl Fn(usize) -> bool) {
        self.with(|state| state.is_on = std::array::from_fn(is_on));
    }

    /// Has the tasks return, once all that was posted has arrived.
    pub fn end(&self) {
        self.with(|state| (state.is_on, state.is_over) = ([false; ADAPTERS], true));
    }

    /// Has them return without waiting for that.
    pub fn abandon(&self) {
        self.end();
        self.with(|state| state.has_failed = true);
    }

    /// The bytes of an adapter's messages that have arrived and proved right.
    pub fn checked(&self, adapter: usize) -> u64 {
        self.with(|state| state.checked[adapter])
    }

    pub fn is_under_way(&self, adapter: usize) -> bool {
        self.with(|state| !state.has_failed && state.posted[adapter] != state.checked[adapter])
    }

    /// The task of one adapter's node.
    pub fn send(&self, context: &Context, adapter: usize) -> Result<()> {
        let Flow { vis, size, depth } = self.flows[adapter];
        let nic = Nic::open()?;
        let cq = nic.cq(vis * depth)?;
        let bundle = nic.vi().flow_control(true).send_cq(&cq).bundle(vis)?;
        let buffers = nic.buffers(vis * depth, size)?;
        let mut idle = Vec::from_iter((0..vis).cycle().zip(buffers));
        self.offers[adapter].send(context, bundle.addresses()?);
        connect(&bundle, self.answers[adapter].receive(context))?;
        self.ready.send(context, ());

        let mut numbers = vec![0; vis];
        loop {
            let is_on = self.with(|state| state.is_on[adapter]);
            if let Some((index, mut buffer)) = idle.pop_if(|_| is_on) {
                next_pattern(adapter, index, &mut numbers).fill(&mut buffer);
                bundle[index].post_send(Work::send(buffer))?;
                self.with(|state| state.posted[adapter] += size as u64);
            } else if idle.len() < vis * depth {
                idle.push(finish_send(&cq, &bundle)?);
            } else if self.with(State::is_finished) {
                return Ok(());
            } else {
                context.sleep_ns(GLANCE_NS);
            }
        }
    }

    /// The task of the receiver.
    pub fn receive(&self, context: &Context) -> Result<()> {
        let nic = Nic::open()?;
        let receives = |flow: &Flow| 2 * flow.depth * flow.vis;
        let cq = nic.cq(self.flows.iter().map(receives).sum())?;
        let mut inlets = Vec::new();
        for (adapter, flow) in self.flows.iter().enumerate() {
            let builder = nic.vi().flow_control(true).receive_cq(&cq);
            let bundle = builder.bundle(flow.vis)?;
            for (index, buffer) in (0..flow.vis)
                .cycle()
                .zip(nic.buffers(receives(flow), flow.size)?)
            {
                bundle[index].post_receive(buffer)?;
            }
            let addresses = bundle.addresses()?;
            connect(&bundle, self.offers[adapter].receive(context))?;
            self.answers[adapter].send(context, addresses);
            inlets.push((bundle, vec![0; flow.vis]));
        }

        while !self.with(State::is_finished) {
            let vi = match cq.wait(Some(Duration::from_nanos(GLANCE_NS))) {
                Err(Error::Timeout) => continue,
                entry => entry?.0,
            };
            let find = |adapter: usize| Some((adapter, inlets[adapter].0.index_of(vi)?));
            let (adapter, index) = (0..ADAPTERS).find_map(find).context(NOTHING)?;
            let ((bundle, numbers), size) = (&mut inlets[adapter], self.flows[adapter].size);
            let received = bundle[index].receive_done();
            let buffer = buffer_of(
                received
                    .context("a receive did not succeed")?
                    .context(NOTHING)?,
            )?;
            next_pattern(adapter, index, numbers).check(&buffer, size)?;
            self.with(|state| state.checked[adapter] += size as u64);
            bundle[index].post_receive(buffer)?;
        }
        Ok(())
    }
}

fn connect(bundle: &Bundle, peers: Vec<ViAddress>) -> Result<()> {
    let outcomes = bundle.connect_direct(peers.into_iter().enumerate())?;
    outcomes.check().context("cannot connect every VI")
}

/// `numbers` counts the messages of each of the adapter's VIs.
fn next_pattern(adapter: usize, index: usize, numbers: &mut [usize]) -> Pattern {
    numbers[index] += 1;
    Pattern {
        from_server: false,
        vi: index * ADAPTERS + adapter,
        number: numbers[index] - 1,
    }
}

/// Waits for a send, and gives its place in the bundle and its buffer.
fn finish_send(cq: &Cq, bundle: &Bundle) -> Result<(usize, Buffer)> {
    let (vi, _) = cq.wait(Some(PATIENCE)).context("no send finished")?;
    let index = bundle.index_of(vi).context(NOTHING)?;
    let sent = bundle[index].send_done();
    let sent = sent.context("a send did not succeed")?.context(NOTHING)?;
    Ok((index, buffer_of(sent)?))
}
