//! Descriptors that cannot be carried out.

use viaduct_abi::counters::counter;
use viaduct_sim::Config;
use vipl::raw::{Descriptor, ViAttributes, ViState, control, status};

use super::pair::{GUARD, Operation, Pair, success};

#[test]
fn a_message_with_no_receive_breaks_the_connection() {
    Pair::run(Config::default(), |pair| {
        let before = pair.context.counter(1, counter::RX_NO_RECEIVE);
        pair.near().post_send::<2>(Descriptor::send(&[]));
        assert_eq!(
            pair.near().sent().status,
            status::DONE | status::REMOTE_DESCRIPTOR_ERROR
        );
        pair.context.sleep_ns(50_000);
        assert_eq!(pair.far().vi.query().unwrap().state, ViState::Error);
        assert_eq!(pair.context.counter(1, counter::RX_NO_RECEIVE), before + 1);
    });
}

#[test]
fn a_receive_that_is_too_short_is_a_length_error_and_does_not_overflow() {
    for room in [0, 99, 4096, 8999] {
        Pair::run(Config::default(), |pair| {
            let (source, target) = pair.buffers(Operation::Send, 9000);
            source.write(0, &[1; 9000]);
            pair.post(
                0,
                Operation::Send,
                source.segment(0, 9000),
                target.segment(0, room),
            );
            let expected = status::DONE | status::OP_RECEIVE | status::LENGTH_ERROR;
            assert_eq!(pair.far().received().status, expected);
            assert_eq!(
                pair.near().sent().status,
                status::DONE | status::REMOTE_DESCRIPTOR_ERROR
            );
            assert_eq!(target.read(room, 9000 - room), vec![GUARD; 9000 - room]);
        });
    }
}

#[test]
fn a_message_above_the_maximum_transfer_size_is_a_length_error() {
    let attributes = ViAttributes {
        max_transfer: 32_768,
        ..ViAttributes::default()
    };
    Pair::run_with(Config::default(), &[attributes], |pair| {
        pair.copy(0, Operation::Send, 32_768);
        let (source, target) = pair.buffers(Operation::Send, 32_769);
        pair.post(
            0,
            Operation::Send,
            source.segment(0, 32_769),
            target.segment(0, 32_769),
        );
        assert_eq!(
            pair.near().sent().status,
            status::DONE | status::LENGTH_ERROR
        );
    });
}

#[test]
fn a_malformed_send_fails_in_its_turn_and_those_after_it_are_flushed() {
    let spoilers: [fn(&mut Descriptor); 4] = [
        |send| send.control = 3,
        |send| send.control = 0x100,
        |send| send.reserved = 1,
        |send| send.control = control::OP_RDMA_WRITE,
    ];
    for spoil in spoilers {
        Pair::run(Config::default(), |pair| {
            let (source, target) = pair.buffers(Operation::Send, 50_000);
            pair.post(
                0,
                Operation::Send,
                source.segment(0, 50_000),
                target.segment(0, 50_000),
            );
            let mut bad = Descriptor::send(&[]);
            spoil(&mut bad);
            pair.near().post_send(bad);
            pair.post(
                0,
                Operation::Send,
                source.segment(0, 8),
                target.segment(0, 8),
            );

            assert_eq!(pair.near().sent().status, success(Operation::Send));
            assert_eq!(
                pair.near().sent().status & status::ERROR_MASK,
                status::FORMAT_ERROR
            );
            assert_eq!(
                pair.near().sent().status & status::ERROR_MASK,
                status::FLUSHED_ERROR
            );
            assert_eq!(pair.far().received().length, 50_000);
            assert_eq!(
                pair.far().received().status & status::ERROR_MASK,
                status::FLUSHED_ERROR
            );
        });
    }
}
