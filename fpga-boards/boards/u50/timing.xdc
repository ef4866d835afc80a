# Timing exceptions for the vendor IP, read once it has been linked in. The card top has its own.
# No clock group may part the card top's clocks, as that would override them.

set_clock_groups -asynchronous -group [get_clocks free_clock]
set_false_path -through [get_pins ethernet/sys_reset]
