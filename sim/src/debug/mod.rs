//! What a run leaves behind for whoever debugs it: a capture, waves and a log.

mod frames;
mod log;
mod paths;
#[cfg(test)]
mod tests;

use crate::config::Config;
use crate::error::{Error, Violation};
use crate::time::{NANOSECOND, Picoseconds};
use log::Decoder;
use pcap_file::pcap::{PcapHeader, PcapPacket, PcapWriter};
use pcap_file::{Endianness, PcapError, TsResolution};
use std::ffi::{CStr, CString};
use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Something that passes between a card and its surroundings.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event<'a> {
    /// As the CPU issues it.
    RegisterWrite { offset: u32, value: u64 },
    /// As the CPU gets the value.
    RegisterRead { offset: u32, value: u64 },
    /// As it leaves the card. Only a read has a tag.
    Request {
        address: u64,
        bytes: usize,
        tag: Option<u8>,
    },
    /// As it reaches the card. One that reports a failure has no bytes.
    Completion { tag: u8, bytes: usize, last: bool },
    /// As a read samples memory.
    MemoryRead { address: u64, data: &'a [u8] },
    /// As the CPU can see it.
    MemoryWritten { address: u64, data: &'a [u8] },
    /// Soon after it was written, if its process no longer has that memory.
    WriteLost { address: u64, bytes: usize },
    /// As the IOMMU blocks a request.
    IommuFault { cause: &'a Violation },
    /// As a host's link goes or comes, or as it stops or starts answering reads.
    Host { state: &'static str },
    /// As it reaches the CPU.
    Interrupt { vector: u32 },
    /// As its last beat leaves the card.
    FrameSent { frame: &'a [u8] },
    /// As its last beat enters the card.
    FrameReceived { frame: &'a [u8] },
    /// As the card's Ethernet IP finds that its link has changed.
    Link { state: &'static str },
    /// What will become of the frame that has just left, on its way to node `to`.
    LinkFault { to: usize, what: &'static str },
}

/// The number under which events are recorded: a node's, or one that stands for an outside port.
#[derive(Clone, Copy)]
pub(crate) struct Party(pub usize);

impl Party {
    const FIRST_OUTSIDE: usize = 1 << 16;

    pub fn outside(port: usize) -> Self {
        Self(Self::FIRST_OUTSIDE + port)
    }
}

impl fmt::Display for Party {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0.checked_sub(Self::FIRST_OUTSIDE) {
            Some(port) => write!(out, "outside{port}"),
            None => write!(out, "node{}", self.0),
        }
    }
}

/// A file that keeps its first error for the end, so that a full disk does not change the run.
struct Output<W> {
    path: PathBuf,
    writer: io::Result<W>,
}

impl<W> Output<W> {
    fn create(path: &Path, wrap: fn(BufWriter<File>) -> io::Result<W>) -> Result<Self, Error> {
        let writer = File::create(path).map(BufWriter::new).and_then(wrap);
        Ok(Self {
            path: path.to_owned(),
            writer: Ok(writer.map_err(|error| unwritable(path, &error))?),
        })
    }

    fn write(&mut self, write: impl FnOnce(&mut W) -> io::Result<()>) {
        if let Ok(Err(error)) = self.writer.as_mut().map(write) {
            self.writer = Err(error);
        }
    }

    fn close(self, unwrap: fn(W) -> BufWriter<File>) -> Result<(), Error> {
        let flushed = self.writer.and_then(|writer| unwrap(writer).flush());
        flushed.map_err(|error| unwritable(&self.path, &error))
    }
}

fn unwritable(path: &Path, error: &dyn std::error::Error) -> Error {
    Error::Output {
        path: path.to_owned(),
        reason: error.to_string(),
    }
}

/// The file's own error, which the capture library's message hides.
fn cause(error: PcapError) -> io::Error {
    match error {
        PcapError::IoError(error) => error,
        other => io::Error::other(other),
    }
}

fn start_capture(file: BufWriter<File>) -> io::Result<PcapWriter<BufWriter<File>>> {
    let header = PcapHeader {
        ts_resolution: TsResolution::NanoSecond,
        endianness: Endianness::Little,
        ..PcapHeader::default()
    };
    PcapWriter::with_header(file, header).map_err(cause)
}

pub(crate) struct Recorder {
    capture: Option<Output<PcapWriter<BufWriter<File>>>>,
    /// With a decoder for each node, and a last one for all outside ports.
    log: Option<(Output<BufWriter<File>>, Vec<Decoder>)>,
    /// With the nanoseconds that they cover.
    waves: Option<(CString, Range<u64>)>,
}

impl Recorder {
    pub fn open(config: &Config) -> Result<Self, Error> {
        paths::check(config)?;
        let (capture, log) = (config.pcap.as_deref(), config.log.as_deref());
        let capture = capture.map(|path| Output::create(path, start_capture));
        let log = log.map(|path| Output::create(path, Ok)).transpose()?;
        let waves = config.trace.as_deref().map(|path| {
            let name = CString::new(paths::of_waves(path)?.as_os_str().as_bytes());
            let name = name.map_err(|error| unwritable(path, &error))?;
            Ok((name, config.trace_window.clone().unwrap_or(0..u64::MAX)))
        });
        Ok(Self {
            capture: capture.transpose()?,
            log: log.map(|log| (log, vec![Decoder::default(); config.all_nodes() + 1])),
            waves: waves.transpose()?,
        })
    }

    pub fn waves_path(&self) -> Option<&CStr> {
        self.waves.as_ref().map(|(path, _)| path.as_c_str())
    }

    /// Whether the waves cover the cycle that starts at `now`.
    pub fn traces(&self, now: Picoseconds) -> bool {
        let covers = |(_, window): &(_, Range<u64>)| window.contains(&(now / NANOSECOND));
        self.waves.as_ref().is_some_and(covers)
    }

    pub fn record(&mut self, node: usize, now: Picoseconds, event: Event) {
        let time_ns = now / NANOSECOND;
        if let (Some(capture), Event::FrameSent { frame }) = (&mut self.capture, event) {
            let packet = PcapPacket::new(Duration::from_nanos(time_ns), frame.len() as u32, frame);
            capture.write(|file| file.write_packet(&packet).map(drop).map_err(cause));
        }
        if let Some((log, decoders)) = &mut self.log {
            let (party, own) = (Party(node), node.min(decoders.len() - 1));
            decoders[own].decode(event, &mut |kind, details| {
                log.write(|file| writeln!(file, "{time_ns:>10} {party} {kind:<11} {details}"));
            });
        }
    }

    pub fn close(&mut self) -> Result<(), Error> {
        let capture = self.capture.take();
        capture.map_or(Ok(()), |capture| capture.close(PcapWriter::into_writer))?;
        let log = self.log.take();
        log.map_or(Ok(()), |(log, _)| log.close(|file| file))
    }
}
