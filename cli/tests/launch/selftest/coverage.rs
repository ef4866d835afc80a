//! What the suite must cover, held against its list of cases.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::list;

const LEVELS: [&str; 3] = ["unreliable", "delivery", "reception"];

/// Each call of VIPL, and how its case must reach its counterpart in `vipl::raw`.
const COUNTERPARTS: &str = "
    OpenNic Nic::open(  CloseNic drop(  QueryNic .attributes(  QuerySystemManagementInfo .hosts(
    ErrorCallback .on_error(  NSInit .read_hosts(  NSShutdown drop(
    NSGetHostByName .host_by_name(  NSGetHostByAddr .host_by_address(
    CreatePtag .create_tag(  DestroyPtag .destroy_tag(  RegisterMem .register(
    DeregisterMem .deregister(  QueryMem .memory_attributes(  SetMemAttributes .set_memory_attributes(
    CreateVi .create_vi(  DestroyVi .destroy(  QueryVi .query(  SetViAttributes .set_attributes(
    ConnectWait .connect_wait(  ConnectAccept .accept(  ConnectReject .reject(
    ConnectRequest .connect(  Disconnect .disconnect(  ConnectPeerRequest .peer_request(
    ConnectPeerDone .peer_done(  ConnectPeerWait .peer_wait(
    PostSend .post_send(  PostRecv .post_receive(  SendDone .send_done(  RecvDone .receive_done(
    SendWait .send_wait(  RecvWait .receive_wait(  SendNotify .send_notify(  RecvNotify .receive_notify(
    CreateCQ .create_cq(  DestroyCQ .destroy(  ResizeCQ .resize(
    CQDone .done(  CQWait .wait(  CQNotify .notify(";

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

#[test]
fn each_call_in_the_header_has_a_quick_case_that_makes_it() {
    let header = read("../vipl/include/vipl.h");
    let calls = header
        .lines()
        .filter_map(|line| line.strip_prefix("VIP_RETURN Vip")?.split_once('('));
    let calls = BTreeSet::from_iter(calls.map(|(name, _)| name));
    assert_eq!(calls.len(), 41);
    let names = list("call/ --quick");
    let cases = names
        .iter()
        .map(|name| name.strip_prefix("call/Vip").unwrap());
    assert_eq!(BTreeSet::from_iter(cases), calls);

    let words = Vec::from_iter(COUNTERPARTS.split_whitespace());
    let table = read("src/selftest/cases/calls/mod.rs").replace([' ', '\n'], "");
    for call in calls {
        let counterpart = words.chunks(2).find(|pair| pair[0] == call).unwrap()[1];
        let (_, entry) = table.split_once(&format!("\"Vip{call}\",")).unwrap();
        let path = entry.split([',', ')']).next().unwrap();
        let (module, function) = path.split_once("::").unwrap();
        let source = read(&format!("src/selftest/cases/calls/{module}.rs"));
        let (_, rest) = source.split_once(&format!("pub fn {function}(")).unwrap();
        let (body, _) = rest.split_once("\n}").unwrap();
        assert!(body.contains(counterpart), "{path} lacks {counterpart}");
    }
}

#[track_caller]
fn assert_has_all(names: &[String], prefix: &str, words: &str, levels: &[&str]) {
    for word in words.split_whitespace() {
        for level in levels {
            let name = format!("{prefix}/{word}/{level}");
            assert!(names.contains(&name), "{name} is missing");
        }
    }
}

#[test]
fn each_cell_operation_and_protection_fault_has_a_case() {
    let names = list("");
    assert_eq!(BTreeSet::from_iter(&names).len(), names.len());
    let rows = "offered corruption-detected count-and-order completion error-breaks-connection
        no-receive-posted receive-too-small receive-protection faulty-send write-refused
        rdma-write rdma-read after-an-error";
    assert_has_all(&names, "reliability", rows, &LEVELS);

    let forms = "plain immediate segments empty fence";
    assert_has_all(&names, "operation/send", forms, &LEVELS);
    assert_has_all(&names, "operation/write", forms, &LEVELS);
    assert_has_all(&names, "operation/read", forms, &LEVELS[1..]);

    let local = "before-start past-end address-wrap wrong-tag stale-key";
    let remote = format!("{local} region-right vi-right");
    assert_has_all(&names, "protection/send-source", local, &LEVELS);
    assert_has_all(&names, "protection/receive-buffer", local, &LEVELS);
    assert_has_all(&names, "protection/write-target", &remote, &LEVELS);
    assert_has_all(&names, "protection/read-target", &remote, &LEVELS[1..]);
}

#[test]
fn the_quick_cases_have_every_word_of_the_groups_that_combine_words() {
    for group in ["operation/", "protection/", "reliability/"] {
        let words = |names: Vec<String>| {
            let words = names.iter().flat_map(|name| name.split('/'));
            BTreeSet::from_iter(words.map(str::to_owned))
        };
        assert_eq!(words(list(&format!("{group} --quick"))), words(list(group)));
    }
    for group in ["descriptor/", "limit/", "state/"] {
        assert!(!list(&format!("{group} --quick")).is_empty());
    }
}

/// Each extension, and the calls of `vipl::raw` that its cases must make.
const EXTENSIONS: [(&str, &str); 9] = [
    ("depth", ".send_depth( .receive_depth("),
    (
        "bundle",
        ".create_bundle( bundle.connect( bundle.replace( bundle.disconnect( bundle.destroy(",
    ),
    ("direct", ".address( .connect_direct( .addresses("),
    ("port", ".listen( .connect_port( .accept( .reject("),
    ("pool", ".create_pool( .arm( .on_low( pool.destroy("),
    ("flow", ".flow_control("),
    ("region", ".find_region("),
    (
        "atomic",
        ".post_atomic( .set_remote_atomic( .remote_atomic(",
    ),
    ("fd", ".fd( .as_fd("),
];

#[test]
fn each_extension_has_a_quick_case_and_its_calls_are_made() {
    let quick = list("extension/ --quick");
    let kinds = quick.iter().map(|name| name.split('/').nth(1).unwrap());
    assert_eq!(
        BTreeSet::from_iter(kinds),
        BTreeSet::from(EXTENSIONS.map(|(kind, _)| kind))
    );
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/selftest/cases/extensions");
    let files = fs::read_dir(folder).unwrap();
    let sources = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    let source = String::from_iter(sources).replace([' ', '\n'], "");
    for call in EXTENSIONS.iter().flat_map(|(_, calls)| calls.split(' ')) {
        assert!(source.contains(call), "no case calls {call}");
    }
}

#[test]
fn pools_flow_control_and_atomics_have_a_case_at_each_level() {
    let names = list("extension/");
    let pools = "own-receives-first write-immediate too-small empty empty-with-flow-control";
    assert_has_all(&names, "extension/pool", pools, &LEVELS);
    for (prefix, words) in [
        (
            "extension/pool",
            "interleaved scarce sender-dies receiver-dies",
        ),
        (
            "extension/flow",
            "late-receives write-immediate order disconnect",
        ),
        (
            "extension/atomic",
            "fetch-add compare-swap one-counter order",
        ),
    ] {
        assert_has_all(&names, prefix, words, &LEVELS[1..]);
    }
}
