//! Replay by seed, and what a run writes down.

use super::exchange;
use pcap_file::pcap::PcapReader;
use std::fs;
use viaduct_boards::Board;
use viaduct_sim::{Config, HostModel, boards};

/// All that a run of [`exchange`] shows.
#[derive(Debug, PartialEq)]
struct Record {
    done_ns: Vec<u64>,
    /// Each frame, with its time.
    frames: Vec<(u64, Vec<u8>)>,
    /// The words of each line.
    log: Vec<Vec<String>>,
}

/// Also returns the card-cycles.
fn record(config: Config) -> (Record, u64) {
    let folder = tempfile::tempdir().unwrap();
    let (pcap, log) = (folder.path().join("a pcap"), folder.path().join("a log"));
    let (done_ns, cycles) = exchange(Config {
        pcap: Some(pcap.clone()),
        log: Some(log.clone()),
        ..config
    });
    let mut reader = PcapReader::new(fs::File::open(pcap).unwrap()).unwrap();
    let frames = std::iter::from_fn(|| {
        let packet = reader.next_packet()?.unwrap();
        Some((packet.timestamp.as_nanos() as u64, packet.data.to_vec()))
    });
    let words = |line: &str| line.split_whitespace().map(str::to_owned).collect();
    let record = Record {
        done_ns,
        frames: frames.collect(),
        log: fs::read_to_string(log)
            .unwrap()
            .lines()
            .map(words)
            .collect(),
    };
    (record, cycles)
}

impl Record {
    /// Cuts each line that can hold a virtual address, as those differ from run to run.
    fn without_addresses(mut self) -> Self {
        for line in &mut self.log {
            if ["command", "push", "work-entry"].contains(&line[2].as_str()) {
                line.truncate(5);
            }
        }
        self
    }
}

fn reference(board: Board) -> Config {
    Config {
        board,
        ..Config::default()
    }
}

fn hostile(board: Board, seed: u64) -> Config {
    Config {
        board,
        seed: Some(seed),
        host: HostModel::HOSTILE,
        ..Config::default()
    }
}

#[test]
fn a_seed_replays_to_the_nanosecond_and_another_seed_differs() {
    for board in boards() {
        let run = |seed| record(hostile(board, seed)).0.without_addresses();
        let [first, again, other] = [5, 5, 6].map(run);
        assert!(first == again);
        assert_ne!(first.done_ns, other.done_ns);
    }
}

#[test]
fn leaving_out_idle_cycles_changes_no_result() {
    for config in boards().flat_map(|board| [reference(board), hostile(board, 7)]) {
        let (skipping, few_cycles) = record(config.clone());
        let (clocking, all_cycles) = record(Config {
            clock_always: true,
            ..config
        });
        let [skipping, clocking] = [skipping, clocking].map(Record::without_addresses);
        let mut lines = skipping.log.iter().zip(&clocking.log);
        assert_eq!(lines.find(|(one, other)| one != other), None);
        assert!(skipping == clocking);
        assert!(2 * few_cycles < all_cycles);
    }
}

#[test]
fn the_log_tells_the_story_of_a_message_and_the_capture_has_its_frames() {
    let (record, _) = record(Config::default());
    let mut lines = record.log.iter().map(|words| words[1..].join(" "));
    for step in [
        "node0 register read MAGIC",
        "node0 command SET_CQ 0",
        "node0 cq-entry cq=0 sequence=1 COMMAND_DONE",
        "node0 interrupt vector=0",
        "node1 work-entry receive vi=1 slot=0 phase=1",
        "node0 frame-out bytes=60 02000a000001 > ffffffffffff TYPE_ARP",
        "node0 command START_VI 2",
        "node0 push page=1 word=0",
        "node0 doorbell page=1 vi=2 producer=1",
        "node0 tlp read",
        "node0 tlp data",
        // The headers and the ICRC come to 58 bytes.
        "node0 frame-out bytes=4154 10.0.0.1 > 10.0.0.2 SEND_FIRST qpn=2 psn=",
        "node1 frame-in bytes=962 10.0.0.1 > 10.0.0.2 SEND_LAST qpn=2 psn=",
        "node1 tlp write",
        "node1 written",
        "node1 interrupt vector=1",
    ] {
        assert!(lines.any(|line| line.starts_with(step)), "{step}");
    }

    let sent = record.log.iter().filter(|words| words[2] == "frame-out");
    let logged: Vec<_> = sent
        .map(|words| format!("{} {}", words[0], words[3]))
        .collect();
    let describe = |(time, frame): &(u64, Vec<u8>)| format!("{time} bytes={}", frame.len());
    assert_eq!(
        logged,
        record.frames.iter().map(describe).collect::<Vec<_>>()
    );
    let payload: Vec<_> = (0..4096).map(|index| (index % 251) as u8).collect();
    let carries = |(_, frame): &&(u64, Vec<u8>)| frame.get(54..4150) == Some(&payload);
    assert_eq!(record.frames.iter().filter(carries).count(), 1);
}

#[test]
fn waves_cover_their_window_and_change_no_result() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("waves.fst");
    for board in boards() {
        // The window has the end of the message, so that all three clocks have work in it.
        let plain = exchange(reference(board));
        let (from, to) = (plain.0[1] - 1000, plain.0[1]);
        let traced = exchange(Config {
            trace: Some(path.clone()),
            trace_window: Some(from..to),
            ..reference(board)
        });
        assert_eq!(traced, plain);

        // An FST file starts with a block of big-endian fields.
        let waves = fs::read(&path).unwrap();
        let field = |offset: usize| u64::from_be_bytes(waves[offset..][..8].try_into().unwrap());
        let (start, end, signals, exponent) = (field(9), field(17), field(49), waves[73] as i8);
        assert_eq!(
            (start, end / 4000, exponent),
            (1000 * from, to / 4 - 1, -12)
        );
        assert!(signals > 1000, "{signals}");
    }
}
