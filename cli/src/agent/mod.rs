//! `viaduct agent`: serves a real card through VFIO.

pub mod file;
mod options;
mod readiness;
#[cfg(test)]
mod tests;
mod values;

pub use options::Options;

use std::io::{self, Write};
use std::os::fd::AsFd;

use anyhow::{Context, Result};
use viaduct_abi::adapters::functions;
use viaduct_driver::Agent;
use viaduct_driver::adapters::FolderStore;
use viaduct_driver::addresses::mac_text;
use viaduct_driver::tap::Interface;
use viaduct_driver::vfio::{Card, Host, News, Server, Socket, keep_serving};

use crate::signals::Signals;
use options::Settings;

pub fn run(options: &Options) -> Result<()> {
    let host = Host::real();
    serve(&host, options.settings(&host)?)
}

fn serve(host: &Host, settings: Settings) -> Result<()> {
    let signals = Signals::stop_requests().context("cannot catch signals")?;
    let server = start(host, &settings)?;
    readiness::announce(&settings.socket);
    let restart = || start(host, &settings).map_err(|error| format!("{error:#}"));
    keep_serving(server, signals.as_fd(), restart, |news| match news {
        News::Links(links) => log(&format!("the link is {links}")),
        News::Lost(problem) => log(&format!("{}; starting again", problem.cause())),
        News::Waiting(reason) => log(&format!("trying each second, as {reason}")),
        News::Untapped(error) => log(&format!("{error}; going on without it")),
    })?;
    log("stopped");
    Ok(())
}

fn start(host: &Host, settings: &Settings) -> Result<Server> {
    let Settings { pci, config, .. } = settings;
    // Before the socket, so that a card which cannot be used leaves nothing behind.
    host.check_all(*pci)?;
    let socket = Socket::bind(&settings.socket)?;
    let mut card = Card::open(host, *pci, settings.time_scale)?;
    card.set_fec(settings.fec)?;
    // Peers remember the identifiers that an earlier agent drew, and would refuse them as stale.
    let mut fresh = config.clone();
    fresh.seed = fastrand::u64(..);
    let mut agent = Agent::new(card, fresh)?;
    if agent.function() == functions::MANAGEMENT {
        agent.manage(Box::new(FolderStore::new(&settings.profiles)))?;
    }

    let (address, prefix, mac) = (config.address, config.route.prefix, agent.card().mac);
    log(&format!(
        "{pci} is {address}/{prefix}, with MAC address {} and path MTU {}",
        mac_text(mac),
        config.mtu
    ));
    match agent.plan().map(|plan| plan.adapters().len()) {
        None => log(&format!(
            "it is virtual adapter {}, whose MAC address, FEC and traffic class the card's manager sets",
            agent.function()
        )),
        Some(0) => {}
        Some(count) => log(&format!(
            "the card's virtual adapters are those in {:?}: {count} in all",
            settings.profiles
        )),
    }
    let server = Server::new(agent, socket, settings.access.clone());
    let Some(name) = &settings.tap else {
        return Ok(server);
    };
    let interface = Interface::open(name, mac, (address, prefix))?;
    log(&format!("it carries ordinary IP as {name}"));
    Ok(server.with_interface(interface))
}

/// The card is served even if nobody reads this.
fn log(news: &str) {
    let _ = io::stderr().write_all(format!("viaduct agent: {news}\n").as_bytes());
}
