//! `viaduct agent`: serves a real card through VFIO.

mod file;
mod options;
mod readiness;
#[cfg(test)]
mod tests;
mod values;

pub use options::Options;

use std::io::{self, Write};
use std::os::fd::AsFd;

use anyhow::{Context, Result};
use viaduct_driver::Agent;
use viaduct_driver::vfio::{Card, Host, Server, Socket};

use crate::launch::signals::Signals;
use options::Settings;

pub fn run(options: &Options) -> Result<()> {
    let host = Host::real();
    serve(&host, options.settings(&host)?)
}

fn serve(host: &Host, settings: Settings) -> Result<()> {
    let Settings { pci, config, .. } = &settings;
    // Before the socket, so that a card which cannot be used leaves nothing behind.
    host.check_all(*pci)?;
    let signals = Signals::stop_requests().context("cannot catch signals")?;
    let socket = Socket::bind(&settings.socket)?;
    let mut card = Card::open(host, *pci, settings.time_scale)?;
    card.set_fec(settings.fec)?;
    let agent = Agent::new(card, config.clone())?;

    let mac = config.mac.to_be_bytes().map(|byte| format!("{byte:02x}"));
    let (address, prefix, mac) = (config.address, config.route.prefix, mac[2..].join(":"));
    log(&format!(
        "{pci} is {address}/{prefix}, with MAC address {mac} and path MTU {}",
        config.mtu
    ));
    readiness::announce(&settings.socket);
    let server = Server::new(agent, socket, settings.access);
    server.run(signals.as_fd(), |links| {
        log(&format!("the link is {links}"));
    })?;
    log("stopped");
    Ok(())
}

/// The card is served even if nobody reads this.
fn log(news: &str) {
    let _ = io::stderr().write_all(format!("viaduct agent: {news}\n").as_bytes());
}
