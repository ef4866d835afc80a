//! What the nodes of a shared card get.

use viaduct_abi::adapters::FunctionStatus;
use viaduct_abi::registers::register;
use viaduct_sim::{Adapter, boards};

use super::super::pair::hostile;
use super::*;

#[test]
fn hosts_of_one_card_reach_one_another_inside_it_and_others_by_its_cable() {
    for (board, base) in boards().flat_map(|it| [(it, Config::default()), (it, hostile())]) {
        Hosts::run(one_shared_card(Config { board, ..base }), |hosts| {
            let management = hosts.with(|cluster| cluster.config().node_at(0, 0));
            for (nodes, is_inside) in [([0, 3], true), ([management, 1], true), ([4, 3], false)] {
                hosts.connect(nodes, |pair| {
                    let frames = || hosts.with(|cluster| cluster.network_counters().frames);
                    hosts.context.sleep_ns(20_000);
                    let before = frames();
                    exercise(pair);
                    assert_eq!(frames() == before, is_inside, "{nodes:?}");
                });
            }
            for node in 0..hosts.wishes.len() {
                assert_eq!(hosts.with(|cluster| cluster.iommu_faults(node)), 0);
            }
        });
    }
}

#[test]
fn an_adapter_has_the_function_address_vlan_and_quota_that_it_is_given() {
    let adapter = |node, vlan| {
        let mut adapter = Adapter::of(node);
        (adapter.profile.vlan, adapter.profile.quotas.vis) = (Some(Some(vlan)), Some(3));
        adapter
    };
    let card = SharedCard {
        adapters: vec![adapter(2, 7), adapter(0, 7), adapter(1, 8)],
        ..SharedCard::default()
    };
    let config = Config {
        nodes: 3,
        shared: vec![card],
        ..Config::default()
    };
    Hosts::run(config, |hosts| {
        for (node, function, vlan) in [(2, 1, 7), (0, 2, 7), (1, 3, 8)] {
            let read = |offset| hosts.with(|it| it.read_register(node, offset)).unwrap();
            let status = FunctionStatus::from(read(register::FUNCTION));
            assert_eq!((status.function, status.vlan), (function, vlan));
            assert_eq!(read(register::MAC_ADDRESS), 0x0200_0A00_0001 + node as u64);
            let nic = hosts.open(node).unwrap();
            let vis = (0..5).map(|_| nic.create_vi(&link(Reliability::Delivery), None, None));
            assert_eq!(Vec::from_iter(vis.flatten()).len(), 3);
        }
        hosts.connect([0, 2], exercise);
        let spare = hosts.with(|cluster| cluster.config().node_at(0, 4));
        let refusal = hosts.open(spare).err().unwrap().to_string();
        assert!(refusal.contains("adapter does not exist"), "{refusal}");
    });
}
