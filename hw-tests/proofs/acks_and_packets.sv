// net's Turns lets a queue's worth of ACKs pass a packet, and one packet pass an ACK.
module harness;
    `include "claims.svh"
    localparam BOUND = 32, IDLE_BOUND = 1;
    wire frame_starts = source_valid && source_ready;
    wire ack_starts = dut.waiting.source_valid && dut.waiting.source_ready;
    wire waits = packets_valid, served = frame_starts && !ack_starts, other_served = ack_starts;
    // A raw frame on a shared card stays for a second offer.
    wire takes = frame_starts && (ack_starts || (packets_valid && (packets_ready || dut.stays)));
    wire idles = (packets_valid || dut.waiting.source_valid) && source_ready && !takes;
    `include "wait.svh"

    reg ack_passed;
    always @($global_clock) ack_passed <= !reset && dut.waiting.source_valid && !ack_starts && (ack_passed || served);
    `PROMISE(ack_waits_for_one, !(ack_passed && dut.waiting.source_valid && served))

    `INVARIANT(turn_nears, passed == 0 || (dut.promised_q && passed + dut.ahead_q <= BOUND))
    `INVARIANT(promise_kept, !(ack_passed && dut.promised_q))
    `INVARIANT(promise_lapses, idle_cycles == 0 || !dut.promised_q)
    `REACH(ack_passed, ack_passed)
endmodule
