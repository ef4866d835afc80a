//! Connection with no handshake.

use viaduct_abi::counters::counter;
use viaduct_abi::wire::header;
use viaduct_sim::{Channel, Frame};
use vipl::raw::ViAddress;

use super::*;

/// Carries addresses between the two nodes, as a launcher would.
#[derive(Default)]
struct Launcher([Channel<Vec<[u8; ViAddress::BYTES]>>; 2]);

impl Launcher {
    fn swap(&self, context: &Context, own: &[ViAddress]) -> Vec<ViAddress> {
        self.0[context.node()].send(context, own.iter().map(ViAddress::to_bytes).collect());
        let theirs = self.0[1 - context.node()].receive(context).into_iter();
        theirs
            .map(|bytes| ViAddress::from_bytes(&bytes).unwrap())
            .collect()
    }
}

/// By both nodes, once both have got this far.
fn frames_sent(context: &Context) -> u64 {
    context.barrier();
    context.sleep_ns(SETTLE_NS);
    let sent = [0, 1].map(|node| context.counter(node, counter::TX_FRAMES));
    context.barrier();
    sent[0] + sent[1]
}

#[test]
fn a_bundle_is_connected_and_closed_with_no_frame_sent() {
    let launcher = Launcher::default();
    on_two_nodes(|context| {
        let mut end = End::new();
        let (bundle, indices) = (end.bundle(30).unwrap(), Vec::from_iter(0..30));
        let mut sent = frames_sent(context);
        for _ in 0..2 {
            let theirs = launcher.swap(context, &bundle.addresses().unwrap());
            let outcomes = bundle.connect_direct(theirs.into_iter().enumerate());
            assert_eq!(outcomes.unwrap().check(), Ok(()));
            assert_eq!(bundle.addresses(), Err(Error::InvalidState));
            assert_eq!(frames_sent(context), sent);

            end.greet(context, &bundle, &indices);
            sent = frames_sent(context);
            assert!(sent >= 2 * 30);
            bundle.disconnect().unwrap();
        }
        assert_eq!(frames_sent(context), sent);
    });
}

#[test]
fn the_values_that_verbs_exchanges_are_enough_and_are_those_on_the_wire() {
    let launcher = Launcher::default();
    on_two_nodes(|context| {
        let end = End::new();
        let own = end.vi.address().unwrap();
        assert_eq!(
            (own.host, own.mtu),
            (host(context.node()), end.nic.attributes().mtu)
        );
        assert_eq!(end.vi.address(), Ok(own));
        let theirs = launcher.swap(context, &[own])[0];
        let plain = ViAddress::from_gid(theirs.gid(), theirs.qpn, theirs.psn, 256).unwrap();
        let receive = end.receive(600);
        (end.vi.connect_direct_with(&plain, Duration::from_millis(1))).unwrap();
        context.barrier();
        if context.node() == 1 {
            assert_eq!(end.vi.receive_wait(PATIENCE), Ok(receive));
            assert_eq!(message(receive), [7; 600]);
            return context.barrier();
        }
        let packets = Notes::new();
        let note = packets.writer();
        let watch = move |_, frame: Frame| {
            let bth = &frame.bytes[header::BTH..];
            let field = |at: usize| u32::from_be_bytes([0, bth[at], bth[at + 1], bth[at + 2]]);
            // ARP's replies may still be on their way. The first three opcodes are a reliable Send's.
            if frame.bytes[12..14] == [8, 0] && bth[0] < 3 {
                note((field(5), field(9)));
            }
            vec![frame]
        };
        context.with_cluster(|cluster| cluster.intercept(watch));
        end.send(&[7; 600]);
        end.vi.send_wait(PATIENCE).unwrap();
        let expected = [0, 1, 2].map(|packet| (theirs.qpn, (own.psn + packet) % (1 << 24)));
        assert_eq!(packets.take(context), expected);
        context.barrier();
    });
}

#[test]
fn a_wrong_address_fails_its_own_member_only() {
    let launcher = Launcher::default();
    on_two_nodes(|context| {
        let mut end = End::new();
        let bundle = end.bundle(5).unwrap();
        let mut theirs = launcher.swap(context, &bundle.addresses().unwrap());
        let right = theirs.clone();
        (theirs[0].host, theirs[0].mac) = (ABSENT, None);
        theirs[1].mtu = 1500;
        theirs[2].qpn = 1;
        let outcomes = bundle
            .connect_direct(theirs.into_iter().enumerate())
            .unwrap();
        assert_eq!(outcomes.get(0), Some(Err(Error::Unreachable)));
        is_invalid(outcomes.get(1).unwrap(), "MTU");
        is_invalid(outcomes.get(2).unwrap(), "queue pair");
        end.greet(context, &bundle, &[3, 4]);

        is_invalid(
            bundle[1].connect_direct_with(&right[1], Duration::from_secs(3)),
            "2 s",
        );
        assert_eq!(
            bundle[3].connect_direct(&right[3]),
            Err(Error::InvalidState)
        );
        // An attempt that failed has not spent the member's address.
        (0..3).for_each(|index| bundle[index].connect_direct(&right[index]).unwrap());
        end.greet(context, &bundle, &[0, 1, 2]);
    });
}

#[test]
fn messages_arrive_under_loss_and_a_peer_that_left_breaks_the_next_send() {
    let launcher = Launcher::default();
    run(lossy(0.05), |context| {
        let (mut end, events) = with_events();
        let bundle = end.bundle(20).unwrap();
        bundle[0].watch(&events, 5).unwrap();
        let theirs = launcher.swap(context, &bundle.addresses().unwrap());
        let outcomes = bundle.connect_direct(theirs.into_iter().enumerate());
        assert_eq!(outcomes.unwrap().check(), Ok(()));
        end.greet(context, &bundle, &Vec::from_iter(0..20));

        if context.node() == 1 {
            bundle.disconnect().unwrap();
        }
        context.barrier();
        if context.node() == 0 {
            assert_eq!(events.wait(MILLISECOND).unwrap_err(), Error::Timeout);
            end.using(&bundle[0]).send(b"anyone?");
            assert_eq!(next_outcome(&events), (5, Ok("broken")));
        }
        context.barrier();
    });
}
