# The hardware manager, with one FPGA on each probe.

# How far the session has come. Each command needs the one before it.
set reached {}

proc step {name needs} {
    if {$needs ne "" && $needs ni $::reached} {
        error "$name must follow $needs"
    }
    lappend ::reached $name
}

command script open_hw_manager {} {step open_hw_manager {}}
command script connect_hw_server {} {
    step connect_hw_server open_hw_manager
    # The server outlives Vivado, with its output streams. This one ends with the test's folder.
    if {[given server_stays 0]} {
        exec sh -c {while [ -d "$STAND_IN_STATE" ]; do sleep 1; done} >@stdout 2>@stderr &
    }
}
command script close_hw_manager {} {step close_hw_manager open_hw_manager}

command script get_hw_targets {-quiet} {
    step get_hw_targets connect_hw_server
    # A target's name can be had only as its property.
    lmap serial [given probes 2100A] {
        object target:[incr count] [list NAME localhost:3121/xilinx_tcf/Xilinx/$serial] \
            {PARAM.FREQUENCY 6000000|15000000}
    }
}

command script current_hw_target {target} {
    step current_hw_target get_hw_targets
    set ::target [property $target NAME]
}

command script open_hw_target {} {
    step open_hw_target current_hw_target
    if {![given powered 1]} {
        error "ERROR: \[Labtools 27-2269\] No devices detected on target $::target.\nCheck the cable."
    }
    if {[llength [given probes 2100A]] > 1} {
        event "probe [file tail $::target]"
    }
}

command script get_hw_devices {} {
    step get_hw_devices open_hw_target
    object fpga_0 [list IDCODE_HEX [given idcode 14B77093]] {PROGRAM.FILE {.+\.bit}}
}

command script current_hw_device {device} {step current_hw_device get_hw_devices}
command script refresh_hw_device {-update_hw_probes= device} {step refresh_hw_device current_hw_device}
command script boot_hw_device {device} {step boot_hw_device program_hw_cfgmem}

command script program_hw_devices {device} {
    step program_hw_devices refresh_hw_device
    if {[property $device PROGRAM.FILE] eq "bridge.bit"} {
        step bridge create_hw_bitstream
    } else {
        load_image [property $device PROGRAM.FILE]
    }
}

set megabytes {mt25qu01g-spi-x1_x2_x4 128 mt25qu256-spi-x1_x2_x4 32}

command script get_cfgmem_parts {name} {dict keys $::megabytes $name}

command script create_hw_cfgmem {-hw_device=! part} {
    object cfgmem_0 [list MEGABYTES [dict get $::megabytes $part]] {
        PROGRAM.FILES {.+\.mcs} PROGRAM.PRM_FILES {.+\.prm} PROGRAM.ERASE 0|1 PROGRAM.CFG_PROGRAM 0|1
        PROGRAM.VERIFY 0|1 PROGRAM.ADDRESS_RANGE use_file|entire_device
        PROGRAM.UNUSED_PIN_TERMINATION pull-(none|up|down)
    }
    dict set ::known($hw_device) PROGRAM.HW_CFGMEM cfgmem_0
    dict set ::known($hw_device) PROGRAM.HW_CFGMEM_BITFILE bridge.bit
}

command script create_hw_bitstream {-hw_device=! path} {
    step create_hw_bitstream current_hw_device
    dict set ::known($hw_device) PROGRAM.FILE $path
}

command script write_cfgmem {-force -format=! -interface=! -size=! -loadbit=! -file=!} {
    lassign $loadbit direction address image
    if {"$format $interface $direction" ne "mcs SPIx4 up" || $address + [file size $image] > $size << 20} {
        error "write_cfgmem: the image does not suit the flash"
    }
    set address [given misplaces $address]
    spill $file [format ":02000004%04X00\r\n:01%04X00FF00\r\n:00000001FF\r\n" \
        [expr {$address >> 16}] [expr {$address & 0xFFFF}]]
    spill [file rootname $file].prm [list $size $address]
}

command script readback_hw_cfgmem {-force -all! -format=! -file=! -hw_cfgmem=!} {
    step readback_hw_cfgmem bridge
    if {$format ne "bin"} {
        error "readback_hw_cfgmem: only the format bin is known"
    }
    read_flash $file [expr {[property $hw_cfgmem MEGABYTES] << 20}]
}

command script program_hw_cfgmem {-hw_cfgmem=!} {
    step program_hw_cfgmem bridge
    file size [property $hw_cfgmem PROGRAM.FILES]
    lassign [slurp [property $hw_cfgmem PROGRAM.PRM_FILES]] size address
    set wanted [list [property $hw_cfgmem MEGABYTES] use_file 1 1 1]
    set found [list $size {*}[lmap name {ADDRESS_RANGE ERASE CFG_PROGRAM VERIFY} {
        property $hw_cfgmem PROGRAM.$name
    }]]
    if {$found ne $wanted} {
        error "program_hw_cfgmem: the size, range, erase, program and verify settings are $found"
    }
    write_flash $address
}
