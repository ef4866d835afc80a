//! The other adapters of a rogue's card, whose transfers, secrets and settings are checked.

use std::cell::Cell;

use viaduct_abi::adapters::{self, Window, adapter};
use viaduct_abi::commands::{ViSetup, level, reserved};
use viaduct_abi::counters::counter;
use viaduct_abi::registers::register;

use super::super::pair::{Buffer, GUARD, OPEN};
use super::rogue::Rogue;
use super::*;

/// The rogue's windows lie between those of the victims, which are nodes 0, 2 and 3.
pub const ROGUE: usize = 1;
pub const OUTSIDER: usize = 4;
pub const SECRET: &[u8; 8] = b"\x8Fsecret\xF8";
const SECRET_BYTES: usize = 4096;
/// A transfer takes 20 to 40 µs with no rogue, and 200 more while reads of a stalled host time out.
const LONGEST_ROUND_NS: u64 = 300_000;

/// A connection inside the card, and one over its cable.
pub struct Victims<'a> {
    pub hosts: &'a Hosts<'a>,
    pub pairs: [&'a Pair<'a>; 2],
    /// Regions that a peer may read and write, of nodes 0 and 2.
    pub secrets: [Buffer; 2],
    rounds: Cell<usize>,
}

impl Victims<'_> {
    pub fn run(test: impl FnOnce(&Victims) + Send) {
        Hosts::run(one_shared_card(Config::default()), |hosts| {
            let layout = || setup_of_adapters(hosts);
            let before = layout();
            hosts.connect([0, 2], |inside| {
                hosts.connect([3, OUTSIDER], |outside| {
                    let secrets = [inside.near_nic, inside.far_nic].map(|nic| {
                        let buffer = Buffer::new(nic, SECRET_BYTES, &OPEN);
                        buffer.write(0, &SECRET.repeat(SECRET_BYTES / 8));
                        buffer
                    });
                    test(&Victims {
                        hosts,
                        pairs: [inside, outside],
                        secrets,
                        rounds: Cell::new(0),
                    });
                    for secret in secrets {
                        assert!(secret.read(0, SECRET_BYTES) == SECRET.repeat(SECRET_BYTES / 8));
                        assert!(secret.read(SECRET_BYTES, 4096) == [GUARD; 4096]);
                    }
                    [inside, outside].into_iter().for_each(exercise);
                });
            });
            assert_eq!(layout(), before);
            for node in [0, 2, 3] {
                assert_eq!(hosts.with(|cluster| cluster.iommu_faults(node)), 0);
                assert_eq!(hosts.context.counter(node, counter::PROTECTION_FAULTS), 0);
            }
            hosts.with(|cluster| cluster.unmap_all(ROGUE));
            hosts.with(|cluster| cluster.function_reset(ROGUE)).unwrap();
            hosts.context.replace_agent(ROGUE);
            hosts.connect([ROGUE, OUTSIDER], exercise);
        });
    }

    /// Has `attack` begin amid a transfer on each connection, which must then end well and soon.
    pub fn suffer(&self, attack: impl FnOnce()) {
        let round = self.rounds.replace(self.rounds.get() + 1);
        let operation = |pair| OPERATIONS[(round + pair) % OPERATIONS.len()];
        let checks = [0, 1].map(|pair| begin(self.pairs[pair], operation(pair)));
        attack();
        let start = self.hosts.context.now_ns();
        checks.into_iter().for_each(|check| check());
        let elapsed = self.hosts.context.now_ns() - start;
        assert!(elapsed < LONGEST_ROUND_NS, "round {round}: {elapsed} ns");
    }

    /// What the rogue would have to call slot 0 of a node, were there no bound on its numbers.
    pub fn slot_of(&self, node: usize, table: u32) -> u16 {
        let [theirs, own] = [node, ROGUE].map(|node| {
            let offset = adapters::offset(node as u8 + 1, table);
            Window::from(read_as_manager(self.hosts, offset)).first
        });
        theirs.wrapping_sub(own) as u16
    }

    /// A VI of the rogue's that takes a node's first VI for its peer.
    pub fn aimed_at(&self, node: usize, vi: u16) -> ViSetup {
        let address = self.hosts.with(|cluster| cluster.config().address(node));
        ViSetup {
            peer_mac: address.mac,
            peer_ip: address.ip.into(),
            peer_qpn: reserved::FIRST_USER_VI.into(),
            level: level::DELIVERY,
            retry_limit: 7,
            remote_write: true,
            remote_read: true,
            ..Rogue::setup(vi)
        }
    }
}

fn read_as_manager(hosts: &Hosts, offset: u32) -> u64 {
    let read = |it: &mut Cluster| it.read_register(it.config().node_at(0, 0), offset);
    hosts.with(read).unwrap()
}

/// All that the management function has set.
fn setup_of_adapters(hosts: &Hosts) -> Vec<u64> {
    let block = |function| {
        (0..adapter::STATUS)
            .step_by(8)
            .map(move |it| adapters::offset(function, it))
    };
    let own = [
        register::MAC_ADDRESS,
        register::PORT_CONTROL,
        register::PATIENCE,
    ];
    let offsets = (0..=4).flat_map(block).chain(own);
    offsets.map(|it| read_as_manager(hosts, it)).collect()
}
