//! Tests of the harness, with cases and links that misbehave. `cli/tests` runs the command itself.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use viaduct_abi::counters::counter;
use viaduct_sim::{Config, Faults, Frame, Stepped};

use super::cases::{Plan, Program, Suite};
use super::check::{Stop, equal};
use super::control::Role;
use super::session::{self, Event};
use super::tally::Tally;
use super::{junit, pair};

fn plan_of(cases: &[(&str, Program)]) -> Plan {
    let mut suite = Suite::default();
    cases.iter().for_each(|(name, run)| suite.add(name, *run));
    suite.select(None, false).unwrap()
}

fn selected(filter: &str) -> Plan {
    Suite::whole().select(Some(filter), false).unwrap()
}

/// Runs a plan on a link that passes each frame through `link`.
fn run(plan: Plan, link: fn(Frame) -> Vec<Frame>) -> Tally {
    let mut tally = Tally::new(plan, "HOW`".into(), Box::new(std::io::sink()), None);
    let prepare = |run: &mut Stepped| run.with_cluster(|all| all.intercept(move |_, it| link(it)));
    pair::simulated(Config::default().resolved().unwrap(), &mut tally, prepare).unwrap();
    tally
}

fn complaints(tally: &Tally) -> Vec<String> {
    let outcomes = tally.outcomes.iter();
    outcomes
        .map(|outcome| outcome.complaints.join("\n"))
        .collect()
}

const SOUND: Program = |side| side.connected()?.carries(1);

#[test]
fn no_way_of_failing_derails_the_next_case() {
    let failures: [(Program, &str); 6] = [
        (
            |side| equal("the role", side.is_client, true).and_then(|()| SOUND(side)),
            "server: the role: expected true, found false (cli/src/selftest/tests.rs:",
        ),
        (
            |side| {
                if side.is_client {
                    panic!("on purpose")
                } else {
                    SOUND(side)
                }
            },
            "client: panicked: on purpose",
        ),
        (
            |side| side.wait("a miracle", || Ok(None)),
            "after 20s: expected a miracle, found none",
        ),
        (
            |side| if side.is_client { Ok(()) } else { side.meet() },
            "server: the other side: expected it to go on, found it done",
        ),
        (
            |side| Ok(side.nic().connect_wait(b"for ever", None).map(drop)?),
            "nothing more can happen",
        ),
        (
            |side| match side.is_client {
                true => side.meet(),
                false => Ok(side
                    .nic()
                    .connect_wait(b"late", Some(Duration::from_secs(99)))
                    .map(drop)?),
            },
            "the other side said nothing for 40s",
        ),
    ];
    let cases = failures
        .iter()
        .flat_map(|(run, _)| [("faulty", *run), ("sound", SOUND)]);
    let tally = run(plan_of(&Vec::from_iter(cases)), |frame| vec![frame]);
    let found = complaints(&tally);
    assert_eq!(found.len(), 2 * failures.len());
    for (pair, (_, expected)) in found.chunks(2).zip(failures) {
        assert!(pair[0].contains(expected), "{pair:?}");
        assert_eq!(pair[1], "");
    }
}

/// Whether a frame is RoCEv2, with one of the opcodes of InfiniBand's unreliable connections.
fn is_unreliable(frame: &Frame) -> bool {
    frame.bytes[36..38] == 4791u16.to_be_bytes() && frame.bytes[42] >> 5 == 1
}

#[test]
fn an_unreliable_case_is_tried_again_but_fails_if_nothing_ever_arrives() {
    static SEEN: AtomicUsize = AtomicUsize::new(0);
    let loses_two = |frame| match is_unreliable(&frame) && SEEN.fetch_add(1, Ordering::Relaxed) < 2
    {
        true => vec![],
        false => vec![frame],
    };
    let tally = run(selected("reliability/offered/unreliable"), loses_two);
    assert_eq!((tally.failures(), tally.outcomes[0].attempts), (0, 3));

    let loses_all = |frame| Vec::from_iter(Some(frame).filter(|it| !is_unreliable(it)));
    let found = complaints(&run(selected("reliability/offered"), loses_all));
    assert!(found[0].contains("the last of 40 attempts"), "{found:?}");
    assert_eq!(found[1..], ["", ""]);
}

/// Damage that no card can detect stands in for a card that detects none.
#[test]
fn a_wrong_byte_that_passes_the_icrc_fails_the_case() {
    let forge = |mut frame: Frame| {
        // Only the case's own packets are this long.
        if let length @ 4000.. = frame.bytes.len() {
            frame.bytes[length - 100] ^= 1;
            // A CRC is linear, so a flip changes it by the same amount whatever the other bytes.
            let mut flip = [0; 96];
            let unflipped = crc32fast::hash(&flip);
            flip[0] = 1;
            let change = (unflipped ^ crc32fast::hash(&flip)).to_le_bytes();
            let icrc = frame.bytes[length - 4..].iter_mut().zip(change);
            icrc.for_each(|(byte, change)| *byte ^= change);
        }
        vec![frame]
    };
    for filter in ["corruption-detected", "operation/read/plain"] {
        for found in complaints(&run(selected(filter), forge)) {
            assert!(found.contains(": byte 4000 of "), "{found:?}");
        }
    }
}

/// A case would pass too if its packets happened to escape the faults. The counters show that these
/// did not, and that what was sent again took no second buffer and was not added a second time.
#[test]
fn the_extensions_hold_while_packets_are_lost_and_sent_again() {
    let config = Config {
        faults: Faults {
            loss: 0.1,
            ..Faults::NONE
        },
        ..Config::default()
    };
    for (name, counter, expected) in [
        ("pool/interleaved/reception", counter::POOL_BUFFERS, 30..=30),
        ("atomic/one-counter/delivery", counter::ATOMICS, 192..=192),
        ("flow/late-receives", counter::RNR_NAKS, 6..=u64::MAX),
    ] {
        let plan = selected(name);
        let counts = Stepped::run_on_each(config.clone(), |context| {
            let role = [Role::Client("node1".into()), Role::Server][context.node()].clone();
            let watch = |event| match event {
                Event::Ended(complaints) if !complaints.is_empty() => panic!("{complaints:?}"),
                _ => true,
            };
            session::run(&role, &plan, 0, None, watch).unwrap();
            let total = |counter| context.counter(0, counter) + context.counter(1, counter);
            let lost = context.with_cluster(|it| it.network_counters()).lost;
            (lost, total(counter::RESENDS), total(counter))
        });
        let (lost, resends, count) = counts.unwrap()[0];
        assert!(lost > 0 && resends > 0, "{name}: {lost}, {resends}");
        assert!(expected.contains(&count), "{name}: {count}");
    }
}

#[test]
fn both_sides_notice_another_version() {
    let errors = Stepped::run_on_each(Config::default(), |context| {
        let mut plan = selected("call/VipOpenNic");
        plan.version = format!("0.{}", context.node());
        let role = [Role::Client("node1".into()), Role::Server][context.node()].clone();
        let outcome = session::run(&role, &plan, 0, None, |_| panic!("a case began"));
        outcome.unwrap_err().to_string()
    });
    let errors = errors.unwrap();
    assert!(errors[0].starts_with("this side is version 0.0 and the other 0.1"));
    assert!(errors[1].starts_with("this side is version 0.1 and the other 0.0"));
}

#[test]
fn on_a_real_card_a_case_that_never_ends_is_given_up_and_the_sides_catch_up() {
    let plan = plan_of(&[("first", SOUND), ("second", SOUND), ("third", SOUND)]);
    let mut tally = Tally::new(plan, String::new(), Box::new(std::io::sink()), None);
    let (sender, events) = mpsc::channel();
    sender.send(Event::Began(1)).unwrap();
    let mut minutes = (0..).map(|minute| Duration::from_secs(60 * minute));
    let error = pair::follow(&events, || minutes.next().unwrap(), &mut tally).unwrap_err();
    assert!(error.to_string().ends_with("still running after 100s"));
    assert!(complaints(&tally)[0].contains("the other side gave it up"));
    assert_eq!((tally.next(), tally.is_in_case()), (1, true));
}

#[test]
fn any_text_survives_in_the_xml() {
    let failing: Program = |_| Err(Stop::Failed("<a b=\"c\">&'é]]>\u{1}\u{FFFF}".into()));
    let tally = run(
        plan_of(&[("a&b/<c>", failing), ("sound", |_| Ok(()))]),
        |it| vec![it],
    );
    let xml = String::from_utf8(junit::render(&tally, "").unwrap()).unwrap();
    let document = roxmltree::Document::parse(&xml).unwrap();
    let mut failures = document
        .descendants()
        .filter(|it| it.has_tag_name("failure"));
    let failure = failures.next().unwrap();
    let text = "client: <a b=\"c\">&'é]]>\\u{1}\\u{ffff}";
    assert_eq!(failure.attribute("message"), Some(text));
    assert!(failure.text().unwrap().starts_with(text));
    assert!(
        failure
            .text()
            .unwrap()
            .ends_with("`viaduct selftest a&b/<c> HOW`")
    );
    assert_eq!(failure.parent().unwrap().attribute("name"), Some("a&b/<c>"));
    assert_eq!(failures.next(), None);
}

/// The rest of the 4 MiB is for queues: 128 KiB for each of a few VIs, and 512 KiB for the largest
/// completion queue.
#[test]
fn no_quick_case_registers_more_than_one_mib() {
    let (mut plan, most) = (
        Suite::whole().select(None, true).unwrap(),
        Arc::new(AtomicUsize::new(0)),
    );
    for case in &mut plan.cases {
        let (run, most) = (
            std::mem::replace(&mut case.run, Box::new(SOUND)),
            most.clone(),
        );
        case.run = Box::new(move |side| {
            run(side).inspect(|()| _ = most.fetch_max(side.card.bytes(), Ordering::Relaxed))
        });
    }
    assert_eq!(run(plan, |frame| vec![frame]).failures(), 0);
    assert!((1..=1 << 20).contains(&most.load(Ordering::Relaxed)));
}
