//! The safe API on two simulated cards.

mod connections;
mod drops;
mod joining;
mod orphans;
mod polling;
mod pools;
mod quarantine;
mod refusals;
mod transfers;
mod windows;

use std::net::Ipv4Addr;
use std::time::Duration;

use viaduct_sim::{Channel, Config, Context, Stepped};
use vipl::{Access, Buffer, Completion, Error, Failed, Fault, Nic, Remote, Vi, Window};

/// Far longer than anything here takes, in simulated time.
const PATIENCE: Option<Duration> = Some(Duration::from_millis(20));

fn on_two_nodes(program: impl Fn(&Context) -> Result<(), Error> + Sync) {
    let run = Stepped::run_on_each(Config::default(), |context| program(context).unwrap());
    run.unwrap_or_else(|error| panic!("{error}"));
}

fn on_one_node(program: impl Fn(&Context) -> Result<(), Error> + Sync) {
    on_two_nodes(|context| match context.node() {
        0 => program(context),
        _ => Ok(()),
    });
}

/// For a test that provokes errors, which would otherwise be printed.
fn open_quietly() -> Result<Nic, Error> {
    let nic = Nic::open()?;
    nic.on_error(|_| {})?;
    Ok(nic)
}

fn other_host(context: &Context) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, 0, 2 - context.node() as u8)
}

fn connect(context: &Context, vi: &Vi) -> Result<(), Error> {
    let connected = vi.connect_peer(b"test", other_host(context), b"test", PATIENCE);
    connected.map(drop)
}

fn holding(nic: &Nic, bytes: &[u8]) -> Result<Buffer, Error> {
    let mut buffer = nic.buffer(bytes.len())?;
    buffer.set(bytes);
    Ok(buffer)
}

fn contents(window: &Window) -> Vec<u8> {
    let mut bytes = vec![0; window.len()];
    window.read(0, &mut bytes);
    bytes
}

/// Bytes with no zero among them, and with no period that divides a packet.
fn pattern(length: usize) -> Vec<u8> {
    (1..=127).cycle().take(length).collect()
}

#[track_caller]
fn fault(outcome: Result<Completion, Failed>) -> (Fault, Vec<Buffer>) {
    match outcome.unwrap_err() {
        Failed {
            error: Error::Work(fault),
            buffers,
            ..
        } => (fault, buffers.into()),
        other => panic!("{other:?}"),
    }
}

/// Lets two nodes tell each other of their windows, out of band.
#[derive(Default)]
struct Directory([Channel<Remote>; 2]);

impl Directory {
    /// Opens a buffer to all RDMA, and waits for the other node to do the same.
    fn swap(&self, context: &Context, buffer: Buffer) -> Result<(Window, Remote), Error> {
        let window = buffer.expose(Access::ReadWrite)?;
        self.0[context.node()].send(context, window.remote());
        Ok((window, self.0[1 - context.node()].receive(context)))
    }
}
