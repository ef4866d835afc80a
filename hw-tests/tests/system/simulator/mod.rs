//! The simulator itself, with the real card in it.

mod boards;
mod hardware;
mod recording;
mod tasks;

use viaduct_sim::{Config, Context, Stepped};
use vipl::raw::{Descriptor, MemoryAttributes, Nic, Segment, ViAttributes};

/// Two packets at the default MTU.
const MESSAGE_BYTES: usize = 5000;

struct Memory {
    descriptor: Descriptor,
    message: [u8; MESSAGE_BYTES],
}

/// Node 0 sends node 1 a message, after a pause in which both cards sleep. Returns the time at
/// which this node sees that its part is done.
fn send_one_message(context: &Context) -> u64 {
    let message = std::array::from_fn(|index| (index % 251) as u8);
    let sender = context.node() == 0;
    // Where the memory lies decides the TLPs, so it must be the same in each run.
    #[repr(align(4096))]
    struct Pages(Memory);
    let mut pages = Box::new(Pages(Memory {
        descriptor: Descriptor::default(),
        message: if sender { message } else { [0; MESSAGE_BYTES] },
    }));
    let memory = &mut pages.0;

    let nic = Nic::open("/dev/via_eth0").unwrap();
    let vi = nic.create_vi(&ViAttributes::default(), None, None).unwrap();
    let (start, plain) = ((&raw const *memory).cast(), MemoryAttributes::default());
    // SAFETY: the memory outlives the NIC handle.
    let handle = unsafe { nic.register(start, size_of::<Memory>(), &plain) }.unwrap();
    let segment = Segment::new(memory.message.as_ptr(), handle, MESSAGE_BYTES as u32);
    if sender {
        context.barrier();
        let peer = nic.host_by_name("node1").unwrap();
        vi.connect(b"", peer, b"test", None).unwrap();
        // Long enough for the receiver to stop spinning and arm its interrupt.
        context.sleep_ns(60_000);
        memory.descriptor = Descriptor::send(&[segment]);
        // SAFETY: the memory is left alone until the descriptor is taken back.
        unsafe { vi.post_send(&raw mut memory.descriptor, handle) }.unwrap();
        while vi.send_done().unwrap().is_none() {}
    } else {
        memory.descriptor = Descriptor::receive(&[segment]);
        // SAFETY: as above.
        unsafe { vi.post_receive(&raw mut memory.descriptor, handle) }.unwrap();
        context.barrier();
        let request = nic.connect_wait(b"test", None).unwrap();
        request.accept(&vi).unwrap();
        vi.receive_wait(None).unwrap();
        assert!(memory.message == message);
    }
    let done_ns = context.now_ns();
    context.barrier();
    done_ns
}

/// The time at which each node is done, and the card-cycles up to then.
fn exchange(config: Config) -> (Vec<u64>, u64) {
    let program = |context: &Context| (send_one_message(context), context.card_cycles());
    let results = Stepped::run_on_each(config, program).unwrap();
    let times = results.iter().map(|(time, _)| *time).collect();
    (times, results[0].1)
}
