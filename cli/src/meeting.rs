//! How the two sides of `selftest` or `bench` find each other on running cards.

use std::time::Duration;

use anyhow::Result;
use viaduct_driver::protocol::{self, Loopback};
use vipl::Error;
use vipl::raw::Nic;

use crate::inspect::card::Card;

/// How long a side seeks the other, which a person may have yet to start.
pub const MEETING: Duration = Duration::from_secs(120);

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
            Part::Both(Loopback::Cage) if is_unheard => error.context(
                "the card's frames do not come back; fit a loopback module, or use --loopback mac",
            ),
            _ => error,
        }
    }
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
