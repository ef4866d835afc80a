// Maps an unsigned left shift to multiplexers no wider than its result. Yosys's own rule builds and
// optimises all 512 bits of a mask, which takes longer than the proof.

(* techmap_celltype = "$shl" *)
module shift #(parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1) (
    input [A_WIDTH-1:0] A,
    input [B_WIDTH-1:0] B,
    output [Y_WIDTH-1:0] Y
);
    wire _TECHMAP_FAIL_ = A_SIGNED || B_WIDTH > 16;
    wire [Y_WIDTH*(B_WIDTH+1)-1:0] stages;
    assign stages[0+:Y_WIDTH] = A;
    genvar i;
    for (i = 0; i < B_WIDTH; i = i + 1) begin : stage
        wire [Y_WIDTH-1:0] given = stages[i*Y_WIDTH+:Y_WIDTH];
        assign stages[(i+1)*Y_WIDTH+:Y_WIDTH] = B[i] ? given << (1 << i) : given;
    end
    assign Y = stages[B_WIDTH*Y_WIDTH+:Y_WIDTH];
    wire [255:0] _TECHMAP_DO_ = "opt_expr";
endmodule
