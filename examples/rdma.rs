//! Each of two peers fills the other's window with RDMA Writes, and checks it with an RDMA Read.
//! One completion queue reports it all.
//!
//! ```sh
//! cargo build -p vipl --examples
//! viaduct run -n 2 -- target/debug/examples/rdma
//! ```
//!
//! Or start `rdma --peer HOST` on two hosts, each with the other's name.

use std::env;
use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use vipl::{Access, Completion, Cq, Nic, Operation, Queue, Remote, Vi, Work};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const PIECES: usize = 8;
const PIECE_BYTES: usize = 16 << 10;
const PATIENCE: Option<Duration> = Some(Duration::from_secs(120));

fn main() -> ExitCode {
    match peer().and_then(|peer| run(&peer)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("rdma: {error}");
            ExitCode::FAILURE
        }
    }
}

fn peer() -> Result<String> {
    let arguments = Vec::from_iter(env::args_os().skip(1));
    let place = ["VIADUCT_RANK", "VIADUCT_SIZE"].map(|name| env::var(name).unwrap_or_default());
    match &arguments[..] {
        [option, host] if option == "--peer" => Ok(host.to_string_lossy().into()),
        [] if place == ["0", "2"] => Ok("node1".into()),
        [] if place == ["1", "2"] => Ok("node0".into()),
        _ => Err("start me with `viaduct run -n 2`, or with --peer HOST".into()),
    }
}

fn run(peer: &str) -> Result<()> {
    let nic = Nic::open()?;
    let cq = nic.cq(PIECES + 4)?;
    let vi = nic.vi().access(Access::ReadWrite);
    let vi = vi.send_cq(&cq).receive_cq(&cq).create()?;
    let window = nic.buffer(PIECES * PIECE_BYTES)?;
    let window = window.expose(Access::ReadWrite)?;

    // The peer will send two messages: where its window is, and that it has done with ours.
    vi.post_receive(nic.buffer(Remote::BYTES)?)?;
    vi.post_receive([])?;
    let host = nic.host_by_name(peer);
    let connected = host.and_then(|host| vi.connect_peer(b"rdma", host, b"rdma", PATIENCE));
    connected.map_err(|error| format!("{peer}: {error}"))?;
    let mut location = nic.buffer(Remote::BYTES)?;
    location.set(&window.remote().to_bytes());
    vi.post_send(Work::send(location))?;

    // Two receives, two Sends, the Writes and the Read.
    for _ in 0..2 + 2 + PIECES + 1 {
        let done = next(&cq, &vi)?;
        match (done.operation, &done.buffers[..]) {
            (Operation::Receive, [location]) => {
                let theirs = Remote::from_bytes(location).ok_or("the peer sent no window")?;
                fill_and_read_back(&nic, &vi, theirs)?;
            }
            (Operation::RdmaRead, [copy]) => check(copy)?,
            _ => {}
        }
    }

    // Once it is closed, no peer can change it, so it is plain bytes again.
    let bytes = window.close()?;
    check(&bytes)?;
    println!("Wrote {} bytes to {peer}, and read them back.", bytes.len());
    Ok(())
}

fn fill_and_read_back(nic: &Nic, vi: &Vi, theirs: Remote) -> Result<()> {
    for (index, mut piece) in nic.buffers(PIECES, PIECE_BYTES)?.into_iter().enumerate() {
        piece.fill(index as u8 + 1);
        let target = theirs.skip((index * PIECE_BYTES) as u64);
        vi.post_send(Work::rdma_write(piece, target))?;
    }
    vi.post_send(Work::rdma_read(nic.buffer(PIECES * PIECE_BYTES)?, theirs))?;
    // Without the fence this could overtake the Read, and the peer close its window too soon.
    Ok(vi.post_send(Work::send([]).fence())?)
}

/// With many VIs, the entry's ID says which of them to ask.
fn next(cq: &Cq, vi: &Vi) -> Result<Completion> {
    let done = match cq.wait(PATIENCE)? {
        (_, Queue::Send) => vi.send_done()?,
        (_, Queue::Receive) => vi.receive_done()?,
    };
    Ok(done.expect("an entry follows its completion"))
}

fn check(bytes: &[u8]) -> Result<()> {
    for (piece, number) in bytes.chunks(PIECE_BYTES).zip(1..) {
        if piece.iter().any(|byte| *byte != number) {
            return Err(format!("piece {number} arrived changed").into());
        }
    }
    Ok(())
}
