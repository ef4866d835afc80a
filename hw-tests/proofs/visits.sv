// The dispatcher's Visits come to each of the nine lanes that has entries, and is not closed or slow.
//
// The rota's choice is a cycle old, so two moves in a row may come only one lane nearer. Moves out of
// turn, to lanes that were empty, are counted apart.
module harness;
    `include "claims.svh"
    localparam BOUND = 18, IDLE_BOUND = 2;
    wire [3:0] watched = $anyconst;
    wire [15:0] prompt = dut.prompt, rivals = dut.rivals_q;
    wire waits = prompt[watched], served = visit.lane == watched;
    wire other_served = moves && !dut.choice_jumps_q && dut.rota.choice != watched;
    wire [15:0] open = dut.open;
    wire idles = waits && !offering && !moves && !(may_offer && open[visit.lane]);
    `include "wait.svh"

    reg [2:0] jumps;
    reg [1:0] waited;
    reg [3:0] earlier_turn;
    always @($global_clock) begin
        if (moves) jumps <= dut.choice_jumps_q ? jumps + 1'b1 : 3'd0;
        waited <= waits && !served ? {waited[0], 1'b1} : 2'd0;
        earlier_turn <= dut.in_turn_q;
        if (reset) {jumps, waited, earlier_turn} <= 0;
    end
    `PROMISE(few_out_of_turn, jumps <= 3)

    wire [7:0] to_go = dut.in_turn_q == watched ? 8'd9 : steps(dut.in_turn_q, watched, 9);
    wire [7:0] was_to_go = earlier_turn == watched ? 8'd9 : steps(earlier_turn, watched, 9);
    `INVARIANT(in_range, dut.in_turn_q < 9 && earlier_turn < 9 && dut.rota.choice < 9 && waited != 2)
    `INVARIANT(jumps_end, dut.jumped_q ? jumps + dut.choice_jumps_q + dut.rivals_jump_q <= 3 : jumps == 0)
    `INVARIANT(is_rival, waited[0] ? watched < 9 && (dut.rivals_jump_q || rivals[watched]) : passed == 0)
    `INVARIANT(turn_nears, served || (!waited[1] ? passed <= 1
        : passed + 2 * to_go <= BOUND + 2 && passed + 2 * was_to_go <= BOUND + 3
          && (dut.choice_jumps_q || steps(dut.rota.choice, watched, 9) < was_to_go)))
    `INVARIANT(has_rivals, idle_cycles == 0 || (!rivals[visit.lane] && (served || rivals != 0)))
    `INVARIANT(has_chosen, idle_cycles < 2 || (dut.rota.any ? dut.rota.choice != visit.lane : served))
    `REACH(out_of_turn, jumps != 0)
endmodule
