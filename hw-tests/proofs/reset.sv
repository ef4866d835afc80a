// A reset of the core frees every tag. So it comes only once no read is awaited, or once requests
// have been held back for longer than the PCIe block's time-out.
module harness;
    `include "claims.svh"
    localparam TIMEOUT_CYCLES = 1 << 24;
    reg [24:0] closed_cycles;
    reg was_quiet, was_between_tlps;
    always @($global_clock) begin
        if (closed_cycles != TIMEOUT_CYCLES) closed_cycles <= closed_cycles + 1'b1;
        if (reset || !closed || now) closed_cycles <= 0;
        was_quiet <= !awaiting;
        was_between_tlps <= closed && !busy;
    end

    `PROMISE(reads_are_over, !now || (was_between_tlps && (was_quiet || closed_cycles == TIMEOUT_CYCLES)))
    `INVARIANT(patience, closed ? closed_cycles == TIMEOUT_CYCLES
        || (closed_cycles < TIMEOUT_CYCLES && dut.waited_cycles_q == closed_cycles && !dut.overdue_q)
        : closed_cycles == 0 && dut.waited_cycles_q == 0 && !dut.overdue_q)
    `INVARIANT(three_phases, dut.phase_q != 3)
    `REACH(reset_after_waiting, now && closed_cycles > 3)
endmodule
