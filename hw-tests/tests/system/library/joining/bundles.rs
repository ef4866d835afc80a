//! Bundles that connect by handshake.

use viaduct_boards::AS02MC04;
use viaduct_driver::protocol::Call;

use super::*;
use crate::library::spy::{ask, open_watched, usage};

/// On the board whose VIs are soonest used up.
fn on_small_cards(program: impl Fn(&Context) + Sync) {
    let config = Config {
        board: AS02MC04,
        ..Config::default()
    };
    run(config, program);
}

fn twins(context: &Context, indices: &[usize]) -> Vec<(usize, Partner)> {
    indices.iter().map(|index| twin(context, *index)).collect()
}

#[test]
fn each_member_finds_its_own_partner_whichever_side_calls_first() {
    on_two_nodes(|context| {
        let mut end = End::new();
        let bundle = end.bundle(40).unwrap();
        let mut indices = Vec::from_iter((0..40).filter(|index| *index != 7));
        fastrand::Rng::with_seed(context.seed() + context.node() as u64).shuffle(&mut indices);
        for late in [Some(0), Some(1), None] {
            context.sleep_ns(u64::from(late == Some(context.node())) * 400_000);
            let outcomes = bundle.connect(twins(context, &indices), PATIENCE).unwrap();
            assert_eq!(
                (outcomes.check(), outcomes.connected().count()),
                (Ok(()), 39)
            );
            assert_eq!((outcomes.get(7), state(&bundle[7])), (None, ViState::Idle));
            end.greet(context, &bundle, &indices);
            bundle.disconnect().unwrap();
            assert!(bundle.iter().all(|vi| state(vi) == ViState::Idle));
            context.barrier();
        }
        assert_eq!(bundle.index_of(bundle[23].id()), Some(23));
        assert_eq!(bundle.index_of(end.another_vi().id()), None);
    });
}

#[test]
fn members_whose_peers_are_absent_late_or_unlike_are_named_and_the_rest_work() {
    on_two_nodes(|context| {
        let mut end = End::new();
        let bundle = end.bundle(8).unwrap();
        let (node, usual) = (context.node(), ViAttributes::default());
        let reliability = [Reliability::Delivery, Reliability::Reception][node];
        (bundle[3].set_attributes(&ViAttributes {
            reliability,
            ..usual
        }))
        .unwrap();
        let kept = end.using(&bundle[1]).receive(8);

        let mut partners = twins(context, &[0, 1, 2, 3, 4, 5, 6, 7]);
        partners[1].1.host = ABSENT;
        partners[4].1.host = Ipv4Addr::BROADCAST;
        partners[5].1.own = vec![0; 21];
        // Each node asks for one that the other leaves out.
        partners.remove(6 + node);
        let outcomes = bundle
            .connect(partners, Some(Duration::from_secs(3)))
            .unwrap();
        assert_eq!(Vec::from_iter(outcomes.connected()), [0, 2]);
        assert_eq!(outcomes.check(), Err(Error::Unreachable));
        assert_eq!(outcomes.get(3), Some(Err(Error::InvalidReliability)));
        assert_eq!(outcomes.get(4), Some(Err(Error::Unreachable)));
        is_invalid(outcomes.get(5).unwrap(), "discriminator");
        assert_eq!(outcomes.get(7 - node), Some(Err(Error::Timeout)));
        end.greet(context, &bundle, &[0, 2]);

        bundle[3].set_attributes(&usual).unwrap();
        let again = Vec::from_iter(outcomes.failed().map(|(index, _)| index).chain([6 + node]));
        let outcomes = bundle.connect(twins(context, &again), PATIENCE).unwrap();
        assert_eq!(outcomes.check(), Ok(()));
        end.greet(context, &bundle, &[0, 2, 3, 4, 5, 6, 7]);
        end.using(&bundle[1]).send(b"kept");
        assert_eq!(bundle[1].receive_wait(PATIENCE), Ok(kept));
        context.barrier();
    });
}

#[test]
fn a_thread_that_waits_for_a_large_bundle_slows_no_call_of_another() {
    let handover = viaduct_sim::Channel::new();
    let mut run = viaduct_sim::Stepped::new(Config::default()).unwrap();
    run.spawn(0, |context| {
        let nic = std::sync::Arc::new(Nic::open("/dev/via_eth0").unwrap());
        let (attributes, options) = (ViAttributes::default(), ViOptions::new().send_depth(4));
        let bundle = (nic.create_bundle(100, &attributes, &options, None, None)).unwrap();
        handover.send(context, nic.clone());
        let absent = |index: usize| (index, Partner::new(index.to_string(), ABSENT, ""));
        let outcomes = bundle.connect((0..100).map(absent), MILLISECOND).unwrap();
        assert_eq!(outcomes.connected().count(), 0);
    });
    run.spawn(0, |context| {
        let nic = handover.receive(context);
        context.sleep_ns(300_000);
        for _ in 0..10 {
            let start = context.now_ns();
            let cq = nic.create_cq(16).unwrap();
            cq.destroy().unwrap();
            assert!(context.now_ns() - start < 20_000);
        }
    });
    run.run().unwrap();
}

#[test]
fn a_call_with_a_wrong_index_begins_nothing() {
    on_one_node(|context| {
        let end = End::new();
        let bundle = end.bundle(3).unwrap();
        is_invalid(bundle.connect(twins(context, &[0, 3]), None), "no member");
        is_invalid(bundle.connect(twins(context, &[0, 1, 0]), None), "twice");
        is_invalid(
            bundle.connect(twins(context, &[0]), Some(Duration::ZERO)),
            "time-out",
        );
        is_invalid(bundle.replace(3), "no member");
        assert!(bundle.iter().all(|vi| state(vi) == ViState::Idle));
        assert_eq!(bundle[0].destroy(), Err(Error::InUse));

        let empty = end.bundle(0).unwrap();
        assert_eq!(empty.connect([], None).unwrap().check(), Ok(()));
        assert_eq!((empty.disconnect(), empty.destroy()), (Ok(()), Ok(())));
    });
}

#[test]
fn a_reservation_that_cannot_be_met_takes_nothing() {
    on_small_cards(|context| {
        if context.node() == 1 {
            return;
        }
        let observer = viaduct_driver::runtime::open().unwrap();
        let (nic, record) = open_watched();
        let end = End::on(nic, None);
        let (all, before) = (end.nic.attributes().max_vis, ask(&*observer, Call::Usage));
        // The end has one VI already.
        for count in [all, all + 1, usize::MAX] {
            assert_eq!(end.bundle(count).unwrap_err(), Error::Exhausted);
            assert_eq!(ask(&*observer, Call::Usage), before);
        }
        record.lock().unwrap().cannot_pin = true;
        assert!(matches!(end.bundle(all - 1), Err(Error::Pin(_))));
        assert_eq!(ask(&*observer, Call::Usage), before);
        record.lock().unwrap().cannot_pin = false;
        assert_eq!(end.bundle(all - 1).unwrap().len(), all - 1);
        assert_eq!(ask(&*observer, Call::Usage), before);
    });
}

#[test]
fn a_member_is_replaced_in_its_place_on_a_full_card() {
    on_small_cards(|context| {
        let (mut end, cq) = with_cq(16);
        let (events, usual) = (
            end.nic.create_event_queue().unwrap(),
            ViAttributes::default(),
        );
        let bundle = (end.nic)
            .create_bundle(3, &usual, &ViOptions::new(), None, Some(&cq))
            .unwrap();
        let _rest = end.bundle(end.nic.attributes().max_vis - 4).unwrap();
        assert_eq!(end.bundle(1).unwrap_err(), Error::Exhausted);

        let changed = ViAttributes {
            max_transfer: 64,
            ..usual
        };
        bundle[1].set_attributes(&changed).unwrap();
        bundle[1].watch(&events, 0).unwrap();
        let mut held = Vec::from([(); 2].map(|()| end.using(&bundle[1]).receive(8)));
        let outcomes = bundle.connect(twins(context, &[0, 1, 2]), PATIENCE);
        outcomes.unwrap().check().unwrap();
        held.insert(0, end.send(b"old"));
        // Node 1 replaces a member that is in the Error state, with an event waiting.
        context.sleep_ns(SETTLE_NS * (1 + context.node() as u64));
        assert_eq!(bundle.replace(1), Ok(held.clone()));
        assert_eq!(read(held[2]).status, FLUSHED_RECEIVE);

        let status = bundle[1].query().unwrap();
        assert_eq!((status.state, status.attributes), (ViState::Idle, usual));
        assert_eq!((status.sends, status.receives, cq.done()), (0, 0, Ok(None)));
        assert!(events.done().unwrap().is_none());
        assert_eq!(state(&bundle[2]), ViState::Connected);

        let receive = end.receive(8);
        let outcomes = bundle.connect(twins(context, &[0, 1]), PATIENCE).unwrap();
        assert_eq!(
            Vec::from_iter(outcomes.failed()),
            [(0, &Error::InvalidState)]
        );
        end.send(b"new");
        assert_eq!(bundle.index_of(cq.wait(PATIENCE).unwrap().vi), Some(1));
        assert_eq!(bundle[1].receive_done(), Ok(Some(receive)));
        assert_eq!(message(receive), b"new");
        context.barrier();
    });
}

#[test]
fn dropping_a_bundle_tells_every_peer_and_frees_all() {
    on_two_nodes(|context| {
        let (mut end, events) = with_events();
        let (before, indices) = (usage(), Vec::from_iter(0..30));
        let bundle = end.bundle(30).unwrap();
        for (index, vi) in (0..).zip(bundle.iter()) {
            vi.watch(&events, index).unwrap();
            end.using(vi).receive(8);
        }
        let outcomes = bundle.connect(twins(context, &indices), PATIENCE);
        outcomes.unwrap().check().unwrap();
        context.barrier();
        if context.node() == 1 {
            let mut heard = Vec::from_iter((0..30).map(|_| next_outcome(&events)));
            heard.sort_by_key(|(index, _)| *index);
            assert!((0..30).map(|index| (index, Ok("disconnected"))).eq(heard));
        }
        drop(bundle);
        is_invalid(end.vi.query(), "destroyed");
        context.barrier();
        context.sleep_ns(SETTLE_NS);
        assert_eq!(usage(), before);
    });
}

#[test]
fn a_bundle_connects_and_closes_while_frames_are_lost() {
    run(lossy(0.05), |context| {
        let mut end = End::new();
        let (bundle, indices) = (end.bundle(50).unwrap(), Vec::from_iter(0..50));
        for _ in 0..2 {
            let outcomes = bundle.connect(twins(context, &indices), LONG);
            assert_eq!(outcomes.unwrap().check(), Ok(()));
            end.greet(context, &bundle, &indices);
            bundle.disconnect().unwrap();
        }
    });
}

#[test]
fn the_members_wait_for_their_peers_together() {
    on_one_node(|context| {
        let end = End::new();
        let (bundle, indices) = (end.bundle(100).unwrap(), Vec::from_iter(0..100));
        let start = context.now_ns();
        let outcomes = bundle
            .connect(twins(context, &indices), MILLISECOND)
            .unwrap();
        assert!((1_000_000..2_000_000).contains(&(context.now_ns() - start)));
        assert!(
            outcomes
                .failed()
                .map(|(_, error)| error)
                .eq([&Error::Timeout; 100])
        );
    });
}
