// A FrameQueue offers as many beats as it should, and when it should.
module harness;
    `define COUNT_PROMISE(name, claim) `PROMISE(name, claim)
    `define COUNT_INVARIANT(name, claim) `INVARIANT(name, claim)
    `include "frame_queue.svh"
endmodule
