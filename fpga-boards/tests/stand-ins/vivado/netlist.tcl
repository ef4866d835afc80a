# Elaboration, by Verilator and Yosys against the stubs. It fills `netlist` with the design's ports,
# pins and cells, under the names that Vivado gives them.

# Reads Yosys's RTLIL. For each module: its ports, wires, instances, registers and assignments.
proc read_rtlil {path} {
    set modules {}
    foreach line [split [slurp $path] \n] {
        switch -glob -- $line {
            {module *} {
                set module [string range $line 8 end]
                dict set modules $module {ports {} cells {} registers {} drivers {}}
            }
            {  wire *\\*} {
                set width 1
                regexp {width (\d+)} $line -> width
                regexp {\\(\S+)$} $line -> name
                set widths($name) $width
                if {[regexp { (input|output|inout) } $line -> direction]} {
                    dict set modules $module ports $name [list $direction $width]
                }
            }
            {  cell *} {
                if {![regexp {cell \\?(\S+) \\(\S+)} $line -> type cell]} {
                    set cell {}
                } else {
                    dict set modules $module cells $cell [list $type {}]
                }
            }
            {    connect *} {
                if {$cell ne "" && [regexp {connect \\(\S+) \\?(.*)} $line -> pin signal]} {
                    dict set modules $module cells $cell [list $type [dict replace \
                        [lindex [dict get $modules $module cells $cell] 1] $pin $signal]]
                }
            }
            {  connect *} {
                if {[regexp {connect \\(\S+) \\?(.*)} $line -> name signal]} {
                    dict set modules $module drivers $name $signal
                }
            }
            {  process *} {set edges 0}
            {    sync *edge *} {incr edges}
            {      update \\*} {
                if {$edges && [regexp {update \\(\S+)} $line -> name]} {
                    dict set modules $module registers $name [list $widths($name) $edges]
                }
            }
        }
    }
    return $modules
}

proc bits {name width} {
    if {$width == 1} {
        return [list $name]
    }
    for {set bit 0} {$bit < $width} {incr bit} {
        lappend bits $name\[$bit\]
    }
    return $bits
}

# Each register below a module, and whether it has an asynchronous control.
proc registers {modules module {path {}}} {
    set found {}
    dict for {name shape} [dict get $modules $module registers] {
        lappend found $path${name}_reg $shape
    }
    dict for {name cell} [dict get $modules $module cells] {
        if {[dict exists $modules [lindex $cell 0]]} {
            lappend found {*}[registers $modules [lindex $cell 0] $path$name/]
        }
    }
    return $found
}

# The card top's ports as a stub, and its registers. Elaborating it takes seconds, and tests build
# the same one many times, so the result is kept.
proc card_top {path} {
    set key [zlib crc32 [slurp $path][slurp $::here/netlist.tcl]]
    set kept $::env(STAND_IN_CACHE)/card-top-$key
    if {![file exists $kept]} {
        exec yosys -q -p "read_verilog $path; hierarchy -check -top viaduct; write_rtlil $::work/card.il"
        set modules [read_rtlil $::work/card.il]
        set ports [lmap {name port} [dict get $modules viaduct ports] {
            format {%s [%d:0] %s} [lindex $port 0] [expr {[lindex $port 1] - 1}] $name
        }]
        set stub "module viaduct([join $ports ,\n]);\nendmodule\n"
        spill $kept.[pid] [list $stub [registers $modules viaduct]]
        file rename -force $kept.[pid] $kept
    }
    slurp $kept
}

proc write_stubs {card} {
    set text [slurp $::here/../stubs/primitives.v]$card
    dict for {ip name} $::ips {
        property $ip GENERATED
        if {[string match pcie* $name]} {
            set lanes [string range [property $ip CONFIG.PL_LINK_CAP_MAX_LINK_WIDTH] 1 end]
            if {[property $ip CONFIG.axisten_if_width] ne "[expr {32 * $lanes}]_bit"} {
                error "the streams of $ip are not as wide as its link needs"
            }
            append text "`define LANES $lanes\n"
        }
        set stub [slurp $::here/../stubs/[lindex $::catalogue($name) 0].v]
        append text [regsub {\nmodule \w+} $stub "\nmodule [string range $ip 3 end]"]
    }
    spill $::work/stubs.v "/* verilator lint_off UNDRIVEN */\n$text"
}

proc elaborate {sources top} {
    set card [lsearch -inline $sources */viaduct.v]
    set sources [lsearch -all -inline -not -exact $sources $card]
    lassign [card_top $card] stub registers
    write_stubs $stub

    # Outputs may stay open. An input that does is found below.
    exec verilator --lint-only -Wall -Wno-PINMISSING -Wno-PINCONNECTEMPTY -Wno-UNUSED \
        -Wno-DECLFILENAME --top-module $top {*}$sources $::work/stubs.v
    exec yosys -q -e .* -p "read_verilog -lib $::work/stubs.v; read_verilog -sv -noautowire $sources;\
        hierarchy -check -top $top; proc; flatten; check -assert; opt_expr; opt_clean -purge;\
        write_rtlil $::work/top.il"
    set modules [read_rtlil $::work/top.il]

    set ::netlist {ports {} pins {} registers {} serial {} scopes {}}
    dict for {cell instance} [dict get $modules $top cells] {
        lassign $instance type connections
        set cell [string map {. /} $cell]
        dict set ::netlist scopes $type $cell/
        dict for {pin port} [dict get $modules $type ports] {
            set signal [expr {[dict exists $connections $pin] ? [dict get $connections $pin] : "{ }"}]
            if {$signal eq "{ }" && [lindex $port 0] eq "input"} {
                error "the input $pin of $cell is not tied"
            }
            dict set ::netlist pins $cell/$pin [lindex $port 0]
            if {[regexp {^(pci_exp_|gt_[rt]x[pn]_|gt_ref_?clk_[pn])} $pin]
                || ($type eq "IBUFDS_GTE4" && $pin in {I IB})} {
                dict set ::netlist serial $signal 1
            }
        }
    }
    foreach {name shape} $registers {
        dict set ::netlist registers [dict get $::netlist scopes viaduct]$name $shape
    }
    dict for {name port} [dict get $modules $top ports] {
        set drivers [dict get $modules $top drivers]
        set low [expr {[dict exists $drivers $name] && [dict get $drivers $name] eq "1'0"}]
        foreach bit [bits $name [lindex $port 1]] {
            dict set ::netlist ports $bit [dict create direction [lindex $port 0] low $low \
                serial [dict exists $::netlist serial $name]]
        }
    }
}
