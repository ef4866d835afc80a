//! Peers that die, restart or leave without a word, and those that only seem to.

use std::time::Duration;

use super::super::wire::Station;
use super::super::wire::arp::Arp;
use super::crowd::Crowd;
use super::direct::{addresses, begin, direct, join};
use super::*;

const SECOND: Duration = Duration::from_secs(1);
const NOTHING: [Cause; 0] = [];

/// Lets time pass as a back end does, with probes.
fn pass(rig: &mut Rig, time: Duration) {
    let end = rig.card(0).now + time;
    while rig.card(0).now < end {
        let timers = (rig.agents.iter()).flat_map(|agent| [agent.deadline(), agent.next_probe()]);
        let next = timers.flatten().fold(end, Duration::min);
        let next = next.max(rig.card(0).now);
        (0..2).for_each(|node| rig.card(node).now = next);
        rig.settle();
        rig.agents.iter_mut().for_each(Agent::probe_peers);
        rig.settle();
    }
}

/// The same for one node, whose frames `other` answers.
pub fn pass_alone(
    rig: &mut Rig,
    node: usize,
    time: Duration,
    other: impl Fn(&[u8]) -> Option<Vec<u8>>,
) {
    let end = rig.card(node).now + time;
    while rig.card(node).now < end {
        rig.card(node).now += SECOND / 8;
        let mut busy = true;
        while std::mem::take(&mut busy) {
            rig.agents[node].poll();
            rig.agents[node].probe_peers();
            while let Some((page, message)) = rig.agents[node].take_message() {
                rig.inbox.push(((node, page), message));
            }
            while let Some(frame) = rig.card(node).transmit() {
                other(&frame).inspect(|answer| rig.card(node).deliver(answer));
                busy = true;
            }
            busy |= rig.card(node).answer();
        }
    }
}

/// What a host answers that speaks nothing but ARP.
pub fn only_arp(own: Station, frame: &[u8]) -> Option<Vec<u8>> {
    match Frame::parse(frame, own.ip)? {
        Frame::Arp(arp) => Some(Arp::reply(own, arp.sender).frame()),
        _ => None,
    }
}

fn set_wire(rig: &mut Rig, works: bool) {
    rig.copies = Box::new(move |_| works.into());
}

fn station(node: usize) -> Station {
    let (mac, ip) = (config(node).mac, address(node));
    Station { mac, ip }
}

/// A host that is not on the rig's wire.
fn stranger(index: u32) -> Station {
    let (mac, ip) = (0x0600_0000_0001, Ipv4Addr::from_bits(0x0B00_0001 + index));
    Station { mac, ip }
}

fn vi_at(host: Station) -> ViAddress {
    ViAddress {
        host: host.ip,
        mac: Some(host.mac),
        qpn: 2,
        psn: 0,
        mtu: 1024,
    }
}

fn connected() -> Pair {
    let mut pair = Pair::new();
    pair.connect();
    pair
}

fn crowd(count: u32) -> Crowd {
    let mut crowd = Crowd::new(count);
    let calls = [crowd.seek(0), crowd.seek(1)].concat();
    crowd.finish(&calls, Result::is_ok);
    crowd
}

/// Gives node 1 a new agent, and that a client with a VI.
fn restart(pair: &mut Pair) {
    let mut card = MockCard::new();
    card.now = pair.rig.card(1).now;
    let config = Config {
        seed: 2,
        ..config(1)
    };
    pair.rig.agents[1] = Agent::new(card, config).unwrap();
    pair.users[1] = pair.rig.user(1);
    pair.rig.vi(pair.users[1], SERVICE);
    assert_eq!(pair.rig.vi(pair.users[1], SERVICE), pair.vis[1]);
}

#[test]
fn a_host_that_falls_silent_is_given_up_after_nine_to_ten_seconds() {
    for idle_ms in [0, 999, 1000, 1001, 7777] {
        let mut pair = connected();
        pass(&mut pair.rig, Duration::from_millis(idle_ms));
        set_wire(&mut pair.rig, false);
        pass(&mut pair.rig, 9 * SECOND - Duration::from_nanos(1));
        assert_eq!(pair.running(), [true, true]);
        pass(&mut pair.rig, SECOND + Duration::from_nanos(1));
        for user in pair.users {
            assert_eq!(pair.rig.notices(user), [Cause::Unreachable]);
        }
        pair.assert_nothing_is_left();
        assert_eq!(pair.rig.agents.each_ref().map(Agent::next_probe), [None; 2]);
    }
}

#[test]
fn each_host_sends_a_probe_a_second_however_many_vis_it_has() {
    for count in [1, 2000] {
        let Crowd { mut rig, .. } = crowd(count);
        rig.wire.clear();
        pass(&mut rig, 20 * SECOND);
        rig.wire.sort_unstable();
        assert_eq!(rig.wire, [["echo"; 40], ["probe"; 40]].concat());
    }
}

#[test]
fn a_host_that_probes_nobody_still_answers() {
    let quiet = Config {
        peer_timeout: None,
        ..config(1)
    };
    let mut pair = Pair::on(Rig::with([config(0), quiet]), 1);
    pair.connect();
    pass(&mut pair.rig, 30 * SECOND);
    assert_eq!(pair.running(), [true, true]);
    set_wire(&mut pair.rig, false);
    pass(&mut pair.rig, 1000 * SECOND);
    assert_eq!(pair.running(), [false, true]);
}

#[test]
fn an_hour_of_losing_half_of_all_frames_breaks_nothing() {
    let (mut pair, mut random) = (connected(), fastrand::Rng::with_seed(1));
    pair.rig.copies = Box::new(move |_| random.usize(..2));
    pair.rig.weather = Some(fastrand::Rng::with_seed(2));
    pass(&mut pair.rig, 3600 * SECOND);
    assert_eq!(pair.running(), [true, true]);
}

#[test]
fn an_agent_that_was_held_up_blames_nobody() {
    let mut pair = connected();
    set_wire(&mut pair.rig, false);
    pass(&mut pair.rig, 5 * SECOND);
    (0..2).for_each(|node| pair.rig.card(node).now += 1000 * SECOND);
    pass(&mut pair.rig, 4 * SECOND);
    set_wire(&mut pair.rig, true);
    pass(&mut pair.rig, 20 * SECOND);
    assert_eq!(pair.running(), [true, true]);
}

#[test]
fn an_echo_to_another_probe_is_no_sign_of_life() {
    let mut pair = connected();
    pass(&mut pair.rig, SECOND);
    let echoes = (0..pair.rig.frames.len()).filter(|frame| pair.rig.wire[*frame] == "echo");
    let echoes = Vec::from_iter(echoes);
    (0..2).for_each(|end| pair.disconnect(end));
    pair.connect();
    set_wire(&mut pair.rig, false);
    for _ in 0..10 {
        echoes.iter().for_each(|echo| pair.rig.replay(*echo));
        pass(&mut pair.rig, SECOND);
    }
    assert_eq!((echoes.len(), pair.running()), (2, [false, false]));
}

#[test]
fn a_restart_between_two_probes_breaks_the_old_connections_and_no_new_one() {
    for idle_ms in [0, 1500] {
        let mut pair = connected();
        pass(&mut pair.rig, Duration::from_millis(idle_ms));
        restart(&mut pair);
        let (user, old) = (pair.users[0], pair.vis[0]);
        pair.vis[0] = pair.rig.vi(user, SERVICE);
        pair.connect();
        pass(&mut pair.rig, 2 * SECOND);
        let news = (user, Message::Broken(old, Cause::Unreachable));
        assert!(pair.rig.inbox.contains(&news));
        pass(&mut pair.rig, 30 * SECOND);
        assert_eq!(pair.running(), [true, true]);
    }
}

#[test]
fn of_many_connections_only_those_break_whose_farewell_was_lost() {
    let Crowd {
        mut rig,
        users,
        vis,
        ..
    } = crowd(600);
    set_wire(&mut rig, false);
    for vi in vis[1].iter().step_by(3) {
        rig.send(users[1], Call::Disconnect(*vi));
    }
    pass(&mut rig, 5 * SECOND);
    assert_eq!(rig.agents[1].usage().connections, 400);
    assert_eq!(rig.notices(users[0]), NOTHING);

    // Each frame comes twice, and a tenth of them not at all.
    rig.copies = Box::new(|frame| 2 * usize::from(frame % 10 != 0));
    pass(&mut rig, 4 * SECOND);
    assert_eq!(rig.notices(users[0]), [Cause::Unreachable; 200]);
    for (index, vi) in vis[0].iter().enumerate() {
        assert_eq!(rig.card(0).running.contains_key(&vi.0), index % 3 != 0);
    }
    set_wire(&mut rig, true);
    pass(&mut rig, 2 * SECOND);
    rig.wire.clear();
    pass(&mut rig, 10 * SECOND);
    assert_eq!(rig.wire.len(), 40);
    assert_eq!(rig.notices(users[1]), NOTHING);
}

#[test]
fn a_direct_vi_waits_for_its_peer_to_connect_and_breaks_once_that_has_left() {
    for node in 0..2 {
        let mut pair = Pair::on(Rig::new(), node);
        let both = addresses(&mut pair);
        for end in 0..2 {
            begin(&mut pair, end, both[1 - end]);
            pass(&mut pair.rig, 30 * SECOND);
        }
        pair.assert_connected();
        pair.disconnect(1);
        pass(&mut pair.rig, 2 * SECOND);
        assert_eq!(pair.rig.notices(pair.users[0]), [Cause::Unreachable]);
    }
}

#[test]
fn a_direct_vi_breaks_when_its_peers_agent_restarts() {
    let mut pair = Pair::new();
    let both = addresses(&mut pair);
    join(&mut pair, both);
    restart(&mut pair);
    pass(&mut pair.rig, 2 * SECOND);
    assert_eq!(pair.rig.notices(pair.users[0]), [Cause::Unreachable]);
}

#[test]
fn a_direct_vi_breaks_when_the_vi_that_it_waits_for_has_made_way_for_another() {
    for exits in [false, true] {
        let mut pair = Pair::new();
        let [_, far] = addresses(&mut pair);
        begin(&mut pair, 0, far);
        let (rig, (node, page)) = (&mut pair.rig, pair.users[1]);
        match exits {
            true => rig.agents[node].disconnect(page),
            false => _ = rig.call((node, page), Call::DestroyVi(pair.vis[1])),
        }
        rig.settle();
        let heir = rig.user(node);
        assert!(
            [(); 2]
                .map(|()| rig.vi(heir, SERVICE))
                .contains(&pair.vis[1])
        );
        pass(rig, 2 * SECOND);
        assert_eq!(rig.notices(pair.users[0]), [Cause::Unreachable]);
    }
}

#[test]
fn a_host_whose_mac_address_was_given_lives_until_it_has_answered_and_then_stops() {
    let (mut pair, host) = (Pair::new(), stranger(0));
    begin(&mut pair, 0, vi_at(host));
    let (rig, user) = (&mut pair.rig, pair.users[0]);
    rig.card(0).deliver(&Arp::request(host, address(0)).frame());
    pass_alone(rig, 0, 60 * SECOND, |_| None);
    pass_alone(rig, 0, 30 * SECOND, |frame| only_arp(host, frame));
    assert_eq!(rig.notices(user), NOTHING);
    pass_alone(rig, 0, 10 * SECOND, |_| None);
    assert_eq!(rig.notices(user), [Cause::Unreachable]);
}

#[test]
fn a_direct_peer_that_lives_for_a_tick_is_missed_even_behind_a_gateway() {
    let router = Station {
        ip: address(253),
        ..station(1)
    };
    let routed = Route {
        prefix: 31,
        gateway: Some(router.ip),
    };
    for route in [Route::default(), routed] {
        let mut pair = Pair::on(Rig::with([Config { route, ..config(0) }, config(1)]), 1);
        let [_, far] = addresses(&mut pair);
        let (rig, user) = (&mut pair.rig, pair.users[0]);
        rig.card(0).deliver(&Arp::reply(router, station(0)).frame());
        rig.settle();
        assert_eq!(rig.call(user, direct(pair.vis[0], far)), Ok(Answer::Done));
        pass(rig, SECOND / 8);
        pass_alone(rig, 0, 10 * SECOND, |frame| only_arp(router, frame));
        assert_eq!(rig.notices(user), [Cause::Unreachable]);
    }
}

#[test]
fn a_gateway_vouches_only_for_a_host_that_has_never_answered_a_probe() {
    let router = Station {
        mac: config(1).mac,
        ip: address(253),
    };
    // Node 1 is beyond it, and passes for it on the wire.
    let route = Route {
        prefix: 31,
        gateway: Some(router.ip),
    };
    for has_answered in [false, true] {
        let mut pair = Pair::on(Rig::with([Config { route, ..config(0) }, config(1)]), 1);
        let [_, far] = addresses(&mut pair);
        let (rig, user) = (&mut pair.rig, pair.users[0]);
        rig.send(user, direct(pair.vis[0], far));
        pass_alone(rig, 0, 30 * SECOND, |frame| only_arp(router, frame));
        if has_answered {
            pass(rig, SECOND);
        }
        assert_eq!(rig.notices(user), NOTHING);
        pass_alone(rig, 0, 10 * SECOND, |frame| only_arp(router, frame));
        assert_eq!(rig.notices(user).len(), usize::from(has_answered));
        pass_alone(rig, 0, 10 * SECOND, |_| None);
        assert_eq!(rig.notices(user), [Cause::Unreachable]);
    }
}

#[test]
fn a_thousand_hosts_are_probed_a_few_at_a_time_and_all_given_up_in_time() {
    let mut crowd = Crowd::new(1000);
    let calls = crowd.each(0, |index, vi| direct(vi, vi_at(stranger(index as u32))));
    crowd.finish(&calls, Result::is_ok);
    let (rig, user) = (&mut crowd.rig, crowd.users[0]);
    for index in 0..1000 {
        let reply = Arp::reply(stranger(index), station(0));
        rig.card(0).deliver(&reply.frame());
        rig.settle();
    }
    rig.wire.clear();
    let left = SECOND / 8 - rig.card(0).now;
    pass(rig, left);
    assert_eq!(rig.wire.len(), 32);
    pass(rig, 9 * SECOND + SECOND / 100);
    assert_eq!(rig.notices(user), [Cause::Unreachable; 1000]);
}
