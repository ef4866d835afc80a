//! Fetch-and-add and compare-and-swap.

use viaduct_abi::commands::level;
use viaduct_abi::queues::fault;
use viaduct_abi::via::DataSegment;
use viaduct_abi::wire::{AtomicEth, Reth, syndrome};
use viaduct_hw::bundles::{Access, Operation};

use super::exchange::{Effect, Exchange};
use super::rig::Rig;
use super::{OTHER_VI, VI, one_vi};
use crate::neighbours::{Domain, Finished, Frame, Pace, Token, psn_after};

impl Rig {
    /// A region of one word, which every VI may use.
    pub fn word(&mut self, value: u64) -> DataSegment {
        let word = self.host.allocate(Domain::SHARED, 8, 8 * self.rng.u64(..8));
        (self.host.bytes(word.handle)).copy_from_slice(&value.to_le_bytes());
        word
    }

    pub fn value(&mut self, word: DataSegment) -> u64 {
        u64::from_le_bytes(self.host.bytes(word.handle).try_into().unwrap())
    }

    /// The VI's next message, which must find `original`.
    pub fn fetch_add(
        &mut self,
        vi: u16,
        word: DataSegment,
        operand: u64,
        original: u64,
    ) -> Exchange {
        let state = self.vi(vi);
        let psn = state.psn;
        (state.psn, state.msn) = (psn_after(psn, 1), state.msn + 1);
        let reply = Frame {
            operation: Operation::AtomicAcknowledge,
            original: Some(original),
            ..Frame::acknowledge(vi, psn, syndrome::ACK, state.msn)
        };
        let request = Frame {
            atomic: Some(AtomicEth {
                address: word.address,
                handle: word.handle,
                operand,
                compare: self.rng.u64(..),
            }),
            ack_request: self.rng.bool(),
            ..Frame::new(vi, Operation::FetchAdd, psn)
        };
        Exchange {
            vi,
            packets: vec![request],
            replies: vec![reply],
            ..Exchange::default()
        }
    }
}

fn atomic_vi(pace: Pace) -> Rig {
    one_vi(pace, |setup| setup.remote_atomic = true)
}

fn header(exchange: &mut Exchange) -> &mut AtomicEth {
    exchange.packets[0].atomic.as_mut().unwrap()
}

#[test]
fn atomics_and_writes_of_all_vis_act_on_a_word_one_after_another() {
    let mut rig = atomic_vi(Pace::Erratic);
    rig.start(OTHER_VI, |setup| {
        (setup.remote_atomic, setup.level) = (true, level::RECEPTION)
    });
    let (mut value, mut atomics) = (u64::MAX - 3, 0);
    let word = rig.word(value);
    for _ in 0..200 {
        let (vi, operand) = (rig.rng.u16(VI..=OTHER_VI), rig.rng.u64(..));
        let choice = rig.rng.u8(..4);
        let mut exchange = match choice {
            0 => rig.write(vi, 8, None),
            _ => rig.fetch_add(vi, word, operand, value),
        };
        atomics += usize::from(choice != 0);
        if choice == 0 {
            let (address, handle, length) = (word.address, word.handle, 8);
            exchange.packets[0].reth = Some(Reth {
                address,
                handle,
                length,
            });
            exchange.packets[0].payload = operand.to_le_bytes().to_vec();
            (exchange.effect, value) = (Effect::default(), operand);
        } else if choice == 1 {
            value = value.wrapping_add(operand);
        } else {
            exchange.packets[0].operation = Operation::CompareSwap;
            header(&mut exchange).compare = value ^ u64::from(choice == 3) << rig.rng.u8(..64);
            value = if choice == 2 { operand } else { value };
        }
        rig.play(&exchange);
    }
    rig.conclude();
    assert_eq!(
        (rig.value(word), rig.events.count("atomics")),
        (value, atomics)
    );
}

#[test]
fn an_atomic_comes_after_the_data_of_an_earlier_read_and_before_that_of_a_later_one() {
    let mut rig = atomic_vi(Pace::Brisk);
    let word = rig.word(5);
    rig.transmit.held = true;
    for exchange in [
        rig.read_back(VI, word, 5_u64.to_le_bytes().to_vec()),
        rig.fetch_add(VI, word, 1, 5),
        rig.read_back(VI, word, 6_u64.to_le_bytes().to_vec()),
    ] {
        rig.play(&exchange);
    }
    rig.run(300);
    assert_eq!(rig.value(word), 5);
    (rig.transmit.held, rig.engine.held) = (false, true);
    rig.run(300);
    rig.engine.held = false;
    rig.conclude();
}

#[test]
fn at_reliable_reception_the_answer_follows_the_write_and_then_a_read_of_host_memory() {
    let mut rig = one_vi(Pace::Brisk, |setup| {
        (setup.remote_atomic, setup.level) = (true, level::RECEPTION);
    });
    let word = rig.word(5);
    let add = rig.fetch_add(VI, word, 1, 5);
    rig.play(&add);
    rig.run_until(|rig| rig.segment_reader.reads == 1);
    rig.engine.held = true;
    rig.run(300);
    assert_eq!(
        (rig.vi(VI).replies.len(), rig.transmit.flushes.len()),
        (1, 0)
    );
    rig.engine.held = false;
    rig.conclude();
    let ring = rig.vi(VI).setup.receive_ring;
    assert_eq!(rig.transmit.flushes, [ring]);
}

#[test]
fn a_duplicate_gets_its_result_again_and_an_older_one_gets_nothing() {
    let mut rig = atomic_vi(Pace::Erratic);
    rig.start(OTHER_VI, |setup| setup.remote_atomic = true);
    let word = rig.word(10);
    let adds = [(VI, 10), (VI, 11), (OTHER_VI, 12)].map(|(vi, at)| rig.fetch_add(vi, word, 1, at));
    for add in &adds {
        rig.play(add);
        rig.play(add);
    }
    let write = rig.write(VI, 600, None);
    rig.play(&write);
    rig.deliver(&adds[0].packets);
    let mut again = adds[1].clone();
    again.replies[0].aeth.as_mut().unwrap().msn = 3;
    rig.play(&again);
    rig.conclude();

    // The next connection starts just after that PSN, and knows nothing of the result.
    let (vi, mut setup, fresh) = (VI, rig.vi(VI).setup, false);
    setup.receive_psn = rig.vi(VI).psn;
    rig.command(&Token::Start { vi, setup, fresh });
    rig.deliver(&again.packets);
    rig.conclude();
    assert_eq!((rig.value(word), rig.events.count("atomics")), (13, 3));
}

#[test]
fn an_atomic_beyond_a_gap_gets_a_nak_and_is_not_run() {
    let mut rig = atomic_vi(Pace::Erratic);
    let word = rig.word(0);
    let [lost, early] = [0, 1].map(|original| rig.fetch_add(VI, word, 1, original));
    let nak = Frame::acknowledge(VI, lost.packets[0].psn, syndrome::SEQUENCE_ERROR, 0);
    rig.vi(VI).replies.push_back(nak);
    rig.deliver(&early.packets);
    rig.play(&lost);
    rig.play(&early);
    rig.conclude();
    assert_eq!(rig.value(word), 2);
}

#[test]
fn an_atomic_that_is_refused_changes_nothing_and_breaks_its_vi() {
    type Flaw = fn(&mut Rig, &mut AtomicEth);
    let refused = (syndrome::ACCESS_ERROR, fault::ATOMIC_PROTECTION);
    let flaws: [(Flaw, (u8, u8)); 7] = [
        (
            |_, header| header.address += 4,
            (syndrome::INVALID_REQUEST, fault::INVALID_REQUEST),
        ),
        (|_, header| header.address += 8, refused),
        (|_, header| header.handle ^= 1 << 16, refused),
        (
            |rig, header| {
                let short = rig.host.allocate(Domain::of(VI), 7, 0);
                (header.address, header.handle) = (short.address, short.handle);
            },
            refused,
        ),
        (
            |rig, header| {
                rig.host
                    .area(header.handle)
                    .rights
                    .retain(|it| *it != Access::RemoteAtomic)
            },
            refused,
        ),
        (
            |rig, _| {
                let mut setup = rig.vi(VI).setup;
                setup.remote_atomic = false;
                rig.command(&Token::Update { vi: VI, setup });
            },
            refused,
        ),
        (
            |rig, header| rig.host.area(header.handle).unreadable = true,
            (syndrome::OPERATIONAL_ERROR, fault::ATOMIC_PROTECTION),
        ),
    ];
    for (flaw, (syndrome, fault)) in flaws {
        let mut rig = atomic_vi(Pace::Erratic);
        let word = rig.word(7);
        let mut bad = rig.fetch_add(VI, word, 1, 7);
        let good = bad.packets.clone();
        flaw(&mut rig, header(&mut bad));
        bad.replies = vec![Frame::acknowledge(VI, good[0].psn, syndrome, 0)];
        bad.effect.finished = Some(Finished {
            vi: VI,
            fault,
            ..Finished::default()
        });
        rig.play(&bad);
        rig.deliver(&good);
        rig.conclude();
        assert_eq!((rig.value(word), rig.events.count("atomics")), (7, 0));
    }
}
