# One step of `viaduct board flash`, which runs this in a scratch folder beside image.bit, having
# checked the image and taken the card off the PCI bus. The argument is detect, load, read or write.

source settings.tcl
source common.tcl

# The probe whose name contains VIADUCT_PROBE, or else the only one.
proc open_probe {} {
    open_hw_manager
    connect_hw_server
    set all [get_hw_targets -quiet]
    if {[llength $all] == 0} {
        fail "Vivado finds no JTAG probe; plug it in, and install Vivado's cable drivers"
    }
    set wanted $::env(VIADUCT_PROBE)
    set probes {}
    set names {}
    foreach probe $all {
        # A string command can turn an object into mere text, which Vivado then refuses.
        set name [get_property NAME $probe]
        lappend names $name
        if {$wanted eq "" || [string first $wanted $name] >= 0} {
            lappend probes $probe
        }
    }
    if {[llength $probes] != 1} {
        fail "give --probe the serial number of one of these JTAG probes: [join $names {, }]"
    }
    set probe [lindex $probes 0]
    current_hw_target $probe
    set_property PARAM.FREQUENCY [setting jtag_hertz] $probe
    if {[catch {open_hw_target} problem]} {
        fail "nothing answers on the JTAG probe; check its wiring and the card's power\
            ([string map {\n { }} [string trim $problem]])"
    }
}

proc open_device {} {
    open_probe
    set found {}
    foreach device [get_hw_devices] {
        scan [get_property IDCODE_HEX $device] %x idcode
        # The top four bits are the silicon's revision.
        if {($idcode & 0x0FFFFFFF) == [setting idcode]} {
            current_hw_device $device
            refresh_hw_device -update_hw_probes false $device
            return $device
        }
        lappend found $device
    }
    fail "the JTAG probe reaches [join $found {, }], and not the FPGA of the [setting title]; check\
        which card it is plugged into"
}

# Loads Vivado's bridge to the flash, in place of whatever the FPGA holds.
proc open_flash {device} {
    create_hw_cfgmem -hw_device $device [lindex [get_cfgmem_parts [setting flash_part]] 0]
    set flash [get_property PROGRAM.HW_CFGMEM $device]
    set_property PROGRAM.UNUSED_PIN_TERMINATION pull-none $flash
    create_hw_bitstream -hw_device $device [get_property PROGRAM.HW_CFGMEM_BITFILE $device]
    program_hw_devices $device
    refresh_hw_device -update_hw_probes false $device
    return $flash
}

# Only what this file covers is erased, so where it starts is what keeps a factory image safe.
proc write_flash_file {} {
    set address [setting flash_address]
    write_cfgmem -force -format mcs -interface SPIx4 -size [setting flash_megabytes] \
        -loadbit "up $address image.bit" -file image.mcs
    # In Intel's format, the upper half of the first address has a record before the lower half's.
    set file [open image.mcs]
    set start [read $file 64]
    close $file
    if {![regexp {^:02000004(\w{4})\w\w\s+:\w\w(\w{4})00} $start -> upper lower]
        || "0x$upper$lower" != $address} {
        fail "Vivado's flash file does not start at $address, so the flash was not written; use\
            release [setting release]"
    }
}

set device [open_device]
switch -- [lindex $argv 0] {
    detect {}
    load {
        set_property PROGRAM.FILE image.bit $device
        program_hw_devices $device
    }
    read {
        readback_hw_cfgmem -force -all -format bin -file backup.bin -hw_cfgmem [open_flash $device]
    }
    write {
        write_flash_file
        set flash [open_flash $device]
        foreach {property value} {
            FILES image.mcs PRM_FILES image.prm ADDRESS_RANGE use_file ERASE 1 CFG_PROGRAM 1 VERIFY 1
        } {
            set_property PROGRAM.$property $value $flash
        }
        program_hw_cfgmem -hw_cfgmem $flash
        boot_hw_device $device
    }
    default {
        fail "the step must be detect, load, read or write"
    }
}
close_hw_manager
finish
