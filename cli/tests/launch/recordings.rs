//! Captures, logs and waves overwrite only what they should, and are whole however a run ends.

use std::fs;
use std::os::unix::fs::{FileTypeExt, symlink};

use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::Signal;

use crate::scratch::{Scratch, eventually};

/// An FST file opens with a header block, of type 0 and 329 bytes.
const FST_START: [u8; 9] = [0, 0, 0, 0, 0, 0, 0, 1, 73];

#[test]
fn a_run_that_cannot_start_leaves_an_old_recording_as_it_was() {
    let scratch = Scratch::new();
    fs::write(scratch.path("old"), "kept").unwrap();
    symlink("old", scratch.path("alias")).unwrap();
    for (line, code, complaint) in [
        ("run --pcap old ./missing", 127, "mend the path"),
        ("run --pcap old no-such-program", 127, "not in PATH"),
        ("run --pcap old --log alias true", 1, "another recording"),
        ("run --pcap old --log no/such true", 1, "cannot write"),
        ("bench rate --log old --plot no/such.svg", 1, "give --plot"),
        ("bench rate --log old --plot ./old", 1, "two outputs"),
        ("bench rate --log old --plot rate.png", 1, "ends in .svg"),
    ] {
        let arguments: Vec<_> = line.split(' ').collect();
        scratch.viaduct(&arguments).fails(code, complaint);
        assert_eq!(fs::read(scratch.path("old")).unwrap(), b"kept", "{line}");
    }
}

#[test]
fn no_output_replaces_the_cluster_file() {
    let scratch = Scratch::new();
    symlink("lab", scratch.path("alias")).unwrap();
    for (settings, line) in [
        ("seed = 2", "run --cluster lab --pcap ./lab true"),
        ("seed = 2", "sim --cluster alias --trace lab"),
        ("log = 'lab'", "run --cluster lab true"),
        ("seed = 2", "selftest --cluster lab --junit alias"),
        ("seed = 2", "bench rate --cluster lab --plot lab"),
    ] {
        fs::write(scratch.path("lab"), settings).unwrap();
        let arguments: Vec<_> = line.split(' ').collect();
        scratch.viaduct(&arguments).fails(1, "is the cluster file");
        assert_eq!(fs::read_to_string(scratch.path("lab")).unwrap(), settings);
    }
}

#[test]
fn waves_replace_neither_a_pipe_nor_a_link() {
    let scratch = Scratch::new();
    let kind = |name| scratch.path(name).symlink_metadata().unwrap().file_type();
    mkfifoat(CWD, scratch.path("pipe"), Mode::RWXU).unwrap();
    let job = scratch.viaduct(&["run", "--trace", "pipe", "true"]);
    job.fails(1, "waves need a regular file");
    assert!(kind("pipe").is_fifo());

    symlink("waves.fst", scratch.path("link")).unwrap();
    let arguments = ["run", "--trace", "link", "--trace-window", "..100", "true"];
    scratch.viaduct(&arguments).succeeds();
    assert!(kind("link").is_symlink());
    assert_eq!(fs::read(scratch.path("waves.fst")).unwrap()[..9], FST_START);
}

#[test]
fn a_benchmark_that_is_stopped_completes_its_recordings() {
    let scratch = Scratch::new();
    let line = "bench loss --pcap wire.pcap --log run.log --trace waves.fst --trace-window ..100";
    let job = scratch.viaduct(&line.split(' ').collect::<Vec<_>>());
    eventually(|| fs::metadata(scratch.path("wire.pcap")).is_ok_and(|it| it.len() > 50_000));
    job.signal(Signal::TERM);
    job.fails(128 + 15, "stopped by SIGTERM");

    // After the file's header, each frame has one of 16 bytes, with its length at byte 8.
    let capture = fs::read(scratch.path("wire.pcap")).unwrap();
    let mut end = 24;
    while end < capture.len() {
        end += 16 + u32::from_le_bytes(capture[end + 8..end + 12].try_into().unwrap()) as usize;
    }
    assert_eq!(end, capture.len());
    assert!(fs::read(scratch.path("run.log")).unwrap().ends_with(b"\n"));
    assert_eq!(fs::read(scratch.path("waves.fst")).unwrap()[..9], FST_START);
    assert!(!scratch.path("waves.fst.hier").exists());
}
