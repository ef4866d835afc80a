// The ports of the UltraScale+ primitives that the board tops use.

module IBUFDS_GTE4 #(
    parameter [1:0] REFCLK_HROW_CK_SEL = 2'b00
) (
    input I, IB, CEB,
    output O, ODIV2
);
endmodule

module IBUFDS (
    input I, IB,
    output O
);
endmodule

module BUFG (
    input I,
    output O
);
endmodule
