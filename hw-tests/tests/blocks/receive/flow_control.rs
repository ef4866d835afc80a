//! VIs that refuse a message for want of a receive, and take it when it comes again.

use viaduct_abi::commands::{ViSetup, level};
use viaduct_abi::wire::syndrome;

use super::exchange::Exchange;
use super::rig::Rig;
use super::stock::pooled;
use super::{OTHER_VI, VI};
use crate::neighbours::{Frame, Pace, Token, psn_after, snapshot};

const POOL: u8 = 5;

/// What a VI has, and where its receives are posted.
#[derive(Clone, Copy)]
enum Kind {
    Queue,
    Pool,
    BothToQueue,
    BothToPool,
}

const KINDS: [Kind; 4] = [Kind::Queue, Kind::Pool, Kind::BothToQueue, Kind::BothToPool];

impl Kind {
    fn rig(self, pace: Pace, adjust: fn(&mut ViSetup)) -> Rig {
        let mut rig = Rig::new(pace);
        rig.start_pool(POOL, 4);
        rig.start(VI, |setup| {
            (setup.flow_control, setup.remote_atomic) = (true, true);
            if !matches!(self, Self::Queue) {
                pooled(POOL, !matches!(self, Self::Pool))(setup);
            }
            adjust(setup);
        });
        rig
    }

    /// Posts a receive, and waits until the card has heard of it, if it is told.
    fn post(self, rig: &mut Rig, rings: bool) {
        match (self, rings) {
            (Self::Pool | Self::BothToPool, true) => rig.supply(POOL, 1, &[600]),
            (Self::Pool | Self::BothToPool, false) => rig.post_buffer(POOL, &[600], |_| ()),
            _ => {
                rig.post_own(VI, 1, &[600]);
                rings.then(|| rig.ring(VI));
            }
        }
        rig.rest();
    }
}

fn packets_of(exchanges: &[Exchange]) -> Vec<Frame> {
    exchanges.iter().flat_map(|it| it.packets.clone()).collect()
}

/// Delivers packets that must draw one reply and no more: an RNR NAK for `psn`.
#[track_caller]
fn deliver_refused(rig: &mut Rig, packets: &[Frame], psn: u32, msn: u32) {
    let nak = Frame::acknowledge(VI, psn, syndrome::NOT_READY, msn);
    rig.vi(VI).replies.push_back(nak);
    rig.deliver(packets);
    rig.conclude();
    rig.command(&Token::Inspect { vi: VI });
    let found = snapshot(&rig.bench);
    assert_eq!((found.receive_psn, found.receiving), (psn, true));
}

#[test]
fn nothing_behind_a_refused_send_is_carried_out_or_acknowledged_until_it_comes_again() {
    for (kind, pace) in KINDS
        .into_iter()
        .flat_map(|it| [(it, Pace::Brisk), (it, Pace::Erratic)])
    {
        let mut rig = kind.rig(pace, |_| ());
        kind.post(&mut rig, false);
        let earlier = rig.stock_send(VI, 8, None);
        rig.play(&earlier);
        let word = rig.word(40);
        let exchanges = [
            rig.stock_send(VI, 600, None),
            rig.write(VI, 600, None),
            rig.read(VI, 600),
            rig.fetch_add(VI, word, 2, 40),
            rig.stock_send(VI, 8, Some(1)),
        ];
        let (packets, target) = (packets_of(&exchanges), &exchanges[1].effect.regions);
        let before = rig.host.gather(target);
        let beyond_a_gap = [&packets[..4], &packets[5..]].concat();
        for attempt in [&packets, &beyond_a_gap, &packets] {
            deliver_refused(&mut rig, attempt, packets[0].psn, 1);
        }
        assert_eq!((rig.host.gather(target), rig.value(word)), (before, 40));
        assert_eq!(rig.events.count("rx_no_receive"), 3);

        (0..2).for_each(|_| kind.post(&mut rig, true));
        exchanges.iter().for_each(|it| rig.play(it));
        assert_eq!((rig.destinations().len(), rig.value(word)), (3, 42));
    }
}

#[test]
fn a_write_is_refused_at_its_last_packet_and_goes_on_from_there() {
    for (kind, length) in KINDS.into_iter().flat_map(|it| [(it, 8), (it, 600)]) {
        let mut rig = kind.rig(Pace::Erratic, |_| ());
        let exchanges = [rig.stock_write(VI, length, 3), rig.write(VI, 300, None)];
        let (packets, last) = (packets_of(&exchanges), exchanges[0].packets.len() - 1);
        deliver_refused(&mut rig, &packets, packets[last].psn, 0);
        deliver_refused(&mut rig, &packets[last..], packets[last].psn, 0);
        kind.post(&mut rig, true);
        exchanges.iter().for_each(|it| rig.expect(it));
        rig.deliver(&packets[last..]);
        assert_eq!(rig.destinations().len(), 1);
    }
}

/// The NAK was lost, so the peer goes back further.
#[test]
fn a_duplicate_is_never_acknowledged_beyond_the_refused_packet() {
    for kind in KINDS {
        let mut rig = kind.rig(Pace::Brisk, |_| ());
        let write = rig.write(VI, 8, None);
        rig.play(&write);
        let sends = [(); 3].map(|()| rig.stock_send(VI, 8, None));
        let psn = sends[0].packets[0].psn;
        let packets = [packets_of(&sends), write.packets.clone()].concat();
        deliver_refused(&mut rig, &packets, psn, 1);
        let ack = Frame::acknowledge(VI, psn_after(psn, -1), syndrome::ACK, 1);
        rig.vi(VI).replies.push_back(ack);
        deliver_refused(
            &mut rig,
            &[write.packets, packets_of(&sends)].concat(),
            psn,
            1,
        );
    }
}

#[test]
fn retries_wait_for_no_read_and_find_a_receive_that_had_no_doorbell() {
    for (kind, level) in KINDS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut rig = match level {
            true => kind.rig(Pace::Brisk, |setup| setup.level = level::RECEPTION),
            false => kind.rig(Pace::Brisk, |_| ()),
        };
        rig.start(OTHER_VI, |_| ());
        let sends = [(); 3].map(|()| rig.stock_send(VI, 8, None));
        let (packets, psn) = (packets_of(&sends), sends[0].packets[0].psn);
        deliver_refused(&mut rig, &packets, psn, 0);

        let flushes = rig.transmit.flushes.len();
        (rig.ring_reader.held, rig.pool_reader.held) = (true, true);
        for _ in 0..50 {
            let nak = Frame::acknowledge(VI, psn, syndrome::NOT_READY, 0);
            rig.vi(VI).replies.push_back(nak);
            rig.deliver(&packets);
            let write = rig.write(OTHER_VI, 8, None);
            rig.play(&write);
        }
        rig.run_until(|rig| rig.vi(OTHER_VI).replies.is_empty());
        (rig.ring_reader.held, rig.pool_reader.held) = (false, false);
        rig.conclude();
        assert_eq!(rig.transmit.flushes.len(), flushes);

        kind.post(&mut rig, false);
        deliver_refused(&mut rig, &packets, psn, 0);
        rig.expect(&sends[0]);
        deliver_refused(&mut rig, &packets, psn_after(psn, 1), 1);
    }
}

#[test]
fn a_vi_that_stops_while_it_waits_starts_afresh() {
    let mut rig = Kind::Queue.rig(Pace::Brisk, |_| ());
    rig.overheard = Some(Vec::new());
    for wait in 0..40 {
        let sends = [(); 3].map(|()| rig.stock_send(VI, 8, None));
        rig.deliver(&packets_of(&sends));
        rig.run(wait);
        rig.stop(VI);
        assert_eq!(snapshot(&rig.bench).receive_psn, sends[0].packets[0].psn);
        rig.start(VI, |setup| setup.flow_control = true);
        rig.post_own(VI, 1, &[8]);
        let mut send = rig.stock_send(VI, 8, None);
        send.replies.clear();
        rig.play(&send);
        rig.conclude();
    }
}
