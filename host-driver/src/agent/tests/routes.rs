//! Reaching hosts on the subnet, and beyond it through a gateway.

use viaduct_abi::wire::Ethernet;

use super::super::wire::Station;
use super::super::wire::arp::Arp;
use super::*;

const FAR: Ipv4Addr = Ipv4Addr::new(10, 0, 1, 9);
/// The router's port on the subnet of node 0, and on that of node 1.
const ROUTER: [Station; 2] = [
    Station {
        mac: 0x0200_0000_AA00,
        ip: Ipv4Addr::new(10, 0, 0, 254),
    },
    Station {
        mac: 0x0200_0000_AA01,
        ip: Ipv4Addr::new(10, 0, 1, 254),
    },
];

/// Node 0 on 10.0.0.0/24, and node 1 on 10.0.1.0/24.
fn two_subnets(has_gateway: bool) -> Pair {
    let configs = [0, 1].map(|node| Config {
        address: [address(0), FAR][node],
        route: Route {
            prefix: 24,
            gateway: has_gateway.then_some(ROUTER[node].ip),
        },
        ..config(node)
    });
    Pair::on(Rig::with(configs), 1)
}

/// Acts as a router that does no proxy ARP, until all is quiet. Gives the addresses that ARP sought.
fn route(rig: &mut Rig) -> Vec<Ipv4Addr> {
    let (mut sought, mut busy) = (Vec::new(), true);
    while std::mem::take(&mut busy) {
        for (node, other) in [(0, 1), (1, 0)] {
            rig.agents[node].poll();
            while let Some((page, message)) = rig.agents[node].take_message() {
                rig.inbox.push(((node, page), message));
            }
            busy |= rig.card(node).answer();
            while let Some(frame) = rig.card(node).transmit() {
                busy = true;
                let (mut header, packet) = Ethernet::split(&frame).unwrap();
                if header.ether_type == 0x0806 {
                    sought.push(Ipv4Addr::from(*packet[24..].first_chunk().unwrap()));
                }
                if let Some(Frame::Arp(request)) = Frame::parse(&frame, ROUTER[node].ip) {
                    let reply = Arp::reply(ROUTER[node], request.sender);
                    rig.card(node).deliver(&reply.frame());
                } else if header.destination == ROUTER[node].mac {
                    (header.source, header.destination) = (ROUTER[other].mac, config(other).mac);
                    let frame = [&header.to_bytes(), packet].concat();
                    rig.card(other).deliver(&frame);
                }
            }
        }
    }
    sought
}

#[test]
fn a_host_off_the_subnet_is_reached_through_the_gateway() {
    let mut pair = two_subnets(true);
    let Pair { rig, users, vis } = &mut pair;
    let listening = rig.send(users[1], listen());
    let request = rig.send(users[0], connect(vis[0], FAR));
    assert_eq!(route(rig), [ROUTER[0].ip]);
    let Some(Ok(Answer::Incoming { connection, .. })) = rig.reply(listening) else {
        panic!("the request has not arrived");
    };
    rig.send(users[1], Call::Accept(connection, start(vis[1])));
    route(rig);
    assert_eq!(rig.reply(request), Some(Ok(Answer::Connected(SERVICE))));
    for (end, peer) in [(0, FAR), (1, address(0))] {
        let setup = pair.setup(end);
        assert_eq!(
            (setup.peer_mac, setup.peer_ip),
            (ROUTER[end].mac, peer.to_bits())
        );
    }
}

#[test]
fn arp_seeks_a_neighbour_itself_and_the_gateway_once_for_all_others() {
    let Pair { mut rig, users, .. } = two_subnets(true);
    let near = Ipv4Addr::new(10, 0, 0, 200);
    for (host, sought) in [
        (near, &[near][..]),
        (FAR, &[ROUTER[0].ip]),
        (Ipv4Addr::new(172, 16, 0, 1), &[]),
    ] {
        let vi = rig.vi(users[0], SERVICE);
        rig.send(users[0], connect(vi, host));
        assert_eq!(route(&mut rig), sought);
    }
}

#[test]
fn with_no_gateway_a_host_off_the_subnet_is_refused_at_once() {
    let Pair {
        mut rig,
        users,
        vis,
    } = two_subnets(false);
    let request = rig.begin(users[0], connect(vis[0], FAR));
    assert_eq!(rig.reply(request), Some(Err(Refusal::NoRoute)));
    assert_eq!((rig.wire.len(), rig.agents[0].usage().connections), (0, 0));
}

#[test]
fn behind_a_silent_gateway_a_host_is_unreachable() {
    let mut pair = two_subnets(true);
    let outcome = pair.rig.call(pair.users[0], connect(pair.vis[0], FAR));
    assert_eq!(outcome, Err(Refusal::Unreachable));
    pair.assert_nothing_is_left();
}

#[test]
fn a_card_that_has_no_name_is_still_among_the_hosts() {
    let hosts = vec![("other".into(), address(1))];
    let mut rig = Rig::with([Config { hosts, ..config(0) }, config(1)]);
    let user = rig.user(0);
    let all = Answer::Hosts(vec![address(1), address(0)]);
    assert_eq!(rig.call(user, Call::Hosts(0)), Ok(all));
}

#[test]
fn a_client_learns_the_state_of_the_links() {
    let mut rig = Rig::new();
    // LINK, BUS, PORT and PORT_CONTROL.
    let registers = [(0x28, 0), (0x48, 0x0310_0208), (0x50, 0x5_0064), (0x58, 1)];
    rig.card(0).registers.extend(registers);
    let user = rig.user(0);
    let Ok(Answer::Links(links)) = rig.call(user, Call::Links) else {
        panic!("no links");
    };
    assert_eq!((links.bus.lanes, links.bus.built_lanes), (8, 16));
    assert_eq!(
        links.to_string(),
        "down: the other end does not hear this card; check the cable, and that the other end \
         runs at 100 Gb/s with RS-FEC"
    );
    let sent = postcard::to_stdvec(&links).unwrap();
    assert_eq!(postcard::from_bytes(&sent), Ok(links));
}
