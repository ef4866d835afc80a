//! A bad handle, range, tag or right gives its error and touches no memory.

use viaduct_abi::counters::counter;
use viaduct_abi::doorbells::{Ring, doorbell, page_offset};
use viaduct_abi::registers::bar;
use viaduct_sim::Config;
use vipl::raw::{
    Descriptor, MemoryAttributes, MemoryHandle, Nic, Reliability, Segment, ViAttributes, ViState,
    status,
};

use super::pair::{
    Buffer, GUARD, OPEN, OPERATIONS, Operation, Pair, RELIABLE, hostile, link, success,
};

const SIZE: usize = 10_000;

/// Makes a buffer, and a segment of some length that the card must refuse.
type Spoiler = fn(&Nic, usize) -> (Buffer, Segment);

const SPOILERS: [(&str, Spoiler); 8] = [
    ("unknown handle", |nic, length| {
        let buffer = Buffer::new(nic, SIZE, &OPEN);
        (
            buffer,
            Segment {
                handle: MemoryHandle(0x0001_3FFF),
                ..buffer.segment(0, length)
            },
        )
    }),
    ("stale handle", |nic, length| {
        let buffer = Buffer::new(nic, SIZE, &OPEN);
        nic.deregister(buffer.address as _, buffer.handle).unwrap();
        // SAFETY: the memory is leaked. It takes the same slot again, with another key.
        unsafe { nic.register(buffer.address as _, SIZE, &OPEN) }.unwrap();
        (buffer, buffer.segment(0, length))
    }),
    ("a byte before the start", |nic, length| {
        let buffer = Buffer::new(nic, SIZE, &OPEN);
        (
            buffer,
            Segment {
                address: buffer.address - 1,
                ..buffer.segment(0, length)
            },
        )
    }),
    ("a byte before a start within a page", |nic, length| {
        let buffer = Buffer::new(nic, SIZE, &OPEN);
        // SAFETY: the memory is leaked.
        let handle = unsafe { nic.register(buffer.at(101) as _, SIZE - 101, &OPEN) }.unwrap();
        (
            buffer,
            Segment {
                handle,
                ..buffer.segment(100, length)
            },
        )
    }),
    ("a byte past the end", |nic, length| {
        let buffer = Buffer::new(nic, SIZE, &OPEN);
        (buffer, buffer.segment(SIZE - length + 1, length))
    }),
    ("an address that wraps", |nic, length| {
        let buffer = Buffer::new(nic, SIZE, &OPEN);
        (
            buffer,
            Segment {
                address: u64::MAX - 3,
                ..buffer.segment(0, length)
            },
        )
    }),
    ("an address 4 GiB too high", |nic, length| {
        let buffer = Buffer::new(nic, SIZE, &OPEN);
        (buffer, buffer.segment(1 << 32, length))
    }),
    ("another tag", |nic, length| {
        // The first tag is the default one.
        let tag = nic.create_tag().and_then(|_| nic.create_tag()).ok();
        let buffer = Buffer::new(nic, SIZE, &MemoryAttributes { tag, ..OPEN });
        (buffer, buffer.segment(0, length))
    }),
];

/// Runs `test` once for each spoiler, operation and length, each time on a connection of its own.
fn each_case(
    lengths: &[usize],
    test: impl Fn(&Pair, usize, Spoiler, Operation, usize) + Send + Sync,
) {
    // Each case meets both reliable levels, with one spoiler or another.
    let mut levels = RELIABLE.map(link).into_iter().cycle();
    for (name, spoiler) in SPOILERS {
        let cases = OPERATIONS.len() * lengths.len();
        let links: Vec<_> = levels.by_ref().take(cases + 1).skip(1).collect();
        Pair::run_with(Config::default(), &links, |pair| {
            let cases = OPERATIONS
                .iter()
                .flat_map(|it| lengths.iter().map(move |length| (it, length)));
            for (link, (operation, length)) in cases.enumerate() {
                println!("{name}: {operation:?} of {length} bytes");
                test(pair, link, spoiler, *operation, *length);
                pair.context.sleep_ns(50_000);
                let (near, far) = &pair.links[link];
                assert_eq!(near.vi.query().unwrap().state, ViState::Error);
                assert_eq!(far.vi.query().unwrap().state, ViState::Error);
            }
        });
    }
}

#[test]
fn a_bad_local_segment_is_a_protection_error() {
    each_case(&[8, 9000], |pair, link, spoiler, operation, length| {
        let (near, bad) = spoiler(pair.near_nic, length);
        let far = Buffer::new(pair.far_nic, SIZE, &OPEN);
        let good = far.segment(0, length);
        let (source, target, from, to) = match operation {
            Operation::Read => (far, near, good, bad),
            _ => (near, far, bad, good),
        };
        source.write(0, &[1; SIZE]);
        let faults = pair.context.counter(0, counter::PROTECTION_FAULTS);
        pair.post(link, operation, from, to);
        assert_eq!(
            pair.links[link].0.sent().status,
            success(operation) | status::PROTECTION_ERROR
        );
        pair.context.sleep_ns(10_000);
        assert!(target.is_untouched());
        assert_eq!(
            pair.context.counter(0, counter::PROTECTION_FAULTS),
            faults + 1
        );
    });
}

#[test]
fn a_bad_remote_range_or_receive_is_refused_by_the_peer() {
    // A receive is checked only as far as data has come, so the longer message is one packet.
    each_case(&[8, 4000], |pair, link, spoiler, operation, length| {
        let near = Buffer::new(pair.near_nic, SIZE, &OPEN);
        let (far, bad) = spoiler(pair.far_nic, length);
        let good = near.segment(0, length);
        let (source, target, from, to) = match operation {
            Operation::Read => (far, near, bad, good),
            _ => (near, far, good, bad),
        };
        source.write(0, &[1; SIZE]);
        pair.post(link, operation, from, to);
        let mut error = status::RDMA_PROTECTION_ERROR;
        if operation == Operation::Send {
            error = status::REMOTE_DESCRIPTOR_ERROR;
            let expected = status::DONE | status::OP_RECEIVE | status::PROTECTION_ERROR;
            assert_eq!(pair.links[link].1.received().status, expected);
        }
        assert_eq!(pair.links[link].0.sent().status, success(operation) | error);
        pair.context.sleep_ns(10_000);
        assert!(target.is_untouched());
    });
}

#[test]
fn a_refused_write_on_an_unreliable_vi_places_nothing_and_leaves_it_connected() {
    Pair::run_with(
        Config::default(),
        &[link(Reliability::Unreliable)],
        |pair| {
            let source = Buffer::new(pair.near_nic, SIZE, &OPEN);
            source.write(0, &[1; SIZE]);
            for (name, spoiler) in SPOILERS {
                let (target, bad) = spoiler(pair.far_nic, 9000);
                pair.post(0, Operation::Write, source.segment(0, 9000), bad);
                pair.finish(0, Operation::Write);
                assert!(target.is_untouched(), "{name}");
                pair.copy(0, Operation::Write, 9000);
            }
        },
    );
}

#[test]
fn only_the_page_that_owns_a_vi_can_ring_for_it() {
    Pair::run(Config::default(), |pair| {
        let _stranger = Nic::open("/dev/via_eth0").unwrap();
        pair.context.sleep_ns(20_000);
        // Whether the card heeds the ring.
        let ring = |page, vi, producer| {
            let ring = Ring {
                vi,
                producer,
                ..Ring::default()
            };
            let ignored = || pair.context.counter(0, counter::DOORBELLS_IGNORED);
            let (before, word) = (ignored(), u64::from_le_bytes(ring.to_bytes()));
            let offset = page_offset(page) + doorbell::SEND;
            (pair.context).with_cluster(|cluster| cluster.write_register(0, offset, word));
            pair.context.sleep_ns(500);
            ignored() == before
        };
        // Nothing is posted, so these rings are harmless. Page 0 and VI 1 are the agent's.
        let pages = 0..bar::PAGES as u8;
        let all = (1..4).flat_map(|page| (2..6).map(move |vi| (page, vi)));
        let heeded: Vec<_> = all.filter(|&(page, vi)| ring(page, vi, 0)).collect();
        let [(owner, vi)] = heeded[..] else {
            panic!("the card heeded {heeded:?}");
        };

        // To ring for an entry that is not there breaks the VI, but only from its own page.
        for page in pages.filter(|page| *page != owner) {
            assert!(!ring(page, vi, 1), "page {page}");
        }
        pair.copy(0, Operation::Send, 100);
        assert!(ring(owner, vi, 2));
        pair.context.sleep_ns(50_000);
        assert_eq!(pair.near().vi.query().unwrap().state, ViState::Error);
    });
}

#[test]
fn a_long_operation_that_ends_a_byte_too_far_moves_nothing() {
    for operation in [Operation::Write, Operation::Read] {
        Pair::run(Config::default(), |pair| {
            let length = 100_000;
            let (source, target) = pair.buffers(operation, length);
            source.write(0, &vec![1; length]);
            let (from, to) = if operation == Operation::Write {
                (0, 1)
            } else {
                (1, 0)
            };
            pair.post(
                0,
                operation,
                source.segment(from, length),
                target.segment(to, length),
            );
            let error = pair.near().sent().status & status::ERROR_MASK;
            assert_eq!(error, status::RDMA_PROTECTION_ERROR);
            pair.context.sleep_ns(20_000);
            assert!(target.is_untouched(), "{operation:?}");
        });
    }
}

#[test]
fn a_bad_segment_late_in_a_list_sends_nothing() {
    Pair::run(Config::default(), |pair| {
        let (source, target) = pair.buffers(Operation::Write, 30_000);
        source.write(0, &[1; 30_000]);
        let pieces = [
            source.segment(0, 9000),
            source.segment(0, 9000),
            source.segment(29_999, 2),
        ];
        pair.near().post_send(Descriptor::<4>::rdma_write(
            target.address,
            target.handle,
            &pieces,
        ));
        assert_eq!(
            pair.near().sent().status,
            success(Operation::Write) | status::PROTECTION_ERROR
        );
        pair.context.sleep_ns(20_000);
        assert!(target.is_untouched());
    });
}

#[test]
fn rdma_needs_the_right_of_both_the_vi_and_the_region() {
    for operation in [Operation::Write, Operation::Read] {
        for (by_vi, by_region) in [(false, true), (true, false)] {
            // The other operation is allowed by both, so that a mix-up of the two would show.
            let rights = |given: bool| match operation {
                Operation::Write => (given, true),
                _ => (true, given),
            };
            let (remote_write, remote_read) = rights(by_vi);
            let vi = ViAttributes {
                remote_write,
                remote_read,
                ..ViAttributes::default()
            };
            let (remote_write, remote_read) = rights(by_region);
            let region = MemoryAttributes {
                tag: None,
                remote_write,
                remote_read,
            };
            Pair::run_with(Config::default(), &[vi], |pair| {
                let near = Buffer::new(pair.near_nic, SIZE, &OPEN);
                let far = Buffer::new(pair.far_nic, SIZE, &region);
                let (source, target) = if operation == Operation::Write {
                    (near, far)
                } else {
                    (far, near)
                };
                source.write(0, &[1; SIZE]);
                pair.post(0, operation, source.segment(0, 100), target.segment(0, 100));
                let expected = success(operation) | status::RDMA_PROTECTION_ERROR;
                assert_eq!(pair.near().sent().status, expected);
                pair.context.sleep_ns(10_000);
                assert!(target.is_untouched());
            });
        }
    }
}

#[test]
fn no_byte_moves_once_deregistration_has_returned() {
    let length = 1 << 19;
    for operation in OPERATIONS {
        for at_target in [false, true] {
            Pair::run(hostile(), |pair| {
                let (source, target) = pair.buffers(operation, length);
                source.write(0, &vec![1; length]);
                pair.post(
                    0,
                    operation,
                    source.segment(0, length),
                    target.segment(0, length),
                );
                pair.context.sleep_ns(pair.random().u64(5_000..15_000));
                let buffer = if at_target { target } else { source };
                let is_near = at_target == (operation == Operation::Read);
                let nic = if is_near { pair.near_nic } else { pair.far_nic };
                // The host fails the run if the card touches the memory once it is unmapped.
                nic.deregister(buffer.address as _, buffer.handle).unwrap();
                let landed = target.read(0, length);
                assert_ne!(pair.near().sent().status & status::ERROR_MASK, 0);
                pair.context.sleep_ns(50_000);
                assert_eq!(
                    (landed[0], landed[length - 1]),
                    (1, GUARD),
                    "it was under way"
                );
                assert!(!at_target || target.read(0, length) == landed);
            });
        }
    }
}
