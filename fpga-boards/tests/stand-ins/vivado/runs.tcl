# Projects, runs, reports and the bitstream.

set idcodes {xcu50-fsvh2104-2-e 0x04B77093 xcku3p-ffvb676-1-e 0x04A63093}

command script create_project {-part=! name folder} {
    if {[file exists $folder]} {
        error "create_project: $folder exists"
    }
    file mkdir $folder
    set ::work $folder
    set ::part $part
    set ::files {sources_1 {} constrs_1 {}}
    object sources_1 {} {TOP {\w+}}
    object synth_1 {PROGRESS 0%}
    object impl_1 {PROGRESS 0%} {STRATEGY Performance_Explore(PostRoutePhysOpt)?}
}

command script add_files {-fileset= paths} {
    foreach path $paths {
        if {![file isfile $path]} {
            error "add_files: there is no $path"
        }
        dict lappend ::files [expr {$fileset eq "" ? "sources_1" : $fileset}] $path
        object file:$path {USED_IN_SYNTHESIS true} {
            USED_IN_SYNTHESIS true|false PROCESSING_ORDER EARLY|NORMAL|LATE SCOPED_TO_REF {\w+}
        }
    }
}

command script get_files {name} {array names ::known file:*/$name}
command script get_filesets {name} {array names ::known -exact $name}
command script get_runs {name} {array names ::known -exact $name}

proc constraints_of {run} {
    lmap path [dict get $::files constrs_1] {
        expr {$run eq "impl_1" || [property file:$path USED_IN_SYNTHESIS] ? $path : [continue]}
    }
}

# As in Vivado, a run's errors go to its log, and only its progress tells that it failed.
command script launch_runs {-jobs=! run} {
    if {![string is digit $jobs] || $jobs < 1} {
        error "launch_runs: '$jobs' is no number of jobs"
    }
    try {
        if {$run eq "synth_1"} {
            elaborate [dict get $::files sources_1] [property sources_1 TOP]
        }
        open_design [constraints_of $run]
        if {$run eq "impl_1"} {
            spill $::work/pins.txt [check_pins]
        }
        dict set ::known($run) PROGRESS 100%
    } on error problem {
        puts "ERROR: $run: $problem"
    }
    unset -nocomplain ::known(design)
}

command script wait_on_run {run} {property $run PROGRESS}

command script open_run {run} {
    if {[property $run PROGRESS] ne "100%"} {
        error "open_run: $run is not complete"
    }
    open_design [constraints_of $run]
    set ::routed [expr {$run eq "impl_1"}]
}

command script close_design {} {unset ::known(design)}

command script report_utilization {-file=!} {spill $file "Utilization Design Information\n"}

command script report_timing_summary {-file=!} {
    set row [lmap check {setup hold pulse} {
        set slack [given $check 0.010]
        format "%11s %12s %22d %20d" $slack [expr {$slack < 0 ? $slack : "0.000"}] \
            [expr {$slack < 0}] 1000
    }]
    set headings [lmap {worst total} {WNS TNS WHS THS WPWS TPWS} {
        string cat "    ${worst}(ns)      ${total}(ns)  $total Failing Endpoints  $total Total Endpoints"
    }]
    lassign [list [given unconstrained 0] [given tied_off 0]] loose tied
    spill $file [given summary [join [list \
        "1. checking no_clock ([unclocked])" \
        "4. checking unconstrained_internal_endpoints ([expr {$loose + $tied}])" \
        " There are $loose pins that are not constrained for maximum delay." "" \
        " There are $tied pins that are not constrained for maximum delay due to constant clock." \
        "5. checking no_input_delay (1)" "" \
        "| Design Timing Summary" "| ---------------------" [string repeat - 96] "" \
        [join $headings] [regsub -all {\S} [join $headings] -] [join $row] "" \
        "| Intra Clock Table" "" [join $headings] [regsub -all {\S} [join $headings] -] \
        "free_clock [string repeat {1.000 0.000 0 10 } 3]" ""] \n]]
}

command script report_bus_skew {-file=!} {
    spill $file "Slack (MET) :   2.1ns\nSlack ([given skew MET]) :   0.1ns\n"
}

command script report_clock_interaction {-delay_type= -file=!} {
    spill $file "rx_clock  user_clk  No Common Clock  [given crossing {Max Delay Datapath Only}]\n"
}

# Writes a header and a few packets, in the form of a real image.
command script write_bitstream {-force path} {
    if {!$::routed} {
        error "write_bitstream: the design is not routed"
    }
    if {[given bitstream {}] ne ""} {
        spill $path "half an image"
        error "\[Common 17-69\] Command failed: [given bitstream {}]"
    }
    set user [property design BITSTREAM.CONFIG.USERID]
    set user [expr {$user eq "" ? "0XFFFFFFFF" : [string range $user 2 end]}]
    set image [binary format H* 00090ff00ff00ff00ff0000001]
    foreach key {a b c d} text [list "top;COMPRESS=TRUE;UserID=$user;Version=[vivado_version -short]" \
        $::part 2026/01/31 12:00:00] {
        append image $key [binary format S [string length $text\0]] $text\0
    }
    set body [binary format I* [list -1 0xBB 0x11220044 -1 0xAA995566 0x20000000 \
        0x30018001 [dict get $::idcodes $::part] 0x30004000 0x50000001 0 0x30008001 13]]
    spill $path ${image}e[binary format I [string length $body]]$body
    dict for {ip name} $::ips {
        spill $::work/settings.txt [join [lmap {key value} $::known($ip) {concat $key $value}] \n]\n ab
    }
    foreach port [dict keys [dict get $::netlist ports]] {
        dict for {key value} $::known($port) {
            spill $::work/settings.txt "$port $key $value\n" ab
        }
    }
    spill $::work/settings.txt [join [lmap {key value} $::known(design) {concat $key $value}] \n]\n ab
}
