// The sequencer's Usher gives the turns that nothing else wants to doorbells and hints alike.
module harness;
    `include "claims.svh"
    wire [1:0] asking = {hints_valid, doorbells_valid};
    wire [1:0] granted = asking & {hints_ready, doorbells_ready};
    `include "pair.svh"
endmodule
