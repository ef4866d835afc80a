//! Two VIs that are connected again and again, with a stream each way.

use std::time::Duration;

use fastrand::Rng;
use viaduct_abi::counters::counter;
use viaduct_sim::{Context, Faults};
use vipl::raw::{ErrorCode, Reliability, ViAttributes, ViOptions, ViState};

use crate::process::Process;
use crate::stream::{End, Shape, Stream};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Link {
    pub ends: [End; 2],
    /// By the side that sends.
    pub streams: [Stream; 2],
    /// It has no handshake, so neither end is told when the other stops.
    pub is_direct: bool,
    /// The program has ended the connection in the midst of its work.
    pub is_cut: bool,
    /// It had ended by itself before.
    has_broken: bool,
}

/// The process of one side, and then the other.
pub fn facing(processes: &mut [Process; 2], side: usize) -> [&mut Process; 2] {
    let [first, second] = processes;
    match side {
        0 => [first, second],
        _ => [second, first],
    }
}

impl Link {
    pub fn new(processes: &mut [Process; 2], random: &mut Rng) -> Self {
        let level = match random.u8(..5) {
            0 => Reliability::Unreliable,
            1 | 2 => Reliability::Delivery,
            _ => Reliability::Reception,
        };
        let flow_control = level != Reliability::Unreliable && random.bool();
        let ends = [0, 1].map(|side| draw_end(&processes[side], level, flow_control, random));
        let streams = [0, 1].map(|side| {
            let (sender, receiver) = (ends[side].clone(), ends[1 - side].clone());
            Stream::new(sender, receiver, &mut processes[1 - side], random)
        });
        Self {
            ends,
            streams,
            is_direct: false,
            is_cut: false,
            has_broken: false,
        }
    }

    /// The connection is made once [`await_connection`](Self::await_connection) returns.
    pub fn begin_round(
        &mut self,
        processes: &mut [Process; 2],
        fragile: Option<usize>,
        random: &mut Rng,
    ) {
        (self.is_direct, self.is_cut, self.has_broken) = (random.u8(..3) == 0, false, false);
        for (side, stream) in self.streams.iter_mut().enumerate() {
            let to = &mut processes[1 - side];
            stream.begin_round(to, [side, 1 - side].map(|it| fragile == Some(it)));
            if random.bool() {
                stream.post_receives(to);
            }
        }
        let vis = self.ends.each_ref().map(|end| &end.vi);
        if self.is_direct {
            let addresses = vis.map(|vi| vi.address().unwrap());
            (0..2).for_each(|side| vis[side].connect_direct(&addresses[1 - side]).unwrap());
            return;
        }
        let names = [(); 2].map(|()| random.u64(..).to_le_bytes());
        for (side, vi) in vis.iter().enumerate() {
            let host = processes[1 - side].nic().attributes().address;
            (vi.peer_request(&names[side], host, &names[1 - side], Some(CONNECT_TIMEOUT))).unwrap();
        }
    }

    pub fn await_connection(&self) {
        for End { vi, node, .. } in self.ends.iter().filter(|_| !self.is_direct) {
            if let Err(error) = vi.peer_wait() {
                panic!("a hang: {vi:?} of node{node} cannot connect: {error}");
            }
        }
    }

    pub fn is_up(&self) -> bool {
        !self.is_cut && !self.has_broken
    }

    /// The sides whose VIs still run.
    pub fn connected(&self, processes: &[Process; 2]) -> Vec<usize> {
        let runs = |side: &usize| self.ends[*side].vi.query().unwrap().state == ViState::Connected;
        let living = (0..2).filter(|side| !processes[*side].has_ended());
        living.filter(runs).collect()
    }

    /// Says whether any descriptor came back.
    pub fn reap(&mut self, processes: &mut [Process; 2]) -> bool {
        let mut any = false;
        for (side, stream) in self.streams.iter_mut().enumerate() {
            let [from, to] = facing(processes, side);
            any |= stream.reap(from, to);
        }
        any
    }

    /// Notes whether the connection has ended by itself.
    pub fn watch(&mut self, processes: &[Process; 2]) {
        self.has_broken |= !self.is_cut
            && (self.streams.iter().any(Stream::is_closed) || self.connected(processes).len() < 2);
    }

    pub fn disconnect(&self, side: usize, processes: &mut [Process; 2]) {
        let process = &mut processes[side];
        if !process.has_ended() {
            self.ends[side].vi.disconnect().unwrap();
            self.streams[side].freeze_sender(process);
            self.streams[1 - side].freeze_receiver(process);
        }
    }

    /// Whether its frames meet link faults.
    pub fn is_lossy(&self, context: &Context) -> bool {
        self.ends[0].node != self.ends[1].node
            && context.with_cluster(|cluster| cluster.config().faults != Faults::NONE)
    }

    /// Both ends have stopped, and given back all their descriptors.
    pub fn settle(&mut self, context: &Context, processes: &mut [Process; 2]) {
        let (is_lossy, was_cut) = (self.is_lossy(context), !self.is_up());
        // A process that has ended may not have seen the status or the report that shows the cause.
        let mut has_cause = processes.iter().any(Process::has_ended)
            && (0..2).any(|it| self.streams[it].may_break(&processes[it], &processes[1 - it]));
        for (side, stream) in self.streams.iter_mut().enumerate() {
            let End { vi, node, .. } = &self.ends[1 - side];
            let may_have_dropped = || {
                is_lossy
                    || context.with_cluster(|it| it.network_counters().switch_dropped) > 0
                    || context.counter(*node, counter::RX_OVERFLOW) > 0
            };
            stream.settle(facing(processes, side), was_cut, &may_have_dropped);
            has_cause |= stream.has_failed();

            let to = &processes[1 - side];
            let mut reports = to.reports.lock().unwrap();
            for report in reports.extract_if(.., |it| it.vi == Some(vi.id())) {
                if was_cut && report.code == ErrorCode::ConnectionLost {
                    continue;
                }
                assert!(
                    stream.explains_report(report.code, to),
                    "a report that nothing explains: {report:?} on {stream}"
                );
                has_cause |= stream.is_reliable() || report.code == ErrorCode::Catastrophic;
            }
        }
        assert!(
            has_cause || !self.has_broken,
            "a break that nothing explains: {}",
            self.streams[0]
        );
    }
}

fn draw_end(process: &Process, level: Reliability, flow_control: bool, random: &mut Rng) -> End {
    let is_reliable = level != Reliability::Unreliable;
    // Without flow control an empty pool would break a reliable connection.
    let has_pool = (flow_control || !is_reliable) && random.u8(..5) < 2;
    let mut depth = || [2, 16, 40, 64, 64][random.usize(..5)];
    let (send_depth, receive_depth) = (depth(), depth());
    let shape = Shape {
        level,
        flow_control,
        send_depth,
        receive_depth: match has_pool {
            true => [0, 0, 3][random.usize(..3)],
            false => receive_depth,
        },
        has_pool,
        sends_feed_cq: random.bool(),
        receives_feed_cq: has_pool || random.bool(),
    };
    let attributes = ViAttributes {
        reliability: level,
        remote_write: true,
        remote_read: is_reliable,
        ..ViAttributes::default()
    };
    let mut options = (ViOptions::new().send_depth(shape.send_depth))
        .receive_depth(shape.receive_depth)
        .flow_control(flow_control)
        .remote_atomic(is_reliable);
    if has_pool {
        options = options.pool(&process.pool);
    }
    let [sends, receives] =
        [shape.sends_feed_cq, shape.receives_feed_cq].map(|feeds| feeds.then_some(&process.cq));
    let vi = (process.nic()).create_vi_with(&attributes, &options, sends, receives);
    End {
        vi: vi.unwrap(),
        node: process.node,
        rings: process.lifeline.take_rings(),
        shape,
    }
}
