//! What a VI is waiting for, in words.

use viaduct_abi::commands::ViSnapshot;
use viaduct_abi::queues::fault;
use viaduct_driver::protocol::{Cause, Phase, RETRY_LIMIT, ViReport};

/// A code that scripts may rely on, and a sentence.
pub type Finding = (&'static str, String);

/// At least one finding, the gravest first.
pub fn diagnose(report: &ViReport) -> Vec<Finding> {
    let host = report.host.map(|host| host.to_string()).unwrap_or_default();
    vec![match report.phase {
        Phase::Connected => {
            let found = report.snapshot.map(|snapshot| snapshot.decode());
            return traffic(&found.unwrap_or_default(), &host);
        }
        Phase::Idle => (
            "not-connected",
            "Not connected: receives wait for a connection, and sends fail.".into(),
        ),
        Phase::Resolving(retries) => (
            "no-host",
            format!(
                "Nothing answers ARP for {host}, after {retries} retries. \
                 Check the address and the link."
            ),
        ),
        Phase::Requesting(retries) => (
            "no-answer",
            format!(
                "{host} has not answered the request to connect, after {retries} retries. \
                 Check that its agent runs."
            ),
        ),
        Phase::AwaitingAccept => (
            "awaiting-accept",
            format!(
                "A program on {host} has the request, and has neither accepted nor rejected it."
            ),
        ),
        Phase::AwaitingPeer => (
            "awaiting-peer",
            format!(
                "{host} has made no matching peer-to-peer request. \
                 Each end must seek the other's address and discriminator."
            ),
        ),
        Phase::Confirming => (
            "confirming",
            format!("The connection is agreed, and {host} has yet to confirm it."),
        ),
        Phase::Disconnecting => ("disconnecting", "The connection is ending.".into()),
        Phase::Broken(Cause::PeerLeft) => (
            "peer-left",
            format!(
                "The peer on {host} has disconnected, failed or exited. \
                 The VI stays in the Error state until VipDisconnect."
            ),
        ),
        Phase::Broken(Cause::Denied(_)) => (
            "fault",
            format!(
                "The connection broke because the peer on {host} refused a descriptor, whose Status \
                 says why. The VI stays in the Error state until VipDisconnect."
            ),
        ),
        Phase::Broken(Cause::Unreachable) => (
            "fault",
            format!(
                "The connection broke because {host} stayed out of reach: it has died, or a link on \
                 the way is down. Or it no longer has its end: its agent was restarted, or that end \
                 left unheard. The VI stays in the Error state until VipDisconnect."
            ),
        ),
        Phase::Broken(Cause::Fault(code)) => (
            "fault",
            format!(
                "The connection broke because {}. \
                 The VI stays in the Error state until VipDisconnect.",
                explain(code)
            ),
        ),
    }]
}

fn traffic(found: &ViSnapshot, host: &str) -> Vec<Finding> {
    let ViSnapshot {
        in_flight,
        retries,
        window_kib,
        receive_psn,
        ..
    } = *found;
    let unsent = found.posted.wrapping_sub(found.sent);
    let mut findings = Vec::new();
    let mut note = |holds: bool, code, words: &str| {
        findings.extend(holds.then(|| (code, words.to_owned())));
    };
    note(
        !found.sending || !found.receiving,
        "failing",
        "The card has met a fault, and the VI is about to enter the Error state.",
    );
    note(
        found.not_ready,
        "not-ready",
        &format!(
            "The peer on {host} has no buffer for the next message, so the VI waits and tries again. \
             Look at that program's receives, or its pool."
        ),
    );
    note(
        retries > 0,
        "no-ack",
        &format!(
            "No ACK from {host} for PSN {}, after {retries} of {RETRY_LIMIT} retries. \
             Check the link, and the peer's VI.",
            found.unacknowledged_psn
        ),
    );
    note(
        retries == 0 && in_flight > 0 && !found.not_ready,
        "in-flight",
        &format!("Packets are under way to {host} ({in_flight}), and none is overdue."),
    );
    note(
        found.halted,
        "halted",
        "A send descriptor has failed, and will complete after those before it.",
    );
    note(
        found.parked && !found.fenced && !found.not_ready,
        "window-closed",
        &format!("The send window of {window_kib} KiB is closed until an ACK comes."),
    );
    note(
        found.fenced,
        "fence",
        "The next descriptor has a fence, and waits for those before it to finish.",
    );
    note(
        unsent > 0 && !found.parked && !found.halted && !found.not_ready,
        "sending",
        &format!("Descriptors are being sent, or wait for the VI's turn ({unsent})."),
    );
    note(
        found.gap,
        "gap",
        &format!("There is a gap: PSN {receive_psn} is missing, and {host} has been asked for it."),
    );
    note(
        found.in_message,
        "mid-message",
        match found.in_write {
            true => "Part of an RDMA Write has arrived, and the rest has not.",
            false => "Part of a Send has arrived, and the rest has not.",
        },
    );
    if findings.is_empty() {
        let words = format!(
            "Nothing is under way: every send has completed. \
             If the program waits for a message, look at the peer's VI on {host}."
        );
        findings.push(("quiet", words));
    }
    findings
}

fn explain(code: u8) -> &'static str {
    match code {
        fault::DESCRIPTOR => {
            "a descriptor completed with an error, which its Status names \
             (a transport error means that the peer stopped answering)"
        }
        fault::RECEIVE_QUEUE_EMPTY => "a message arrived with no receive posted",
        fault::RDMA_WRITE_PROTECTION => "an RDMA Write by the peer failed its protection check",
        fault::RDMA_READ_PROTECTION => "an RDMA Read by the peer failed its protection check",
        fault::ATOMIC_PROTECTION => "an atomic by the peer failed its protection check",
        fault::INVALID_REQUEST | fault::RDMA_TRANSPORT => "the peer broke the protocol's rules",
        fault::COMPLETION_PROTECTION => {
            "a descriptor lay outside its region, so its Status could not be written"
        }
        fault::RING => "a work queue's ring was unreadable or overwritten",
        fault::RDMA_WRITE_CORRUPT => "the packets of an RDMA Write did not add up to its length",
        _ => "the agent lost track of the card's reports",
    }
}
