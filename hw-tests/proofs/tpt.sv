// The TPT, against a model that keeps one region and one function's window as they were given.
// Lookups, updates and settings are all free.
module harness;
    `include "claims.svh"
    localparam CLIENTS = $bits(clients_lookup_valid), SLOT_BITS = $clog2(dut.entries.ROWS);
    localparam LOCAL_READ = 0, LOCAL_WRITE = 1, REMOTE_READ = 2, REMOTE_WRITE = 3;
    localparam TOPIC_REGIONS = 5;

    wire [SLOT_BITS-1:0] slot = dut.entries.rows.watched;
    wire [3:0] asker = dut.window.rows.rows.watched;
    `define SAME_ROW(copy) assume property (dut.copy.rows.rows.watched == asker);
    `SAME_ROW(starts_0) `SAME_ROW(starts_1) `SAME_ROW(starts_2) `SAME_ROW(starts_3) `SAME_ROW(starts_4)

    // The latest update of the slot, and the latest setting of the window. Reset clears neither.
    reg written = 0, has_window = 0;
    reg filled, writable, remote_write, remote_read, remote_atomic;
    reg [3:0] owner;
    reg [15:0] tag, key, first;
    reg [16:0] used;
    reg [63:0] base, size, iova;
    wire updates = regions_update_valid && regions_update.index[SLOT_BITS-1:0] == slot;
    always @($global_clock) begin
        if (updates) begin
            written <= 1;
            filled <= regions_update.fill;
            owner <= regions_update.function;
            tag <= regions_update.region.tag;
            key <= regions_update.region.key;
            writable <= regions_update.region.writable;
            remote_write <= regions_update.region.remote_write;
            remote_read <= regions_update.region.remote_read;
            remote_atomic <= regions_update.region.remote_atomic;
            base <= regions_update.region.base;
            size <= regions_update.region.length;
            iova <= regions_update.region.iova;
        end
        if (setting.topic == TOPIC_REGIONS && setting.function == asker)
            {has_window, used, first} <= {1'b1, setting.value[48:32], setting.value[15:0]};
    end

    // The lookup that is taken in this cycle.
    wire [CLIENTS-1:0] taken = clients_lookup_valid & clients_lookup_ready;
    `define TAKEN(field) \
        (taken[4] ? clients_4_lookup.field : taken[3] ? clients_3_lookup.field : \
         taken[2] ? clients_2_lookup.field : taken[1] ? clients_1_lookup.field : clients_0_lookup.field)
    wire [31:0] handle = `TAKEN(handle), bytes = `TAKEN(length);
    wire [SLOT_BITS-1:0] named_slot = first + handle[15:0];

    // A cycle later: the lookup, whether it is of the watched function and slot, and its rights.
    reg [CLIENTS-1:0] clients_1, clients_2, clients_3;
    reg watched_1, watched_2, watched_3, windowed_1, windowed_2, windowed_3;
    reg [15:0] asked_index, asked_key, asked_tag;
    reg [2:0] asked_access;
    reg [63:0] asked_address;
    reg [31:0] asked_bytes;
    wire windowed = |taken && has_window && `TAKEN(function) == asker;
    always @($global_clock) begin
        {clients_1, clients_2, clients_3} <= {taken, clients_1, clients_2};
        {windowed_1, windowed_2, windowed_3} <= {windowed, windowed_1, windowed_2};
        {watched_1, watched_2, watched_3} <= {windowed && written && named_slot == slot, watched_1, watched_2};
        if (reset) {clients_1, clients_2, clients_3, windowed_1, windowed_2, windowed_3} <= 0;
        if (reset) {watched_1, watched_2, watched_3} <= 0;
        {asked_key, asked_index} <= handle;
        asked_tag <= `TAKEN(tag);
        asked_access <= `TAKEN(access);
        asked_address <= `TAKEN(address);
        asked_bytes <= bytes;
    end

    // The rules. Ends have 65 bits here, so that nothing wraps.
    wire [64:0] range_end = asked_address + asked_bytes, region_end = base + size;
    wire has_right = asked_access == LOCAL_READ ? 1'b1
        : asked_access == LOCAL_WRITE ? writable
        : asked_access == REMOTE_READ ? remote_read
        : asked_access == REMOTE_WRITE ? writable && remote_write
        : writable && remote_atomic;
    localparam IN_WINDOW = 0, FILLED = 1, OWNER = 2, KEY = 3, TAG = 4, RIGHT = 5, START = 6, END = 7;
    wire [7:0] rules_1 = {
        range_end <= region_end, asked_address >= base, has_right, asked_tag == tag,
        asked_key == key, owner == asker, filled, asked_index < used
    };
    wire [63:0] displacement = iova - base;
    reg [7:0] rules_2, rules;
    reg [63:0] iova_2, right_iova;
    reg fits_2, region_fits, wraps_2, range_wraps;
    always @($global_clock) begin
        {rules_2, rules} <= {rules_1, rules_2};
        {iova_2, right_iova} <= {asked_address + displacement, iova_2};
        {fits_2, region_fits} <= {!region_end[64], fits_2};
        {wraps_2, range_wraps} <= {range_end[64], wraps_2};
    end

    wire granted = clients_0_answer.granted;
    wire grants = watched_3 && granted;
    `PROMISE(answers_asker, clients_answer_valid == clients_3 && (taken & (taken - 1'b1)) == 0)
    `PROMISE(same_answer, clients_answer == {CLIENTS{clients_0_answer}})
    `PROMISE(no_lookup_in_update, !(regions_update_valid && |taken))
    `PROMISE(in_window, !(windowed_3 && granted) || rules[IN_WINDOW])
    `PROMISE(not_cleared, !grants || rules[FILLED])
    `PROMISE(own_function, !grants || rules[OWNER])
    `PROMISE(right_key, !grants || rules[KEY])
    `PROMISE(right_tag, !grants || rules[TAG])
    `PROMISE(has_right, !grants || rules[RIGHT])
    `PROMISE(in_region, !grants || (rules[START] && rules[END]))
    `PROMISE(right_iova, !grants || clients_0_answer.iova == right_iova)
    `PROMISE(grants_what_is_due, !(watched_3 && &rules && region_fits) || granted)

    `define HOLDS_REGION(entry) \
        (entry.filled == filled && entry.function == owner && entry.tag == tag && entry.key == key \
         && entry.writable == writable && entry.remote_write == remote_write \
         && entry.remote_read == remote_read && entry.remote_atomic == remote_atomic \
         && entry.base == base && entry.limit == region_end[63:0] && entry.displacement == displacement)
    `define HOLDS_WINDOW(copy) (dut.copy.rows.rows.stored == {used, first})
    `INVARIANT(region, !written || `HOLDS_REGION(dut.entries.rows.stored))
    `INVARIANT(windows, !has_window || (`HOLDS_WINDOW(window) && `HOLDS_WINDOW(starts_0) && `HOLDS_WINDOW(starts_1)
        && `HOLDS_WINDOW(starts_2) && `HOLDS_WINDOW(starts_3) && `HOLDS_WINDOW(starts_4)))

    `REACH(grant, grants && right_iova != 0)
    `REACH(grant_after_rewrite, watched_1 && updates && &rules_1)
    `REACH(cleared_slot, watched_3 && rules == 8'hFF - (1 << FILLED))
    `REACH(beyond_window, watched_3 && rules == 8'hFF - (1 << IN_WINDOW))
    `REACH(range_wraps, watched_3 && range_wraps && rules == 8'hFF - (1 << END))
endmodule
