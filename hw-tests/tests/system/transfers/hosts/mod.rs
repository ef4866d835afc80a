//! Several hosts on one card, and cables that are pulled. One task drives all the hosts.

mod cables;
mod caps;
mod isolation;
mod rogue;
mod sharing;
mod victims;

use viaduct_sim::{Channel, Cluster, Config, Context, SharedCard, Stepped};
use vipl::Error;
use vipl::raw::{Nic, Reliability};

use super::pair::{End, OPERATIONS, Operation, PATIENCE, Pair, link, random_bytes};

/// Nodes 0 to 3 share a card, and node 4 has its own. Node 3 has a virtual function.
fn one_shared_card(base: Config) -> Config {
    Config {
        nodes: 5,
        shared: vec![SharedCard::of(0..4)],
        ..base
    }
}

struct Hosts<'a> {
    context: &'a Context,
    /// By node. A NIC handle is on the node of the task that opens it, so each has a task for that.
    wishes: &'a [Channel<bool>],
    opened: &'a Channel<Result<Nic, Error>>,
}

impl<'a> Hosts<'a> {
    fn run(config: Config, test: impl FnOnce(&Hosts) + Send) {
        let wishes = &Vec::from_iter((0..config.all_nodes()).map(|_| Channel::new()));
        let opened = &Channel::new();
        let mut run = Stepped::new(config).unwrap();
        for (node, wish) in wishes.iter().enumerate() {
            run.spawn(node, move |context| {
                while wish.receive(context) {
                    opened.send(context, Nic::open("/dev/via_eth0"));
                }
            });
        }
        run.spawn(0, |context| {
            test(&Hosts {
                context,
                wishes,
                opened,
            });
            wishes.iter().for_each(|wish| wish.send(context, false));
        });
        run.run().unwrap();
    }

    fn with<T>(&self, action: impl FnOnce(&mut Cluster) -> T) -> T {
        self.context.with_cluster(action)
    }

    fn open(&self, node: usize) -> Result<Nic, Error> {
        self.wishes[node].send(self.context, true);
        self.opened.receive(self.context)
    }

    /// Opens a NIC handle on each of two nodes, and has `test` use a connection between them.
    fn connect<T>(&self, nodes: [usize; 2], test: impl FnOnce(&Pair) -> T) -> T {
        let nics = nodes.map(|node| self.open(node).unwrap());
        let attributes = link(Reliability::Delivery);
        let [near, far] = nics.each_ref().map(|nic| End::new(nic, &attributes));
        for (end, peer) in [(&near, nodes[1]), (&far, nodes[0])] {
            let host = self.with(|cluster| cluster.config().address(peer).ip);
            end.vi.peer_request(b"", host, b"", PATIENCE).unwrap();
        }
        near.vi.peer_wait().unwrap();
        far.vi.peer_wait().unwrap();
        test(&Pair {
            context: self.context,
            near_nic: &nics[0],
            far_nic: &nics[1],
            links: vec![(near, far)],
        })
    }
}

fn exercise(pair: &Pair) {
    for operation in OPERATIONS {
        pair.copy(0, operation, 9000);
    }
}

/// Posts a transfer that takes some 20 µs. Returns what waits for it and checks its data.
fn begin<'a>(pair: &'a Pair, operation: Operation) -> impl FnOnce() + 'a {
    const LENGTH: usize = 200_000;
    let (from, to) = pair.buffers(operation, LENGTH);
    let mut random = fastrand::Rng::with_seed(pair.context.now_ns());
    let data = random_bytes(&mut random, LENGTH);
    from.write(0, &data);
    pair.post(0, operation, from.segment(0, LENGTH), to.segment(0, LENGTH));
    move || {
        pair.finish(0, operation);
        assert!(to.read(0, LENGTH) == data, "{operation:?}");
    }
}
