//! A bad handle, range, tag or alignment gives the VIPL error, and touches no memory.

use viaduct_abi::counters::counter;

use super::*;

static READ_ONLY: Descriptor = Descriptor {
    next: 0,
    next_handle: MemoryHandle(0),
    segment_count: 0,
    control: 0,
    reserved: 0,
    immediate: 0,
    length: 0,
    status: 0xAA,
    segments: [Segment {
        address: 0,
        handle: MemoryHandle(0),
        length: 0,
    }; 2],
};

#[test]
fn attributes_sizes_and_addresses_out_of_range_are_refused() {
    on_one_node(|_| unsafe {
        let nic = open();
        let card = output(|card| VipQueryNic(nic, card)).unwrap();
        let level = |reliability| {
            (
                ViAttributes {
                    reliability,
                    ..ATTRIBUTES
                },
                Return::InvalidReliabilityLevel,
            )
        };
        let size = |max_transfer| {
            (
                ViAttributes {
                    max_transfer,
                    ..ATTRIBUTES
                },
                Return::InvalidMtu,
            )
        };
        let levels = [0, 3, 7, 8].map(level);
        let sizes = [0, card.max_transfer + 1, (1 << 32) + 64].map(size);
        let qos = (
            ViAttributes {
                qos: 1,
                ..ATTRIBUTES
            },
            Return::InvalidQos,
        );
        for (attributes, code) in levels.into_iter().chain(sizes).chain([qos]) {
            assert_eq!(
                create_vi(nic, attributes, Handle::NULL),
                Err(code),
                "{attributes:?}"
            );
        }
        assert_eq!(create_cq(nic, 0), Err(Return::InvalidParameter));
        assert_eq!(
            create_cq(nic, card.max_cq_entries + 1),
            Err(Return::ErrorResource)
        );
        assert!(create_cq(nic, card.max_cq_entries).is_ok());

        let vi = create_vi(nic, size(card.max_transfer).0, Handle::NULL).unwrap();
        let ask = |mut remote: Address, timeout| {
            output(|peer| {
                VipConnectRequest(
                    vi,
                    Address::new(&[], &[]).pointer(),
                    remote.pointer(),
                    timeout,
                    peer,
                )
            })
        };
        let seeking = |length: u16| Address::of(nic, 1, &vec![1; length.into()]);
        assert_eq!(
            ask(seeking(card.max_discriminator), 1),
            Err(Return::NoMatch)
        );
        assert_eq!(
            ask(seeking(card.max_discriminator + 1), 1),
            Err(Return::InvalidParameter)
        );
        assert_eq!(ask(seeking(1), 0), Err(Return::InvalidParameter));
        assert_eq!(
            ask(Address::new(&[10, 0], b"x"), 1),
            Err(Return::InvalidParameter)
        );
        assert_eq!(
            ask(Address::new(&[0; 6], b"x"), 1),
            Err(Return::NotReachable)
        );
        VipCloseNic(nic);
    });
}

#[test]
fn only_memory_that_exists_and_allows_the_access_is_registered() {
    on_one_node(|_| unsafe {
        let nic = open();
        let arena = arena(nic, Handle::NULL);
        let start = arena.pointer() as usize;
        for (address, length) in [
            (start, 0),
            (0, 8),
            (8, 8),
            (start, 1 << 46),
            (start, usize::MAX),
            (usize::MAX, 1),
        ] {
            let registered = register(nic, address as *const u8, length, Handle::NULL);
            assert_eq!(
                registered,
                Err(Return::InvalidParameter),
                "{address:#x} {length:#x}"
            );
        }
        let written = MemoryAttributes {
            remote_write: 1,
            ..MemoryAttributes::default()
        };
        let constant = (&raw const READ_ONLY).cast();
        let registered = output(|handle| VipRegisterMem(nic, constant, 64, &written, handle));
        assert_eq!(registered, Err(Return::InvalidParameter));
        let inside = arena.pointer().add(1);
        assert_eq!(
            VipDeregisterMem(nic, inside, arena.handle),
            Return::InvalidParameter
        );
        let twice = [(); 2].map(|()| VipDeregisterMem(nic, arena.pointer(), arena.handle));
        assert_eq!(twice, [Return::Success, Return::InvalidParameter]);
        VipCloseNic(nic);
    });
}

#[test]
fn a_misplaced_descriptor_is_refused_and_not_touched() {
    on_two_nodes(|context| unsafe {
        let nic = open();
        let (arena, vi) = (
            arena(nic, Handle::NULL),
            create_vi(nic, ATTRIBUTES, Handle::NULL).unwrap(),
        );
        connect(context, nic, vi);
        let descriptor = arena.place(Descriptor {
            segment_count: 1,
            ..READ_ONLY
        });
        let part = |length, tag| register(nic, descriptor.cast(), length, tag).unwrap();
        let [_default, other_tag] = [(); 2].map(|()| create_tag(nic));
        let stale = part(64, Handle::NULL);
        VipDeregisterMem(nic, descriptor.cast(), stale);
        let constant = (&raw const READ_ONLY).cast_mut();
        let cases = [
            (descriptor, MemoryHandle(0)),
            (descriptor, MemoryHandle(u32::MAX)),
            (descriptor, stale),
            (descriptor, part(64, other_tag)),
            (descriptor, part(31, Handle::NULL)),
            (descriptor, part(47, Handle::NULL)),
            (descriptor.byte_add(8), arena.handle),
            (descriptor.wrapping_sub(1), arena.handle),
            (descriptor.wrapping_byte_add(Arena::BYTES), arena.handle),
            (std::ptr::dangling_mut(), arena.handle),
            (
                constant,
                register(nic, constant.cast(), 64, Handle::NULL).unwrap(),
            ),
        ];
        let whole = Segment::new(arena.pointer(), arena.handle, Arena::BYTES as u32);
        let before = contents(whole);
        for (index, (descriptor, handle)) in cases.into_iter().enumerate() {
            let codes = [VipPostSend, VipPostRecv].map(|post| post(vi, descriptor, handle));
            assert_eq!(codes, [Return::InvalidParameter; 2], "case {index}");
        }
        context.sleep_ns(5000);
        assert!(contents(whole) == before);
        assert_eq!(query(vi), Ok((ViState::Connected, ATTRIBUTES, [1, 1])));
        context.barrier();
        VipCloseNic(nic);
    });
}

/// The payloads are short enough to be copied into the entry, were they allowed.
#[test]
fn the_card_refuses_a_faulty_send_and_nothing_reaches_the_peer() {
    on_two_nodes(|context| unsafe {
        let nic = open();
        let (arena, vi) = (
            arena(nic, Handle::NULL),
            create_vi(nic, ATTRIBUTES, Handle::NULL).unwrap(),
        );
        let [_default, other_tag] = [(); 2].map(|()| create_tag(nic));
        let secret = arena.buffer(b"a secret");
        let part = |length, tag| register(nic, secret.address as *const u8, length, tag).unwrap();
        let stale = part(8, Handle::NULL);
        VipDeregisterMem(nic, secret.address as *const u8, stale);
        let forbidden = [
            Segment {
                handle: stale,
                ..secret
            },
            Segment {
                handle: MemoryHandle(0),
                ..secret
            },
            Segment {
                handle: part(8, other_tag),
                ..secret
            },
            Segment {
                handle: part(7, Handle::NULL),
                ..secret
            },
            Segment {
                address: 8,
                ..secret
            },
            Segment {
                address: u64::MAX - 3,
                ..secret
            },
        ];
        let good = Descriptor::send(&[secret]);
        let cases = forbidden.map(|buffer| (Descriptor::send(&[buffer]), status::PROTECTION_ERROR));
        let cases = cases.into_iter().chain([
            (
                Descriptor {
                    reserved: 1,
                    ..good
                },
                status::FORMAT_ERROR,
            ),
            (
                Descriptor {
                    control: 0x10,
                    ..good
                },
                status::FORMAT_ERROR,
            ),
            (Descriptor { control: 3, ..good }, status::FORMAT_ERROR),
            (
                Descriptor {
                    control: 1,
                    segment_count: 0,
                    length: 0,
                    ..good
                },
                status::FORMAT_ERROR,
            ),
            (
                Descriptor {
                    segment_count: u16::MAX,
                    ..good
                },
                status::FORMAT_ERROR,
            ),
            (Descriptor { length: 7, ..good }, status::LENGTH_ERROR),
        ]);
        for (index, (faulty, error)) in cases.enumerate() {
            let room = arena.buffer(&[0; 8]);
            let receive = arena.place(Descriptor::receive(&[room]));
            VipPostRecv(vi, receive, arena.handle);
            connect(context, nic, vi);
            if context.node() == 0 {
                let send = arena.place(faulty);
                assert_eq!(VipPostSend(vi, send, arena.handle), Return::Success);
                assert_eq!(
                    taken(|out| VipSendWait(vi, PATIENCE, out)),
                    (Return::DescriptorError, send)
                );
                assert_eq!(
                    read(send).status & status::ERROR_MASK,
                    error,
                    "case {index}"
                );
            }
            assert_eq!(
                taken(|out| VipRecvWait(vi, PATIENCE, out)),
                (Return::DescriptorError, receive)
            );
            assert_eq!(
                (query(vi).unwrap().0, contents(room)),
                (ViState::Error, vec![0; 8])
            );
            VipDisconnect(vi);
        }
        assert!(context.counter(0, counter::PROTECTION_FAULTS) >= forbidden.len() as u64);
        VipCloseNic(nic);
    });
}
