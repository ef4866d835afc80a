//! A cluster with no software on it.

use viaduct_abi::counters::counter;
use viaduct_abi::registers::register;
use viaduct_sim::{Cluster, Config, Error, Frame, HostModel};

#[test]
fn each_card_names_itself_and_keeps_its_own_scratch_register() {
    for host in [HostModel::REFERENCE, HostModel::HOSTILE] {
        let config = Config {
            nodes: 3,
            host,
            ..Config::default()
        };
        let mut cluster = Cluster::new(config).unwrap();
        for node in 0..3 {
            cluster.write_register(node, register::SCRATCH, !0 << node);
        }
        for node in 0..3 {
            let magic = cluster.read_register(node, register::MAGIC).unwrap();
            assert_eq!(&magic.to_le_bytes(), b"VIADUCT\0");
            let scratch = cluster.read_register(node, register::SCRATCH);
            assert_eq!(scratch, Ok(!0 << node));
        }
    }
}

#[test]
fn an_idle_card_is_not_clocked_but_keeps_the_time() {
    let mut cluster = Cluster::new(Config::default()).unwrap();
    let mut read_time_at = |time_ns| {
        cluster.run_until(time_ns).unwrap();
        assert!(cluster.is_idle());
        cluster.read_register(0, register::TIME).unwrap()
    };
    // A minute is more cycles than the card can be told of at once.
    let cycles = [10_000, 20_000, 60_000_020_000].map(&mut read_time_at);
    assert_eq!(cycles[1] - cycles[0], 2500);
    assert_eq!(cycles[2] - cycles[1], 15_000_000_000);
    assert_eq!(cluster.now_ns(), 60_000_020_800);
    assert!(cluster.card_cycles() < 3000);
}

#[test]
fn an_injected_frame_wakes_its_card_and_is_counted() {
    let mut cluster = Cluster::new(Config::default()).unwrap();
    cluster.run_until(10_000).unwrap();
    let frame = Frame {
        bytes: vec![0xFF; 100],
        bad_fcs: true,
    };
    cluster.inject(1, &frame);
    cluster.run_until(11_000).unwrap();
    assert_eq!(cluster.counter(0, counter::RX_FRAMES), Ok(0));
    assert_eq!(cluster.counter(1, counter::RX_BYTES), Ok(100));
    assert_eq!(cluster.counter(1, counter::RX_BAD_FCS), Ok(1));
}

#[test]
fn a_file_that_cannot_be_created_is_refused_at_the_start() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("absent/file");
    let settings: [fn(&mut Config) -> &mut Option<_>; 3] = [
        |config| &mut config.pcap,
        |config| &mut config.trace,
        |config| &mut config.log,
    ];
    for setting in settings {
        let mut config = Config::default();
        *setting(&mut config) = Some(path.clone());
        let error = Cluster::new(config).err();
        assert!(matches!(error, Some(Error::Output { path: named, .. }) if named == path));
    }
}
