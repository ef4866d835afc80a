//! Each board's card top between the models of its hard blocks, with no software.

use viaduct_abi::registers::{BusStatus, Capacity, PortControl, PortStatus, register};
use viaduct_boards::{AS02MC04, Board, U50};
use viaduct_sim::{Cluster, Config, boards};

fn cluster(board: Board, nodes: usize, plug: bool) -> Cluster {
    let config = Config {
        board,
        nodes,
        plug,
        ..Config::default()
    };
    Cluster::new(config).unwrap()
}

/// Whether each link is up, once the cluster has come to rest.
fn links(cluster: &mut Cluster) -> Vec<bool> {
    cluster.run_until(cluster.now_ns() + 20_000).unwrap();
    assert!(cluster.is_idle());
    let nodes = 0..cluster.config().nodes;
    Vec::from_iter(nodes.map(|node| cluster.read_register(node, register::LINK) == Ok(1)))
}

fn port(cluster: &mut Cluster) -> PortStatus {
    cluster.read_register(0, register::PORT).unwrap().into()
}

#[test]
fn each_board_reports_its_bus_and_its_port() {
    for (board, lanes, gbps) in [(U50, 16, 100), (AS02MC04, 8, 10)] {
        let mut cluster = cluster(board, 2, false);
        let bus = BusStatus::from(cluster.read_register(0, register::BUS).unwrap());
        assert_eq!(
            (bus.generation, bus.lanes, bus.built_lanes),
            (3, lanes, lanes)
        );
        assert_eq!(port(&mut cluster).gbps, gbps);
    }
}

/// The block tests of `control` have small tables, and so another module for these registers.
#[test]
fn each_board_reports_its_tables_and_keeps_what_is_written() {
    for board in boards() {
        let mut cluster = cluster(board, 2, false);
        let tables = Capacity::from(cluster.read_register(0, register::TABLES).unwrap());
        let sizes = board.sizes;
        assert_eq!(
            [tables.vis, tables.regions, tables.cqs, tables.pools.into()].map(|it| it as usize),
            [sizes.vis, sizes.regions, sizes.cqs, sizes.pools]
        );
        assert_eq!(cluster.read_register(0, register::PATIENCE), Ok(16_384));
        for (register, kept) in [(register::PATIENCE, 0xFF_FFFF), (register::SCRATCH, !0)] {
            let value = 0x0123_4567_89AB_CDEF;
            cluster.write_register(0, register, value);
            assert_eq!(cluster.read_register(0, register), Ok(value & kept));
        }
    }
}

#[test]
fn a_link_follows_its_cable_or_its_plug_and_a_dead_one_needs_no_clock() {
    for board in boards() {
        for (nodes, plug, pulled) in [
            (2, false, &[false, false][..]),
            (3, false, &[false, true, true]),
            (1, true, &[false]),
        ] {
            let mut cluster = cluster(board, nodes, plug);
            assert_eq!(links(&mut cluster), vec![true; nodes]);
            cluster.set_cable(0, false);
            assert_eq!(links(&mut cluster), pulled);
            assert!(port(&mut cluster).no_signal);
            cluster.set_cable(0, true);
            assert_eq!(links(&mut cluster), vec![true; nodes]);
        }
    }
}

#[test]
fn two_u50s_have_a_link_only_while_they_agree_on_fec() {
    let mut cluster = cluster(U50, 2, false);
    for (node, fec, up) in [(0, false, false), (1, false, true), (1, true, false)] {
        let control = PortControl {
            fec,
            ..PortControl::default()
        };
        cluster.write_register(node, register::PORT_CONTROL, control.into());
        assert_eq!(links(&mut cluster), [up; 2]);
    }
}
