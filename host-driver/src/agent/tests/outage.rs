//! An Ethernet link that goes down under connections that send nothing.

use std::time::Duration;

use super::*;

/// Node 0 loses its link, and with it the next `lost` frames. Gives why its VI broke.
fn outage(mut pair: Pair, lost: usize) -> Vec<Cause> {
    pair.connect();
    while pair.rig.advance() {}
    let (first, start) = (pair.rig.wire.len(), pair.rig.card(0).now);
    pair.rig.copies = Box::new(move |frame| usize::from(frame - first >= lost));
    pair.rig.agents[0].link_lost();
    while pair.rig.notices(pair.users[0]).is_empty() && pair.rig.advance() {}
    assert!(pair.rig.card(0).now - start <= Duration::from_millis(251));
    let causes = pair.rig.notices(pair.users[0]);
    assert_eq!(pair.running()[0], causes.is_empty());
    causes
}

#[test]
fn a_connection_breaks_only_if_its_host_answers_none_of_four_calls() {
    assert_eq!(outage(Pair::new(), 0), []);
    assert_eq!(outage(Pair::new(), 3), []);
    assert_eq!(outage(Pair::new(), 4), [Cause::Unreachable]);
}

#[test]
fn a_connection_within_one_host_needs_no_link() {
    assert_eq!(outage(Pair::on(Rig::new(), 0), 100), []);
}
