//! Changing the attributes of VIs and regions, and management information.

use viaduct_sim::Channel;

use super::*;

#[test]
fn the_level_and_the_longest_message_change_only_while_the_vi_is_idle() {
    on_two_nodes(|context| {
        let end = End::new();
        let _quiet = errors_of(&end.nic);
        let short = ViAttributes {
            reliability: Reliability::Reception,
            max_transfer: 100,
            ..ViAttributes::default()
        };
        let unreliable = ViAttributes {
            reliability: Reliability::Unreliable,
            ..short
        };
        let set = |attributes| end.vi.set_attributes(&attributes);
        assert_eq!(set(short), Ok(()));
        assert_eq!(
            set(ViAttributes {
                remote_read: true,
                ..unreliable
            }),
            Err(Error::InvalidRdmaRead)
        );
        assert_eq!(
            set(ViAttributes {
                max_transfer: 0,
                ..short
            }),
            Err(Error::InvalidTransferSize)
        );
        end.connect(context);
        context.barrier();
        for state in [ViState::Connected, ViState::Error] {
            assert_eq!(set(unreliable), Err(Error::InvalidState));
            assert_eq!(
                set(ViAttributes {
                    max_transfer: 101,
                    ..short
                }),
                Err(Error::InvalidState)
            );
            let now = end.vi.query().unwrap();
            assert_eq!((now.state, now.attributes), (state, short));
            context.barrier();
            if (context.node(), state) == (0, ViState::Connected) {
                let long = end.send(&[0; 101]);
                assert_eq!(
                    end.vi.send_wait(PATIENCE),
                    failure(long, status::DONE | status::LENGTH_ERROR)
                );
            }
            context.sleep_ns(SETTLE_NS);
        }
    });
}

/// The level is unreliable, so that one connection outlasts the refusals.
#[test]
fn the_card_obeys_the_new_rights_and_tag_of_a_connected_vi_and_of_its_region() {
    let targets = Channel::new();
    on_two_nodes(|context| {
        let end = End::exposed(Reliability::Unreliable);
        let _quiet = errors_of(&end.nic);
        let [_default, other] = [(); 2].map(|()| Some(end.nic.create_tag().unwrap()));
        let (usual, target) = (end.vi.query().unwrap().attributes, end.arena.buffer(&[0]));
        end.connect(context);
        let cases = [
            ((None, true), (None, false), false),
            ((None, true), (None, true), true),
            ((None, false), (None, true), false),
            ((other, true), (None, true), false),
            ((other, true), (other, true), true),
            ((None, true), (other, true), false),
        ];
        for (number, (vi, region, lands)) in (1..).zip(cases) {
            if context.node() == 0 {
                let Segment {
                    address, handle, ..
                } = targets.receive(context);
                end.post(Descriptor::rdma_write(
                    address,
                    handle,
                    &[end.arena.buffer(&[number])],
                ));
                continue;
            }
            let vi = ViAttributes {
                tag: vi.0,
                remote_write: vi.1,
                ..usual
            };
            let region = MemoryAttributes {
                tag: region.0,
                remote_write: region.1,
                remote_read: false,
            };
            let (start, handle) = (end.arena.pointer(), end.arena.handle);
            end.vi.set_attributes(&vi).unwrap();
            // SAFETY: arenas are never freed.
            unsafe { end.nic.set_memory_attributes(start, handle, &region) }.unwrap();
            assert_eq!(end.vi.query().unwrap().attributes, vi);
            assert_eq!(end.nic.memory_attributes(start, handle), Ok(region));
            targets.send(context, target);
            context.sleep_ns(SETTLE_NS);
            assert_eq!(contents(target) == [number], lands, "case {number}");
        }
        context.barrier();
    });
}

#[test]
fn a_region_keeps_its_attributes_when_new_ones_are_refused() {
    static CONSTANT: [u8; 8] = *b"constant";
    on_one_node(|_| {
        let (nic, plain, start) = (open(), MemoryAttributes::default(), CONSTANT.as_ptr());
        let [_default, stale] = [(); 2].map(|()| nic.create_tag().unwrap());
        nic.destroy_tag(stale).unwrap();
        // SAFETY: the memory is static, and no peer is connected.
        let handle = unsafe { nic.register(start, 8, &plain) }.unwrap();
        // SAFETY: likewise.
        let set =
            |start, attributes| unsafe { nic.set_memory_attributes(start, handle, &attributes) };
        assert_eq!(
            set(
                start,
                MemoryAttributes {
                    tag: Some(stale),
                    ..plain
                }
            ),
            Err(Error::InvalidTag)
        );
        for refused in [
            set(
                start,
                MemoryAttributes {
                    remote_write: true,
                    ..plain
                },
            ),
            set(start.wrapping_add(1), plain),
        ] {
            assert!(matches!(refused, Err(Error::InvalidParameter(_))));
        }
        assert_eq!(nic.memory_attributes(start, handle), Ok(plain));
    });
}

#[test]
fn management_information_lists_every_node() {
    run(
        Config {
            nodes: 3,
            ..Config::default()
        },
        |_| {
            let nic = open();
            let nodes = ["node0", "node1", "node2"].map(|name| nic.host_by_name(name).unwrap());
            assert_eq!(nic.hosts().unwrap(), nodes);
        },
    );
}
