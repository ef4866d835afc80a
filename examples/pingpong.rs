//! Bounces a number between two cards with Send and Receive, and polls for each completion.
//!
//! ```sh
//! cargo build -p vipl --examples
//! viaduct run -n 2 -- target/debug/examples/pingpong
//! ```
//!
//! Or start `pingpong --listen` on one host, and `pingpong --peer HOST` on another. Either of the
//! two may be `pingpong.c`.

use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, thread};

use vipl::{Buffers, Completion, Failed, Nic, Vi, Work};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: u64 = 100;
/// It is to VIA what a port is to TCP.
const DISCRIMINATOR: &[u8] = b"pingpong";

fn main() -> ExitCode {
    match peer().and_then(|peer| run(peer.as_deref())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("pingpong: {error}");
            ExitCode::FAILURE
        }
    }
}

/// The host to call, or `None` to listen.
fn peer() -> Result<Option<String>> {
    let arguments = Vec::from_iter(env::args_os().skip(1));
    let place = ["VIADUCT_RANK", "VIADUCT_SIZE"].map(|name| env::var(name).unwrap_or_default());
    match &arguments[..] {
        [option, host] if option == "--peer" => Ok(Some(host.to_string_lossy().into())),
        [option] if option == "--listen" => Ok(None),
        [] if place == ["0", "2"] => Ok(Some("node1".into())),
        [] if place == ["1", "2"] => Ok(None),
        _ => Err("start me with `viaduct run -n 2`, or with --listen or --peer HOST".into()),
    }
}

fn run(peer: Option<&str>) -> Result<()> {
    let nic = Nic::open()?;
    let vi = nic.vi().max_transfer(8).create()?;
    // A receive must be posted before the peer sends.
    vi.post_receive(nic.buffer(8)?)?;
    match peer {
        Some(peer) => call(&nic, &vi, peer).map_err(|error| format!("{peer}: {error}"))?,
        None => nic.connect_wait(DISCRIMINATOR, None)?.accept(&vi)?,
    }

    let mut outgoing = Buffers::from(nic.buffer(8)?);
    let start = Instant::now();
    for number in 1..=2 * ROUNDS {
        // The caller sends the odd numbers.
        if (number % 2 == 1) == peer.is_some() {
            outgoing[0].set(&number.to_le_bytes());
            vi.post_send(Work::send(outgoing))?;
            outgoing = poll(|| vi.send_done())?.buffers;
        } else {
            let incoming = poll(|| vi.receive_done())?.buffers;
            if incoming[0][..] != number.to_le_bytes() {
                return Err(format!("message {number} arrived changed").into());
            }
            vi.post_receive(incoming)?;
        }
    }
    if let Some(peer) = peer {
        let each = start.elapsed() / ROUNDS as u32;
        println!("{ROUNDS} round trips with {peer}, {each:.1?} of wall-clock time each.");
        println!("In a simulation that is the simulator's speed, not the card's.");
    }
    Ok(())
}

/// VIA has no backlog: until the peer waits, the answer is `NoMatch`.
fn call(nic: &Nic, vi: &Vi, peer: &str) -> Result<()> {
    let host = nic.host_by_name(peer)?;
    for _ in 0..600 {
        match vi.connect(DISCRIMINATOR, host, DISCRIMINATOR, None) {
            Ok(_) => return Ok(()),
            Err(vipl::Error::NoMatch) => thread::sleep(Duration::from_millis(100)),
            Err(error) => return Err(error.into()),
        }
    }
    Err("nobody listens; start pingpong --listen there".into())
}

fn poll(done: impl Fn() -> std::result::Result<Option<Completion>, Failed>) -> Result<Completion> {
    loop {
        if let Some(completion) = done()? {
            return Ok(completion);
        }
    }
}
