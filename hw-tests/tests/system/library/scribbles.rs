//! What a program is told of a ring that it has scribbled on. `fuzz_rings` shows whom that harms.

use viaduct_driver::Mapping;

use super::*;

/// Gives a VI of the watched NIC handle, and the memory of its rings.
fn create_vi(nic: &Nic, record: &Mutex<spy::Record>, attributes: &ViAttributes) -> (Vi, Mapping) {
    let vi = nic.create_vi(attributes, None, None).unwrap();
    (vi, *record.lock().unwrap().mappings.last().unwrap())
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
