//! Packets and descriptors into the socket of a real card's agent.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use viaduct_fuzz::socket::{Caller, heard, spoil_packet};
use viaduct_fuzz::spoil::{one_in, pick};
use viaduct_fuzz::{Fuzzer, Rng, Tally};

use super::fake::Fake;
use super::serving::{ask, config};
use super::*;
use crate::channel::greeting::{Hello, RELEASE, Welcome};
use crate::channel::{Access, Notice};
use crate::protocol::{Answer, Call, Message, Request, RequestId};
use crate::{Agent, runtime};

/// A fake function answers no command, so no page comes free again.
const CALLERS: usize = 60;
const PROBE: RequestId = RequestId(0x5EED_5EED_5EED);

#[test]
fn fuzz_socket_of_an_agent() {
    let fuzzer = Fuzzer {
        name: "fuzz_socket_of_an_agent",
        target: "--lib",
        cases: 10,
        parts: 3,
        reaches: &[
            "greeting refused",
            "told of another release",
            "hung up at nonsense",
            "left unheard",
            "requests",
            "descriptors passed",
        ],
        case,
    };
    fuzzer.run();
}

fn case(random: &mut Rng, tally: &Tally) {
    let folder = scratch();
    let socket = folder.path().join("card");
    let agent = Agent::new(Card::new(Fake::new(), address(), 1.0).unwrap(), config()).unwrap();
    let server = Server::new(agent, Socket::bind(&socket).unwrap(), Access::new(None));
    let (stopped, stop) = io::pipe().unwrap();
    thread::scope(|scope| {
        let _stop = stop;
        scope.spawn(move || server.run(stopped.as_fd(), drop).unwrap());
        let bystander = runtime::connect(&socket).unwrap();
        let Ok(Answer::Tag(tag)) = ask(&*bystander, Call::CreateTag) else {
            panic!("no tag");
        };
        // These stay, and say nothing.
        let _idlers = [(); 3].map(|()| Caller::connect(&socket));
        (0..CALLERS).for_each(|_| call(random, tally, &socket));
        assert_eq!(ask(&*bystander, Call::DestroyTag(tag)), Ok(Answer::Done));
    });
}

/// One connection, until the agent must end it.
fn call(random: &mut Rng, tally: &Tally, socket: &Path) {
    let mut caller = Caller::connect(socket);
    let release = RELEASE.into();
    let hello = spoil_packet(random, postcard::to_stdvec(&Hello { release }).unwrap());
    caller.send(random, tally, &hello);
    let hello = postcard::from_bytes::<Hello>(heard(&hello)).ok();
    let welcome = caller
        .receive()
        .map(|it| postcard::from_bytes(&it).unwrap());
    match (hello.map(|it| it.release == RELEASE), welcome) {
        (Some(true), Some(Welcome::Real { .. })) => converse(random, tally, &mut caller),
        (Some(false), Some(Welcome::OtherRelease(_))) => {
            assert_eq!(caller.receive(), None);
            tally.count("told of another release");
        }
        (None, None) => tally.count("greeting refused"),
        other => panic!("{other:?}"),
    }
    caller.leave();
}

/// The agent hangs up at the first packet that is no request, and at nothing else.
fn converse(random: &mut Rng, tally: &Tally, caller: &mut Caller) {
    for _ in 0..random.usize(..10) {
        let mut is_sense = true;
        for _ in 0..random.usize(1..4) {
            let calls = [
                Call::CreateTag,
                Call::DestroyTag(crate::protocol::Tag(random.u16(..4))),
                Call::Reserve(4096),
                Call::HostByName("n".repeat(random.usize(..1100))),
                Call::Listen(vec![7; random.usize(..30)]),
                Call::Usage,
            ];
            let (id, call) = (RequestId(random.u64(..300)), pick(random, &calls));
            let packet = spoil_packet(random, postcard::to_stdvec(&Request { id, call }).unwrap());
            is_sense &= postcard::from_bytes::<Request>(heard(&packet)).is_ok();
            caller.send(random, tally, &packet);
            tally.count("requests");
        }
        if one_in(random, 12) {
            return tally.count("left unheard");
        }
        let (id, call) = (PROBE, Call::Describe);
        caller.send_with(&postcard::to_stdvec(&Request { id, call }).unwrap(), &[]);
        let is_answered = std::iter::from_fn(|| caller.receive()).any(|packet| {
            let notice = postcard::from_bytes(&packet).unwrap();
            matches!(notice, Notice::Message(Message::Reply(PROBE, _)))
        });
        assert_eq!(is_answered, is_sense);
        if !is_sense {
            return tally.count("hung up at nonsense");
        }
    }
}
