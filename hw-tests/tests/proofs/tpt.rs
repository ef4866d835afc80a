//! The TPT grants exactly what its regions and windows allow.

use crate::proof::{Fault, Proof};
use crate::prover::Method;

#[test]
fn the_tpt_grants_only_what_a_region_allows() {
    let proof = Proof {
        harness: "tpt",
        parts: &["entries", "starts$0", "check"],
        cuts: &[],
        method: Method::Induction(3),
        faults: &[
            Fault {
                right: "&& ~wraps &&",
                wrong: "&&",
                breaks: "in_region",
            },
            Fault {
                right: "named = slot_used_q &&",
                wrong: "named =",
                breaks: "in_window",
            },
            Fault {
                right: "== asked_q[(64'h4)+:(16)]",
                wrong: "!= 0",
                breaks: "right_tag",
            },
            Fault {
                right: "== asked_q[(64'h17 + (32'h10))+:(16)]",
                wrong: "!= 0",
                breaks: "right_key",
            },
            Fault {
                right: "allowed = found_q[(64'h27)+:(1)];",
                wrong: "allowed = 1'b1;",
                breaks: "has_right",
            },
            Fault {
                right: "entries_write = regions_update_valid;",
                wrong: "entries_write = regions_update_valid && update[20];",
                breaks: "not_cleared",
            },
            Fault {
                right: "] - update[",
                wrong: "] + update[",
                breaks: "right_iova",
            },
        ],
    };
    proof.check();
}
