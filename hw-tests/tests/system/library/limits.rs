//! Each limit that the card reports can be reached, and one more is refused.

use memmap2::{MmapMut, MmapOptions};
use viaduct_sim::Channel;

use super::*;

/// Makes things until that is refused for want of room.
fn all<T>(make: impl Fn() -> Result<T, Error>) -> Vec<T> {
    let made = Vec::from_iter(std::iter::from_fn(|| make().ok()));
    assert_eq!(make().err(), Some(Error::Exhausted));
    made
}

/// Pages that cost nothing until they are touched.
fn sparse(bytes: usize) -> MmapMut {
    MmapOptions::new()
        .len(bytes)
        .no_reserve_swap()
        .map_anon()
        .unwrap()
}

/// The caller keeps the memory until its NIC handle is closed.
fn register(nic: &Nic, memory: &[u8]) -> Result<MemoryHandle, Error> {
    let attributes = MemoryAttributes {
        tag: None,
        remote_write: true,
        remote_read: true,
    };
    // SAFETY: see above; and the card stands still while a task looks at the memory.
    unsafe { nic.register(memory.as_ptr(), memory.len(), &attributes) }
}

#[test]
fn vis_cqs_and_tags() {
    on_one_node(|_| {
        let nic = open();
        let card = *nic.attributes();
        let create_vi = || nic.create_vi(&ViAttributes::default(), None, None);
        let (vis, cqs, tags) = (
            all(create_vi),
            all(|| nic.create_cq(1)),
            all(|| nic.create_tag()),
        );
        assert_eq!(
            [vis.len(), cqs.len(), tags.len()],
            [card.max_vis, card.max_cqs, card.max_tags]
        );
        vis[7].destroy().unwrap();
        cqs[7].destroy().unwrap();
        assert_eq!(
            (all(create_vi).len(), all(|| nic.create_cq(1)).len()),
            (1, 1)
        );
        assert_eq!(cqs[0].resize(card.max_cq_entries), Ok(()));
        assert_eq!(
            cqs[0].resize(card.max_cq_entries + 1),
            Err(Error::Exhausted)
        );
        assert!(matches!(cqs[0].resize(0), Err(Error::InvalidParameter(_))));
    });
}

#[test]
fn regions_of_which_the_last_still_works() {
    static MEMORY: [u8; 100] = [7; 100];
    on_two_nodes(|context| {
        let end = End::new();
        end.receive(100);
        end.connect(context);
        if context.node() == 0 {
            let (start, plain) = (MEMORY.as_ptr(), MemoryAttributes::default());
            // SAFETY: the memory is static.
            let handles = all(|| unsafe { end.nic.register(start, 100, &plain) });
            assert_eq!(1 + handles.len(), end.nic.attributes().max_regions);
            assert!(handles.len() >= 16_384);
            end.send_from(Segment::new(start, handles[handles.len() - 1], 100));
        } else {
            assert_eq!(end.vi.receive_wait(None).map(message), Ok(MEMORY.to_vec()));
        }
        // To clear them all would double the cycles.
        std::mem::forget(end);
    });
}

#[test]
fn registered_bytes() {
    on_one_node(|_| {
        let nic = open();
        let most = nic.attributes().max_registered_bytes as usize;
        let memory = sparse(most + 1);
        assert_eq!(register(&nic, &memory), Err(Error::Exhausted));
        assert!(register(&nic, &memory[..most]).is_ok());
        drop(nic);
    });
}

#[test]
fn a_region_above_4_gib_is_reached_on_both_sides_of_that_mark_and_to_its_last_byte() {
    const MARK: usize = 1 << 32;
    const BYTES: usize = MARK + 10_000;
    const OFFSETS: [usize; 3] = [MARK - 50, MARK + 5000, BYTES - 100];
    let regions = Channel::new();
    on_two_nodes(|context| {
        let mut memory = sparse(BYTES);
        let end = End::exposed(Reliability::Reception);
        let _quiet = errors_of(&end.nic);
        let handle = register(&end.nic, &memory).unwrap();
        end.connect(context);
        if context.node() == 1 {
            regions.send(context, (memory.as_ptr() as u64, handle));
        } else {
            let (start, remote) = regions.receive(context);
            for (byte, offset) in (1..).zip(OFFSETS) {
                memory[offset..][..100].fill(byte);
                let source = Segment::new(&memory[offset], handle, 100);
                end.post(Descriptor::rdma_write(
                    start + offset as u64,
                    remote,
                    &[source],
                ));
                end.vi.send_wait(PATIENCE).unwrap();
            }
            let source = end.arena.buffer(&[9; 100]);
            let past = end.post(Descriptor::rdma_write(
                start + BYTES as u64 - 99,
                remote,
                &[source],
            ));
            let refused = status::DONE | status::RDMA_PROTECTION_ERROR | status::OP_RDMA_WRITE;
            assert_eq!(end.vi.send_wait(PATIENCE), failure(past, refused));
        }
        context.barrier();
        for (byte, offset) in (1..).zip(OFFSETS) {
            assert_eq!(memory[offset..][..100], [byte; 100]);
        }
        assert!(memory[..10_000].iter().all(|byte| *byte == 0));
    });
}

#[test]
fn the_longest_message_in_the_most_segments() {
    on_two_nodes(|context| {
        let mut memory = sparse((16 << 20) + 1);
        let end = End::new();
        let (bytes, count) = (
            end.nic.attributes().max_transfer as usize,
            end.nic.attributes().max_segments,
        );
        assert_eq!((bytes, count), (16 << 20, 252));
        let mut expected = vec![0; bytes];
        fastrand::Rng::with_seed(context.seed()).fill(&mut expected);
        let handle = register(&end.nic, &memory).unwrap();
        let cut = |memory: &[u8], count| {
            let pieces = memory.chunks(memory.len().div_ceil(count));
            let pieces = Vec::from_iter(
                pieces.map(|piece| Segment::new(piece.as_ptr(), handle, piece.len() as u32)),
            );
            assert_eq!(pieces.len(), count);
            let place = end.arena.allocate(size_of::<Descriptor<253>>());
            // SAFETY: the range has just been set aside, and is aligned.
            unsafe {
                place
                    .cast::<Descriptor<253>>()
                    .write(Descriptor::send(&pieces))
            };
            place.cast::<Descriptor>()
        };
        if context.node() == 1 {
            let receive = cut(&memory, count);
            // SAFETY: the memory outlasts the NIC handle.
            unsafe { end.vi.post_receive(receive, end.arena.handle) }.unwrap();
            end.connect(context);
            assert_eq!(end.vi.receive_wait(None), Ok(receive));
            assert!(read(receive).length as usize == bytes && memory[..bytes] == expected);
            context.barrier();
            end.vi.disconnect().unwrap();
            end.connect(context);
            return context.barrier();
        }
        memory[..bytes].copy_from_slice(&expected);
        let error_of = |send| {
            // SAFETY: as above.
            unsafe { end.vi.post_send(send, end.arena.handle) }.unwrap();
            let _ = end.vi.send_wait(None);
            read(send).status ^ status::DONE
        };
        end.connect(context);
        assert_eq!(error_of(cut(&memory[..bytes], count)), 0);
        assert_eq!(error_of(cut(&memory, 1)), status::LENGTH_ERROR);
        context.barrier();
        end.vi.disconnect().unwrap();
        end.connect(context);
        assert_eq!(
            error_of(cut(&memory[..count + 1], count + 1)),
            status::FORMAT_ERROR
        );
        context.barrier();
    });
}

#[test]
fn discriminators() {
    on_two_nodes(|context| {
        let end = End::new();
        let longest = Vec::from_iter(0..end.nic.attributes().max_discriminator as u8);
        let (longer, host) = (
            [&longest[..], &[0]].concat(),
            end.nic.host_by_name("node1").unwrap(),
        );
        assert!(longest.len() >= 16);
        let refusals = [
            end.nic.connect_wait(&longer, PATIENCE).err(),
            end.vi.connect(&longer, host, b"", PATIENCE).err(),
            end.vi.connect(b"", host, &longer, PATIENCE).err(),
            end.vi.peer_request(&longer, host, b"", PATIENCE).err(),
            end.vi.peer_request(b"", host, &longer, PATIENCE).err(),
        ];
        assert!(
            refusals
                .iter()
                .all(|each| matches!(each, Some(Error::InvalidParameter(_))))
        );
        if context.node() == 1 {
            let request = end.nic.connect_wait(&longest, PATIENCE).unwrap();
            assert_eq!(request.discriminator, longest);
            return request.accept(&end.vi).unwrap();
        }
        context.sleep_ns(SETTLE_NS);
        let nearly = [&longest[..longest.len() - 1], &[0xFF]].concat();
        assert_eq!(
            end.vi.connect(b"", host, &nearly, PATIENCE),
            Err(Error::NoMatch)
        );
        end.vi.connect(&longest, host, &longest, PATIENCE).unwrap();
    });
}
