//! Packets into the sockets of a free-running simulator.

use std::fs::File;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use viaduct_abi::Iova;
use viaduct_abi::registers::bar;
use viaduct_driver::channel::Notice;
use viaduct_driver::channel::greeting::{Hello, RELEASE, Welcome};
use viaduct_driver::protocol::{Call, Message, Request, RequestId};
use viaduct_driver::simulator::cables::{self, Change, Order};
use viaduct_driver::simulator::wire::Action;
use viaduct_driver::{Mapping, runtime};
use viaduct_fuzz::socket::{Caller, heard, spoil_packet};
use viaduct_fuzz::spoil::{self, one_in, pick};
use viaduct_fuzz::{Fuzzer, Rng, Tally, variant};
use viaduct_sim::{Config, FreeRunning};
use vipl::raw::{Descriptor, MemoryAttributes, Nic, ViAttributes};

use crate::rig::{connect, usage};

const CALLERS: usize = 40;
/// The agent gives out the lowest IOVAs first. Clients that map where it will are not cooperative,
/// and a real IOMMU's interface does not stop them either.
const SPARE_IOVAS: u64 = 1 << 60;

#[test]
fn fuzz_socket_of_a_simulator() {
    let fuzzer = Fuzzer {
        name: "fuzz_socket_of_a_simulator",
        target: "--test fuzz",
        cases: 3,
        parts: 3,
        reaches: &[
            "greeting refused",
            "hung up at nonsense",
            "hung up at Doorbell",
            "hung up at Map",
            "took Doorbell",
            "took Map",
            "took Request",
            "order refused",
            "order answered",
            "descriptors passed",
        ],
        case,
    };
    fuzzer.run();
}

fn case(random: &mut Rng, tally: &Tally) {
    let folder = tempfile::tempdir().unwrap();
    let config = Config {
        nodes: 1,
        seed: Some(random.u64(..)),
        ..Config::default()
    };
    let mut simulator = FreeRunning::new(config, folder.path(), 1.0).unwrap();
    let (stopped, stop) = io::pipe().unwrap();
    thread::scope(|scope| {
        let _stop = stop;
        scope.spawn(move || simulator.run_until_readable(&[stopped.as_fd()]).unwrap());
        let socket = FreeRunning::socket(folder.path(), 0);
        let (observer, path) = (runtime::connect(&socket).unwrap(), socket.clone());
        runtime::bind_thread(move || runtime::connect(&path));
        beside_a_bystander(|| {
            let before = usage(&*observer);
            for _ in 0..CALLERS {
                call(random, tally, &socket);
                order(random, tally, folder.path());
            }
            while usage(&*observer) != before {
                thread::sleep(Duration::from_millis(1));
            }
        });
    });
}

/// Has a connection carry a message after `fuzz`, into a receive that was posted before.
fn beside_a_bystander(fuzz: impl FnOnce()) {
    let mut descriptors: Box<[Descriptor; 2]> = Box::default();
    descriptors[0] = descriptors[0].with_immediate(77);
    let (bytes, send) = (size_of_val(&*descriptors), descriptors.as_mut_ptr());
    let nic = Nic::open("/dev/via_eth0").unwrap();
    let vis = [(); 2].map(|()| (nic.create_vi(&ViAttributes::default(), None, None)).unwrap());
    connect(vis.each_ref());
    // SAFETY: the descriptors outlast the NIC handle, and one is read only once it is done.
    unsafe {
        let handle = nic.register(send.cast(), bytes, &MemoryAttributes::default());
        let handle = handle.unwrap();
        vis[1].post_receive(send.add(1), handle).unwrap();
        fuzz();
        vis[0].post_send(send, handle).unwrap();
        assert_eq!((*vis[1].receive_wait(None).unwrap()).immediate, 77);
    }
}

/// One connection to the node, until the simulator must end it.
fn call(random: &mut Rng, tally: &Tally, socket: &Path) {
    let mut caller = Caller::connect(socket);
    let release = RELEASE.into();
    let hello = spoil_packet(random, postcard::to_stdvec(&Hello { release }).unwrap());
    caller.send(random, tally, &hello);
    let welcome = caller
        .receive()
        .map(|it| postcard::from_bytes(&it).unwrap());
    let is_right = postcard::from_bytes(heard(&hello)).is_ok_and(|it: Hello| it.release == RELEASE);
    assert_eq!(matches!(welcome, Some(Welcome::Simulated { .. })), is_right);
    if !is_right {
        assert_eq!(caller.receive(), None);
        tally.count("greeting refused");
        return caller.leave();
    }
    for _ in 0..random.usize(..40) {
        let packet = postcard::to_stdvec(&any_action(random)).unwrap();
        let packet = spoil_packet(random, packet);
        let action = postcard::from_bytes::<Action>(heard(&packet)).ok();
        // A simulator keeps the descriptor that comes with `Memory` for as long as its mappings.
        let is_fit = match &action {
            Some(Action::Map(mapping)) if mapping.iova.0 < SPARE_IOVAS => continue,
            Some(Action::Request(request)) if !is_harmless(&request.call) => continue,
            Some(Action::Memory) => {
                let file: File = tempfile::tempfile().unwrap();
                caller.send_with(&packet, &[file.as_fd()][..random.usize(..5).min(1)]);
                None
            }
            Some(Action::Map(_)) => None,
            Some(Action::Doorbell { offset, words }) => {
                let end = u64::from(*offset) + 8 * words.len() as u64;
                Some(offset.is_multiple_of(8) && end <= u64::from(bar::PAGE_BYTES))
            }
            Some(Action::Request(_)) => Some(true),
            None => Some(false),
        };
        if !matches!(action, Some(Action::Memory)) {
            caller.send(random, tally, &packet);
        }
        let (name, lives) = (action.as_ref().map(variant), is_served(&caller));
        let name = name.unwrap_or("nonsense".into());
        assert_eq!(lives, is_fit.unwrap_or(lives), "{action:?}");
        if !lives {
            tally.count(format!("hung up at {name}"));
            break;
        }
        tally.count(format!("took {name}"));
    }
    caller.leave();
}

/// Asks something of the agent, and says whether the answer came.
fn is_served(caller: &Caller) -> bool {
    let (id, call) = (RequestId(0x5EED_5EED_5EED), Call::Describe);
    let probe = postcard::to_stdvec(&Action::Request(Request { id, call })).unwrap();
    caller.send_with(&probe, &[]);
    std::iter::from_fn(|| caller.receive()).any(|packet| {
        let notice = postcard::from_bytes(&packet).unwrap();
        matches!(notice, Notice::Message(Message::Reply(to, _)) if to == id)
    })
}

/// The simulator rightly fails the run if the card reads a ring that its client has not mapped.
fn is_harmless(call: &Call) -> bool {
    use Call::{CreatePool, CreateVi, CreateVis};
    !matches!(call, CreatePool(_) | CreateVi(_) | CreateVis(_))
}

fn any_action(random: &mut Rng) -> Action {
    let or_spoilt = |random: &mut Rng, value, bits| match one_in(random, 8) {
        true => spoil::number(random, value, bits),
        false => value,
    };
    match random.u8(..8) {
        0 | 1 => Action::Memory,
        2 => {
            let iova = SPARE_IOVAS + 4096 * random.u64(..200);
            Action::Map(Mapping {
                address: or_spoilt(random, 0, 64),
                bytes: or_spoilt(random, 4096, 64),
                iova: Iova(or_spoilt(random, iova, 64)),
                writable: random.bool(),
            })
        }
        3..6 => {
            let offset = pick(random, &[0, 0, 8, 16, 24, 64, 4080]);
            // VIs 2 and 3 are the bystander's.
            let word = |_| random.u64(..4) | random.u64(..4) << 16 | random.u64(..9) << 32;
            let words = Vec::from_iter((0..1 + offset as usize % 5).map(word));
            let offset = or_spoilt(random, offset, 32) as u32;
            Action::Doorbell { offset, words }
        }
        _ => {
            let bytes = or_spoilt(random, 4096, 64);
            let calls = [Call::CreateTag, Call::Reserve(bytes), Call::Close];
            let (id, call) = (RequestId(random.u64(..99)), pick(random, &calls));
            Action::Request(Request { id, call })
        }
    }
}

/// One connection to the socket for cables. No order that would pull one is sent.
fn order(random: &mut Rng, tally: &Tally, folder: &Path) {
    let order = Order {
        node: pick(random, &["node0", "node1", "", "../node0"]).into(),
        change: Change::EthernetUp,
    };
    let packet = spoil_packet(random, postcard::to_stdvec(&order).unwrap());
    let order = postcard::from_bytes::<Order>(heard(&packet)).ok();
    if (order.as_ref()).is_some_and(|it| it.change != Change::EthernetUp) {
        return;
    }
    let mut caller = Caller::connect(&cables::socket(folder));
    caller.send(random, tally, &packet);
    let answer = caller
        .receive()
        .map(|it| postcard::from_bytes(&it).unwrap());
    assert_eq!(answer, order.map(|order| order.node == "node0"));
    tally.count(answer.map_or("order refused", |_| "order answered"));
    caller.leave();
}
