//! QEMU's stream socket, with the test or a second simulator at its other end.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread::{self, sleep};
use std::time::Duration;

use rustix::process::Signal;

use super::host::{Host, Sim, count};
use crate::examples::random_file;
use crate::scratch::{Job, Scratch, VIADUCT, eventually};

const OWN: [u8; 6] = [2, 1, 1, 1, 1, 1];
const CARD: [u8; 6] = [2, 0xAB, 0, 0, 0, 7];
const ARP: [u8; 9] = [8, 6, 0, 1, 8, 0, 6, 4, 0];

/// Who has 10.0.0.1? It is not padded, as QEMU's is not.
fn question(source: [u8; 6]) -> Vec<u8> {
    let target = [0, 0, 0, 0, 0, 0, 10, 0, 0, 1];
    let parts: [&[u8]; _] = [
        &[0xFF; 6],
        &source,
        &ARP,
        &[1],
        &source,
        &[10, 0, 0, 9],
        &target,
    ];
    parts.concat()
}

fn answer() -> Vec<u8> {
    let (card, own) = ([10, 0, 0, 1], [10, 0, 0, 9]);
    let parts: [&[u8]; _] = [&OWN, &CARD, &ARP, &[2], &CARD, &card, &OWN, &own, &[0; 18]];
    parts.concat()
}

fn send(mut peer: &UnixStream, frame: &[u8]) {
    let length = (frame.len() as u32).to_be_bytes();
    peer.write_all(&[&length, frame].concat()).unwrap();
}

fn receive(mut peer: &UnixStream) -> Vec<u8> {
    let mut length = [0; 4];
    peer.read_exact(&mut length).unwrap();
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    peer.read_exact(&mut frame).unwrap();
    frame
}

/// How often the simulator has given up the processor, and for how many ticks it has had it.
fn activity(sim: &Sim) -> (String, Vec<String>) {
    let id = sim.job.id().as_raw_nonzero();
    let read = |name| fs::read_to_string(format!("/proc/{id}/{name}")).unwrap();
    let (status, stat) = (read("status"), read("stat"));
    let switches = status.lines().filter(|it| it.contains("ctxt_switches"));
    let ticks = stat.split(' ').skip(13).take(2).map(str::to_owned);
    (switches.collect(), ticks.collect())
}

#[test]
fn a_listening_port_sleeps_survives_bad_peers_and_records_both_directions() {
    let scratch = Scratch::new();
    let host = Host::new(&scratch);
    // A simulator that was killed has left this.
    drop(UnixListener::bind(scratch.path("wire")).unwrap());
    let options =
        "--outside unix-listen:wire --mac 02:ab:00:00:00:07 --pcap run.pcap --log run.log";
    let sim = host.sim(options);
    let connect = || UnixStream::connect(scratch.path("wire")).unwrap();

    let mut stranger = connect();
    stranger.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    assert_eq!(stranger.read(&mut [0]).unwrap(), 0);
    connect().write_all(&[0, 0, 0, 60, 1, 2, 3]).unwrap();

    let peer = connect();
    let pause = [
        &[1, 0x80, 0xC2, 0, 0, 1],
        &OWN[..],
        &[0x88, 8, 0, 1, 0xFF, 0xFF],
    ]
    .concat();
    let giant = [question(OWN), vec![0; 9600]].concat();
    for unfit in [vec![], vec![1; 13], pause, giant, question(CARD)] {
        send(&peer, &unfit);
    }
    eventually(|| {
        let before = activity(&sim);
        sleep(Duration::from_millis(300));
        activity(&sim) == before
    });
    send(&peer, &question(OWN));
    assert_eq!(receive(&peer), answer());

    let errors = sim.stop();
    for warning in ["does not speak QEMU's", "over 9,600", "own MAC address"] {
        assert_eq!(errors.matches(warning).count(), 1, "{errors}");
    }
    assert!(errors.ends_with(" outside_in=1 outside_out=1 outside_dropped=5\n"));
    assert!(!scratch.path("wire").exists());
    let capture = fs::read(scratch.path("run.pcap")).unwrap();
    assert_eq!(capture.len(), 24 + 2 * (16 + 60));
    assert!(capture[40..].starts_with(&question(OWN)) && capture.ends_with(&answer()));
    let log = fs::read_to_string(scratch.path("run.log")).unwrap();
    for line in ["link        no peer", "frame-out ", "frame-in "] {
        assert!(log.contains(&format!(" outside0 {line}")), "{line}");
    }
}

#[test]
fn a_connecting_port_waits_for_its_peer_and_finds_it_again() {
    let scratch = Scratch::new();
    let host = Host::new(&scratch);
    let sim = host.sim("--outside unix:wire --mac 02:ab:00:00:00:07");
    // It has tried once by the time that it has answered this.
    sim.counters([]);
    for _ in 0..2 {
        let listener = UnixListener::bind(scratch.path("wire")).unwrap();
        let (peer, _) = listener.accept().unwrap();
        send(&peer, &question(OWN));
        assert_eq!(receive(&peer), answer());
        fs::remove_file(scratch.path("wire")).unwrap();
    }
    assert!(sim.stop().contains("no peer yet, and trying again"));
}

#[test]
fn a_file_crosses_tcp_between_two_simulators_with_faults_in_both_directions() {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    let bytes = random_file(&scratch, "original", 200_000);
    let host = Host::new(&scratch);
    let far = host.sim("--outside tcp-listen:127.0.0.1:7000 --address 10.0.0.2");
    let receiver = far.start("./filecopy", "--listen copy");
    let line = "run -n 1 --outside tcp:127.0.0.1:7000 --time-scale 10 --log run.log \
                --loss 4% --corrupt 4% --duplicate 4% --reorder 4% \
                ./filecopy --peer 10.0.0.2 original";
    host.start(VIADUCT, line).succeeds();
    receiver.succeeds();
    assert!(fs::read(scratch.path("copy")).unwrap() == bytes);
    let [received, bad_icrc] = far.counters(["rx_bytes", "rx_bad_icrc"]);
    assert!(received >= 200_000 && bad_icrc > 0, "{received} {bad_icrc}");
    let log = fs::read_to_string(scratch.path("run.log")).unwrap();
    for fault in ["lost", "corrupted", "duplicated", "reordered"] {
        assert!(log.contains(&format!("to=outside0 {fault}")), "{fault}");
    }
    let is_inbound = |line: &str| line.contains(" outside0 link-fault ");
    assert!(log.lines().any(is_inbound));
}

#[test]
fn nothing_is_resent_to_a_peer_that_stalls_for_less_than_the_wait() {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    let bytes = random_file(&scratch, "original", 300_000);
    let host = Host::new(&scratch);
    let far = host.sim("--outside unix-listen:wire --address 10.0.0.2 --outside-wait 100");
    let near = host.sim("--outside unix:wire --outside-wait 100 --log run.log");
    let receiver = far.start("./filecopy", "--listen copy");
    far.job.signal(Signal::STOP);
    let sender = near.start("./filecopy", "--peer 10.0.0.2 original");
    // The first stall holds up ARP, and the second the data.
    for least in [1, 20_000] {
        eventually(|| near.counters(["tx_bytes"]) >= [least]);
        far.job.signal(Signal::STOP);
        sleep(Duration::from_millis(800));
        far.job.signal(Signal::CONT);
    }
    sender.succeeds();
    receiver.succeeds();
    assert!(fs::read(scratch.path("copy")).unwrap() == bytes);
    assert_eq!(near.counters(["resends", "timeouts"]), [0, 0]);
    assert_eq!(count(&near.stop(), "outside_dropped"), 0);
    let log = fs::read_to_string(scratch.path("run.log")).unwrap();
    let asks = |line: &&str| line.contains(" node0 frame-out ") && line.contains("ffffffffffff");
    assert_eq!(log.lines().filter(asks).count(), 1);
}

#[test]
fn a_simulator_that_stalls_for_many_peer_timeouts_is_not_taken_for_dead() {
    const PROBE_BYTES: u64 = 322;
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    let host = Host::new(&scratch);
    let far = host.sim("--outside unix-listen:wire --address 10.0.0.2");
    let near = host.sim("--outside unix:wire --peer-timeout 0.01 --outside-wait 0.5");
    let mut receiver = near.start("./filecopy", "--listen /dev/stdout");
    let mut sender = far.start("./filecopy", "--peer 10.0.0.1 /dev/stdin");
    // That is one piece, after which the connection idles.
    let piece = "\n".repeat(256 << 10);
    sender.type_in(&piece);
    (receiver.output.read_exact(&mut vec![0; piece.len()])).unwrap();
    far.job.signal(Signal::STOP);
    let [before] = near.counters(["tx_bytes"]);
    eventually(|| {
        sleep(Duration::from_millis(600));
        near.counters(["tx_bytes"]) >= [before + 3 * PROBE_BYTES]
    });
    far.job.signal(Signal::CONT);
    sender.type_in("the end");
    sender.succeeds();
    assert_eq!(receiver.succeeds(), "the end");
}

#[test]
fn a_run_that_ends_in_mid_transfer_tells_its_peer_first() {
    let scratch = Scratch::new();
    scratch.build("examples/filecopy.c");
    random_file(&scratch, "original", 8 << 20);
    let host = Host::new(&scratch);
    let far = host.sim("--outside unix-listen:wire --address 10.0.0.2");
    let receiver = far.start("./filecopy", "--listen copy");
    let script = "./filecopy --peer 10.0.0.2 original & read line; kill -KILL $!";
    let mut run = host.command(VIADUCT);
    run.args([
        "run",
        "-n",
        "1",
        "--outside",
        "unix:wire",
        "sh",
        "-c",
        script,
    ]);
    let mut run = Job::start(&mut run);
    eventually(|| far.counters(["rx_bytes"]) >= [20_000]);
    run.type_in("\n");
    run.succeeds();
    // It only waits to receive, so no time-out would end it.
    assert_eq!(receiver.end().code, Some(1));
}

#[test]
fn time_passes_amid_ordinary_traffic_so_a_silent_host_is_given_up() {
    let scratch = Scratch::new();
    scratch.build("examples/via_rping.c");
    let host = Host::new(&scratch);
    let sim = host.sim("--outside unix-listen:wire --outside-wait 0.01");
    let peer = UnixStream::connect(scratch.path("wire")).unwrap();
    let client = sim.start("./via_rping", "-c -a 10.0.0.77");
    thread::scope(|scope| {
        let waiting = scope.spawn(|| client.fails(1, "does not answer"));
        while !waiting.is_finished() {
            send(&peer, &question(OWN));
            sleep(Duration::from_millis(5));
        }
    });
}

#[test]
fn a_switch_that_pauses_holds_outside_senders_back_and_drops_nothing() {
    const FRAMES: usize = 60;
    let scratch = Scratch::new();
    let host = Host::new(&scratch);
    let ports = "--outside unix-listen:a --outside unix-listen:b --outside unix-listen:c";
    let sim = host.sim(&format!("{ports} --switch-buffer 48K --switch-pause 4K"));
    let peers = ["a", "b", "c"].map(|name| UnixStream::connect(scratch.path(name)).unwrap());
    let frame = |source: u8| {
        [
            &OWN[..],
            &[2, 0, 0, 0, 9, source, 0x88, 0xB5],
            &[source; 1400],
        ]
        .concat()
    };
    // The switch learns where the receiver is.
    send(&peers[2], &question(OWN));
    assert_eq!(receive(&peers[0]), receive(&peers[1]));

    // Both senders' frames wait in the kernel, and so start together.
    sim.job.signal(Signal::STOP);
    for source in [0, 1] {
        (0..FRAMES).for_each(|_| send(&peers[usize::from(source)], &frame(source)));
    }
    sim.job.signal(Signal::CONT);
    let arrivals = std::iter::repeat_with(|| receive(&peers[2])).filter(|it| it[12..14] != [8, 6]);
    let arrivals = Vec::from_iter(arrivals.take(2 * FRAMES));
    assert_eq!(
        arrivals.iter().filter(|it| **it == frame(0)).count(),
        FRAMES
    );

    let errors = sim.stop();
    assert!(count(&errors, "switch_pauses") > 0, "{errors}");
    assert_eq!((&peers[0]).read(&mut [0]).unwrap(), 0);
}
