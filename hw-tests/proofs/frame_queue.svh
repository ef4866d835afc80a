// The MAC crossing's FrameQueue, between two clocks that tick in any pattern.
//
// The beat that is followed is one that goes to the watched row. Counts are of rows, modulo 256.
// The proof is in two parts, as the solver is slow to reason about the counts beside 578 bits of data.

`define NO_RESET
`include "claims.svh"
localparam ROWS = dut.ram.ROWS;

// Both ends are cleared first, for four edges of each clock.
reg [2:0] clearing;
wire running = started && clearing == 4;
wire by_frames = $anyconst;
always @($global_clock) if (!running) clearing <= started ? clearing + 1'b1 : 3'd1;
assume property (whole == by_frames && clear == !running && read_clear == !running);
assume property (running || (clock && read_clock));

wire pushes = running && clock && push, leaves = running && read_clock && source_valid && source_ready;
wire commits = pushes && (!whole || (beat.last && !beat.bad));
wire drops = pushes && whole && beat.last && beat.bad;
`ASSUME(writer_watches_level, !push || level < ROWS - 1)

// The beats that were pushed, those of them that must leave, and those that have.
reg [7:0] pushed, committed, left;
reg following;
reg [7:0] place;
reg [$bits(beat)-1:0] item;
wire chosen = $anyseq;
wire [7:0] held = pushed - left, owed = committed - left, ahead = place - left;
always @($global_clock) begin
    if (pushes) pushed <= drops ? committed : pushed + 1'b1;
    if (commits) committed <= pushed + 1'b1;
    if (leaves) left <= left + 1'b1;
    if (!following) begin
        following <= pushes && !drops && chosen && pushed[6:0] == dut.ram.rows.watched;
        {place, item} <= {pushed, beat};
    end else if ((leaves && ahead == 0) || (drops && ahead >= owed)) following <= 0;
    if (!running) {pushed, committed, left, following} <= 0;
end

// The same in what the crossing counts: frames if `whole`, and otherwise beats.
reg [7:0] units_committed, units_left;
reg mid_frame;
reg [1:0] silent_edges;
wire offered = running && source_valid, closes = !whole || source_data.last;
always @($global_clock) begin
    if (commits) units_committed <= units_committed + 1'b1;
    if (leaves && closes) units_left <= units_left + 1'b1;
    if (leaves) mid_frame <= !closes;
    silent_edges <= owed != 0 && !offered ? silent_edges + read_clock : 2'd0;
    if (!running) {units_committed, units_left, mid_frame, silent_edges} <= 0;
end

// The reader goes by the `last` bits of all rows, which are free here. If each beat up to the
// one on offer is right, the rest make whole frames. That is granted one step late, and so only
// up to the first step in which a promise fails for some beat.
wire [7:0] beats_behind = owed - offered, units_behind = units_committed - units_left - (offered && closes);
wire are_right = !running || !whole || (units_behind <= beats_behind && (units_behind == 0) == (beats_behind == 0));
reg were_right;
always @($global_clock) were_right <= are_right;
`ASSUME(earlier_beats_were_right, were_right)

`COUNT_PROMISE(nothing_invented, !offered || owed != 0)
`COUNT_PROMISE(delivers, silent_edges < 3 || offered)
`COUNT_PROMISE(no_gap, !mid_frame || offered)

function [7:0] binary(input [7:0] gray);
    integer i;
    for (i = 0; i < 8; i = i + 1) binary[i] = ^(gray >> i);
endfunction
// Each count, and its two copies on the other clock, from the oldest value that matters.
wire [7:0] begun = dut.reader.begun_q, read = dut.read_rows.count, freed = dut.freed_rows_q;
(* hierconn *) wire [7:0] \dut.offered.gray.cdc_first , \dut.read_rows.gray.cdc_first ;
wire [7:0] offered_0 = units_committed - begun, read_0 = read - freed, in_ram = pushed - freed;
wire [7:0] offered_1 = binary(dut.offered.gray.cdc_first) - begun, offered_2 = binary(dut.offered.gray.seen) - begun;
wire [7:0] read_1 = binary(dut.read_rows.gray.cdc_first) - freed, read_2 = binary(dut.read_rows.gray.seen) - freed;
wire [7:0] committed_0 = committed - freed, next_read = left + source_valid, next_begun = units_left + source_valid;

`COUNT_INVARIANT(cleared, running || (clearing < 4 && {pushed, committed, left, units_committed, units_left} == 0
    && {following, mid_frame, silent_edges, freed, level} == 0))
`COUNT_INVARIANT(counts, dut.next_row_q == pushed && (whole ? dut.frame_row_q == committed : committed == pushed)
    && dut.offered.count == units_committed && binary(dut.offered.gray.launched) == units_committed
    && read == next_read && binary(dut.read_rows.gray.launched) == read && begun == next_begun
    && (whole || (units_committed == committed && units_left == left)) && (running || !source_valid))
`COUNT_INVARIANT(offers_cross, offered_0 <= ROWS
    && (clearing < 2 || offered_1 <= offered_0) && (clearing < 3 || offered_2 <= offered_1))
`COUNT_INVARIANT(reads_cross, (clearing < 2 || read_1 <= read_0) && (clearing < 3 || read_2 <= read_1))
`COUNT_INVARIANT(room, read_0 <= committed_0 && committed_0 <= in_ram && in_ram <= ROWS && in_ram <= level + 1)
`COUNT_INVARIANT(news_spreads, offered || ((silent_edges < 1 || offered_1 != 0) && (silent_edges < 2 || offered_2 != 0)))
`COUNT_INVARIANT(place, !following || (ahead < held && place[6:0] == dut.ram.rows.watched))

// What the data's proof needs of the RAM's ports.
wire due = following && offered && ahead == 0;
`COUNT_INVARIANT(row_is_left_alone, !following || due || !(push && pushed[6:0] == dut.ram.rows.watched))
`COUNT_INVARIANT(reads_what_is_owed, !running || !are_right
    || ((!offered || held != 0) && (!dut.ram.read || held != offered)))
`COUNT_INVARIANT(row_is_read, !following || ahead != offered || read[6:0] == dut.ram.rows.watched)

reg has_dropped = 0;
always @($global_clock) if (drops && held != owed) has_dropped <= 1;
`REACH(beat_leaves, !whole && following && ahead == 0 && leaves && !clock)
`REACH(frame_follows_bad_one, has_dropped && following && ahead == 0 && leaves && mid_frame)
