//! Frames into the RTL.

use viaduct_fuzz::spoil::{one_in, pick};
use viaduct_fuzz::{Fuzzer, Rng, Tally};

use crate::memory::Area;
use crate::mutants::Mutator;
use crate::rig::Rig;
use crate::round::{Rights, Round};

const ROUNDS: usize = 5;

#[test]
fn fuzz_frames() {
    let fuzzer = Fuzzer {
        name: "fuzz_frames",
        target: "--test fuzz",
        cases: 6,
        parts: 1,
        reaches: &[
            "card counted RX_BAD_ICRC",
            "card counted RX_BAD_HEADER",
            "card counted RX_NO_CONNECTION",
            "card counted RX_DUPLICATE",
            "card counted PROTECTION_FAULTS",
            "card counted ATOMICS",
            "answered SEQUENCE_ERROR",
            "answered INVALID_REQUEST",
            "answered ACCESS_ERROR",
            "send TRANSPORT_ERROR",
            "send success",
            "receive LENGTH_ERROR",
            "receive success",
        ],
        case,
    };
    fuzzer.run();
}

fn case(random: &mut Rng, tally: &Tally) {
    Rig::run(random, tally, |rig, random| {
        let nodes = [0, 1].map(|node| {
            let side = &rig.sides[node];
            (side.nic.attributes().address, side.memory)
        });
        for _ in 0..ROUNDS {
            let [write, read, atomic] = [(); 3].map(|()| !one_in(random, 12));
            let rights = Rights {
                write,
                read,
                atomic,
            };
            let mut round = Round::new(rig, random, rights, &[Area::Source]);
            let bystander = rig.wire().bystander;
            rig.wire().mutator = Some(Mutator {
                random: random.fork(),
                tally: tally.clone(),
                nodes,
                mtu: rig.mtu,
                bystander,
                rarity: pick(random, &[1, 2, 3, 6]),
                budget: 300,
                history: Default::default(),
            });
            round.post();
            round.finish(one_in(random, 6));
        }
    });
}
