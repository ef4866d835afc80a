//! How the two sides of `selftest` or `bench` find each other on running cards.

use std::thread;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use viaduct_driver::protocol::{self, Loopback};
use vipl::Error;
use vipl::raw::{Nic, ViAttributes};

use crate::card::Card;

/// How long a side seeks the other, which a person may have yet to start.
pub const MEETING: Duration = Duration::from_secs(120);
/// An agent resets its card as it starts, and optical modules can take seconds to lock.
const LINK_LIMIT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(100);
const NO_LOOP: &str = "fit a loopback module, or use --loopback mac";

#[derive(clap::Args)]
#[group(id = "meeting", multiple = false, conflicts_with = "simulation")]
#[command(next_help_heading = "On running cards")]
pub struct Options {
    /// Use the card that VIADUCT_NIC names, with the host that gives --peer
    #[arg(long)]
    listen: bool,
    /// Use the card that VIADUCT_NIC names, with this host, which gives --listen
    #[arg(long, value_name = "HOST")]
    peer: Option<String>,
    /// Run both sides on the card that VIADUCT_NIC names, with its frames turned round here
    #[arg(long, value_name = "WHERE", ignore_case = true)]
    loopback: Option<Turn>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Turn {
    /// Inside the FPGA, at the MAC; no cable is needed
    Mac,
    /// In the cage, by a loopback module or a fibre from TX to RX
    Cage,
}

/// The sides that this process plays.
#[derive(Clone)]
pub enum Part {
    Server,
    /// It seeks this host.
    Client(String),
    Both(Loopback),
}

/// A running card. A loopback lasts as long as this does.
pub struct Meeting {
    pub part: Part,
    pub card: protocol::Card,
    _client: Card,
}

impl Options {
    /// `None` if the sides are to run on fresh simulated cards.
    pub fn part(&self) -> Option<Part> {
        let both = self.loopback.map(|turn| match turn {
            Turn::Mac => Part::Both(Loopback::Mac),
            Turn::Cage => Part::Both(Loopback::Cage),
        });
        let client = self.peer.clone().map(Part::Client);
        both.or(client).or(self.listen.then_some(Part::Server))
    }
}

impl Meeting {
    pub fn open(part: Part) -> Result<Self> {
        let client = Card::open()?;
        if let Part::Both(turn) = part {
            client.loop_back(turn)?;
        }
        match &part {
            Part::Client(host) => await_host(&client, host)?,
            Part::Both(Loopback::Cage) => await_link(&client)?,
            Part::Both(Loopback::Mac) | Part::Server => {}
        }
        Ok(Self {
            part,
            card: client.describe()?,
            _client: client,
        })
    }

    /// The host that the client seeks.
    pub fn server(&self) -> String {
        match &self.part {
            Part::Client(host) => host.clone(),
            Part::Server | Part::Both(_) => self.card.address.to_string(),
        }
    }

    /// What a person would want to know while the sides look for each other.
    pub fn announcement(&self, command: &str) -> String {
        let address = self.card.address;
        match &self.part {
            Part::Server => format!("waiting for `viaduct {command} --peer {address}`"),
            Part::Client(host) => format!("seeking `viaduct {command} --listen` on {host:?}"),
            Part::Both(Loopback::Mac) => format!("{address} meets itself at its MAC"),
            Part::Both(Loopback::Cage) => format!("{address} meets itself through its cage"),
        }
    }

    /// Adds the likely cause to the failure of a card to reach itself.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let is_unheard = matches!(
            error.downcast_ref(),
            Some(Error::Unreachable | Error::Timeout)
        );
        match self.part {
            Part::Both(Loopback::Cage) if is_unheard => {
                error.context(format!("the card's frames do not come back; {NO_LOOP}"))
            }
            _ => error,
        }
    }
}

fn await_link(card: &Card) -> Result<()> {
    let nic = Nic::open("/dev/via_eth0")?;
    let is_up = comes(
        || nic.now(),
        LINK_LIMIT,
        "the link",
        || Ok(card.links()?.up),
    )?;
    ensure!(is_up, "the link stays down; {NO_LOOP}");
    Ok(())
}

/// Waits until the other host's agent answers. It may have yet to start, or a link to come up.
fn await_host(card: &Card, name: &str) -> Result<()> {
    let nic = Nic::open("/dev/via_eth0")?;
    // The side that then connects reports this, and any other failure but silence.
    let Ok(host) = nic.host_by_name(name) else {
        return Ok(());
    };
    let vi = nic.create_vi(&ViAttributes::default(), None, None)?;
    let answers = || {
        let outcome = vi.connect(b"", host, b"viaduct knocks", Some(MEETING));
        Ok(!matches!(outcome, Err(Error::Unreachable)))
    };
    if comes(
        || nic.now(),
        MEETING,
        &format!("the agent of {name:?}"),
        answers,
    )? {
        return Ok(());
    }
    match card.links()? {
        links if links.up => bail!("cannot connect to {name:?}: {}", Error::Unreachable),
        links => bail!("cannot connect to {name:?}: the link is {links}"),
    }
}

/// Says whether `is_there` comes to hold within `limit`. A person is told what the wait is for.
fn comes(
    now: impl Fn() -> Duration,
    limit: Duration,
    awaited: &str,
    mut is_there: impl FnMut() -> Result<bool>,
) -> Result<bool> {
    let end = now() + limit;
    if is_there()? {
        return Ok(true);
    }
    eprintln!("waiting up to {limit:?} for {awaited}");
    while now() < end {
        thread::sleep(PAUSE);
        if is_there()? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Repeats a connection request while nobody waits for it, as VIA keeps no backlog.
pub fn until_heard<T>(
    nic: &Nic,
    patience: Option<Duration>,
    mut request: impl FnMut() -> Result<T, Error>,
) -> Result<T, Error> {
    let start = nic.now();
    loop {
        match request() {
            Err(Error::NoMatch) if patience.is_none_or(|limit| nic.now() - start < limit) => {}
            outcome => return outcome,
        }
        // VIPL has no call that only sleeps, and a stepped simulation allows no other.
        let pause = ((nic.now() - start) / 2).min(Duration::from_millis(200));
        let _ = nic.connect_wait(b"viaduct sleeps", Some(pause));
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn what_comes_late_is_awaited_and_what_never_comes_is_given_up() {
        for (comes_at, outcome, looks) in [(1, true, 1), (3, true, 3), (9, false, 4)] {
            let seconds = Cell::new(0);
            let now = || Duration::from_secs(seconds.get());
            let look = || {
                seconds.set(seconds.get() + 1);
                Ok(seconds.get() >= comes_at)
            };
            let came = comes(now, Duration::from_secs(4), "a test", look).unwrap();
            assert_eq!((came, seconds.get()), (outcome, looks));
        }
    }
}
