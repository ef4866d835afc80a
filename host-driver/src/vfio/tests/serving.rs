//! An agent on a fake function, and its clients.

use std::io::Write;
use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::process::{Pid, WaitOptions, getegid, getgroups, waitpid};
use viaduct_abi::registers::{PortStatus, register};

use super::fake::{Act, BAR_OFFSET, Fake};
use super::*;
use crate::agent::{Config, PEER_TIMEOUT, Route};
use crate::channel::greeting::{Hello, Welcome};
use crate::channel::{Access, Channel, Group};
use crate::protocol::{Answer, Call, Links, Message, Request, RequestId};
use crate::runtime::{self, Gone, OpenError};
use crate::{Agent, Runtime};

/// It only keeps a hang from going unnoticed.
pub const HUNG: Duration = Duration::from_secs(120);
const ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 168, 7, 1);

pub fn config() -> Config {
    Config {
        mac: 0x0200_0000_0001,
        address: ADDRESS,
        route: Route::default(),
        mtu: 1024,
        class: Default::default(),
        peer_timeout: Some(PEER_TIMEOUT),
        hosts: Vec::new(),
        seed: 1,
    }
}

struct Running {
    fake: Fake,
    socket: PathBuf,
    stop: UnixStream,
    links: Receiver<Links>,
    thread: Option<JoinHandle<Result<(), Problem>>>,
    _folder: TempDir,
}

impl Running {
    fn new() -> Self {
        Self::with(Access::new(None))
    }

    fn with(access: Access) -> Self {
        Self::on(Fake::new(), access)
    }

    fn on(fake: Fake, access: Access) -> Self {
        let folder = scratch();
        let socket = folder.path().join("card");
        let card = Card::new(fake.clone(), address(), 1.0).unwrap();
        let agent = Agent::new(card, config()).unwrap();
        let server = Server::new(agent, Socket::bind(&socket).unwrap(), access);
        let ((stop, stopped), (sender, links)) = (UnixStream::pair().unwrap(), mpsc::channel());
        let run = move || server.run(stopped.as_fd(), |links| _ = sender.send(links));
        Self {
            fake,
            socket,
            stop,
            links,
            thread: Some(thread::spawn(run)),
            _folder: folder,
        }
    }

    fn client(&self) -> Box<dyn Runtime> {
        runtime::connect(&self.socket).unwrap()
    }

    fn stop(&mut self) {
        self.stop.write_all(b"!").unwrap();
        self.outcome().unwrap();
    }

    fn outcome(&mut self) -> Result<(), Problem> {
        let thread = self.thread.take().unwrap();
        eventually(|| thread.is_finished());
        thread.join().unwrap()
    }

    /// The process's mappings of the device, and its descriptors of the device and the container,
    /// beside the fake's own two.
    fn held(&self) -> [usize; 2] {
        let name = &self.fake.name;
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        let files = fs::read_dir("/proc/self/fd").unwrap();
        let files = files.filter_map(|file| fs::read_link(file.ok()?.path()).ok());
        let files = files.filter(|file| file.to_string_lossy().contains(name));
        [maps.matches(name).count(), files.count() - 2]
    }

    /// A word of the BAR, as clients have written it.
    fn word(&self, offset: u64) -> u64 {
        let mut word = [0; 8];
        (self
            .fake
            .device
            .read_exact_at(&mut word, BAR_OFFSET + offset))
        .unwrap();
        u64::from_le_bytes(word)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.stop.write_all(b"!");
    }
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < HUNG);
        thread::sleep(Duration::from_millis(2));
    }
}

pub fn ask(client: &dyn Runtime, call: Call) -> Result<Answer, Gone> {
    let id = RequestId(5);
    client.send(Request { id, call })?;
    loop {
        let seen = client.events();
        match client.receive()? {
            Some(Message::Reply(_, answer)) => return Ok(answer.unwrap()),
            _ => client.wait(seen, None),
        }
    }
}

#[test]
fn each_client_has_its_own_doorbell_page_and_interrupt() {
    let agent = Running::new();
    let [first, second] = [(); 2].map(|()| agent.client());
    first.write_doorbell(0x40, &[11, 12]);
    second.write_doorbell(0, &[21]);
    let words = [0x41040, 0x41048, 0x42000].map(|offset| agent.word(offset));
    assert_eq!(words, [11, 12, 21]);

    agent.fake.state().eventfds[2].write(1).unwrap();
    second.wait(0, Some(second.now() + HUNG));
    assert_eq!([first.events(), second.events()], [0, 1]);
}

#[test]
fn a_client_may_send_thousands_of_requests_before_it_takes_a_reply() {
    let agent = Running::new();
    let (client, ids) = (agent.client(), (0..16_384).map(RequestId));
    for id in ids.clone() {
        let call = Call::Describe;
        client.send(Request { id, call }).unwrap();
    }
    eventually(|| client.events() == 16_384);
    for id in ids {
        let reply = client.receive().unwrap();
        assert!(matches!(reply, Some(Message::Reply(to, Ok(_))) if to == id));
    }
}

#[test]
fn all_iovas_lie_within_the_iommus_ranges() {
    let agent = Running::new();
    let client = agent.client();
    let mut taken = Vec::new();
    for bytes in [0x2000, 0x2000, 0x10_0000] {
        match ask(&*client, Call::Reserve(bytes)) {
            Ok(Answer::Reserved(iova)) => taken.push(iova.0..iova.0 + bytes),
            other => panic!("{other:?}"),
        }
    }
    for act in &agent.fake.state().acts {
        if let Act::Map(own) = act {
            taken.push(own.iova.0..own.iova.0 + own.bytes);
        }
    }
    assert_eq!(taken.len(), 5);
    for range in taken {
        let is_below = 0xFEDF_C000 <= range.start && range.end <= 0xFEE0_0000;
        assert!(is_below || 0xFEF0_0000 <= range.start, "{range:x?}");
    }
}

#[test]
fn a_stopped_agent_leaves_a_quiet_card_that_no_client_holds() {
    let mut agent = Running::new();
    let [idle, ringing] = [(); 2].map(|()| agent.client());
    assert_eq!(agent.held(), [2, 2]);
    thread::scope(|scope| {
        scope.spawn(|| {
            while ringing.receive().is_ok() {
                ringing.write_doorbell(0, &[1]);
            }
        });
        agent.stop();
    });
    assert_eq!(agent.fake.state().acts.last(), Some(&Act::BusMaster(false)));
    assert!(!agent.socket.exists());
    eventually(|| agent.held() == [0, 0]);
    idle.write_doorbell(0, &[7]);
    assert_eq!(agent.word(0x41000), 0);
    assert_eq!(ask(&*idle, Call::Describe), Err(Gone));
}

#[test]
fn a_new_agent_resets_the_card_before_it_maps_anything_while_an_old_client_lives() {
    let mut agent = Running::new();
    let old = agent.client();
    agent.stop();
    let fake = agent.fake.clone();
    let mut state = fake.state();
    (state.acts, state.resetting) = (Vec::new(), 3);
    drop(state);

    let agent = Running::on(fake, Access::new(None));
    let acts = agent.fake.state().acts.clone();
    assert_eq!(acts[..2], [Act::Write(register::RESET, 1), Act::ResetSeen]);
    assert!(acts.iter().any(|act| matches!(act, Act::Map(_))));
    assert!(ask(&*agent.client(), Call::Describe).is_ok());
    assert_eq!(ask(&*old, Call::Describe), Err(Gone));
    // The new client has had the same page.
    old.write_doorbell(0, &[7]);
    assert_eq!(agent.word(0x41000), 0);
}

#[test]
fn a_client_that_closes_holds_nothing() {
    let agent = Running::new();
    drop(agent.client());
    assert_eq!(agent.held(), [0, 0]);
}

#[test]
fn a_forked_child_inherits_nothing_of_the_card() {
    let agent = Running::new();
    let client = agent.client();
    // SAFETY: the child needs no lock but the allocator's, which a fork leaves usable.
    let child = unsafe { libc::fork() };
    if child == 0 {
        client.write_doorbell(0, &[7]);
        let is_clean = agent.held() == [0, 0] && client.receive() == Err(Gone);
        drop(client);
        // SAFETY: this ends the child before it returns to the test harness.
        unsafe { libc::_exit((!is_clean).into()) };
    }
    let (_, status) = (waitpid(Pid::from_raw(child), WaitOptions::empty()).unwrap()).unwrap();
    assert_eq!(status.exit_status(), Some(0));
    assert_eq!((agent.held(), agent.word(0x41000)), ([1, 1], 0));
    let answer = ask(&*client, Call::Describe);
    assert!(matches!(answer, Ok(Answer::Card(card)) if card.address == ADDRESS));
}

#[test]
fn a_card_that_vanishes_ends_its_agent_and_fails_its_clients() {
    let mut agent = Running::new();
    let client = agent.client();
    agent.fake.state().gone = true;
    assert_says(agent.outcome().unwrap_err(), &["has vanished", "all ones"]);
    assert_eq!(ask(&*client, Call::Describe), Err(Gone));
    assert!(!agent.socket.exists());
}

#[test]
fn a_card_that_another_resets_ends_its_agent_and_fails_its_clients() {
    let mut agent = Running::new();
    let client = agent.client();
    agent.fake.set(register::SCRATCH, 0);
    assert_says(agent.outcome().unwrap_err(), &["was reset", "dmesg"]);
    assert_eq!(ask(&*client, Call::Describe), Err(Gone));
}

#[test]
fn a_card_that_the_kernel_wants_back_is_given_back() {
    let mut agent = Running::new();
    let _client = agent.client();
    agent.fake.state().eventfds[64].write(1).unwrap();
    assert_says(agent.outcome().unwrap_err(), &["unbound"]);
    eventually(|| agent.held() == [0, 0]);
}

#[test]
fn each_change_of_the_link_is_reported_once() {
    let agent = Running::new();
    let next = || agent.links.recv_timeout(HUNG).unwrap().to_string();
    assert_says(next(), &["down; check the cable"]);
    for (link, no_signal, news) in [(1, false, "up at 10 Gb/s"), (0, true, "no signal")] {
        let port = PortStatus {
            gbps: 10,
            no_signal,
            ..PortStatus::default()
        };
        let values = [(register::LINK, link), (register::PORT, port.into())];
        agent.fake.state().registers.extend(values);
        // The agent may have been between the two registers.
        assert!((0..2).any(|_| next().contains(news)));
    }
    assert!(agent.links.try_recv().is_err());
}

#[test]
fn only_root_the_agents_user_and_its_group_are_admitted() {
    let (user, groups) = unprivileged(|| (geteuid(), [vec![getegid()], getgroups().unwrap()]));
    let (user, stranger) = (user.as_raw(), user.as_raw() + 1);
    let attempt = |user, id: Option<u32>| {
        let name = "fabric".into();
        let group = id.map(|id| Group { name, id });
        let agent = Running::with(Access { user, group });
        unprivileged(|| runtime::connect(&agent.socket).map(drop))
    };
    attempt(user, None).unwrap();
    for group in groups.concat() {
        attempt(stranger, Some(group.as_raw())).unwrap();
    }
    for owner in [stranger, 0] {
        assert_says(attempt(owner, None).unwrap_err(), &["not admit", "--group"]);
        let foreign = attempt(owner, Some(0xDEAD_BEEF)).unwrap_err();
        assert_says(foreign, &["usermod -aG fabric"]);
    }
}

#[test]
fn a_client_of_another_release_or_one_too_many_is_told_so() {
    let agent = Running::new();
    let channel = Channel::connect(&agent.socket, HUNG).unwrap();
    let release = "0.0.0".into();
    channel.send(&Hello { release }, &[]).unwrap();
    let (welcome, descriptors) = channel.receive().unwrap();
    assert!(matches!(welcome, Welcome::OtherRelease(_)) && descriptors.is_empty());

    let _all = [(); 63].map(|()| agent.client());
    let refusal = runtime::connect(&agent.socket).err();
    assert!(matches!(refusal, Some(OpenError::NoPage)));
}
