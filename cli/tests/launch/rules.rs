//! A card that breaks a rule of the hardware ends the run.
//!
//! The library never gives a card cause, so the program here speaks to the agent itself.

use viaduct_abi::doorbells::{Ring, doorbell};
use viaduct_driver::Runtime;
use viaduct_driver::protocol::{
    Answer, Call, Message, QueueSpec, Reliability, Request, RequestId, RingSpec, Service, Start,
    ViSpec,
};

use crate::scratch::{Job, Scratch, VIADUCT};

#[test]
fn a_broken_rule_ends_the_run_with_its_message() {
    // The test is its own program.
    if std::env::var_os("VIADUCT_RANK").is_some() {
        send_from_a_ring_that_is_not_mapped(&*viaduct_driver::runtime::open().unwrap());
        await_the_end();
    }
    let scratch = Scratch::new();
    let mut command = scratch.command(VIADUCT);
    command.args(["run", "-n", "1", "--"]);
    command.arg(std::env::current_exe().unwrap());
    command.args(["rules::", "--nocapture"]);
    Job::start(&mut command).fails(1, "the card of node0 broke a rule: DMA of");
    scratch.assert_clean();
}

fn await_the_end() -> ! {
    loop {
        std::thread::park();
    }
}

/// The card reads receives ahead as soon as a VI starts, so the simulator may be gone before the send.
fn send_from_a_ring_that_is_not_mapped(runtime: &dyn Runtime) {
    let mut ids = (0..).map(RequestId);
    let mut ask = |call| {
        let id = ids.next().unwrap();
        let sent = runtime.send(Request { id, call });
        sent.unwrap_or_else(|_| await_the_end());
    };
    let answer = || loop {
        let seen = runtime.events();
        match runtime.receive().unwrap_or_else(|_| await_the_end()) {
            Some(Message::Reply(_, reply)) => break reply.unwrap(),
            _ => runtime.wait(seen, None),
        }
    };
    ask(Call::Describe);
    ask(Call::CreateTag);
    ask(Call::Reserve(4096));
    let (Answer::Card(card), Answer::Tag(tag), Answer::Reserved(iova)) =
        (answer(), answer(), answer())
    else {
        panic!("the agent gave other answers");
    };
    let ring = RingSpec { iova, log_depth: 6 };
    let queue = QueueSpec { ring, cq: None };
    let [near, far] = [(); 2].map(|()| {
        ask(Call::CreateVi(ViSpec {
            send: queue,
            receive: queue.into(),
            tag,
            service: Service {
                reliability: Reliability::Delivery,
                max_transfer: 8,
                remote_write: false,
                remote_read: false,
                remote_atomic: false,
                flow_control: false,
            },
        }));
        let Answer::Vi(vi) = answer() else {
            panic!("the agent gave no VI");
        };
        Start {
            vi,
            send_index: 0,
            receive_index: 0,
        }
    });

    ask(Call::Listen(Vec::new()));
    ask(Call::Connect {
        start: near,
        own: Vec::new(),
        host: card.address,
        sought: Vec::new(),
    });
    let Answer::Incoming { connection, .. } = answer() else {
        panic!("no request came");
    };
    ask(Call::Accept(connection, far));
    let _connected = (answer(), answer());
    let ring = Ring {
        vi: near.vi.0,
        producer: 1,
        ..Ring::default()
    };
    runtime.write_doorbell(doorbell::SEND, &[u64::from_le_bytes(ring.to_bytes())]);
}
