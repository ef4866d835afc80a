//! `shaper::Shaper`, between a model of the engines and one of the link.

use std::sync::LazyLock;

use viaduct_abi::adapters::{Share, functions};
use viaduct_hw::bundles::{Passage, Setting, Topic};
use viaduct_hw::shaper::Shaper;
use viaduct_hw_tests::{Bench, Model, Value};

const FUNCTIONS: usize = functions::COUNT as usize;
const MICROSECOND: u64 = 250;
/// Bytes on the wire, of packets with payloads of 4,096, 256 and 8 bytes, and of an ACK.
const LONG: u64 = 4178;
const SHORT: u64 = 338;
const TINY: u64 = 90;
const ACK: u64 = 86;
const BUFFER_BYTES: f64 = 20_480.0;
/// The cycles that the engine spends on a packet.
const PACKET_CYCLES: u64 = 8;

static MODEL: LazyLock<Model> = LazyLock::new(|| Model::new(Shaper::default));

/// An engine that gives the functions a packet each in turn, and a buffer that the link empties.
struct Link {
    bench: Bench,
    bytes_per_cycle: f64,
    /// The size of the packets that each function has without end, or 0.
    sizes: [u64; FUNCTIONS],
    /// The cycles between two ACKs of function 1, if it sends any.
    ack_interval: Option<u64>,
    latest: usize,
    /// The engine's packet, and the cycle from which it is on offer.
    packet: Option<(u64, u64)>,
    buffered: f64,
    sent: [u64; FUNCTIONS],
}

impl Link {
    /// Each of `minimums` is a percentage, for the functions from 1 up.
    fn new(gbps: f64, minimums: &[f64]) -> Self {
        let mut link = Self {
            bench: Bench::of(&MODEL),
            bytes_per_cycle: gbps / 2.0,
            sizes: [0; FUNCTIONS],
            ack_interval: None,
            latest: 0,
            packet: None,
            buffered: 0.0,
            sent: [0; FUNCTIONS],
        };
        link.bench.set("sharing.shared", true);
        for (function, minimum) in (1..).zip(minimums) {
            link.set_share(function, *minimum, 0.0);
        }
        link
    }

    fn set_share(&mut self, function: usize, minimum: f64, cap: f64) {
        let whole = self.bytes_per_cycle * f64::from(functions::RATE_CYCLES);
        let share = Share {
            minimum: (whole * minimum / 100.0) as u16,
            cap: (whole * cap / 100.0) as u16,
            read_tags: 64,
            ..Share::default()
        };
        let setting = Value::of(Setting::default()).with("function", function);
        let setting = setting.with("value", u64::from(share));
        self.bench
            .set("setting", setting.with("topic", Topic::Share));
        self.tick();
        // No other topic may count.
        self.bench.set("setting.topic", Topic::Address);
        self.bench.set("setting.value", 1_u64 << 16);
    }

    fn charge(&mut self, port: &str, function: usize, bytes: u64) {
        let passage = Value::of(Passage::default()).with("valid", true);
        let passage = passage.with("function", function).with("bytes", bytes);
        self.bench.set(port, passage);
        self.sent[function] += bytes;
        self.buffered += bytes as f64;
    }

    fn tick(&mut self) {
        let (now, held) = (self.bench.cycle(), self.bench.get("held"));
        let wanting = (0..FUNCTIONS).filter(|function| self.sizes[*function] > 0);
        let wants: u64 = wanting.map(|function| 1 << function).sum();
        self.bench.set("wants", wants);
        for port in ["granted.valid", "acknowledged.valid", "refused"] {
            self.bench.set(port, false);
        }
        match self.packet {
            None => {
                let mut turns = (1..=FUNCTIONS).map(|step| (self.latest + step) % FUNCTIONS);
                if let Some(next) = turns.find(|next| (wants & !held) >> next & 1 == 1) {
                    self.latest = next;
                    self.packet = Some((self.sizes[next], now + PACKET_CYCLES - 1));
                }
            }
            Some((_, due)) if now < due => (),
            Some(_) if self.buffered >= BUFFER_BYTES => self.bench.set("refused", true),
            Some((bytes, _)) => {
                self.charge("granted", self.latest, bytes);
                self.packet = None;
            }
        }
        if self.ack_interval.is_some_and(|it| now.is_multiple_of(it)) {
            self.charge("acknowledged", 1, ACK);
        }
        self.buffered = (self.buffered - self.bytes_per_cycle).max(0.0);
        self.bench.tick();
    }

    /// Runs for some microseconds, and gives each function's percentage of the link in them.
    fn run(&mut self, microseconds: u64) -> [f64; FUNCTIONS] {
        let cycles = microseconds * MICROSECOND;
        self.sent = [0; FUNCTIONS];
        (0..cycles).for_each(|_| self.tick());
        let whole = self.bytes_per_cycle * cycles as f64;
        self.sent.map(|bytes| 100.0 * bytes as f64 / whole)
    }

    /// The percentages, once the credit of an idle time is spent.
    fn shares(&mut self) -> [f64; FUNCTIONS] {
        let slowness = (50.0 / self.bytes_per_cycle) as u64;
        self.run(40 * slowness);
        self.run(200 * slowness)
    }
}

/// `due` is for the functions from 1 up.
#[track_caller]
fn assert_near(shares: [f64; FUNCTIONS], due: &[f64], tolerance: f64) {
    let near = |(share, due): (&f64, &f64)| (share - due).abs() <= tolerance;
    assert!(shares[1..].iter().zip(due).all(near), "{shares:.1?}");
}

#[test]
fn each_function_gets_its_minimum_and_an_equal_part_of_the_rest_whatever_its_packets() {
    let tight = [10.0, 30.0, 20.0, 15.0, 10.0, 5.0, 5.0, 5.0];
    let loose = [10.0, 30.0, 10.0, 5.0, 5.0, 0.0, 0.0, 0.0];
    for (gbps, minimums) in [(100.0, tight), (100.0, loose), (10.0, loose)] {
        let mut link = Link::new(gbps, &minimums);
        link.sizes = [0, SHORT, LONG, LONG, 1106, LONG, LONG, 2130, LONG];
        let rest = (100.0 - minimums.iter().sum::<f64>()) / 8.0;
        assert_near(link.shares(), &minimums.map(|it| it + rest), 1.0);
    }
}

#[test]
fn a_function_alone_gets_the_whole_link() {
    for minimum in [0.0, 10.0] {
        let mut link = Link::new(100.0, &[minimum, 90.0]);
        link.sizes[1] = LONG;
        assert_near(link.shares(), &[100.0], 0.5);
    }
}

#[test]
fn a_cap_holds_on_an_idle_link_and_leaves_the_rest_to_others() {
    let mut link = Link::new(100.0, &[10.0, 10.0]);
    link.set_share(1, 10.0, 25.0);
    for size in [LONG, SHORT] {
        link.sizes[1..3].copy_from_slice(&[size, 0]);
        assert_near(link.shares(), &[25.0, 0.0], 0.7);
        link.sizes[2] = LONG;
        assert_near(link.shares(), &[25.0, 75.0], 0.7);
    }
}

#[test]
fn acks_count_against_a_cap_but_leave_no_lasting_debt() {
    let mut link = Link::new(100.0, &[]);
    link.set_share(1, 0.0, 10.0);
    (link.sizes[1], link.ack_interval) = (LONG, Some(32));
    assert_near(link.shares(), &[10.0], 0.7);
    link.ack_interval = Some(4);
    link.run(200);
    assert!(link.bench.get("held") == 2 && !link.bench.flag("idle"));
    link.ack_interval = None;
    assert_near(link.shares(), &[10.0], 0.7);
}

#[test]
fn a_change_takes_effect_within_twenty_microseconds() {
    let mut link = Link::new(100.0, &[80.0, 10.0, 10.0]);
    link.sizes[1..4].fill(LONG);
    assert_near(link.shares(), &[80.0, 10.0, 10.0], 1.0);
    link.set_share(1, 10.0, 10.0);
    link.set_share(2, 70.0, 0.0);
    link.run(20);
    assert_near(link.run(80), &[10.0, 75.0, 15.0], 2.0);
    link.set_share(1, 20.0, 0.0);
    link.run(20);
    assert_near(link.run(80), &[20.0, 70.0, 10.0], 2.0);
}

#[test]
fn a_function_that_cannot_fill_its_minimum_neither_idles_the_link_nor_takes_that_of_another() {
    let mut link = Link::new(100.0, &[50.0, 30.0, 10.0, 5.0]);
    link.sizes[1..5].copy_from_slice(&[TINY, LONG, SHORT, LONG]);
    let shares = link.shares();
    let enough = shares[1] > 10.0 && shares[2] > 30.0 && shares[3] > 10.0 && shares[4] > 5.0;
    assert!(enough && shares.iter().sum::<f64>() > 99.0, "{shares:.1?}");
}

#[test]
fn a_function_that_sends_little_waits_only_for_the_packet_that_the_engine_has() {
    let mut link = Link::new(100.0, &[10.0; 8]);
    link.sizes[2..].fill(LONG);
    link.run(40);
    for pause in 0..100 {
        link.run(2);
        (0..pause).for_each(|_| link.tick());
        (link.sent, link.sizes[1]) = ([0; FUNCTIONS], TINY);
        while link.sent[1] == 0 {
            link.tick();
            assert!(link.sent.iter().sum::<u64>() <= 2 * LONG + TINY);
        }
        link.sizes[1] = 0;
    }
}

#[test]
fn nothing_holds_a_cut_function_or_those_of_a_card_that_is_not_shared() {
    let mut link = Link::new(100.0, &[0.0, 0.0]);
    link.set_share(1, 1.0, 1.0);
    link.sizes[1] = LONG;
    assert_near(link.shares(), &[1.0], 0.5);
    for (shared, cut) in [(true, 2_u16), (false, 0)] {
        link.bench.set("sharing.shared", shared);
        link.bench.set("sharing.cut", cut);
        assert_near(link.shares(), &[100.0], 0.5);
        assert!(link.bench.flag("idle"));
    }
}
