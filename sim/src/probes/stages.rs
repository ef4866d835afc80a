//! The stages of a message, and the signals that show it leaving each. `build.rs` reads this too.
//!
//! A stage ends in a cycle in which all the terms of its probe hold. `docs/rtl.md` says how to write one.

/// The clock at whose edges a probe is looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    Core,
    Transmit,
    Receive,
}

#[derive(Clone, Copy, Debug)]
pub struct Stage {
    pub name: &'static str,
    pub probe: &'static str,
    pub domain: Domain,
    /// It ends on the other card than it began on.
    pub crosses: bool,
}

const fn stage(name: &'static str, probe: &'static str) -> Stage {
    Stage {
        name,
        probe,
        domain: Domain::Core,
        crosses: false,
    }
}

impl Stage {
    const fn on(self, domain: Domain) -> Self {
        Self { domain, ..self }
    }

    const fn at_peer(self) -> Self {
        Self {
            crosses: true,
            ..self
        }
    }
}

/// From the host's write to the doorbell, until the request has been described.
const POSTING: &[Stage] = &[
    // The target reads a beat while it waits, and takes it afterwards.
    stage("PCIe, to the card", "cq.tvalid !cq.tready"),
    stage("doorbell", "control.doorbells"),
    stage("scheduler", "send.scheduler.batch_valid"),
    stage("entry fetch", "send.dispatcher.coming"),
    stage("requester", "send.fragments"),
];

/// From one card's transmit buffer to the other's parser.
const TRANSIT: &[Stage] = &[
    stage("payload fetch", "net.buffer.source"),
    stage("framer", "net.tx net.tx.tlast"),
    stage("crossing, out", "/body.to_mac /body.to_mac.data.last").on(Domain::Transmit),
    stage("MACs and wire", "/body.from_mac_valid /body.from_mac.last")
        .on(Domain::Receive)
        .at_peer(),
    stage("crossing, in", "net.rx.tvalid net.rx.tlast"),
];

const ADMITTING: &[Stage] = &[
    stage("parser", "net.requests"),
    stage("sequencer", "receive.sequencer.arrivals"),
];

const RECEIVING: &[Stage] = &[stage("receiver", "receive.completions")];

const RESPONDING: &[Stage] = &[
    stage("receiver", "receive.receiver.replies"),
    stage("responder", "receive.fragments"),
];

const RETIRING: &[Stage] = &[
    stage("parser", "net.responses"),
    stage("completer", "send.completions"),
];

/// Until the write of the descriptor's `Status` leaves the card.
const COMPLETING: &[Stage] = &[
    stage("completion", "completion.writes"),
    // That bit of a request's descriptor marks a write.
    stage("DMA", "rq rq.tlast rq.tdata.75"),
];

/// A Send, or an RDMA Write with immediate data, until the peer's receive is Done.
pub const ONE_WAY: &[&[Stage]] = &[POSTING, TRANSIT, ADMITTING, RECEIVING, COMPLETING];

/// An RDMA Read, until it is Done.
pub const READ: &[&[Stage]] = &[
    POSTING, TRANSIT, ADMITTING, RESPONDING, TRANSIT, RETIRING, COMPLETING,
];

/// Each probe once, with its clock.
pub fn probes() -> Vec<(&'static str, Domain)> {
    let mut probes = Vec::new();
    for stage in [ONE_WAY, READ].concat().concat() {
        if !probes.contains(&(stage.probe, stage.domain)) {
            probes.push((stage.probe, stage.domain));
        }
    }
    probes
}
