// The responder's Lanes give a turn to each of the ten lanes that has a reply and is not held.
module harness;
    `include "claims.svh"
    localparam BOUND = 9, IDLE_BOUND = 2;
    wire [3:0] watched = $anyconst;
    wire [15:0] eligible = dut.eligible;
    wire waits = eligible[watched];
    wire served = offers_valid && turn.lane == watched, other_served = offers_valid;
    // The choice is a cycle old, so a lane that withdraws may cost a cycle.
    reg [15:0] were_eligible;
    reg responding;
    always @($global_clock) begin
        were_eligible <= eligible;
        responding <= !reset && (offers_valid || (responding && !finished && !paused));
    end
    wire idles = waits && (were_eligible & ~eligible) == 0 && !responding && !offers_valid;
    `include "wait.svh"

    // Turns go downwards.
    `INVARIANT(in_range, turn.lane < 10 && !(offers_valid && dut.busy_q))
    `INVARIANT(turn_nears, passed == 0 || (watched < 10 && passed + steps(watched, turn.lane, 10) <= BOUND + dut.busy_q
        && (turn.lane == watched ? !dut.busy_q : turn.ends)))
    `INVARIANT(busy, dut.busy_q == responding)
    `INVARIANT(has_chosen, idle_cycles == 0 || offers_valid || (idle_cycles == 1 && were_eligible[turn.lane]))
endmodule
