//! Resizing a completion queue.

use viaduct_sim::Channel;

use super::*;

/// One thread keeps two VIs busy, and another takes the entries, while a third resizes.
#[test]
fn entries_keep_their_order_and_none_is_lost_while_traffic_goes_on() {
    const MESSAGES: usize = 1000;
    let mut random = fastrand::Rng::with_seed(3);
    let order = Vec::from_iter((0..MESSAGES).map(|_| random.usize(..2)));
    let (shared, finished) = (Channel::new(), Mutex::new(false));
    let mut run = Stepped::new(Config::default()).unwrap();
    let set_up = |context: &Context| {
        let (mut end, cq) = with_cq(1);
        let vis = [(); 2].map(|()| {
            end.vi = end
                .nic
                .create_vi(&ViAttributes::default(), None, Some(&cq))
                .unwrap();
            (0..MESSAGES).for_each(|_| _ = end.receive(0));
            end.connect(context);
            end.vi.clone()
        });
        (end, cq, vis)
    };
    run.spawn(0, |context| {
        let (mut end, _, vis) = set_up(context);
        for index in &order {
            end.vi = vis[*index].clone();
            end.send(b"");
            // Sends on different VIs keep their order only if they do not wait together.
            end.vi.send_wait(PATIENCE).unwrap();
        }
        context.barrier();
    });
    run.spawn(1, |context| {
        let (_end, cq, vis) = set_up(context);
        shared.send(context, cq.clone());
        for (number, index) in order.iter().enumerate() {
            // Entries pile up in both rings meanwhile.
            if number % 50 == 0 {
                context.sleep_ns(40_000);
            }
            assert_eq!(
                cq.wait(PATIENCE).unwrap().vi,
                vis[*index].id(),
                "entry {number}"
            );
            assert!(vis[*index].receive_done().unwrap().is_some());
        }
        assert_eq!(cq.done(), Ok(None));
        *finished.lock().unwrap() = true;
        context.barrier();
    });
    let resizes = run.spawn(1, |context| {
        let (cq, mut count) = (shared.receive(context), 0);
        while !*finished.lock().unwrap() {
            cq.resize(5000 >> (count % 3)).unwrap();
            count += 1;
        }
        context.barrier();
        count
    });
    run.run().unwrap();
    assert!(resizes.result() > MESSAGES / 2);
}

#[test]
fn a_cq_grows_to_65536_entries_and_keeps_them_all_when_it_shrinks() {
    const ENTRIES: usize = 65_536;
    on_two_nodes(|context| {
        let (end, cq) = with_cq(1);
        end.vi
            .set_attributes(&ViAttributes {
                remote_write: true,
                ..ViAttributes::default()
            })
            .unwrap();
        end.connect(context);
        if context.node() == 0 {
            let before = spy::usage().reserved_bytes;
            assert_eq!(cq.resize(ENTRIES), Ok(()));
            let write = Descriptor::rdma_write(0, MemoryHandle(0), &[]);
            let batch = [(); 1024].map(|()| end.arena.place(write));
            for _ in 0..ENTRIES / batch.len() {
                for descriptor in batch {
                    // SAFETY: arenas are never freed, and each was taken back before.
                    unsafe { end.vi.post_send(descriptor, end.arena.handle) }.unwrap();
                }
                batch
                    .iter()
                    .for_each(|_| while end.vi.send_done().unwrap().is_none() {});
            }
            context.sleep_ns(1000);
            assert_eq!(cq.resize(1), Ok(()));
            assert_eq!(std::iter::from_fn(|| cq.done().unwrap()).count(), ENTRIES);
            assert_eq!(spy::usage().reserved_bytes, before);
        }
        context.barrier();
    });
}
