//! No arbiter passes a waiting client over for more than a fixed number of grants, or stands
//! idle for more than a fixed number of cycles.

use crate::proof::{Fault, Proof};
use crate::prover::Method;

#[test]
fn an_arbiter_keeps_its_streams_and_serves_each_in_turn() {
    let proof = Proof {
        harness: "arbiter",
        parts: &["any_later", "latest"],
        cuts: &[],
        method: Method::Induction(1),
        faults: &[
            Fault {
                right: "&& latest_q < ",
                wrong: "&& 7 < ",
                breaks: "bounded_wait",
            },
            Fault {
                right: "item_q <= sinks_1_data;",
                wrong: "item_q <= sinks_0_data;",
                breaks: "in_order",
            },
        ],
    };
    proof.check();
}

#[test]
fn reads_and_writes_take_turns() {
    let proof = Proof {
        harness: "mover",
        parts: &["read_turn", "may_read"],
        cuts: &["buffer", "port"],
        method: Method::Pdr,
        faults: &[
            Fault {
                right: "read_turn_q <= last;",
                wrong: "read_turn_q <= 1'b0;",
                breaks: "bounded_wait",
            },
            Fault {
                right: "may_read = read_turn_q || ~writes_valid;",
                wrong: "may_read = read_turn_q;",
                breaks: "never_idles",
            },
        ],
    };
    proof.check();
}

const READ_ENGINE_CHILDREN: &[&str] = &[
    "ports",
    "short_spans",
    "short",
    "bulk",
    "records",
    "completions",
    "depositor",
    "metronome",
    "strikes",
];

#[test]
fn short_and_bulk_reads_take_turns() {
    let proof = Proof {
        harness: "read_groups",
        parts: &["bulk_turn", "bulk_goes"],
        cuts: READ_ENGINE_CHILDREN,
        method: Method::Pdr,
        faults: &[
            Fault {
                right: "(bulk_turn_q || ~short_reads_valid)",
                wrong: "~short_reads_valid",
                breaks: "bounded_wait",
            },
            Fault {
                right: "(bulk_turn_q || ~short_reads_valid)",
                wrong: "bulk_turn_q",
                breaks: "never_idles",
            },
        ],
    };
    proof.check();
}

#[test]
fn tag_rings_take_turns_to_give_up_a_read() {
    let proof = Proof {
        harness: "lapses",
        parts: &["watching_bulk", "may_lapse"],
        cuts: READ_ENGINE_CHILDREN,
        method: Method::Pdr,
        faults: &[
            Fault {
                right: "watching_bulk_q <= ~watching_bulk_q;",
                wrong: "watching_bulk_q <= 1'b0;",
                breaks: "bounded_wait",
            },
            Fault {
                right: "bulk_lapse_turn = may_lapse &&",
                wrong: "bulk_lapse_turn = 1'b0 &&",
                breaks: "never_idles",
            },
        ],
    };
    proof.check();
}

#[test]
fn requests_and_responses_take_turns() {
    let proof = Proof {
        harness: "fragments",
        parts: &["gathering", "other_offered"],
        cuts: &["shapes", "request"],
        method: Method::Pdr,
        faults: &[
            Fault {
                right: "turn_q <= turn_q ^ other_offered;",
                wrong: "turn_q <= other_offered;",
                breaks: "bounded_wait",
            },
            Fault {
                right: "(~offered && ~gathering_q)",
                wrong: "(1'b0)",
                breaks: "never_idles",
            },
        ],
    };
    proof.check();
}

#[test]
fn doorbells_and_hints_take_turns() {
    let proof = Proof {
        harness: "doorbells_and_hints",
        parts: &["hints_turn"],
        cuts: &[],
        method: Method::Pdr,
        faults: &[
            Fault {
                right: "hints_turn_q <= 1'b1;",
                wrong: "hints_turn_q <= 1'b0;",
                breaks: "bounded_wait",
            },
            Fault {
                right: "~(hints_turn_q && hints_valid)",
                wrong: "~hints_turn_q",
                breaks: "never_idles",
            },
        ],
    };
    proof.check();
}

#[test]
fn faults_and_warnings_take_turns() {
    let proof = Proof {
        harness: "faults_and_warnings",
        parts: &["pools_turn"],
        cuts: &[
            "sequencer",
            "lookahead",
            "pools",
            "receiver",
            "outbox",
            "responder",
            "brake",
            "warden",
        ],
        method: Method::Pdr,
        faults: &[
            Fault {
                right: "pools_turn_q <= pools_lows_valid;",
                wrong: "pools_turn_q <= 1'b0;",
                breaks: "bounded_wait",
            },
            Fault {
                right: "pools_turn_q <= pools_lows_valid;",
                wrong: "pools_turn_q <= 1'b1;",
                breaks: "never_idles",
            },
        ],
    };
    proof.check();
}

#[test]
fn neither_acks_nor_packets_starve() {
    let proof = Proof {
        harness: "acks_and_packets",
        parts: &["promised", "packet_goes"],
        cuts: &["ram"],
        method: Method::Induction(1),
        faults: &[
            Fault {
                right: "promised_q <= packets_valid;",
                wrong: "promised_q <= 1'b0;",
                breaks: "bounded_wait",
            },
            Fault {
                right: "(promised_q && ~|ahead_q)",
                wrong: "~|ahead_q",
                breaks: "never_idles",
            },
        ],
    };
    proof.check();
}

#[test]
fn functions_take_turns_at_commands() {
    let proof = Proof {
        harness: "mailboxes",
        parts: &["unanswered", "arguments", "snapshots"],
        cuts: &["arguments", "operations", "indices", "snapshots"],
        method: Method::Induction(1),
        faults: &[
            Fault {
                right: "served_q <= begins;",
                wrong: "served_q <= 1'b0;",
                breaks: "bounded_wait",
            },
            Fault {
                right: "if (~begins)",
                wrong: "if (~begins && |(wanting & current_bit))",
                breaks: "never_idles",
            },
        ],
    };
    proof.check();
}

#[test]
fn functions_take_turns_at_interrupts() {
    let proof = Proof {
        harness: "interrupts",
        parts: &["suspects", "may_send"],
        cuts: &["shown", "vectors", "pages"],
        method: Method::Induction(1),
        faults: &[
            Fault {
                right: "passed_q <= 1'b1;",
                wrong: "passed_q <= 1'b0;",
                breaks: "bounded_wait",
            },
            Fault {
                right: "~|(candidates & current_bit) || (passed_q",
                wrong: "|(candidates & current_bit) && (passed_q",
                breaks: "never_idles",
            },
        ],
    };
    proof.check();
}

#[test]
fn functions_take_turns_at_the_scheduler() {
    let proof = Proof {
        harness: "lines",
        parts: &["rota", "rivalled"],
        cuts: &["links", "heads", "tails", "latest_vis"],
        method: Method::Induction(1),
        faults: &[
            Fault {
                right: "served_q <= offered;",
                wrong: "served_q <= 0;",
                breaks: "bounded_wait",
            },
            Fault {
                right: "rota_candidates = candidates;",
                wrong: "rota_candidates = occupied_q;",
                breaks: "never_idles",
            },
        ],
    };
    proof.check();
}

#[test]
fn lanes_take_turns_at_the_requester() {
    let proof = Proof {
        harness: "visits",
        parts: &["rota", "newcomers"],
        cuts: &["rests"],
        method: Method::Induction(1),
        faults: &[
            Fault {
                right: "in_turn_q <= rota_choice;",
                wrong: "in_turn_q <= 0;",
                breaks: "bounded_wait",
            },
            Fault {
                right: " || ~is_open)",
                wrong: ")",
                breaks: "never_idles",
            },
        ],
    };
    proof.check();
}

#[test]
fn lanes_take_turns_at_the_responder() {
    let proof = Proof {
        harness: "reply_lanes",
        parts: &["eligible", "successor"],
        cuts: &["replies", "tails", "far_tails", "heads"],
        method: Method::Induction(1),
        faults: &[
            Fault {
                right: "ending_q <= eligible != own || braking;",
                wrong: "ending_q <= braking;",
                breaks: "bounded_wait",
            },
            Fault {
                right: "if (~loads)",
                wrong: "if (1'b0)",
                breaks: "never_idles",
            },
        ],
    };
    proof.check();
}
