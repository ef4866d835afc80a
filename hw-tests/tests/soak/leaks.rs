//! What must hold of a cluster once all its processes have ended.

use viaduct_abi::commands::{Command, ViSnapshot, command, reserved};
use viaduct_abi::registers::register;
use viaduct_driver::protocol::Usage;
use viaduct_sim::{Cluster, Context};

/// An agent gives up a silent peer within 2 s.
const PATIENCE_NS: u64 = 2_500_000_000;
/// An idle card answers a command in far less.
const COMMAND_NS: u64 = 5_000;

/// The IOVA and the length of all that a node's card can reach.
pub fn pinned(cluster: &Cluster, node: usize) -> Vec<(u64, u64)> {
    cluster
        .mappings(node)
        .map(|it| (it.iova.0, it.bytes))
        .collect()
}

/// Waits until each node is as it was at the start, when it had `first` pinned.
pub fn check(context: &Context, first: &[Vec<(u64, u64)>]) {
    let start_ns = context.now_ns();
    while let Some(leak) = find(context, first) {
        let waited_ns = context.now_ns() - start_ns;
        assert!(waited_ns < PATIENCE_NS, "a leak: {leak}");
        context.sleep_ns(10_000 + waited_ns / 4);
    }
    for node in 0..first.len() {
        let snapshots =
            (reserved::RAW_VI..).map_while(|vi| Some((vi, inspect(context, node, vi)?)));
        let running = snapshots.filter(|(_, it)| it.sending || it.receiving || it.in_flight > 0);
        let running = Vec::from_iter(running.map(|(vi, it)| (vi, it.sending, it.receiving)));
        assert_eq!(
            running,
            [(reserved::RAW_VI, true, true)],
            "a leak: the card of node{node} should run its agent's VI, and no other"
        );
    }
}

fn find(context: &Context, first: &[Vec<(u64, u64)>]) -> Option<String> {
    for (node, first) in first.iter().enumerate() {
        let usage = context.usage(node);
        let pinned = context.with_cluster(|cluster| pinned(cluster, node));
        if usage != Some(Usage::default()) {
            return Some(format!("the agent of node{node} has {usage:?}"));
        } else if pinned != *first {
            return Some(format!("node{node} has {pinned:x?} pinned"));
        }
    }
    let is_idle = context.with_cluster(|cluster| cluster.is_idle());
    (!is_idle).then(|| "some card never falls idle".into())
}

/// Asks the card itself, behind the back of its idle agent. `None` if it has never used that VI.
fn inspect(context: &Context, node: usize, vi: u16) -> Option<ViSnapshot> {
    let inspect = Command {
        operation: command::INSPECT_VI,
        index: vi,
        ..Command::default()
    };
    let word = u64::from_le_bytes(inspect.to_bytes());
    context.with_cluster(|cluster| cluster.write_register(node, register::COMMAND, word));
    context.sleep_ns(COMMAND_NS);
    let mut bytes = [0; ViSnapshot::BYTES];
    for (word, offset) in bytes.chunks_mut(8).zip((register::SNAPSHOT..).step_by(8)) {
        let value = context.with_cluster(|cluster| cluster.read_register(node, offset));
        word.copy_from_slice(&value.unwrap().to_le_bytes());
    }
    (bytes != [0; ViSnapshot::BYTES]).then(|| ViSnapshot::from_bytes(&bytes))
}
