//! Requests into the agent, as its socket would decode them.

use viaduct_abi::commands::Region;
use viaduct_abi::registers::bar;
use viaduct_fuzz::Fuzzer;
use viaduct_fuzz::socket::{heard, spoil_packet};
use viaduct_fuzz::spoil::one_in;

use super::super::shared::Functions;
use super::calls::{Holdings, Maker};
use super::*;
use crate::adapters::MemoryStore;

const BATCHES: usize = 150;

#[test]
fn fuzz_socket_requests() {
    let fuzzer = Fuzzer {
        name: "fuzz_socket_requests",
        target: "--lib",
        cases: 100,
        parts: 3,
        reaches: &[
            "undecodable",
            "answered Region",
            "answered Pool",
            "answered Connected",
            "answered Accepted",
            "answered Function",
            "answered Objection",
            "refused Invalid",
            "refused InvalidTag",
            "refused InvalidState",
            "refused InUse",
            "refused Exhausted",
            "refused Unreachable",
            "told Created",
            "told Broken",
        ],
        case,
    };
    fuzzer.run();
}

struct Case<'a> {
    bench: Bench<'a>,
    /// Two on each node, and what they hold.
    clients: Vec<(User, Holdings)>,
    /// The requests whose answers change what a client may reach.
    pending: BTreeMap<RequestId, Call>,
    last_id: u64,
}

fn case(random: &mut Rng, tally: &Tally) {
    // The agent of node 0 manages adapters, and that of node 1 does not.
    let mut rig = Rig::on(Functions::new());
    let (_, page) = rig.manage(&MemoryStore::default()).unwrap();
    rig.agents[0].disconnect(page);
    for node in 0..2 {
        for offset in (0..bar::MSIX_TABLE).step_by(8) {
            rig.card(node).registers.entry(offset).or_insert(0);
        }
    }
    let mut bench = Bench::new(rig, tally);
    let before = bench.usage();
    let clients = (0..4).map(|index| (bench.rig.user(index / 2), Holdings::default()));
    let mut case = Case {
        clients: clients.collect(),
        bench,
        pending: BTreeMap::new(),
        last_id: 1 << 20,
    };
    for _ in 0..BATCHES {
        (0..random.usize(1..8)).for_each(|_| case.request(random));
        case.bench.rig.settle();
        if one_in(random, 4) {
            case.bench.rig.advance();
        }
        case.check();
    }
    for (node, (_, setup)) in case.bench.setups.into_iter().enumerate() {
        let unmapped = &case.bench.rig.card(node).unmapped;
        assert!(!unmapped.contains(&Iova(setup.send_ring)));
    }
    let users = Vec::from_iter(case.clients.iter().map(|(user, _)| *user));
    case.bench.finish(&users, before);
}

impl Case<'_> {
    fn request(&mut self, random: &mut Rng) {
        let index = random.usize(..self.clients.len());
        let (user, own) = &self.clients[index];
        let mut maker = Maker {
            random,
            own,
            other: &self.clients[index ^ 1].1,
            last_id: self.last_id,
        };
        let packet = postcard::to_stdvec(&maker.call()).unwrap();
        let Ok(call) = postcard::from_bytes::<Call>(heard(&spoil_packet(random, packet))) else {
            return self.bench.tally.count("undecodable");
        };
        self.bench.tally.count("requests");
        self.last_id += 1;
        let mut id = RequestId(self.last_id);
        if let Call::Reserve(_) | Call::Release(_) | Call::DestroyTag(_) | Call::Close = call {
            self.pending.insert(id, call.clone());
        } else if one_in(random, 8) {
            // The client chooses these, and need not keep them apart.
            id = RequestId(random.u64(..2));
        }
        self.bench.ask(*user, id, call);
    }

    fn check(&mut self) {
        for (user, message) in self.bench.news() {
            let client = self.clients.iter_mut().find(|(own, _)| *own == user);
            let (_, holdings) = client.expect("the message is for a client");
            match message {
                Message::Reply(id, Ok(answer)) => holdings.note(self.pending.remove(&id), answer),
                Message::Created(_, vis) => holdings.vis.extend(vis.into_iter().map(u64::from)),
                Message::Requested(connection, _) => holdings.offers.push(connection.0.into()),
                _ => {}
            }
        }
        (0..2).for_each(|node| self.check_card(node));
    }

    /// All that a card can reach for a client lies in that client's reservations, under its tags.
    fn check_card(&mut self, node: usize) {
        let (running, card) = (self.bench.running(node), self.bench.rig.card(node));
        let clients = || self.clients.iter().filter(|(user, _)| user.0 == node);
        let client_at = |page| {
            let client = clients().find(|(user, _)| user.1 == Page(page));
            &client.expect("the page is a client's").1
        };
        // The first is the agent's own.
        for region @ Region { iova, length, .. } in card.regions.values().skip(1) {
            let owns = |it: &Holdings| it.has_tag(region.tag) && it.covers(*iova, *length);
            assert!(clients().any(|(_, it)| owns(it)), "{region:x?}");
            assert!(region.writable || !(region.remote_write || region.remote_atomic));
        }
        for pool in card.pools.values() {
            assert!(client_at(pool.page).covers(pool.ring, 64 << pool.log_depth));
        }
        for vi in running {
            let owner = client_at(vi.page);
            let is_owned = |all: &[u64], number: u16| all.contains(&number.into());
            let has_cq = |cq| cq == reserved::NO_CQ || is_owned(&owner.cqs, cq);
            let is_sound = owner.has_tag(vi.tag)
                && owner.covers(vi.send_ring, 64 << vi.log_send_depth)
                && owner.covers(vi.receive_ring, 64 << vi.log_receive_depth)
                && (has_cq(vi.send_cq) && has_cq(vi.receive_cq))
                && (!vi.has_pool || card.pools[&vi.pool.into()].page == vi.page)
                && (8..=12).contains(&vi.log_mtu);
            assert!(is_sound, "{vi:x?}");
        }
    }
}

impl Holdings {
    fn note(&mut self, call: Option<Call>, answer: Answer) {
        match (call, answer) {
            (Some(Call::Reserve(bytes)), Answer::Reserved(iova)) => {
                self.reservations.insert(iova.0, bytes);
            }
            (Some(Call::Release(iova)), _) => assert!(self.reservations.remove(&iova.0).is_some()),
            (Some(Call::DestroyTag(tag)), _) => {
                assert!(self.has_tag(tag.0));
                self.tags.retain(|it| *it != u64::from(tag.0));
            }
            (Some(Call::Close), _) => *self = Self::default(),
            (_, Answer::Tag(tag)) => self.tags.push(tag.0.into()),
            (_, Answer::Region(handle)) => self.regions.push(handle.0.into()),
            (_, Answer::Cq(cq)) => self.cqs.push(cq.0.into()),
            (_, Answer::Pool(pool)) => self.pools.push(pool.0.into()),
            (_, Answer::Vi(vi)) => self.vis.push(vi.0.into()),
            (_, Answer::Incoming { connection, .. }) => self.offers.push(connection.0.into()),
            _ => {}
        }
    }

    fn has_tag(&self, tag: u16) -> bool {
        self.tags.contains(&tag.into())
    }

    fn covers(&self, iova: u64, length: u64) -> bool {
        let end = iova.checked_add(length);
        let mut all = self.reservations.iter();
        all.any(|(start, bytes)| *start <= iova && end.is_some_and(|end| end <= start + bytes))
    }
}
