//! Stream primitives lose, repeat and reorder nothing, and deliver what they hold.

use std::fs;
use std::path::Path;

use crate::proof::{Fault, Proof};
use crate::prover::Method;

const STAGE: Proof = Proof {
    harness: "stage",
    parts: &["sink$valid", "item", "full"],
    cuts: &[],
    method: Method::Induction(1),
    faults: &[Fault {
        right: "full_q <= ~source_ready;",
        wrong: "full_q <= 1'b1;",
        breaks: "nothing_invented",
    }],
};

#[test]
fn a_stage_keeps_its_stream() {
    STAGE.check();
}

#[test]
fn a_slice_keeps_its_stream() {
    let proof = Proof {
        harness: "slice",
        parts: &["front", "spare", "spare_full"],
        cuts: &[],
        method: Method::Induction(1),
        faults: &[Fault {
            right: "front_q <= spare_q;",
            wrong: "front_q <= sink_data;",
            breaks: "in_order",
        }],
    };
    proof.check();
}

#[test]
fn a_fifo_keeps_its_stream() {
    let proof = Proof {
        harness: "fifo",
        parts: &["showing", "unread", "last_row"],
        cuts: &[],
        method: Method::Induction(1),
        faults: &[
            Fault {
                right: "(read_address_q + 32'h1)",
                wrong: "(read_address_q + 32'h2)",
                breaks: "in_order",
            },
            Fault {
                right: "unread = level_q != ",
                wrong: "unread = level_q > 1 + ",
                breaks: "delivers",
            },
        ],
    };
    proof.check();
}

#[test]
fn a_quick_fifo_keeps_its_stream() {
    let proof = Proof {
        harness: "quick_fifo",
        parts: &["showing", "push", "pop", "!unread"],
        cuts: &[],
        method: Method::Induction(1),
        faults: &[Fault {
            right: "showing_q <= level_q != 32'h1;",
            wrong: "showing_q <= 1'b1;",
            breaks: "nothing_invented",
        }],
    };
    proof.check();
}

#[test]
fn a_table_keeps_its_jobs_and_rows() {
    let proof = Proof {
        harness: "table",
        parts: &["same_row", "ever_lent"],
        cuts: &[],
        method: Method::Induction(1),
        faults: &[Fault {
            right: "same_row_q <= ever_lent_q &&",
            wrong: "same_row_q <= 1'b0 &&",
            breaks: "row_is_current",
        }],
    };
    proof.check();
}

#[test]
fn a_packet_queue_keeps_its_stream() {
    let proof = Proof {
        harness: "packet_queue",
        parts: &["claim", "packets", "places"],
        cuts: &["packets", "places"],
        method: Method::Induction(1),
        faults: &[Fault {
            right: "= sink_valid && places_granted;",
            wrong: "= sink_valid;",
            breaks: "stores_what_enters",
        }],
    };
    proof.check();
}

const FRAME_QUEUE: &[&str] = &["frame_row", "read_rows", "reader"];

#[test]
fn a_frame_queue_keeps_count_between_clocks() {
    let proof = Proof {
        harness: "frame_queue",
        parts: FRAME_QUEUE,
        cuts: &[],
        method: Method::Induction(1),
        faults: &[Fault {
            right: "available = continuing ||",
            wrong: "available = showing_q ||",
            breaks: "nothing_invented",
        }],
    };
    proof.check();
}

#[test]
fn a_frame_queue_keeps_its_data() {
    let proof = Proof {
        harness: "frame_queue_data",
        parts: FRAME_QUEUE,
        cuts: &[],
        method: Method::Induction(1),
        faults: &[Fault {
            right: "ram_write = push;",
            wrong: "ram_write = push && ~beat[576];",
            breaks: "in_order",
        }],
    };
    proof.check();
}

#[test]
fn a_failed_proof_names_its_promise_and_leaves_waves() {
    let model = STAGE.planted("waves", &STAGE.faults[0], &STAGE.shapes()[0]);
    let failure = model.prove(STAGE.method).unwrap_err();
    let waves = failure.strip_prefix("promise_nothing_invented fails: ");
    let waves = fs::read_to_string(waves.expect(&failure)).unwrap();
    assert!(waves.contains("source_valid"), "{waves}");
}

/// The fault first shows in the fourth cycle, so only the step can refuse these.
#[test]
fn an_induction_refuses_a_fault_beyond_its_base_case() {
    let model = STAGE.planted("step", &STAGE.faults[0], &STAGE.shapes()[0]);
    assert_eq!(model.counterexample(), Some(4));
    for cycles in [1, 2] {
        assert!(model.prove(Method::Induction(cycles)).is_err());
    }
}

#[test]
fn every_primitive_with_a_sink_has_a_proof() {
    let mut unread = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("../hw/src/prim")];
    let mut names = Vec::new();
    while let Some(path) = unread.pop() {
        if path.is_dir() {
            let entries = fs::read_dir(path).unwrap();
            unread.extend(entries.map(|entry| entry.unwrap().path()));
            continue;
        }
        for text in fs::read_to_string(path).unwrap().split("struct ").skip(1) {
            let (head, rest) = text.split_once(['<', ' ', ';']).unwrap();
            if rest.split("\n}").next().unwrap().contains("Sink<") {
                names.push(head.to_owned());
            }
        }
    }
    names.sort();
    let proved = ["Arbiter", "Fifo", "QuickFifo", "Slice", "Stage", "Table"];
    assert_eq!(names, proved);
}
