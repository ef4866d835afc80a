//! Calls of every kind, which mostly name what their client has and sometimes what another has.

use std::net::SocketAddrV4;
use std::time::Duration;

use viaduct_fuzz::spoil::{self, one_in, pick};

use super::super::shared::{ask, draft, name};
use super::*;
use crate::adapters::{Change, Draft, Portion, Tables};

/// What the agent has given one client, and not taken back as far as reservations and tags go.
#[derive(Default)]
pub struct Holdings {
    /// The bytes at each IOVA.
    pub reservations: BTreeMap<u64, u64>,
    pub tags: Vec<u64>,
    pub regions: Vec<u64>,
    pub cqs: Vec<u64>,
    pub pools: Vec<u64>,
    pub vis: Vec<u64>,
    pub offers: Vec<u64>,
}

pub struct Maker<'a> {
    pub random: &'a mut Rng,
    pub own: &'a Holdings,
    /// Those of another client of the same agent.
    pub other: &'a Holdings,
    pub last_id: u64,
}

impl Maker<'_> {
    pub fn call(&mut self) -> Call {
        match self.random.u8(..10) {
            0..5 => self.resource_call(),
            5..9 => self.connection_call(),
            _ => self.other_call(),
        }
    }

    fn resource_call(&mut self) -> Call {
        let pool = PoolNumber(self.object(|it| &it.pools) as u16);
        let cq = CqNumber(self.object(|it| &it.cqs) as u16);
        let handle = MemoryHandle(self.object(|it| &it.regions) as u32);
        let (vi, tag, ring) = (self.vi(), self.tag(), self.ring());
        let [remote_write, remote_read, remote_atomic] = [(); 3].map(|()| self.random.bool());
        match self.random.u8(..24) {
            _ if self.own.tags.is_empty() => Call::CreateTag,
            _ if self.own.reservations.is_empty() => Call::Reserve(1 << 16),
            0 => Call::Reserve(self.near(1 << 14, 64)),
            1 => Call::Release(Iova(self.reservation().0)),
            2 => Call::CreateTag,
            3 => Call::DestroyTag(tag),
            4..7 => {
                let (start, bytes) = self.reservation();
                let offset = self.random.u64(..64);
                Call::Register(RegionSpec {
                    address: self.near(0x7000_0000, 64),
                    length: self.near(bytes - offset, 64),
                    iova: Iova(self.near(start + offset, 64)),
                    tag,
                    writable: !one_in(self.random, 4),
                    remote_write,
                    remote_read,
                    remote_atomic,
                })
            }
            7 => Call::SetRegion {
                handle,
                tag,
                remote_write,
                remote_read,
                remote_atomic,
            },
            8 => Call::Deregister(handle),
            9 => Call::CreateCq(ring),
            10 => Call::MoveCq(cq, ring),
            11 => Call::DestroyCq(cq),
            12 => Call::CreatePool(PoolSpec { ring, tag }),
            13 => Call::ArmPool(pool, self.near(2, 16) as u16),
            14 => Call::DestroyPool(pool),
            15..20 => Call::CreateVi(self.vi_spec(cq, pool)),
            20 => {
                let mut member = self.vi_spec(cq, pool);
                member.send.ring.iova = Iova(self.near(0, 64));
                (member.receive.ring.iter_mut()).for_each(|ring| ring.iova = Iova(1024));
                let slabs = (0..self.near(1, 5)).map(|_| Slab {
                    iova: Iova(self.reservation().0),
                    members: self.near(2, 32) as u32,
                });
                let (slabs, stride) = (slabs.collect(), self.near(2048, 32) as u32);
                Call::CreateVis(BundleSpec {
                    member,
                    stride,
                    slabs,
                })
            }
            21 => Call::SetVi(vi, tag, self.service()),
            _ => Call::DestroyVi(vi),
        }
    }

    fn connection_call(&mut self) -> Call {
        let (vi, host, port) = (self.vi(), self.host(), self.near(7, 16) as u16);
        let connection = ConnectionId(self.object(|it| &it.offers) as u32);
        let [own, sought, data] = [20, 20, 56].map(|most| self.bytes(most));
        let start = start(vi);
        match self.random.u8(..20) {
            0 | 1 => Call::Listen(sought),
            2 | 3 => Call::Accept(connection, start),
            4 => Call::Reject(connection),
            5 | 6 => Call::Connect {
                start,
                own,
                host,
                sought,
            },
            7 => Call::ConnectPeer {
                start,
                own,
                host,
                sought,
            },
            8 => Call::Address(vi),
            9 => Call::ConnectDirect {
                start,
                peer: ViAddress {
                    host,
                    mac: self.random.bool().then(|| self.near(2 << 40, 64)),
                    qpn: self.near(9, 32) as u32,
                    psn: self.near(9, 32) as u32,
                    mtu: self.near(1024, 32) as u32,
                },
                ack_timeout: (self.random.bool()).then(|| Duration::from_secs(self.near(1, 64))),
            },
            10 => Call::OpenPort {
                port,
                backlog: self.near(2, 32) as u32,
            },
            11 if one_in(self.random, 3) => Call::ClosePort(port),
            11 | 12 => Call::ConnectPort {
                start,
                to: SocketAddrV4::new(host, port),
                data,
            },
            13 | 14 => Call::AcceptPort {
                connection,
                start,
                data,
            },
            15 => Call::RejectPort(connection, data),
            16 => Call::Cancel(RequestId(self.last_id - self.random.u64(..30))),
            17 => Call::Cancel(RequestId(self.random.u64(..2))),
            18 => Call::Disconnect(vi),
            _ => Call::DisconnectDrained(vi),
        }
    }

    fn other_call(&mut self) -> Call {
        let number = self.near(1, 32);
        match self.random.u8(..20) {
            0 => Call::Describe,
            1 => Call::HostByName(String::from_utf8_lossy(&self.bytes(255)).into()),
            2 => Call::HostByAddress(self.host()),
            3 => Call::Hosts(number as u32),
            4 => Call::Counters,
            5 => Call::Links,
            6 => Call::Usage,
            7 => Call::NextVi(self.vi()),
            8 | 9 => Call::InspectVi(self.vi()),
            10 => Call::NextPool(PoolNumber(number as u16)),
            11 => Call::LoopBack(pick(self.random, &[Loopback::Mac, Loopback::Cage])),
            12 => Call::NextFunction(number as u8),
            13 if one_in(self.random, 2) => Call::Close,
            _ => self.change(number as u8),
        }
    }

    fn change(&mut self, function: u8) -> Call {
        let long = "n".repeat(64);
        let text = pick(self.random, &["a", "b", "c", &long]);
        let mut given = |value, bits| one_in(self.random, 3).then(|| self.near(value, bits));
        let draft = Draft {
            vlan: given(7, 16).map(|it| Some(it as u16)),
            address: given(0x0A00_0109, 32).map(|it| Some((it as u32).into())),
            quotas: Tables::from_fn(|_| given(2, 32).map(|it| it as u32)),
            read_tags: given(64, 8).map(|it| it as u8),
            minimum: given(100, 16).map(|it| Portion(it as u16)),
            cap: given(500, 16).map(|it| Some(Portion(it as u16))),
            ..draft(text)
        };
        let change = match self.random.u8(..5) {
            0 | 1 => Change::Create(self.random.bool().then_some(function), draft),
            2 => Change::Set(name(text), draft),
            3 => Change::Replace(draft),
            _ => Change::Delete(name(text)),
        };
        ask(change, self.random.bool())
    }

    /// Mostly `value` itself.
    fn near(&mut self, value: u64, bits: u32) -> u64 {
        match one_in(self.random, 8) {
            true => spoil::number(self.random, value, bits),
            false => value,
        }
    }

    /// Mostly none, and sometimes about as many as the `limit`.
    fn bytes(&mut self, limit: usize) -> Vec<u8> {
        let length = pick(self.random, &[0, 0, 0, 0, 0, 0, 0, 0, limit, limit + 1]);
        vec![b'x'; length]
    }

    fn object(&mut self, kind: fn(&Holdings) -> &Vec<u64>) -> u64 {
        let all = kind([self.own, self.other][usize::from(one_in(self.random, 10))]);
        match self.random.choice(&all[all.len().saturating_sub(4)..]) {
            Some(number) if !one_in(self.random, 12) => *number,
            _ => self.random.u64(..6),
        }
    }

    fn reservation(&mut self) -> (u64, u64) {
        let owner = [self.own, self.other][usize::from(one_in(self.random, 10))];
        let choice = self.random.choice(&owner.reservations);
        choice.map_or((0, 4096), |(start, bytes)| (*start, *bytes))
    }

    fn vi(&mut self) -> ViNumber {
        ViNumber(self.object(|it| &it.vis) as u16)
    }

    fn tag(&mut self) -> Tag {
        Tag(self.object(|it| &it.tags) as u16)
    }

    fn host(&mut self) -> Ipv4Addr {
        let node = self.random.usize(..2);
        (self.near(address(node).to_bits().into(), 32) as u32).into()
    }

    /// Mostly at the start or the very end of a reservation.
    fn ring(&mut self) -> RingSpec {
        let (start, bytes) = self.reservation();
        let offset = pick(self.random, &[0, 0, 0, 0, bytes - 1024, bytes - 64]);
        RingSpec {
            iova: Iova(self.near(start + offset, 64)),
            log_depth: self.near(4, 8) as u8,
        }
    }

    fn service(&mut self) -> Service {
        if !one_in(self.random, 4) {
            return SERVICE;
        }
        use Reliability::{Delivery, Reception, Unreliable};
        Service {
            reliability: pick(self.random, &[Unreliable, Delivery, Reception]),
            max_transfer: spoil::number(self.random, 65536, 26) as u32,
            remote_write: self.random.bool(),
            remote_read: self.random.bool(),
            remote_atomic: self.random.bool(),
            flow_control: self.random.bool(),
        }
    }

    fn vi_spec(&mut self, cq: CqNumber, pool: PoolNumber) -> ViSpec {
        let has_cq = one_in(self.random, 3);
        ViSpec {
            send: QueueSpec {
                ring: self.ring(),
                cq: one_in(self.random, 8).then_some(cq),
            },
            receive: ReceiveSpec {
                ring: (!one_in(self.random, 4)).then(|| self.ring()),
                cq: has_cq.then_some(cq),
                pool: one_in(self.random, if has_cq { 2 } else { 20 }).then_some(pool),
            },
            tag: self.tag(),
            service: self.service(),
        }
    }
}
