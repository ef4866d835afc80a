//! The fuzzer of the files that the command reads. `docs/fuzzing.md` describes it.

mod images;
mod texts;

use std::fs;
use std::path::Path;

use viaduct_driver::adapters::Draft;
use viaduct_driver::hosts::{HostsFile, host_name};
use viaduct_fuzz::spoil::{self, one_in, pick};
use viaduct_fuzz::{Fuzzer, Rng, Tally};

use crate::report::one_line;
use crate::simulation::Network;
use crate::{agent, simulation};

const FILES: usize = 40;

struct Kind {
    name: &'static str,
    samples: &'static [&'static str],
    /// Gives what a file means, or the message with which it is refused.
    read: fn(&Path) -> Result<String, String>,
}

const KINDS: [Kind; 4] = [
    Kind {
        name: "cluster file",
        samples: &[
            include_str!("../../tests/data/cluster-v1.toml"),
            include_str!("../../tests/data/cluster-v1-shared.toml"),
            texts::NETWORK,
        ],
        read: cluster,
    },
    Kind {
        name: "settings file",
        samples: &[
            include_str!("../../tests/data/agent-v1.toml"),
            include_str!("../../../dist/agent.toml"),
        ],
        read: settings,
    },
    Kind {
        name: "profile",
        samples: &[include_str!(
            "../../../host-driver/tests/data/profile-v1.toml"
        )],
        read: profile,
    },
    Kind {
        name: "hosts file",
        samples: &[texts::HOSTS],
        read: hosts,
    },
];

#[test]
fn fuzz_files() {
    let fuzzer = Fuzzer {
        name: "fuzz_files",
        target: "--bins",
        cases: 60,
        parts: 1,
        reaches: &[
            "cluster file accepted",
            "cluster file refused for a key",
            "cluster file refused for a value",
            "cluster file refused for its syntax",
            "cluster file refused as no text",
            "settings file accepted",
            "settings file refused for a value",
            "profile accepted",
            "profile refused for a value",
            "hosts file accepted",
            "hosts file refused for a value",
            "image accepted",
            "image refused as Damaged",
            "image refused as OtherPart",
            "image refused as Truncated",
        ],
        case,
    };
    fuzzer.run();
}

fn case(random: &mut Rng, tally: &Tally) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my file");
    for _ in 0..FILES {
        images::try_one(random, tally);
        let kind = &KINDS[pick(random, &[0, 0, 0, 1, 2, 3])];
        let sample = pick(random, kind.samples);
        let text = texts::spoil(random, sample, kind.samples);
        let read = |bytes: &[u8]| judge(kind, &path, bytes, tally);
        let (meaning, mut saved) = (read(text.as_bytes()), texts::save(random, &text));
        assert_eq!(read(&saved), meaning, "{text:?} saved as {saved:x?}");
        if one_in(random, 3) {
            spoil::bytes(random, &mut saved);
            let _ = read(&saved);
        }
    }
}

/// Reads a file. If it is refused, the user must learn which file, and where in it.
fn judge(kind: &Kind, path: &Path, bytes: &[u8], tally: &Tally) -> Result<String, String> {
    // Some file systems write a file out at once if it has been truncated.
    let _ = fs::remove_file(path);
    fs::write(path, bytes).unwrap();
    let outcome = (kind.read)(path);
    let Err(message) = &outcome else {
        tally.count(format!("{} accepted", kind.name));
        return outcome;
    };
    let (_, place) = (message.split_once(&format!("{path:?}"))).expect(message);
    let number = place.trim_start_matches(',').strip_prefix(" line ");
    let (line, complaint) = number.and_then(|it| it.split_once(": ")).expect(message);
    let lines = 1 + bytes.iter().filter(|byte| b"\r\n".contains(byte)).count();
    assert!((1..=lines).contains(&line.parse().unwrap()), "{message}");
    assert!(!complaint.is_empty() && !one_line(message).contains(char::is_control));
    let causes = [
        ("this is not text", "as no text"),
        ("write each setting once", "for its syntax"),
        ("there is no key", "for a key"),
        ("cannot be", "for a value"),
        ("is not a", "for a value"),
    ];
    let cause = causes.iter().find(|(words, _)| complaint.contains(words));
    let cause = cause.map_or("for another reason", |(_, cause)| cause);
    tally.count(format!("{} refused {cause}", kind.name));
    outcome
}

/// What a file asks for is only worked out. No simulation starts, and no port or recording opens.
fn cluster(path: &Path) -> Result<String, String> {
    let options = simulation::file::read(path).map_err(|error| format!("{error:#}"))?;
    // The command line may yet give what the file lacks, or another number of nodes.
    for nodes in [options.nodes.unwrap_or(2), 1, 9] {
        if let Ok(config) = options.free_config(nodes, &Network::default()) {
            assert_eq!(config.describe().nodes, nodes);
            config.check().unwrap();
        }
    }
    Ok(format!("{options:?}"))
}

fn settings(path: &Path) -> Result<String, String> {
    let options = agent::file::read(path).map_err(|error| format!("{error:#}"))?;
    Ok(format!("{options:?}"))
}

/// One that is accepted comes back the same from the file that an export writes.
fn profile(path: &Path) -> Result<String, String> {
    let written = Draft::read(path).map_err(|it| it.to_string())?.to_toml();
    let copy = path.with_extension("copy");
    let _ = fs::remove_file(&copy);
    fs::write(&copy, &written).unwrap();
    assert_eq!(Draft::read(&copy).unwrap().to_toml(), written);
    Ok(written)
}

/// Each name of one that is accepted can be looked up.
fn hosts(path: &Path) -> Result<String, String> {
    let hosts = HostsFile::read(path)?;
    for (name, address) in &hosts.0 {
        let asked = host_name(&name.to_uppercase()).expect(name);
        assert!(hosts.addresses(&asked).contains(address));
    }
    Ok(format!("{hosts:?}"))
}

/// Each table is checked together with all before it, so a check must be cheap even for thousands of hosts.
#[test]
fn the_largest_cluster_file_gives_each_function_a_host_and_one_more_card_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let node = |node| format!("[[node]]\ncard = 'card{}'\n", node * 7 % 40);
    let text = "[[card]]\n".repeat(254) + &String::from_iter((0..254).map(node));
    fs::write(&file, text).unwrap();
    let options = simulation::file::read(file.path()).unwrap();
    let config = options.config(254).unwrap();
    for (card, function) in (0..254).flat_map(|card| (0..9).map(move |it| (card, it))) {
        let node = config.node_at(card, function);
        assert_eq!(config.attachment(node), Some((card, function)));
    }
    assert_eq!(config.attachment(254 * 9), None);

    fs::write(&file, "[[card]]\n".repeat(255)).unwrap();
    let message = cluster(file.path()).unwrap_err();
    assert!(message.contains("line 255: ") && message.contains("at most 254"));
}
