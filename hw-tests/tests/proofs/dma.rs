//! The DMA engine keeps the rules of PCIe.

use crate::proof::{Fault, Proof};
use crate::prover::Method;

#[test]
fn requests_keep_the_size_and_page_rules() {
    let proof = Proof {
        harness: "requests",
        parts: &["accounts", "reads", "writes", "mover"],
        cuts: &[
            "accounts",
            "forget",
            "unanswered",
            "buffer",
            "records",
            "completions",
            "depositor",
            "metronome",
            "strikes",
            "watchdog",
            "usher",
            "flights",
            "tickets",
        ],
        method: Method::Induction(1),
        faults: &[
            Fault {
                right: "boundary = start | mask_q;",
                wrong: "boundary = start + mask_q;",
                breaks: "within_page",
            },
            Fault {
                right: "writes_max_payload = cfg_max_payload;",
                wrong: "writes_max_payload = cfg_max_read_req;",
                breaks: "write_size",
            },
        ],
    };
    proof.check();
}

#[test]
fn no_tag_is_reused_early() {
    let proof = Proof {
        harness: "tags",
        parts: &["accounts", "reads", "writes", "mover"],
        cuts: &[
            "writes",
            "buffer",
            "ports",
            "short_spans",
            "splitter",
            "completions",
            "depositor",
            "metronome",
            "strikes",
            "abandoned",
        ],
        method: Method::Induction(1),
        faults: &[
            Fault {
                right: "else if (slot_lent)",
                wrong: "else if (1'b0)",
                breaks: "not_reused",
            },
            Fault {
                right: "quarantine = 25'h1000000;",
                wrong: "quarantine = 25'h1;",
                breaks: "not_reused",
            },
            Fault {
                right: "= completions_chunk[(64'h25f)+:(1)];",
                wrong: "= completions_chunk[(64'h25f)+:(1)] || completions_chunk[64'h25e];",
                breaks: "not_reused",
            },
        ],
    };
    proof.check();
}

#[test]
fn a_reset_waits_for_the_reads_in_flight() {
    let proof = Proof {
        harness: "reset",
        parts: &["flr_served", "keep_vectors", "awaiting"],
        cuts: &[],
        method: Method::Induction(1),
        faults: &[Fault {
            right: "patience = 25'h1000000;",
            wrong: "patience = 25'h4;",
            breaks: "reads_are_over",
        }],
    };
    proof.check();
}
