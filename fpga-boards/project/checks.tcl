# What a design must pass before it may become an image. Each check looks at the open design, so it
# holds whatever was edited, and it fails if it cannot tell.

# Whether a port is an output whose buffer takes the constant 0.
proc is_held_low {port} {
    if {[get_property DIRECTION $port] ne "OUT"} {
        return 0
    }
    set buffer [get_cells -quiet -of_objects [get_nets -quiet -of_objects $port]]
    if {[llength $buffer] != 1 || [get_property REF_NAME $buffer] ne "OBUF"} {
        return 0
    }
    set net [get_nets -of_objects [get_pins [get_property NAME $buffer]/I]]
    return [expr {[get_property TYPE $net] eq "GROUND"}]
}

# The rules that protect the card.
proc check_board {} {
    foreach port [get_ports] {
        set pin [get_property PACKAGE_PIN $port]
        if {$pin eq ""} {
            fail "the port $port has no pin; give it one in board.xdc"
        }
        if {$pin in [setting forbidden_pins]} {
            fail "the port $port is on pin $pin, which must be left alone on the [setting title];\
                take it out of board.xdc"
        }
        set at($pin) $port
    }
    foreach pin [setting low_pins] {
        if {![info exists at($pin)] || ![is_held_low $at($pin)]} {
            fail "pin $pin is not driven with a constant 0, without which the [setting title] can be\
                lost for good; restore it in top.sv and board.xdc"
        }
    }
    set shutdown [get_property BITSTREAM.CONFIG.OVERTEMPSHUTDOWN [current_design]]
    if {![string equal -nocase $shutdown ENABLE]} {
        fail "over-temperature shutdown is off; set BITSTREAM.CONFIG.OVERTEMPSHUTDOWN to ENABLE in\
            board.xdc"
    }
}

# What a timing summary says is wrong.
proc summary_faults {summary} {
    # Under the headings come the worst slack and three more figures, for each of three checks.
    set row {Design Timing Summary.*?WPWS\(ns\)[^\n]*\n[- ]+\n([^\n]*)\n}
    if {![regexp $row $summary -> figures] || [llength $figures] != 12} {
        return [list "the summary cannot be read"]
    }
    set faults {}
    foreach check {setup hold {pulse width}} {slack total failing endpoints} $figures {
        if {![string is double -strict $slack]} {
            lappend faults "$check was not timed"
        } elseif {$slack < 0 || $failing != 0} {
            lappend faults "$check slack is $slack ns"
        }
    }
    # The second check's heading also counts pins whose clock is tied off, as an unused DRP port's
    # is. Those are no fault, so the count comes from the sentence that leaves them out.
    foreach {check pattern meaning} {
        no_clock {checking no_clock \((\d+)\)} {register pins have no clock}
        unconstrained_internal_endpoints
            {There \w+ (\d+) pins? that \w+ not constrained for maximum delay\.}
            {endpoints are unconstrained}
    } {
        if {![regexp $pattern $summary -> count]} {
            lappend faults "the summary does not count $check"
        } elseif {$count != 0} {
            lappend faults "$count $meaning"
        }
    }
    return $faults
}

proc check_timing_met {reports} {
    report_timing_summary -file $reports/timing.txt
    report_bus_skew -file $reports/bus-skew.txt
    report_clock_interaction -delay_type min_max -file $reports/clock-interaction.txt

    set faults [summary_faults [read_text $reports/timing.txt]]
    # The summary leaves bus skew out.
    if {[string first (VIOLATED) [read_text $reports/bus-skew.txt]] >= 0} {
        lappend faults "bus skew is too large"
    }
    if {[string first (unsafe) [read_text $reports/clock-interaction.txt]] >= 0} {
        lappend faults "a path between unrelated clocks is unconstrained"
    }
    if {[llength $faults] != 0} {
        fail "timing is not met, so there is no image: [join $faults {, }]; see the reports in\
            [file normalize $reports]"
    }
}
