//! `viaduct doctor`: finds out why a real card does not work.

mod chart;
mod links;
mod machine;
mod separation;
mod subject;
#[cfg(test)]
mod tests;
mod trial;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use viaduct_driver::protocol::Links;
use viaduct_driver::runtime::{self, OpenError};
use viaduct_driver::vfio::{self, Card, Host, PciAddress, Problem};

use crate::card::Card as AgentClient;
use chart::{Chart, Fault};
use links::Leniency;
use machine::Machine;
use subject::Subject;

#[derive(clap::Args, Default)]
pub struct Options {
    /// Check only the card or adapter at this PCI address, such as 01:00.0 [default: the first function of each]
    #[arg(long, value_name = "ADDRESS")]
    pci: Option<PciAddress>,
    /// Also try the card's registers, DMA, interrupts and MAC; no agent may be running
    #[arg(long)]
    card: bool,
    /// Ask the agent at this socket about the links [default: /run/viaduct/ADDRESS]
    #[arg(long, value_name = "PATH", conflicts_with = "card")]
    socket: Option<PathBuf>,
    #[command(flatten)]
    leniency: Leniency,
}

/// The ways to a card.
trait Access {
    type Card: Subject;

    /// Asks the card's agent, if one is running.
    fn ask_agent(&self, card: PciAddress) -> Result<Option<Links>>;

    fn open(&self, card: PciAddress) -> Result<Self::Card, Problem>;
}

struct RealAccess<'a> {
    socket: Option<&'a Path>,
}

impl Access for RealAccess<'_> {
    type Card = Card;

    fn ask_agent(&self, card: PciAddress) -> Result<Option<Links>> {
        use io::ErrorKind::{ConnectionRefused, NotFound};
        match runtime::connect(self.socket.unwrap_or(&vfio::socket_of(card))) {
            Err(OpenError::Unreachable { cause, .. })
                if self.socket.is_none()
                    && matches!(cause.kind(), NotFound | ConnectionRefused) =>
            {
                Ok(None)
            }
            Err(OpenError::Unreachable { name, cause }) => bail!(
                "no agent answers at {name:?} ({cause}); give --socket the path that a running \
                 `viaduct agent` of this release has printed"
            ),
            agent => AgentClient::from(agent?).links().map(Some),
        }
    }

    fn open(&self, card: PciAddress) -> Result<Card, Problem> {
        Card::open(&Host::real(), card, 1.0)
    }
}

pub fn run(options: &Options) -> Result<()> {
    let access = RealAccess {
        socket: options.socket.as_deref(),
    };
    examine(&Machine::at("/"), &access, options, &mut io::stdout())
}

fn examine(
    machine: &Machine,
    access: &impl Access,
    options: &Options,
    out: &mut dyn io::Write,
) -> Result<()> {
    let cards = options.pci.map_or_else(|| machine.cards(), |it| vec![it]);
    if cards.is_empty() {
        return Err(machine::no_card().into());
    }
    if cards.len() > 1 && (options.card || options.socket.is_some()) {
        let names: Vec<_> = cards.iter().map(PciAddress::to_string).collect();
        let names = names.join(", ");
        bail!("this machine has several cards; give --pci one of {names}");
    }
    let mut chart = Chart::new(out);
    for card in cards {
        chart.begin(card);
        examine_card(machine, access, options, card, &mut chart);
    }
    chart.finish()
}

/// A pattern for the card's systemd unit, which may be named with or without the PCI domain.
fn unit_of(card: PciAddress) -> String {
    let address = card.to_string();
    let short = address.strip_prefix("0000:").unwrap_or(&address);
    format!("viaduct-agent@*{short}.service")
}

fn examine_card(
    machine: &Machine,
    access: &impl Access,
    options: &Options,
    card: PciAddress,
    chart: &mut Chart,
) {
    let agent = access.ask_agent(card).transpose();
    if !machine.check(card, agent.is_some(), chart) {
        return;
    }
    match agent {
        Some(_) if options.card => chart.fail(
            "agent",
            Fault::new(
                "an agent has the card, and --card needs it for itself",
                format!(
                    "stop the agent, as with `systemctl stop '{}'`",
                    unit_of(card)
                ),
            ),
        ),
        Some(Err(error)) => chart.fail("agent", Fault::of_message(&format!("{error:#}"))),
        Some(Ok(links)) => {
            chart.pass("agent", "running, and it admits this user");
            chart.record(links::BUS, options.leniency.judge_bus(links.bus));
            chart.record(links::PORT, options.leniency.judge_port(links));
        }
        None => match access.open(card) {
            Err(problem @ Problem::InUse(..)) if !options.card => {
                let mend = format!(
                    "name its agent's socket with --socket, or {}",
                    problem.mend()
                );
                chart.fail("agent", Fault::new(problem.cause(), mend));
            }
            Err(problem) => chart.fail("bitstream", problem.into()),
            Ok(mut subject) => {
                chart.pass("bitstream", "Viaduct, of this driver's version");
                if !trial::check_function(&mut subject, chart) {
                    return;
                }
                match options.card {
                    true => trial::try_all(subject, options.leniency, chart),
                    false => trial::try_links(subject, options.leniency, chart),
                }
            }
        },
    }
}
