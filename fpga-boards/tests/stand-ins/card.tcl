# The card and the host that the stand-ins share.
#
#   STAND_IN        a dictionary of what is to differ from a day on which all goes well
#   STAND_IN_STATE  a folder for the file `events`, and for the host's files under `host`

proc given {name default} {
    dict get [dict merge [list $name $default] $::env(STAND_IN)] $name
}

proc slurp {path} {
    set file [open $path rb]
    try {read $file} finally {close $file}
}

proc spill {path data {mode wb}} {
    set file [open $path $mode]
    try {puts -nonewline $file $data} finally {close $file}
}

# Plays the kernel: notes and clears each request that was written into sysfs since the last event.
proc note_requests {} {
    set bus $::env(STAND_IN_STATE)/host/sys/bus/pci
    foreach pattern {rescan drivers/*/unbind devices/*/remove} {
        foreach request [lsort [glob -nocomplain -tails -directory $bus $pattern]] {
            if {[set text [slurp $bus/$request]] ne ""} {
                spill $::env(STAND_IN_STATE)/events "$request $text\n" ab
                spill $bus/$request ""
            }
        }
    }
}

proc event {text} {
    note_requests
    spill $::env(STAND_IN_STATE)/events $text\n ab
    if {[lindex $text 0] eq [given fails {}]} {
        error "the probe has stopped answering"
    }
}

# Configures the FPGA. The card at `slot` will come back as Viaduct, or else not at all.
proc load_image {path} {
    event "load [file size $path]"
    foreach device [glob -nocomplain -directory $::env(STAND_IN_STATE)/host/sys/bus/pci/devices \
        [given slot 0000:01:00].*] {
        if {[given enumerates 1] && [string match *.0 $device]} {
            spill $device/vendor 0x1234\n
            spill $device/device 0x11e9\n
        } else {
            file delete -force $device
        }
    }
}

proc read_flash {path bytes} {
    event "read $bytes"
    # On a bad wire, each reading is wrong in its own way.
    set noise [expr {[given noisy 0] ? [file size $::env(STAND_IN_STATE)/events] : ""}]
    spill $path "factory image$noise"
    set file [open $path r+]
    chan truncate $file [given backup_bytes $bytes]
    close $file
}

proc write_flash {address} {
    event [format "write 0x%08X" $address]
}
