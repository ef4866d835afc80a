//! Each error code reaches the error handler, from the event that VIA gives for it.

use viaduct_abi::wire::{header, icrc, opcode};
use viaduct_sim::{Channel, Frame};

use super::*;

const LOSS_DELAY_NS: u64 = 250_000_000;
/// Where a Write's first packet has the lowest byte of its length.
const WRITE_LENGTH: usize = header::EXTENSION + 15;

/// Node 0 does something to node 1, given a buffer there. Node 1 must report `code` and nothing
/// else, but for the loss of the connection at a reliable level.
fn expect(
    level: Reliability,
    code: ErrorCode,
    operation: u32,
    provoke: impl Fn(&Context, &End, Segment) + Sync,
) {
    let buffers = Channel::new();
    on_two_nodes(|context| {
        let end = End::exposed(level);
        let errors = errors_of(&end.nic);
        end.connect(context);
        if context.node() == 0 {
            provoke(context, &end, buffers.receive(context));
            return context.barrier();
        }
        buffers.send(context, end.arena.buffer(&[0; 10_000]));
        let reports = errors.take(context);
        let reports = Vec::from_iter(
            reports
                .iter()
                .map(|each| (each.code, each.vi, each.operation)),
        );
        assert_eq!(reports, [(code, Some(end.vi.id()), operation)], "{level:?}");
        context.sleep_ns(LOSS_DELAY_NS);
        let aftermath = match level {
            Reliability::Unreliable => (ViState::Connected, vec![]),
            _ => (ViState::Error, vec![ErrorCode::ConnectionLost]),
        };
        assert_eq!((end.state(), codes(errors.take(context))), aftermath);
        context.barrier();
    });
}

fn write(end: &End, target: Segment, length: usize) {
    let source = end.arena.buffer(&vec![1; length]);
    end.post(Descriptor::rdma_write(
        target.address,
        target.handle,
        &[source],
    ));
}

/// Edits the packets that have this opcode, in either class of service, and mends their ICRC.
/// One that is left empty is dropped.
fn tamper(context: &Context, opcode: u8, edit: fn(&mut Vec<u8>)) {
    let interceptor = move |_, Frame { mut bytes, .. }| {
        if bytes
            .get(header::BTH)
            .is_some_and(|found| found & !opcode::UNRELIABLE == opcode)
        {
            edit(&mut bytes);
            let Some(end) = bytes.len().checked_sub(4) else {
                return vec![];
            };
            let check = icrc(&bytes[header::IPV4..end]);
            bytes[end..].copy_from_slice(&check);
        }
        vec![Frame::from(bytes)]
    };
    context.with_cluster(|cluster| cluster.intercept(interceptor));
}

#[test]
fn a_message_finds_no_receive() {
    for level in LEVELS {
        expect(
            level,
            ErrorCode::ReceiveQueueEmpty,
            status::OP_RECEIVE,
            |_, end, _| _ = end.send(b"unwanted"),
        );
    }
}

#[test]
fn a_write_is_refused() {
    for level in LEVELS {
        expect(
            level,
            ErrorCode::RdmaWriteProtection,
            status::OP_REMOTE_RDMA_WRITE,
            |_, end, target| {
                write(
                    end,
                    Segment {
                        address: target.address - 1,
                        ..target
                    },
                    8,
                );
            },
        );
    }
}

#[test]
fn a_read_is_refused() {
    for level in [Reliability::Delivery, Reliability::Reception] {
        expect(
            level,
            ErrorCode::RdmaReadProtection,
            status::OP_RDMA_READ,
            |_, end, source| {
                let buffer = end.arena.buffer(&[0; 8]);
                let read = end.post(Descriptor::rdma_read(
                    source.address - 1,
                    source.handle,
                    &[buffer],
                ));
                let refused = status::DONE | status::RDMA_PROTECTION_ERROR | status::OP_RDMA_READ;
                assert_eq!(end.vi.send_wait(PATIENCE), failure(read, refused));
            },
        );
    }
}

#[test]
fn a_write_does_not_match_its_length() {
    for level in LEVELS {
        expect(
            level,
            ErrorCode::RdmaWriteData,
            status::OP_REMOTE_RDMA_WRITE,
            |context, end, target| {
                tamper(context, opcode::WRITE_FIRST, |bytes| {
                    bytes[WRITE_LENGTH] += 4
                });
                write(end, target, 5000);
            },
        );
    }
}

#[test]
fn an_unreliable_write_loses_its_end() {
    expect(
        Reliability::Unreliable,
        ErrorCode::RdmaWriteAborted,
        status::OP_REMOTE_RDMA_WRITE,
        |context, end, target| {
            tamper(context, opcode::WRITE_LAST, Vec::clear);
            write(end, target, 5000);
            write(end, target, 8);
        },
    );
}

#[test]
fn a_write_goes_on_that_never_began() {
    expect(
        Reliability::Delivery,
        ErrorCode::RdmaTransport,
        0,
        |context, end, target| {
            tamper(context, opcode::WRITE_ONLY, |bytes| {
                bytes[header::BTH] = opcode::WRITE_LAST
            });
            write(end, target, 100);
        },
    );
}

#[test]
fn a_descriptor_is_deregistered_before_it_finishes() {
    for level in LEVELS {
        on_two_nodes(|context| {
            let end = End::exposed(level);
            let errors = errors_of(&end.nic);
            let receive = end.receive(0);
            end.connect(context);
            if context.node() == 0 {
                context.barrier();
                end.send(b"");
            } else {
                end.nic
                    .deregister(end.arena.pointer(), end.arena.handle)
                    .unwrap();
                context.barrier();
                assert_eq!(
                    codes(errors.take(context)),
                    [ErrorCode::CompletionProtection]
                );
                assert_eq!((end.state(), read(receive).status), (ViState::Error, 0));
            }
            context.barrier();
        });
    }
}

#[test]
fn a_refused_post_is_reported_with_its_descriptor() {
    on_one_node(|context| {
        let end = End::new();
        let errors = errors_of(&end.nic);
        let descriptor = end.arena.place(Descriptor::default());
        let reported = || {
            let reports = errors.take(context).into_iter();
            Vec::from_iter(reports.map(|each| {
                assert_eq!(
                    (each.vi, each.descriptor),
                    (Some(end.vi.id()), Some(descriptor as usize))
                );
                (each.code, each.operation)
            }))
        };
        // SAFETY: arenas are never freed.
        let post = |handle| unsafe { end.vi.post_receive(descriptor, handle) }.unwrap_err();
        post(MemoryHandle(0));
        assert_eq!(
            reported(),
            [(ErrorCode::PostDescriptor, status::OP_RECEIVE)]
        );
        (0..end.nic.attributes().max_descriptors).for_each(|_| _ = end.receive(0));
        assert_eq!(post(end.arena.handle), Error::QueueFull);
        assert_eq!(reported(), [(ErrorCode::ViOverrun, status::OP_RECEIVE)]);

        (0..5000).for_each(|_| _ = post(end.arena.handle));
        assert!(
            (1..=1024).contains(&reported().len()),
            "a flood takes no more room than that"
        );
        end.nic.log_errors().unwrap();
        post(end.arena.handle);
        assert_eq!(reported(), []);
    });
}

#[test]
fn a_lost_connection_is_reported_late_and_not_to_a_program_that_has_disconnected() {
    for disconnects in [false, true] {
        on_two_nodes(|context| {
            let end = End::new();
            let errors = errors_of(&end.nic);
            end.connect(context);
            if context.node() == 0 {
                return;
            }
            context.sleep_ns(LOSS_DELAY_NS - 2 * SETTLE_NS);
            assert_eq!(
                (end.state(), errors.take(context)),
                (ViState::Error, vec![])
            );
            if disconnects {
                end.vi.disconnect().unwrap();
            }
            context.sleep_ns(2 * SETTLE_NS);
            let expected = Vec::from_iter((!disconnects).then_some(ErrorCode::ConnectionLost));
            assert_eq!(codes(errors.take(context)), expected);
        });
    }
}
