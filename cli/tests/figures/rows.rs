//! The list of figures. Those that are not `long` take about 6 million card-cycles in all.

use crate::limits::{self, READ, READ_NS, SEND, SEND_NS, SPLIT_GBPS, WRITE};
use crate::limits::{gbps, millions_a_second};
use crate::row::{Row, Sweep};

const LINE_GBPS: f64 = gbps(65_536, SEND);

const SPREAD: &[(&str, &str)] = &[
    ("median_ns", "median #"),
    ("p99_ns", "99th percentile #"),
    ("max_ns", "maximum #"),
    ("load_gbps", "beside # Gb/s each way"),
];
const WRITES: &[(&str, &str)] = &[("register_writes_per_message", "# register writes a message")];
const LOSSES: &[(&str, &str)] = &[
    ("lost", "# frames lost"),
    ("resends", "# resends"),
    ("timeouts", "# of them after a time-out"),
];
const DROPS: &[(&str, &str)] = &[
    ("switch_dropped", "# frames dropped"),
    ("resends", "# resends"),
    ("timeouts", "# of them after a time-out"),
];

const MARKS: &[(&str, &str)] = &[
    ("least_share", "each sender has from #%"),
    ("most_share", "up to #% of an equal share"),
    ("switch_dropped", "# frames dropped"),
];

pub const ROWS: &[Row] = &[
    Row::new("latency --size 8", SEND_NS)
        .target(1300.0)
        .shown("latency", "8-byte Send, one way")
        .headline("Latency of an 8-byte Send, one way"),
    Row::new("latency --size 8 --op read", READ_NS)
        .target(2400.0)
        .shown("latency", "8-byte RDMA Read, round trip")
        .headline("Round trip of an 8-byte RDMA Read"),
    Row::new("latency --size 8 --op write", SEND_NS).shown("latency", "8-byte RDMA Write, one way"),
    Row::new("latency --size 8 --no-push", SEND_NS).shown("latency", "8-byte Send, push off"),
    Row::new("latency --under-load", SEND_NS)
        .shown("latency", "8-byte Send, under load")
        .details(SPREAD)
        .long(),
    Row::new("bandwidth --size 64K", LINE_GBPS)
        .target(95.0)
        .shown("bandwidth", "64 KiB RDMA Writes")
        .headline("Bandwidth of 64 KiB RDMA Writes"),
    Row::new("bandwidth --size 64K --op send", LINE_GBPS)
        .target(95.0)
        .shown("bandwidth", "64 KiB Sends"),
    Row::new("bandwidth --size 64K --op read", LINE_GBPS)
        .target(95.0)
        .shown("bandwidth", "64 KiB RDMA Reads"),
    Row::new("bandwidth --size 64K --offset 1,3", LINE_GBPS)
        .target(95.0)
        .shown("bandwidth", "Writes at odd addresses"),
    Row::new("bandwidth --size 64K --offset 1,3 --op send", LINE_GBPS)
        .target(95.0)
        .shown("bandwidth", "Sends at odd addresses"),
    Row::new("bandwidth --size 64K --offset 1,3 --op read", LINE_GBPS)
        .target(95.0)
        .shown("bandwidth", "Reads at odd addresses"),
    Row::new("bandwidth --size 64K --both-ways", 2.0 * LINE_GBPS)
        .target(170.0)
        .shown("bandwidth", "Writes both ways, in all")
        .headline("The same in both directions at once, in all"),
    Row::new("bandwidth --size 256", gbps(256, WRITE))
        .target(49.0)
        .shown("bandwidth", "256-byte RDMA Writes")
        .headline("Bandwidth of 256-byte RDMA Writes"),
    Row::new("bandwidth --size 256 --op send", gbps(256, SEND))
        .target(49.0)
        .shown("bandwidth", "256-byte Sends"),
    Row::new("bandwidth --size 256 --op read", gbps(256, READ))
        .target(49.0)
        .shown("bandwidth", "256-byte RDMA Reads"),
    Row::new("bandwidth --size 64K --split-completions", SPLIT_GBPS)
        .target(80.0)
        .shown("bandwidth", "Writes, on a host that splits completions"),
    Row::new("bandwidth --size 64K --board as02mc04", LINE_GBPS / 10.0)
        .target(9.7)
        .shown("bandwidth", "Writes, on the AS02MC04"),
    Row::new("rate --size 8", millions_a_second(8, SEND))
        .target(25.0)
        .shown("rate", "8-byte Sends")
        .details(WRITES)
        .headline("Rate of 8-byte Sends on one VI"),
    Row::new("rate --size 8 --op write", millions_a_second(8, WRITE))
        .target(25.0)
        .shown("rate", "8-byte RDMA Writes")
        .details(WRITES),
    Row::new("loss", LINE_GBPS)
        .target(80.0)
        .shown("networks", "1% loss, RDMA Writes")
        .details(LOSSES)
        .headline("Bandwidth with 1% of the frames lost each way")
        .long(),
    Row::new("loss --op send", LINE_GBPS)
        .target(80.0)
        .shown("networks", "1% loss, Sends")
        .details(LOSSES)
        .long(),
    Row::new("loss --op read", LINE_GBPS)
        .target(80.0)
        .shown("networks", "1% loss, RDMA Reads")
        .details(LOSSES)
        .long(),
    Row::new("incast", LINE_GBPS)
        .target(85.0)
        .shown("networks", "Seven senders in all, with marks")
        .details(MARKS)
        .headline("Seven senders into one receiver, through a switch that marks"),
    Row::new("incast --switch-mark off --switch-pause 64K", LINE_GBPS)
        .target(85.0)
        .shown("networks", "With pauses instead")
        .details(MARKS)
        .long(),
    Row::new("incast --switch-mark off", LINE_GBPS)
        .target(60.0)
        .shown("networks", "With neither")
        .details(DROPS)
        .long(),
    // `insights.rs` shows the rows that end in these two options.
    Row::new("latency --size 8 --breakdown", SEND_NS),
    Row::new("latency --size 8 --op read --breakdown", READ_NS),
    Row::new("bandwidth --size 64K --stalls", LINE_GBPS).long(),
    Row::new("bandwidth --size 64K --op read --stalls", LINE_GBPS).long(),
    Row::new(
        "bandwidth --size 64K --split-completions --stalls",
        SPLIT_GBPS,
    )
    .long(),
    Row::new("bandwidth --size 64K --both-ways --stalls", 2.0 * LINE_GBPS).long(),
    Row::new("bandwidth --size 256 --stalls", gbps(256, WRITE)).long(),
    Row::new("rate --size 8 --stalls", millions_a_second(8, SEND)),
    // Short runs of long rows, so that `make test` sees what would change those.
    Row::new("latency --under-load --messages 8", SEND_NS),
    Row::new("loss --messages 256", LINE_GBPS),
    Row::new("loss --op read --messages 256", LINE_GBPS),
    Row::new("incast --switch-mark off --messages 4", LINE_GBPS),
    Row::new(
        "incast --switch-mark off --switch-pause 64K --messages 4",
        LINE_GBPS,
    ),
];

pub const SWEEPS: &[Sweep] = &[
    Sweep {
        command: "latency",
        what: "Send",
        limit: limits::latency_ns,
        is_long: false,
    },
    Sweep {
        command: "transactions",
        what: "Reply",
        limit: limits::transactions_a_second,
        is_long: false,
    },
    Sweep {
        command: "bandwidth",
        what: "RDMA Write",
        limit: |size| gbps(size, WRITE),
        is_long: true,
    },
    Sweep {
        command: "rate",
        what: "Send",
        limit: |size| millions_a_second(size, SEND),
        is_long: true,
    },
];
