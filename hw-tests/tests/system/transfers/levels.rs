//! What sets the unreliable and the Reliable Reception levels apart.

use viaduct_abi::counters::counter;
use viaduct_sim::{Config, Faults};
use vipl::raw::{Descriptor, Reliability, ViState, status};

use super::pair::{GUARD, Operation, Pair, RELIABLE, hostile, link, random_bytes, success};

#[test]
fn unreliable_vis_never_deliver_a_damaged_or_repeated_message() {
    const MESSAGES: usize = 150;
    const SLOT: usize = 6000;
    let config = Config {
        faults: Faults::each(0.05),
        mtu: 1024,
        ..hostile()
    };
    Pair::run_with(config, &[link(Reliability::Unreliable); 4], |pair| {
        let random = &mut pair.random();
        // On each link, message N has the immediate data N. A Write goes to slot N of a buffer.
        let mut post_all = |link: usize| {
            let (near, far) = &pair.links[link];
            let (source, written) = pair.buffers(Operation::Write, MESSAGES * SLOT);
            let (_, received) = pair.buffers(Operation::Send, 2 * MESSAGES * SLOT);
            let slots = (0..2 * MESSAGES).map(|slot| received.segment(slot * SLOT, SLOT));
            let receives = slots.map(|slot| far.post_receive::<2>(Descriptor::receive(&[slot])));
            let receives: Vec<_> = receives.collect();
            let messages = (0..MESSAGES).map(|number| {
                let longest = [16, 300, SLOT][random.usize(..3)];
                let (start, length) = (number * SLOT, random.usize(..=longest));
                let data = random_bytes(random, length);
                source.write(start, &data);
                let (from, writes) = ([source.segment(start, length)], random.bool());
                let descriptor: Descriptor = match writes {
                    true => Descriptor::rdma_write(written.at(start), written.handle, &from),
                    false => Descriptor::send(&from),
                };
                near.post_send(descriptor.with_immediate(number as u32));
                pair.context.sleep_ns(random.u64(..1000));
                (writes, data)
            });
            (messages.collect::<Vec<_>>(), receives, received, written)
        };
        for (link, (near, far)) in pair.links.iter().enumerate() {
            let (messages, receives, received, written) = post_all(link);
            for _ in &messages {
                assert_eq!(near.sent().status & status::ERROR_MASK, 0);
            }
            pair.context.sleep_ns(50_000);
            let mut numbers = Vec::new();
            for slot in (0..receives.len()).take_while(|slot| receives[*slot].is_done()) {
                let got = far.received();
                let (writes, data) = &messages[got.immediate as usize];
                let (kind, buffer, place) = match writes {
                    true => (
                        status::OP_REMOTE_RDMA_WRITE,
                        written,
                        got.immediate as usize,
                    ),
                    false => (status::OP_RECEIVE, received, slot),
                };
                assert_eq!(got.status, status::DONE | status::IMMEDIATE | kind);
                assert!(buffer.read(place * SLOT, got.length as usize) == *data);
                numbers.push(got.immediate);
            }
            assert!(
                numbers.is_sorted_by(|left, right| left < right),
                "{numbers:?}"
            );
            // A packet survives with a chance of about 0.86, and a message has one to six.
            assert!(
                (MESSAGES / 2..MESSAGES).contains(&numbers.len()),
                "{numbers:?}"
            );
            assert_eq!(far.vi.query().unwrap().state, ViState::Connected);
        }
        for met in [
            counter::RX_BAD_ICRC,
            counter::RX_DUPLICATE,
            counter::RX_OUT_OF_ORDER,
        ] {
            assert!(pair.context.counter(1, met) > 0);
        }
        assert_eq!(pair.context.counter(0, counter::RESENDS), 0);
    });
}

#[test]
fn while_the_peers_memory_takes_no_write_only_reliable_delivery_says_done() {
    Pair::run_with(Config::default(), &RELIABLE.map(link), |pair| {
        let allow_dma = |on| pair.context.with_cluster(|it| it.set_bus_master(1, on));
        for ((near, _), level) in pair.links.iter().zip(RELIABLE) {
            let (source, target) = pair.buffers(Operation::Write, 100);
            source.write(0, &[1; 100]);
            pair.context.sleep_ns(20_000);
            allow_dma(false);
            let from = [source.segment(0, 100)];
            let write = Descriptor::<2>::rdma_write(target.address, target.handle, &from);
            let write = near.post_send(write);
            pair.context.sleep_ns(30_000);
            assert!(target.is_untouched());
            assert_eq!(write.is_done(), level == Reliability::Delivery);
            allow_dma(true);
            assert_eq!(near.sent().status, success(Operation::Write));
            assert!(level == Reliability::Delivery || target.read(0, 100) == [1; 100]);
        }
    });
}

/// How many of a stream of messages are Done at the sender before their data can be seen.
fn done_too_soon(level: Reliability, operation: Operation) -> usize {
    const LENGTH: usize = 8192;
    Pair::run_with(hostile(), &[link(level); 2], |pair| {
        let (source, target) = pair.buffers(operation, 32 * LENGTH);
        source.write(0, &[!GUARD; 32 * LENGTH]);
        // A Read in the other direction competes for the receiver's writes to its memory.
        let (given, taken) = pair.buffers(Operation::Write, 32 * LENGTH);
        let into = [taken.segment(0, taken.length)];
        let read = Descriptor::<2>::rdma_read(given.address, given.handle, &into);
        pair.links[1].1.post_send(read);
        let places = (0..32).map(|message| message * LENGTH);
        for start in places.clone() {
            let (from, to) = (source.segment(start, LENGTH), target.segment(start, LENGTH));
            pair.post(0, operation, from, to);
        }
        let is_early = |start: &usize| {
            while pair.near().vi.send_done().unwrap().is_none() {}
            target.read(*start, LENGTH).contains(&GUARD)
        };
        places.filter(is_early).count()
    })
}

#[test]
fn at_reliable_reception_the_data_is_visible_the_instant_that_the_send_is_done() {
    for operation in [Operation::Send, Operation::Write] {
        assert_eq!(done_too_soon(Reliability::Reception, operation), 0);
        assert_ne!(done_too_soon(Reliability::Delivery, operation), 0);
    }
}
