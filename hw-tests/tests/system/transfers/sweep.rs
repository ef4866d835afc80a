//! Every operation, over lengths and alignments, with guard bytes.

use viaduct_sim::{Config, Faults, HostModel};
use vipl::raw::{Descriptor, status};

use super::pair::{GUARD, OPERATIONS, Operation, Pair, hostile, random_bytes, success};

/// Guard bytes on each side of a target.
const MARGIN: usize = 64;
const BATCH_CASES: usize = 128;
const BATCH_BYTES: usize = 5 << 18;

#[derive(Clone, Copy, Debug)]
struct Case {
    length: usize,
    /// Both are added to a multiple of 64.
    source_offset: usize,
    target_offset: usize,
}

impl Case {
    fn anywhere(length: usize, random: &mut fastrand::Rng) -> Self {
        Self {
            length,
            source_offset: random.usize(..4096),
            target_offset: random.usize(..4096),
        }
    }

    fn room(&self) -> usize {
        let offset = self.source_offset.max(self.target_offset);
        (offset + self.length + 2 * MARGIN).next_multiple_of(64)
    }
}

/// Runs the cases many at a time. Each target is checked, and then wiped, the instant that it
/// completes. Every other Send and Write has immediate data.
fn sweep(pair: &Pair, operation: Operation, mut cases: &[Case]) {
    let (source, target) = pair.buffers(operation, BATCH_BYTES);
    let mut random = pair.random();
    while !cases.is_empty() {
        let mut batch = Vec::new();
        let mut start = 0;
        while let [case, rest @ ..] = cases
            && batch.len() < BATCH_CASES
            && start + case.room() <= BATCH_BYTES
        {
            let data = random_bytes(&mut random, case.length);
            let from = start + MARGIN + case.source_offset;
            let to = start + MARGIN + case.target_offset;
            source.write(from, &data);
            // The last Write of a batch announces all before it.
            let immediate = (batch.len() % 2 == 1).then(|| random.u32(..));
            let (from, into) = (
                source.segment(from, case.length),
                target.segment(to, case.length),
            );
            let descriptor: Descriptor = match operation {
                Operation::Send => Descriptor::send(&[from]),
                Operation::Write => Descriptor::rdma_write(into.address, into.handle, &[from]),
                Operation::Read => Descriptor::rdma_read(from.address, from.handle, &[into]),
            };
            match operation {
                Operation::Send => {
                    pair.far().post_receive::<2>(Descriptor::receive(&[into]));
                }
                Operation::Write if immediate.is_some() => {
                    pair.far().post_receive::<2>(Descriptor::receive(&[]));
                }
                _ => {}
            }
            pair.near()
                .post_send(immediate.map_or(descriptor, |it| descriptor.with_immediate(it)));
            batch.push((*case, to, data, immediate));
            start += case.room();
            cases = rest;
        }
        // A message announces the Writes before it.
        pair.far().post_receive::<2>(Descriptor::receive(&[]));
        pair.near().post_send::<2>(Descriptor::send(&[]));

        let check = |(case, to, data, _): &(Case, usize, Vec<u8>, _)| {
            let expected = [&[GUARD; MARGIN][..], data, &[GUARD; MARGIN]].concat();
            assert!(
                target.read(to - MARGIN, expected.len()) == expected,
                "{operation:?} {case:?}"
            );
            target.write(*to, &vec![GUARD; data.len()]);
        };
        let mut unannounced = Vec::new();
        for item @ (case, .., immediate) in &batch {
            let kind = match operation {
                Operation::Read => {
                    assert_eq!(pair.near().sent().status, success(operation), "{case:?}");
                    check(item);
                    continue;
                }
                Operation::Write if immediate.is_none() => {
                    unannounced.push(item);
                    continue;
                }
                Operation::Write => status::OP_REMOTE_RDMA_WRITE,
                Operation::Send => status::OP_RECEIVE,
            };
            let receive = pair.far().received();
            let flag = immediate.map_or(0, |_| status::IMMEDIATE);
            assert_eq!(
                receive.status,
                status::DONE | kind | flag,
                "{operation:?} {case:?}"
            );
            assert_eq!(receive.length as usize, case.length);
            assert_eq!(immediate.map(|_| receive.immediate), *immediate);
            unannounced.drain(..).chain([item]).for_each(check);
        }
        assert_eq!(pair.far().received().length, 0);
        unannounced.into_iter().for_each(check);
        if operation != Operation::Read {
            for (case, ..) in &batch {
                assert_eq!(pair.near().sent().status, success(operation), "{case:?}");
            }
        }
        assert_eq!(pair.near().sent().status, success(Operation::Send));
    }
    assert!(
        target.is_untouched(),
        "a {operation:?} wrote outside its target"
    );
}

fn sweep_all(config: Config, cases: impl Fn(&mut fastrand::Rng) -> Vec<Case> + Send + Sync) {
    Pair::run(config, |pair| {
        let mut random = pair.random();
        for operation in OPERATIONS {
            sweep(pair, operation, &cases(&mut random));
        }
    });
}

/// Each of the 4,096 pairs of offsets within a line, at a length that cannot be inline and at one
/// that spans three lines.
fn offset_pairs(random: &mut fastrand::Rng) -> Vec<Case> {
    let pairs = (0..64).flat_map(|source| (0..64).map(move |target| (source, target)));
    let cases = pairs.flat_map(|(source_offset, target_offset)| {
        [random.usize(17..48), random.usize(129..192)].map(|length| Case {
            length,
            source_offset,
            target_offset,
        })
    });
    cases.collect()
}

/// Every length to 300, and a byte either side of each power of two up to 1 MiB.
fn lengths(random: &mut fastrand::Rng) -> Vec<Case> {
    let edges = (9..=20).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]);
    let lengths = (0..=300).chain(edges).filter(|length| *length <= 1 << 20);
    lengths
        .map(|length| Case::anywhere(length, random))
        .collect()
}

#[test]
fn every_pair_of_offsets_works() {
    sweep_all(Config::default(), offset_pairs);
}

#[test]
fn every_pair_of_offsets_works_on_the_hostile_host() {
    sweep_all(hostile(), offset_pairs);
}

#[test]
fn lengths_up_to_a_mebibyte_work() {
    sweep_all(Config::default(), lengths);
}

#[test]
fn lengths_up_to_a_mebibyte_work_on_the_hostile_host() {
    sweep_all(hostile(), lengths);
}

#[test]
fn lengths_around_multiples_of_every_mtu_work_with_and_without_drops() {
    let mtus = [256, 512, 1024, 2048, 4096].into_iter();
    for (mtu, loss) in mtus.flat_map(|mtu| [(mtu, 0.0), (mtu, 0.05)]) {
        let faults = Faults {
            loss,
            ..Faults::NONE
        };
        sweep_all(
            Config {
                mtu,
                faults,
                ..hostile()
            },
            |random| {
                let multiples = [1, 2, 3, 5, 17].map(|packets| packets * mtu as usize);
                let lengths = multiples.into_iter().flat_map(|it| [it - 1, it, it + 1]);
                lengths
                    .map(|length| Case::anywhere(length, random))
                    .collect()
            },
        );
    }
}

#[test]
fn every_payload_and_read_request_size_works() {
    for (step, max_read_request) in [128, 256, 512, 1024, 2048, 4096].into_iter().enumerate() {
        for max_payload in [128, 256, 512, 1024] {
            let host = HostModel {
                max_payload,
                max_read_request,
                max_completion: max_payload,
                extended_tags: step % 2 == 1,
                ..HostModel::HOSTILE
            };
            sweep_all(
                Config {
                    host,
                    ..Config::default()
                },
                |random| {
                    [127, 1025, 4096, 9000]
                        .map(|length| Case::anywhere(length, random))
                        .to_vec()
                },
            );
        }
    }
}

#[test]
fn buffers_may_end_where_their_mappings_do() {
    Pair::run(hostile(), |pair| {
        for operation in OPERATIONS {
            let (source, target) = pair.buffers(operation, 8192);
            for length in [1, 3, 17, 63, 65, 4097, 8192] {
                let (data, start) = (random_bytes(&mut pair.random(), length), 8192 - length);
                source.write(start, &data);
                pair.post(
                    0,
                    operation,
                    source.segment(start, length),
                    target.segment(start, length),
                );
                pair.finish(0, operation);
                assert!(target.read(start, length + 64) == [&data[..], &[GUARD; 64]].concat());
            }
        }
    });
}
