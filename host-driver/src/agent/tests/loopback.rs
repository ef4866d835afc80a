//! A client that has the card's frames turned round.

use viaduct_abi::registers::register::PORT_CONTROL;

use super::*;
use crate::protocol::Loopback;

/// The bits of `PORT_CONTROL`, from the register reference.
const AT_THE_MAC: u64 = 0b110;
const THROUGH_THE_CAGE: u64 = 0b100;

#[test]
fn a_loopback_is_one_clients_and_ends_when_that_client_goes() {
    let mut rig = Rig::new();
    let [first, second] = [rig.user(0), rig.user(0)];
    let answer = rig.call(first, Call::LoopBack(Loopback::Mac));
    assert_eq!(answer, Ok(Answer::Done));
    let answer = rig.call(second, Call::LoopBack(Loopback::Cage));
    assert_eq!(answer, Err(Refusal::InUse));
    assert_eq!(rig.card(0).registers[&PORT_CONTROL], AT_THE_MAC);

    // The next test need not wait for the card to let go of the last one's memory.
    rig.agents[0].disconnect(first.1);
    rig.call(second, Call::LoopBack(Loopback::Cage)).unwrap();
    assert_eq!(rig.card(0).registers[&PORT_CONTROL], THROUGH_THE_CAGE);
    rig.call(second, Call::Close).unwrap();
    assert_eq!(rig.card(0).registers[&PORT_CONTROL], 0);
}

#[test]
fn a_loopback_is_refused_while_it_would_cut_off_a_connection() {
    let mut pair = Pair::new();
    pair.connect();
    let tester = pair.rig.user(0);
    let answer = pair.rig.call(tester, Call::LoopBack(Loopback::Mac));
    assert_eq!(answer, Err(Refusal::InUse));
    pair.assert_connected();
    pair.disconnect(0);
    let answer = pair.rig.call(tester, Call::LoopBack(Loopback::Mac));
    assert_eq!(answer, Ok(Answer::Done));
}
