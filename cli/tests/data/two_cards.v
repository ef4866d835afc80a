// Two cards of different sizes in one design. Each is asked for one register, over PCIe.
module two_cards;
    parameter OFFSET = 0;

    reg clock = 0, reset;
    always #2 clock = !clock;

    // A CQ descriptor that reads two dwords, with all their bytes enabled and the start flag set.
    wire [511:0] request = {11'd2, 64'd0} | OFFSET;
    wire [182:0] user = {1'b1, 64'd0, 16'h0F0F};
    reg [1:0] asking;
    wire [1:0] taken, answered;
    wire [511:0] answer [0:1];

`define PORTS(n) \
        .clock(clock), .reset(reset), .skipped(32'd0), .cfg_flr_in_process(4'd0), \
        .cfg_vf_flr_in_process(5'd0), \
        .s_axis_cq_tdata(request), .s_axis_cq_tuser(user), .s_axis_cq_tkeep(16'hF), \
        .s_axis_cq_tlast(1'b1), .s_axis_cq_tvalid(asking[n]), .s_axis_cq_tready(taken[n]), \
        .m_axis_cc_tdata(answer[n]), .m_axis_cc_tvalid(answered[n]), .m_axis_cc_tready(1'b1), \
        .s_axis_rc_tvalid(1'b0), .s_axis_rx_tvalid(1'b0)

    left one(`PORTS(0));
    right other(`PORTS(1));

    initial begin
        reset = 1;
        asking = 0;
        repeat (8) @(negedge clock);
        reset = 0;
        repeat (200) @(negedge clock);
        asking = 3;
        repeat (100) @(negedge clock);
        $finish;
    end

    always @(posedge clock) if (!reset) begin
        asking <= asking & ~taken;
        if (answered[0]) $display("left %0d", answer[0][96+:64]);
        if (answered[1]) $display("right %0d", answer[1][96+:64]);
    end
endmodule
