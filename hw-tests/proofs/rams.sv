// RAMs that keep one row, `watched`, and read as anything elsewhere. A proof holds for every choice
// of that row. Each model can do all that its RAM can, on the device as in simulation.

// A row reads as anything in the cycle of its writing, and a write beyond the last may land anywhere.
module one_row_ram #(parameter WIDTH = 1, ROWS = 2) (
    input clock,
    input write,
    input [15:0] write_address,
    input [WIDTH-1:0] write_data,
    input read,
    input [15:0] read_address,
    output reg [WIDTH-1:0] read_data
);
    localparam BITS = $clog2(ROWS);
    wire [BITS-1:0] watched = $anyconst;
    wire [WIDTH-1:0] anything = $anyseq;
    reg [WIDTH-1:0] stored;
    wire writes = write && write_address[BITS-1:0] == watched;
    wire strays = write && write_address[BITS-1:0] >= ROWS;
    wire finds = read_address[BITS-1:0] == watched && watched < ROWS && !writes && !strays;

    always @($global_clock) if (clock) begin
        if (read) read_data <= finds ? stored : anything;
        if (writes || strays) stored <= strays ? anything : write_data;
    end
endmodule

module one_row_lut_ram #(parameter WIDTH = 1, ROWS = 2) (
    input clock,
    input write,
    input [5:0] write_address,
    input [WIDTH-1:0] write_data,
    input [5:0] read_address,
    output [WIDTH-1:0] read_data
);
    localparam BITS = $clog2(ROWS);
    wire [BITS-1:0] watched = $anyconst;
    wire [WIDTH-1:0] anything = $anyseq;
    reg [WIDTH-1:0] stored;

    assign read_data = read_address[BITS-1:0] == watched ? stored : anything;
    always @($global_clock) if (clock && write && write_address[BITS-1:0] == watched) stored <= write_data;
endmodule

// A row reads as anything for as long as its write is being set up.
module one_row_dual_clock_ram #(parameter WIDTH = 1, ROWS = 2) (
    input write_clock,
    input write,
    input [7:0] write_address,
    input [WIDTH-1:0] write_data,
    input read_clock,
    input read,
    input [7:0] read_address,
    output reg [WIDTH-1:0] read_data
);
    localparam BITS = $clog2(ROWS);
    wire [BITS-1:0] watched = $anyconst;
    wire [WIDTH-1:0] anything = $anyseq;
    reg [WIDTH-1:0] stored;
    wire writes = write && write_address[BITS-1:0] == watched;
    wire finds = read_address[BITS-1:0] == watched && !writes;

    always @($global_clock) begin
        if (read_clock && read) read_data <= finds ? stored : anything;
        if (write_clock && writes) stored <= write_data;
    end
endmodule
