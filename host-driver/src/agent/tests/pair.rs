//! Two clients, and the steps that connect their VIs.

use viaduct_abi::commands::{ViSetup, ViSnapshot};

use super::*;

/// A requester on node 0, a listener, and an idle VI of each.
pub struct Pair {
    pub rig: Rig,
    pub users: [User; 2],
    pub vis: [ViNumber; 2],
}

impl Pair {
    pub fn new() -> Self {
        Self::on(Rig::new(), 1)
    }

    pub fn on(mut rig: Rig, listening_node: usize) -> Self {
        let users = [rig.user(0), rig.user(listening_node)];
        rig.vi(users[1], SERVICE);
        let vis = users.map(|user| rig.vi(user, SERVICE));
        Self { rig, users, vis }
    }

    pub fn request(&mut self) -> RequestId {
        self.rig.begin(
            self.users[0],
            connect(self.vis[0], address(self.users[1].0)),
        )
    }

    /// Brings a request as far as the listener.
    pub fn offer(&mut self) -> (RequestId, ConnectionId) {
        let listening = self.rig.begin(self.users[1], listen());
        let request = self.request();
        match self.rig.finish(listening) {
            Ok(Answer::Incoming {
                connection,
                host,
                discriminator,
                service,
            }) => {
                assert_eq!(
                    (host, &*discriminator, service),
                    (address(0), &b"me"[..], SERVICE)
                );
                (request, connection)
            }
            other => panic!("{other:?}"),
        }
    }

    pub fn accept(&mut self, connection: ConnectionId) -> RequestId {
        self.rig
            .begin(self.users[1], Call::Accept(connection, start(self.vis[1])))
    }

    pub fn connect(&mut self) {
        let (request, connection) = self.offer();
        let accept = self.accept(connection);
        assert_eq!(self.rig.finish(accept), Ok(Answer::Done));
        assert_eq!(self.rig.finish(request), Ok(Answer::Connected(SERVICE)));
        self.assert_connected();
    }

    /// Changes the attributes of one end's VI.
    pub fn set(&mut self, end: usize, service: Service) -> Result<Answer, Refusal> {
        let tag = self.report(end).tag;
        let call = Call::SetVi(self.vis[end], tag, service);
        self.rig.call(self.users[end], call)
    }

    pub fn report(&mut self, end: usize) -> ViReport {
        match self
            .rig
            .call(self.users[end], Call::InspectVi(self.vis[end]))
        {
            Ok(Answer::Report(report)) => report,
            other => panic!("{other:?}"),
        }
    }

    /// The peer-to-peer request of one end.
    pub fn peer_call(&self, end: usize) -> Call {
        let names = [b"a", b"b"];
        peer(
            self.vis[end],
            names[end],
            self.users[1 - end].0,
            names[1 - end],
        )
    }

    pub fn seek(&mut self, end: usize) -> RequestId {
        self.rig.begin(self.users[end], self.peer_call(end))
    }

    pub fn disconnect(&mut self, end: usize) {
        let outcome = self
            .rig
            .call(self.users[end], Call::Disconnect(self.vis[end]));
        assert_eq!(outcome, Ok(Answer::Done));
    }

    pub fn setup(&mut self, end: usize) -> ViSetup {
        self.rig.card(self.users[end].0).running[&self.vis[end].0]
    }

    /// What the card would find in a running VI.
    pub fn state(&mut self, end: usize) -> &mut ViSnapshot {
        let states = &mut self.rig.card(self.users[end].0).states;
        states.get_mut(&self.vis[end].0).unwrap()
    }

    /// Checks that both VIs run, and that each has the other's address, number and PSN.
    pub fn assert_connected(&mut self) {
        for (own, other) in [(0, 1), (1, 0)] {
            let (setup, host) = (self.setup(own), config(self.users[other].0));
            assert_eq!(
                (
                    setup.peer_mac,
                    setup.peer_ip,
                    setup.peer_qpn,
                    setup.send_psn
                ),
                (
                    host.mac,
                    host.address.to_bits(),
                    self.vis[other].0.into(),
                    self.setup(other).receive_psn
                )
            );
        }
    }

    pub fn running(&mut self) -> [bool; 2] {
        [0, 1].map(|end| {
            self.rig
                .card(self.users[end].0)
                .running
                .contains_key(&self.vis[end].0)
        })
    }

    pub fn assert_nothing_is_left(&mut self) {
        while self.rig.advance() {}
        assert_eq!(self.running(), [false, false]);
        assert_eq!(
            self.rig
                .agents
                .each_ref()
                .map(|agent| agent.usage().connections),
            [0, 0]
        );
    }
}
