// The responder's Lanes give a turn to each of the ten lanes that has a reply and is not held.
module harness;
    `include "claims.svh"
    localparam BOUND = 9;
    wire [3:0] watched = $anyconst;
    wire [15:0] eligible = dut.eligible;
    wire waits = eligible[watched];
    wire served = offers_valid && turn.lane == watched, other_served = offers_valid;
    `include "wait.svh"

    // Turns go downwards.
    `INVARIANT(in_range, turn.lane < 10 && !(offers_valid && dut.busy_q))
    `INVARIANT(turn_nears, passed == 0 || (watched < 10 && passed + steps(watched, turn.lane, 10) <= BOUND + dut.busy_q
        && (turn.lane == watched ? !dut.busy_q : turn.ends)))
endmodule
