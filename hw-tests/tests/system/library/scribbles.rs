//! A descriptor or a ring that the program has scribbled on harms that VI alone.

use viaduct_driver::Mapping;

use super::*;

/// Overwrites words, or flips single bits of them, which is more likely to leave them plausible.
fn scribble(random: &mut fastrand::Rng, start: u64, bytes: u64, count: usize) {
    for _ in 0..count {
        let word = (start + random.u64(..bytes / 8) * 8) as *mut u64;
        // SAFETY: the callers' ranges are allocated, and the card stands still while a task runs.
        unsafe {
            word.write_volatile(match random.bool() {
                true => random.u64(..),
                false => word.read_volatile() ^ 1 << random.u32(..64),
            });
        }
    }
}

/// Gives a VI of the watched NIC handle, and the memory of its rings.
fn create_vi(nic: &Nic, record: &Mutex<spy::Record>, attributes: &ViAttributes) -> (Vi, Mapping) {
    let vi = nic.create_vi(attributes, None, None).unwrap();
    (vi, *record.lock().unwrap().mappings.last().unwrap())
}

#[test]
fn another_vi_works_on_through_random_scribbles() {
    const ENTRY_BYTES: u64 = 64;
    const POSTS: u64 = 6;
    on_two_nodes(|context| {
        let (nic, record) = spy::open_watched();
        let mut end = End::on(nic, None);
        let (errors, bystander) = (errors_of(&end.nic), end.vi.clone());
        end.connect(context);
        let [_default, tag] = [(); 2].map(|()| Some(end.nic.create_tag().unwrap()));
        let own = Arena::registered(
            &end.nic,
            &MemoryAttributes {
                tag,
                ..MemoryAttributes::default()
            },
        );
        let mut random = fastrand::Rng::with_seed(context.seed() + context.node() as u64);
        let (buffer, mut harmed) = (own.buffer(&[7; 6000]), 0);
        let (outgoing, incoming) = (
            end.arena.buffer(&[context.node() as u8; 5000]),
            end.arena.allocate(5000),
        );
        for round in 0..90 {
            let attributes = ViAttributes {
                reliability: LEVELS[round % 3],
                tag,
                max_transfer: 65536,
                ..ViAttributes::default()
            };
            let (victim, rings) = create_vi(&end.nic, &record, &attributes);
            end.vi = victim.clone();
            end.connect(context);
            end.vi = bystander.clone();

            let first = own.allocate(0) as u64;
            let half = Segment {
                length: 3000,
                ..buffer
            };
            for _ in 0..POSTS {
                let piece = Segment {
                    length: [8, 3000][random.usize(..2)],
                    ..buffer
                };
                let send = Descriptor::send(&[piece; 2][..random.usize(1..=2)]);
                // SAFETY: arenas are never freed, and the tag keeps the card within this one.
                unsafe {
                    victim
                        .post_receive(own.place(Descriptor::receive(&[half; 2])), own.handle)
                        .unwrap();
                    victim.post_send(own.place(send), own.handle).unwrap();
                }
            }
            let places = [
                (first, 2 * POSTS * 64),
                (rings.address, POSTS * ENTRY_BYTES),
                (rings.address + rings.bytes / 2, POSTS * ENTRY_BYTES),
            ];
            let (start, bytes) = places[round / 3 % 3];
            let count = random.usize(1..12);
            scribble(&mut random, start, bytes, count);

            // SAFETY: the buffer is in an arena, and is not posted.
            unsafe { incoming.write_bytes(0xEE, 5000) };
            end.receive_into(Segment::new(incoming, end.arena.handle, 5000));
            context.barrier();
            end.send_from(outgoing);
            end.vi.send_wait(PATIENCE).unwrap();
            assert!(
                message(end.vi.receive_wait(PATIENCE).unwrap()) == [1 - context.node() as u8; 5000]
            );

            context.sleep_ns(10_000);
            harmed += usize::from(victim.query().unwrap().state == ViState::Error);
            context.barrier();
            victim.disconnect().unwrap();
            for done in [Vi::send_done, Vi::receive_done] {
                (0..POSTS).for_each(|_| assert_ne!(done(&victim), Ok(None)));
            }
            victim.destroy().unwrap();
        }
        assert!(harmed > 10, "only {harmed} scribbles were noticed");
        assert!(
            errors
                .take(context)
                .iter()
                .all(|report| report.vi != Some(bystander.id()))
        );
        assert_eq!(end.state(), ViState::Connected);
        context.barrier();
    });
}

#[test]
fn a_send_ring_that_is_wiped_is_reported_and_its_vi_can_be_connected_again() {
    on_two_nodes(|context| {
        let (nic, record) = spy::open_watched();
        let mut end = End::on(nic, None);
        let (errors, rings);
        (errors, (end.vi, rings)) = (
            errors_of(&end.nic),
            create_vi(&end.nic, &record, &ViAttributes::default()),
        );
        (0..5).for_each(|_| _ = end.receive(0));
        end.connect(context);
        if context.node() == 0 {
            let sends = [b""; 5].map(|bytes| end.send(bytes));
            // SAFETY: the ring is allocated, and the card stands still while a task runs.
            unsafe { (rings.address as *mut u8).write_bytes(0, 5 * 64) };
            assert_eq!(codes(errors.take(context)), [ErrorCode::Catastrophic]);
            assert_eq!(read(sends[4]).status, FLUSHED_SEND);
        }
        context.barrier();
        end.vi.disconnect().unwrap();
        for done in [Vi::send_done, Vi::receive_done] {
            while done(&end.vi) != Err(Error::QueueEmpty) {}
        }
        end.receive(8);
        end.connect(context);
        assert_eq!(end.exchange(b"mended"), b"mended");
        context.barrier();
    });
}

#[test]
fn a_cq_takes_no_scribble_for_an_entry() {
    on_two_nodes(|context| {
        let (nic, record) = spy::open_watched();
        let cq = nic.create_cq(1).unwrap();
        let ring = record.lock().unwrap().mappings[0];
        let end = End::on(nic, Some(&cq));
        let mut random = fastrand::Rng::with_seed(1);
        end.connect(context);
        for _ in 0..20 {
            let noise = Vec::from_iter((0..ring.bytes).map(|_| random.u8(..)));
            // SAFETY: the ring is allocated, and the card stands still while a task runs.
            unsafe { (ring.address as *mut u8).copy_from(noise.as_ptr(), noise.len()) };
            assert_eq!(cq.done(), Ok(None));
            end.receive(0);
            context.barrier();
            end.send(b"");
            (0..2).for_each(|_| assert_eq!(cq.wait(PATIENCE).unwrap().vi, end.vi.id()));
        }
        context.barrier();
    });
}
