//! Values, and cluster files good and bad.

use std::fs;
use std::path::Path;

use viaduct_driver::adapters::{Draft, Portion, Tables};
use viaduct_sim::{Adapter, NodeAddress, SharedCard};

use super::{Options, file, values};

const VERSION_1: &str = include_str!("../../tests/data/cluster-v1.toml");

/// What `VERSION_1` says, if it lies in `folder`.
fn version_1(folder: &Path) -> Options {
    let node = |name: &str, ip: [u8; 4], mac| NodeAddress {
        name: name.into(),
        ip: ip.into(),
        mac,
        route: Default::default(),
    };
    Options {
        cluster: None,
        source: None,
        board: Some("u50".into()),
        seed: Some(7),
        mtu: Some(1024),
        hostile: Some(true),
        split_completions: None,
        loss: Some(0.01),
        corrupt: Some(0.002),
        duplicate: Some(0.005),
        reorder: Some(0.03),
        switch_buffer: Some(131_072),
        switch_mark: None,
        switch_pause: None,
        switch_priority: None,
        dscp: None,
        priority: None,
        ecn: None,
        obey_pause: None,
        peer_timeout: None,
        plug: None,
        shared: None,
        cards: Vec::new(),
        network: Default::default(),
        pcap: Some(folder.join("wire.pcap")),
        trace: Some(folder.join("waves.fst")),
        trace_window: Some(100..2000),
        log: Some(folder.join("run.log")),
        nodes: Some(4),
        time_scale: Some(2.5),
        addresses: vec![
            node("alpha", [192, 168, 7, 10], 0x02AB_CD00_0001),
            node("beta.example", [192, 168, 7, 11], 0x0200_C0A8_070B),
            node("gamma", [10, 0, 0, 3], 0x0200_0A00_0003),
        ],
    }
}

fn read(folder: &Path, contents: impl AsRef<[u8]>) -> Result<Options, String> {
    let path = folder.join("cluster.toml");
    fs::write(&path, contents).unwrap();
    file::read(&path).map_err(|error| error.to_string())
}

#[test]
fn a_file_of_version_1_reads_the_same_however_it_was_saved_or_typed() {
    let folder = tempfile::tempdir().unwrap();
    let shouted = VERSION_1.to_uppercase();
    let files = ["wire.pcap", "waves.fst", "run.log"].iter();
    let shouted = files.fold(shouted, |text, it| text.replace(&it.to_uppercase(), it));
    for text in [
        VERSION_1.to_owned(),
        shouted,
        VERSION_1.replacen("[[node]]\nname = \"b", "[[ Node ]]\nName = \"B", 1),
        VERSION_1.replace("[[node]]", "[[Nodes]]"),
        VERSION_1.replace("= true", "=\tTrue # awkward"),
        VERSION_1.replace('\n', " \t\n  ").replace('"', "'"),
        VERSION_1.replace("= \"", "=\u{A0}\" ").replace('%', " %"),
        VERSION_1.replace("switch-buffer", "switch_buffer"),
        VERSION_1
            .replace("1024", "0x4_00")
            .replace("= 7", "= \"7\""),
        VERSION_1.replace(':', "-").replace("version = 1\n", ""),
    ] {
        let windows = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
        let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.clone().into_bytes(), windows.into_bytes(), utf16] {
            let expected = Ok(version_1(folder.path()));
            assert_eq!(read(folder.path(), bytes), expected, "{text}");
        }
    }
    assert_eq!(read(folder.path(), "version = 1"), Ok(Options::default()));
}

#[test]
fn the_manuals_examples_are_valid() {
    let manual = include_str!("../../../docs/commands.md");
    let (_, section) = manual.split_once("## The cluster file").unwrap();
    let examples = section.split("```toml\n").skip(1).map(|text| {
        let (example, _) = text.split_once("```").unwrap();
        let options = read(tempfile::tempdir().unwrap().path(), example).unwrap();
        (options.nodes, options.loss, options.cards.len())
    });
    let expected = [(Some(3), Some(0.01), 0), (Some(3), None, 1)];
    assert_eq!(Vec::from_iter(examples), expected);
}

#[test]
fn a_file_with_cards_attaches_its_nodes_in_their_order() {
    let folder = tempfile::tempdir().unwrap();
    let text = include_str!("../../tests/data/cluster-v1-shared.toml");
    let options = read(folder.path(), text).unwrap();
    let profile = Draft {
        vlan: Some(Some(12)),
        quotas: Tables {
            vis: Some(100),
            regions: Some(50),
            cqs: Some(8),
            pools: Some(1),
        },
        read_tags: Some(32),
        minimum: Some(Portion(255)),
        cap: Some(Some(Portion(400))),
        ..Draft::default()
    };
    let blade = SharedCard {
        name: Some("blade".into()),
        adapters: vec![Adapter { node: 0, profile }, Adapter::of(3)],
        profiles: Some(folder.path().join("profiles")),
    };
    let second = SharedCard {
        name: Some("card1".into()),
        ..SharedCard::of([1])
    };
    assert_eq!(options.config(4).unwrap().shared, [blade, second]);

    let attached = |options: &Options, nodes| {
        let nodes_of = |card: SharedCard| Vec::from_iter(card.adapters.iter().map(|it| it.node));
        Vec::from_iter(
            options
                .config(nodes)
                .unwrap()
                .shared
                .into_iter()
                .map(nodes_of),
        )
    };
    assert_eq!(attached(&options, 1), [vec![0], vec![]]);
    let shared = Some(true);
    let rest = [vec![2, 4, 5, 6, 7, 8, 9, 10], vec![11]];
    assert_eq!(attached(&Options { shared, ..options }, 12)[2..], rest);
}

#[test]
fn options_win_over_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my cluster.toml");
    fs::write(&path, VERSION_1).unwrap();
    let with_flags = |base| Options {
        seed: Some(8),
        hostile: Some(false),
        loss: Some(0.0),
        log: Some("other.log".into()),
        ..base
    };
    let flags = with_flags(Options {
        cluster: Some(path.clone()),
        ..Options::default()
    });
    let expected = with_flags(Options {
        source: Some(path),
        ..version_1(folder.path())
    });
    assert_eq!(flags.with_file().unwrap(), expected);
}

#[test]
fn the_network_options_count_up_and_win_over_the_file() {
    #[derive(clap::Parser)]
    struct Line {
        #[command(flatten)]
        network: super::Network,
    }
    let folder = tempfile::tempdir().unwrap();
    let manual = include_str!("../../../docs/network.md");
    let (_, example) = manual.split_once("```toml\n").unwrap();
    let options = read(folder.path(), example.split_once("```").unwrap().0).unwrap();
    let meaning = |flags: &str| {
        let words = ["sim"].into_iter().chain(flags.split_whitespace());
        let Line { network } = clap::Parser::parse_from(words);
        let config = options.free_config(2, &network).unwrap();
        let nodes = [0, 1].map(|node| {
            let NodeAddress { mac, ip, route, .. } = config.address(node);
            format!("{mac:012x} {ip}/{} {:?}", route.prefix, route.gateway)
        });
        let ports = config.surroundings.ports.iter().map(|it| it.to_string());
        let taps = config.surroundings.taps.iter();
        let taps = taps.map(|(node, name)| format!("{node}={name}"));
        let rest = Vec::from_iter(ports.chain(taps)).join(" ");
        (config.mtu, nodes, rest)
    };
    let nodes = [
        "0200c0a8070a 192.168.7.10/24 Some(192.168.7.1)",
        "02abcd000001 192.168.7.11/24 None",
    ];
    let socket = folder.path().join("guest.socket");
    let rest = format!("tap:wire unix-listen:{} 0=card0", socket.display());
    assert_eq!(meaning(""), (1024, nodes.map(String::from), rest));

    let flags = "--address 10.9.0.255/16 --gateway 10.9.0.1 --outside tcp:lab:7 --tap a --tap b";
    let nodes = [
        "02000a0900ff 10.9.0.255/16 Some(10.9.0.1)",
        "02abcd000001 10.9.1.0/16 Some(10.9.0.1)",
    ];
    let rest = "tcp:lab:7 0=a 1=b".into();
    assert_eq!(meaning(flags), (1024, nodes.map(String::from), rest));
    assert!(meaning("--mac 02:00:00:00:00:ff").1[1].starts_with("020000000100"));
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let crowd = "[[node]]\n".repeat(255);
    let tenant = |keys: &str| format!("[[node]]\ncard = 'card0'\n{keys}\n");
    let card = |tenants: String| format!("[[card]]\n{tenants}");
    let long_key = format!("{} = 1", "k".repeat(100_000));
    let long_name = format!("[[node]]\nname = '{}'", "k".repeat(100_000));
    let nested = format!("seed = {}", "[".repeat(100_000));
    for (text, line, complaint) in [
        ("seed = 1\n\nlos = 0.1", 3, "no key \"los\"; the keys are"),
        ("[faults]\nloss = 0.1", 1, "no key \"faults\""),
        ("\nloss = 1%", 2, "with text in quotes"),
        ("\nloss = 5", 2, "loss cannot be \"5\"; give a fraction"),
        ("loss = 0.1\nloss = 0.2", 2, "write each setting once"),
        ("loss = 0.1\nLoss = 0.2", 2, "\"loss\" is given twice"),
        ("seed = 1\nmtu = 1500\nloss = 0", 2, "give 256, 512"),
        ("\nseed = -1", 2, "give a whole number"),
        ("\nseed = [1]", 2, "seed takes one number"),
        ("\nhostile = 'yes'", 2, "give true or false"),
        ("\nboard = 'u5'", 2, "give as02mc04 or u50"),
        ("plug = true\nswitch-buffer = '8K'", 2, "a loopback plug"),
        ("\nlog = ''", 2, "give the name of a file"),
        ("\nswitch-buffer = '1K'", 2, "give 8 KiB to 1024 MiB"),
        ("\nswitch-mark = 'on'", 2, "such as 64K, or `off`"),
        ("\nswitch-mark = 0", 2, "at least one byte"),
        (
            "switch-pause = '64K'\nswitch-buffer = '64K'",
            1,
            "less than the switch's buffer",
        ),
        ("plug = true\nswitch-mark = '8K'", 2, "a loopback plug"),
        ("\nswitch-priority = 8", 2, "from 0 to 7"),
        ("\ndscp = 64", 2, "give 0 to 63"),
        ("\nnodes = 99999999999", 2, "give 1 to 254"),
        ("novel = 1\nversion = 2", 2, "install a later Viaduct"),
        ("", 1, "it has no settings"),
        ("version = 0", 1, "give 1"),
        ("\n[node]\nname = 'a'", 2, "in double brackets"),
        ("[[node]]\nname = 'a'\nloss = 0", 3, "above the first"),
        ("nodes = 1\n[[node]]\n[[node]]", 3, "raise `nodes`"),
        (&crowd, 255, "more nodes than 254"),
        (
            "[[node]]\nname = 'a'\n[[node]]\nname = 'A'",
            4,
            "node0 and node1 both have the name \"a\"",
        ),
        ("[[node]]\naddress = '10.0.0.2'\n[[node]]", 2, "both have"),
        ("[[node]]\n[[node]]\nmac = '02:00:0A:00:00:01'", 3, "both"),
        ("[[node]]\nname = 'node1'", 2, "numbered from 0"),
        ("[[node]]\nname = 'my host'", 2, "letters, digits"),
        ("[[node]]\nname = '10.0.0.9'", 2, "at least one letter"),
        ("[[node]]\naddress = '10.0.0.256'", 2, "an IPv4 address"),
        ("[[node]]\naddress = '224.0.0.1'", 2, "of one host"),
        ("[[node]]\nmac = 'ff:ff:ff:ff:ff:ff'", 2, "of one card"),
        ("[[node]]\nmac = '02:00'", 2, "six bytes"),
        ("\noutside = 'eth0'", 2, "give tap:NAME, unix:PATH"),
        ("\noutside = ['tap:a', 'tap:a']", 2, "a name of its own"),
        ("\npeer-timeout = -1", 2, "0.01 to 86400 seconds"),
        ("\noutside-wait = 'soon'", 2, "0 to 3600 seconds"),
        ("[[node]]\naddress = '10.0.0.0/8'", 2, "subnet's first"),
        ("[[node]]\ngateway = '10.0.0.9'", 2, "a prefix length"),
        ("[[node]]\nname = 'a'\ntap = 'b'", 3, "a prefix length"),
        ("[card]", 1, "start each card with [[card]]"),
        ("[[card]]\nloss = 0", 2, "a card has name and profiles"),
        ("\n[[card]]\nname = 'a/b'", 2, "letters, digits"),
        ("[[card]]\n[[card]]\nname = 'card0'", 2, "both have"),
        (&"[[card]]\nprofiles = 'p'\n".repeat(2), 3, "of its own"),
        (&tenant(""), 2, "give the name of a [[card]]"),
        ("[[node]]\nvlan = 2", 2, "for a node on a shared card"),
        (&card(tenant("vlan = 4095")), 4, "give 1 to 4094"),
        (&card(tenant("vis = 99999")), 3, "does not fit"),
        (&card(tenant("minimum = 60").repeat(2)), 6, "120% in all"),
        (&card(tenant("").repeat(9)), 27, "at most 8"),
        ("\n\u{7F}ELF", 2, "not text"),
        (&long_key, 1, "no key"),
        (&long_name, 2, "up to 255"),
        (&nested, 1, "write each setting"),
    ] {
        let message = read(folder.path(), text).unwrap_err();
        let named = message.contains("cluster.toml") && message.contains(&format!("line {line}:"));
        assert!(named && message.contains(complaint), "{message}");
        assert!(message.len() < 600, "{message}");
    }
}

#[test]
fn a_switch_that_marks_or_pauses_joins_two_nodes_too() {
    let folder = tempfile::tempdir().unwrap();
    let config = |text| read(folder.path(), text).unwrap().config(2);
    let text = "switch-mark = '512K'\nswitch-pause = 'Off'\nswitch-buffer = '1M'\ndscp = 26";
    let viaduct_sim::Config {
        congestion, class, ..
    } = config(text).unwrap();
    assert_eq!((congestion.mark, congestion.pause), (Some(512 << 10), None));
    assert_eq!((class.dscp, class.priority), (26, 3));
    let model = config("switch-pause = '64K'\nswitch-priority = 3")
        .unwrap()
        .describe();
    assert_eq!(
        (model.switch_buffer, model.congestion.priority),
        (Some(256 << 10), Some(3))
    );
    for text in [
        "switch-priority = 3",
        "switch-priority = 3\nswitch-pause = 'off'",
    ] {
        let message = config(text).unwrap_err().to_string();
        assert!(message.contains("add --switch-pause"), "{message}");
    }
}

#[test]
fn the_peer_timeout_is_ten_seconds_unless_the_file_gives_another() {
    let folder = tempfile::tempdir().unwrap();
    let milliseconds = |file: &str| {
        let config = read(folder.path(), file).unwrap().checked(2).unwrap();
        config.peer_timeout.map(|time| time.as_millis())
    };
    assert_eq!(milliseconds(VERSION_1), Some(10_000));
    assert_eq!(milliseconds("peer-timeout = 0.25"), Some(250));
    assert_eq!(milliseconds("peer-timeout = 'off'"), None);
}

#[test]
fn an_endless_file_is_refused() {
    let message = file::read("/dev/zero".as_ref()).unwrap_err().to_string();
    assert!(message.contains("larger than 4 MiB"), "{message}");
}

#[test]
fn a_chance_is_a_fraction_or_a_percentage() {
    for (text, chance) in [
        ("0", 0.0),
        ("1", 1.0),
        (".5", 0.5),
        ("1e-3", 0.001),
        ("1%", 0.01),
        ("0.07 %", 0.0007),
        ("100%", 1.0),
    ] {
        assert_eq!(values::chance(text), Ok(chance), "{text}");
    }
    for text in ["", "%", "5", "101%", "-1%", "nan", "inf", "1%%", "0,5"] {
        assert!(values::chance(text).is_err(), "{text}");
    }
}
