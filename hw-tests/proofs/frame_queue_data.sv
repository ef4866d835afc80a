// Each beat that a FrameQueue offers is the right one, given all that frame_queue.sv proves.
module harness;
    `define COUNT_PROMISE(name, claim) `ASSUME(name, claim)
    `define COUNT_INVARIANT(name, claim) `ASSUME(name, claim)
    `include "frame_queue.svh"

    `PROMISE(in_order, !due || source_data == item)
    `INVARIANT(stored, !following || due || dut.ram.rows.stored == item)
endmodule
