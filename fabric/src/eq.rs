//! An event queue: news of connections, and what the program itself writes there.

use std::collections::VecDeque;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use vipl::raw::{self, EventQueue, PORT_DATA_BYTES};

use crate::error::{Errno, Result, ensure};
use crate::fabric::Fabric;
use crate::info::Info;
use crate::link::{Link, Phase};
use crate::lock;
use crate::passive::Request;
use crate::sys::*;
use crate::wait::Bell;

/// What a program knows an endpoint by. The `fid` is also the context of the library's events.
#[derive(Clone, Copy)]
pub struct Identity {
    pub fid: Address,
    pub context: Address,
}

pub enum Subject {
    Endpoint(Arc<Link>),
    /// With what its requests are to say.
    Listener(Arc<Info>),
}

pub enum Event {
    Request(Arc<Request>),
    /// With the server's data, at the client.
    Connected(Vec<u8>),
    Shutdown,
    Written(u32, Vec<u8>),
}

pub struct Failure {
    pub error: Errno,
    /// That of a rejection.
    pub data: Vec<u8>,
}

pub struct Eq {
    pub raw: EventQueue,
    pub bell: Option<Bell>,
    /// The data of the latest failure that was read, for a program that gave no room for it.
    pub error_data: Mutex<[u8; PORT_DATA_BYTES]>,
    state: Mutex<State>,
    pub fabric: Arc<Fabric>,
}

#[derive(Default)]
struct State {
    subjects: FxHashMap<Address, (Identity, Subject)>,
    ready: VecDeque<(Identity, std::result::Result<Event, Failure>)>,
}

impl Eq {
    pub fn open(fabric: Arc<Fabric>, attr: &fi_eq_attr) -> Result<Self> {
        ensure(attr.flags & !(FI_WRITE | FI_AFFINITY) == 0, FI_EBADFLAGS)?;
        let raw = fabric.nic.create_event_queue()?;
        Ok(Self {
            bell: Bell::open(attr.wait_obj, || Ok(raw.as_fd()))?,
            raw,
            error_data: Mutex::new([0; PORT_DATA_BYTES]),
            state: Mutex::default(),
            fabric,
        })
    }

    pub fn attach(&self, who: Identity, subject: Subject) {
        lock(&self.state).subjects.insert(who.fid, (who, subject));
    }

    /// Forgets an endpoint that is closing, and its events.
    pub fn detach(&self, fid: Address) {
        self.with(|state| {
            state.subjects.remove(&fid);
            state.ready.retain(|(who, _)| who.fid != fid);
        });
    }

    /// Has `put` copy the oldest event, which then goes unless that failed or this only peeks.
    pub fn read<T>(
        &self,
        peek: bool,
        put: impl FnOnce(Identity, &Event) -> Result<T>,
    ) -> Result<Option<T>> {
        self.with(|state| {
            self.fill(state)?;
            let Some((who, event)) = state.ready.front() else {
                return Ok(None);
            };
            let outcome = put(*who, event.as_ref().map_err(|_| Errno(FI_EAVAIL))?)?;
            if !peek {
                state.ready.pop_front();
            }
            Ok(Some(outcome))
        })
    }

    /// The same for a failure.
    pub fn read_error(&self, peek: bool, put: impl FnOnce(Identity, &Failure)) -> Result<()> {
        self.with(|state| {
            self.fill(state)?;
            let Some((who, Err(failure))) = state.ready.front() else {
                return Err(Errno(FI_EAGAIN));
            };
            put(*who, failure);
            if !peek {
                state.ready.pop_front();
            }
            Ok(())
        })
    }

    pub fn write(&self, kind: u32, bytes: &[u8]) {
        let (nobody, event) = (
            Identity { fid: 0, context: 0 },
            Event::Written(kind, bytes.into()),
        );
        self.with(|state| state.ready.push_back((nobody, Ok(event))));
    }

    /// Succeeds if the program may now sleep on the file descriptor.
    pub fn try_wait(&self) -> Result<()> {
        ensure(self.bell.is_some(), FI_EINVAL)?;
        self.with(|state| {
            self.fill(state)?;
            ensure(state.ready.is_empty(), FI_EAGAIN)
        })
    }

    fn with<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state);
        let outcome = change(&mut state);
        if let Some(bell) = &self.bell {
            bell.set(!state.ready.is_empty());
        }
        outcome
    }

    fn fill(&self, state: &mut State) -> Result<()> {
        while state.ready.is_empty() {
            match self.raw.done() {
                Ok(None) => break,
                Ok(Some(event)) => {
                    if let Some((who, subject)) = state.subjects.get(&(event.context() as Address))
                    {
                        let event = self.translate(*who, subject, event);
                        state.ready.extend(event.map(|event| (*who, event)));
                    }
                }
                Err(error) => {
                    state.end_all();
                    if state.ready.is_empty() {
                        return Err(error.into());
                    }
                }
            }
        }
        Ok(())
    }

    fn translate(
        &self,
        who: Identity,
        subject: &Subject,
        event: raw::Event,
    ) -> Option<std::result::Result<Event, Failure>> {
        let link = match subject {
            Subject::Endpoint(link) => link,
            Subject::Listener(info) => {
                let raw::Event::Request { request, .. } = event else {
                    return None;
                };
                let request = Request::admit(&self.fabric, who.fid, info, request)?;
                return Some(Ok(Event::Request(request)));
            }
        };
        let (next, news) = match event {
            raw::Event::Connected { data, .. } if link.phase() == Phase::Connecting => {
                (Phase::Connected, Ok(Event::Connected(data.into())))
            }
            raw::Event::Connected { .. } => (Phase::Connected, Ok(Event::Connected(Vec::new()))),
            raw::Event::Rejected { data, .. } => {
                let (error, data) = (Errno(FI_ECONNREFUSED), data.into());
                (Phase::Idle, Err(Failure { error, data }))
            }
            raw::Event::Failed { error, .. } => {
                let error = Errno::from(error);
                if [FI_EHOSTUNREACH, FI_ENETUNREACH].contains(&error.0) {
                    (link.alarm).raise(error, "cannot be made, as that host is out of reach");
                }
                (Phase::Idle, Err(Failure::plain(error)))
            }
            raw::Event::Disconnected { .. } => (Phase::Ended, Ok(Event::Shutdown)),
            raw::Event::Broken { peer_lost, .. } => {
                // A transfer that was refused has an error entry of its own.
                if peer_lost {
                    let what = "has broken: that host has died, restarted or been cut off";
                    link.alarm.raise(Errno(FI_ECONNABORTED), what);
                }
                (Phase::Ended, Ok(Event::Shutdown))
            }
            _ => return None,
        };
        link.advance(next);
        Some(news)
    }
}

impl Failure {
    fn plain(error: Errno) -> Self {
        let data = Vec::new();
        Self { error, data }
    }
}

impl State {
    /// Ends each connection and attempt, as the agent has gone.
    fn end_all(&mut self) {
        for (who, subject) in self.subjects.values() {
            let Subject::Endpoint(link) = subject else {
                continue;
            };
            let news = match link.advance(Phase::Ended) {
                Phase::Connected => Ok(Event::Shutdown),
                Phase::Connecting | Phase::Accepting => Err(Failure::plain(Errno(FI_EIO))),
                Phase::Idle | Phase::Ended | Phase::Closing => continue,
            };
            self.ready.push_back((*who, news));
        }
    }
}
