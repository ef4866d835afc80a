//! The encoding that programs of this release were built with.

use std::fmt::Write;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::de::value::{Error, StrDeserializer};

use super::*;
use crate::Page;
use crate::adapters::{Portion, Profile, Tables};
use crate::channel::Notice;
use crate::channel::greeting::Welcome;
use crate::simulator::wire::Action;

const HOST: Ipv4Addr = Ipv4Addr::new(10, 1, 2, 3);
const SERVICE: Service = Service {
    reliability: Reliability::Reception,
    max_transfer: 70_000,
    remote_write: true,
    remote_read: false,
    remote_atomic: true,
    flow_control: false,
};

/// Postcard numbers variants in this order. Serde lists them when it refuses an unknown one.
fn variants<T: DeserializeOwned>() -> String {
    let refusal = T::deserialize(StrDeserializer::<Error>::new("?"));
    let text = refusal.err().unwrap().to_string();
    Vec::from_iter(text.split('`').skip(3).step_by(2)).join(" ")
}

fn hex(value: &impl Serialize) -> String {
    let bytes = postcard::to_stdvec(value).unwrap();
    bytes.iter().fold(String::new(), |mut text, byte| {
        write!(text, "{byte:02x}").unwrap();
        text
    })
}

fn port_peer() -> PortPeer {
    PortPeer {
        local: SocketAddrV4::new(HOST, 7471),
        remote: SocketAddrV4::new(HOST, 2),
        service: SERVICE,
        data: vec![3, 4],
    }
}

fn vi_report(phase: Phase) -> Answer {
    Answer::Report(ViReport {
        vi: ViNumber(300),
        page: Page(2),
        tag: Tag(3),
        service: SERVICE,
        has_receive_queue: true,
        pool: Some(PoolNumber(4)),
        flow_control: false,
        phase,
        host: Some(HOST),
        peer_vi: Some(5),
        snapshot: Some(Snapshot(std::array::from_fn(|index| index as u8))),
    })
}

fn function_report() -> FunctionReport {
    let quotas = Tables {
        vis: 1,
        regions: 2,
        cqs: 3,
        pools: 4,
    };
    let profile = Profile {
        name: String::from("web").try_into().unwrap(),
        mac: 5,
        vlan: Some(6),
        address: Some(HOST),
        quotas,
        read_tags: 7,
        minimum: Portion(8),
        cap: Some(Portion(900)),
    };
    FunctionReport {
        function: 10,
        state: State::Stalled,
        profile: Some(profile),
        mac: 11,
        vlan: Some(12),
        address: Some(HOST),
        quotas,
        minimum: Some(Portion(13)),
        time: Duration::new(14, 15),
        counters: std::array::from_fn(|index| index as u64),
    }
}

fn answers() -> Vec<Answer> {
    vec![
        Answer::Done,
        Answer::Card(Card {
            version: 1,
            address: HOST,
            mac: 2,
            mtu: 4096,
            clients: 3,
            vis: 4,
            regions: 5,
            cqs: 6,
            pools: 7,
            tags: 8,
            mappable_bytes: 9,
        }),
        Answer::Reserved(Iova(1 << 40)),
        Answer::Tag(Tag(300)),
        Answer::Region(MemoryHandle(70_000)),
        Answer::Cq(CqNumber(300)),
        Answer::Pool(PoolNumber(300)),
        Answer::Vi(ViNumber(300)),
        Answer::Incoming {
            connection: ConnectionId(300),
            host: HOST,
            discriminator: vec![1, 2],
            service: SERVICE,
        },
        Answer::Connected(SERVICE),
        Answer::Address(ViAddress {
            host: HOST,
            mac: Some(1),
            qpn: 2,
            psn: 3,
            mtu: 4096,
        }),
        Answer::Port(7471),
        Answer::Accepted(port_peer()),
        Answer::Declined(vec![1, 2]),
        Answer::Host("a".into(), HOST),
        Answer::Hosts(vec![HOST]),
        Answer::Counters(vec![1, 300]),
        Answer::Links([1, 0, 0, 0].into()),
        Answer::Usage(Usage {
            clients: 1,
            vis: 2,
            regions: 3,
            cqs: 4,
            pools: 5,
            tags: 6,
            reserved_bytes: 7,
            connections: 8,
        }),
        vi_report(Phase::Resolving(200)),
        vi_report(Phase::Requesting(200)),
        vi_report(Phase::Broken(Cause::Unreachable)),
        Answer::PoolReport(PoolReport {
            pool: PoolNumber(1),
            page: Page(2),
            tag: Tag(3),
            depth: 4,
            vis: 5,
        }),
        Answer::Function(function_report().into()),
        Answer::Objection("no".into()),
    ]
}

fn record() -> String {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/protocol-v1.txt");
    std::fs::read_to_string(path).unwrap()
}

/// The record may change only with `RELEASE`, but for a new answer to a new call.
#[test]
fn what_a_client_is_sent_keeps_its_encoding() {
    let (id, vi) = (RequestId(300), ViNumber(400));
    let replies = answers().into_iter().map(|it| Message::Reply(id, Ok(it)));
    let messages = replies.chain([
        Message::Reply(id, Err(Refusal::UnknownHost)),
        Message::Broken(vi, Cause::Denied(Denial::Atomic)),
        Message::Broken(vi, Cause::Fault(200)),
        Message::Warning(vi, 200),
        Message::Created(id, vec![2, 300]),
        Message::PoolLow(PoolNumber(300)),
        Message::Requested(ConnectionId(300), port_peer()),
    ]);
    let (time_scale, doorbell, group) = (2.5, 4096, Some("a".into()));
    let welcomes = [
        Welcome::OtherRelease("1".into()),
        Welcome::Forbidden { group },
        Welcome::Simulated { time_scale },
        Welcome::Real {
            time_scale,
            doorbell,
        },
        Welcome::Absent("no".into()),
    ];
    let mut lines = vec![
        variants::<Welcome>(),
        variants::<Notice>(),
        variants::<Message>(),
        variants::<Answer>(),
        variants::<Refusal>(),
        variants::<Cause>(),
        variants::<Denial>(),
        variants::<Phase>(),
        variants::<State>(),
        variants::<Reliability>(),
    ];
    lines.extend(welcomes.iter().map(hex));
    lines.extend(messages.map(|message| hex(&Notice::Message(message))));
    let (found, record) = (lines.join("\n"), record());
    let (wanted, _) = record.split_once("\n\n").unwrap();
    assert!(found == wanted, "older programs cannot read:\n{found}\n");
}

#[test]
fn what_a_client_sends_gains_variants_only_at_the_end() {
    let record = record();
    let wanted = Vec::from_iter(record.split_once("\n\n").unwrap().1.lines());
    let found = [
        variants::<Action>(),
        variants::<Call>(),
        variants::<Loopback>(),
    ];
    let holds = found.iter().zip(&wanted).all(|it| it.0.starts_with(it.1));
    assert!(holds && wanted.len() == found.len(), "{found:#?}");
}
