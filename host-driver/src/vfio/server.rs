//! The loop that runs a real card's agent. One thread does it all, and sleeps between events.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use viaduct_abi::commands::reserved;
use viaduct_abi::doorbells::page_offset;
use viaduct_abi::registers::register;

use super::alarm::Alarm;
use super::{Card, Function, News, Problem, Socket, Vfio};
use crate::channel::greeting::Welcome;
use crate::channel::{Access, Peer};
use crate::protocol::Links;
use crate::tap::Interface;
use crate::{Agent, Device, Page};

const AGENT_PAGE: Page = Page(reserved::AGENT_PAGE);
/// The most that one client is heard for, before the others and the card get their turn.
const REQUESTS_PER_TURN: usize = 64;
/// The card does not interrupt when its link changes, nor when it is reset or vanishes, so it is asked.
const ROUND: Duration = Duration::from_secs(1);
/// How long an agent that stops tries to tell its peers, if its card runs at full speed; and at most.
const FAREWELL: Duration = Duration::from_millis(250);
const LONGEST_FAREWELL: Duration = Duration::from_secs(10);

/// An agent with its clients. When it is dropped, its card stops before they hear of that.
pub struct Server<F: Function = Vfio> {
    agent: Agent<Card<F>>,
    clients: Vec<Client>,
    socket: Socket,
    access: Access,
    alarm: Alarm,
    interface: Option<Interface>,
    /// False from a failure to accept, for want of descriptors say, until the next round.
    listening: bool,
}

struct Client {
    peer: Peer,
    /// Set once it has been admitted.
    page: Option<Page>,
}

impl<F: Function> Server<F> {
    pub fn new(mut agent: Agent<Card<F>>, socket: Socket, access: Access) -> Self {
        Self {
            alarm: Alarm::new(agent.device().time_scale()),
            agent,
            clients: Vec::new(),
            socket,
            access,
            interface: None,
            listening: true,
        }
    }

    /// The same, with the card carrying ordinary IP for this interface.
    pub fn with_interface(mut self, interface: Interface) -> Self {
        self.agent.keep_frames();
        self.interface = Some(interface);
        self
    }

    /// Serves until `stop` can be read, or the card is lost. It tells `report` the state of the
    /// links at the start, and whenever that changes.
    pub fn run(mut self, stop: BorrowedFd, mut report: impl FnMut(Links)) -> Result<(), Problem> {
        self.serve(stop, |news| {
            if let News::Links(links) = news {
                report(links);
            }
        })
    }

    pub(super) fn is_shared(&self) -> bool {
        self.agent.is_shared()
    }

    pub(super) fn serve(
        &mut self,
        stop: BorrowedFd,
        mut report: impl FnMut(News),
    ) -> Result<(), Problem> {
        let (mut round, mut known) = (Instant::now(), None::<Links>);
        loop {
            if round <= Instant::now() {
                (round, self.listening) = (Instant::now() + ROUND, true);
                let card = self.agent.device();
                card.check_health()?;
                // While the link stays up, one read tells of it.
                if !known.is_some_and(|links| links.up) || card.read(register::LINK) != 1 {
                    let links = Links::read(card);
                    card.check()?;
                    if known.is_some_and(|known| known.up) && !links.up {
                        self.agent.link_lost();
                    }
                    if known.replace(links) != Some(links) {
                        if let Some(interface) = &self.interface {
                            // An adapter reaches the card's others without the link.
                            interface.set_carrier(links.up || self.agent.is_shared());
                        }
                        report(News::Links(links));
                    }
                }
            }
            let rings = self.alarm();
            let ready = self.look(stop, rings.map_or(round, |rings| rings.min(round)))?;
            let (&[stopped, recalled, interrupted, called, tapped], speakers) =
                ready.split_first_chunk().expect("five come first");
            if stopped {
                return self.wind_down();
            } else if recalled {
                self.wind_down()?;
                return Err(Problem::Recalled(self.agent.device().address()));
            }
            let has_rung = rings.is_some_and(|rings| rings <= Instant::now());
            if interrupted || has_rung {
                self.agent.device().take_interrupt(AGENT_PAGE);
                self.agent.poll();
            }
            if has_rung {
                self.agent.probe_peers();
            }
            self.hear(speakers);
            // What the agent made of a card that has gone is not passed on.
            self.agent.device().check()?;
            self.tell();
            if let Some(interface) = &mut self.interface
                && let Err(error) = interface.exchange(&mut self.agent, tapped)
            {
                report(News::Untapped(error));
            }
            if called {
                self.accept();
            }
        }
    }

    /// When the agent's next timer is likely to be due.
    fn alarm(&mut self) -> Option<Instant> {
        let timers = [self.agent.deadline(), self.agent.next_probe()];
        let deadline = timers.into_iter().flatten().min();
        self.alarm.set(deadline, self.agent.device().clock())
    }

    /// Says which are ready of `stop`, the recall, the interrupt, the socket, the interface and
    /// each client.
    fn look(&mut self, stop: BorrowedFd, until: Instant) -> Result<Vec<bool>, Problem> {
        let tap = (self.interface.as_ref()).and_then(|it| it.interest(&self.agent));
        let card = &*self.agent.device();
        let readable = |file| PollFd::from_borrowed_fd(file, PollFlags::IN);
        let nothing = || PollFd::from_borrowed_fd(stop, PollFlags::empty());
        let callers = match self.listening {
            true => self.socket.listener.interest(),
            false => nothing(),
        };
        let mut all = Vec::from([stop, card.recall(), card.interrupt(AGENT_PAGE)].map(readable));
        all.extend([callers, tap.map_or_else(nothing, readable)]);
        all.extend(self.clients.iter().map(|client| client.peer.interest()));
        let sleep = || Timespec::try_from(until.saturating_duration_since(Instant::now())).ok();
        retry_on_intr(|| poll(&mut all, sleep().as_ref())).map_err(Problem::system("wait"))?;
        Ok(all.iter().map(|one| !one.revents().is_empty()).collect())
    }

    fn accept(&mut self) {
        match self.socket.listener.accept_with(&self.access) {
            Ok(peer) => (self.clients).extend(peer.map(|peer| Client { peer, page: None })),
            Err(_) => self.listening = false,
        }
    }

    /// Hears the clients that have spoken, and has the agent reclaim those that have gone.
    fn hear(&mut self, speakers: &[bool]) {
        let (agent, mut speakers) = (&mut self.agent, speakers.iter());
        self.clients.retain_mut(|client| {
            let lives = speakers.next() != Some(&true) || client.hear(agent).is_ok();
            if let (false, Some(page)) = (lives, client.page) {
                agent.disconnect(page);
            }
            lives
        });
    }

    fn tell(&mut self) {
        while let Some((page, message)) = self.agent.take_message() {
            if let Some(client) = self.clients.iter_mut().find(|it| it.page == Some(page)) {
                // A socket that has closed is readable, so the next turn reclaims its client.
                let _ = client.peer.tell(message);
            }
        }
    }

    /// Ends every connection in good order, so that peers need not wait for a time-out.
    fn wind_down(&mut self) -> Result<(), Problem> {
        let patience = FAREWELL.mul_f64(self.agent.device().time_scale());
        let end = Instant::now() + patience.min(LONGEST_FAREWELL);
        for page in self.clients.iter().filter_map(|client| client.page) {
            self.agent.disconnect(page);
        }
        while self.agent.usage().connections != 0 && Instant::now() < end {
            let until = self.alarm().map_or(end, |rings| rings.min(end));
            let sleep = until.saturating_duration_since(Instant::now());
            self.agent.device().wait_for_interrupt(AGENT_PAGE, sleep);
            self.agent.poll();
            self.agent.probe_peers();
            self.agent.device().check()?;
        }
        Ok(())
    }
}

impl Client {
    /// Fails if the client has gone, is turned away or breaks the protocol.
    fn hear<F: Function>(&mut self, agent: &mut Agent<Card<F>>) -> io::Result<()> {
        let Some(page) = self.page else {
            return self.admit(agent);
        };
        for _ in 0..REQUESTS_PER_TURN {
            match self.peer.receive()? {
                Some((request, _)) => agent.request(page, request),
                None => break,
            }
        }
        Ok(())
    }

    fn admit<F: Function>(&mut self, agent: &mut Agent<Card<F>>) -> io::Result<()> {
        if !self.peer.greeted()? {
            return Ok(());
        }
        self.page = agent.connect();
        let Some(page) = self.page else {
            return Err(self.peer.refuse(&Welcome::NoPage));
        };
        let card = agent.device();
        let loan = card.lend();
        let welcome = Welcome::Real {
            time_scale: card.time_scale(),
            doorbell: loan.bar + u64::from(page_offset(page.0)),
        };
        let descriptors = [loan.container, loan.device, card.interrupt(page)];
        self.peer.welcome(&welcome, &descriptors)
    }
}
