//! An agent whose fake function is taken from it, and comes back.

use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;

use viaduct_abi::adapters::FunctionStatus;
use viaduct_abi::registers::register;

use super::fake::Fake;
use super::serving::{HUNG, ask, config, eventually};
use super::*;
use crate::channel::Access;
use crate::protocol::{Answer, Call};
use crate::runtime::{self, Gone};
use crate::{Agent, Runtime};

fn adapter() -> FunctionStatus {
    FunctionStatus {
        function: 2,
        enabled: true,
        shared: true,
        ..FunctionStatus::default()
    }
}

struct Kept {
    fake: Fake,
    socket: PathBuf,
    stop: UnixStream,
    news: Receiver<News>,
    thread: JoinHandle<Result<(), Problem>>,
    _folder: TempDir,
}

impl Kept {
    fn new(status: FunctionStatus) -> Self {
        let (fake, folder) = (Fake::new(), scratch());
        fake.set(register::FUNCTION, status.into());
        let socket = folder.path().join("card");
        let (function, path) = (fake.clone(), socket.clone());
        let start = move || {
            let card = Card::new(function.clone(), address(), 1.0).map_err(|it| it.to_string())?;
            let agent = Agent::new(card, config()).map_err(|it| it.to_string())?;
            let socket = Socket::bind(&path).unwrap();
            Ok(Server::new(agent, socket, Access::new(None)))
        };
        let first = start().unwrap();
        let ((stop, stopped), (sender, news)) = (UnixStream::pair().unwrap(), mpsc::channel());
        let run = move || keep_serving(first, stopped.as_fd(), start, |it| _ = sender.send(it));
        Self {
            fake,
            socket,
            stop,
            news,
            thread: thread::spawn(run),
            _folder: folder,
        }
    }

    fn next(&self) -> String {
        match self.news.recv_timeout(HUNG).unwrap() {
            News::Links(_) => "serving".into(),
            News::Lost(problem) => format!("lost: {problem}"),
            News::Waiting(reason) => format!("waiting: {reason}"),
            News::Untapped(error) => format!("untapped: {error}"),
        }
    }

    /// Waits for the agent's start, and gives a client that it has answered.
    fn client(&self) -> Box<dyn Runtime> {
        assert_eq!(self.next(), "serving");
        let client = runtime::connect(&self.socket).unwrap();
        assert!(matches!(ask(&*client, Call::Describe), Ok(Answer::Card(_))));
        client
    }

    fn end(self) -> Result<(), Problem> {
        eventually(|| self.thread.is_finished());
        self.thread.join().unwrap()
    }
}

#[test]
fn an_adapter_that_is_reset_fails_its_clients_and_serves_again() {
    let mut kept = Kept::new(adapter());
    let client = kept.client();
    kept.fake.set(register::SCRATCH, 0);
    assert_says(kept.next(), &["lost", "was reset"]);
    assert_eq!(ask(&*client, Call::Describe), Err(Gone));
    kept.client();
    kept.stop.write_all(b"!").unwrap();
    kept.end().unwrap();
}

#[test]
fn an_adapter_that_has_stalled_is_reset_and_serves_again() {
    let mut kept = Kept::new(adapter());
    let client = kept.client();
    let stalled = FunctionStatus {
        stalled: true,
        ..adapter()
    };
    kept.fake.set(register::FUNCTION, stalled.into());
    assert_says(kept.next(), &["lost", "cut off", "DMA read"]);
    assert_eq!(ask(&*client, Call::Describe), Err(Gone));
    kept.client();
    kept.stop.write_all(b"!").unwrap();
    kept.end().unwrap();
}

#[test]
fn an_agent_waits_for_its_link_and_for_its_adapter_and_gives_each_reason() {
    let mut kept = Kept::new(adapter());
    let client = kept.client();
    kept.fake.state().gone = true;
    assert_says(kept.next(), &["lost", "has vanished"]);
    assert_eq!(ask(&*client, Call::Describe), Err(Gone));
    assert_says(kept.next(), &["waiting", "all ones"]);
    assert!(!kept.socket.exists());

    let deleted = FunctionStatus {
        enabled: false,
        ..adapter()
    };
    kept.fake.set(register::FUNCTION, deleted.into());
    kept.fake.state().gone = false;
    assert_says(kept.next(), &["waiting", "create NAME --function 2"]);
    kept.fake.set(register::FUNCTION, adapter().into());
    kept.client();

    kept.fake.set(register::FUNCTION, deleted.into());
    assert_says(kept.next(), &["lost", "has been deleted"]);
    kept.stop.write_all(b"!").unwrap();
    kept.end().unwrap();
}

#[test]
fn the_loss_of_an_unshared_card_ends_its_agent() {
    let kept = Kept::new(FunctionStatus::default());
    kept.client();
    kept.fake.set(register::SCRATCH, 0);
    assert_says(kept.end().unwrap_err(), &["was reset"]);
}
