//! A host loses its PCIe link or stalls, or a card loses its cable.

use vipl::raw::{Descriptor, ViState, status};

use super::super::pair::hostile;
use super::*;

/// Takes a host away if it is given `false`, and brings it back.
type Outage = fn(&mut Cluster, usize, bool);

const PULL: Outage = |cluster, node, up| cluster.set_pcie_link(node, up).unwrap();
const STALL: Outage = Cluster::set_answering;

fn error_of(descriptor: Descriptor<0>) -> u32 {
    descriptor.status & status::ERROR_MASK & !status::PARTIAL_ERROR
}

/// Has `outage` strike the first of `nodes` while it sends to the second, and that to it. Both must
/// get errors, and must be able to connect again afterwards.
///
/// `witness` is called just before, and what it returns while the host is away.
fn lose_host<F: FnOnce()>(
    hosts: &Hosts,
    nodes @ [victim, _]: [usize; 2],
    (outage, reason): (Outage, &str),
    witness: impl FnOnce() -> F,
) {
    hosts.connect(nodes, |pair| {
        exercise(pair);
        let (own, other) = pair.buffers(Operation::Write, 400_000);
        let local = [other.segment(0, other.length)];
        (pair.near()).post_receive(Descriptor::<2>::receive(&[own.segment(0, 8)]));
        let check = witness();
        pair.post(0, Operation::Write, own.segment(0, own.length), local[0]);
        (pair.far()).post_send::<2>(Descriptor::rdma_read(own.address, own.handle, &local));
        hosts.context.sleep_ns(3000);
        hosts.with(|cluster| outage(cluster, victim, false));

        let waited = pair.near().vi.receive_wait(None);
        let has_failed = matches!(waited, Err(Error::AgentGone | Error::Descriptor { .. }));
        assert!(has_failed, "{waited:?}");
        check();
        assert_eq!(error_of(pair.far().sent()), status::TRANSPORT_ERROR);
        let listened = pair.near_nic.connect_wait(b"", None);
        assert_eq!(listened.err(), Some(Error::AgentGone));
        let refusal = hosts.open(victim).err().unwrap().to_string();
        assert!(refusal.contains(reason), "{refusal}");
    });
    hosts.with(|cluster| outage(cluster, victim, true));
    hosts.connect(nodes, exercise);
}

const OUTAGES: [(Outage, &str); 2] = [(PULL, "PCIe link is down"), (STALL, "has stalled")];

#[test]
fn a_host_with_a_card_of_its_own_gets_errors_and_works_again() {
    for config in [Config::default(), hostile()] {
        Hosts::run(config, |hosts| {
            for (victim, outage) in OUTAGES.into_iter().enumerate() {
                lose_host(hosts, [victim, 1 - victim], outage, || || ());
            }
        });
    }
}

/// Nodes 1 and 2 of the shared card talk on, over one connection, whatever befalls `nodes`.
fn lose_a_sharing_host(outage: (Outage, &str), nodes: fn(&Config) -> [[usize; 2]; 2]) {
    let config = one_shared_card(Config::default());
    let rounds = nodes(&config);
    Hosts::run(config, |hosts| {
        hosts.connect([1, 2], |others| {
            for (nodes, operation) in rounds.into_iter().zip([Operation::Write, Operation::Read]) {
                lose_host(hosts, nodes, outage, || begin(others, operation));
                exercise(others);
            }
        });
        for node in [1, 2] {
            assert_eq!(hosts.with(|cluster| cluster.iommu_faults(node)), 0);
        }
    });
}

#[test]
fn the_other_hosts_of_a_card_carry_on_when_one_loses_its_pcie_link() {
    lose_a_sharing_host(OUTAGES[0], |_| [[0, 4], [3, 1]]);
}

#[test]
fn the_other_hosts_of_a_card_carry_on_when_one_stalls() {
    lose_a_sharing_host(OUTAGES[1], |_| [[0, 4], [3, 1]]);
}

#[test]
fn the_adapters_carry_on_when_the_management_host_goes_and_comes_back() {
    for outage in OUTAGES {
        lose_a_sharing_host(outage, |it| [4, 1].map(|peer| [it.node_at(0, 0), peer]));
    }
}

/// Pulls the cable of the first of `nodes`, while it sends to the second on one connection, and
/// both only wait on another. `meanwhile` is called once all of them have had their errors.
fn lose_cable(hosts: &Hosts, nodes: [usize; 2], meanwhile: impl FnOnce()) {
    hosts.connect(nodes, |busy| {
        hosts.connect(nodes, |idle| {
            let ends = [idle.near(), idle.far()];
            for end in ends {
                end.post_receive(Descriptor::<2>::receive(&[]));
            }
            let _unfinished = begin(busy, Operation::Write);
            hosts.context.sleep_ns(3000);
            hosts.with(|cluster| cluster.set_cable(nodes[0], false));
            assert_eq!(error_of(busy.near().sent()), status::TRANSPORT_ERROR);
            for end in ends {
                assert_eq!(error_of(end.received()), status::FLUSHED_ERROR);
                assert_eq!(end.vi.query().unwrap().state, ViState::Error);
            }
        });
    });
    meanwhile();
    hosts.with(|cluster| cluster.set_cable(nodes[0], true));
    hosts.connect(nodes, exercise);
}

#[test]
fn a_pulled_cable_gives_errors_even_to_programs_that_only_wait() {
    Hosts::run(Config::default(), |hosts| lose_cable(hosts, [0, 1], || ()));
}

#[test]
fn an_idle_connection_outlasts_a_cable_that_is_out_for_a_tenth_of_a_second() {
    Hosts::run(Config::default(), |hosts| {
        hosts.connect([0, 1], |pair| {
            for (plugged, wait_ms) in [(false, 100), (true, 400)] {
                hosts.with(|cluster| cluster.set_cable(0, plugged));
                hosts.context.sleep_ns(wait_ms * 1_000_000);
            }
            exercise(pair);
        });
    });
}

#[test]
fn the_hosts_of_a_card_reach_one_another_without_its_cable() {
    Hosts::run(one_shared_card(Config::default()), |hosts| {
        hosts.connect([0, 3], |inside| {
            lose_cable(hosts, [3, 4], || {
                exercise(inside);
                hosts.connect([1, 2], exercise);
            });
            exercise(inside);
        });
    });
}
