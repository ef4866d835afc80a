//! The agent's settings, and its start on made-up machines.

use std::fs;
use std::net::Ipv4Addr;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::{Path, PathBuf};

use clap::Parser;
use tempfile::TempDir;
use viaduct_driver::agent::TrafficClass;
use viaduct_driver::vfio::Fec;
use viaduct_driver::vfio::tree::Tree;

use super::*;

const VERSION_1: &str = include_str!("../../tests/data/agent-v1.toml");
const SAMPLE: &str = include_str!("../../../dist/agent.toml");
const LEAST: &str = "--pci 01:00.0 --address 10.0.0.1/24";

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    options: Options,
}

struct Machine {
    tree: Tree,
    root: TempDir,
}

impl Machine {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let tree = Tree::new(root.path());
        tree.write("hosts", "192.168.7.11 Beta\n");
        Self { tree, root }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn settings(&self, line: &str, file: Option<&[u8]>) -> Result<Settings> {
        let words = ["agent"].into_iter().chain(line.split_whitespace());
        let mut options = Line::try_parse_from(words)?.options;
        if let Some(bytes) = file {
            self.tree.write("agent.toml", bytes);
            options.config = Some(self.path("agent.toml"));
        }
        options.settings(&self.tree.host())
    }

    /// What a file comes to, but for the seed.
    fn meaning(&self, file: &[u8]) -> String {
        let mut settings = self.settings("", Some(file)).unwrap();
        settings.config.seed = 0;
        format!("{settings:?}")
    }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, parts: &[&str]) {
    let message = format!("{:#}", outcome.unwrap_err());
    for part in parts {
        assert!(message.contains(part), "{message:?} lacks {part:?}");
    }
}

#[test]
fn a_file_of_version_1_keeps_its_meaning() {
    let machine = Machine::new();
    let settings = machine.settings("", Some(VERSION_1.as_bytes())).unwrap();
    let (config, host) = (settings.config, |last| Ipv4Addr::new(192, 168, 7, last));
    assert_eq!(settings.pci.to_string(), "0000:82:00.0");
    assert_eq!((config.address, config.route.prefix), (host(10), 24));
    assert_eq!(config.route.gateway, Some(host(1)));
    assert_eq!((config.mac, config.mtu), (0x02AB_CD00_0001, 2048));
    assert_eq!(config.hosts, [("beta".into(), host(11))]);
    assert_eq!((settings.fec, settings.time_scale), (Fec::Off, 2.5));
    assert_eq!(settings.access.group.unwrap().id, 4242);
    assert_eq!(settings.socket, machine.path("card.socket"));
}

#[test]
fn options_win_over_the_file() {
    let machine = Machine::new();
    let line = "--pci 3:0.0 --mtu 512 --fec RS --group root --address 192.168.0.9/16";
    let settings = machine.settings(line, Some(VERSION_1.as_bytes())).unwrap();
    assert_eq!(settings.pci.to_string(), "0000:03:00.0");
    assert_eq!((settings.config.mtu, settings.fec), (512, Fec::On));
    assert_eq!(settings.access.group.unwrap().id, 0);
    assert_eq!(settings.config.route.prefix, 16);
    let apart = machine.settings("--address 10.0.0.1/24", Some(VERSION_1.as_bytes()));
    assert_fails(apart, &["gateway 192.168.7.1 is not", "10.0.0.1/24"]);
}

#[test]
fn the_defaults_suit_an_ordinary_network() {
    let settings = Machine::new().settings(LEAST, None).unwrap();
    // IPv4, UDP, the BTH, an RETH, immediate data and the ICRC.
    let fits = |mtu: u32| mtu + 20 + 8 + 12 + 16 + 4 + 4 <= 1500;
    assert!(fits(settings.config.mtu) && !fits(2 * settings.config.mtu));
    assert_eq!((settings.fec, settings.time_scale), (Fec::Auto, 1.0));
    assert_eq!(settings.access.group, None);
    assert_eq!(settings.socket, Path::new("/run/viaduct/0000:01:00.0"));
}

#[test]
fn the_priority_follows_the_dscp_unless_it_is_given() {
    let class = |line: &str, file: &str| {
        let file = format!("version = 1\n{file}");
        let settings = Machine::new().settings(&format!("{LEAST} {line}"), Some(file.as_bytes()));
        let TrafficClass {
            dscp,
            priority,
            ecn,
            obey_pause,
        } = settings.unwrap().config.class;
        (dscp, priority, ecn, obey_pause)
    };
    assert_eq!(class("", ""), (0, 0, true, true));
    assert_eq!(
        class("--dscp 26", "dscp = 8\necn = false"),
        (26, 3, false, true)
    );
    assert_eq!(
        class("--obey-pause=false", "dscp = 26\npriority = 5"),
        (26, 5, true, false)
    );
}

#[test]
fn the_peer_timeout_can_be_changed_or_turned_off() {
    let milliseconds = |line: &str, file: &str| {
        let file = format!("version = 1\n{file}");
        let settings = Machine::new().settings(&format!("{LEAST} {line}"), Some(file.as_bytes()));
        (settings.unwrap().config.peer_timeout).map(|time| time.as_millis())
    };
    assert_eq!(milliseconds("", ""), Some(10_000));
    assert_eq!(milliseconds("", "peer-timeout = 2.5"), Some(2500));
    assert_eq!(milliseconds("--peer-timeout OFF", "peer-timeout = 3"), None);
    assert_eq!(milliseconds("", "peer-timeout = 0"), None);
    assert_eq!(milliseconds("", "peer-timeout = 0.0"), None);
    assert_eq!(milliseconds("--peer-timeout 0.00", ""), None);
}

#[test]
fn the_sample_reads_as_it_is_and_with_every_key_in_force() {
    let machine = Machine::new();
    machine.settings(LEAST, Some(SAMPLE.as_bytes())).unwrap();
    let whole = SAMPLE.lines().map(|line| match line.starts_with("# ") {
        true => "",
        false => line.trim_start_matches('#'),
    });
    machine
        .tree
        .write("whole", whole.collect::<Vec<_>>().join("\n"));
    let options = file::read(&machine.path("whole")).unwrap();
    assert_eq!((options.mtu, options.fec), (Some(1024), Some(Fec::Auto)));
    assert_eq!(options.tap, Some("via0".parse().unwrap()));
}

#[test]
fn a_file_reads_the_same_however_it_was_typed_and_saved() {
    let machine = Machine::new();
    let expected = machine.meaning(VERSION_1.as_bytes());
    let windows = format!("\u{FEFF}{}", VERSION_1.replace('\n', "\r\n"));
    for bytes in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
        VERSION_1.replace('\n', "\r").into(),
        VERSION_1.replace(" = ", "\u{A0}=\t").into(),
        VERSION_1.replace("time-scale", "Time_Scale").into(),
        VERSION_1.replace("\"off\"", "FALSE").into(),
        VERSION_1.replace("\"4242\"", "4242").into(),
        VERSION_1.replace("version = 1\n", "").into(),
        VERSION_1.replace("82:00.0", "0000:82:00.0 ").into(),
        (VERSION_1.replace("02:ab:cd:00:00:01", "02-AB-CD-00-00-01")).into(),
    ] {
        assert_eq!(machine.meaning(&bytes), expected);
    }
}

#[test]
fn a_mistake_is_named_with_its_mend_and_in_a_file_with_its_line() {
    let machine = Machine::new();
    for (key, value, mend) in [
        ("pci", "eth0", "such as 01:00.0"),
        ("address", "10.0.0.1", "prefix length"),
        ("address", "10.0.0.1/33", "prefix length"),
        ("address", "10.0.0.1/255.255.255.0", "prefix length"),
        ("address", "10.0.0.0/24", "neither the subnet's first"),
        ("address", "10.0.0.255/24", "nor its last"),
        ("address", "127.0.0.1/8", "one host"),
        ("gateway", "224.0.0.1", "one host"),
        ("tap", "a/b", "up to 15 bytes"),
        ("mac", "01:00:5e:00:00:01", "even first byte"),
        ("mac", "00:00:00:00:00:00", "one card"),
        ("mac", "02:00:00", "six bytes"),
        ("mtu", "1500", "1024 on a network whose MTU is 1500"),
        ("mtu", "9000", "jumbo"),
        ("fec", "baser", "auto, rs or off"),
        ("dscp", "104", "four times its DSCP"),
        ("dscp", "-1", "0 to 63"),
        ("priority", "8", "0 to 7"),
        ("peer-timeout", "0.001", "0.01 to 86400 seconds"),
        ("peer-timeout", "nan", "or `off`"),
        ("group", "no-such-group", "groupadd"),
        ("time-scale", "0", "from 0.001"),
    ] {
        assert_fails(machine.settings(&format!("--{key} {value}"), None), &[mend]);
        let file = format!("version = 1\r\n\r\n{key} = \"{value}\"\r\n");
        let parts = ["agent.toml\", line 3", key, value, mend];
        assert_fails(machine.settings(LEAST, Some(file.as_bytes())), &parts);
    }
    for (file, parts) in [
        ("colour = 1\nversion = 2", ["line 2", "a later Viaduct"]),
        ("\ngatway = \"10.0.0.2\"", ["line 2", "the keys are"]),
        ("mtu = 512\nMTU = 256", ["line 2", "given twice"]),
        ("\naddress = 10.0.0.1/24", ["line 2", "text in quotes"]),
        ("# Nothing yet\n", ["line 1", "no settings"]),
        ("hosts = \"none\"", ["the hosts file", "cannot be read"]),
        (
            "address = \"10.0.0.1/24\"\ngateway = \"10.0.1.1\"",
            ["line 2", "not another host on the subnet"],
        ),
    ] {
        assert_fails(machine.settings(LEAST, Some(file.as_bytes())), &parts);
    }
    for gateway in ["10.0.0.1", "10.0.0.255"] {
        let line = format!("{LEAST} --gateway {gateway}");
        assert_fails(machine.settings(&line, None), &["not another host"]);
    }
    assert_fails(machine.settings("", None), &["give --pci 0000:01:00.0"]);
    assert_fails(machine.settings("--pci 1:0.0", None), &["--address"]);
}

#[test]
fn both_addresses_of_a_point_to_point_subnet_are_hosts() {
    let line = "--pci 1:0.0 --address 10.0.0.0/31 --gateway 10.0.0.1";
    let route = Machine::new().settings(line, None).unwrap().config.route;
    assert_eq!(route.gateway, Some(Ipv4Addr::new(10, 0, 0, 1)));
}

#[test]
fn the_default_mac_address_is_local_and_stable_and_each_cards_own() {
    let machine = Machine::new();
    let mac = |id: &str, pci: &str, last: u8| {
        machine.tree.write("etc/machine-id", format!("{id}\n"));
        let line = format!("--pci {pci} --address 10.0.0.{last}/24");
        machine.settings(&line, None).unwrap().config.mac
    };
    // From the FNV-1a hash of "0000:01:00.0 0123456789abcdef0123456789abcdef viaduct".
    let id = "0123456789abcdef0123456789abcdef";
    assert_eq!(
        [mac(id, "01:00.0", 1), mac(id, "1:0.0", 2)],
        [0xE627_2307_EA73; 2]
    );

    let mut all = std::collections::BTreeSet::new();
    for number in 1..=20 {
        let id = format!("{number:032x}");
        all.extend(["01:00.0", "01:00.1", "02:00.0"].map(|pci| mac(&id, pci, 1)));
        all.insert(mac("", "01:00.0", number));
    }
    assert_eq!(all.len(), 80);
    assert!(all.iter().all(|mac| (mac >> 40) & !0xFC == 0x02));
}

#[test]
fn an_agent_whose_card_cannot_be_used_says_why_and_leaves_nothing() {
    let machine = Machine::new();
    machine.tree.bind(Tree::CARD, Some("xclmgmt"));
    let mut settings = machine.settings(LEAST, None).unwrap();
    settings.socket = machine.path("run/card");
    let outcome = serve(&machine.tree.host(), settings);
    assert_fails(outcome, &["bound to xclmgmt", "driver_override"]);
    assert!(!fs::exists(machine.path("run")).unwrap());
}

#[test]
fn the_service_manager_hears_that_the_agent_is_ready() {
    let (folder, name) = (Machine::new(), format!("viaduct-{}", fastrand::u64(..)));
    let path = folder.path("notify");
    for (address, variable) in [
        (SocketAddr::from_pathname(&path), path.clone()),
        (
            SocketAddr::from_abstract_name(&name),
            format!("@{name}").into(),
        ),
    ] {
        let manager = UnixDatagram::bind_addr(&address.unwrap()).unwrap();
        manager.set_nonblocking(true).unwrap();
        readiness::notify(variable.as_os_str()).unwrap();
        let mut message = [0; 16];
        let length = manager.recv(&mut message).unwrap();
        assert_eq!(&message[..length], b"READY=1");
    }
}
