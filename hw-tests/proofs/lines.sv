// The scheduler's Lines give a batch to each of the nine functions that has a VI in line and room.
module harness;
    `include "claims.svh"
    localparam BOUND = 8, IDLE_BOUND = 1;
    wire [3:0] watched = $anyconst;
    wire [15:0] candidates = dut.occupied_q & room;
    wire waits = candidates[watched];
    wire served = begins && offered == watched, other_served = begins;
    // The choice is a cycle old, so a function that withdraws may cost a cycle.
    reg [15:0] were_candidates;
    always @($global_clock) were_candidates <= candidates;
    wire idles = waits && (were_candidates & ~candidates) == 0 && !(offers && candidates[offered]);
    `include "wait.svh"

    reg began;
    always @($global_clock) began <= begins;
    `ASSUME(turns_are_apart, !begins || (offers && !began))

    wire [7:0] to_go = steps(dut.served_q, watched, 9);
    `INVARIANT(in_range, dut.served_q < 9 && offered < 9)
    `INVARIANT(turn_nears, passed == 0 || (watched < 9 && to_go != 0 && passed + to_go <= BOUND + 1
        && (began || steps(offered, watched, 9) < to_go)))
    `INVARIANT(has_chosen, idle_cycles == 0 || (dut.rota.any && were_candidates[offered]))
endmodule
