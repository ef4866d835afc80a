# Timing exceptions for the vendor IP, read once it has been linked in. The card top has its own.
# No clock group may part the card top's clocks, as that would override them.

set_clock_groups -asynchronous -group [get_clocks free_clock]
set_false_path -through [get_pins ethernet/sys_reset]

# Within the PCS, some status crosses between its two clocks.
set tx_clock [get_clocks -of_objects [get_pins ethernet/tx_mii_clk_0]]
set rx_clock [get_clocks -of_objects [get_pins ethernet/rx_clk_out_0]]
set_max_delay -datapath_only -from $tx_clock -to $rx_clock 6.400
set_max_delay -datapath_only -from $rx_clock -to $tx_clock 6.400
