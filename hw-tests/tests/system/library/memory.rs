//! Registration, and protection tags.

use memmap2::MmapMut;

use super::*;

static CONSTANT: [u8; 40] = *b"this text lies in a read-only segment...";
static mut VARIABLE: [u8; 40] = [0; 40];

/// Registers memory that the caller keeps until its descriptors are done.
fn segment(nic: &Nic, address: *const u8, length: usize) -> Segment {
    // SAFETY: see above.
    let handle = unsafe { nic.register(address, length, &MemoryAttributes::default()) }.unwrap();
    assert!(handle.0 != 0 && handle.0 != u32::MAX);
    Segment::new(address, handle, length as u32)
}

#[test]
fn heap_stack_static_and_mapped_memory_is_used_where_it_lies() {
    on_two_nodes(|context| {
        let (mut heap, mut stack) = (vec![0_u8; 41], [0_u8; 40]);
        let mut mapped = MmapMut::map_anon(8192).unwrap();
        let end = End::new();
        end.connect(context);
        let places = [
            heap[1..].as_mut_ptr(),
            stack.as_mut_ptr(),
            (&raw mut VARIABLE).cast(),
            mapped[4096 - 13..].as_mut_ptr(),
            mapped[8192 - 40..].as_mut_ptr(),
        ];
        for place in places {
            if context.node() == 0 {
                context.barrier();
                end.send_from(segment(&end.nic, CONSTANT.as_ptr(), 40));
                end.vi.send_wait(PATIENCE).unwrap();
            } else {
                let buffer = segment(&end.nic, place, 40);
                end.receive_into(buffer);
                context.barrier();
                assert_eq!(
                    end.vi.receive_wait(PATIENCE).map(message),
                    Ok(CONSTANT.to_vec())
                );
                end.nic.deregister(place, buffer.handle).unwrap();
            }
        }
    });
}

#[test]
fn read_only_memory_takes_no_receive() {
    on_two_nodes(|context| {
        let frozen = MmapMut::map_anon(4096).unwrap().make_read_only().unwrap();
        let end = End::new();
        let buffer = segment(&end.nic, frozen.as_ptr(), 4096);
        let receive = end.receive_into(buffer);
        end.connect(context);
        if context.node() == 0 {
            end.send(b"overwrite");
        } else {
            let refused = status::DONE | status::PROTECTION_ERROR | status::OP_RECEIVE;
            assert_eq!(end.vi.receive_wait(PATIENCE), failure(receive, refused));
            assert_eq!(contents(buffer), [0; 4096]);
        }
        context.barrier();
    });
}

#[test]
fn churn_reuses_one_slot_and_never_repeats_a_handle() {
    on_one_node(|_| {
        let (nic, arena) = (open(), Arena::new());
        let mut handles = std::collections::HashSet::new();
        for length in (1..Arena::BYTES).step_by(5000) {
            let handle = segment(&nic, arena.pointer(), length).handle;
            assert!(handles.insert(handle));
            nic.deregister(arena.pointer(), handle).unwrap();
            assert!(nic.memory_attributes(arena.pointer(), handle).is_err());
        }
        let slots = handles
            .iter()
            .map(|handle| viaduct_abi::MemoryHandle(handle.0).index());
        assert_eq!(slots.collect::<std::collections::HashSet<_>>().len(), 1);
    });
}

#[test]
fn descriptors_whose_memory_has_gone_are_not_touched() {
    on_one_node(|_| {
        let end = End::new();
        let mut page = MmapMut::map_anon(4096).unwrap();
        let address = page.as_mut_ptr();
        let handle = segment(&end.nic, address, 4096).handle;
        // SAFETY: a page of zeros holds an empty descriptor, and it is deregistered before it goes.
        unsafe { end.vi.post_receive(address.cast(), handle) }.unwrap();
        end.nic.deregister(address, handle).unwrap();
        drop(page);
        end.vi.disconnect().unwrap();
        assert!(matches!(
            end.vi.receive_done(),
            Err(Error::Descriptor { .. })
        ));
    });
}

#[test]
fn memory_can_be_deregistered_after_it_is_unmapped() {
    on_one_node(|_| {
        let nic = open();
        let page = MmapMut::map_anon(4096).unwrap();
        let address = page.as_ptr();
        let handle = segment(&nic, address, 4096).handle;
        drop(page);
        assert_eq!(nic.deregister(address, handle), Ok(()));
    });
}

#[test]
fn the_first_tag_is_the_default_and_a_tag_in_use_cannot_be_destroyed() {
    on_one_node(|_| {
        let end = End::new();
        let tags = [(); 2].map(|()| end.nic.create_tag().unwrap());
        let usable = tags.map(|tag| {
            let attributes = MemoryAttributes {
                tag: Some(tag),
                ..MemoryAttributes::default()
            };
            let arena = Arena::registered(&end.nic, &attributes);
            assert_eq!(
                end.nic.memory_attributes(arena.pointer(), arena.handle),
                Ok(attributes)
            );
            assert_eq!(end.nic.destroy_tag(tag), Err(Error::InUse));
            // SAFETY: arenas are never freed.
            let posted = unsafe {
                end.vi
                    .post_receive(arena.place(Descriptor::default()), arena.handle)
            };
            end.nic.deregister(arena.pointer(), arena.handle).unwrap();
            posted.is_ok()
        });
        assert_eq!(usable, [true, false]);
        assert_eq!(
            tags.map(|tag| end.nic.destroy_tag(tag)),
            [Err(Error::InUse), Ok(())]
        );
    });
}
