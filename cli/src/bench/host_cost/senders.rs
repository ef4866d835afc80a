//! Sending with the Rust API and with TCP, and the receiver that checks a card's messages.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use anyhow::{Context, Result, ensure};
use vipl::{Buffer, Cq, Nic, Vi, Work};

use super::meter::{Meter, Sender};
use crate::bench::PATIENCE;

/// The discriminators of the two ends.
pub const SENDER: &[u8] = b"host-cost sender";
pub const RECEIVER: &[u8] = b"host-cost receiver";
const WRONG_DATA: &str = "a message arrived with the wrong data";

/// The far end of a VI, on the same card.
pub struct Receiver {
    vi: Vi,
    pub host: Ipv4Addr,
}

impl Receiver {
    /// Starts to seek its sender.
    pub fn open(size: usize) -> Result<Self> {
        let nic = Nic::open()?;
        let (vi, host) = (nic.vi().create()?, nic.attributes().address);
        vi.post_receive(nic.buffer(size)?)?;
        vi.peer_request(RECEIVER, host, SENDER, Some(PATIENCE))?;
        Ok(Self { vi, host })
    }

    pub fn expect(&self, message: &[u8]) -> Result<()> {
        let arrived = self.vi.receive_wait(Some(PATIENCE))?;
        ensure!(arrived.buffers[0][..] == *message, WRONG_DATA);
        Ok(self.vi.post_receive(arrived.buffers)?)
    }
}

pub struct Rust {
    vi: Vi,
    /// It tells when the send is done, and leaves it in its queue.
    cq: Cq,
    buffer: Option<Buffer>,
    receiver: Receiver,
}

impl Rust {
    pub fn open(size: usize) -> Result<Self> {
        let (nic, receiver) = (Nic::open()?, Receiver::open(size)?);
        let cq = nic.cq(1)?;
        let vi = nic.vi().send_cq(&cq).create()?;
        vi.connect_peer(SENDER, receiver.host, RECEIVER, Some(PATIENCE))?;
        Ok(Self {
            vi,
            cq,
            buffer: Some(nic.buffer(size)?),
            receiver,
        })
    }
}

impl Sender for Rust {
    fn send(&mut self, message: &[u8], meter: &Meter) -> Result<[u64; 2]> {
        let mut buffer = self.buffer.take().context("the buffer is lost")?;
        buffer.set(message);
        let mut work = Some(Work::send(buffer));
        let (posted, post) = meter.read(|| work.take().map(|work| self.vi.post_send(work)))?;
        posted.transpose()?;
        self.cq.wait(Some(PATIENCE))?;
        let (done, reap) = meter.read(|| self.vi.send_done())?;
        self.buffer = done?.context("the send is not done")?.buffers.pop();
        self.receiver.expect(message)?;
        Ok([post, reap])
    }
}

/// A connection over the kernel's loopback interface.
pub struct Tcp {
    near: TcpStream,
    far: TcpStream,
}

impl Tcp {
    pub fn open() -> Result<Self> {
        let connect = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            let near = TcpStream::connect(listener.local_addr()?)?;
            let (far, _) = listener.accept()?;
            near.set_nodelay(true)?;
            near.set_write_timeout(Some(PATIENCE))?;
            far.set_read_timeout(Some(PATIENCE))?;
            std::io::Result::Ok(Self { near, far })
        };
        connect().context("cannot connect by TCP on 127.0.0.1; bring the interface `lo` up")
    }
}

impl Sender for Tcp {
    /// The buffer is free again once `send` returns, so there is nothing to reap.
    fn send(&mut self, message: &[u8], meter: &Meter) -> Result<[u64; 2]> {
        let (sent, post) = meter.read(|| self.near.write_all(message))?;
        sent?;
        let mut arrived = vec![0; message.len()];
        self.far.read_exact(&mut arrived)?;
        ensure!(arrived == message, WRONG_DATA);
        Ok([post, 0])
    }
}
