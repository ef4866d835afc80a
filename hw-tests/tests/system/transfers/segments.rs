//! Gather and scatter.

use viaduct_sim::Config;
use vipl::raw::{Descriptor, Segment, status};

use super::pair::{Buffer, GUARD, OPEN, Operation, Pair, hostile, random_bytes, success};

type Long = Descriptor<253>;

const ROOM: usize = 1 << 17;

/// Ranges of a buffer that add up to `total` bytes, some of them empty, with gaps, in any order.
fn ranges(random: &mut fastrand::Rng, count: usize, total: usize) -> Vec<(usize, usize)> {
    let mut cuts: Vec<_> = (1..count)
        .map(|_| random.usize(..=total))
        .chain([0, total])
        .collect();
    cuts.sort_unstable();
    let mut end = 0;
    let place = |cut: &[usize]| {
        let range = (end + random.usize(1..70), cut[1] - cut[0]);
        end = range.0 + range.1;
        range
    };
    let mut ranges: Vec<_> = cuts.windows(2).map(place).collect();
    random.shuffle(&mut ranges);
    ranges
}

/// What a buffer holds when `data` lies in `ranges` and nothing else has been written.
fn image(ranges: &[(usize, usize)], mut data: &[u8]) -> Vec<u8> {
    let mut image = vec![GUARD; ROOM];
    for &(start, length) in ranges {
        let (piece, rest) = data.split_at(length.min(data.len()));
        image[start..start + piece.len()].copy_from_slice(piece);
        data = rest;
    }
    image
}

fn segments(buffer: &Buffer, ranges: &[(usize, usize)]) -> Vec<Segment> {
    ranges
        .iter()
        .map(|&(start, length)| buffer.segment(start, length))
        .collect()
}

fn gather_and_scatter(config: Config) {
    Pair::run(config, |pair| {
        let mut random = pair.random();
        let near = Buffer::new(pair.near_nic, ROOM, &OPEN);
        let far = Buffer::new(pair.far_nic, ROOM, &OPEN);
        let shapes = [
            (2, 0),
            (2, 9),
            (3, 4096),
            (7, 12_289),
            (40, 30),
            (252, 300),
            (252, 70_000),
        ];
        for (count, total) in shapes {
            let data = random_bytes(&mut random, total);
            let whole = [(64, total)];
            let gathered = ranges(&mut random, count, total);
            let local = segments(&near, &gathered);

            // The receive has room to spare.
            let scattered = ranges(&mut random, count, total + 10);
            near.write(0, &image(&gathered, &data));
            far.write(0, &image(&[], &[]));
            pair.far()
                .post_receive(Long::receive(&segments(&far, &scattered)));
            pair.near().post_send(Long::send(&local));
            assert_eq!(pair.far().received().length as usize, total);
            assert!(
                far.read(0, ROOM) == image(&scattered, &data),
                "Send {count} {total}"
            );
            assert_eq!(pair.near().sent().status, success(Operation::Send));

            far.write(0, &image(&[], &[]));
            pair.near()
                .post_send(Long::rdma_write(far.at(64), far.handle, &local));
            pair.finish(0, Operation::Write);
            assert!(
                far.read(0, ROOM) == image(&whole, &data),
                "Write {count} {total}"
            );

            near.write(0, &image(&[], &[]));
            pair.near()
                .post_send(Long::rdma_read(far.at(64), far.handle, &local));
            pair.finish(0, Operation::Read);
            assert!(
                near.read(0, ROOM) == image(&gathered, &data),
                "Read {count} {total}"
            );
        }
    });
}

#[test]
fn messages_gather_from_and_scatter_to_many_segments() {
    gather_and_scatter(Config::default());
}

#[test]
fn messages_gather_and_scatter_on_the_hostile_host() {
    gather_and_scatter(Config {
        mtu: 1024,
        ..hostile()
    });
}

#[test]
fn empty_operations_need_no_segments_and_no_valid_handle() {
    Pair::run(Config::default(), |pair| {
        let nonsense = vipl::raw::MemoryHandle(0x7777_7777);
        let nowhere = [Segment::new(std::ptr::null(), nonsense, 0)];
        for buffers in [&[][..], &nowhere] {
            pair.far().post_receive::<2>(Descriptor::receive(buffers));
            pair.near().post_send::<2>(Descriptor::send(buffers));
            pair.finish(0, Operation::Send);
            pair.near()
                .post_send::<2>(Descriptor::rdma_write(8, nonsense, buffers));
            pair.finish(0, Operation::Write);
            pair.near()
                .post_send::<2>(Descriptor::rdma_read(8, nonsense, buffers));
            pair.finish(0, Operation::Read);
        }
        // The two ends still agree on their PSNs.
        pair.copy(0, Operation::Send, 100);
    });
}

#[test]
fn segments_that_do_not_add_up_to_the_length_send_nothing() {
    for (count, error) in [(1, 1), (1, -1), (3, 1), (3, -1)] {
        Pair::run(Config::default(), |pair| {
            let (source, target) = pair.buffers(Operation::Write, 30_000);
            source.write(0, &[1; 30_000]);
            let pieces = vec![source.segment(0, 9000); count];
            let mut write = Descriptor::<4>::rdma_write(target.address, target.handle, &pieces);
            write.length = write.length.wrapping_add_signed(error);
            pair.near().post_send(write);
            assert_eq!(
                pair.near().sent().status,
                success(Operation::Write) | status::LENGTH_ERROR
            );
            pair.context.sleep_ns(20_000);
            assert!(target.is_untouched());
        });
    }
}
