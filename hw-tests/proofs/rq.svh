// The request that starts on RQ, in the PCIe block's own layout.

wire rq_starts = rq_tvalid && rq_tuser[20];
wire [9:0] rq_dword_in_page = rq_tdata[11:2];
wire [10:0] rq_dwords = rq_tdata[74:64];
wire rq_reads = rq_starts && rq_tdata[78:75] == 0, rq_writes = rq_starts && rq_tdata[78:75] == 1;
wire [7:0] rq_tag = rq_tdata[103:96];
