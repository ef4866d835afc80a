//! Resets and dead links amid traffic, on each board.

use viaduct_abi::counters::counter;
use viaduct_abi::registers::register;
use viaduct_boards::Board;
use viaduct_sim::{Cluster, Config, boards};
use vipl::raw::{Descriptor, Reliability, status};

use super::pair::{OPERATIONS, Operation, Pair, hostile, random_bytes, success};
use super::reconnection::{Side, in_rounds};

/// The bytes that keep a board's link busy for 16 µs.
fn long(board: Board) -> usize {
    2000 * board.line_rate() as usize
}

/// Starts a long Write or Read from each end, and lets a random part of them pass.
/// Returns a check that both have brought their data.
fn start_traffic(pair: &Pair, board: Board, round: usize) -> impl Fn() + use<> {
    let mut random = fastrand::Rng::with_seed(pair.context.seed() ^ pair.context.now_ns());
    let operation = [Operation::Write, Operation::Read][round / 2 % 2];
    let length = long(board);
    let copies = [pair.near(), pair.far()].map(|end| {
        let (near, far) = pair.buffers(Operation::Write, length);
        let is_near = std::ptr::eq(end, pair.near());
        let (own, other) = if is_near { (near, far) } else { (far, near) };
        let local = [own.segment(0, length)];
        let (address, handle) = (other.address, other.handle);
        let (source, target, descriptor) = match operation {
            Operation::Read => (other, own, Descriptor::rdma_read(address, handle, &local)),
            _ => (own, other, Descriptor::rdma_write(address, handle, &local)),
        };
        let data = random_bytes(&mut random, length);
        source.write(0, &data);
        (end, descriptor, target, data)
    });
    // Registering takes time, so neither is posted before both are ready.
    let copies = copies.map(|(end, descriptor, target, data)| {
        end.post_send::<2>(descriptor);
        (target, data)
    });
    pair.context.sleep_ns(random.u64(..12_000));
    move || {
        for (target, data) in &copies {
            assert!(target.read(0, length) == *data, "round {round}");
        }
    }
}

/// After `reset`, the card has no mappings, so any DMA that it still does breaks a rule.
fn reset_amid_traffic(reset: fn(&mut Cluster, usize)) {
    for board in boards() {
        let side = |_| Side::new(Reliability::Delivery);
        in_rounds(Config { board, ..hostile() }, 5, side, |pair, round| {
            for operation in OPERATIONS {
                pair.copy(0, operation, 5000);
            }
            let (victim, _) = (round % 2, start_traffic(pair, board, round));
            pair.context.with_cluster(|cluster| reset(cluster, victim));
            assert_eq!(pair.context.counter(victim, counter::COMPLETIONS), 0);
            pair.context.replace_agent(victim);
            let survivor = [pair.far(), pair.near()][victim];
            let error = survivor.sent().status & status::ERROR_MASK & !status::PARTIAL_ERROR;
            assert_eq!(error, status::TRANSPORT_ERROR, "round {round}");
        });
    }
}

#[test]
fn a_card_works_again_after_a_reset_of_its_pcie_block_and_its_peer_gets_a_transport_error() {
    reset_amid_traffic(Cluster::reset);
}

#[test]
fn a_card_works_again_after_a_function_level_reset() {
    reset_amid_traffic(|cluster, node| cluster.function_reset(node).unwrap());
}

#[test]
fn a_card_works_again_after_a_write_to_its_reset_register() {
    reset_amid_traffic(|cluster, node| {
        cluster.write_register(node, register::RESET, 1);
        let mut reads = (0..100).map(|_| cluster.read_register(node, register::RESET));
        assert!(reads.any(|value| value.unwrap() == 0));
    });
}

/// Has `outage` strike each node in turn, on a cable and behind a switch.
fn lose_the_link_amid_traffic(outage: fn(&Pair, usize)) {
    for board in boards() {
        for (config, switch_buffer) in [(Config::default(), None), (hostile(), Some(1 << 20))] {
            let config = Config {
                board,
                switch_buffer,
                ..config
            };
            Pair::run(config, |pair| {
                for round in 0..8 {
                    let check = start_traffic(pair, board, round);
                    outage(pair, round % 2);
                    let done = [Operation::Write, Operation::Read].map(success);
                    for end in [pair.near(), pair.far()] {
                        assert!(done.contains(&end.sent().status), "round {round}");
                    }
                    pair.context.sleep_ns(20_000);
                    check();
                }
                let total = |it| pair.context.counter(0, it) + pair.context.counter(1, it);
                assert!(total(counter::RESENDS) >= 8);
                // No frame that was cut off has passed for a whole one.
                assert_eq!(total(counter::RX_BAD_ICRC), 0);
            });
        }
    }
}

#[test]
fn transfers_survive_a_cable_that_is_pulled_in_mid_frame_and_put_back() {
    lose_the_link_amid_traffic(|pair, node| {
        for plugged in [false, true] {
            pair.context.with_cluster(|it| it.set_cable(node, plugged));
            pair.context.sleep_ns(3000);
            let link = (pair.context).with_cluster(|it| it.read_register(node, register::LINK));
            assert_eq!(link, Ok(u64::from(plugged)));
        }
    });
}

#[test]
fn transfers_survive_a_reset_of_the_ethernet_ip() {
    lose_the_link_amid_traffic(|pair, node| pair.context.with_cluster(|it| it.reset_mac(node)));
}
