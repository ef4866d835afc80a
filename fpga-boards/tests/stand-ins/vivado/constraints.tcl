# The open design's objects, and the constraints on them. A name that matches nothing is an error.

proc open_design {constraints} {
    set ::clocks {}
    object design {} {
        CONFIG_VOLTAGE {1\.[58]} CFGBVS GND CONFIG_MODE SPIx[1248]
        BITSTREAM.GENERAL.COMPRESS TRUE|FALSE BITSTREAM.CONFIG.OVERTEMPSHUTDOWN ENABLE|DISABLE
        BITSTREAM.CONFIG.UNUSEDPIN PULL(UP|DOWN|NONE) BITSTREAM.CONFIG.SPI_BUSWIDTH [1248]
        BITSTREAM.CONFIG.SPI_FALL_EDGE YES|NO BITSTREAM.CONFIG.SPI_32BIT_ADDR YES|NO
        BITSTREAM.CONFIG.CONFIGRATE {31\.9|51\.0|63\.8|72\.9|85\.0}
        BITSTREAM.CONFIG.CONFIGFALLBACK ENABLE|DISABLE BITSTREAM.CONFIG.EXTMASTERCCLK_EN DISABLE
        BITSTREAM.CONFIG.USERID {0x[0-9A-F]{8}}
    }
    dict for {name port} [dict get $::netlist ports] {
        set direction [dict get {input IN output OUT inout INOUT} [dict get $port direction]]
        object $name [list DIRECTION $direction] {
            PACKAGE_PIN {[A-Z]{1,2}\d{1,2}} IOSTANDARD LVCMOS18|LVCMOS33|LVDS
            PULLTYPE PULLUP|PULLDOWN SLEW SLOW|FAST DRIVE 4|8|12 DQS_BIAS TRUE|FALSE
        }
        # Synthesis puts a buffer before each output.
        object net:$name {TYPE SIGNAL}
        object cell:${name}_OBUF_inst [list NAME ${name}_OBUF_inst REF_NAME OBUF]
        object net:${name}_OBUF_inst/I [list TYPE [expr {[dict get $port low] ? "GROUND" : "SIGNAL"}]]
    }
    foreach path $constraints {
        set module [property file:$path SCOPED_TO_REF]
        set ::scope [expr {$module eq "" ? "" : [dict get $::netlist scopes $module]}]
        if {[catch {xdc eval [slurp $path]} problem]} {
            error "$path: $problem"
        }
    }
    set ::scope {}
}

# In a pattern, brackets are a bit's index, and a star stays within one level of the hierarchy.
proc matching {kind patterns names} {
    set found {}
    foreach pattern $patterns {
        set expression [string map {* [^/]* [ \\[ ] \\] . \\.} $::scope$pattern]
        set matches [lsearch -all -inline -regexp $names ^$expression$]
        if {![llength $matches]} {
            error "no $kind matches '$pattern'"
        }
        lappend found {*}$matches
    }
    return $found
}

# The bits of the registers in the same instance as a name.
proc register_bits {name} {
    set found {}
    dict for {register shape} [dict filter [dict get $::netlist registers] key \
        $::scope[regsub {[^/]*$} $name {}]*] {
        foreach bit [bits $register [lindex $shape 0]] {
            dict set found $bit [expr {[lindex $shape 1] > 1 ? {C D Q CE PRE CLR} : {C D Q CE R S}}]
        }
    }
    return $found
}

command {script xdc} current_design {} {
    property design CFGBVS
    return design
}

command {script xdc} get_ports {patterns?} {
    matching port [expr {$patterns eq "" ? "*" : $patterns}] [dict keys [dict get $::netlist ports]]
}

command {script xdc} get_cells {-quiet -of_objects= patterns?} {
    if {$of_objects ne ""} {
        return [lmap net $of_objects {string cat cell:[string range $net 4 end] _OBUF_inst}]
    }
    concat {*}[lmap pattern $patterns {
        matching cell [list $pattern] [dict keys [register_bits $pattern]]
    }]
}

command {script xdc} get_pins {patterns} {
    concat {*}[lmap pattern $patterns {
        set pins [dict keys [dict get $::netlist pins]]
        dict for {bit names} [register_bits [file dirname $pattern]] {
            lappend pins {*}[lmap name $names {string cat $bit / $name}]
        }
        foreach port [dict keys [dict get $::netlist ports]] {
            lappend pins ${port}_OBUF_inst/I
        }
        matching pin [list $pattern] $pins
    }]
}

command script get_nets {-quiet -of_objects=!} {
    lmap object $of_objects {string cat net: $object}
}

command xdc get_clocks {-of_objects= patterns?} {
    foreach pin $of_objects {
        if {[dict get $::netlist pins $pin] ne "output" || ![string match */*clk* $pin]} {
            error "no clock leaves by the pin $pin"
        }
    }
    expr {$of_objects ne "" ? $of_objects : [matching clock $patterns [dict keys $::clocks]]}
}

proc check_time {value} {
    if {![string is double -strict $value] || $value <= 0} {
        error "'$value' is no time"
    }
}

command xdc create_clock {-name=! -period=! port} {
    check_time $period
    if {[property [lindex $port 0] DIRECTION] ne "IN"} {
        error "create_clock: $port is no input"
    }
    dict set ::clocks $name [list [lindex $port 0] $period]
}

command xdc set_false_path {-from= -through= -to=} {
    if {"$from$through$to" eq ""} {
        error "set_false_path: no path is named"
    }
}

command xdc set_max_delay {-datapath_only -from=! -to=! delay} {check_time $delay}
command xdc set_bus_skew {-from=! -to=! skew} {check_time $skew}
command xdc set_clock_groups {-asynchronous! -group=!} {}
command xdc set_operating_conditions {-design_power_budget=!} {}

# Vivado's own rules for pins. The result has a line for each port.
proc check_pins {} {
    set table {}
    dict for {name port} [dict get $::netlist ports] {
        set pin [property $name PACKAGE_PIN]
        set standard [property $name IOSTANDARD]
        if {$pin eq ""} {
            error "the port $name has no pin"
        } elseif {[info exists user($pin)]} {
            error "pin $pin has two ports, $user($pin) and $name"
        } elseif {[dict get $port serial] && $standard ne ""} {
            error "the transceiver's port $name takes no IOSTANDARD"
        } elseif {![dict get $port serial] && $standard eq ""} {
            error "the port $name has no IOSTANDARD"
        }
        set user($pin) $name
        append table [string trim "$name $pin $standard"] \n
    }
    dict for {name clock} $::clocks {
        append table "clock [join $clock]\n"
    }
    return $table
}

# Clock inputs for which no clock was created.
proc unclocked {} {
    set clocked [lmap clock [dict values $::clocks] {lindex $clock 0}]
    set inputs [lsearch -all -inline -regexp [dict keys [dict get $::netlist ports]] {(clk|clock)_p$}]
    llength [lmap input $inputs {expr {$input in $clocked ? [continue] : $input}}]
}
